"""Write load that knows what was acknowledged, and a cluster whose links can be broken.

SEED repeats a run's choices, though not its timing.
"""

import itertools
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from typing import NamedTuple

from .client import Client, Reply
from .instances import Instance, instance
from .lab import Lab
from .node import Node
from .waiting import eventually

FLAGS = ("--muster.peers.probe-interval=300ms", "--logging.level.root=warn")
STATE = "--muster.state-dir=state"
WRITERS = 6
# Few enough that writes meet, and enough that a lost one is not soon covered by the next.
INSTANCES_EACH = 20


class State(NamedTuple):
    version: str | None = None
    note: str | None = None
    override: str = "UNKNOWN"

    def served(self) -> "State | None":
        return self if self.version else None


class Ledger:
    """The states that one instance may be in. A write that got no answer may or may not have happened."""

    serial = itertools.count(1)

    def __init__(self, name: str) -> None:
        self.name = name
        self.possible = {State()}
        self.written_at = 0.0

    def choose(
        self, chance: random.Random, client: Client, edits: bool
    ) -> tuple[Callable[[], Reply], dict[str, str | None], list[int]]:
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

    def write(self, chance: random.Random, client: Client, edits: bool) -> bool:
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
    def __init__(self, nodes: Sequence[Node]) -> None:
        seed = int(os.environ.get("SEED") or random.getrandbits(32))
        print(f"SEED={seed}")
        self.chance = random.Random(seed)
        self.nodes = nodes
        self.ledgers = [Ledger(f"load-{number}") for number in range(WRITERS * INSTANCES_EACH)]
        self.answers = 0
        #: Seconds for which each writer rests between writes.
        self.pause = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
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

    def go_on(self, most: int) -> None:
        """Until a random number of further writes has been answered."""
        goal = self.answers + self.chance.randrange(most // 4, most)
        eventually(lambda: self.answers >= goal, interval=0.002)

    def breaches(self) -> list[str]:
        listings = (node.client.instances(path="/eureka/vips/load") for node in self.nodes)
        first, *others = ({name: state_of(each) for name, each in listing.items()} for listing in listings)
        return [f"nodes differ on {set(first.items()) ^ set(other.items())}" for other in others if other != first] + [
            f"{ledger.name} is {first.get(ledger.name)}, not one of {ledger.possible}"
            for ledger in self.ledgers
            if first.get(ledger.name) not in {state.served() for state in ledger.possible}
        ]

    def _write(self, ledgers: list[Ledger], chance: random.Random, stop: threading.Event) -> None:
        # An edit of a document that a peer has since replaced is rightly lost, so only a lone node gets them.
        lone = len(self.nodes) == 1
        while not stop.wait(self.pause):
            if chance.choice(ledgers).write(chance, chance.choice(self.nodes).client, edits=lone):
                self.answers += 1
            elif lone:
                return


def state_of(document: Instance) -> State:
    metadata = document["metadata"]
    return State(metadata["version"], metadata.get("note"), document["overriddenStatus"])


class Cluster:
    """Three nodes, with a proxy on each way between two of them."""

    def __init__(self, lab: Lab, *flags: str, wrapper: Sequence[str] = ()) -> None:
        self.nodes = [lab.node(STATE, *FLAGS, *flags, start=False) for _ in range(3)]
        self.links = {(a, b): lab.proxy(b) for a, b in itertools.permutations(self.nodes, 2)}
        for node in self.nodes:
            node.command = [*wrapper, *node.command]
            node.peers = [link.service_url for (caller, _), link in self.links.items() if caller is node]
            node.launch()
        for node in self.nodes:
            node.wait_ready()
        self.load = Load(self.nodes)

    def crash(self, victims: Sequence[Node]) -> None:
        for node in victims:
            node.kill()
        self.load.go_on(100)
        for node in victims:
            node.launch()
        for node in victims:
            node.wait_ready()

    def pause(self, node: Node) -> None:
        node.pause()
        time.sleep(self.load.chance.uniform(0.1, 0.6))
        node.resume()

    def isolate(self, node: Node) -> None:
        for ends, link in self.links.items():
            if node in ends:
                link.cut()

    def break_some_links(self) -> None:
        for link in self.load.chance.sample(list(self.links.values()), 4):
            self.load.chance.choice([link.cut, link.blackhole])()

    def heal(self) -> None:
        for link in self.links.values():
            link.heal()

    def assert_comes_to_agree(self) -> None:
        def no_breach() -> bool:
            assert self.load.breaches() == []
            return True

        eventually(no_breach, interval=0.2)
