"""Muster nodes on one shared list."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import eventually, instance, throughout
from harness.state import task

# With repair out of the way, only the dispatcher can have carried a change.
NO_REPAIR = "--muster.peers.probe-interval=1h"
QUICK_PROBES = "--muster.peers.probe-interval=300ms"


def peers(node):
    return {peer["url"]: peer for peer in node.client.get_json("/muster/v1/cluster")["peers"]}


def served(node):
    return {name: (each["status"], each["metadata"]) for name, each in node.client.instances().items()}


def peer_file(*nodes):
    return f"eureka.client.service-url.defaultZone: {','.join(node.service_url for node in nodes)}\n"


@pytest.mark.threaded
def test_every_kind_of_write_reaches_every_node(lab):
    nodes = lab.cluster(3, NO_REPAIR)
    first, second, third = (node.client for node in nodes)
    orders = instance(metadata={"a": "1"})
    for write, expected in [
        (lambda: first.register(orders), ("UP", {"a": "1"})),
        (lambda: second.set_override(orders, "OUT_OF_SERVICE"), ("OUT_OF_SERVICE", {"a": "1"})),
        (lambda: third.set_metadata(orders, {"b": "2"}), ("OUT_OF_SERVICE", {"a": "1", "b": "2"})),
        (lambda: first.delete_override(orders), ("UP", {"a": "1", "b": "2"})),
        (lambda: second.cancel(orders), None),
    ]:
        assert write().status in (200, 204)
        eventually(lambda want=expected: all(served(node).get(orders["instanceId"]) == want for node in nodes))


def test_heartbeats_on_one_node_keep_the_instance_on_all(lab):
    first, second = lab.cluster(2, NO_REPAIR)
    orders = instance(lease=4)
    first.client.register(orders)
    eventually(lambda: second.client.lists(orders))
    throughout(lambda: first.client.heartbeat(orders).status == 200 and second.client.lists(orders), 6)
    eventually(lambda: not second.client.lists(orders))


def test_each_node_knows_itself_under_any_name(lab):
    nodes = [lab.node(start=False) for _ in range(3)]
    urls = [node.service_url.replace("127.0.0.1", "localhost") for node in nodes]
    for node in nodes:
        node.peers = urls
        node.launch()
    for node, own in zip(nodes, urls, strict=True):
        expected = {url: ("muster", "up") for url in urls if url != own}
        node.wait_until(lambda n=node, e=expected: {u: (p["kind"], p["state"]) for u, p in peers(n).items()} == e)
    assert len({node.client.get_json("/muster/v1/cluster")["node"]["id"] for node in nodes}) == 3


def test_a_stopped_peer_is_shown_as_down_and_catches_up(lab):
    first, second = lab.cluster(2)
    second.kill()
    down = eventually(lambda: (peer := peers(first)[second.service_url])["state"] == "down" and peer)
    assert down["lastError"]
    assert 0 < time.time() - down["lastSuccess"] / 1000 < 30

    orders = instance()
    first.client.register(orders).expect(204)
    eventually(lambda: (peer := peers(first)[second.service_url])["queued"] == 1 and peer["lagMs"] > 0)
    second.start()
    assert second.client.lists(orders)
    eventually(lambda: [(p["state"], p["queued"], p["lagMs"]) for p in peers(first).values()] == [("up", 0, 0)])


def test_a_url_that_is_no_registry_is_down_with_the_reason(lab):
    other = lab.node()
    wrong = other.client.url("/not-eureka/")
    node = lab.node("--muster.startup.max-wait=0", peers=[wrong])
    peer = eventually(lambda: peers(node).get(wrong, {}).get("lastError") and peers(node)[wrong])
    assert (peer["kind"], peer["state"], peer["lastSuccess"]) == ("unknown", "down", None)
    assert "404" in peer["lastError"]


@pytest.mark.threaded
def test_a_frozen_peer_delays_nobody_and_catches_up_after_an_overflow(lab):
    first, second, frozen = lab.cluster(3, "--eureka.server.max-elements-in-peer-replication-pool=50", QUICK_PROBES)
    doomed = instance()
    first.client.register(doomed)
    eventually(lambda: frozen.client.lists(doomed))
    frozen.pause()
    first.client.cancel(doomed).expect(200)
    for _ in range(200):
        first.client.register(instance()).expect(204)
    eventually(lambda: served(second) == served(first))
    eventually(lambda: (peer := peers(first)[frozen.service_url])["state"] == "down" and peer["queued"] <= 100)
    frozen.resume()
    eventually(lambda: served(frozen) == served(first))
    assert len(served(frozen)) == 200


@pytest.mark.threaded
def test_racing_writes_end_the_same_everywhere(lab):
    nodes = lab.cluster(3, QUICK_PROBES)
    first, second, _ = (node.client for node in nodes)

    def race(number):
        newer, equal, flapping = (
            instance(instance_id=f"newer-{number}"),
            instance(),
            instance(instance_id=f"flap-{number}"),
        )
        writes = [(first, "STARTING", 1000), (second, "UP", 1001)]
        for client, status, dirty in writes[:: 1 if number % 2 else -1]:
            client.register(newer | {"status": status, "lastDirtyTimestamp": dirty}).expect(204)
            client.register(equal | {"status": status, "lastDirtyTimestamp": 1000}).expect(204)
        for write in [first.register, first.cancel, first.register, first.cancel][: 3 + number % 2]:
            write(flapping)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(race, range(20)))
    eventually(lambda: served(nodes[0]) == served(nodes[1]) == served(nodes[2]))
    agreed = served(nodes[2])
    assert {agreed[f"newer-{number}"][0] for number in range(20)} == {"UP"}
    assert [f"flap-{number}" in agreed for number in range(20)] == [number % 2 == 0 for number in range(20)]


def test_a_restarting_node_refuses_or_serves_everything(lab):
    first, second = lab.cluster(2)
    documents = [instance(f"APP{number % 30}") for number in range(600)]
    for document in documents:
        first.client.register(document).expect(204)
    first.client.set_override(documents[0], "OUT_OF_SERVICE")
    second.stop()
    second.launch()

    def first_listing():
        with suppress(ConnectionError):
            reply = second.client.get("/eureka/apps")
            return reply.status != 503 and reply

    assert eventually(first_listing, interval=0).json()["applications"]["apps__hashcode"] == "OUT_OF_SERVICE_1_UP_599_"


def test_a_node_without_its_first_copy_takes_writes_but_serves_no_listing(lab):
    absent = lab.node(start=False)
    node = lab.node(peers=[absent.service_url], start=False)
    node.start(ready=False)
    orders = instance()
    node.client.register(orders).expect(204)
    node.client.heartbeat(orders).expect(200)
    for path in ("apps", "apps/delta", "apps/ORDERS", "vips/orders", "svips/orders"):
        node.client.get(f"/eureka/{path}").expect(503)
    node.client.get("/actuator/health/readiness").expect(503)
    node.client.get("/actuator/health/liveness").expect(200)
    assert node.client.get_json("/actuator/health")["components"]["registry"]["status"] == "STARTING"
    assert node.client.get_json("/muster/v1/cluster")["node"]["ready"] is False

    absent.start()
    node.wait_ready()
    assert node.client.lists(orders)
    eventually(lambda: absent.client.lists(orders))


def test_a_node_whose_peers_stay_away_opens_after_the_wait(lab):
    started = time.monotonic()
    node = lab.node("--muster.startup.max-wait=2s", peers=[lab.node(start=False).service_url])
    assert time.monotonic() - started >= 2
    assert node.client.instances() == {}


@pytest.mark.threaded
@pytest.mark.parametrize("trigger", ["signal", "timer"])
def test_the_peer_list_is_read_again_and_a_bad_file_keeps_the_old_one(lab, trigger):
    old, new = lab.node(), lab.node()
    interval = "--eureka.server.peer-eureka-nodes-update-interval-ms=" + ("100" if trigger == "timer" else "3600000")
    node = lab.node(interval, files={"application.yml": peer_file(old)})

    def save(text):
        node.write("temporary", text).replace(node.directory / "application.yml")
        if trigger == "signal":
            node.reload()

    save("eureka: [unclosed\n")
    assert "application.yml" in eventually(lambda: task(node, "peer-refresh")["lastError"])
    assert task(node, "peer-refresh")["failures"] >= 1
    assert list(peers(node)) == [old.service_url]

    save(peer_file(new))
    eventually(lambda: list(peers(node)) == [new.service_url])
    orders = instance()
    node.client.register(orders)
    eventually(lambda: new.client.lists(orders))
    assert not old.client.lists(orders)

    save("server.address: 127.0.0.1\n")
    eventually(lambda: not peers(node))


def test_a_stop_first_sends_what_is_queued(lab):
    first, second = lab.cluster(2, NO_REPAIR, "--muster.peers.renewal-delay=1m")
    orders = instance()
    first.client.register(orders)

    def renewed():
        return second.client.lookup(orders)["leaseInfo"]["lastRenewalTimestamp"]

    registered = eventually(lambda: second.client.lists(orders) and renewed())
    throughout(lambda: first.client.heartbeat(orders).status == 200 and renewed() == registered, 1)
    first.stop()
    assert renewed() > registered


def test_a_frozen_peer_cannot_keep_a_node_from_stopping(lab):
    first, frozen = lab.cluster(2, "--eureka.server.peer-node-read-timeout-ms=600000")
    frozen.pause()
    for _ in range(3):
        first.client.register(instance()).expect(204)
    first.stop()
    assert "has not received" in first.log()
    frozen.resume()
