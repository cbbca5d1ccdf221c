"""Every node names who asked for a change, from where, at which node and why, however it learnt of it."""

import json
import time
from urllib.parse import urlencode

import pytest

from harness import eventually, instance, instance_path
from harness.musterctl import Musterctl, rows

PEER = ("peer", "made-up-word")
FLAGS = [
    "--muster.state-dir=state",
    "--muster.peers.probe-interval=200ms",
    *(f"--muster.users.{name}.{each}" for name in ("ann", "bob", "shop") for each in ("role=operate", "password=word")),
]
REASON = 'disk <full> & "slow" ö'


def as_user(node, name):
    return node.client.using(login=(name, "word"))


def name_of(node):
    return node.client.get_json("/muster/v1/cluster")["node"]["name"]


def events(node, **query):
    """Oldest first."""
    return node.client.get_json(f"/muster/v1/history?{urlencode(query)}")["events"][::-1]


def story(node, **query):
    return [(event["cause"], event["status"], event["author"], event["reason"]) for event in events(node, **query)]


def status(node, document):
    reply = node.client.get(f"/muster/v1/instances/{document['app']}/{document['instanceId']}")
    return reply.status == 200 and tuple(reply.json()[name] for name in ("status", "statusSince", "statusBy"))


def cancel(client, document, reason):
    return client.request("DELETE", f"{instance_path(document)}?{urlencode({'reason': reason})}")


def let_the_clock_pass(moment):
    eventually(lambda: time.time() * 1000 > moment + 5)


@pytest.fixture
def nodes(lab):
    return lab.cluster(2, *FLAGS, login=PEER)


def test_every_node_tells_the_same_of_changes_in_quick_succession(nodes):
    first, second = nodes
    orders = instance()
    as_user(first, "shop").register(orders).expect(204)
    as_user(first, "ann").set_override(orders, "OUT_OF_SERVICE", reason=REASON).expect(200)
    as_user(first, "bob").delete_override(orders, reason="mended").expect(200)
    cancel(as_user(first, "ann"), orders, "retired").expect(200)

    expected = [
        ("registration", "UP", "shop", None),
        ("override", "OUT_OF_SERVICE", "ann", REASON),
        ("override-removal", "UP", "bob", "mended"),
        ("cancellation", "UP", "ann", "retired"),
    ]
    assert story(first) == expected
    eventually(lambda: story(second) == expected)
    for own, copied in zip(events(first), events(second), strict=True):
        assert (copied["origin"], copied["authorAddress"], copied["node"]) == (
            "muster-peer",
            "127.0.0.1",
            name_of(first),
        )
        assert (own["node"], own["requested"]) == (copied["node"], copied["requested"])
    assert story(second, user="bob") == expected[2:3]
    assert f"got an override (OUT_OF_SERVICE) from 127.0.0.1 as ann: {REASON}" in first.log()
    assert f"asked at {name_of(first)} from 127.0.0.1 as ann: retired" in second.log()


def test_changes_that_come_by_repair_or_a_first_copy_are_told_once_and_outlast_restarts(lab, nodes):
    first, second = nodes
    drained, gone = instance("ORDERS", "drained"), instance("ORDERS", "gone")
    for document in (drained, gone):
        as_user(first, "shop").register(document).expect(204)
    eventually(lambda: second.client.lists(gone))
    second.stop()
    as_user(first, "ann").set_override(drained, "DOWN", reason="first try").expect(200)
    as_user(first, "bob").set_override(drained, "OUT_OF_SERVICE", reason=REASON).expect(200)
    cancel(as_user(first, "ann"), gone, "retired").expect(200)
    cancel(as_user(first, "ann"), instance("ORDERS", "misspelt"), "in vain").expect(404)
    truth, before = story(first), status(first, drained)
    assert before[2] == {
        "author": "bob",
        "authorAddress": "127.0.0.1",
        "node": name_of(first),
        "reason": REASON,
        "rule": False,
    }
    first.kill()  # So that what it had queued is lost.
    first.start()
    second.start()
    newcomer = lab.node(*FLAGS, login=PEER, peers=[first.service_url])

    def agrees(node):
        return sorted(story(node), key=str) == sorted(truth, key=str) and status(node, drained) == before

    for node in (first, second, newcomer):
        eventually(lambda node=node: agrees(node))
        assert story(node, id="drained") == story(first, id="drained")
        node.restart()
        assert agrees(node)
    drained_at = events(first, user="bob")[0]["requested"]
    assert "bob" in [event["author"] for event in events(newcomer, since=drained_at, until=drained_at + 1)]


def test_the_time_of_a_status_changes_only_with_the_status(nodes):
    first, second = nodes
    orders = instance()

    def settled(expected, author):
        eventually(lambda: status(first, orders) == status(second, orders))
        found, since, by = status(first, orders)
        assert (found, by["author"]) == (expected, author)
        (listed,) = second.client.get_json("/muster/v1/instances")["instances"]
        assert listed["statusSince"] == since
        let_the_clock_pass(since)
        return since

    as_user(first, "shop").register(orders | {"status": "STARTING"}).expect(204)
    starting = settled("STARTING", "shop")
    as_user(first, "shop").register(orders).expect(204)
    up = settled("UP", "shop")
    as_user(second, "ann").register(orders | {"metadata": {"a": "1"}}).expect(204)
    as_user(second, "ann").set_metadata(orders, {"b": "2"}).expect(200)
    eventually(lambda: "b" in first.client.lookup(orders)["metadata"])
    assert settled("UP", "shop") == up

    as_user(second, "ann").set_override(orders, "OUT_OF_SERVICE").expect(200)
    out = settled("OUT_OF_SERVICE", "ann")
    for number in range(5):
        as_user(second, "bob").set_metadata(orders, {"b": str(number)}).expect(200)
    as_user(second, "shop").register(orders).expect(204)
    assert settled("OUT_OF_SERVICE", "ann") == out
    as_user(first, "bob").delete_override(orders).expect(200)
    restored = settled("UP", "bob")

    as_user(first, "shop").cancel(orders).expect(200)
    as_user(first, "shop").register(orders).expect(204)
    assert starting < up < out < restored < settled("UP", "shop")


def test_rules_are_in_every_history_and_name_who_set_a_status(nodes):
    first, second = nodes
    early, late = instance("ORDERS", "early"), instance("ORDERS", "late")
    as_user(first, "shop").register(early).expect(204)
    rule = {"match": {"app": "orders"}, "status": "OUT_OF_SERVICE", "reason": REASON}
    as_user(first, "ann").request("PUT", "/muster/v1/rules/work?force=true", rule).expect(200)
    as_user(first, "shop").register(late).expect(204)
    by_rule = {"author": "ann", "authorAddress": "127.0.0.1", "node": name_of(first), "reason": REASON, "rule": True}
    for document in (early, late):
        eventually(lambda each=document: status(second, each) == status(first, each))
        assert status(second, document)[::2] == ("OUT_OF_SERVICE", by_rule)
    drained = status(second, early)
    second.restart()
    assert status(second, early) == drained

    as_user(second, "bob").request("DELETE", "/muster/v1/rules/work?reason=done").expect(204)
    for node in nodes:
        eventually(lambda node=node: status(node, early)[0] == "UP")
        assert status(node, early)[2]["author"] == "bob"
        told = [
            (e["cause"], e["rule"], e["author"], e["node"], e["reason"]) for e in events(node) if e["type"] == "rule"
        ]
        assert told == [
            ("rule-set", "work", "ann", name_of(first), REASON),
            ("rule-removal", "work", "bob", name_of(second), "done"),
        ]
        assert story(node, id="early")[-1] == ("rule", "UP", "bob", "done")


def test_a_reason_that_is_too_long_changes_nothing(client):
    orders = instance()
    client.register(orders).expect(204)
    assert "reason" in client.set_override(orders, "DOWN", reason="x" * 257).expect(400).json()["error"]
    cancel(client, orders, "x" * 257).expect(400)
    assert client.status_of(orders) == "UP"
    client.set_override(orders, "DOWN", reason="ö" * 128).expect(200)
    assert client.get_json("/muster/v1/history")["events"][0]["reason"] == "ö" * 128


def test_musterctl_gives_reasons_and_searches(lab, nodes):
    first, second = nodes
    orders = instance("ORDERS", "orders-1", hostName="web-7", ipAddr="192.0.2.7")
    for document in (orders, instance("ORDERS", "other")):
        first.client.register(document).expect(204)
    ann, reader = Musterctl(lab, as_user(first, "ann").url("/eureka/")), Musterctl(lab, second)
    ann("drain", "orders", "orders-1", "--reason", REASON)
    shown = reader("show", "orders", "orders-1")
    assert "Since " in shown
    assert f"ann@127.0.0.1 at {name_of(first)}" in shown
    assert REASON in shown
    ann("restore", "orders", "orders-1", "--reason", "mended")
    ann("remove", "orders", "orders-1", "--reason", "retired")

    found = rows(reader("history", "--host", "web-7", "--by", "ann", "--since", "1h"))
    assert [(row["BY"], row["NODE"], row["REASON"]) for row in found] == [
        ("ann@127.0.0.1", name_of(first), reason) for reason in ("retired", "mended", REASON)
    ]
    assert len(reader.json("history", "--address", "192.0.2.7")["events"]) == 4
    assert reader.json("history", "--until", "2001-01-01")["events"] == []
    assert "--since" in reader.refusal("history", "--since", "60", status=2)

    logins = rows(reader("logins", "ann"))
    assert {(row["USER"], row["PASSWORD"], row["ADDRESS"]) for row in logins} == {("ann", "current", "127.0.0.1")}
    assert all(row["LAST_USED"].startswith("not since") for row in rows(reader("logins", "bob")))
    assert "no node has the user" in reader.refusal("logins", "anne")


def test_a_release_of_the_guard_is_in_the_history_of_each_node_that_it_reached(lab, nodes):
    first, second = nodes
    as_user(first, "ann").request("POST", "/muster/v1/guard/release?reason=here", b"").expect(204)
    Musterctl(lab, as_user(first, "bob").url("/eureka/"))("guard", "release", "--all", "--reason", REASON)
    second.restart()
    assert story(first) == [("release", None, "ann", "here"), ("release", None, "bob", REASON)]
    assert story(second) == story(first)[1:]
    assert [(event["type"], event["node"]) for event in events(second)] == [("guard", name_of(first))]


@pytest.mark.parametrize(
    ("attributions", "author"),
    [
        (None, None),
        ("junk", None),
        ({"requests": [[1], ["x"] * 8, 7], "since": -1, "setter": 9}, None),
        ({"requests": [["STAMP", "00000000000000aa", "teleport", "UP", "ann", "", "", ""]]}, None),
        ({"requests": [["STAMP", "00000000000000aa", "registration", "UP", "a" * 999, "", "", "", "more"]]}, "a" * 79),
    ],
    ids=["earlier-release", "junk", "bad-items", "later-release", "long"],
)
def test_a_peers_record_counts_whatever_it_says_of_authors(node, attributions, author):
    orders, stamp = instance(lastDirtyTimestamp="1"), int(time.time() * 1000) - 5000
    registration = {"stamp": [stamp, "00000000000000aa"], "age": 0, "instance": orders}
    record = {"app": "ORDERS", "id": orders["instanceId"], "idle": 0, "registration": registration}
    message = {"protocol": 1, "records": [record | ({"attributions": attributions} if attributions else {})]}
    body = json.dumps(message).replace('"STAMP"', str(stamp))
    node.client.request("POST", "/eureka/peerreplication/muster/changes", body).expect(200)
    assert status(node, orders)[:2] == ("UP", stamp)
    assert story(node) == [("registration", "UP", author, None)]
