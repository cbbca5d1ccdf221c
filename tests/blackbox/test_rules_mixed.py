"""Rules beside what knows none: Spring's balancer, a Java peer, and a node of the first release."""

import os
import re
from contextlib import closing

import pytest

from harness import Client, eventually, instance, traffic
from harness.musterctl import Musterctl, Page

OUT = "OUT_OF_SERVICE"
STEER = ["rule", "set", "zone-a", "--zone", "a", "--drain", "--set", "weight=1"]
OWN = {"zone": "a", "weight": "9"}
PEER = "/eureka/peerreplication/muster/"

#: A musterd that speaks protocol 1.
FIRST_RELEASE = os.environ.get("MUSTER_TEST_FIRST_RELEASE")


def two_zones(client):
    documents = [
        instance("ORDERS", name, metadata=metadata, lastDirtyTimestamp=1000)
        for name, metadata in [("a", OWN), ("b", {})]
    ]
    for document in documents:
        client.register(document).expect(204)
    return documents


def seen(server, document):
    found = server.client.lookup(document) or {}
    return found.get("status"), found.get("overriddenStatus"), found.get("metadata")


@pytest.mark.java
def test_springs_weighted_balancer_splits_traffic_as_a_rule_says(lab, node):
    documents = {}
    for version in ("1", "2"):
        port = int(Page(lab, body=version.encode()).url.rpartition(":")[2])
        documents[version] = instance(
            "ORDERS", port=port, hostName="127.0.0.1", lease=600, metadata={"version": version}
        )
        node.client.register(documents[version]).expect(204)
    caller = traffic.caller(
        lab,
        node.service_url,
        "--spring.cloud.loadbalancer.configurations=weighted",
        "--spring.cloud.loadbalancer.cache.enabled=false",
        "--eureka.client.registry-fetch-interval-seconds=1",
    )
    caller.wait_started()
    client = lab.enter_context(closing(Client(caller.port)))

    def canary_share():
        """Not exact, since the client shuffles its list at every fetch."""
        return sum(client.get("/orders/port", None).expect(200).text == "2" for _ in range(200)) / 200

    assert canary_share() == pytest.approx(0.5, abs=0.05)
    ctl = Musterctl(lab, node)
    ctl("rule", "set", "stable", "--app", "orders", "--set", "weight=9")
    ctl("rule", "set", "canary", "--app", "orders", "--metadata", "version=2", "--set", "weight=1")
    node.client.cancel(documents["2"]).expect(200)
    node.client.register(documents["2"]).expect(204)
    eventually(lambda: canary_share() == pytest.approx(0.1, abs=0.05))
    assert canary_share() == pytest.approx(0.1, abs=0.05)


@pytest.mark.java
def test_a_java_peer_that_copied_the_listing_turns_no_rule_into_the_instances_own(lab):
    # Java tells its replicas apart by host name alone, so Muster goes by another.
    node = lab.node("--eureka.instance.hostname=localhost", "--muster.startup.max-wait=1s", start=False)
    node.client.host = "localhost"
    java = lab.java(start=False)
    node.peers = java.peers = [java.service_url, node.service_url]
    node.start()
    a, _ = two_zones(node.client)
    ctl = Musterctl(lab, node)
    ctl(*STEER)
    java.start()
    eventually(lambda: java.client.lists(a))
    # The node's own copy of the registration may come before Java's copy of the listing, or after it.
    served = node.client.lookup(a)
    replicated = {"x-netflix-discovery-replication": "true"}
    eventually(lambda: node.client.get_json("/muster/v1/cluster")["peers"][0]["queued"] == 0)
    java.client.request("POST", "/eureka/apps/ORDERS", {"instance": served}, replicated).expect(204)
    eventually(lambda: seen(java, a) == (OUT, "UNKNOWN", OWN | {"weight": "1"}))
    eventually(lambda: "will not follow rules: it is a Java server" in ctl.run("rule", "list").stderr)
    assert "never be safe" in ctl.run(*STEER, "--until-safe", status=1).stderr
    assert "follows no rules" in node.client.get_json("/muster/v1/rules/zone-a/reach")["reason"]

    def own():
        shown = node.client.get_json("/muster/v1/instances/ORDERS/a")
        return shown["reportedStatus"], shown["override"], shown["ownMetadata"]

    # Java sends its whole copy after an edit, and keeps its status through a restart of the instance.
    java.client.heartbeat(a, status="UP", lastDirtyTimestamp=1000).expect(200)
    java.client.set_metadata(a, {"note": "x"}).expect(200)
    eventually(lambda: "note" in own()[2])
    assert own() == ("UP", None, OWN | {"note": "x"})
    java.client.register(a | {"lastDirtyTimestamp": 2000}).expect(204)
    eventually(lambda: "note" not in own()[2])
    assert (own(), java.client.status_of(a)) == (("UP", None, OWN), OUT)

    ctl("rule", "remove", "zone-a")
    for server in (node, java):
        eventually(lambda server=server: seen(server, a) == ("UP", "UNKNOWN", OWN))


def test_protocol_1_sees_nothing_of_a_rule(lab, node):
    def view():
        records = node.client.request("POST", PEER + "records", {"protocol": 1, "indexes": list(range(256))}).json()
        return (
            node.client.get_json(PEER + "hello")["digest"],
            node.client.get_json(PEER + "digests")["digests"],
            [(each["id"], each["registration"]["instance"]) for each in records["records"]],
        )

    two_zones(node.client)
    before = view()
    Musterctl(lab, node)(*STEER)
    assert view() == before


@pytest.mark.skipif(FIRST_RELEASE is None, reason="$MUSTER_TEST_FIRST_RELEASE names no musterd")
def test_a_node_of_the_first_release_keeps_replicating(lab):
    often = "--muster.peers.probe-interval=200ms"
    node, other, old = (lab.node(often, start=False) for _ in range(3))
    old.command = [FIRST_RELEASE]
    lab.join(node, other, old)
    a, _ = two_zones(old.client)
    ctl = Musterctl(lab, node)
    ctl("wait", "orders", "--up", "2")
    assert f"{old.service_url} will not follow rules" in ctl.run(*STEER).stderr
    assert "never be safe" in ctl.run(*STEER, "--until-safe", status=1).stderr
    old.client.set_metadata(a, {"note": "x"}).expect(200)
    steered = (OUT, "UNKNOWN", OWN | {"weight": "1", "note": "x"})
    eventually(lambda: seen(node, a) == seen(other, a) == steered)
    old.restart()
    assert seen(old, a) == ("UP", "UNKNOWN", OWN | {"note": "x"})
    other.restart()
    assert seen(other, a) == steered

    member = instance(asgName="blue")
    node.client.register(member).expect(204)
    node.client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    eventually(lambda: old.client.status_of(member) == OUT)
    old.client.request("PUT", "/eureka/asg/blue/status?value=ENABLED", b"").expect(200)
    eventually(lambda: node.client.status_of(member) == other.client.status_of(member) == "UP")

    def requests(route):
        pattern = rf'(?m)^muster_http_responses_total{{route="{route}"[^}}]*}} (\S+)$'
        return sum(int(n) for each in (node, other, old) for n in re.findall(pattern, each.client.get("/metrics").text))

    def greeted_again():
        hellos = requests("peer-hello")
        eventually(lambda: requests("peer-hello") > hellos + 30)

    greeted_again()
    repairs = requests("peer-repair")
    greeted_again()
    assert requests("peer-repair") == repairs > 0

    assert f"not confirmed: {old.service_url}" in ctl.run("rule", "remove", "zone-a").stderr
    assert seen(node, a) == seen(other, a) == seen(old, a)
