"""Envoy's discovery, held against its schema. check_envoy.py has the real Envoy."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from envoy.config.bootstrap.v3.bootstrap_pb2 import Bootstrap
from envoy.config.cluster.v3.cluster_pb2 import Cluster
from envoy.config.endpoint.v3.endpoint_pb2 import ClusterLoadAssignment
from envoy.service.discovery.v3.discovery_pb2 import DiscoveryResponse
from google.protobuf import json_format

from harness import eventually, instance, throughout
from harness.consumers import ENVOY, manual_file, wait_held

TYPES = {"clusters": Cluster, "endpoints": ClusterLoadAssignment}
#: As large as a real one.
NODE = {"id": "edge-1", "extensions": [{"name": f"extension-{number}", "category": "x" * 100} for number in range(600)]}


@pytest.fixture
def node(lab):
    return lab.node(ENVOY)


def type_url(kind):
    return f"type.googleapis.com/{TYPES[kind].DESCRIPTOR.full_name}"


def ask(client, kind, *names, version=None, timeout=None):
    body = {"node": NODE, "type_url": type_url(kind), "resource_names": names, "version_info": version}
    headers = {"x-envoy-expected-rq-timeout-ms": str(timeout)} if timeout else {}
    return client.request("POST", f"/v3/discovery:{kind}", body, headers)


def parsed(reply, kind):
    """The version and the resources. Unlike Envoy, this fails on a field that the schema lacks."""
    response = json_format.Parse(reply.expect(200).text, DiscoveryResponse())
    assert {response.type_url, *(each.type_url for each in response.resources)} == {type_url(kind)}
    return response.version_info, [TYPES[kind].FromString(each.value) for each in response.resources]


def fetch(client, kind, *names, **options):
    return parsed(ask(client, kind, *names, **options), kind)


def by_zone(assignment):
    def described(each):
        address = each.endpoint.address.socket_address
        return address.address, address.port_value, each.load_balancing_weight.value

    zones = [each.locality.zone for each in assignment.endpoints]
    assert len(zones) == len(set(zones))
    return {each.locality.zone: list(map(described, each.lb_endpoints)) for each in assignment.endpoints}


def test_each_application_is_a_cluster_that_asks_as_the_manuals_bootstrap_does(client):
    assert fetch(client, "clusters")[1] == []
    for document in (instance("ORDERS"), instance("ORDERS"), instance('A"É', status="DOWN"), instance("MUSTER")):
        client.register(document).expect(204)
    clusters = fetch(client, "clusters")[1]
    assert [(each.name, each.type) for each in clusters] == [('a"é', Cluster.EDS), ("orders", Cluster.EDS)]
    dynamic = yaml.safe_load(manual_file("envoy.yaml"))["dynamic_resources"]
    source = json_format.ParseDict({"dynamic_resources": dynamic}, Bootstrap()).dynamic_resources.cds_config
    assert clusters[1].eds_cluster_config.eds_config == source


def test_an_assignment_has_zones_and_weights_and_only_what_envoy_can_use(client):
    plain_off = {"port": 1, "securePort": {"$": 8443, "@enabled": "true"}}
    documents = [
        instance("ORDERS", "1", ipAddr="192.0.2.1", metadata={"zone": "b", "weight": "3"}),
        instance("ORDERS", "2", ipAddr="2001:DB8::1", metadata={"zone": 'a"', "weight": "0"}),
        instance("ORDERS", "3", ipAddr="192.0.2.3", metadata={"zone": "b", "weight": "heavy"}),
        instance("ORDERS", "4", ipAddr="192.0.2.4", **plain_off) | {"port": {"$": 80, "@enabled": "false"}},
        instance("ORDERS", "down", status="DOWN"),
        instance("ORDERS", "name", ipAddr="host.test"),
        instance("ORDERS", "no port") | {"port": {"$": 80, "@enabled": "false"}},
    ]
    for document in documents:
        client.register(document).expect(204)
    (assignment,) = fetch(client, "endpoints", "Orders")[1]
    assert assignment.cluster_name == "Orders"
    assert by_zone(assignment) == {
        "": [("192.0.2.4", 8443, 1)],
        'a"': [("2001:db8::1", 8080, 1)],
        "b": [("192.0.2.1", 8080, 3), ("192.0.2.3", 8080, 1)],
    }
    assert [each.load_balancing_weight.value for each in assignment.endpoints] == [1, 1, 4]


def test_exactly_the_assignments_that_are_named_come(client):
    sizes = {"a": 150, "b": 1, "c": 150, "d": 2}
    for name, size in sizes.items():
        for port in range(1, size + 1):
            client.register(instance(name.upper(), port=port)).expect(204)

    def counts(*names):
        return [(each.cluster_name, len(by_zone(each).get("", []))) for each in fetch(client, "endpoints", *names)[1]]

    assert counts("nobody") == [("nobody", 0)]
    assert counts("d", "c", "bb", "c") == [("bb", 0), ("c", 150), ("d", 2)]
    assert counts() == list(sizes.items())
    camel_case = {"resourceNames": ["b"], "versionInfo": fetch(client, "endpoints", "b")[0]}
    client.request("POST", "/v3/discovery:endpoints", camel_case).expect(304)


def test_a_version_holds_across_nodes_and_restarts(lab):
    first, second = lab.cluster(2, ENVOY)
    for zone in "abc":
        first.client.register(instance(metadata={"zone": zone})).expect(204)
    versions = {kind: fetch(first.client, kind, "orders")[0] for kind in TYPES}
    second.restart()
    for kind, version in versions.items():
        eventually(lambda kind=kind, version=version: ask(second.client, kind, "orders", version=version).status == 304)
        assert fetch(second.client, kind, "orders", version="another")[0] == version


@pytest.mark.threaded
def test_a_request_is_held_until_its_reply_changes_and_keeps_no_body(lab):
    node = lab.node(
        ENVOY, "--muster.limits.watchers=31", "--muster.limits.peer-batch=128KB", "--muster.limits.registration=128KB"
    )
    client, orders = node.client, instance()
    client.register(orders).expect(204)
    version = {kind: fetch(client, kind, "orders")[0] for kind in TYPES}
    assert ask(client, "endpoints", "orders", version=version["endpoints"], timeout=100).expect(304).raw == b""

    with ThreadPoolExecutor(31) as pool:
        waiting = []
        for kind in ["clusters"] + ["endpoints"] * 30:
            waiting.append(pool.submit(fetch, client, kind, "orders", version=version[kind], timeout=60_000))
            wait_held(node, "envoy", len(waiting))
        assert node.client.metric("muster_watchers") == 31
        ask(client, "clusters", version=version["clusters"], timeout=600_000).expect(304)
        client.set_metadata(orders, {"note": "Envoy is not told"}).expect(200)
        throughout(lambda: not any(each.done() for each in waiting), 0.2)

        clusters, *assignments = waiting
        client.set_override(orders, "OUT_OF_SERVICE").expect(200)
        assert [by_zone(each.result()[1][0]) for each in assignments] == [{}] * 30
        assert not clusters.done()
        client.register(instance("BILLING")).expect(204)
        assert [each.name for each in clusters.result()[1]] == ["billing", "orders"]
    assert node.client.metric('muster_envoy_replies_total{result="unchanged"}') == 2


def test_a_bad_request_is_told_why(client):
    for body, reason in (
        ("", "line 1"),
        ("[]", "JSON object"),
        ({"resource_names": "orders"}, "must be a list"),
        ({"resource_names": [1]}, "must be a string"),
        ({"resource_names": ["a" * 5000]}, "4096 bytes"),
        ({"resource_names": ["orders", "Orders"]}, "one application"),
        ({"version_info": 1}, "version_info"),
        ({"type_url": type_url("clusters")}, "type_url"),
    ):
        assert reason in client.request("POST", "/v3/discovery:endpoints", body).expect(400).json()["error"]
    assert "only discovery:clusters" in client.request("POST", "/v3/discovery:listeners", {}).expect(404).text


def test_a_drain_is_safe_only_once_envoy_asks_with_the_new_version(lab):
    node = lab.node(ENVOY, "--eureka.client.registry-fetch-interval-seconds=1")
    client, orders = node.client, instance()

    def reach(wait="0s"):
        return client.get_json(f"/muster/v1/instances/ORDERS/{orders['instanceId']}/reach?wait={wait}")

    eventually(lambda: client.register(orders).expect(204) and reach()["reason"] is None, interval=0.2)
    old, _ = fetch(client, "endpoints", "orders")
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    throughout(lambda: fetch(client, "endpoints", "orders", version=old) and not reach()["safe"], 2)
    assert [(each["name"], each["protocol"], each["only"]) for each in reach()["waiting"]] == [
        ("edge-1", "envoy", "ORDERS")
    ]

    new, _ = fetch(client, "endpoints", "orders", version=old)
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(ask, client, "endpoints", "orders", version=new, timeout=60_000)
        assert reach("20s")["safe"]
        assert not held.done()
        node.stop()
        held.result().expect(304)


def test_a_rule_waits_a_whole_interval_for_an_envoy_that_is_held(lab):
    node = lab.node(ENVOY, "--eureka.client.registry-fetch-interval-seconds=2")
    client, rule = node.client, "/muster/v1/rules/power"

    def put_rule():
        client.request("PUT", rule, {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE"}).expect(200)
        return client.get_json(f"{rule}/reach")["reason"] is None

    version, _ = fetch(client, "endpoints", "orders")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ask, client, "endpoints", "orders", version=version, timeout=60_000)
        wait_held(node, "envoy", 1)
        eventually(lambda: client.request("DELETE", rule) and put_rule(), interval=0.2)
        since = client.get_json("/muster/v1/rules")["rules"][0]["since"]
        reach = client.get_json(f"{rule}/reach?wait=10s")
        node.stop()
    assert reach["safe"]
    assert reach["safeAt"] - since >= 2000
