"""Who changed what, and why an instance left."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import ROOT, eventually, instance

STATE = "--muster.state-dir=state"


def page(client, **query):
    return client.get_json(f"/muster/v1/history?{urlencode(query)}")


def events(client, **query):
    """Of all pages."""
    found = page(client, **query)
    return found["events"] + (events(client, **query | {"after": found["next"]}) if found["next"] else [])


def ids(client, **query):
    return [event["id"] for event in events(client, **query)]


def register(client, *names, app="ORDERS"):
    for name in names:
        client.register(instance(app, name)).expect(204)


def test_each_change_is_told_with_its_author_and_cause(lab):
    client = lab.node(login=("deploy", "made-up-word")).client
    assert page(client) == {"events": [], "next": None}
    orders = instance("ORDERS", 'ö"1')
    before = time.time() * 1000 - 1
    client.register(orders).expect(204)
    client.heartbeat(orders).expect(200)
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    client.set_metadata(orders, {"a": "1"}).expect(200)
    client.delete_override(orders).expect(200)
    client.cancel(orders).expect(200)
    client.cancel(orders).expect(404)

    told = events(client)
    assert [(event["type"], event["cause"], event["status"]) for event in told] == [
        ("cancelled", "cancellation", "UP"),
        ("updated", "override-removal", "UP"),
        ("updated", "edit", "OUT_OF_SERVICE"),
        ("updated", "override", "OUT_OF_SERVICE"),
        ("registered", "registration", "UP"),
    ]
    common = {"app": "ORDERS", "id": 'ö"1', "origin": "client", "address": "127.0.0.1", "user": "deploy"}
    common |= {"host": "127.0.0.1", "ip": "127.0.0.1", "author": "deploy", "authorAddress": "127.0.0.1"}
    for event in told:
        assert event.keys() == {
            *common,
            "time",
            "type",
            "cause",
            "status",
            "lastHeartbeat",
            "node",
            "reason",
            "requested",
            "rule",
        }
        assert common.items() <= event.items()
        assert before <= event["lastHeartbeat"] <= event["time"] <= time.time() * 1000


def test_an_eviction_tells_the_last_heartbeat(client):
    orders = instance(lease=3)
    client.register(orders).expect(204)
    rounding = 2  # the time is worked out from two clocks, each in whole milliseconds
    before = time.time() * 1000 - rounding
    client.heartbeat(orders).expect(200)
    after = time.time() * 1000 + rounding
    eventually(lambda: not client.lists(orders))
    left = eventually(lambda: events(client)[0]["type"] == "evicted" and events(client)[0])
    assert (left["cause"], left["origin"], left["address"], left["user"]) == ("lease", "sweep", None, None)
    assert before <= left["lastHeartbeat"] <= after
    assert left["time"] - left["lastHeartbeat"] >= 2999


def test_peers_and_groups_are_named_as_the_source(lab):
    first, second = (node.client for node in lab.cluster(2))
    first.register(instance("ORDERS", "own", asgName="blue")).expect(204)
    eventually(lambda: [(e["id"], e["origin"]) for e in events(second)] == [("own", "muster-peer")])
    as_java = {"x-netflix-discovery-replication": "true"}
    first.request("POST", "/eureka/apps/ORDERS", {"instance": instance("ORDERS", "theirs")}, as_java).expect(204)
    first.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    assert [(e["id"], e["origin"], e["cause"], e["status"]) for e in events(first)[:3]] == [
        ("own", "sweep", "group", "OUT_OF_SERVICE"),
        (None, "client", "rule-set", None),
        ("theirs", "eureka-peer", "registration", "UP"),
    ]


def test_filters_and_pages(client):
    register(client, "a", "b", "c", "d")
    register(client, "a", app="BÜCHER")
    assert ids(client, app="orders", limit=3) == ["d", "c", "b", "a"]
    assert [event["app"] for event in events(client, id="a", limit=1)] == ["BÜCHER", "ORDERS"]
    assert ids(client, app="bücher", id="a") == ["a"]
    assert ids(client, app="ORDER") == ids(client, id="A") == []
    assert len(ids(client, app="", id="")) == 5
    assert page(client, limit=5)["next"] is None

    first = page(client, limit=2)
    register(client, "later")
    assert ids(client, after=first["next"]) == ["c", "b", "a"]

    for query in ("limit=0", "limit=1001", "limit=ten", "after=x", "after=-1", "name=a", "id=a&id=b"):
        assert client.get(f"/muster/v1/history?{query}").expect(400).json()["error"].startswith(query.split("=")[0])


def test_an_instance_that_has_gone_is_found_by_host_address_user_and_time(lab):
    users = [f"--muster.users.{name}.{each}" for name in ("ann", "bob") for each in ("role=write", "password=word")]
    node = lab.node(*users, login=("deploy", "made-up-word"))
    ann, bob = (node.client.using(login=(name, "word")) for name in ("ann", "bob"))
    gone = instance("ORDERS", "gone", hostName="Web-7.example.test", ipAddr="192.0.2.7")
    ann.register(gone).expect(204)
    between = events(ann)[0]["time"] + 1
    eventually(lambda: time.time() * 1000 > between + 1)
    register(bob, "other")
    bob.cancel(gone).expect(200)

    assert ids(ann, host="web-7.EXAMPLE.test") == ids(ann, address="192.0.2.7", limit=1) == ["gone", "gone"]
    assert ids(ann, host="web-7") == ids(ann, address="192.0.2") == ids(ann, until="1h") == []
    assert ids(ann, address="127.0.0.1") == ids(ann, since="1h") == ["gone", "other", "gone"]
    assert ids(ann, user="bob") == ids(ann, since=between) == ["gone", "other"]
    assert ids(ann, user="ann") == ids(ann, until=between, since="2001-01-01T00:00Z") == ["gone"]
    assert ann.get("/muster/v1/history?since=60").expect(400).json()["error"].startswith("since: must be a time")


@pytest.mark.parametrize(("size", "kept"), [(0, []), (3, ["e", "d", "c"])])
def test_only_the_newest_events_are_kept(lab, size, kept):
    client = lab.node(f"--muster.history.size={size}").client
    register(client, *"abcde")
    assert ids(client) == kept


@pytest.mark.threaded
def test_concurrent_writes_are_each_told_once(client):
    def write_and_read(writer):
        for number in range(25):
            register(client, f"{writer}-{number}")
            assert ids(client, id=f"{writer}-{number}") == [f"{writer}-{number}"]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write_and_read, range(6)))
    assert sorted(ids(client)) == sorted(client.instances())


def test_the_history_and_its_pages_survive_a_crash(lab):
    node = lab.node(STATE, login=("deploy", "made-up-word"))
    register(node.client, "a", "b", "ö'")
    node.client.set_override(instance("ORDERS", "a"), "DOWN").expect(200)
    node.client.cancel(instance("ORDERS", "b")).expect(200)
    before, cursor = events(node.client), page(node.client, limit=3)["next"]
    node.kill()
    node.start()
    assert events(node.client) == before
    register(node.client, "later")
    node.restart()
    assert ids(node.client) == ["later", "b", "a", "ö'", "b", "a"]
    assert events(node.client, after=cursor) == before[3:]


def test_a_shorter_history_takes_effect_on_disk_too(lab):
    node = lab.node(STATE)
    register(node.client, *"abcde")
    for size, added, kept in [(2, "f", ["f", "e"]), (9, "g", ["g", "f", "e"]), (0, "h", []), (9, "i", ["i"])]:
        node.flags.append(f"--muster.history.size={size}")
        node.restart()
        register(node.client, added)
        assert ids(node.client) == kept


@pytest.mark.parametrize(
    ("version", "kept"),
    [(1, []), (2, [("cancelled", "cancellation"), ("updated", "override"), ("registered", "registration")])],
)
def test_the_history_of_each_released_format_goes_on(lab, version, kept):
    node = lab.node(STATE, start=False)
    shutil.copytree(ROOT / f"tests/data/state/version-{version}", node.directory / "state")
    node.start()
    register(node.client, "new")
    node.kill()
    node.start()
    assert [(e["type"], e["cause"]) for e in events(node.client)] == [("registered", "registration"), *kept]
