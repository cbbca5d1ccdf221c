"""musterctl against the real Java server, which these tests share."""

import pytest

from harness import instance
from harness.musterctl import Musterctl, Page

pytestmark = pytest.mark.java


@pytest.fixture(scope="module")
def java_server(module_lab):
    return module_lab.java()


@pytest.fixture
def java(java_server):
    yield java_server
    for document in java_server.client.instances().values():
        java_server.client.cancel(document)


def fill(server):
    drained = instance("ORDERS", "host:orders:80", metadata={"team/name": "ü <b>", "empty": ""}, appGroupName="SHOP")
    for document in [drained, instance("ORDERS", "orders-2", status="STARTING"), instance("BILLING", "billing-1")]:
        server.client.register(document).expect(204)
    server.client.set_override(drained, "OUT_OF_SERVICE").expect(200)
    return drained


@pytest.mark.parametrize("direction", ["from-java", "to-java"])
def test_a_registry_is_copied_and_compared(lab, node, java, direction):
    source, copy = (java, node) if direction == "from-java" else (node, java)
    drained = fill(source)
    ctl, compare = Musterctl(lab, copy), ["compare", source.service_url, copy.service_url]
    assert [each["field"] for each in ctl.json(*compare, status=1)["differences"]] == ["listed"] * 3
    assert ctl.json("import", "-", input=Musterctl(lab, source)("export")) == {"imported": 3, "skipped": 0}
    assert ctl.json(*compare) == {"instances": 3, "differences": []}
    kept = copy.client.lookup(drained)
    assert (kept["overriddenStatus"], kept["metadata"]) == ("OUT_OF_SERVICE", drained["metadata"])
    java.client.set_metadata(drained, {"v": "2"}).expect(200)
    assert [each["field"] for each in ctl.json(*compare, status=1)["differences"]] == ["metadata.v"]


def test_a_service_is_announced_drained_and_restored(lab, java):
    ctl, health, search = Musterctl(lab, java), Page(lab), instance("SEARCH", "s:1")
    service = ["--app=search", "--port=9200", "--ip=127.0.0.1", "--id=s:1", "--interval=1s"]
    announcer = ctl.spawn("announce", *service, "--health", health.url, "--health-interval=100ms")
    for answer, status in [(200, "UP"), (503, "DOWN"), (200, "UP")]:
        health.status = answer
        announcer.wait_until(lambda status=status: java.client.status_of(search) == status)
    assert ctl.json("drain", "search", "s:1")["status"] == java.client.status_of(search) == "OUT_OF_SERVICE"
    ctl("restore", "search", "s:1")
    announcer.wait_until(lambda: java.client.status_of(search) == "UP")
    java.client.cancel(search).expect(200)
    announcer.wait_until(lambda: java.client.lists(search))
    announcer.stop()
    assert not java.client.lists(search)


def test_restore_fails_on_an_instance_that_java_keeps_out_of_service(lab, java):
    ctl = Musterctl(lab, java)
    stuck = instance("STUCK", "stuck-1")
    java.client.register(stuck).expect(204)
    ctl("drain", "stuck", "stuck-1")
    java.client.request("DELETE", "/eureka/apps/STUCK/stuck-1/status?value=OUT_OF_SERVICE").expect(200)
    assert "is still OUT_OF_SERVICE" in ctl.refusal("restore", "stuck", "stuck-1")
    ctl("remove", "stuck", "stuck-1")


def test_java_is_drained_but_never_called_safe(lab, java):
    ctl, orders = Musterctl(lab, java), instance("ORDERS", "orders-9")
    java.client.register(orders).expect(204)
    result = ctl.run("drain", "orders", "orders-9", "--until-safe", status=1)
    assert f"not known to be safe to stop: {java.service_url} does not track callers" in result.stderr
    assert "safe" not in result.stdout
    assert java.client.status_of(orders) == "OUT_OF_SERVICE"
    assert "does not track callers" in ctl.refusal("callers")


def test_commands_that_need_muster_say_so_or_pass_java_over(lab, node, java):
    fill(java)
    fill(node)
    assert "this command needs a Muster node" in Musterctl(lab, java).refusal("apps")
    mixed = Musterctl(lab, java, node)
    assert mixed.json("show", "billing", "billing-1")["status"] == "UP"
    assert Musterctl(lab, java)("remove", "billing", "billing-1") == "Removed billing-1 of BILLING on 1 of 1 node.\n"


def test_metadata_is_changed_and_the_last_drain_warned_of(lab, java):
    ctl, only = Musterctl(lab, java), instance("SEARCH", "s1")
    java.client.register(only).expect(204)
    ctl("metadata", "search", "s1", "version=2.4")
    assert java.client.instances()["s1"]["metadata"]["version"] == "2.4"
    assert "last UP instance" in ctl.run("drain", "search", "s1").stderr
