"""The real Spring Cloud Eureka server, and how the programs in tests/java are built and started."""

import functools
from pathlib import Path
from typing import Any

from .cache import built, run_tool
from .paths import ROOT
from .ports import LOOPBACK
from .process import child_environment
from .server import DEFAULT_ZONE, Server, as_flags

SOURCES = ROOT / "tests/java"
PROGRAMS = ("server", "secured-server", "client", "gateway")
START_TIMEOUT = 180.0

# Tuned for a quick start, not for speed.
_JVM = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xlog:disable"]
_ARCHIVE = "classes.jsa"

ON_LOOPBACK = {
    "server.address": LOOPBACK,
    "eureka.instance.hostname": LOOPBACK,
    "eureka.instance.ip-address": LOOPBACK,
    # Otherwise Spring looks up the name of each of the machine's addresses.
    "spring.cloud.inetutils.ignored-interfaces": ".*",
}
_ALONE = {"eureka.client.register-with-eureka": "false", "eureka.client.fetch-registry": "false"}


@functools.cache
def java_command(program: str) -> tuple[str, ...]:
    """The words that start one of `PROGRAMS`, which is built on first use."""
    directory = built(f"java-{program}", functools.partial(_unpack, program), SOURCES) / "app"
    return (*_JVM, f"-XX:SharedArchiveFile={directory / _ARCHIVE}", "-jar", str(directory / "app.jar"))


def admin_command() -> tuple[str, ...]:
    """The words that start Spring Boot Admin."""
    return (*_JVM, "-jar", str(built("spring-admin", _package, ROOT / "tests/spring-admin") / "target/app.jar"))


def _package(directory: Path) -> None:
    run_tool("mvn", "--batch-mode", "--quiet", "-Dmaven.test.skip", "package", cwd=directory)


def _unpack(program: str, directory: Path) -> None:
    """An unpacked jar, with the classes that one start loads archived beside it, starts in about half the time."""
    jar = built("maven", _package, SOURCES) / program / "target/app.jar"
    app = directory / "app"
    run_tool("java", "-Djarmode=tools", "-jar", jar, "extract", "--destination", app)
    rehearsal = [f"-XX:ArchiveClassesAtExit={app / _ARCHIVE}", "-Dspring.context.exit=onRefresh"]
    flags = as_flags({**ON_LOOPBACK, **_ALONE, "server.port": 0, DEFAULT_ZONE: f"http://{LOOPBACK}:0/eureka/"})
    run_tool(*_JVM, *rehearsal, "-jar", app / "app.jar", *flags, cwd=app, env=child_environment())


class JavaServer(Server):
    """Reads are fresh (no read-only cache). With peers it registers with them and fetches from them, as is usual."""

    start_timeout = START_TIMEOUT

    def settings(self) -> dict[str, Any]:
        own_url = self.service_url
        return {
            **ON_LOOPBACK,
            **({} if self.peers else _ALONE),
            DEFAULT_ZONE: own_url,
            # Without this it takes every peer on its host for itself.
            "eureka.server.my-url": own_url,
            "eureka.server.use-read-only-response-cache": "false",
            # A read that overlaps a write can leave a stale answer in its other cache, by default for 180 s.
            "eureka.server.response-cache-auto-expiration-in-seconds": 1,
            "eureka.server.peer-node-read-timeout-ms": 3000,
            "eureka.server.wait-time-in-ms-when-sync-empty": 0,
            # If its first copy is empty it tries again, by default in 30 s, and brings back what was just cancelled.
            "eureka.server.registry-sync-retry-wait-ms": 500,
            **super().settings(),
        }

    def is_ready(self) -> bool:
        return self.client.get("/eureka/apps").status == 200

    def close(self) -> None:
        """Its orderly stop takes seconds, and is not what is being tested."""
        self.client.close()
        if self.running:
            self.kill()
        super().close()
