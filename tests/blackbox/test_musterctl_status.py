"""The whole cluster at once: `status`, dated peer errors, and releasing every guard."""

import re
import time

import pytest

from harness import eventually, instance
from harness.disks import FaultyDisk
from harness.guarding import user_flags
from harness.musterctl import Musterctl, rows, vacant_url

TOUCHY = "--muster.guard.min-late=1"
RELEASE = "/muster/v1/guard/release"


def state(node):
    return node.client.get_json("/muster/v1/cluster")


def meshed(nodes):
    eventually(lambda: all(peer["state"] == "up" for node in nodes for peer in state(node)["peers"]))
    return nodes


def holding(nodes):
    return [state(node)["guard"]["holding"] for node in nodes]


def trip_guards(nodes):
    """With a long lease, so that a released guard stays tripped, and a short renewal."""
    for node in nodes:
        node.client.register(instance("SILENT", "s1", lease=600, renewal=1)).expect(204)
    eventually(lambda: all(holding(nodes)))


def problems(ctl):
    return [(each["kind"], each["subject"]) for each in ctl.json("status", status=1)["problems"]]


def test_status_shows_every_node_once_and_names_what_is_wrong(lab):
    first, second, third = nodes = meshed(lab.cluster(3, "--muster.state-dir=state"))
    ctl = Musterctl(lab, first, lab.proxy(second))
    for document in [instance("ORDERS", "o1"), instance("ORDERS", "o2", status="DOWN")]:
        first.client.register(document).expect(204)
    table, summary = ctl("status").split("\n\n")
    shown = [
        (row["KIND"], row["VERSION"], row["STATE"], row["DISK"], row["GUARD"], row["PEERS"]) for row in rows(table)
    ]
    assert shown == [("muster", state(node)["node"]["version"], "ready", "ok", "idle", "2/2 up") for node in nodes]
    assert summary == "1 application, with 1 of 2 instances UP.\nNothing needs attention.\n"

    third.kill()
    for number in range(12):
        first.client.register(instance(f"IDLE-{number:02}", status="STARTING")).expect(204)
    table, summary = ctl("status", status=1).split("\n\n")
    assert (rows(table)[2]["NODE"], rows(table)[2]["STATE"]) == (third.service_url, "unreachable")
    assert "- IDLE-09 has nothing UP, of 1 instance\n- and 2 more" in summary
    assert problems(ctl) == [
        ("node", third.service_url),
        *(("nothing-up", f"IDLE-{number:02}") for number in range(12)),
    ]


def test_a_broken_link_between_two_running_nodes_is_named_and_dated(lab):
    second = lab.node()
    link, first = lab.proxy(second), lab.node(start=False)
    first.peers = [link.service_url]
    first.start()
    ctl = Musterctl(lab, first)
    meshed([first])
    assert rows(ctl("peers"))[0]["LAST_ERROR_AT"] == "-"
    before = time.time()
    link.cut()
    first.client.register(instance()).expect(204)
    eventually(lambda: state(first)["peers"][0]["state"] == "down")
    assert before - 1 <= ctl.json("peers")["peers"][0]["lastErrorAt"] / 1000 <= time.time() + 1
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", rows(ctl("peers"))[0]["LAST_ERROR_AT"])
    watcher = lab.node(start=False)
    watcher.peers = [first.service_url]
    watcher.start()
    said = Musterctl(lab, watcher)("status", status=1)
    assert re.search(rf"- {first.service_url} cannot replicate to {link.service_url}: .+, at \d{{4}}-", said)


def test_a_failing_disk_a_holding_guard_and_a_starting_node_need_attention(lab):
    node = lab.node("--muster.state-dir=state", TOUCHY, start=False)
    disk = FaultyDisk(lab, node)
    node.start()
    disk.fail("write-error")
    trip_guards([node])
    assert problems(Musterctl(lab, node)) == [("disk", node.service_url), ("guard", node.service_url)]
    disk.mend()

    starting = lab.node(start=False)
    starting.peers = [vacant_url(lab), starting.service_url]
    starting.start(ready=False)
    ctl = Musterctl(lab, starting)
    assert problems(ctl) == [("not-ready", starting.service_url), ("node", starting.peers[0])]
    assert ctl.json("status", status=1)["registry"] is None


def test_rules_are_shown_and_a_failing_check_needs_attention(lab):
    check = ["apps=cache", "kind=tcp", "interval=200ms"]
    node = lab.node(
        "--muster.health.networks=127.0.0.1/32", *(f"--muster.health.checks.caches.{each}" for each in check)
    )
    ctl = Musterctl(lab, node)
    ctl("rule", "set", "zone-a", "--zone", "a", "--drain", "--reason", "power work")
    _, table, summary = ctl("status").split("\n\n")
    assert [(row["NAME"], row["REASON"]) for row in rows(table)] == [("zone-a", "power work")]
    assert "Nothing needs attention" in summary
    assert [rule["name"] for rule in ctl.json("status")["rules"]] == ["zone-a"]

    node.client.register(instance("CACHE", "c1", hostName="127.0.0.1", ipAddr="127.0.0.1", port=lab.port())).expect(204)
    eventually(lambda: node.client.get_json("/muster/v1/checks")["checks"][0]["state"] in ("failing", "doubted"))
    assert ("check", "CACHE") in problems(ctl)
    assert re.search(r"- c1 of CACHE fails its health check.*: \w+", ctl("status", status=1))


@pytest.mark.java
def test_a_java_peer_is_shown_and_its_guard_left_alone(lab):
    java, node = lab.join(lab.java(start=False), lab.node(start=False))
    ctl = Musterctl(lab, *meshed([node]))
    eventually(lambda: lab.run("musterctl", "status", env=ctl.env).returncode == 0)
    assert ctl.json("status")["nodes"][1] == {"url": java.service_url, "kind": "eureka", "ready": True}
    ctl("rule", "set", "canary", "--app", "orders", "--set", "weight=1")
    assert problems(ctl) == [("rules", java.service_url)]
    assert "is a Java server" in ctl.run("guard", "release", "--all").stderr


def test_the_route_releases_one_guard_or_all(lab):
    first, second, third = nodes = meshed(lab.cluster(3, TOUCHY, login=("boss", "word")))
    trip_guards(nodes)
    for unclear in ("all=yes", "all"):
        first.client.request("POST", f"{RELEASE}?{unclear}").expect(400)
    second.client.request("POST", RELEASE).expect(204)
    assert holding(nodes) == [True, False, True]
    reply = first.client.request("POST", f"{RELEASE}?all=true").expect(200).json()
    names = [state(node)["node"]["name"] for node in nodes]
    assert {each["node"]: each["released"] for each in reply["nodes"]} == dict(
        zip(names, [True, False, True], strict=True)
    )
    assert (reply["unreachable"], holding(nodes)) == ([], [False] * 3)
    third.wait_for_log(f"the guard was released from 127.0.0.1 as boss through {names[0]}")


def test_a_peer_that_is_limited_to_some_applications_releases_nothing(lab):
    node = lab.node(TOUCHY, *user_flags("team", "peer", apps="orders"), login=("boss", "word"))
    trip_guards([node])
    path, message = "/eureka/peerreplication/muster/guard", {"user": "", "address": "", "node": "n"}
    node.client.using(login=("team", "team-word")).request("POST", path, message).expect(403)
    node.client.request("POST", path, {"user": 1}).expect(400)
    assert holding([node]) == [True]


def test_the_command_asks_those_that_the_node_could_not_tell_and_fails_for_the_rest(lab):
    nodes = [*meshed(lab.cluster(2, TOUCHY)), lab.node(TOUCHY)]
    first, second, apart = nodes
    trip_guards(nodes)
    ctl = Musterctl(lab, first, apart)
    assert [each["released"] for each in ctl.json("guard", "release", "--all")["nodes"]] == [True] * 3
    assert holding(nodes) == [False] * 3
    second.kill()
    result = ctl.run("guard", "release", "--all", status=1)
    assert result.stdout.count("was not holding") == 2
    assert f"not released: cannot reach {second.service_url}" in result.stderr
    assert ctl.json("guard", "release", "--all", status=1)["kind"] == "unreachable"
