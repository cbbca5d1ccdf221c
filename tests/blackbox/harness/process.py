"""A child process with a directory and a log of its own."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .waiting import TIMEOUT, eventually

T = TypeVar("T")

_SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|: runtime error: ")


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Inherits next to nothing: a developer's proxy or SERVER_PORT would change what is tested."""
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "UBSAN_OPTIONS": "print_stacktrace=1", **(extra or {})}


def assert_no_sanitizer_report(name: str, output: str) -> None:
    if report := _SANITIZER_REPORT.search(output):
        raise AssertionError(f"sanitizer report from {name}:\n{output[report.start() :][:8000]}")


class Process:
    """Can be started again after it has ended. `command` and `env` may be changed between runs."""

    #: The statuses with which it may answer SIGTERM.
    clean_exits: tuple[int, ...] = (0, -signal.SIGTERM, 128 + signal.SIGTERM)

    def __init__(self, directory: Path, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        self.directory = directory
        self.name = directory.name
        self.command = list(command)
        self.env = dict(env or {})
        self._log_path = directory.with_name(f"{self.name}.log")
        self._log_path.touch()
        self._child: subprocess.Popen[bytes] | None = None

    def arguments(self) -> list[str | Path]:
        return self.command

    def launch(self, **options: Any) -> None:
        """Starts it without waiting. `options` go to Popen."""
        assert self._child is None, f"{self.name} was already started"
        with self._log_path.open("ab") as log:
            defaults = {"cwd": self.directory, "stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            self._child = subprocess.Popen(self.arguments(), env=child_environment(self.env), **(defaults | options))

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def write(self, name: str, content: str | bytes) -> Path:
        """Puts a file in its directory, in one step, so that it never reads half of one."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name}.new")
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        return temporary.replace(path)

    def log(self) -> str:
        """Standard output and error of all its runs."""
        return self._log_path.read_text(errors="replace")

    def log_tail(self, lines: int = 80) -> str:
        return "\n".join(line[:400] for line in self.log().splitlines()[-lines:])

    def wait_until(self, condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
        """Like `eventually`, but gives up at once if the process ends."""
        __tracebackhide__ = True

        def condition_while_running() -> T:
            if not self.running:
                raise RuntimeError(f"{self.name} is not running:\n{self.log_tail(20)}")
            return condition()

        condition_while_running.__wrapped__ = condition
        return eventually(condition_while_running, timeout, interval=0.02)

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.log()))

    def rss(self, *, peak: bool = False) -> int:
        """Resident memory in bytes, now or at its highest."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1])

    def cpu_seconds(self) -> float:
        user, system = self._stat()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def pause(self) -> None:
        self.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: self._stat()[0] == "T")

    def resume(self) -> None:
        self.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._child.kill()
        status = self.wait_for_exit()
        assert status == -signal.SIGKILL, f"{self.name} had already ended with {status}"

    def stop(self) -> None:
        """Sends SIGTERM, and fails unless it then ends cleanly."""
        # In this order: a SIGCONT during LeakSanitizer's check at the exit would hang that check.
        self.resume()
        self._child.terminate()
        status = self.wait_for_exit()
        assert status in self.clean_exits, f"{self.name} ended with {status}:\n{self.log_tail(20)}"

    def wait_for_exit(self, timeout: float = TIMEOUT) -> int:
        """Returns its status for the test to judge. One that does not end in time is killed, and fails the test."""
        child, self._child = self._child, None
        with child:
            try:
                status = child.wait(timeout)
            finally:
                child.kill()
        assert_no_sanitizer_report(self.name, self.log())
        return status

    def close(self) -> None:
        if self._child:
            self.stop()

    def _stat(self) -> list[str]:
        """The fields of proc(5)'s stat file, from the state on."""
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
