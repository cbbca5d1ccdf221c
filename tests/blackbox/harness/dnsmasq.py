"""A real DNS server on loopback. It knows only the records that it is given, and asks no other server."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from .lab import Lab
from .ports import LOOPBACK, is_listening
from .process import Process

#: Nodes that DNS names share a port, so each needs an address of its own.
ADDRESSES = ("127.0.0.2", "127.0.0.3", "127.0.0.4")


class Dnsmasq(Process):
    """Under `.test` a name without records does not exist; any other name is refused."""

    clean_exits = (0, 5)  # 5 if it listens already, but has not finished starting

    def __init__(self, lab: Lab, address: str = LOOPBACK, port: int | None = None) -> None:
        program = shutil.which("dnsmasq", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "dnsmasq is not installed (Debian: dnsmasq-base)"
        self.port = port or lab.port()
        alone = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/test/"]
        listening = ["--bind-interfaces", f"--listen-address={','.join({LOOPBACK, address})}", f"--port={self.port}"]
        super().__init__(lab.subdirectory("dnsmasq"), [program, *alone, *listening])
        #: Sends a node's queries here.
        self.flag = f"--muster.peers.dns-server={f'[{address}]' if ':' in address else address}:{self.port}"
        self._records: list[str] = []
        lab.adopt(self)

    def arguments(self) -> list[str | Path]:
        return [*self.command, *self._records]

    def serve(self, *records: str) -> None:
        """Starts again with these records, which are dnsmasq's own flags."""
        self.close()
        self._records = list(records)
        self.launch()
        self.wait_until(lambda: is_listening(self.port))


def address_records(name: str, addresses: Iterable[str]) -> list[str]:
    return [f"--host-record={name},{address}" for address in addresses]


def txt_record(name: str, *strings: str) -> str:
    return f"--txt-record={name},{','.join(strings)}"
