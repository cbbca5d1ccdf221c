"""export, import and compare between Muster nodes."""

import json

import pytest

from harness import ROOT, instance
from harness.instances import id_of
from harness.musterctl import Musterctl, rows, vacant_url

RECORDED = ROOT / "tests/data/traffic/listing.json"


def listing(*documents):
    return json.dumps({"applications": {"application": [{"name": "ANY", "instance": list(documents)}]}})


def test_a_copy_agrees_with_its_source_and_keeps_overrides(lab):
    source, copy = lab.node(), lab.node()
    drained = instance("ORDERS", "orders-1", metadata={"note": 'a "b"\n\x1b ü'})
    for document in [drained, instance("BILLING", status="DOWN")]:
        source.client.register(document).expect(204)
    source.client.set_override(drained, "OUT_OF_SERVICE").expect(200)
    exported = Musterctl(lab, source)("export")
    assert json.loads(exported) == source.client.get_json("/eureka/apps")
    ctl = Musterctl(lab, copy)
    for _ in range(2):
        assert ctl("import", "-", input=exported) == f"Imported 2 instances into {copy.service_url}.\n"
    assert copy.client.lookup(drained)["overriddenStatus"] == "OUT_OF_SERVICE"
    assert ctl("compare", source.service_url, copy.service_url) == "The registries agree on 2 instances.\n"


def steered_node(lab):
    """With a member of a disabled group, a drained zone, a canary and an override."""
    node = lab.node()
    documents = [
        instance("ORDERS", "member", asgName="blue"),
        instance("ORDERS", "zoned", metadata={"zone": "a"}),
        instance("ORDERS", "canary", metadata={"weight": "9"}),
        instance("BILLING", "drained"),
    ]
    for document in documents:
        node.client.register(document).expect(204)
    node.client.set_override(documents[-1], "OUT_OF_SERVICE").expect(200)
    node.client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    ctl = Musterctl(lab, node)
    ctl("rule", "set", "zone-a", "--zone", "a", "--drain", "--reason", "power work", "--for", "1h")
    ctl("rule", "set", "earlier", "--id", "canary", "--set", "weight=2")
    ctl("rule", "set", "canary", "--id", "canary", "--set", "weight=1")
    return node


def states(node):
    instances = node.client.get_json("/muster/v1/instances")["instances"]
    members = "status", "reportedStatus", "override", "metadata", "ownMetadata"
    return {each["id"]: {name: each.get(name) for name in members} for each in instances}


def test_a_full_export_keeps_rules_groups_and_what_instances_said(lab):
    source, copy = steered_node(lab), lab.node()
    exported = Musterctl(lab, source)("export", "--full")
    assert Musterctl(lab, copy).json("import", "-", input=exported) == {"imported": 4, "skipped": 0, "rules": 4}
    assert states(copy) == states(source)
    assert [states(copy)[each]["reportedStatus"] for each in ("member", "zoned", "drained")] == ["UP"] * 3
    kept, original = (
        [rule | {"since": 0, "node": ""} for rule in Musterctl(lab, n).json("rule", "list")["rules"]]
        for n in (copy, source)
    )
    assert kept == original


def test_a_plain_export_names_what_it_cannot_keep(lab):
    source, copy = steered_node(lab), lab.node()
    exported = Musterctl(lab, source).run("export")
    assert json.loads(exported.stdout) == source.client.get_json("/eureka/apps")
    assert "does not keep the rules canary, earlier, zone-a, asg:blue" in exported.stderr

    before = states(source)
    Musterctl(lab, source)("import", "-", input=exported.stdout)
    assert states(source) == before

    notes = Musterctl(lab, copy).run("import", "-", input=exported.stdout).stderr
    assert "the group 'blue' is not kept" in notes
    assert "'zoned' of 'ORDERS' is OUT_OF_SERVICE" in notes
    member = states(copy)["member"]
    assert (member["status"], member["reportedStatus"]) == ("OUT_OF_SERVICE", "UP")


def test_import_brings_back_a_drain_or_fails(lab):
    node = lab.node("--muster.users.app.role=write", "--muster.users.app.password=p", login=("admin", "q"))
    admin, app = (
        Musterctl(lab, f"http://127.0.0.1:{node.port}", env={"MUSTER_USER": user, "MUSTER_PASSWORD": password})
        for user, password in [("admin", "q"), ("app", "p")]
    )
    orders = instance("ORDERS", "orders-1")
    node.client.register(orders).expect(204)
    admin("drain", "orders", "orders-1")
    admin("rule", "set", "zone-a", "--zone", "a", "--drain")
    exported = admin("export", "--full")
    admin("restore", "orders", "orders-1")

    notes = app.run("import", "-", input=exported, status=1).stderr
    assert "could not keep the rule 'zone-a'" in notes
    assert "could not keep the override of 'orders-1'" in notes
    admin("import", "-", input=exported)
    assert node.client.status_of(orders) == "OUT_OF_SERVICE"


def test_compare_names_each_field_that_differs(lab):
    first, second = lab.node(), lab.node()
    for document in [instance("A", "same"), instance("B", "left"), instance("C", "both", metadata={"v": "1", "e": ""})]:
        first.client.register(document).expect(204)
    changed = instance("C", "both", port=81, status="DOWN", metadata={"v": "2"})
    for document in [instance("A", "same"), changed, instance("D", "right")]:
        second.client.register(document).expect(204)
    ctl, urls = Musterctl(lab), [first.service_url, second.service_url]
    result = ctl.run("compare", *urls, status=1)
    assert [tuple(row.values()) for row in rows(result.stdout)] == [
        ("B", "left", "listed", "yes", "no"),
        ("C", "both", "status", "UP", "DOWN"),
        ("C", "both", "port", "8080", "81"),
        ("C", "both", "metadata.v", "1", "2"),
        ("C", "both", "metadata.e", '""', "-"),
        ("D", "right", "listed", "no", "yes"),
    ]
    assert result.stderr == "musterctl: the registries disagree on 3 of 4 instances\n"
    difference = {"app": "C", "id": "both", "field": "port", "first": 8080, "second": 81}
    assert ctl.json("compare", *urls, status=1)["differences"][2] == difference


def test_compare_can_wait_for_agreement(lab, node):
    other = lab.node()
    link = lab.proxy(other)
    orders = instance()
    node.client.register(orders).expect(204)
    compare = Musterctl(lab).spawn("compare", node.service_url, link.service_url, "--retry-for", "1m")
    compare.wait_until(lambda: link.bytes_carried > 300)
    other.client.register(orders).expect(204)
    assert compare.wait_for_exit() == 0


def test_a_large_import_shows_progress_and_lists_come_whole(lab, node):
    ctl = Musterctl(lab, node)
    file = lab.directory / "large.json"
    file.write_text(listing(*(instance("ORDERS", f"i{number:04}") for number in range(1001))))
    assert ctl.on_terminal("import", file).startswith("[0%] imported 0 of 1001\r")
    assert [each["id"] for each in ctl.json("instances")["instances"]] == [f"i{number:04}" for number in range(1001)]
    assert ctl.json("wait", "orders", "--up", "1001")["up"] == 1001
    assert len({event["id"] for event in ctl.json("history", "--limit", "2000")["events"]}) == 1001


def test_import_skips_only_what_is_at_fault(lab):
    node = lab.node("--muster.limits.registration=4KB", "--muster.limits.instances=2")
    ctl = Musterctl(lab, node, vacant_url(lab))
    documents = [
        instance("A", "no-host", hostName=None),
        instance("A", "large", metadata={"text": "x" * 5000}),
        instance("A", "left", actionType="DELETED"),
        instance("B", "good"),
    ]
    result = ctl.run("--json", "import", "-", input=listing(*documents), status=1)
    assert json.loads(result.stdout) == {"imported": 1, "skipped": 2}
    assert "instance 'no-host' of 'A': Missing hostname" in result.stderr
    assert "skipped instance 'large' of 'A'" in result.stderr
    assert list(node.client.instances()) == ["good"]
    full = ctl.refusal("import", "-", input=listing(instance(), instance()))
    assert "stopped after 1 of 2" in full
    assert "answered 507" in full


def test_import_reads_a_java_listing_as_editors_save_it(lab, node):
    text = "\ufeff" + json.dumps(json.loads(RECORDED.read_text()), indent=2).replace("\n", "\r\n")
    wanted = {id_of(i) for app in json.loads(text[1:])["applications"]["application"] for i in app["instance"]}
    assert Musterctl(lab, node).json("import", "-", input=text) == {"imported": len(wanted), "skipped": 0}
    assert set(node.client.instances()) == wanted


@pytest.fixture(scope="module")
def shared(module_lab):
    return module_lab.node()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (RECORDED.read_bytes()[:-20], "not a Eureka listing in JSON"),
        (RECORDED.with_suffix(".xml").read_bytes(), "is XML"),
        (RECORDED.read_text().encode("utf-16"), "is this plain JSON in UTF-8?"),
        (b'{"instances":[]}', "there is no 'applications'"),
    ],
    ids=["empty", "cut-short", "xml", "utf-16", "other-json"],
)
def test_a_file_that_is_no_listing_changes_nothing(lab, shared, content, message):
    (lab.directory / "saved").write_bytes(content)
    complaint = Musterctl(lab, shared).refusal("import", "saved")
    assert message in complaint
    assert "musterctl export" in complaint
    assert shared.client.instances() == {}
