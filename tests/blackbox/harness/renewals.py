"""Instances that renew through faults, and a check that no node drops one whose heartbeats it could have learnt of."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPException
from typing import NamedTuple

from .instances import id_of, instance
from .node import Node

LEASE, INTERVAL = 10, 1
# Seconds for which a way between two nodes must work before news has surely passed.
TRANSIT = 3
# A node that has to ask for renewals does so only once they are overdue, so what it knows is up to this much older.
LAG = 3

Link = tuple[Node, Node]  # the caller and the called


class Span(NamedTuple):
    """A request that a node answered."""

    node: Node
    sent: float
    answered: float


class Timeline:
    """Which links worked when. A node that is dead or frozen breaks all of its own."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.kills = []
        self._faults = Counter(dict.fromkeys(itertools.permutations(nodes, 2), 0))
        self._working = [(0.0, set(self._faults))]
        self._lock = threading.Lock()

    def links_of(self, node: Node) -> list[Link]:
        return [ends for ends in self._faults if node in ends]

    @contextmanager
    def broken(self, links: Sequence[Link]) -> Iterator[None]:
        self._change(links, 1)
        yield
        self._change(links, -1)

    def could_learn(self, node: Node, heartbeat: Span, by: float) -> bool:
        """Directly in either direction, or by asking a third node."""
        home = heartbeat.node
        forgotten = min((at for victim, at in self.kills if victim is home and at > heartbeat.sent), default=by)
        for start in [heartbeat.answered, *(at for at, _ in self._working if at > heartbeat.answered)]:
            if start + TRANSIT <= min(by, forgotten):
                links = self._working_throughout(start, start + TRANSIT)
                informed = {other for ends in links if home in ends for other in ends}
                if node in informed or any((node, other) in links for other in informed):
                    return True
        return False

    def _working_throughout(self, start: float, end: float) -> set[Link]:
        at_start = [links for at, links in self._working if at <= start][-1]
        return at_start.intersection(*(links for at, links in self._working if start < at <= end))

    def _change(self, links: Sequence[Link], step: int) -> None:
        with self._lock:
            self._faults.update(dict.fromkeys(links, step))
            self._working.append((time.monotonic(), {ends for ends, count in self._faults.items() if count == 0}))


class Renewals:
    def __init__(self, timeline: Timeline, count: int = 12) -> None:
        self.timeline = timeline
        self.documents = [instance("BEAT", f"beat-{number}", lease=LEASE, renewal=INTERVAL) for number in range(count)]
        self.heartbeats = {id_of(each): [] for each in self.documents}
        self.absences = []
        self.listings = 0

    def jobs(self) -> list[Callable[[threading.Event], None]]:
        """Functions for a thread each, which run until the event that they are given is set."""
        renewers = [lambda stop, number=number: self._renew(number, stop) for number in range(len(self.documents))]
        return [*renewers, *(lambda stop, node=node: self._watch(node, stop) for node in self.timeline.nodes)]

    def breaches(self) -> list[str]:
        return [
            f"{name} was missing from {listing.node.name}, {listing.answered - heartbeat.sent:.1f} s after a heartbeat "
            f"on {heartbeat.node.name}"
            for name, listing in list(self.absences)
            for heartbeat in self.heartbeats[name]
            if self._binds(heartbeat, listing)
        ]

    def _binds(self, heartbeat: Span, listing: Span) -> bool:
        age = listing.answered - heartbeat.sent
        if heartbeat.node is listing.node:
            return heartbeat.answered < listing.sent and age < LEASE
        return 0 < age < LEASE - LAG and self.timeline.could_learn(listing.node, heartbeat, listing.sent)

    def _renew(self, number: int, stop: threading.Event) -> None:
        """Every other instance turns to the next node after a failure. The rest know only one."""
        document, nodes = self.documents[number], self.timeline.nodes
        clients = {node: node.client.using(timeout=2) for node in nodes}
        at = number
        while not stop.wait(INTERVAL):
            node, sent = nodes[at % len(nodes)], time.monotonic()
            try:
                if clients[node].heartbeat(document).status != 200:
                    clients[node].register(document).expect(204)
                self.heartbeats[id_of(document)].append(Span(node, sent, time.monotonic()))
            except (OSError, HTTPException):
                at += number % 2
        for client in clients.values():
            client.close()

    def _watch(self, node: Node, stop: threading.Event) -> None:
        while not stop.wait(0.1):
            with suppress(OSError, HTTPException):
                sent, reply = time.monotonic(), node.client.get("/eureka/vips/beat")
                if reply.status != 503:
                    listing = Span(node, sent, time.monotonic())
                    applications = reply.expect(200).json()["applications"]["application"]
                    listed = {id_of(each) for application in applications for each in application["instance"]}
                    self.absences += [(name, listing) for name in self.heartbeats.keys() - listed]
                    self.listings += 1
