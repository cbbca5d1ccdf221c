"""What following each caller costs, and what its own deltas save."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Server
from plot import Point
from reads import FLEET_SIZES, fleet_traffic
from rig import Load, Rig, metric
from table import Row

FLEET = 50_000
INTERVAL = 30
#: Both servers' default, and a little for Java's timer.
RETENTION = 185
#: Spring makes a new HTTP client, without the cookie, about every 20 minutes.
POLLS_IN_A_SESSION = 40

ROUNDS = 5


def steady_fleet(rig: Rig, server: Server, size: int, **settings: float) -> Load:
    load = rig.load(server, seconds=INTERVAL, timeout=2 * INTERVAL, **fleet_traffic(size), **settings)
    assert load.total("errors") == 0, f"{server.name}: {load.kinds}"
    return load


def floor_cores(rig: Rig) -> float:
    """For as many requests as the fleet sends."""
    floor = rig.floor(len(os.sched_getaffinity(0)))
    load = rig.load(floor, live=FLEET, heartbeats=2 * FLEET / INTERVAL, seconds=10)
    assert load.total("errors") == 0, load.kinds
    return load.server_cpu / 10


def cookie_fleet(rig: Rig) -> Iterator[Row | Point]:
    """In real time, since a caller's own delta depends on when it last asked.

    All servers see instances replaced from the start. Once the first registrations have left the delta, the fleet
    comes to each in turn.
    """
    subjects = {
        "plain": (rig.muster(), FLEET, {}),
        **{size: (rig.muster(), size, {"cookies": size}) for size in FLEET_SIZES},
        "lost": (rig.muster(), FLEET, {"cookies": FLEET, "session": POLLS_IN_A_SESSION}),
        "java": (rig.java("--eureka.server.delta-retention-timer-interval-in-ms=1000"), FLEET, {}),
    }
    for server, size, _ in subjects.values():
        rig.prepare(server, fill=size)
    runs, turn = {}, RETENTION
    with ThreadPoolExecutor(len(subjects)) as pool:
        for name, (server, size, cookies) in subjects.items():
            # A caller's third poll is the first to get its own delta.
            warm_up = turn + (2 * INTERVAL if cookies else 0) + 2
            runs[name] = pool.submit(steady_fleet, rig, server, size, quiet=turn, warm_up=warm_up, **cookies)
            turn = warm_up + INTERVAL
    costs = {name: run.result().point("Muster, cookies", subjects[name][1], INTERVAL) for name, run in runs.items()}
    plain, kept, lost, java = ([costs[name].megabytes] for name in ("plain", FLEET, "lost", "java"))
    yield Row(f"Bytes sent to a fleet of {FLEET:,} without cookies", " MB/s", plain, "Java", java)
    yield Row("… that returns cookies", " MB/s", kept, "Java", java, most=0.35, relative=True)
    yield Row("… and loses each after 20 minutes, as Spring does", " MB/s", lost, "Java", java, most=0.5, relative=True)
    kept, java = ([costs[name].cores] for name in (FLEET, "java"))
    yield Row("CPU for the fleet that returns cookies", " cores", kept, "Java", java, most=0.1, relative=True)
    yield Row("… the same", " cores", kept, "floor, for as many empty replies", [floor_cores(rig)])
    for size in FLEET_SIZES:
        yield costs[size]
        yield Row(f"Fleet of {size:,} that returns cookies, CPU", " cores", [costs[size].cores])
        yield Row("… bytes sent", " MB/s", [costs[size].megabytes])
        yield Row("… peak RSS", " MB", [subjects[size][0].rss(peak=True) / 1e6])


def cpu_per_delta(rig: Rig, server: Server, cookies: int) -> float:
    """Microseconds. With cookies, each client polls every second."""
    load = rig.load(server, deltas=5_000, cookies=cookies, warm_up=2.5 if cookies else 0.5, seconds=3)
    assert load.total("errors") == 0, f"{server.name}: {load.kinds}"
    return 1e6 * load.server_cpu / load.total("count")


def deltas(rig: Rig) -> Iterator[Row]:
    """An empty delta shows the cost of following a caller at its largest."""
    for work, changes, cookies in [
        ("CPU for an empty delta, without cookies", 0, 0),
        ("… with cookies", 0, 5_000),
        ("CPU for a delta of 600 changes, without cookies", 600, 0),
    ]:
        servers = [rig.muster(start=False) for _ in range(2 if rig.against else 1)]
        if rig.against:
            servers[1].command = [rig.against]
        for server in servers:
            server.start()
            rig.prepare(server, fill=changes)
        rounds = [[cpu_per_delta(rig, server, cookies) for server in servers] for _ in range(ROUNDS)]
        own, *other = zip(*rounds, strict=True)
        assert (metric(servers[0], 'muster_deltas_total{kind="own"}') > 0) == (cookies > 0)
        for server in servers:
            server.close()
        yield Row(work, " µs", own, "the other build", *other, most=1.2 if other else None, relative=bool(other))
