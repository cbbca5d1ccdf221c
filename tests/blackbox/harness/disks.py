"""Disks that a test can break, for a node's state directory."""

import subprocess
from pathlib import Path

import pytest

from .lab import Lab
from .node import Node
from .process import Process


class FaultyDisk:
    """Fails or hangs one node's calls, from its next start on. faulty_disk.c names the faults."""

    def __init__(self, lab: Lab, node: Node) -> None:
        directory = lab.subdirectory("faults")
        library, source = directory / "faulty_disk.so", Path(__file__).with_name("faulty_disk.c")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
        self._link = directory / "fault"
        node.env |= {
            "LD_PRELOAD": str(library),
            "FAULTY_DISK": str(self._link),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        lab.callback(self.mend)

    def fail(self, fault: str) -> None:
        self._link.symlink_to(fault)

    def mend(self) -> None:
        self._link.unlink(missing_ok=True)


class SmallDisk:
    """A real file system of 2 MB, in a mount namespace of its own."""

    def __init__(self, lab: Lab) -> None:
        unshare = ["unshare", "--map-root-user", "--mount"]
        self.path = lab.subdirectory("disk")
        mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "small", self.path]
        if subprocess.run([*unshare, *mount], check=False).returncode != 0:
            pytest.skip("this machine allows no mount namespace")
        script = '"$@" && echo mounted && exec cat'
        holder = lab.adopt(Process(lab.subdirectory("holder"), [*unshare, "sh", "-c", script, "sh", *mount]))
        holder.launch()
        holder.wait_for_log("mounted")
        self._enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self._lab = lab

    def node(self) -> Node:
        """Not started yet."""
        node = self._lab.node(f"--muster.state-dir={self.path}/state", start=False)
        node.command = [*self._enter, *node.command]
        return node

    def fill(self) -> None:
        self._run("sh", "-c", '! cat /dev/zero >"$0"', self.path / "filler")

    def free(self) -> None:
        self._run("rm", self.path / "filler")

    def remount(self, mode: str) -> None:
        self._run("mount", "--options-mode=ignore", "-o", f"remount,{mode}", self.path)

    def _run(self, *command: str | Path) -> None:
        subprocess.run([*self._enter, *command], check=True)
