"""Every limit, on a node whose memory and CPU time are capped. Sanitizers would distort both."""

import gzip
import http.client
import http.server
import json
import re
import resource
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import eventually, instance, instance_path
from harness.guarding import peer_error, refusals

pytestmark = pytest.mark.release

MIB = 1 << 20
MEMORY_CAP = 256_000_000
CPU_CAP = 20
JSON, XML = {"Content-Type": "application/json"}, {"Content-Type": "application/xml"}
ZIPPED = {**JSON, "Content-Encoding": "gzip"}
REGISTER, BATCH = "/eureka/apps/ORDERS", "/eureka/peerreplication/batch/"
CHANGES = "/eureka/peerreplication/muster/changes"
CANARY = instance("CANARY", "canary")


@pytest.fixture
def capped(lab):
    """Starts nodes that hold CANARY. In the end each must still renew it, and never have passed the cap."""
    nodes = []

    def start(*flags, files=None, **options):
        node = lab.node("--muster.http.threads=2", *flags, start=False, **options)
        if files:
            node.command = ["prlimit", f"--nofile={files}", *node.command]
        node.start(ready=False)
        # This only stops a runaway, as it also counts stacks and reserves that are not resident.
        started = 1024 * int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{node.pid}/status").read_text())[1])
        resource.prlimit(node.pid, resource.RLIMIT_DATA, (started + 2 * MEMORY_CAP,) * 2)
        resource.prlimit(node.pid, resource.RLIMIT_CPU, (CPU_CAP,) * 2)
        node.client.register(CANARY).expect(204)
        nodes.append(node)
        return node

    yield start
    for node in nodes:
        node.client.heartbeat(CANARY).expect(200)
        assert node.rss(peak=True) < MEMORY_CAP
        assert "out of memory" not in node.log()


def padded(document, size):
    return json.dumps(document).encode().ljust(size)


def repeated(opening, item, closing, size):
    return (opening + ",".join([item] * (size // (len(item) + 1))) + closing).encode()


def bomb(size):
    """The start of a gzip stream of that many spaces."""
    stream = zlib.compressobj(wbits=31)
    first, further = (stream.compress(b" " * MIB) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + further * (size // MIB - 1)


def opened(lab, node, data):
    connection = lab.enter_context(node.client.connect())
    connection.sendall(data)
    return connection


def is_closed(connection):
    """Reads what is there, without waiting."""
    connection.setblocking(False)
    try:
        while connection.recv(MIB):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


def test_a_head_past_its_limit_gets_431(capped):
    node = capped()

    def ask(size):
        return node.client.get("/eureka/apps", headers={"X-Filler": "x" * size})

    ask(16_000).expect(200)
    node.client.get("/eureka/apps", headers={"Cookie": "; ".join(["a=" + "x" * 400] * 20)}).expect(200)
    node.client.get("/eureka/apps", headers={f"X-{number}": "x" * 20 for number in range(200)}).expect(200)
    assert "request-head limit of 16384" in ask(16_384).expect(431).text
    assert "request-head" in node.client.get("/eureka/apps?" + "a=1&" * 4200).expect(431).text
    ask(8 * MIB).expect(431)
    node.wait_for_log("a request from 127.0.0.1 got 431: over the request-head limit")
    assert refusals(node, "request-head") == 3
    node.client.get("/" + "x" * MIB).expect(414)


@pytest.mark.parametrize(
    ("name", "limit", "path", "document", "status"),
    [
        ("registration", MIB, REGISTER, {"instance": instance()}, 204),
        ("peer-batch", 16 * MIB, BATCH, {"replicationList": []}, 200),
    ],
)
def test_a_body_past_its_limit_gets_413_however_it_is_sent(lab, capped, name, limit, path, document, status):
    node = capped()
    client, named = node.client, f"{name} limit of {limit} bytes"
    client.request("POST", path, padded(document, limit), JSON).expect(status)
    assert named in client.request("POST", path, padded(document, limit + 1), JSON).expect(413).text
    assert named in client.request("POST", path, bomb(900 * MIB), ZIPPED).expect(413).text
    assert named in client.request("POST", path, None, {"Content-Length": str(1 << 40)}).expect(413).text

    chunked = http.client.HTTPConnection(client.host, client.port, timeout=client.timeout)
    lab.callback(chunked.close)
    chunked.request("POST", path, (b" " * MIB for _ in range(300)), JSON)
    reply = chunked.getresponse()
    assert reply.status == 413
    assert named in reply.read().decode()
    assert refusals(node, name) == 4


def test_each_size_is_a_setting(capped):
    limits = {"request-head": "2KB", "registration": "3KB", "peer-batch": "4KB", "nesting": 8}
    client = capped(*(f"--muster.limits.{name}={value}" for name, value in limits.items())).client
    assert "2048" in client.get("/eureka/apps", headers={"X-Filler": "x" * 2048}).expect(431).text
    assert "3072" in client.request("POST", REGISTER, " " * 3073, JSON).expect(413).text
    assert "4096" in client.request("POST", BATCH, " " * 4097, JSON).expect(413).text
    assert "limit of 8" in client.request("POST", REGISTER, "[" * 9 + "]" * 9, JSON).expect(400).text


def test_nesting_past_its_limit_gets_400(capped):
    client = capped().client
    client.register(instance(extra=json.loads("[" * 30 + "]" * 30))).expect(204)
    for reply in (
        client.register(instance(extra=json.loads("[" * 31 + "]" * 31))),
        client.request("POST", REGISTER, "[" * MIB, JSON),
        client.request("POST", REGISTER, "<instance>" + "<a>" * 300_000, XML),
        client.request("POST", BATCH, '{"a":' * 3 * MIB, JSON),
        client.request("POST", CHANGES, "[" * 15 * MIB, JSON),
    ):
        assert re.search("nest.*32", reply.expect(400).text)


def test_no_body_makes_the_node_expand_open_or_call_anything(lab, capped):
    node, port, private = capped(), lab.port(), lab.directory / "private"
    private.write_text("not-for-clients")
    listener = lab.enter_context(socket.create_server(("127.0.0.1", port)))
    url = f"http://127.0.0.1:{port}/"
    fields = "<app>ORDERS</app><hostName>{}</hostName><ipAddr>127.0.0.1</ipAddr>"
    document = f"<instance>{fields}<dataCenterInfo><name>MyOwn</name></dataCenterInfo></instance>"
    node.client.request("POST", REGISTER, document.format("plain"), XML).expect(204)
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(12)) + '<!ENTITY e12 "x">'
    for definition in (f"[{laughs}]", f'[<!ENTITY e0 SYSTEM "{private.as_uri()}">]', f'SYSTEM "{url}"'):
        body = f"<!DOCTYPE instance {definition}>" + document.format("&e0;")
        assert re.search("DTD|DOCTYPE", node.client.request("POST", REGISTER, body, XML).expect(400).text)
    center = {"@class": "java.lang.ProcessBuilder", "name": "MyOwn"}
    node.client.register(instance(dataCenterInfo=center, healthCheckUrl=url, statusPageUrl=url)).expect(204)
    assert "not-for-clients" not in node.client.get("/eureka/apps").text
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_no_body_within_the_limits_takes_much_memory(capped):
    node = capped()
    crowded_item = repeated('{"a":[', "{}", "]}", 180_000).decode()
    bodies = [
        (BATCH, repeated('{"replicationList":[', "{}", "]}", 15 * MIB), 413),
        (BATCH, repeated('{"replicationList":[{"a":[', "{}", "]}]}", 15 * MIB), 200),
        (BATCH, repeated('{"replicationList":[', crowded_item, "]}", 3 * MIB), 200),
        (CHANGES, repeated('{"protocol":1,"records":[', "{}", "]}", 15 * MIB), 413),
        (CHANGES, repeated('{"protocol":1,"leases":[', "{}", "]}", 15 * MIB), 413),
        (CHANGES, repeated('{"protocol":1,"indexes":[', "0", "]}", 15 * MIB), 413),
        (REGISTER, repeated('{"instance":{"a":[', "{}", "]}}", MIB - 100), 413),
    ]
    for path, body, status in bodies:
        node.client.request("POST", path, body, JSON).expect(status)

    # Nor do many at once: those that find the shared budget spent are asked to come again.
    with ThreadPoolExecutor(24) as pool:
        replies = list(pool.map(lambda _: node.client.request("POST", BATCH, bodies[0][1], JSON), range(24)))
    assert all(re.search("body-memory limit|10000 items", reply.text) for reply in replies)


@pytest.mark.parametrize("limit", ["instances=5", "registry-bytes=64KB"])
def test_a_full_registry_refuses_newcomers_and_serves_the_rest(capped, limit):
    client = capped(f"--muster.limits.{limit}").client
    documents = [instance(metadata={"filler": "x" * 10_000}) for _ in range(10)]
    replies = [client.register(each) for each in documents]
    taken = [reply.status for reply in replies].index(507)
    assert 4 <= taken <= 6
    assert all(f"muster.limits.{limit.partition('=')[0]}" in reply.expect(507).text for reply in replies[taken:])
    client.heartbeat(documents[0]).expect(200)
    client.register(documents[0]).expect(204)
    client.cancel(documents[0]).expect(200)
    client.register(documents[-1]).expect(204)


def test_watchers_past_their_limit_get_503(lab, capped):
    node = capped("--muster.limits.watchers=50")
    for _ in range(50):
        stream = opened(lab, node, b"GET /muster/v1/watch HTTP/1.1\r\nHost: x\r\nAccept: text/event-stream\r\n\r\n")
        assert stream.recv(100).startswith(b"HTTP/1.1 200")
    assert "watchers limit of 50" in node.client.get("/muster/v1/watch", "text/event-stream").expect(503).text


def test_connections_past_the_keep_alive_limit_are_served_and_closed(lab, capped):
    node = capped("--muster.limits.keep-alive=5")
    beat = f"PUT {instance_path(CANARY)} HTTP/1.1\r\nHost: x\r\n\r\n".encode()
    replies = [opened(lab, node, beat).recv(1000) for _ in range(10)]
    assert all(reply.startswith(b"HTTP/1.1 200") for reply in replies)
    # The harness's own connection is kept too.
    assert [b"Connection: close" in reply for reply in replies] == [False] * 4 + [True] * 6


def test_slow_senders_are_closed_while_heartbeats_go_on(lab, capped):
    node = capped("--muster.limits.request-time=1s")
    beat = f"PUT {instance_path(CANARY)} HTTP/1.1\r\nHost: x\r\n"
    starts = ["PUT /", beat + "X: ", beat + "Content-Length: 9999\r\n\r\n", beat + "\r\nPUT /"]
    slow = [opened(lab, node, start.encode()) for start in starts * 50]

    def all_are_closed():
        node.client.heartbeat(CANARY).expect(200)
        slow[:] = [each for each in slow if not is_closed(each)]
        for each in slow:
            with suppress(ConnectionError):
                each.send(b"x")
        return not slow

    eventually(all_are_closed, interval=0.1)
    assert refusals(node, "request-time") >= 200
    assert "over the request-time limit" in node.log()


def test_slow_readers_share_one_listing_and_are_closed(lab, capped):
    node = capped("--muster.limits.request-time=1s")
    for _ in range(200):
        node.client.register(instance(metadata={"filler": "x" * 50_000})).expect(204)
    for _ in range(100):  # a copy for each would be 1 GB
        reader = lab.enter_context(socket.socket())
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", node.port))
        reader.sendall(b"GET /eureka/apps HTTP/1.1\r\nHost: x\r\n\r\n")
    node.client.heartbeat(CANARY).expect(200)
    node.client.register(instance()).expect(204)
    eventually(lambda: refusals(node, "request-time") >= 100, interval=0.2)


@pytest.mark.parametrize(("flags", "files"), [(["--muster.limits.connections=50"], None), ([], 128)])
def test_a_crowd_that_takes_every_connection_keeps_no_heartbeat_out(lab, capped, flags, files):
    node = capped(*flags, "--muster.limits.request-time=10m", files=files)
    for start in (b"PUT /", b"GET /actuator/health HTTP/1.1\r\nHost: x\r\n\r\n") * 100:
        opened(lab, node, start)
    for _ in range(5):
        node.client.using().heartbeat(CANARY).expect(200)
    assert refusals(node, "connections") >= 100
    assert "that is the connections limit" in node.log()
    assert node.cpu_seconds() < 1


def test_a_full_descriptor_table_is_survived(lab, capped):
    """The limit shrinks under a running node, as if other files had taken the table."""
    node = capped()
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (64, 64))
    for _ in range(150):
        opened(lab, node, b"PUT /")
    node.client.using().heartbeat(CANARY).expect(200)
    assert "no descriptor" in node.log()
    assert node.cpu_seconds() < 1


def test_a_flood_of_refusals_leaves_heartbeats_served_and_the_log_bounded(capped):
    node = capped(login=("boss", "boss-word"))
    stranger = node.client.using(login=("boss", "guess"))
    kinds = [
        lambda: stranger.heartbeat(CANARY).expect(401),
        lambda: node.client.request("POST", REGISTER, "{", JSON).expect(400),
        lambda: node.client.request("PATCH", "/eureka/apps").expect(405),
        lambda: node.client.request("POST", BATCH, {"replicationList": [{}] * 10}).expect(200),
    ]
    with ThreadPoolExecutor(len(kinds)) as pool:
        floods = [pool.submit(lambda kind=kind: [kind() for _ in range(1000)]) for kind in kinds]
        eventually(lambda: node.client.heartbeat(CANARY).status != 200 or all(flood.done() for flood in floods), 120)
        node.client.heartbeat(CANARY).expect(200)
    assert [len(flood.result()) for flood in floods] == [1000] * len(kinds)

    # Lines carry their time, so the bound holds however long the flood took.
    lines = node.log().splitlines()
    periods = 1 + len({line[:18] for line in lines})
    assert 100 < len(lines) < 160 * periods


def impostor(lab, answer):
    """The service URL of a server that answers each path with `answer(path)`: a status and a zipped body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            status, body = answer(self.path)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Encoding", "gzip")
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = lab.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", lab.port()), Handler))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    lab.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/eureka/"


HOSTILE_REPLIES = {
    "endless": (lambda: bomb(2000 * MIB), "larger than 16777216 bytes"),
    "deep": (lambda: gzip.compress(b"[" * 15 * MIB, 1), "nest"),
    "crowded": (lambda: gzip.compress(repeated('{"protocol":1,"leases":[', "{}", "]}", 15 * MIB), 1), "limit"),
}


@pytest.mark.parametrize(("make", "cause"), HOSTILE_REPLIES.values(), ids=HOSTILE_REPLIES)
def test_a_peers_reply_is_bounded_like_a_request(lab, capped, make, cause):
    body = make()
    assert cause in peer_error(capped(peers=[impostor(lab, lambda _: (200, body))]))


def test_a_java_peers_listing_of_empty_items_takes_little_memory(lab, capped):
    opening = '{"applications":{"application":[{"name":"A","instance":['
    listing = gzip.compress(repeated(opening, "{}", f",{json.dumps(instance('A', 'whole'))}]}}]}}}}", 4 * MIB), 1)
    empty = gzip.compress(b'{"responseList":[]}')
    url = impostor(lab, lambda path: (404 if "muster" in path else 200, listing if path.endswith("apps/") else empty))
    node = capped(peers=[url])
    node.wait_for_log("items that cannot be read")
    assert node.client.get("/actuator/health/readiness").status == 503
    assert len(node.log().splitlines()) < 300
