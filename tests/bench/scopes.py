"""Fleets in which each application calls five others, and says so with `only/`."""

import dataclasses
from collections.abc import Iterator

from reads import RETENTION, SHORT_RETENTION, fleet_traffic
from rig import Load, Rig, write_records
from table import Row

SECONDS = 10


def run_fleet(rig: Rig, size: int) -> tuple[Load, float]:
    """Also gives the node's RSS in bytes. The fleet comes once its first registrations are about to leave the delta."""
    rig = dataclasses.replace(rig, records=rig.lab.directory / "records")
    write_records(rig.records, size + size // 20)
    node = rig.muster(SHORT_RETENTION, f"--muster.limits.instances={2 * size}")
    rig.prepare(node, fill=size)
    load = rig.load(node, only=5, quiet=RETENTION, warm_up=RETENTION + 15, seconds=SECONDS, **fleet_traffic(size))
    rss = node.rss()
    node.close()
    return load, rss


def scoped_fleets(rig: Rig) -> Iterator[Row]:
    loads = {size: run_fleet(rig, size)[0] for size in (300_000, 30_000)}
    for load in loads.values():
        assert load.total("errors") == 0, load.kinds
    large, small = ([1e6 * load.server_cpu / SECONDS / size] for size, load in loads.items())
    yield Row("Scoped fleet of 300,000, CPU for each", " µs/s", large, "of 30,000", small, most=1.3, relative=True)
    large, small = ([load.total("bytes") / SECONDS / size] for size, load in loads.items())
    yield Row("… bytes for each", " B/s", large, "of 30,000", small, most=1.3, relative=True)


def million(rig: Rig) -> Iterator[Row]:
    load, rss = run_fleet(rig, 1_000_000)
    yield Row("Scoped fleet of 1,000,000, CPU", " cores", [load.server_cpu / SECONDS], most=1)
    yield Row("… RSS", " GB", [rss / 1e9], most=2)
    yield Row("… errors", "%", [100 * load.total("errors") / load.total("count")], most=0)
    yield Row("… heartbeat p99", " ms", [load.kinds["heartbeat"]["p99_ms"]])
    yield Row("… bytes sent", " MB/s", [load.total("bytes") / 1e6 / SECONDS])
