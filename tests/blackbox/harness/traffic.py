"""Real Spring services behind real Spring callers, and steady requests through them."""

import dataclasses
import threading
import time
from collections.abc import Sequence
from http.client import HTTPException

from .client import Client
from .java import START_TIMEOUT
from .lab import Lab
from .recipes import Recipe
from .server import as_flags
from .services import Service, spring_settings
from .waiting import eventually

_ROUTES_FROM_EUREKA = {
    "spring.cloud.gateway.server.webflux.discovery.locator.enabled": "true",
    "spring.cloud.gateway.server.webflux.discovery.locator.lower-case-service-id": "true",
}


class Orders(Service):
    """An instance that is started and stopped by a recipe. It calls nothing, so it does not fetch the registry."""

    def __init__(self, lab: Lab, url: str, recipe: Recipe) -> None:
        super().__init__(lab, "orders", "orders")
        settings = spring_settings(self, url) | {"eureka.client.fetch-registry": "false"}
        self.command = [*lab.java_command("client"), *as_flags(settings)]
        self.recipe = recipe
        self.begin()

    def begin(self) -> None:
        """Does not wait."""
        self.env = self.recipe.env
        self.instance["instanceId"] = self.recipe.instance_id
        self.recipe.at_start()
        self.launch()

    def wait_until_safe(self) -> float:
        """Runs the recipe's hook before a stop, and tells when that returned."""
        result = self.recipe.before_stop()
        assert result.returncode == 0, result.stderr
        return time.monotonic()


def caller(lab: Lab, url: str, *flags: str) -> Service:
    """Calls through Spring Cloud LoadBalancer, without retries."""
    service = Service(lab, "caller", "shop")
    return service.start([*lab.java_command("client"), *as_flags(spring_settings(service, url)), *flags])


def gateway(lab: Lab, url: str, *flags: str) -> Service:
    service = Service(lab, "gateway", "gateway")
    settings = spring_settings(service, url) | _ROUTES_FROM_EUREKA
    return service.start([*lab.java_command("gateway"), *as_flags(settings), *flags])


@dataclasses.dataclass(frozen=True)
class Call:
    caller: str
    sent: float
    #: The port of the instance that answered, or None and what went wrong.
    port: int | None
    error: str = ""


class Traffic:
    """Sends a request to ORDERS through each caller, `pause` seconds after its last, until the test ends.

    It begins once every caller has reached every instance, and from then on records all calls.
    """

    def __init__(self, lab: Lab, callers: Sequence[Service], instances: Sequence[Service], pause: float = 0.05) -> None:
        self.calls: list[Call] = []
        self._names = {each.name for each in callers}
        self._ended = threading.Event()
        for each in callers:
            each.wait_started()
        self._threads = [threading.Thread(target=self._send, args=(each, pause)) for each in callers]
        for thread in self._threads:
            thread.start()
        lab.callback(self.end)
        self._began = max(self.wait_reaching(each) for each in instances)

    def wait_reaching(self, instance: Service) -> float:
        """Until a request that is sent from now on has reached it through each caller. Tells when that was."""
        start = len(self.calls), time.monotonic()

        def all_callers_reach_it() -> bool:
            later = self.calls[start[0] :]
            return {call.caller for call in later if call.port == instance.port and call.sent > start[1]} == self._names

        eventually(all_callers_reach_it, START_TIMEOUT, interval=0.2)
        return time.monotonic()

    def failures(self, since: float = 0) -> list[Call]:
        return [call for call in self.calls if call.port is None and call.sent > max(since, self._began)]

    def last_reached(self, instance: Service) -> float:
        """When the last request that it answered was sent."""
        return max(call.sent for call in self.calls if call.port == instance.port)

    def end(self) -> None:
        self._ended.set()
        for thread in self._threads:
            thread.join()

    def _send(self, through: Service, pause: float) -> None:
        client = Client(through.port)
        while not self._ended.wait(pause):
            sent = time.monotonic()
            try:
                port = int(client.get("/orders/port", None).expect(200).text)
                self.calls.append(Call(through.name, sent, port))
            except (AssertionError, OSError, HTTPException, ValueError) as error:
                self.calls.append(Call(through.name, sent, None, repr(error)))
        client.close()
