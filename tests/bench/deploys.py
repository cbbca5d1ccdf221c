"""Rolling restarts behind real Spring callers, with all of Spring's default timings."""

import dataclasses
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import Server, eventually, services, throughout, traffic
from harness.recipes import Kubernetes, Recipe, Result, Systemd
from harness.traffic import Orders, Traffic
from rig import Rig
from table import Row

HOSTS = ("app1", "app2")
ALLOWANCE = 35
#: A node knows all its callers after 2.5 intervals.
SETTLING = 76
DRAINS = 10


class FixedWait(Recipe):
    """The custom without Muster: drain, and wait for one poll."""

    def __init__(self, server: Server, host: str) -> None:
        self.env = {"EUREKA_INSTANCE_INSTANCEID": host}
        self._client = server.client

    def at_start(self) -> None:
        pass

    def before_stop(self) -> Result:
        self._client.set_override({"app": "ORDERS", "instanceId": self.instance_id}, "OUT_OF_SERVICE").expect(200)
        time.sleep(30)
        return Result([], 0)


@dataclasses.dataclass
class Rollout:
    """The lists have a figure for each instance, in seconds."""

    failures: int = 0
    #: From the signal to stop until the last request that failed, summed.
    misdirected: float = 0
    waits: list[float] = dataclasses.field(default_factory=list)
    #: From the last request that reached the instance until the end of the wait.
    margins: list[float] = dataclasses.field(default_factory=list)


def roll(
    requests: Traffic, instances: Sequence[Orders], then: Sequence[Recipe], wait_up: Callable[[], object]
) -> Rollout:
    """Stops each instance by the recipe that started it, and starts it by one of `then`."""
    rollout = Rollout()
    for each, recipe in zip(instances, then, strict=True):
        began = time.monotonic()
        safe_at = each.wait_until_safe()
        each.stop()
        rollout.waits.append(safe_at - began)
        rollout.margins.append(safe_at - requests.last_reached(each))
        each.recipe = recipe
        each.begin()
        wait_up()
        failures = requests.failures(began)
        rollout.failures += len(failures)
        rollout.misdirected += max((call.sent - safe_at for call in failures), default=0)
    for each in instances:
        requests.wait_reaching(each)
    return rollout


def start_shop(
    rig: Rig, servers: Sequence[Server], recipes: Sequence[Recipe], segments: str = "", *flags: str, pause: float = 0.1
) -> tuple[Traffic, list[Orders]]:
    """The two callers use different nodes, if there are several."""
    began = time.monotonic()
    instances = [Orders(rig.lab, servers[0].service_url, recipe) for recipe in recipes]
    urls = [server.service_url + segments for server in servers]
    callers = [traffic.caller(rig.lab, urls[len(urls) // 2], *flags), traffic.gateway(rig.lab, urls[-1], *flags)]
    requests = Traffic(rig.lab, callers, instances, pause)
    throughout(lambda: not requests.failures(), SETTLING - (time.monotonic() - began), interval=1)
    return requests, instances


def on_muster(rig: Rig) -> list[Rollout]:
    nodes = rig.lab.join(*(rig.muster(start=False) for _ in range(3)))
    urls = [node.service_url for node in nodes]
    systemd, kubernetes = ([kind(rig.lab, urls, host) for host in HOSTS] for kind in (Systemd, Kubernetes))
    fixed = [FixedWait(nodes[0], host) for host in HOSTS]
    shop = start_shop(rig, nodes, systemd)
    return [roll(*shop, then, systemd[0].wait_until_up) for then in (kubernetes, fixed, fixed)]


def on_java(rig: Rig) -> list[Rollout]:
    server = rig.java()
    fixed = [FixedWait(server, host) for host in HOSTS]
    requests, instances = start_shop(rig, [server], fixed)

    def wait_up() -> None:
        eventually(
            lambda: all((server.client.lookup(each.instance) or {}).get("status") == "UP" for each in instances), 180
        )

    return [roll(requests, instances, fixed, wait_up) for _ in range(2)]


def deploys(rig: Rig) -> Iterator[Row]:
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(subject, rig) for subject in (on_muster, on_java)]
    (*safe, fixed), java = (run.result() for run in runs)
    failures, misdirected = ([getattr(each, name) for each in java] for name in ("failures", "misdirected"))
    for work, own, most in [
        ("by the systemd recipe", safe[0], 0),
        ("by the Kubernetes recipe", safe[1], 0),
        ("with a wait of 30 s", fixed, None),
    ]:
        yield Row(f"Rolling restart {work}: failed requests", "", [own.failures], "Java, 30 s", failures, most)
        yield Row("… misdirected traffic", " s", [own.misdirected], "Java, 30 s", misdirected, most)
    margins = [margin for each in safe for margin in each.margins]
    yield Row("Default callers: drain until safe", " s", [wait for each in safe for wait in each.waits])
    yield Row("… safe after the last request, at the soonest", " s", [min(margins)], least=0)
    yield Row("… at the latest", " s", [max(margins)], most=ALLOWANCE)


def live_callers(rig: Rig) -> Iterator[Row]:
    nodes = rig.lab.join(*(rig.muster(start=False) for _ in range(3)))
    recipes = [Systemd(rig.lab, [node.service_url for node in nodes], host) for host in HOSTS]
    requests, (drained, _) = start_shop(rig, nodes, recipes, "only/orders/live/", services.LIVE, pause=0.01)
    stops, waits, margins = [], [], []
    for _ in range(DRAINS):
        # A caller pauses for a second after each change, and only then is held again.
        throughout(lambda: not requests.failures(), random.uniform(2, 3), interval=0.5)
        began = time.monotonic()
        safe_at = drained.wait_until_safe()
        throughout(lambda: not requests.failures(), 2, interval=0.5)
        stops.append(requests.last_reached(drained) - began)
        waits.append(safe_at - began)
        margins.append(waits[-1] - stops[-1])
        nodes[0].client.delete_override(drained.instance).expect(200)
        requests.wait_reaching(drained)
    yield Row("Live callers: drain until traffic stops", " s", stops, most=0.3)
    yield Row("… drain until safe", " s", waits)
    yield Row("… safe after the last request, at the soonest", " s", [min(margins)], least=0)
