"""Rules and health checks show in Consul's API and in Envoy's, and end the requests that are held there. A rule is
not held up by the consumers that it does not concern."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import eventually, instance
from harness.consumers import CONSUL, ENVOY, wait_held
from harness.dns_clients import dns_node, kdig
from harness.ports import LOOPBACK

CHECK = {"apps": "orders", "kind": "tcp", "interval": "200ms"}
ENVOY_WAITS = {"x-envoy-expected-rq-timeout-ms": "30000"}


def by_consul(client, index=""):
    """The weights of the healthy instances by their ports, and the index."""
    reply = client.get(f"/v1/health/service/orders?passing&index={index}").expect(200)
    services = [entry["Service"] for entry in reply.json()]
    return {each["Port"]: each["Weights"]["Passing"] for each in services}, reply.headers["X-Consul-Index"]


def by_envoy(client, version=""):
    request = {"resource_names": ["orders"], "version_info": version}
    reply = client.request("POST", "/v3/discovery:endpoints", request, ENVOY_WAITS).expect(200).json()
    found = [each for zone in reply["resources"][0]["endpoints"] for each in zone["lb_endpoints"]]
    ports = [each["endpoint"]["address"]["socket_address"]["port_value"] for each in found]
    return {port: each["load_balancing_weight"] for port, each in zip(ports, found, strict=True)}, reply["version_info"]


def shows(node, expected):
    return by_consul(node.client)[0] == by_envoy(node.client)[0] == expected


@contextmanager
def held_until(node, expected):
    with ThreadPoolExecutor(2) as pool:
        held = [pool.submit(read, node.client, read(node.client)[1]) for read in (by_consul, by_envoy)]
        wait_held(node, "consul", 1)
        wait_held(node, "envoy", 1)
        yield
        assert [each.result()[0] for each in held] == [expected, expected]


def test_a_rule_shows_at_the_next_read_and_on_a_peer(lab):
    node, peer = lab.cluster(2, CONSUL, ENVOY)
    for port, zone in ((1, "a"), (2, "b")):
        node.client.register(instance(port=port, metadata={"zone": zone})).expect(204)
    eventually(lambda: shows(peer, {1: 1, 2: 1}))
    for method, name, rule, expected in (
        ("PUT", "heavy", {"match": {"zone": "b"}, "metadata": {"weight": "5"}}, {1: 1, 2: 5}),
        ("PUT", "power", {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE"}, {2: 5}),
        ("DELETE", "heavy", None, {2: 1}),
        ("DELETE", "power", None, {1: 1, 2: 1}),
    ):
        with held_until(peer, expected):
            assert node.client.request(method, f"/muster/v1/rules/{name}", rule).status in (200, 204)
            assert shows(node, expected)


def test_a_rule_that_changes_nothing_for_a_consumer_gets_safe(lab):
    scaled = ("--eureka.client.registry-fetch-interval-seconds=1", "--muster.callers.cache-allowance=100ms")
    node, port = dns_node(lab, CONSUL, ENVOY, *scaled)
    client = node.client
    client.register(instance()).expect(204)
    index = client.get("/v1/catalog/services").headers["X-Consul-Index"]
    clusters = {"version_info": client.request("POST", "/v3/discovery:clusters", {}).json()["version_info"]}

    def is_safe():
        assert kdig(port).records
        return client.get_json("/muster/v1/rules/power/reach")["safe"]

    with ThreadPoolExecutor(2) as pool:
        pool.submit(client.get, f"/v1/catalog/services?index={index}")
        pool.submit(client.request, "POST", "/v3/discovery:clusters", clusters, ENVOY_WAITS)
        try:
            wait_held(node, "consul", 1)
            wait_held(node, "envoy", 1)
            kdig(port)
            client.request(
                "PUT", "/muster/v1/rules/power", {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE"}
            ).expect(200)
            eventually(is_safe, interval=0.1)
            assert node.client.metric("muster_watchers") == 2
        finally:
            node.stop()


def test_a_failed_check_shows_and_so_does_the_recovery(lab):
    flags = [f"--muster.health.checks.services.{name}={value}" for name, value in CHECK.items()]
    node = lab.node(CONSUL, ENVOY, f"--muster.health.networks={LOOPBACK}/32", *flags)
    well, sick = lab.port(), lab.port()

    def listen(port):
        return lab.enter_context(socket.create_server((LOOPBACK, port), backlog=1000))

    listeners = {port: listen(port) for port in (well, sick)}
    for port in listeners:
        node.client.register(instance(port=port)).expect(204)
    with held_until(node, {well: 1}):
        listeners[sick].close()
    assert [each["Output"] for each in node.client.get_json("/v1/health/state/critical")] == ["DOWN"]
    with held_until(node, {well: 1, sick: 1}):
        listen(sick)
