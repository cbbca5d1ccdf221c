"""How long each lock is held for a request, which bounds the rate on any number of cores."""

import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator

from harness import Server, throughout
from rig import TOOLS, Rig
from table import Row

SIZE = 100_000
RETENTION = 10
SECONDS = 3
#: Less is noise.
LEAST_NANOS = 20


def nanos_by_lock(node: Server) -> Counter[str]:
    """A lock is named after the area that takes it, or in `base` the file. Of each name, the busiest counts."""
    slots = [slot for slot in struct.iter_unpack("6Q", (node.directory / "locks").read_bytes()) if slot[3]]
    sites = [hex(site - 1) for _, _, site, *_ in slots]
    places = subprocess.check_output(["addr2line", "-e", f"/proc/{node.pid}/exe", *sites], text=True).splitlines()
    names, nanos = {}, Counter()
    for (_, mutex, _, _, held, _), place in zip(slots, places, strict=True):
        nanos[mutex] += held
        # threads.c takes locks for others.
        if found := re.search(r"src/(?:base/(?!threads)(\w+)|(?!base)(\w+)/)", place):
            names.setdefault(mutex, found[1] or found[2])
    return Counter({names[mutex]: held for mutex, held in reversed(nanos.most_common()) if mutex in names})


def locks(rig: Rig) -> Iterator[Row]:
    """With one peer, and less what an idle node holds. A time includes the timing of any lock that is taken inside."""
    retention = f"--eureka.server.retention-time-in-m-s-in-delta-queue={RETENTION}000"
    timed = {"LD_PRELOAD": str(TOOLS / "lock_timer.so"), "LOCK_TIMES": "locks"}
    node, _ = rig.lab.join(rig.muster(retention, start=False, env=timed), rig.muster(start=False))
    rig.prepare(node, fill=SIZE)
    throughout(lambda: node.running, RETENTION + 5, 1)
    before = nanos_by_lock(node)
    throughout(lambda: node.running, SECONDS, 1)
    idle = nanos_by_lock(node) - before
    for work, traffic in [
        ("heartbeat", {"heartbeats": 10_000}),
        ("delta", {"deltas": 10_000, "cookies": 10_000}),
        ("scoped delta", {"deltas": 10_000, "only": 5}),
    ]:
        rig.prepare(node, live=SIZE, seconds=2, **traffic)
        before = nanos_by_lock(node)
        load = rig.load(node, live=SIZE, seconds=SECONDS, **traffic)
        assert load.total("errors") == 0, load.kinds
        for name, nanos in (nanos_by_lock(node) - before - idle).most_common():
            if (each := nanos / load.total("count")) >= LEAST_NANOS:
                yield Row(
                    f"Lock of `{name}` for a {work}; saturated at {1e3 / each:.2g} million a second", " ns", [each]
                )
