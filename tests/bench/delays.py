"""How long things take: starting, copying, and a change on its way to peers and watchers."""

import select
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from harness import Server, eventually, instance
from rig import Rig, metric
from table import Row

ROUNDS = 3


def seconds_until(condition: Callable[[], object], interval: float = 0.001) -> float:
    started = time.monotonic()
    eventually(condition, 180, interval)
    return time.monotonic() - started


def seconds_to_start(server: Server, interval: float = 0.001) -> float:
    """Until it serves listings."""
    if server.running:
        server.kill()
    server.client.close()
    started = time.monotonic()
    server.launch()
    seconds_until(lambda: server.client.get("/eureka/apps/NONE").status == 404, interval)
    return time.monotonic() - started


def starts(rig: Rig) -> Iterator[Row]:
    node, java = rig.muster(start=False), rig.java(start=False)
    times = [[1000 * seconds_to_start(server) for _ in range(rounds)] for server, rounds in ((node, 5), (java, 1))]
    yield Row("First answer after a start", " ms", times[0], "Java", times[1], most=100)
    yield Row("RSS, empty", " MB", [node.rss() / 1e6], "Java", [java.rss() / 1e6], most=20)
    java.close()

    rig.prepare(node, fill=100_000)
    restores = [seconds_to_start(node, 0.01) for _ in range(ROUNDS)]
    yield Row("100,000 restored from disk", " s", restores, most=2)
    size = sum(path.stat().st_size for path in (node.directory / "state").iterdir())
    yield Row("… the state directory's size", " MB", [size / 1e6])
    copies = []
    for _ in range(ROUNDS):
        newcomer = rig.muster(peers=[node.service_url], start=False)
        copies.append(seconds_to_start(newcomer, 0.01))
        assert "UP_100000_" in newcomer.client.get("/eureka/apps").text[:200]
        newcomer.close()
    yield Row("100,000 copied from a peer", " s", copies, "restored", restores, most=2, relative=True)


def listed_after(source: Server, peer: Server) -> float:
    """From sending the registration, so that the time to acknowledge it is included."""
    document = instance("PROBE")
    started = time.monotonic()
    source.client.register(document).expect(204)
    seconds_until(lambda: f'"{document["instanceId"]}"' in peer.client.get("/eureka/apps/PROBE").text, 0)
    elapsed = time.monotonic() - started
    source.client.cancel(document).expect(200)
    return 1000 * elapsed


def medians(sample: Callable[[], float], count: int) -> list[float]:
    return [statistics.median(sample() for _ in range(count)) for _ in range(ROUNDS)]


def replication(rig: Rig) -> Iterator[Row]:
    nodes = rig.lab.join(*(rig.muster(start=False) for _ in range(3)))
    rig.prepare(nodes[0], fill=10_000)
    own = medians(lambda: listed_after(nodes[0], nodes[1]), 100)
    watched = medians(lambda: wake_watchers(nodes[0], nodes[1], 1), 50)
    javas = rig.lab.join(*(rig.java(cache=False, start=False) for _ in range(2)))
    theirs = medians(lambda: listed_after(*javas), 7)
    yield Row("A change, until a peer lists it (median)", " ms", own, "Java, cache off", theirs, most=5)
    yield Row("… until a watcher on a peer has it (median)", " ms", watched, most=20)


def wake(source: Server, held_at: Server, requests: Sequence[str], gauge: str) -> float:
    """Milliseconds from sending a registration until every held request has its reply, which is checked later."""
    document = instance("WATCHED")
    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())
        connections = [stack.enter_context(held_at.client.connect()) for _ in requests]
        for connection, request in zip(connections, requests, strict=True):
            connection.sendall(f"{request}\r\nHost: x\r\nAccept: application/json\r\n\r\n".encode())
            poller.register(connection, select.EPOLLIN | select.EPOLLONESHOT)
        # A live caller that finds the view busy is answered at once, and is left out here.
        early: set[int] = set()
        eventually(lambda: early.update(dict(poller.poll(0))) or metric(held_at, gauge) + len(early) == len(requests))
        assert len(early) <= len(requests) // 100, f"{len(early)} requests were not held"
        held = [connection for connection in connections if connection.fileno() not in early]
        started, waiting = time.monotonic(), len(held)
        source.client.register(document).expect(204)
        while waiting:
            events = poller.poll(30)
            assert events, f"{waiting} requests were not answered"
            waiting -= len(events)
        elapsed = time.monotonic() - started
        assert all(document["instanceId"].encode() in connection.recv(65536) for connection in held)
        return 1000 * elapsed


def wake_watchers(source: Server, watched: Server, count: int) -> float:
    cursor = watched.client.get_json("/muster/v1/watch")["cursor"]
    request = f"GET /muster/v1/watch?cursor={cursor}&app=WATCHED&wait=60s HTTP/1.1"
    return wake(source, watched, [request] * count, "muster_watchers")


def wake_live_callers(node: Server, count: int) -> float:
    path = "/eureka/only/watched/live/apps/delta"
    cookies = [node.client.get(path).headers["Set-Cookie"].split(";")[0] for _ in range(count)]
    return wake(node, node, [f"GET {path} HTTP/1.1\r\nCookie: {cookie}" for cookie in cookies], "muster_callers_held")


def watchers(rig: Rig) -> Iterator[Row]:
    node = rig.muster()
    for who, sample in (("watchers", partial(wake_watchers, node)), ("live callers", wake_live_callers)):
        yield Row(f"A change, until 10,000 {who} have it", " ms", [sample(node, 10_000) for _ in range(5)], most=80)
