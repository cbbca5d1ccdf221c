"""The DNS server beside Knot DNS and Consul, and how soon HAProxy follows a drain."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from consul_server import Consul
from consumers import COUNT, DRAINS, churning, time_drain
from harness import Instance, Lab, Process
from harness.consumers import backend
from harness.dns_clients import haproxy, kdig
from harness.paths import debian_program
from harness.ports import LOOPBACK, is_listening
from rig import PER_APPLICATION, Rig, cpu_seconds, document
from table import Row
from writes import ROUNDS, filled

#: Consul's own, so that all three get the same queries.
DOMAIN = "consul"
#: Queries a second: below what Knot and Muster can take, so that neither gains by answering in large batches.
RATE = 20_000


def zone_file() -> str:
    lines = [f"$ORIGIN {DOMAIN}.", "@ 0 SOA @ hostmaster 1 3600 600 86400 0", "@ 0 NS ns.test."]
    for each in map(document, range(COUNT)):
        name, address = each["app"].lower(), each["ipAddr"]
        target = f"{bytes(map(int, address.split('.'))).hex()}-8080.addr"
        lines += [f"{name}.service 0 A {address}", f"{name}.service 0 SRV 1 1 8080 {target}", f"{target} 0 A {address}"]
    return "\n".join(lines) + "\n"


class Knot(Process):
    """With one UDP worker, as Muster has."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab.subdirectory("knot"), [debian_program("knot", "knotd"), "--config", "knot.conf"])
        self.dns_port = lab.port()
        self.write("zone", zone_file())
        self.write(
            "knot.conf",
            f"server:\n  listen: {LOOPBACK}@{self.dns_port}\n  rundir: .\n  udp-workers: 1\n  udp-max-payload: 4096\n"
            f"database:\n  storage: .\nzone:\n  - domain: {DOMAIN}\n    storage: .\n    file: zone\n",
        )
        lab.adopt(self).launch()
        self.wait_until(lambda: is_listening(self.dns_port) and kdig(self.dns_port, DOMAIN, "SOA").records)


def cpu_for_an_answer(server: Process, port: int, questions: Path) -> float:
    """In microseconds. With at most 32 queries under way, a slower server gets fewer and loses none."""
    command = ["dnsperf", "-s", LOOPBACK, "-p", str(port), "-d", questions, "-e", "-l2", "-q32", f"-Q{RATE}"]
    before = cpu_seconds([server])
    output = subprocess.check_output(command, text=True)
    cpu = cpu_seconds([server]) - before
    answered = re.search(r"Response codes: +NOERROR (\d+) \(100.00%\)", output)
    assert answered, f"{server.name}:\n{output}"
    assert re.search(r"Queries lost: +0 ", output), f"{server.name}:\n{output}"
    return cpu / int(answered[1]) * 1e6


def dns(rig: Rig) -> Iterator[Row]:
    port = rig.lab.port()
    (node,), _ = filled(rig, [rig.muster(f"--muster.dns.port={port}", f"--muster.dns.domain={DOMAIN}")], COUNT)
    knot, consul = Knot(rig.lab), Consul(rig.lab)
    consul.fill(COUNT)

    def set_passing(instance: Instance, passing: bool) -> None:
        node.client.set_override(instance, "UP" if passing else "OUT_OF_SERVICE").expect(200)

    subjects = [(node, port, set_passing), (knot, knot.dns_port, None), (consul, consul.dns_port, consul.set_passing)]
    names = [f"{document(number)['app'].lower()}.service.{DOMAIN}" for number in range(0, COUNT, PER_APPLICATION)]
    for kind in ("A", "SRV"):
        questions = knot.write("questions", "".join(f"{name} {kind}\n" for name in names))
        answers = [kdig(each, names[-1], kind, "+bufsize=4096", "+ignore").records for _, each, _ in subjects]
        assert answers[0] == answers[1], answers
        assert [len(each) for each in answers] == [PER_APPLICATION] * 3, answers
        cpu: list[list[float]] = [[] for _ in subjects]
        for _ in range(ROUNDS):
            for samples, (server, each, change) in zip(cpu, subjects, strict=True):
                with churning(change) if change else nullcontext():
                    samples.append(cpu_for_an_answer(server, each, questions))
        for name, other, most in (("Knot DNS", cpu[1], 1.5), ("Consul", cpu[2], 0.2)):
            yield Row(f"DNS answer of 20 {kind} records, CPU", " µs", cpu[0], name, other, most, relative=True)


def haproxy_drain(rig: Rig) -> Iterator[Row]:
    port = rig.lab.port()
    (node,), _ = filled(rig, [rig.muster(f"--muster.dns.port={port}")], COUNT)
    pair = backend(rig.lab), backend(rig.lab)
    for each in pair:
        node.client.register(each).expect(204)
    gateway = haproxy(rig.lab, port)
    times = [time_drain(node, gateway, *pair) / 1000 for _ in range(DRAINS)]
    yield Row("A drain, until HAProxy stops sending", " s", times, most=2)
