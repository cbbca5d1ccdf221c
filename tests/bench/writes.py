"""Closed loops: what a heartbeat and a registration cost."""

import base64
import os
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from harness import Client, Server, instance_path
from harness.certificates import Identity
from rig import Loop, Rig, cpu_seconds, document, lists_exactly, metric
from table import Row

ROUNDS = 5
LOGIN = ("fleet", "made-up-word")


def interleaved(
    rig: Rig, work: str, subjects: dict[str, tuple[Sequence[Server], int]], **options: int
) -> dict[str, list[Loop]]:
    """Takes turns, so that a change in the machine's mood touches every subject alike."""
    samples: dict[str, list[Loop]] = {name: [] for name in subjects}
    for _ in range(ROUNDS):
        for name, (servers, count) in subjects.items():
            samples[name].append(rig.loop(servers, work, count, **options))
    return samples


def filled(rig: Rig, servers: Sequence[Server], count: int) -> tuple[Sequence[Server], int]:
    rig.prepare(servers[0], fill=count)
    for server in servers:
        server.wait_until(lambda each=server: lists_exactly(each, count), 120)
    return servers, count


def heartbeats(rig: Rig) -> Iterator[Row]:
    guarded = rig.muster()
    rig.prepare(guarded, fill=10_000)
    guarded.client = guarded.client.using(login=LOGIN)
    guarded.restart()
    subjects = {
        "floor": ([rig.floor(len(os.sched_getaffinity(0)))], 10_000),
        "plain": filled(rig, [rig.muster()], 10_000),
        "password": ([guarded], 10_000),
        "java": filled(rig, [rig.java(cache=False)], 10_000),
        "small": filled(rig, [rig.muster()], 1_000),
        "large": filled(rig, [rig.muster()], 100_000),
        "cluster": filled(rig, rig.lab.join(*(rig.muster(start=False) for _ in range(3))), 100_000),
        "memory": filled(rig, [rig.muster(durable=False)], 10_000),
    }
    rig.loop(subjects["java"][0], "heartbeat", 10_000, seconds=40)
    cpu = {
        name: [each.cpu_micros for each in loops]
        for name, loops in interleaved(rig, "heartbeat", subjects, seconds=2).items()
    }
    sender, tasks = subjects["cluster"][0][0], 'muster_replication_tasks_total{{.*result="(?:{})".*}}'
    assert metric(sender, tasks.format("shed|expired|overflowed|permanent-error")) == 0, "renewals did not reach a peer"
    for work, own, other_name, other, most in [
        ("Heartbeat CPU", "plain", "floor", "floor", 1.15),
        ("Heartbeat CPU", "plain", "Java", "java", None),
        ("… with a password", "password", "floor", "floor", 1.4),
        ("… at 100,000 instances", "large", "at 1,000", "small", 1.1),
        ("… with a state directory", "plain", "without", "memory", 1.1),
        ("… at 100,000 on three nodes, summed", "cluster", "one node", "large", 2),
    ]:
        yield Row(work, " µs", cpu[own], other_name, cpu[other], most, relative=True)


def handshake_micros(node: Server, context: ssl.SSLContext, resume: bool) -> float:
    """The node's CPU for a connection with one request."""
    count, session, before = 200, None, cpu_seconds([node])
    for _ in range(count):
        plain = node.client.using(tls=None).connect()
        with context.wrap_socket(plain, server_hostname=node.client.host, session=session) as connection:
            connection.sendall(b"GET /actuator/health HTTP/1.1\r\nHost: x\r\n\r\n")
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            assert connection.session_reused == (session is not None)
            session = connection.session if resume else None
    return 1e6 * (cpu_seconds([node]) - before) / count


def secured(rig: Rig, identity: Identity, *flags: str) -> Server:
    """With 10,000 instances, TLS and a password."""
    node = rig.muster(*flags)
    rig.prepare(node, fill=10_000)
    node.identity = identity
    node.client = node.client.using(login=LOGIN, tls=identity.authority.context())
    node.restart()
    return node


def tls(rig: Rig) -> Iterator[Row]:
    identity = rig.lab.authority().issue()
    node = secured(rig, identity)
    subjects = {"floor": ([rig.floor(len(os.sched_getaffinity(0)), identity)], 10_000), "own": ([node], 10_000)}
    samples = interleaved(rig, "heartbeat", subjects, seconds=2)
    floor, own = ([each.cpu_micros for each in loops] for loops in samples.values())
    yield Row("Heartbeat CPU over TLS with a password", " µs", own, "floor over TLS", floor, most=1.25, relative=True)

    rounds = [[handshake_micros(node, node.client.tls, resume) for resume in (True, False)] for _ in range(3)]
    resumed, full = zip(*rounds, strict=True)
    yield Row("… on a new connection that resumes its session", " µs", resumed, "a full handshake", full)


class TlsClient:
    """Keeps its connection if it may, and else resumes its session on a new one."""

    def __init__(self, client: Client, number: int) -> None:
        login = base64.b64encode(":".join(LOGIN).encode()).decode()
        path = instance_path(document(number))
        self._request = f"PUT {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Basic {login}\r\n\r\n".encode()
        self._client = client
        self._connection: ssl.SSLSocket | None = None
        self._session: ssl.SSLSession | None = None

    def heartbeat(self) -> None:
        if self._connection is None:
            plain, host = self._client.using(tls=None).connect(), self._client.host
            self._connection = self._client.tls.wrap_socket(plain, server_hostname=host, session=self._session)
            assert self._connection.session_reused == (self._session is not None)
        self._connection.sendall(self._request)
        reply = self._connection.recv(4096)
        assert reply.startswith(b"HTTP/1.1 200"), reply
        if b"Connection: close" in reply:
            self._session = self._connection.session
            self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None


def tls_clients(rig: Rig) -> Iterator[Row]:
    """The second heartbeat of each counts."""
    identity, count = rig.lab.authority().issue(), 10_000
    cpu, memory = [], []
    for flags in ([], [f"--muster.limits.keep-alive={count}"]):
        node = secured(rig, identity, *flags)
        with ExitStack() as stack:
            clients = [stack.enter_context(closing(TlsClient(node.client, number))) for number in range(count)]
            for _ in range(2):
                before = cpu_seconds([node])
                for client in clients:
                    client.heartbeat()
            cpu.append([1e6 * (cpu_seconds([node]) - before) / count])
            memory.append([node.rss() / 1e6])
        node.close()
    yield Row(f"Heartbeat CPU with {count:,} TLS clients", " µs", cpu[0], "all kept alive", cpu[1])
    yield Row("… RSS", " MB", memory[0], "all kept alive", memory[1])


def registrations(rig: Rig) -> Iterator[Row]:
    subjects = {
        "memory": ([rig.muster(durable=False)], 10_000),
        "java": ([rig.java()], 10_000),
        "durable": ([rig.muster()], 10_000),
    }
    rig.loop(subjects["java"][0], "register", 10_000, seconds=40)
    samples = interleaved(rig, "register", subjects, seconds=2, connections=32)
    cpu = {name: [each.cpu_micros for each in loops] for name, loops in samples.items()}
    assert metric(subjects["durable"][0][0], "muster_store_failures_total") == 0, "the node did not wait for its disk"
    rate = {name: [each.per_second for each in loops] for name, loops in samples.items()}
    yield Row("Register CPU, in memory", " µs", cpu["memory"], "Java", cpu["java"], most=1 / 3, relative=True)
    yield Row(
        "Durable registrations, 32 writers",
        "/s",
        rate["durable"],
        "in memory",
        rate["memory"],
        least=0.5,
        relative=True,
    )


def connections(rig: Rig) -> Iterator[Row]:
    (node,), count = filled(rig, [rig.muster()], 10_000)
    floor = rig.floor(1)
    for server in (node, floor):
        assert rig.loop([server], "heartbeat", count, seconds=5, connections=10_000).per_second > 10_000 / 5
    peaks = [[server.rss(peak=True) / 1e6] for server in (node, floor)]
    yield Row("Peak RSS, 10,000 clients on their own connections", " MB", peaks[0], "floor", peaks[1], most=128)
