"""The servers and generators of one run."""

import base64
import dataclasses
import json
import random
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import ROOT, Instance, JavaServer, Lab, Node, Process, Server, instance
from harness.certificates import Identity
from harness.ports import LOOPBACK
from plot import Point

TOOLS = ROOT / "build/bench"
RECORD_COUNT = 120_000
PER_APPLICATION = 20


def document(number: int) -> Instance:
    """What a Spring Cloud service registers, with a lease that outlasts the run. Its addresses are never called."""
    chance = random.Random(number)
    name = f"service-{number // PER_APPLICATION:04}"
    host = f"{name}-{chance.getrandbits(40):010x}.example.test"
    base = f"http://{host}:8080/"
    return instance(
        name.upper(),
        f"{host}:{name}:8080",
        lease=36_000,
        hostName=host,
        ipAddr=f"127.{chance.randrange(256)}.{chance.randrange(256)}.{chance.randrange(1, 255)}",
        homePageUrl=base,
        statusPageUrl=base + "actuator/info",
        healthCheckUrl=base + "actuator/health",
        metadata={"management.port": "8080", "zone": chance.choice(["zone-a", "zone-b", "zone-c"])},
        lastDirtyTimestamp="1700000000000",
    )


def write_records(path: Path, count: int = RECORD_COUNT) -> None:
    with path.open("w") as file:
        for each in map(document, range(count)):
            body = json.dumps({"instance": each}, separators=(",", ":"))
            file.write(f"{each['app']}\t{each['instanceId']}\t{body}\n")


def lists_exactly(server: Server, count: int) -> bool:
    """By the hash at the head of the listing that clients fetch."""
    return f"UP_{count}_".encode() in server.client.get("/eureka/apps", headers={"Accept-Encoding": "gzip"}).body[:200]


def metric(node: Server, series: str) -> float:
    """The sum of the series that the pattern matches, of which there must be some."""
    values = re.findall(rf"(?m)^{series} (\S+)$", node.client.get("/metrics", None).text)
    assert values, f"there is no {series}"
    return sum(map(float, values))


def cpu_seconds(processes: Sequence[Process]) -> float:
    """From each process's own clock, which is finer than the ticks in /proc."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


@dataclasses.dataclass
class Load:
    """What the open-loop generator saw, by kind of request."""

    kinds: dict[str, dict[str, float]]
    server_cpu: float

    def total(self, field: str) -> float:
        return sum(kind[field] for kind in self.kinds.values())

    def point(self, series: str, size: int, seconds: float) -> Point:
        return Point(series, size, self.server_cpu / seconds, self.total("bytes") / 1e6 / seconds)


@dataclasses.dataclass
class Loop:
    """What wrk saw."""

    per_second: float
    cpu_micros: float


class Floor(Server):
    def arguments(self) -> list[str | Path]:
        return self.command

    def is_ready(self) -> bool:
        return self.client.get("/").status == 200


@dataclasses.dataclass
class Rig:
    lab: Lab
    records: Path
    #: Another build of musterd, to compare with.
    against: Path | None = None

    def muster(self, *flags: str, durable: bool = True, **options: Any) -> Node:
        return self.lab.node(*flags, *(["--muster.state-dir=state"] if durable else []), **options)

    def java(self, *flags: str, cache: bool = True, start: bool = True) -> JavaServer:
        """With the full JIT and a heap of 2 GB."""
        cached = f"--eureka.server.use-read-only-response-cache={str(cache).lower()}"
        usual_expiry = "--eureka.server.response-cache-auto-expiration-in-seconds=180"
        server = self.lab.java("--logging.level.root=WARN", cached, usual_expiry, *flags, start=False)
        server.command = ["java", "-Xmx2g", *server.command[-2:]]
        if start:
            server.start()
        return server

    def floor(self, threads: int, tls: Identity | None = None) -> Floor:
        port = self.lab.port()
        pem = [tls.certificate.read_text(), tls.key.read_text()] if tls else []
        command = [TOOLS / "floor", str(port), str(threads), *pem]
        floor = self.lab.adopt(Floor(self.lab.subdirectory("floor"), command, port, tls=tls))
        floor.start()
        return floor

    def load(self, server: Server, **settings: float) -> Load:
        """Runs the open-loop generator; fleet.c lists the settings."""
        command = [TOOLS / "fleet", str(server.port), self.records, *(f"{k}={v}" for k, v in settings.items())]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as generator:
            generator.stdout.readline()
            before = cpu_seconds([server])
            results = generator.stdout.read()
        assert generator.returncode == 0
        return Load(json.loads(results), cpu_seconds([server]) - before)

    def prepare(self, server: Server, **settings: float) -> None:
        """A load that is not measured, and must not fail."""
        load = self.load(server, timeout=300, **settings)
        assert load.total("errors") == 0, f"{server.name}: {load.kinds}"

    def loop(
        self, servers: Sequence[Server], work: str, count: int, *, seconds: int = 3, connections: int = 64
    ) -> Loop:
        """Runs wrk against the first server, and sums the CPU of all."""
        login = servers[0].client.login
        authorization = ["Basic " + base64.b64encode(":".join(login).encode()).decode()] if login else []
        script = Path(__file__).with_name("closed_loop.lua")
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "-s",
            script,
            f"{'https' if servers[0].identity else 'http'}://{LOOPBACK}:{servers[0].port}",
        ]
        before = cpu_seconds(servers)
        output = subprocess.check_output([*command, "--", work, self.records, str(count), *authorization], text=True)
        cpu = cpu_seconds(servers) - before
        result = json.loads(re.search(r"\{.*\}", output)[0])
        assert result["errors"] == 0, f"{servers[0].name}:\n{output}"
        return Loop(result["requests"] / result["seconds"], cpu / result["requests"] * 1e6)
