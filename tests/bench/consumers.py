"""Consul's API beside the real Consul, and how soon Traefik and Envoy follow a drain."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from consul_server import Consul
from harness import Instance, Node
from harness.consumers import ADMIN, CONSUL, ENVOY, READER, Gateway, backend, envoy, traefik
from rig import PER_APPLICATION, Rig, document
from table import Row
from writes import ROUNDS, filled, interleaved

COUNT = 10_000
CHANGES = 10
DRAINS = 10
#: A gateway that has not used an instance for this long has let go of it. It is longer than Traefik's default throttle.
QUIET = 2.5


@contextmanager
def churning(set_passing: Callable[[Instance, bool], object]) -> Iterator[None]:
    """Drains or restores an instance CHANGES times a second, going from application to application."""
    ended = threading.Event()

    def change() -> None:
        for number in itertools.count(0, PER_APPLICATION):
            for passing in (False, True):
                ended.wait(1 / CHANGES)
                set_passing(document(number % COUNT), passing)
            if ended.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        try:
            yield
        finally:
            ended.set()
        changing.result()


def consul(rig: Rig) -> Iterator[Row]:
    (node,), _ = filled(rig, [rig.muster(CONSUL)], COUNT)
    real = Consul(rig.lab)
    real.fill(COUNT)

    def set_passing(instance: Instance, passing: bool) -> None:
        node.client.set_override(instance, "UP" if passing else "OUT_OF_SERVICE").expect(200)

    cpu: dict[str, list[float]] = {node.name: [], real.name: []}
    for _ in range(ROUNDS):
        for server, change in ((node, set_passing), (real, real.set_passing)):
            assert len(server.client.get_json("/v1/health/service/service-0499?passing")) == PER_APPLICATION
            with churning(change):
                cpu[server.name].append(rig.loop([server], "consul", COUNT, seconds=2).cpu_micros)
    yield Row("`health/service/NAME`, CPU", " µs", cpu[node.name], "Consul", cpu[real.name], most=0.2, relative=True)
    own, other = ([server.rss() / 1e6] for server in (node, real))
    yield Row("… RSS afterwards", " MB", own, "Consul", other, most=0.2, relative=True)


def time_drain(node: Node, gateway: Gateway, drained: Instance, other: Instance) -> float:
    """From sending the drain until the end of the last request that the instance answered, in milliseconds."""
    node.client.set_override(drained, "UP").expect(200)
    gateway.wait_reaching_only(drained, other)
    with ThreadPoolExecutor(1) as pool:
        began = last = time.monotonic()
        draining = pool.submit(node.client.set_override, drained, "OUT_OF_SERVICE")
        while time.monotonic() - last < QUIET:
            answered_by = gateway.call()
            assert answered_by, "a request failed"
            last = time.monotonic() if answered_by == drained["instanceId"] else last
            time.sleep(0.002)
    draining.result().expect(200)
    return 1000 * (last - began)


def gateways(rig: Rig) -> Iterator[Row]:
    for count in (200, COUNT):
        yield from gateway_rows(rig, count)


def gateway_rows(rig: Rig, count: int) -> Iterator[Row]:
    (node,), _ = filled(rig, [rig.muster(CONSUL, ENVOY)], count)
    node.flags += READER
    node.client = node.client.using(login=ADMIN)
    node.restart()
    pair = [backend(rig.lab) | {"leaseInfo": document(0)["leaseInfo"]} for _ in range(2)]
    for each in pair:
        node.client.register(each).expect(204)
    for name, start in (("Traefik", traefik), ("Envoy", envoy)):
        gateway = start(rig.lab, node)
        times = [time_drain(node, gateway, *pair) for _ in range(DRAINS)]
        gateway.close()
        yield Row(f"A drain among {count:,}, until {name} stops sending", " ms", times, most=500)


def heartbeats_with_consumers(rig: Rig) -> Iterator[Row]:
    """The target is no change, within the 5% by which two equal nodes can differ."""
    subjects = {
        "on": filled(rig, [rig.muster(CONSUL, ENVOY, f"--muster.dns.port={rig.lab.port()}")], COUNT),
        "off": filled(rig, [rig.muster()], COUNT),
    }
    on, off = ([each.cpu_micros for each in loops] for loops in interleaved(rig, "heartbeat", subjects).values())
    yield Row("Heartbeat CPU with DNS, Consul and Envoy on", " µs", on, "all off", off, most=1.05, relative=True)
