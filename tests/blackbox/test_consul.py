"""Consul's catalogue and health API, by hand and with its real consumers."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import eventually, instance, throughout
from harness.consumers import (
    ADMIN,
    CONSUL,
    READER,
    ConsulPrometheus,
    backend,
    check_gateway,
    consul_command,
    consul_watch,
    traefik,
    wait_held,
)
from harness.musterctl import Musterctl, vacant_url

DURABLE = "--muster.state-dir=state"
SCALED = ("--eureka.client.registry-fetch-interval-seconds=1", "--muster.callers.cache-allowance=1s")


@pytest.fixture
def node(lab):
    return lab.node(CONSUL)


def ids(client, query=""):
    return [entry["Service"]["ID"] for entry in client.get_json(f"/v1/health/service/orders{query}")]


def index_of(client, route):
    return int(client.get(f"/v1/{route}").expect(200).headers["X-Consul-Index"])


def test_it_is_off_until_it_is_switched_on(lab):
    client = lab.node().client
    assert client.get("/v1/catalog/services").expect(404).raw == b""
    assert client.request("POST", "/v3/discovery:clusters", {}).expect(404).raw == b""


def test_every_route_has_consuls_shape(lab):
    node = lab.node(CONSUL, "--eureka.instance.hostname=registry.test", context_path="/registry")
    client = node.client.using(context_path="")
    metadata = {"tags": r" blue, ,a=1\,2,", "weight": "7"}
    node.client.register_all(
        instance("ORDERS", "o1", hostName="h1", ipAddr="192.0.2.1", metadata=metadata),
        instance("ORDERS", "o2", hostName="h1", status="STARTING", metadata={"tags": "green,blue"}),
        instance("BILLING", "b1", hostName="h2"),
    )
    host = {"Node": "h1", "Address": "192.0.2.1", "Datacenter": "dc1"}
    service = {"ID": "o1", "Address": "192.0.2.1", "Port": 8080, "Tags": ["blue", "a=1,2"], "Meta": metadata}
    service["Weights"] = {"Passing": 7, "Warning": 1}
    check = {"Node": "h1", "CheckID": "service:o1", "ServiceID": "o1", "ServiceName": "orders"}
    check |= {"Status": "passing", "Output": "UP"}

    reply = client.get("/v1/health/service/OrDeRs?stale=&dc=other&consistent&cached").expect(200)
    assert reply.json()[0] == {"Node": host, "Service": service | {"Service": "orders"}, "Checks": [check]}
    assert [each["Status"] for each in reply.json()[1]["Checks"]] == ["critical"]
    assert (reply.headers["X-Consul-KnownLeader"], reply.headers["X-Consul-LastContact"]) == ("true", "0")
    flat = host | {f"Service{name}": value for name, value in service.items()} | {"ServiceName": "orders"}
    assert client.get_json("/v1/catalog/service/orders")[0] == flat
    assert client.get_json("/v1/catalog/services") == {"billing": [], "orders": ["blue", "a=1,2", "green"]}
    assert [each["Node"] for each in client.get_json("/v1/catalog/nodes")] == ["h2", "h1"]
    assert client.get_json("/v1/health/checks/orders")[0] == check | {
        "ServiceTags": service["Tags"],
        "Notes": "192.0.2.1:8080",
    }
    states = {"any": ["b1", "o1", "o2"], "passing": ["b1", "o1"], "critical": ["o2"], "warning": []}
    for state, expected in states.items():
        assert [each["ServiceID"] for each in client.get_json(f"/v1/health/state/{state}")] == expected
    for route in ("health/service", "health/checks", "catalog/service"):
        assert client.get_json(f"/v1/{route}/nobody") == []
    assert client.get_json("/v1/agent/self")["Config"]["Datacenter"] == "dc1"
    assert client.get_json("/v1/catalog/datacenters") == ["dc1"]
    assert (
        client.get_json("/v1/status/peers") == [client.get_json("/v1/status/leader")] == [f"registry.test:{node.port}"]
    )
    client.close()


def test_passing_and_tags_narrow_a_list_and_a_drain_shows_at_the_next_read(node):
    client = node.client
    first, *_ = node.client.register_all(
        instance("ORDERS", "a", metadata={"tags": "Blue,traefik.enable=true"}),
        instance("ORDERS", "b", metadata={"tags": "blue-green"}),
        instance("ORDERS", "c", status="DOWN", metadata={"tags": "blue"}),
    )
    for query, expected in {
        "": "abc",
        "passing": "ab",
        "passing=1": "ab",
        "passing=true": "ab",
        "passing=false": "abc",
        "tag=BLUE": "ac",
        "tag=blue&passing": "a",
        "tag=blue&tag=traefik.enable%3Dtrue": "a",
        "tag=blue&tag=blue-green": "",
        "tag=&filter=": "abc",
    }.items():
        assert ids(client, f"?{query}") == list(expected), query
    for _ in range(20):
        client.set_override(first, "OUT_OF_SERVICE").expect(200)
        assert ids(client, "?passing") == ["b"]
        client.set_override(first, "UP").expect(200)
        assert ids(client, "?passing") == ["a", "b"]


def test_what_is_not_there_or_not_understood_says_so(client):
    for method, route in (("GET", "kv/a/b"), ("PUT", "agent/service/register"), ("GET", "health/connect/orders")):
        assert "only the reading part" in client.request(method, f"/v1/{route}").expect(404).json()["error"]
    client.request("PUT", "/v1/catalog/services").expect(405)
    assert "any, passing" in client.get("/v1/health/state/sick").expect(400).text
    bad = ["filter=a", "node-meta=a:b", "index=x", "index=-1", "passing=maybe", "tag=a&" * 17, "tag=" + "a" * 1024]
    for query in (*bad, "wait=5", "wait=-1s", "wait=1x", "wait=1.2.3s", "wait=s", "wait=1e3s", "tag=a%0Ab"):
        error = client.get(f"/v1/health/service/orders?{query}").expect(400).json()["error"]
        assert error.startswith(query.partition("=")[0]), query
    for query in ("wait=1m30s", "wait=1.5s", "wait=120000ms&index=0", "wait=&index=", "wait=99h&index=" + "9" * 30):
        assert ids(client, f"?{query}") == []


def test_odd_text_stays_text_and_each_listed_name_leads_to_its_service(node):
    odd = '"\\\n\x01é</'
    for app in ("A/B", "ÉCLAIR", "İZMIR", 'Q"\\ ?'):
        node.client.register_all(instance(app, odd, hostName=odd, ipAddr="host.test", metadata={odd: odd, "tags": odd}))
    services = node.client.get_json("/v1/catalog/services")
    assert services == {name: [odd] for name in ("a/b", "éclair", "İZMIR", 'q"\\ ?')}
    for name in services:
        (entry,) = node.client.get_json(f"/v1/health/service/{quote(name)}")
        assert (entry["Service"]["Service"], entry["Service"]["ID"], entry["Service"]["Meta"][odd]) == (name, odd, odd)


def test_an_index_rises_with_its_services_changes_and_never_repeats(lab):
    node = lab.node(CONSUL, DURABLE)
    client, own, shared = node.client, "health/service/orders", "health/state/any"
    seen = [index_of(client, own)]
    assert seen[0] > 0
    (orders,) = node.client.register_all(instance())
    seen.append(index_of(client, own))
    client.heartbeat(orders).expect(200)
    assert index_of(client, shared) == index_of(client, f"{own}?passing") == seen[-1]
    node.client.register_all(instance("BILLING"))
    assert index_of(client, "catalog/service/orders") == seen[-1] < index_of(client, shared)
    client.cancel(orders).expect(200)
    seen.append(index_of(client, own))
    node.restart()
    seen.append(index_of(client, own))
    assert seen == sorted(set(seen))
    for foreign in (seen[0], seen[-1] + 1):
        assert index_of(client, f"{own}?index={foreign}") == seen[-1]


@pytest.mark.threaded
def test_blocking_queries_wait_as_watchers_and_share_one_rendering(lab):
    node = lab.node(CONSUL, "--muster.limits.watchers=20")
    client = node.client
    (orders,) = node.client.register_all(instance("ORDERS", "a"))
    path = f"/v1/health/service/orders?passing&index={index_of(client, 'health/service/orders')}"
    assert len(client.get_json(f"{path}&wait=50ms")) == 1
    with ThreadPoolExecutor(20) as pool:
        waiting = [pool.submit(client.get_json, path) for _ in range(20)]
        wait_held(node, "consul", 20)
        assert node.client.metric("muster_watchers") == 20
        assert "watchers" in client.get(path).expect(503).text
        rendered = node.client.metric("muster_shared_replies_rendered_total")
        client.heartbeat(orders).expect(200)
        node.client.register_all(instance("BILLING"))
        throughout(lambda: not any(each.done() for each in waiting), 0.2)
        client.set_override(orders, "OUT_OF_SERVICE").expect(200)
        assert [each.result() for each in waiting] == [[]] * 20
    wait_held(node, "consul", 0)
    assert node.client.metric("muster_shared_replies_rendered_total") == rendered + 1
    assert node.client.metric('muster_consul_replies_total{result="unchanged"}') == 1
    assert node.client.metric('muster_consul_replies_total{result="changed"}') == 21


@pytest.mark.threaded
def test_a_large_reply_is_charged_to_the_budget_and_a_stopping_node_answers_those_who_wait(node):
    client = node.client
    node.client.register_all(*(instance(metadata={"note": "x" * 50_000}) for _ in range(10)))
    before = node.client.metric("muster_reply_memory_bytes")
    index = index_of(client, "health/service/orders")
    assert node.client.metric("muster_reply_memory_bytes") > before + 490_000
    with client.connect() as leaving:
        leaving.sendall(f"GET /v1/catalog/services?index={index} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        wait_held(node, "consul", 1)
    wait_held(node, "consul", 0)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(ids, client, f"?index={index}")
        wait_held(node, "consul", 1)
        node.stop()
        assert len(waiting.result()) == 10


def test_a_node_without_its_first_copy_lists_nothing(lab):
    node = lab.node(CONSUL, "--muster.envoy.enabled=true", peers=[vacant_url(lab)], start=False)
    node.start(ready=False)
    node.client.get("/v1/health/service/orders").expect(503)
    node.client.request("POST", "/v3/discovery:clusters", {}).expect(503)


@pytest.mark.external
def test_traefik_routes_follows_a_drain_and_rides_out_a_restart(lab):
    node = lab.node(CONSUL, DURABLE, *READER, login=ADMIN)
    first, second = node.client.register_all(backend(lab), backend(lab))
    check_gateway(traefik(lab, node), node, first, second)


@pytest.mark.external
def test_traefik_follows_an_instance_that_stays_up_while_its_port_or_its_tags_change(lab):
    node = lab.node(CONSUL, *READER, login=ADMIN)
    first, second = node.client.register_all(backend(lab), backend(lab))
    gateway = traefik(lab, node)
    gateway.wait_reaching_only(first, second)
    elsewhere = backend(lab)
    moved = elsewhere | {"instanceId": first["instanceId"]}
    node.client.register_all(moved)
    gateway.wait_reaching_only(elsewhere, second)
    node.client.request("PUT", f"/eureka/apps/ORDERS/{second['instanceId']}/metadata?tags=").expect(200)
    gateway.wait_reaching_only(elsewhere)


@pytest.mark.external
def test_a_drain_is_not_safe_while_traefik_on_another_node_has_not_had_it(lab):
    nodes = lab.cluster(2, CONSUL, *SCALED, *READER, login=ADMIN)
    first, second = nodes[0].client.register_all(backend(lab), backend(lab))
    gateway, musterctl = traefik(lab, nodes[1]), Musterctl(lab, nodes[0])
    gateway.wait_reaching_only(first, second)
    # Its reads of the service are forgotten, and only its blocking queries show that it is there.
    eventually(lambda: [each["only"] for each in musterctl.json("callers")["callers"]] == [None], interval=0.5)
    assert musterctl.json("callers", "orders")["callers"][0]["protocol"] == "consul"

    drain = musterctl.spawn("drain", "orders", first["instanceId"], "--until-safe")
    nodes[0].wait_until(lambda: nodes[0].client.lookup(first)["status"] != "UP")
    reach = nodes[0].client.get_json(f"/muster/v1/instances/ORDERS/{first['instanceId']}/reach")
    assert reach["safeAt"] - int(nodes[0].client.lookup(first)["lastUpdatedTimestamp"]) >= 2000
    assert drain.wait_for_exit() == 0
    assert gateway.reaches_only(second)


@pytest.mark.external
def test_prometheus_lists_targets_and_follows_a_drain_after_a_restart(lab):
    node = lab.node(CONSUL, DURABLE, *READER, login=ADMIN)
    first, second = node.client.register_all(backend(lab, version="2"), backend(lab))
    prometheus = ConsulPrometheus(lab, node)

    def health():
        return [prometheus.labels().get(each["instanceId"], {}).get("health") for each in (first, second)]

    # After an error Prometheus waits for 15 s. It takes up to 10 to show what it has found, so the two overlap.
    prometheus.wait_until(lambda: node.client.metric("muster_consul_held") == 2)
    node.stop()
    prometheus.wait_for_log('Error refreshing service"')
    node.start()
    prometheus.wait_until(lambda: health() == ["passing", "passing"])
    labels = prometheus.labels()[first["instanceId"]]
    assert (labels["service"], labels["instance"]) == ("orders", f"127.0.0.1:{first['port']['$']}")
    assert labels["__meta_consul_service_metadata_version"] == "2"
    node.client.set_override(first, "OUT_OF_SERVICE").expect(200)
    prometheus.wait_until(lambda: health() == ["critical", "passing"], 60)


@pytest.mark.external
def test_the_consul_command_lists_follows_a_drain_and_rides_out_a_restart(lab):
    node = lab.node(CONSUL, DURABLE, *READER, login=ADMIN)
    first, _ = node.client.register_all(instance("ORDERS", "a", metadata={"tags": "blue"}), instance("ORDERS", "b"))
    assert consul_command(node, "catalog", "services", "-tags").split() == ["orders", "blue"]
    assert consul_command(node, "catalog", "datacenters") == "dc1\n"
    assert consul_command(node, "catalog", "nodes").split()[-3:] == ["127.0.0.1", "127.0.0.1", "dc1"]

    def passing():
        entries = consul_watch(node, "-type=service", "-service=orders", "-passingonly=true")
        return [each["Service"]["ID"] for each in entries]

    assert passing() == ["a", "b"]
    node.client.set_override(first, "OUT_OF_SERVICE").expect(200)
    assert passing() == ["b"]
    node.restart()
    assert passing() == ["b"]
    assert [each["ServiceID"] for each in consul_watch(node, "-type=checks", "-state=critical")] == ["a"]
