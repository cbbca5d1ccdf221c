"""Health checks at their default settings, on three nodes."""

import dataclasses
import json
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import Client, Node, eventually, services, throughout, traffic
from harness.ports import LOOPBACK
from harness.recipes import Systemd
from harness.traffic import Orders, Traffic
from rig import Rig, cpu_seconds, document, metric
from table import Row

CHECKS = ("--muster.health.networks=127.0.0.1", "--muster.health.checks.services.apps=*")
INTERVAL = 5
KILLS = 3
#: A default caller's poll and cache, and a little more.
CALLER_TIME = 70
#: After an instance has been DOWN, a 503 from its actuator starts no verdict for this long.
ECHO_TIME = 38
FLEET = 10_000
ROUNDS = 10
ROUND_SECONDS = 60


def cluster(rig: Rig, *flags: str) -> list[Node]:
    return rig.lab.join(*(rig.muster(*flags, start=False) for _ in range(3)))


def until_served(nodes: Sequence[Node], service: Orders, status: str, since: float) -> float:
    for node in nodes:
        eventually(lambda node=node: (node.client.lookup(service.instance) or {}).get("status") == status, 300, 0.002)
    return time.monotonic() - since


def wait_a_random_part_of_an_interval(nodes: Sequence[Node], service: Orders, after: float = 2 * INTERVAL) -> None:
    """By default after two probes, so that the connection is there."""
    seconds = after + INTERVAL * random.random()
    throughout(lambda: nodes[0].client.lookup(service.instance)["status"] == "UP", seconds, interval=0.1)


def until_last_failure(requests: Traffic, since: float) -> float:
    return max((call.sent - since for call in requests.failures(since)), default=0)


def dead_services(rig: Rig) -> Iterator[Row]:
    nodes = cluster(rig, *CHECKS)
    urls = [node.service_url for node in nodes]
    victim, _ = instances = [Orders(rig.lab, urls[0], Systemd(rig.lab, urls, host)) for host in ("app1", "app2")]
    callers = traffic.caller(rig.lab, urls[1] + "only/orders/live/", services.LIVE), traffic.caller(rig.lab, urls[2])
    live, default = Traffic(rig.lab, callers[:1], instances, 0.01), Traffic(rig.lab, callers[1:], instances, 0.1)
    served, live_stops, default_stops = [], [], []
    for _ in range(KILLS):
        wait_a_random_part_of_an_interval(nodes, victim)
        began = time.monotonic()
        victim.kill()
        served.append(until_served(nodes, victim, "DOWN", began))
        throughout(lambda: all(each.running for each in callers), CALLER_TIME, interval=1)
        live_stops.append(until_last_failure(live, began))
        default_stops.append(until_last_failure(default, began))
        victim.begin()
        default.wait_reaching(victim)
    live.end()
    default.end()
    yield Row("`kill -9`, until every node serves DOWN", " s", served, most=0.1)
    yield Row("… until a live caller stops sending", " s", live_stops, most=0.5)
    yield Row("… until a default caller stops", " s", default_stops, most=66)

    own = Client(victim.port)
    sickness = lambda: own.request("PUT", "/sick/true", ""), lambda: own.request("PUT", "/sick/false", "")
    for work, (begin, end), well_for, most in [
        ("Sick, until every node serves DOWN", sickness, ECHO_TIME, 17),
        ("… if it was DOWN until 10 to 15 s before", sickness, 2 * INTERVAL, None),
        ("Frozen, until every node serves DOWN", (victim.pause, victim.resume), 2 * INTERVAL, 17),
    ]:
        times = []
        for _ in range(2):
            wait_a_random_part_of_an_interval(nodes, victim, well_for)
            began = time.monotonic()
            begin()
            times.append(until_served(nodes, victim, "DOWN", began))
            end()
            until_served(nodes, victim, "UP", began)
        yield Row(work, " s", times, most=most)


def checked_fleet(rig: Rig) -> Iterator[Row]:
    """One server stands for all the services. The same nodes without checks get the same heartbeats meanwhile."""
    url = f"http://{LOOPBACK}:{rig.floor(1).port}/actuator/health"
    rig = dataclasses.replace(rig, records=rig.lab.directory / "checked-records")
    with rig.records.open("w") as file:
        for each in (document(number) | {"ipAddr": LOOPBACK, "healthCheckUrl": url} for number in range(FLEET)):
            file.write(f"{each['app']}\t{each['instanceId']}\t{json.dumps({'instance': each})}\n")
    checked, _ = clusters = cluster(rig, *CHECKS), cluster(rig)
    for nodes in clusters:
        rig.prepare(nodes[0], fill=FLEET)
    eventually(lambda: all(metric(node, 'muster_check_instances{state="passing"}') == FLEET for node in checked))

    def one_round(nodes: Sequence[Node]) -> tuple[float, float]:
        before = cpu_seconds(nodes)
        load = rig.load(nodes[0], live=FLEET, heartbeats=FLEET / 30, seconds=ROUND_SECONDS, timeout=10)
        assert load.total("errors") == 0
        return (cpu_seconds(nodes) - before) / ROUND_SECONDS, load.kinds["heartbeat"]["p99_ms"]

    with ThreadPoolExecutor() as pool:
        rounds = [list(pool.map(one_round, clusters)) for _ in range(ROUNDS)]
    (cores, p99), (plain_cores, plain_p99) = (zip(*each, strict=True) for each in zip(*rounds, strict=True))
    memory, plain_memory = ([sum(node.rss() for node in nodes) / 1e6] for nodes in clusters)
    probes = sum(metric(node, 'muster_check_probes_total{result="passed"}') for node in checked)
    assert probes >= 0.98 * FLEET * ROUNDS * ROUND_SECONDS / INTERVAL, f"only {probes} probes passed"
    verdicts = sum(node.log().count("health check") for node in checked)
    yield Row(
        f"{FLEET:,} instances checked every 5 s: CPU of all nodes", " cores", cores, "no checks", plain_cores, 0.15
    )
    yield Row("… RSS of all nodes", " MB", memory, "no checks", plain_memory, most=100)
    yield Row("… heartbeat p99", " ms", p99, "no checks", plain_p99, most=1.5, relative=True)
    yield Row("… false DOWNs in ten minutes", "", [verdicts], most=0)
