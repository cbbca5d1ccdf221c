"""Real kdig, HAProxy and CoreDNS, as clients of a node's DNS server. They ask loopback only."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from .cache import run_tool
from .conda import conda_program
from .consumers import Gateway, manual_file
from .lab import Lab
from .node import Node
from .paths import debian_program
from .ports import LOOPBACK, is_listening
from .process import Process, child_environment
from .waiting import TIMEOUT

ORDERS = "orders.service.muster"


def dns_node(lab: Lab, *flags: str, **options: Any) -> tuple[Node, int]:
    """A node, and its DNS port."""
    port = lab.port()
    return lab.node(f"--muster.dns.port={port}", *flags, **options), port


@dataclasses.dataclass
class Answer:
    status: str
    flags: list[str]
    #: The data of each record in the answer section, sorted.
    records: list[str]
    text: str


def kdig(port: int, name: str = ORDERS, kind: str = "A", *options: str, server: str = LOOPBACK) -> Answer:
    command = ["kdig", f"@{server}", "-p", str(port), "+noidn", "+timeout=10", "-q", name, "-t", kind, *options]
    text = run_tool(*command, env=child_environment(), timeout=2 * TIMEOUT)
    section = text.partition(";; ANSWER SECTION:\n")[2].partition("\n\n")[0]
    records = sorted(line.split(None, 4)[4] for line in section.splitlines())
    return Answer(re.search(r"status: (\w+)", text)[1], re.search(r"Flags: ([^;]*)", text)[1].split(), records, text)


def haproxy(lab: Lab, port: int, *edits: tuple[str, str]) -> Gateway:
    """With the manual's configuration, in which each edit replaces one text by another."""
    command: list[str | Path] = [debian_program("haproxy", "haproxy"), "-db", "-n", "100", "-f", "haproxy.cfg"]
    return Gateway(lab, "haproxy.cfg", command, {8600: port}, edits)


class CoreDns(Process):
    """Forwards the domain to `upstream`, as the manual says."""

    def __init__(self, lab: Lab, upstream: int) -> None:
        super().__init__(lab.subdirectory("coredns"), [conda_program("coredns"), "-conf", "Corefile"])
        self.port = lab.port()
        corefile = manual_file("Corefile", {53: self.port, 8600: upstream})
        self.write("Corefile", corefile.replace("{", f"{{\n    bind {LOOPBACK}"))
        lab.adopt(self).launch()
        self.wait_until(lambda: is_listening(self.port))
