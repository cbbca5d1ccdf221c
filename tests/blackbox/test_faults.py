"""Crashes, pauses and partitions under write load: what is served must be what was acknowledged.

SEED repeats a run's choices, though not its timing.
"""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from typing import NamedTuple

import pytest

from harness import eventually, instance

FLAGS = ("--muster.peers.probe-interval=300ms", "--logging.level.root=warn")
STATE = "--muster.state-dir=state"
WRITERS = 6
# Few enough that writes meet, and enough that a lost one is not soon covered by the next.
INSTANCES_EACH = 20


class State(NamedTuple):
    version: str | None = None
    note: str | None = None
    override: str = "UNKNOWN"

    def served(self):
        return self if self.version else None


class Ledger:
    """The states that one instance may be in. A write that got no answer may or may not have happened."""

    serial = itertools.count(1)

    def __init__(self, name):
        self.name = name
        self.possible = {State()}
        self.written_at = 0.0

    def choose(self, chance, client, edits):
        """A request, what it does, and the statuses that say that it has."""
        number = str(next(self.serial))
        document = instance("LOAD", self.name, lease=3600, metadata={"version": number}, lastDirtyTimestamp=number)
        status = chance.choice(["DOWN", "OUT_OF_SERVICE", "STARTING"])
        register = (lambda: client.register(document), {"version": number, "note": None}, [204])
        choices = [
            register,
            register,
            (lambda: client.cancel(document), State()._asdict(), [200, 404]),
            (lambda: client.set_override(document, status), {"override": status}, [200]),
            (lambda: client.delete_override(document), {"override": "UNKNOWN"}, [200]),
        ]
        edit = (lambda: client.set_metadata(document, {"note": number}), {"note": number}, [200])
        return chance.choice([*choices, edit] if edits else choices)

    def write(self, chance, client, edits):
        """Tells whether it was answered."""
        request, effect, done = self.choose(chance, client, edits)
        after = {state._replace(**effect) for state in self.possible}
        # Nodes order writes by the millisecond.
        time.sleep(max(0.0, self.written_at + 0.005 - time.monotonic()))
        try:
            status = request().status
        except (OSError, HTTPException):
            self.possible |= after
            return False
        finally:
            self.written_at = time.monotonic()
        assert status in (*done, 404)
        if status in done:
            self.possible = after
        return True


class Load:
    def __init__(self, nodes):
        seed = int(os.environ.get("SEED") or random.getrandbits(32))
        print(f"SEED={seed}")
        self.chance = random.Random(seed)
        self.nodes = nodes
        self.ledgers = [Ledger(f"load-{number}") for number in range(WRITERS * INSTANCES_EACH)]
        self.answers = 0

    @contextmanager
    def running(self):
        stop = threading.Event()
        with ThreadPoolExecutor(WRITERS) as pool:
            writers = [
                pool.submit(self._write, self.ledgers[first::WRITERS], random.Random(self.chance.random()), stop)
                for first in range(WRITERS)
            ]
            try:
                yield
            finally:
                stop.set()
                for writer in writers:
                    writer.result()

    def go_on(self, most):
        """Until a random number of further writes has been answered."""
        target = self.answers + self.chance.randrange(most // 4, most)
        eventually(lambda: self.answers >= target, interval=0.002)

    def breaches(self):
        first, *others = ({name: state_of(each) for name, each in n.client.instances().items()} for n in self.nodes)
        return [f"nodes differ on {set(first.items()) ^ set(other.items())}" for other in others if other != first] + [
            f"{ledger.name} is {first.get(ledger.name)}, not one of {ledger.possible}"
            for ledger in self.ledgers
            if first.get(ledger.name) not in {state.served() for state in ledger.possible}
        ]

    def _write(self, ledgers, chance, stop):
        # An edit of a document that a peer has since replaced is rightly lost, so only a lone node gets them.
        lone = len(self.nodes) == 1
        while not stop.is_set():
            if chance.choice(ledgers).write(chance, chance.choice(self.nodes).client, edits=lone):
                self.answers += 1
            elif lone:
                return


def state_of(document):
    metadata = document["metadata"]
    return State(metadata["version"], metadata.get("note"), document["overriddenStatus"])


def crash_under_load(load):
    (node,) = load.nodes
    with load.running():
        load.go_on(200)
        node.kill()
    node.start()


class Cluster:
    """Three nodes, with a proxy on each way between two of them."""

    def __init__(self, lab):
        self.nodes = [lab.node(STATE, *FLAGS, start=False) for _ in range(3)]
        self.links = {(a, b): lab.proxy(b) for a, b in itertools.permutations(self.nodes, 2)}
        for node in self.nodes:
            node.peers = [link.service_url for (source, _), link in self.links.items() if source is node]
            node.launch()
        for node in self.nodes:
            node.wait_ready()
        self.load = Load(self.nodes)

    def crash(self, victims):
        for node in victims:
            node.kill()
        self.load.go_on(100)
        for node in victims:
            node.launch()
        for node in victims:
            node.wait_ready()

    def pause(self, node):
        node.pause()
        time.sleep(self.load.chance.uniform(0.1, 0.6))
        node.resume()

    def isolate(self, node):
        for ends, link in self.links.items():
            if node in ends:
                link.cut()

    def break_some_links(self):
        for link in self.load.chance.sample(list(self.links.values()), 4):
            self.load.chance.choice([link.cut, link.blackhole])()

    def heal(self):
        for link in self.links.values():
            link.heal()

    def assert_comes_to_agree(self):
        def no_breach():
            assert self.load.breaches() == []
            return True

        eventually(no_breach, interval=0.2)


@pytest.mark.threaded
def test_a_lone_node_keeps_all_that_it_acknowledged_through_crashes(lab):
    load = Load([lab.node(STATE, *FLAGS)])
    for _ in range(12):
        crash_under_load(load)
        assert load.breaches() == []


def test_the_checker_finds_what_a_node_without_a_state_directory_loses(lab):
    load = Load([lab.node(*FLAGS)])
    crash_under_load(load)
    assert any("is None, not one of" in breach for breach in load.breaches())


def test_nodes_differ_while_they_are_apart_and_agree_once_they_are_not(lab):
    cluster = Cluster(lab)
    cluster.isolate(cluster.nodes[0])
    with cluster.load.running():
        cluster.load.go_on(600)
    breaches = "\n".join(cluster.load.breaches())
    assert "nodes differ" in breaches
    assert "not one of" in breaches
    # What they had queued for each other is lost, so only the disks and repair can mend it.
    for node in cluster.nodes:
        node.kill()
    cluster.heal()
    for node in cluster.nodes:
        node.start()
    cluster.assert_comes_to_agree()


@pytest.mark.threaded
def test_a_cluster_keeps_all_that_it_acknowledged_through_crashes_pauses_and_partitions(lab):
    cluster = Cluster(lab)
    load, nodes = cluster.load, cluster.nodes
    faults = [
        lambda: cluster.crash(load.chance.sample(nodes, 1)),
        lambda: cluster.crash(load.chance.sample(nodes, 2)),
        lambda: cluster.pause(load.chance.choice(nodes)),
        lambda: cluster.isolate(load.chance.choice(nodes)),
        cluster.break_some_links,
    ]
    for _ in range(3):
        with load.running():
            for fault in load.chance.sample(faults, len(faults)):
                load.go_on(100)
                fault()
            load.go_on(100)
        cluster.heal()
        cluster.assert_comes_to_agree()
