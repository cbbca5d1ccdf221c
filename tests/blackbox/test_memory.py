"""Whatever readers do, a node's memory stays within its settings. Sanitizers would distort the figures."""

import itertools
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import eventually, instance, instance_path
from harness.memory import KIB, MIB, MemoryLimits, reply_memory, stall

pytestmark = pytest.mark.release

BUDGET = 64 * MIB
#: Replies that are being built or sent past the budget, connections, and what the allocator keeps.
SLACK = 40 * MIB
CHANGE_LOG = 64 * MIB
JSON, STREAM = "Accept: application/json\r\n", "Accept: text/event-stream\r\n"
RECORDS = "POST /eureka/peerreplication/muster/records"
ALL_BUCKETS = json.dumps({"protocol": 1, "indexes": list(range(256))}).encode()
SERIAL = itertools.count()
FORMS = [
    {"Accept": f"application/{syntax}", "X-Eureka-Accept": detail, "Accept-Encoding": encoding}
    for syntax, detail, encoding in itertools.product(("json", "xml"), ("full", "compact"), ("identity", "gzip"))
]


def start(lab, *flags, budget=BUDGET, **options):
    return lab.node("--muster.http.threads=2", f"--muster.limits.reply-memory={budget}", *flags, **options)


def sized(size, app="ORDERS", instance_id=None):
    """Each is different, since equal metadata would be kept once."""
    return instance(app, instance_id, metadata={"filler": f"{next(SERIAL):x>{size}}"})


def register(client, documents):
    for document in documents:
        client.register(document).expect(204)
    return documents


def fill(client, make):
    """Registers until the registry is full."""
    documents = []
    while (reply := client.register(document := make(len(documents)))).status == 204:
        documents.append(document)
    reply.expect(507)
    return documents


def cursor(client):
    return client.get_json("/muster/v1/watch")["cursor"]


def wait_answered(connections):
    """Until each has been sent something, or was closed."""
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLIN)
    eventually(lambda: len(poller.poll(0)) == len(connections), timeout=60, interval=0.005)


def wait_for_events(watchers):
    """Until each has been sent the start of an event."""
    eventually(lambda: all(b"filler" in each.recv(4096, socket.MSG_PEEK) for each in watchers))


def test_stalled_readers_of_fifty_versions_of_the_listing(lab):
    node = start(lab)
    documents = register(node.client, [sized(16_000) for _ in range(500)])
    before = node.rss()
    with node.client.connect() as writer, writer.makefile("rb") as replies:
        for version in range(50):
            changes = (
                f"PUT {instance_path(each)}/metadata?v={version} HTTP/1.1\r\nHost: x\r\n\r\n" for each in documents
            )
            writer.sendall("".join(changes).encode())
            for _ in documents:
                status, *_ = iter(replies.readline, b"\r\n")
                assert status.startswith(b"HTTP/1.1 200")
            wait_answered([stall(lab, node.client, "GET /eureka/apps", JSON)])
    assert {each["metadata"]["v"] for each in node.client.instances().values()} == {"49"}
    assert node.rss(peak=True) - before < BUDGET + CHANGE_LOG + SLACK
    assert reply_memory(node.client)["reader"] > 30
    assert "it has stopped reading, and reply-memory is short" in node.log()


PAGES = {
    "instances": (100, "GET /muster/v1/instances?limit=1000", {}),
    "tls": (40, "GET /muster/v1/instances?limit=1000", {}),
    "pipelined": (40, "GET /muster/v1/instances?limit=1000", {"times": 20}),
    "one-instance": (200, "GET /eureka/apps/LARGE/large-0", {}),
    "history": (100, "GET /muster/v1/history?limit=1000", {}),
    "peers-records": (100, RECORDS, {"body": ALL_BUCKETS}),
}


@pytest.mark.parametrize("kind", PAGES)
def test_stalled_readers_of_large_pages(lab, kind):
    count, line, options = PAGES[kind]
    node = start(lab, tls=lab.authority().issue() if kind == "tls" else None)
    register(node.client, [sized(1_000_000, "LARGE", "large-0")])
    documents = register(node.client, [sized(4000, instance_id=f"{n:01000}") for n in range(1000)])
    before = node.rss()
    readers = [stall(lab, node.client, line, JSON, **options) for _ in range(count)]
    node.client.heartbeat(documents[0]).expect(200)
    assert len(node.client.instances()) == 1001
    eventually(lambda: reply_memory(node.client)["reader"] > 0)
    wait_answered(readers)
    assert node.rss(peak=True) - before < BUDGET + SLACK
    eventually(lambda: reply_memory(node.client)["bytes"] <= BUDGET)


@pytest.mark.parametrize("accept", [STREAM, JSON], ids=["streams", "long-polls"])
def test_four_hundred_stalled_watchers_share_one_event(lab, accept):
    node = start(lab)
    line = f"GET /muster/v1/watch?cursor={cursor(node.client)}"
    watchers = [stall(lab, node.client, line, accept) for _ in range(400)]
    eventually(lambda: "muster_watchers 400\n" in node.client.get("/metrics").text)
    before = node.rss()
    register(node.client, [sized(1_000_000)])
    wait_for_events(watchers)
    assert node.rss(peak=True) - before < SLACK
    assert reply_memory(node.client)["reader"] == 0


@pytest.mark.parametrize("accept", [STREAM, JSON], ids=["streams", "long-polls"])
def test_watchers_that_stall_on_different_events(lab, accept):
    node = start(lab, budget=16 * MIB)
    cursors = []
    for _ in range(60):
        cursors.append(cursor(node.client))
        register(node.client, [sized(1_000_000)])
    before = node.rss()
    watchers = [stall(lab, node.client, f"GET /muster/v1/watch?cursor={each}", accept) for each in cursors]
    wait_for_events(watchers)
    assert node.rss(peak=True) - before < 48 * MIB


def test_every_form_of_a_full_registry(lab):
    node = start(lab, "--muster.limits.registry-bytes=32MB", budget=32 * MIB)
    fill(node.client, lambda n: sized(16_000, f"APP{n % 20}"))
    before = node.rss()
    forms = itertools.product(("/eureka/apps", "/eureka/apps/delta"), FORMS)
    largest = max(len(node.client.get(path, headers=form).expect(200).raw) for path, form in forms)
    assert largest > 32 * MIB
    assert node.rss(peak=True) - before < 32 * MIB + 2 * largest
    assert reply_memory(node.client)["cached"] > 0


def test_a_full_registry_of_instances_with_many_vips(lab):
    node = start(lab, "--muster.limits.registry-bytes=4MB", budget=MIB)
    before = node.rss()

    def with_vips(n):
        return instance(
            **{field: ",".join(f"{n:x}.{i:x}" for i in range(64)) for field in ("vipAddress", "secureVipAddress")}
        )

    last = fill(node.client, with_vips)[-1]
    for kind in ("vips", "svips"):
        assert list(node.client.instances(path=f"/eureka/{kind}/{last['vipAddress'].split(',')[-1]}")) == [
            last["instanceId"]
        ]
    assert node.rss(peak=True) - before < 4 * 4 * MIB


def test_head_holds_nothing_and_the_kernel_holds_little(lab):
    node = start(lab)
    register(node.client, [sized(1_000_000) for _ in range(8)])
    wait_answered([stall(lab, node.client, "HEAD /muster/v1/instances") for _ in range(50)])
    eventually(lambda: reply_memory(node.client)["bytes"] < MIB)

    wait_answered([stall(lab, node.client, "GET /eureka/apps") for _ in range(20)])
    node.client.get("/eureka/apps").expect(200)
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    unsent = [int(each[4].partition(":")[0], 16) for each in sockets if each[1].endswith(f":{node.port:04X}")]
    assert 64 * KIB < max(unsent) < 256 * KIB


def test_readers_that_keep_up_are_served_though_no_reply_fits(lab):
    node = start(lab, budget=MIB)
    register(node.client, [sized(1_000_000) for _ in range(6)])

    def read_slowly():
        with stall(lab, node.client, "GET /eureka/apps", JSON + "Connection: close\r\n").makefile("rb") as reply:
            parts = []
            for _ in range(30):
                parts.append(reply.read(32 * KIB))
                time.sleep(0.1)  # its pace, not a wait for the node
            return json.loads((b"".join(parts) + reply.read()).partition(b"\r\n\r\n")[2])

    with ThreadPoolExecutor(9) as pool:
        slow = pool.submit(read_slowly)
        replies = pool.map(lambda form: node.client.get("/eureka/apps", headers=form), FORMS * 3)
        assert all(reply.expect(200).body for reply in replies)
        assert len(slow.result()["applications"]["application"][0]["instance"]) == 6
    assert reply_memory(node.client)["reader"] == 0


def test_everything_at_once_stays_within_the_manuals_formula(lab):
    limits = MemoryLimits(reply_memory=BUDGET, connections=600)
    node = lab.node(*limits.flags())
    client, end = node.client, time.monotonic() + 8
    documents = fill(client, lambda n: sized(1_000_000 if n < 4 else 30_000, f"APP{n % 10}"))
    batch = json.dumps({"replicationList": [{"a": "x" * 3 * MIB}]}).encode()

    def write():
        for n in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            at = 1 + n % (len(documents) - 1)
            client.cancel(documents[at]).expect(200)
            documents[at] = {**documents[at], "instanceId": f"again-{n}"}
            assert client.register(documents[at]).status == 204
            client.heartbeat(documents[0]).expect(200)

    def upload():
        while time.monotonic() < end:
            client.request("POST", "/eureka/peerreplication/batch/", batch, {"Content-Type": "application/json"})

    def read_every_form():
        for form in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(FORMS)):
            client.get("/eureka/apps/delta", headers=form).expect(200)

    def stall_everywhere():
        """Without the budget these would hold over 1 GB."""
        paths = ["/eureka/apps", instance_path(documents[0]), *["/muster/v1/instances?limit=1000"] * 4]
        readers = []
        for _ in range(50):
            line = f"GET /muster/v1/watch?cursor={cursor(client)}"
            readers += [stall(lab, client, line, accept) for accept in (STREAM, JSON)]
            readers += [stall(lab, client, f"GET {path}", f"X-Filler: {'x' * 8000}\r\n", times=2) for path in paths]
            readers += [stall(lab, client, RECORDS, body=ALL_BUCKETS)]
            time.sleep(0.1)  # so that each meets another version
        eventually(lambda: time.monotonic() > end)
        for reader in readers:
            reader.close()

    with ThreadPoolExecutor(8) as pool:
        for job in [pool.submit(each) for each in (write, read_every_form, stall_everywhere, *[upload] * 4)]:
            job.result()
    assert reply_memory(client)["reader"] > 0
    assert node.rss(peak=True) < limits.most_memory()
