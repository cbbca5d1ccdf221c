"""Services on the real client libraries, driven as tests/clients/README.md describes."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .cache import built, run_tool
from .certificates import STORE_PASSWORD, Authority, Identity
from .instances import Instance
from .java import ON_LOOPBACK, START_TIMEOUT
from .lab import Lab
from .paths import ROOT
from .ports import LOOPBACK
from .process import Process
from .server import DEFAULT_ZONE, as_flags, last_of_each_name

SOURCES = ROOT / "tests/clients"

#: Seconds. The services renew every second, so a busy machine may delay a few heartbeats.
LEASE = 6

#: The flag that gives a Spring program the properties that are shipped for live callers.
LIVE = f"--spring.config.import=file:{ROOT / 'conf/clients/spring-live.properties'}"


class Service(Process):
    def __init__(self, lab: Lab, library: str, app: str) -> None:
        super().__init__(lab.subdirectory(library), [])
        self.port = lab.port()
        self.address = f"{LOOPBACK}:{self.port}"
        #: Enough of its document for the methods of `Client`.
        self.instance: Instance = {"app": app, "instanceId": f"{LOOPBACK}:{app}:{self.port}"}
        lab.adopt(self)

    def start(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> "Service":
        """Does not wait, so that several can start side by side."""
        self.command, self.env = list(command), dict(env or {})
        self.launch()
        return self

    def discover(self, app: str) -> set[str]:
        """The `host:port` of each instance that its library knows now."""
        asked = len(self._answers())
        self._child.stdin.write(f"{app}\n".encode())
        self._child.stdin.flush()
        return set(self.wait_until(lambda: self._answers()[asked:], START_TIMEOUT)[0].split())

    def wait_started(self) -> None:
        self.discover(self.instance["app"])

    def leave(self) -> None:
        """Has it cancel and exit."""
        self._child.stdin.close()
        status = self.wait_for_exit()
        assert status == 0, f"{self.name} ended with {status}"

    def close(self) -> None:
        if self.running:
            self.kill()
        super().close()

    def _answers(self) -> list[str]:
        return re.findall(r"^found (.*)\n", self.log(), re.MULTILINE)


def spring_settings(service: Service, url: str) -> dict[str, Any]:
    """What a Spring program needs to run on loopback. Its timings stay Spring's own."""
    return {
        **ON_LOOPBACK,
        DEFAULT_ZONE: url,
        "spring.application.name": service.instance["app"],
        "server.port": service.port,
    }


def spring(
    lab: Lab,
    url: str,
    app: str,
    *flags: str,
    lease: int = LEASE,
    trust: Authority | None = None,
    identity: Identity | None = None,
    program: str = "client",
) -> Service:
    """`url` may be a list, with logins. `trust` is for HTTPS, and `identity` for mutual TLS."""
    service = Service(lab, "spring", app)
    settings = {
        **spring_settings(service, url),
        "eureka.instance.instance-id": service.instance["instanceId"],
        "eureka.instance.lease-renewal-interval-in-seconds": 1,
        "eureka.instance.lease-expiration-duration-in-seconds": lease,
        "eureka.client.registry-fetch-interval-seconds": 1,
    }
    stores = {"trust-store": trust and trust.trust_store, "key-store": identity and identity.key_store}
    for name, path in stores.items():
        if path:
            prefix = f"eureka.client.tls.{name}"
            settings |= {"eureka.client.tls.enabled": "true", prefix: f"file:{path}"}
            settings |= {f"{prefix}-password": STORE_PASSWORD, "eureka.client.tls.key-password": STORE_PASSWORD}
    return service.start([*lab.java_command(program), *last_of_each_name([*as_flags(settings), *flags])])


def spring_webclient(lab: Lab, url: str, app: str, *flags: str, lease: int = LEASE) -> Service:
    """A reactive Spring service that reaches the registry by WebClient."""
    return spring(lab, url, app, "--eureka.client.webclient.enabled=true", *flags, lease=lease, program="gateway")


def python(lab: Lab, url: str, app: str, *, lease: int = LEASE) -> Service:
    return _start(Service(lab, "python", app), [sys.executable, SOURCES / "python/service.py"], url, lease)


def javascript(lab: Lab, url: str, app: str, *, lease: int = LEASE) -> Service:
    return _start(Service(lab, "javascript", app), ["node", javascript_program()], url, lease)


def fargo_xml(lab: Lab, url: str, app: str, *, lease: int = LEASE) -> Service:
    return _start(Service(lab, "fargo", app), [fargo_program()], url, lease)


def fargo_json(lab: Lab, url: str, app: str, *, lease: int = LEASE) -> Service:
    return _start(Service(lab, "fargo", app), [fargo_program()], url, lease, {"FARGO_JSON": "1"})


def javascript_program() -> Path:
    install = _step("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    return built("javascript", install, SOURCES / "node") / "service.js"


def fargo_program() -> Path:
    build = _step("go", "build", "-buildvcs=false", "-o", "service", CGO_ENABLED="0")
    return built("fargo", build, SOURCES / "go") / "service"


def _step(*command: str, **env: str) -> Callable[[Path], object]:
    return lambda directory: run_tool(*command, cwd=directory, env=os.environ | env)


def _start(
    service: Service, program: Sequence[str | Path], url: str, lease: int, env: Mapping[str, str] | None = None
) -> Service:
    return service.start([*program, url, service.instance["app"], str(service.port), str(lease)], env)
