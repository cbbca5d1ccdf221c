"""Eureka's routes on one node."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import ROOT, instance, instance_path

TRAFFIC = ROOT / "tests/data/traffic"
XML = "application/xml"
LISTINGS = ["/eureka/apps", "/eureka/apps/delta", "/eureka/vips/orders", "/eureka/svips/orders"]


def statuses_shown(client, document):
    """What each kind of read says of the instance; None where it is gone."""
    shown = [client.instances(path=path).get(document["instanceId"]) for path in LISTINGS]
    application = client.get("/eureka/apps/orders")
    shown.append(application.json()["application"]["instance"][0] if application.status == 200 else None)
    shown.append(client.lookup(document))
    shown.append(
        by_id.json()["instance"] if (by_id := client.get(f"/eureka/instances/{document['instanceId']}")).raw else None
    )
    return {each["status"] if each and each["actionType"] != "DELETED" else None for each in shown}


def hash_of(instances):
    return "".join(f"{status}_{count}_" for status, count in sorted(Counter(i["status"] for i in instances).items()))


def test_the_next_read_shows_every_write(client):
    orders = instance()
    assert statuses_shown(client, orders) == {None}
    for write, status, expected in [
        (lambda: client.register(orders), 204, "UP"),
        (lambda: client.set_override(orders, "OUT_OF_SERVICE"), 200, "OUT_OF_SERVICE"),
        (lambda: client.delete_override(orders), 200, "UP"),
        (lambda: client.register(orders | {"status": "DOWN"}), 204, "DOWN"),
        (lambda: client.cancel(orders), 200, None),
    ]:
        assert write().expect(status).raw == b""
        assert statuses_shown(client, orders) == {expected}


@pytest.mark.parametrize("name", ["listing.json", "listing.xml", "listing-compact.json", "listing-compact.xml"])
def test_listings_have_the_shape_that_java_gave(client, name):
    for method, path, body in re.findall(
        r"^(POST|PUT) (\S+)\n(\{.*)?", (TRAFFIC / "listing-input.txt").read_text(), re.M
    ):
        assert client.request(method, path, body, {"Content-Type": "application/json"}).status in (200, 204)
    accept = XML if name.endswith("xml") else "application/json"
    reply = client.get("/eureka/apps", accept, {"X-Eureka-Accept": "compact" if "compact" in name else "full"})

    def comparable(text):
        text = re.sub(r"\b1[78]\d{8}(?!00[123])\d{3}\b", "1", text).replace("ns:key>", "ns_.003akey>")
        if accept == XML:
            return sorted(re.findall(r"\s*<[^>]*>[^<]*?(?=\s*<|$)", text))  # maps have no order
        return json.loads(text)

    assert reply.headers["Content-Type"] == accept
    assert comparable(reply.text) == comparable((TRAFFIC / name).read_text())


@pytest.mark.parametrize("prefix", ["/eureka", "/eureka/v2", "/eureka/v2%20", "/eureka/", "//eureka"])
def test_every_prefix_that_clients_use_is_served(client, prefix):
    client.request("POST", f"{prefix}/apps/orders/", {"instance": instance("orders", "one")}).expect(204)
    client.request("PUT", f"{prefix}/apps/Orders/one").expect(200)
    assert list(client.instances("ORDERS", f"{prefix}/apps/")) == ["one"]
    client.request("DELETE", f"{prefix}/apps/ORDERS/one").expect(200)


def test_both_prefixes_work_under_a_context_path(lab):
    client = lab.node(context_path="/registry").client
    client.request("POST", "/eureka/v2/apps/orders", {"instance": instance("orders", "one")}).expect(204)
    assert [list(client.instances(path=path)) for path in ("/eureka/apps", "/eureka/v2/apps")] == [["one"]] * 2
    client.using(context_path="").get("/eureka/apps").expect(404)


def test_format_and_compression_follow_only_what_was_asked(client):
    client.register(instance()).expect(204)
    plain = client.get("/eureka/apps", None, {"Content-Type": "application/json"})
    assert (plain.xml().tag, plain.headers["Content-Type"], plain.headers["Content-Encoding"]) == (
        "applications",
        XML,
        None,
    )
    zipped = client.get("/eureka/apps", None, {"Accept-Encoding": "gzip, deflate"})
    assert zipped.raw != zipped.body == plain.raw
    assert client.get("/eureka/apps", None, {"Accept-Encoding": "gzip;q=0"}).raw == plain.raw
    assert "applications" in client.get("/eureka/apps", "application/xml;q=0.5, application/json").json()
    assert "Accept" in client.get("/eureka/apps", "text/plain").expect(406).text


def test_an_unchanged_listing_gets_304(client):
    orders = instance()
    client.register(orders)
    unchanged = {"If-None-Match": client.get("/eureka/apps").headers["ETag"]}
    client.heartbeat(orders).expect(200)
    assert client.get("/eureka/apps", headers=unchanged).expect(304).raw == b""
    client.get("/eureka/apps", XML, unchanged).expect(200)
    client.cancel(orders)
    client.get("/eureka/apps", headers=unchanged).expect(200)


def test_an_xml_registration_undoubles_underscores(client):
    body = (
        "<instance><hostName>one</hostName><app>orders</app><ipAddr>127.0.0.1</ipAddr>"
        "<dataCenterInfo><name>MyOwn</name></dataCenterInfo><metadata><build__id>42</build__id></metadata></instance>"
    )
    client.request("POST", "/eureka/apps/orders", body, {"Content-Type": XML}).expect(204)
    assert client.instances()["one"]["metadata"] == {"build_id": "42"}
    assert client.get("/eureka/apps", XML).xml().findtext(".//metadata/build__id") == "42"


def test_any_metadata_is_exact_in_json_and_well_formed_in_xml(client):
    metadata = {"a/b": "1", "a b": "2", "1a": "3", "a:b": "4", "": "5", "control": "\x01\x1b\r"}
    client.register(orders := instance(metadata=metadata)).expect(204)
    assert client.lookup(orders)["metadata"] == metadata
    assert {entry.tag: entry.text for entry in client.get("/eureka/apps", XML).xml().find(".//metadata")} == {
        "a_.002fb": "1",
        "a_.0020b": "2",
        "_.0031a": "3",
        "a_.003ab": "4",
        "_.0000": "5",
        "control": "\ufffd\ufffd\r",
    }


def test_class_names_are_only_text_and_entities_and_deep_nesting_are_refused(node):
    def post(media_type, body):
        return node.client.request("POST", "/eureka/apps/ORDERS", body, {"Content-Type": media_type})

    fields = (
        "<app>ORDERS</app><ipAddr>127.0.0.1</ipAddr><dataCenterInfo class='a.B'><name>MyOwn</name></dataCenterInfo>"
    )
    entity = f"<!DOCTYPE instance [<!ENTITY host SYSTEM '{node.write('host', 'one').as_uri()}'>]>"
    assert "DOCTYPE" in post(XML, f"{entity}<instance><hostName>&host;</hostName>{fields}</instance>").expect(400).text
    assert "nest" in post(XML, f"<instance>{'<a>' * 40}{'</a>' * 40}</instance>").expect(400).text
    assert "nest" in post("application/json", f'{{"instance":{"[" * 40}{"]" * 40}}}').expect(400).text
    assert node.client.instances() == {}

    post(XML, f"<instance><hostName class='a.B'>java.io.File</hostName>{fields}</instance>").expect(204)
    assert node.client.instances()["java.io.File"]["dataCenterInfo"] == instance()["dataCenterInfo"]


def test_a_login_is_all_that_a_write_needs(lab):
    client = lab.node(login=("admin", "secret")).client
    assert client.using(login=None).register(instance()).expect(401).headers["WWW-Authenticate"].startswith("Basic ")
    client.register(instance()).expect(204)


@pytest.mark.parametrize("login", [None, ("admin", "secret")])
def test_unknown_instances_get_404_with_no_body(lab, login):
    client, ghost = lab.node(login=login).client, instance()
    for reply in (
        client.heartbeat(ghost),
        client.cancel(ghost),
        client.set_override(ghost, "DOWN"),
        client.delete_override(ghost),
        client.set_metadata(ghost, {"a": "b"}),
        client.get(instance_path(ghost)),
    ):
        assert (reply.status, reply.raw) == (404, b"")


def test_a_newer_heartbeat_asks_for_a_registration_and_an_older_one_loses(client):
    orders = instance(lastDirtyTimestamp="1000")
    client.register(orders)
    assert [client.heartbeat(orders, lastDirtyTimestamp=dirty).status for dirty in (999, 1000, 1001)] == [200, 200, 404]
    client.register(orders | {"lastDirtyTimestamp": "999", "status": "STARTING"}).expect(204)
    assert client.status_of(orders) == "UP"


def test_an_override_outlives_registrations_but_hides_no_failure(client):
    orders = instance(lastDirtyTimestamp=1000)
    client.register(orders)
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    for dirty, reported, served in [
        (1001, "UP", "OUT_OF_SERVICE"),
        (1002, "DOWN", "DOWN"),
        (1003, "UP", "OUT_OF_SERVICE"),
    ]:
        client.register(orders | {"lastDirtyTimestamp": dirty, "status": reported})
        assert client.status_of(orders) == served
    client.delete_override(orders, lastDirtyTimestamp=5000).expect(200)
    client.heartbeat(orders, lastDirtyTimestamp=1003).expect(200)
    assert client.status_of(orders) == "UP"


@pytest.mark.parametrize(("query", "meanwhile"), [({}, "UP"), ({"value": "DOWN"}, "DOWN")])
def test_after_an_override_is_removed_the_original_registration_counts(client, query, meanwhile):
    orders = instance(lastDirtyTimestamp=1000)
    client.register(orders)
    client.set_override(orders, "OUT_OF_SERVICE", lastDirtyTimestamp=2000).expect(200)
    client.delete_override(orders, **query, lastDirtyTimestamp=3000).expect(200)
    client.heartbeat(orders, status="UP", lastDirtyTimestamp=1000).expect(200)
    assert client.status_of(orders) == meanwhile
    client.register(orders).expect(204)
    assert client.status_of(orders) == "UP"


def test_an_operator_sees_the_report_beside_the_override(client):
    client.register(orders := instance(status="DOWN"))
    client.set_override(orders, "UP").expect(200)
    (shown,) = client.get_json("/muster/v1/instances")["instances"]
    assert (shown["status"], shown["reportedStatus"], shown["override"]) == ("UP", "DOWN", "UP")


def test_an_instance_that_registers_out_of_service_can_bring_itself_up(client):
    orders = instance(status="OUT_OF_SERVICE")
    client.register(orders)
    client.register(orders | {"status": "UP"})
    assert client.status_of(orders) == "UP"


def test_metadata_is_merged(client):
    orders = instance(metadata={"kept": "1", "changed": "1"})
    client.register(orders)
    client.request("PUT", instance_path(orders) + "/metadata?changed=4+2&new=%C3%A9&new=second").expect(200)
    assert client.instances()[orders["instanceId"]]["metadata"] == {"kept": "1", "changed": "4 2", "new": "é"}


@pytest.mark.parametrize(
    ("instance_id", "spelling"),
    [
        ("orders/192.0.2.11:8080", "orders%2F192.0.2.11%3A8080"),
        ("orders/192.0.2.11:8080", "orders/192.0.2.11:8080"),
        ("http://orders-1.example.test", "http%3A%2F%2Forders-1.example.test"),
        ("http://orders-1.example.test", "http://orders-1.example.test"),
        ("http://orders-1.example.test/", "http://orders-1.example.test/"),
        ("orders-1/status", "orders-1/status"),
        ("a:b:8080", "a%3Ab%3A8080"),
        ("a:b:8080", "a:b:8080"),
        ("orders#v2", "orders%23v2"),
        ("orders 1", "orders%201"),
        ("orders 1", "orders+1"),
        ("orders+1", "orders+1"),
        ("größe;1", quote("größe;1")),
    ],
)
def test_any_id_can_be_renewed_drained_and_cancelled(client, instance_id, spelling):
    client.register(orders := instance("ORDERS", instance_id)).expect(204)
    path = f"/eureka/apps/ORDERS/{spelling}"
    client.request("PUT", path).expect(200)
    assert client.get_json(path)["instance"]["instanceId"] == instance_id
    client.request("PUT", f"{path}/status?value=OUT_OF_SERVICE").expect(200)
    assert client.status_of(orders) == "OUT_OF_SERVICE"
    client.request("DELETE", f"{path}/status").expect(200)
    assert client.status_of(orders) == "UP"
    client.request("DELETE", path).expect(200)
    assert client.instances() == {}


def test_bad_input_names_the_field_and_changes_nothing(lab):
    node = lab.node("--muster.limits.registration=4KB")
    client, orders = node.client, instance()
    client.register(orders)
    before = client.listing()
    for reply, status, cause in [
        (client.register(orders | {"hostName": ""}), 400, "hostname"),
        (client.register(orders | {"ipAddr": ""}), 400, "ip address"),
        (client.register(orders | {"dataCenterInfo": None}), 400, "dataCenterInfo"),
        (client.register(orders | {"port": {"$": "eighty"}}), 400, "port"),
        (client.register(orders | {"status": "SLEEPY"}), 400, "status"),
        (client.register(orders | {"metadata": {"a": "x" * 5000}}), 413, "registration"),
        (client.request("POST", "/eureka/apps/OTHER", {"instance": orders}), 400, "appName"),
        (client.request("POST", "/eureka/apps/ORDERS", "{", {"Content-Type": "application/json"}), 400, "line 1"),
        (client.request("POST", "/eureka/apps/ORDERS", "a=b", {"Content-Type": "text/plain"}), 415, "Content-Type"),
        (client.heartbeat(orders, lastDirtyTimestamp="soon"), 400, "lastDirtyTimestamp"),
        (client.set_override(orders, "up"), 400, "value"),
        (client.set_override(orders, "UNKNOWN"), 400, "value"),
        (client.delete_override(orders, value="sideways"), 400, "value"),
        (client.set_metadata(orders, {"a": "x" * 5000}), 413, "registration"),
    ]:
        assert cause in reply.expect(status).text
        if status == 400:
            node.wait_for_log(f"(refused a registration|got 400).*{cause}")
    assert client.listing() == before
    node.wait_for_log("refused a registration of ORDERS from 127.0.0.1: Missing ip address")
    node.wait_for_log("got 400: lastDirtyTimestamp must be")


@pytest.mark.threaded
def test_a_client_that_applies_deltas_under_churn_never_sees_a_wrong_hash(client):
    def churn(seed):
        choose = random.Random(seed).choice
        documents = [instance(app, f"{seed}-{number}") for app in ("A", "B", "C") for number in range(5)]
        writes = [client.register, client.register, client.cancel, client.delete_override]
        writes += [lambda document: client.set_override(document, choose(["DOWN", "OUT_OF_SERVICE"]))]
        for _ in range(200):
            assert choose(writes)(choose(documents)).status in (200, 204, 404)

    def apply_delta():
        delta = client.listing("/eureka/apps/delta")
        for document in (each for application in delta["application"] for each in application["instance"]):
            copy[document["app"], document["instanceId"]] = document
            if document["actionType"] == "DELETED":
                del copy[document["app"], document["instanceId"]]
        assert hash_of(copy.values()) == delta["apps__hashcode"]

    copy = {}
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(churn, seed) for seed in range(3)]
        while not all(writer.done() for writer in writers):
            apply_delta()
    for writer in writers:
        writer.result()
    apply_delta()
    listed = {(each["app"], each["instanceId"]) for app in client.listing()["application"] for each in app["instance"]}
    assert listed == set(copy) != set()
