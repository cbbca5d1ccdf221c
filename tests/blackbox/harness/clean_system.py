"""A minimal Debian system of a test's own, in which nothing but the bare base is installed. Needs root."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from .cache import CACHE, run_tool
from .lab import Lab
from .process import Process

CONTAINER = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--resolv-conf=copy-host", "--console=pipe"]


def bootstrapped(suite: str) -> Path:
    root = CACHE / f"root-{suite}"
    if not root.exists():
        temporary = root.with_suffix(".new")
        shutil.rmtree(temporary, ignore_errors=True)
        run_tool("debootstrap", "--variant=minbase", suite, temporary)
        temporary.rename(root)
    return root


class CleanSystem:
    """Shares this machine's network, so what it serves on loopback can be reached from the test."""

    def __init__(self, lab: Lab, suite: str) -> None:
        self.lab = lab
        self.root = lab.subdirectory(suite)
        self._init: int | None = None
        run_tool("cp", "--archive", f"{bootstrapped(suite)}/.", self.root)
        shutil.copy("/etc/hosts", self.root / "etc/hosts")

    def command(self, *words: str | Path) -> list[str | Path]:
        """The words that run a program inside."""
        if self._init:
            return ["nsenter", f"--target={self._init}", "--all", *words]
        return ["chroot", self.root, *words]

    def contained(self, user: str, script: str) -> list[str | Path]:
        """The words that run a shell script as `user`, in a container with a /proc and /dev of its own."""
        options = ["--as-pid2", "--kill-signal=SIGRTMIN+4", f"--directory={self.root}", f"--user={user}"]
        return [*CONTAINER, *options, f"--chdir=/home/{user}", "sh", "-ec", script]

    def run(self, script: str) -> str:
        """Returns what a shell script printed; it must succeed."""
        environment = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "HOME": "/root"}
        return run_tool(*self.command("sh", "-ec", script), env=environment)

    def install(self, *packages: str) -> None:
        self.run(f"apt-get -qq update; apt-get -qq install --no-install-recommends {' '.join(packages)}")

    def boot(self) -> None:
        """Starts its own systemd in a container, where later commands then run."""
        container = Process(self.lab.subdirectory("container"), [*CONTAINER, "--boot", f"--directory={self.root}"])
        self.lab.adopt(container).launch(stdin=subprocess.DEVNULL)
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")

        def init_process() -> int | None:
            pids = children.read_text().split()
            return next((int(pid) for pid in pids if Path(f"/proc/{pid}/root/run/systemd/private").exists()), None)

        self._init = container.wait_until(init_process)
        self.lab.callback(os.kill, self._init, signal.SIGRTMIN + 4)
        self.run("systemctl is-system-running --wait || true")
