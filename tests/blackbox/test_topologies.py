"""Clusters whose nodes do not all name each other, or differ in speed, size and clocks. No live instance is lost."""

import time

import pytest

from harness import eventually, instance, throughout
from harness.balancer import Balancer
from harness.state import peer_states

CHANGES = "/eureka/peerreplication/muster/changes"


def evictions(node):
    return [event for event in node.client.get_json("/muster/v1/history")["events"] if event["type"] == "evicted"]


def keep_renewing(node, document, seconds):
    throughout(lambda: node.client.heartbeat(document).status == 200, seconds, interval=0.9)


def start_all(*nodes):
    for node in nodes:
        node.launch()
    for node in nodes:
        node.wait_ready()


def test_a_frozen_peers_stale_age_does_not_end_a_restored_lease(lab):
    first, second = lab.join(*(lab.node("--muster.state-dir=state", start=False) for _ in range(2)))
    orders = instance(lease=6)
    first.client.register(orders).expect(204)
    eventually(lambda: second.client.lists(orders))
    second.pause()
    keep_renewing(first, orders, 7)
    first.kill()
    second.resume()
    first.start()
    throughout(lambda: first.client.lists(orders), 3.5)
    eventually(lambda: not first.client.lists(orders))


def test_an_instance_that_died_while_a_node_was_away_gets_no_new_lease_there(lab):
    first, second = lab.join(*(lab.node("--muster.state-dir=state", start=False) for _ in range(2)))
    dying, clock = instance(lease=600), instance(lease=3)
    first.client.register(dying).expect(204)
    eventually(lambda: second.client.lists(dying))
    first.stop()
    second.client.register(clock).expect(204)
    eventually(lambda: not second.client.lists(clock))
    first.start()
    path = f"/muster/v1/instances/ORDERS/{dying['instanceId']}"

    def age_beyond_uptime():
        age = first.client.get_json(path)["lease"]["ageMs"]
        return age - (time.time() * 1000 - first.client.get_json("/muster/v1/cluster")["node"]["started"])

    eventually(lambda: age_beyond_uptime() > 500)


@pytest.mark.threaded
def test_nodes_that_name_only_a_hub_keep_each_others_instances_and_evict_the_dead(lab):
    hub, left, right = (lab.node("--muster.peers.probe-interval=5s", start=False) for _ in range(3))
    hub.peers = [left.service_url, right.service_url]
    left.peers = right.peers = [hub.service_url]
    start_all(hub, left, right)
    orders = instance(lease=3)
    left.client.register(orders).expect(204)
    eventually(lambda: left.client.heartbeat(orders).status == 200 and right.client.lists(orders), interval=0.5)
    keep_renewing(left, orders, 10)
    assert evictions(right) == []
    eventually(lambda: not right.client.lists(orders))


def test_renewals_travel_along_a_chain_towards_a_node_that_names_nobody(lab):
    nodes = [lab.node("--muster.peers.probe-interval=1s", start=False) for _ in range(4)]
    for node, towards in zip(nodes, [nodes[0], *nodes], strict=False):
        node.peers = [towards.service_url]
    start_all(*nodes)
    orders = instance(lease=6, renewal=1)
    nodes[-1].client.register(orders).expect(204)
    eventually(lambda: nodes[-1].client.heartbeat(orders).status == 200 and nodes[0].client.lists(orders), interval=0.5)
    keep_renewing(nodes[-1], orders, 8)
    assert evictions(nodes[0]) == []
    eventually(lambda: not nodes[0].client.lists(orders))


def test_a_full_node_does_not_go_on_serving_a_document_whose_successor_does_not_fit(lab):
    large, small = lab.join(lab.node(start=False), lab.node("--muster.limits.registry-bytes=100KB", start=False))
    orders, filler = instance(), instance(metadata={"padding": "x" * 90000})
    for document in (orders, filler):
        large.client.register(document).expect(204)
    eventually(lambda: len(small.client.instances()) == 2)
    large.client.register(orders | {"ipAddr": "192.0.2.9", "metadata": {"padding": "x" * 20000}}).expect(204)
    eventually(lambda: not small.client.lists(orders))
    assert small.client.get_json("/actuator/health")["components"]["registry"]["details"]["refused"] == 1
    large.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    large.client.cancel(filler).expect(200)
    # The node has kept the record, so nothing is fetched: it is listed again after its next heartbeat.
    served = eventually(lambda: large.client.heartbeat(orders).expect(200) and small.client.lookup(orders))
    assert served["ipAddr"] == "192.0.2.9"
    eventually(lambda: small.client.status_of(orders) == "OUT_OF_SERVICE")


def test_a_node_of_a_cluster_waits_although_it_neither_registers_nor_fetches(lab):
    flags = [f"--eureka.client.{name}=false" for name in ("register-with-eureka", "fetch-registry")]
    node = lab.node(*flags, "--muster.startup.max-wait=1h", start=False)
    node.peers = [node.service_url, f"http://127.0.0.1:{lab.port()}/eureka/"]
    node.start(ready=False)
    node.wait_for_log("is down")
    node.wait_for_log("is this node")
    throughout(lambda: node.client.get("/eureka/apps").status == 503, 0.3)


def test_a_silent_peer_does_not_keep_a_dead_instance_listed(lab):
    first, second = lab.cluster(
        2, "--muster.peers.probe-interval=1h", "--eureka.server.peer-node-read-timeout-ms=60000"
    )
    orders = instance(lease=3)
    first.client.register(orders).expect(204)
    eventually(lambda: second.client.lists(orders))
    second.pause()
    eventually(lambda: not first.client.lists(orders))
    assert list(peer_states(first).values()) == ["up"]
    second.resume()


@pytest.mark.parametrize("by_request", [False, True], ids=["by-connection", "by-request"])
@pytest.mark.parametrize("size", [2, 3])
def test_nodes_behind_one_balancer_replicate_and_advise_against_it(lab, size, by_request):
    nodes = [lab.node("--muster.peers.probe-interval=500ms", start=False) for _ in range(size)]
    balancer = lab.enter_context(Balancer(lab.port(), nodes, by_request=by_request))
    for node in nodes:
        node.peers = [balancer.service_url]
    start_all(*nodes)
    documents = [instance() for _ in nodes]
    for node, document in zip(nodes, documents, strict=True):
        node.client.register(document).expect(204)
    for node in nodes:
        eventually(lambda node=node: len(node.client.instances()) == size)
        node.wait_for_log("is a load balancer .* name each node")
    nodes[0].client.set_override(documents[1], "OUT_OF_SERVICE").expect(200)
    eventually(lambda: all(node.client.status_of(documents[1]) == "OUT_OF_SERVICE" for node in nodes))


def test_a_node_that_names_only_itself_or_a_restarting_peer_suspects_no_balancer(lab):
    first, second = lab.cluster(2, "--muster.peers.probe-interval=100ms")
    for _ in range(3):
        second.restart()
        orders = instance()
        first.client.register(orders).expect(204)
        eventually(lambda orders=orders: second.client.lists(orders))
    assert "balancer" not in first.log()


@pytest.mark.parametrize("stamp", [2**53, 2**53 - 1, 4 * 10**12])
def test_a_stamp_far_in_the_future_does_not_freeze_a_record(lab, stamp):
    first, second = lab.cluster(2, "--muster.peers.probe-interval=200ms")
    orders = instance()
    first.client.register(orders).expect(204)
    removal = {"stamp": [stamp, "00000000000000aa"], "dirty": 0, "status": "UNKNOWN"}
    record = {"app": "ORDERS", "id": orders["instanceId"], "idle": 0, "override": removal}
    reply = first.client.request("POST", CHANGES, {"protocol": 1, "records": [record]})
    assert reply.status == 200 if stamp < 2**52 else "years ahead" in reply.expect(400).text
    first.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: second.client.status_of(orders) == "OUT_OF_SERVICE")
    first.client.cancel(orders).expect(200)
    eventually(lambda: not second.client.lists(orders))


def test_a_full_node_says_so_rests_and_takes_the_rest_when_there_is_room(lab):
    probes = "--muster.peers.probe-interval=100ms"
    large, small = lab.node(probes, start=False), lab.node(probes, "--muster.limits.instances=5", start=False)
    links = [lab.proxy(large), lab.proxy(small)]
    small.peers, large.peers = ([link.service_url] for link in links)
    start_all(large, small)
    documents = [instance(metadata={"padding": "x" * 20000}) for _ in range(20)]
    for document in documents:
        large.client.register(document).expect(204)

    def registry_health():
        return small.client.get_json("/actuator/health")["components"]["registry"]

    eventually(lambda: registry_health().get("details", {}).get("refused") == 15)
    assert registry_health()["status"] == "DEGRADED"
    eventually(lambda: large.client.get_json("/muster/v1/cluster")["peers"][0]["queued"] == 0)
    before = sum(link.bytes_carried for link in links)
    for document in documents:
        large.client.heartbeat(document).expect(200)
    throughout(lambda: sum(link.bytes_carried for link in links) - before < 60000, 1.5)

    kept = [document for document in documents if not small.client.lists(document)][:4]
    for document in documents:
        if document not in kept:
            large.client.cancel(document).expect(200)
    eventually(lambda: set(small.client.instances()) == {document["instanceId"] for document in kept})
    eventually(lambda: registry_health() == {"status": "UP"})


def test_the_first_copy_comes_from_a_healthy_peer_when_another_trickles(lab):
    slow, healthy = lab.cluster(2)
    orders = instance()
    slow.client.register(orders).expect(204)
    eventually(lambda: healthy.client.lists(orders))
    trickler = lab.enter_context(Balancer(lab.port(), [slow], trickle="/digests"))
    link = lab.proxy(healthy)
    link.blackhole()
    flags = ("--muster.startup.max-wait=1h", "--eureka.server.peer-node-read-timeout-ms=60000")
    node = lab.node(*flags, peers=[trickler.service_url, link.service_url], start=False)
    node.start(ready=False)
    eventually(trickler.trickling.is_set)
    link.heal()
    node.wait_ready()
    assert node.client.lists(orders)


def test_max_wait_is_a_bound_while_a_copy_trickles(lab):
    slow = lab.node()
    slow.client.register(instance()).expect(204)
    trickler = lab.enter_context(Balancer(lab.port(), [slow], trickle="/digests"))
    flags = ("--muster.startup.max-wait=1s", "--eureka.server.peer-node-read-timeout-ms=60000")
    node = lab.node(*flags, peers=[trickler.service_url])
    node.wait_for_log("ready with 0 instances: no peer gave a copy within")
    assert trickler.trickling.is_set()


@pytest.mark.parametrize("alone", [True, False])
def test_only_a_node_that_is_set_up_to_be_alone_does_not_wait_for_a_leftover_url(lab, alone):
    flags = [f"--eureka.client.{name}={str(not alone).lower()}" for name in ("register-with-eureka", "fetch-registry")]
    node = lab.node(
        *flags, "--muster.startup.max-wait=1h", peers=[f"http://127.0.0.1:{lab.port()}/eureka/"], start=False
    )
    node.start(ready=alone)
    node.wait_for_log("is down")
    throughout(lambda: node.client.get("/eureka/apps").status == (200 if alone else 503), 0.3)
