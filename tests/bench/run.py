"""Measures Muster beside the Java server and the HTTP floor, prints a Markdown table, and draws build/cost.svg."""

import argparse
import dataclasses
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import callers
import checks
import consumers
import delays
import deploys
import growth
import locks
import name_servers
import reads
import rules
import scopes
import writes
from harness import ROOT, Lab
from plot import Point, draw
from rig import Rig, write_records
from table import HEAD, Row

Scenario = Callable[[Rig], Iterator[Row | Point]]

#: Each has the machine to itself.
ALONE: list[Scenario] = [
    delays.starts,
    writes.heartbeats,
    writes.tls,
    writes.tls_clients,
    writes.registrations,
    reads.compression,
    reads.listings,
    reads.large_listings,
    writes.connections,
    reads.fleets,
    callers.cookie_fleet,
    callers.deltas,
    scopes.scoped_fleets,
    scopes.million,
    locks.locks,
    name_servers.dns,
    name_servers.haproxy_drain,
    consumers.consul,
    consumers.gateways,
    consumers.heartbeats_with_consumers,
    reads.outage,
    delays.replication,
    delays.watchers,
    rules.rules,
    growth.growth,
    deploys.live_callers,
    checks.dead_services,
]
#: These mostly wait for real timers, so they run side by side, after the others.
TOGETHER: list[Scenario] = [deploys.deploys, checks.checked_fleet, reads.churn]
SCENARIOS = {scenario.__name__: scenario for scenario in ALONE + TOGETHER}


@dataclasses.dataclass
class Outcome:
    points: list[Point]
    failed: bool


def run(scenario: Scenario, records: Path, against: Path | None) -> Outcome:
    """Prints the scenario's rows. A failure does not cost the rest of a long run."""
    results: list[Row | Point] = []
    began, failed = time.monotonic(), False
    try:
        with Lab(Path(tempfile.mkdtemp(dir=records.parent)), "release", java_allowed=True) as lab:
            results.extend(scenario(Rig(lab, records, against)))
    except Exception:
        traceback.print_exc()
        failed = True
    heading = f"| **{scenario.__name__}** | {'**failed** after ' if failed else ''}{time.monotonic() - began:.0f} s |"
    print(heading, *(row for row in results if isinstance(row, Row)), sep="\n", flush=True)
    return Outcome([point for point in results if isinstance(point, Point)], failed)


def run_all(chosen: Sequence[Scenario], against: Path | None) -> list[Outcome]:
    # Under build/, since /tmp may be memory, and the state directory is to be a real disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as scratch:
        records = Path(scratch, "records")
        write_records(records)
        print(HEAD, flush=True)
        run_one = partial(run, records=records, against=against)
        outcomes = [run_one(scenario) for scenario in chosen if scenario in ALONE]
        with ProcessPoolExecutor(len(TOGETHER)) as pool:
            return [*outcomes, *pool.map(run_one, [scenario for scenario in chosen if scenario in TOGETHER])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"default: all of {', '.join(SCENARIOS)}")
    parser.add_argument("--against", type=Path, metavar="MUSTERD", help="another build, for `deltas` to compare with")
    arguments = parser.parse_args()
    names = arguments.names or list(SCENARIOS)
    if unknown := [name for name in names if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]}; there are {', '.join(SCENARIOS)}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    outcomes = run_all([SCENARIOS[name] for name in names], arguments.against and arguments.against.resolve())
    if points := [point for outcome in outcomes for point in outcome.points]:
        draw(points, ROOT / "build/cost.svg")
    sys.exit(any(outcome.failed for outcome in outcomes))


if __name__ == "__main__":
    main()
