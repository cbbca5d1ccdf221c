"""Three nodes under a memory cap, with churn, kills, freezes, cuts and stalled readers all at once.

`make soak` runs it for ten minutes; SOAK_SECONDS sets the time.
"""

import os
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from http.client import HTTPException

import pytest

from harness import eventually, instance
from harness.load import Cluster
from harness.memory import MIB, MemoryLimits, reply_memory, stall
from harness.renewals import LEASE, Renewals, Timeline

pytestmark = pytest.mark.release

SECONDS = int(os.environ.get("SOAK_SECONDS", "20"))
# Faults and writes then rest until the nodes agree, as a wrong write would soon be covered by the next.
ROUND = 30
LIMITS = MemoryLimits(connections=400)
FORMULA = LIMITS.most_memory(peers=2)
# Above the formula, or the cap would hide that it was passed.
CAP = FORMULA * 3 // 2
# The guard would keep instances that eviction wrongly wants.
NO_GUARD = "--eureka.server.enable-self-preservation=false"
BULK, BULK_BYTES = 200, 40_000
STALLED = 450
READS = [
    ("/eureka/apps", "Accept: application/json\r\n"),
    ("/eureka/apps", "Accept: application/xml\r\n"),
    ("/eureka/apps/delta", "Accept: application/json\r\n"),
    ("/muster/v1/instances?limit=1000", ""),
    ("/muster/v1/watch", "Accept: text/event-stream\r\n"),
]


@contextmanager
def running(jobs):
    """Each job gets a thread and an event that ends it. Yields their futures."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job, stop) for job in jobs]
        try:
            yield futures
        finally:
            stop.set()
            for future in futures:
                future.result()


class Soak:
    def __init__(self, lab, *flags):
        self.lab = lab
        self.cluster = Cluster(lab, *LIMITS.flags(), NO_GUARD, *flags, wrapper=["prlimit", f"--data={CAP}"])
        self.nodes, self.load = self.cluster.nodes, self.cluster.load
        self.load.pause = 0.02
        self.timeline = Timeline(self.nodes)
        self.renewals = Renewals(self.timeline)
        self.counts = Counter()
        self.peak = 0
        self._locks = {node: threading.Lock() for node in self.nodes}
        self._seeds = random.Random(self.load.chance.random())
        for number in range(BULK):
            self.write_bulk(self.nodes[0], number)

    def write_bulk(self, node, number):
        self.counts["large writes"] += 1
        filler = f"{self.counts['large writes']:010}" * (BULK_BYTES // 10)
        node.client.register(instance("BULK", f"bulk-{number}", lease=3600, metadata={"filler": filler})).expect(204)

    def churn(self, chance, stop):
        with suppress(OSError, HTTPException):
            self.write_bulk(chance.choice(self.nodes), chance.randrange(BULK))
        stop.wait(0.05)

    def stall_readers(self, chance, stop):
        readers = deque()
        while not stop.wait(0.04):
            path, headers = chance.choice(READS)
            with suppress(OSError):
                readers.append(stall(self.lab, chance.choice(self.nodes).client, f"GET {path}", headers))
                self.counts["stalled readers"] += 1
            if len(readers) > STALLED:
                readers.popleft().close()
        for reader in readers:
            reader.close()

    def kill(self, chance, stop):
        node = chance.choice(self.nodes)
        with self._locks[node], self.timeline.broken(self.timeline.links_of(node)):
            self.measure(node)
            self.counts["readers that killed nodes had dropped"] += int(reply_memory(node.client)["reader"])
            self.timeline.kills.append((node, time.monotonic()))
            node.kill()
            stop.wait(chance.choice([0, 0, 1, 4]))
            node.launch()
            node.wait_ready()
        self.counts["kills"] += 1
        stop.wait(chance.uniform(1, 12))

    def freeze(self, chance, stop):
        node = chance.choice(self.nodes)
        with self._locks[node], self.timeline.broken(self.timeline.links_of(node)):
            node.pause()
            stop.wait(chance.choice([0.5, 3, LEASE + 2]))
            node.resume()
        self.counts["freezes"] += 1
        stop.wait(chance.uniform(1, 12))

    def cut(self, chance, stop):
        links, (first, second, _) = self.cluster.links, chance.sample(self.nodes, 3)
        pair = [(first, second), (second, first)]
        chosen = chance.choice([self.timeline.links_of(first), pair, chance.sample(list(links), 3)])
        with self.timeline.broken(chosen):
            for ends in chosen:
                chance.choice([links[ends].cut, links[ends].blackhole])()
            stop.wait(chance.choice([2, LEASE + 4]))
            self.cluster.heal()
        self.counts["cuts"] += 1
        stop.wait(chance.uniform(1, 8))

    def repeating(self, step):
        chance = random.Random(self._seeds.random())

        def job(stop):
            while not stop.is_set():
                step(chance, stop)

        return job

    def measure(self, node):
        self.peak = max(self.peak, node.rss(peak=True))

    def storm(self, seconds, *steps):
        with self.load.running(), running([self.repeating(step) for step in steps]) as futures:
            wait(futures, seconds, FIRST_EXCEPTION)

    def check_writes(self):
        self.cluster.assert_comes_to_agree()

    def check_renewals(self):
        assert self.renewals.breaches() == []

    def check_memory(self, bound=FORMULA):
        for node in self.nodes:
            self.measure(node)
        assert self.peak <= bound, f"a node took {self.peak // MIB} MiB"

    def figures(self):
        renewals = self.renewals
        return {
            "acknowledged writes": self.load.answers,
            **self.counts,
            "heartbeats": sum(map(len, renewals.heartbeats.values())),
            "listings checked": renewals.listings,
            "absences that faults explain": len(renewals.absences),
            "peak MiB": self.peak // MIB,
            "formula MiB": FORMULA // MIB,
        }


def test_soak(lab):
    soak = Soak(lab)
    end = time.monotonic() + SECONDS
    with running(soak.renewals.jobs()):
        while (left := end - time.monotonic()) > 1:
            soak.storm(min(left, ROUND), soak.churn, soak.stall_readers, soak.kill, soak.freeze, soak.cut)
            soak.check_writes()
            soak.check_renewals()
            soak.check_memory()
            soak.counts["rounds"] += 1
    soak.check_renewals()
    print("", *(f"{value:>8} {name}" for name, value in soak.figures().items()), sep="\n")
    assert all(soak.figures()[name] for name in ("acknowledged writes", "stalled readers", "heartbeats", "kills"))
    assert soak.renewals.listings > SECONDS


def test_each_check_can_fail(lab):
    soak = Soak(lab)
    first, *_ = soak.nodes
    with running(soak.renewals.jobs()):
        eventually(lambda: all(soak.renewals.heartbeats.values()))
        soak.check_memory()
        before = soak.peak
        soak.cluster.isolate(first)  # which the timeline is not told
        soak.storm(LEASE / 2, soak.churn, soak.stall_readers)
        eventually(soak.renewals.breaches, interval=0.5)
    with pytest.raises(AssertionError, match="was missing from"):
        soak.check_renewals()
    with pytest.raises(AssertionError, match="a node took"):
        soak.check_memory(bound=before)

    soak.cluster.heal()
    soak.check_writes()
    for node in soak.nodes:
        node.kill()
        (node.directory / "state").rename(node.directory / "lost")
    for node in soak.nodes:
        node.launch()
    for node in soak.nodes:
        node.wait_ready()
    assert any("is None, not one of" in breach for breach in soak.load.breaches())
