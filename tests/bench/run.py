"""Measures Muster beside the Java server and the HTTP floor, and prints a Markdown table."""

import argparse
import resource
import tempfile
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
from rig import Rig, write_records
from table import HEAD

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        delays.starts,
        writes.heartbeats,
        writes.tls,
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
        deploys.deploys,
        deploys.live_callers,
        checks.dead_services,
        checks.checked_fleet,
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
        reads.churn,
    )
}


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

    # Under build/, since /tmp may be memory, and the state directory is to be a real disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as scratch:
        records = Path(scratch, "records")
        write_records(records)
        print(HEAD, flush=True)
        for name in names:
            with Lab(Path(tempfile.mkdtemp(dir=scratch)), "release", java_allowed=True) as lab:
                for row in SCENARIOS[name](Rig(lab, records, arguments.against and arguments.against.resolve())):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
