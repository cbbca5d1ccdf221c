"""Fleets in which each application calls five others, and says so with `only/`."""

import dataclasses
import math
from collections.abc import Iterator

from plot import Point
from reads import fleet_traffic
from rig import Load, Rig, write_records
from table import Row

SECONDS = 10
#: Enough for a caller's own delta, which starts two polls back.
RETENTION = 70
SERIES = "Muster, only/"


def run_fleet(rig: Rig, size: int, *, then_cookies: bool = False) -> Iterator[tuple[Load, float]]:
    """Also gives the node's RSS in bytes. The fleet comes once its first registrations have left the delta."""
    rig = dataclasses.replace(rig, records=rig.lab.directory / "records")
    write_records(rig.records, size + size // 20)
    retention = f"--eureka.server.retention-time-in-m-s-in-delta-queue={RETENTION}000"
    node = rig.muster(retention, f"--muster.limits.instances={2 * size}", f"--muster.limits.callers={2 * size}")
    rig.prepare(node, fill=size)
    traffic = {"only": 5, "seconds": SECONDS, **fleet_traffic(size)}
    load = rig.load(node, quiet=RETENTION, warm_up=RETENTION + 15, **traffic)
    yield load, node.rss()
    if then_cookies:
        replaced = math.ceil(traffic["replacements"] * (RETENTION + 15 + SECONDS))
        # A caller's third poll is the first to get its own delta.
        yield rig.load(node, first=replaced, cookies=size, warm_up=62, **traffic), node.rss()
    node.close()


def scoped_fleets(rig: Rig) -> Iterator[Row | Point]:
    costs = []
    for size in (300_000, 30_000):
        ((load, rss),) = run_fleet(rig, size)
        assert load.total("errors") == 0, load.kinds
        costs.append(load.point(SERIES, size, SECONDS))
        yield Row(f"Scoped fleet of {size:,}, RSS", " MB", [rss / 1e6])
    yield from costs
    large, small = ([1e6 * cost.cores / cost.size] for cost in costs)
    yield Row("Scoped fleet of 300,000, CPU for each", " µs/s", large, "of 30,000", small, most=1.3, relative=True)
    large, small = ([1e6 * cost.megabytes / cost.size] for cost in costs)
    yield Row("… bytes for each", " B/s", large, "of 30,000", small, most=1.3, relative=True)


def million(rig: Rig) -> Iterator[Row | Point]:
    size = 1_000_000
    runs = list(run_fleet(rig, size, then_cookies=True))
    if runs[0][0].total("errors") == 0:
        yield runs[0][0].point(SERIES, size, SECONDS)
    for kind, (load, rss) in zip(("without", "with"), runs, strict=True):
        yield Row(f"Scoped fleet of {size:,} {kind} cookies, CPU", " cores", [load.server_cpu / SECONDS], most=1)
        yield Row("… RSS", " GB", [rss / 1e9], most=2)
        yield Row("… errors", "%", [100 * load.total("errors") / load.total("count")], most=0)
        yield Row("… heartbeat p99", " ms", [load.kinds["heartbeat"]["p99_ms"]])
        yield Row("… bytes sent", " MB/s", [load.total("bytes") / 1e6 / SECONDS])
