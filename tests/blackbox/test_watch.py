"""GET /muster/v1/watch, by long poll and by server-sent events."""

import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness import eventually, instance, instance_path
from harness.churn import LOG_CAPACITY, churn


def poll(client, **query):
    return client.get(f"/muster/v1/watch?{urlencode(query)}")


def now(client):
    return poll(client).expect(200).json()["cursor"]


def summary(events):
    return [(event["type"], event["id"]) for event in events]


def watchers(client):
    return client.metric("muster_watchers")


class Stream:
    def __init__(self, client, headers=None, **query):
        self.connection = http.client.HTTPConnection(client.host, client.port, timeout=client.timeout)
        headers = {"Accept": "text/event-stream", **(headers or {})}
        self.connection.request("GET", f"/muster/v1/watch?{urlencode(query)}", headers=headers)
        self.response = self.connection.getresponse()

    def message(self):
        """The next message's fields, a comment under ""; none at the end of the stream."""
        fields = {}
        while line := self.response.readline().decode().rstrip("\n"):
            name, _, fields[name] = line.partition(": ")
        return fields

    def event(self):
        while "data" not in (message := self.message()):
            assert message, "the stream has ended"
        return json.loads(message["data"])

    def close(self):
        self.response.close()
        self.connection.close()


@pytest.fixture
def stream(lab):
    return lambda *arguments, **query: lab.enter_context(closing(Stream(*arguments, **query)))


def test_a_poll_gives_every_kind_of_event_in_order(client):
    cursor = client.get_json("/muster/v1/instances")["cursor"]
    orders, brief = instance("ORDERS", "orders"), instance("ORDERS", "brief", lease=1)
    client.register(orders).expect(204)
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    (listed,) = client.get_json("/muster/v1/instances")["instances"]
    client.cancel(orders).expect(200)
    client.cancel(instance("NEVER")).expect(404)
    client.register(brief).expect(204)

    events = []
    while len(events) < 5:
        reply = poll(client, cursor=cursor, wait="20s").expect(200).json()
        assert reply["events"]
        events += reply["events"]
        cursor = reply["cursor"]

    assert summary(events) == [
        ("registered", "orders"),
        ("updated", "orders"),
        ("cancelled", "orders"),
        ("registered", "brief"),
        ("evicted", "brief"),
    ]
    assert events[2]["instance"] | {"lease": None} == listed | {"lease": None}
    lease = events[4]["instance"]["lease"]
    assert lease["late"]
    assert lease["ageMs"] >= lease["durationMs"] - 2 == 2498
    assert events[4]["time"] - events[3]["time"] == pytest.approx(lease["ageMs"], abs=5)


def test_heartbeats_and_other_applications_do_not_end_a_wait(client):
    orders = instance("ORDERS", "orders")
    client.register(orders).expect(204)
    cursor = now(client)
    client.heartbeat(orders).expect(200)
    assert poll(client, cursor=cursor, wait="100ms").json() == {"cursor": cursor, "events": []}

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, client, cursor=cursor, app="orders")
        eventually(lambda: watchers(client) == 1)
        client.heartbeat(orders).expect(200)
        client.register(instance("BILLING")).expect(204)
        client.cancel(orders).expect(200)
        assert summary(waiting.result().json()["events"]) == [("cancelled", "orders")]


@pytest.mark.threaded
def test_concurrent_writes_reach_each_kind_of_watcher_once_and_in_one_order(client, stream):
    cursor = now(client)
    everything, one_application = stream(client), stream(client, app="B")
    documents = [instance(app) for _ in range(100) for app in "ABC"]
    polled = []
    with ThreadPoolExecutor(4) as pool:
        writes = pool.map(client.register, documents)
        while len(polled) < len(documents):
            reply = poll(client, cursor=cursor).expect(200).json()
            polled += reply["events"]
            cursor = reply["cursor"]
    assert {write.status for write in writes} == {204}
    assert sorted(event["id"] for event in polled) == sorted(document["instanceId"] for document in documents)
    assert [everything.event() for _ in documents] == polled
    assert [one_application.event() for _ in range(100)] == [event for event in polled if event["app"] == "B"]


def test_a_stream_resumes_from_its_first_or_any_later_id(client, stream):
    first = stream(client)
    assert first.response.headers["Content-Type"] == "text/event-stream"
    start = first.message()
    assert start == {"id": now(client)}
    for name in ("one\n\ndata: x", "two"):
        client.register(instance("ORDERS", name)).expect(204)
    message = first.message()
    assert set(message) == {"id", "data"}

    assert stream(client, {"Last-Event-ID": start["id"]}).event()["id"] == "one\n\ndata: x"
    assert stream(client, {"Last-Event-ID": message["id"]}, cursor=start["id"]).event()["id"] == "two"


def test_a_cursor_from_another_run_or_from_the_future_is_gone(node, stream):
    old = now(node.client)
    node.restart()
    for cursor in (old, now(node.client).partition("-")[0] + "-99"):
        assert poll(node.client, cursor=cursor).expect(410).json()["error"].startswith("cursor: ")
        assert stream(node.client, cursor=cursor).response.status == 410


def test_busy_applications_expire_only_their_own_watchers(client, stream):
    cursor = now(client)
    quiet = stream(client, app="QUIET")
    churn(client, LOG_CAPACITY)
    client.register(instance("QUIET", "quiet")).expect(204)

    poll(client, cursor=cursor).expect(410)
    poll(client, cursor=cursor, app="BUSY").expect(410)
    assert summary(poll(client, cursor=cursor, app="QUIET").expect(200).json()["events"]) == [("registered", "quiet")]
    assert quiet.event()["id"] == "quiet"


def test_a_backlog_comes_in_bounded_replies(client):
    cursor = now(client)
    churn(client, 2048)
    sizes = []
    while (reply := poll(client, cursor=cursor, wait=0)).json()["events"]:
        assert len(reply.body) < 270_000
        sizes.append(len(reply.json()["events"]))
        cursor = reply.json()["cursor"]
    assert sum(sizes) == 2049


def test_a_stream_that_stops_reading_holds_up_no_write_and_is_told_that_it_expired(client, stream):
    stalled = stream(client)
    stalled.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    large = instance(metadata={"notes": "x" * 500_000})
    client.register(large).expect(204)
    for round_ in range(40):
        client.request("PUT", f"{instance_path(large)}/metadata?round={round_}", b"").expect(200)
    churn(client, LOG_CAPACITY)

    *messages, last = iter(stalled.message, {})
    positions = [int(message["id"].partition("-")[2]) for message in messages]
    assert positions == list(range(len(positions)))
    assert last["event"] == "expired"
    assert json.loads(last["data"])["error"].startswith("cursor: ")


def test_watchers_are_limited_and_one_that_vanishes_frees_its_place(lab, stream):
    client = lab.node("--muster.limits.watchers=1").client
    first = stream(client)
    assert "watchers" in poll(client, cursor=now(client)).expect(503).json()["error"]
    first.close()
    eventually(lambda: poll(client, cursor=now(client), wait="10ms").status == 200)


@pytest.mark.threaded
def test_one_change_reaches_a_crowd_of_watchers_although_half_have_vanished(lab, client):
    request = f"GET /muster/v1/watch?cursor={now(client)}&wait=5m HTTP/1.1\r\nHost: x\r\n\r\n".encode()
    crowd = [lab.enter_context(client.connect()) for _ in range(600)]
    for connection in crowd:
        connection.sendall(request)
    eventually(lambda: watchers(client) == len(crowd))
    for connection in crowd[::2]:
        connection.close()
    client.register(instance("ORDERS", "orders")).expect(204)

    for connection in crowd[1::2]:
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            assert summary(json.load(response)["events"]) == [("registered", "orders")]
    eventually(lambda: watchers(client) == 0)


def test_a_stopping_node_answers_its_watchers(node, stream):
    cursor, open_stream = now(node.client), stream(node.client)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, node.client, cursor=cursor)
        eventually(lambda: watchers(node.client) == 2)
        node.stop()
        assert waiting.result().expect(200).json() == {"cursor": cursor, "events": []}
    assert list(iter(open_stream.message, {})) == [{"id": cursor}]


def test_a_watcher_sees_a_change_that_was_made_on_another_node(lab, stream):
    first, second = lab.cluster(2)
    remote = stream(second.client)
    first.client.register(instance("ORDERS", "orders")).expect(204)
    assert summary([remote.event()]) == [("registered", "orders")]
    poll(second.client, cursor=now(first.client)).expect(410)
