"""Open loops: fresh listings, whole fleets, and everyone coming back at once."""

import gzip
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Server, throughout
from plot import Point
from rig import Load, Rig
from table import Row

ROUNDS = 3
ROUND_SECONDS = 5
CHANGES = 10
FLEET_SIZES = (10_000, 50_000, 100_000)
RETENTION = 45
SHORT_RETENTION = f"--eureka.server.retention-time-in-m-s-in-delta-queue={RETENTION}000"


def read_round(rig: Rig, server: Server, count: int, number: int, **more: float) -> Load:
    live = count + number * ROUND_SECONDS * CHANGES
    load = rig.load(server, live=live, seconds=ROUND_SECONDS, timeout=60, listings=50, additions=CHANGES, **more)
    assert load.total("errors") == 0, f"{server.name}: {load.kinds}"
    return load


def cpu_per_read(loads: list[Load]) -> list[float]:
    return [1000 * load.server_cpu / load.kinds["listing"]["count"] for load in loads]


def stale_share(loads: list[Load]) -> list[float]:
    return [100 * sum(load.total("stale") for load in loads) / sum(load.kinds["listing"]["count"] for load in loads)]


def listings(rig: Rig) -> Iterator[Row]:
    servers = [rig.muster(), rig.java(cache=False), rig.java()]
    warming = 2
    loads: list[list[Load]] = [[] for _ in servers]
    for server in servers:
        rig.prepare(server, fill=10_000)
    for number in range(warming + ROUNDS):
        for server, samples in zip(servers, loads, strict=True):
            samples.append(read_round(rig, server, 10_000, number))
    own, uncached, cached = (samples[warming:] for samples in loads)
    work = "Gzip listing of 10,000, CPU a read"
    yield Row(work, " ms", cpu_per_read(own), "Java, cache off", cpu_per_read(uncached), most=0.05, relative=True)
    yield Row(work, " ms", cpu_per_read(own), "Java, cache on", cpu_per_read(cached))
    yield Row("… stale reads", "%", stale_share(own), "Java, cache off", stale_share(uncached), most=0)
    yield Row("… stale reads", "%", stale_share(own), "Java, cache on", stale_share(cached), most=0)
    java_rss = min(server.rss() for server in servers[1:]) / 1e6
    yield Row("… RSS afterwards", " MB", [servers[0].rss() / 1e6], "Java", [java_rss], most=0.1, relative=True)


def compression(rig: Rig) -> Iterator[Row]:
    """Against the same text compressed whole at level 6, which is what Java sends."""
    node = rig.muster()
    rig.prepare(node, fill=10_000)
    for work, path in (("Gzip listing of 10,000", "apps"), ("Gzip delta after 10,000 registrations", "apps/delta")):
        url = f"http://{node.client.host}:{node.port}/eureka/{path}"
        sent = subprocess.check_output(
            ["curl", "-fsS", "--noproxy", "*", "-HAccept: application/json", "-HAccept-Encoding: gzip", url]
        )
        whole = gzip.compress(gzip.decompress(sent), 6)
        yield Row(work, " KB", [len(sent) / 1e3], "compressed whole", [len(whole) / 1e3], most=1, relative=True)


def large_listings(rig: Rig) -> Iterator[Row]:
    node = rig.muster()
    rig.prepare(node, fill=100_000)
    loads = [read_round(rig, node, 100_000, number, heartbeats=100_000 / 30) for number in range(ROUNDS)]
    yield Row("Gzip listing of 100,000, stale reads", "%", stale_share(loads), most=0)
    yield Row("… heartbeat p99 meanwhile", " ms", [load.kinds["heartbeat"]["p99_ms"] for load in loads], most=10)
    yield Row("… RSS afterwards", " MB", [node.rss() / 1e6], most=100)


def fleet_traffic(size: int) -> dict[str, float]:
    """A heartbeat and a delta from each instance every 30 s; each minute, 1% are replaced."""
    return {"live": size, "heartbeats": size / 30, "deltas": size / 30, "replacements": size / 6000}


def run_fleet(rig: Rig, server: Server, size: int) -> list[Load]:
    """150 s of replacements come at once, which gives the delta its steady size for the time of the run."""
    replaced = size // 40
    rig.prepare(server, live=size, replace=replaced)
    loads = []
    for _ in range(1 + ROUNDS):
        loads.append(rig.load(server, first=replaced, seconds=ROUND_SECONDS, **fleet_traffic(size)))
        replaced += int(loads[-1].kinds["cancel"]["count"])
    return loads[1:]


def fleets(rig: Rig) -> Iterator[Row | Point]:
    timer = "--eureka.server.delta-retention-timer-interval-in-ms=1000"
    pairs = {size: (rig.muster(SHORT_RETENTION), rig.java(SHORT_RETENTION, timer)) for size in FLEET_SIZES}
    for size, pair in pairs.items():
        for server in pair:
            rig.prepare(server, fill=size)
    # Warms the JIT while the first registrations leave the delta, which must not be cached with them in it.
    for size, (_, java) in pairs.items():
        rig.loop([java], "heartbeat", size, seconds=RETENTION // len(pairs) + 4)
    for size, pair in pairs.items():
        own, java = (run_fleet(rig, server, size) for server in pair)
        yield from fleet_rows(size, own, java)
        for series, loads in (("Java", java), ("Muster, no cookies", own)):
            yield sorted(loads, key=lambda load: load.server_cpu)[ROUNDS // 2].point(series, size, ROUND_SECONDS)
        for server in pair:
            server.close()


def fleet_rows(size: int, own: list[Load], java: list[Load]) -> Iterator[Row]:
    targeted = size == 50_000
    for work, unit, measure, most, relative in [
        (
            f"Fleet of {size:,}, CPU",
            " cores",
            lambda load: load.server_cpu / ROUND_SECONDS,
            0.25 if targeted else None,
            True,
        ),
        ("… errors", "%", lambda load: 100 * load.total("errors") / load.total("count"), 0, False),
        ("… heartbeat p99", " ms", lambda load: load.kinds["heartbeat"]["p99_ms"], 5 if targeted else None, False),
        ("… bytes sent", " MB/s", lambda load: load.total("bytes") / 1e6 / ROUND_SECONDS, None, False),
    ]:
        yield Row(work, unit, list(map(measure, own)), "Java", list(map(measure, java)), most, relative=relative)


def outage(rig: Rig) -> Iterator[Row]:
    node = rig.muster()
    load = rig.load(node, returning=50_000, heartbeats=50_000 / 30, seconds=30, timeout=300)
    assert len(node.client.instances()) == 50_000
    yield Row("50,000 clients return at once: all listed after", " s", [load.kinds["register"]["last_s"]], most=30)
    yield Row("… errors", "", [load.total("errors")], most=0)
    yield Row("… heartbeat p99 meanwhile", " ms", [load.kinds["heartbeat"]["p99_ms"]])
    yield Row(f"… last full fetch ({load.total('bytes') / 1e9:.0f} GB in all)", " s", [load.kinds["listing"]["last_s"]])


def churn(rig: Rig) -> Iterator[Row]:
    """Ten minutes, with the times that the node remembers things cut so that it is steady after five."""
    node = rig.muster("--muster.retention=2m", "--muster.guard.max-hold=1m")
    rig.prepare(node, fill=100_000)
    sizes = []
    with ThreadPoolExecutor(1) as pool:
        traffic = {"heartbeats": 100_000 / 30, "deltas": 20, "replacements": 100_000 / 6000}
        running = pool.submit(rig.load, node, live=100_000, seconds=600, timeout=60, **traffic)
        started = time.monotonic()
        throughout(lambda: sizes.append((time.monotonic() - started, node.rss() / 1e6)) or node.running, 600, 1)
    assert running.result().total("errors") == 0
    middle, end = (max(size for at, size in sizes if minute - 1 <= at / 60 < minute) for minute in (5, 10))
    yield Row(
        "RSS at 100,000 after ten minutes of churn", " MB", [end], "after five", [middle], most=1.05, relative=True
    )
