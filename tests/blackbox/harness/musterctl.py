"""Runs musterctl against the servers of a test, and never against its default address."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .lab import Lab
from .paths import program_command
from .ports import LOOPBACK
from .process import Process, assert_no_sanitizer_report, child_environment
from .waiting import TIMEOUT

Result = subprocess.CompletedProcess[str]


def url_of(server: Any) -> str:
    return server if isinstance(server, str) else server.service_url


def vacant_url(lab: Lab) -> str:
    """A service URL on a port that the test has reserved, and where nothing listens."""
    return f"http://{LOOPBACK}:{lab.port()}/eureka/"


def rows(table: str) -> list[dict[str, str]]:
    titles, *lines = (re.split(r"  +", line) for line in table.splitlines())
    return [dict(zip(titles, cells, strict=True)) for cells in lines]


class Musterctl:
    """`servers` are servers, proxies or URLs. They reach it as $MUSTER_SERVER."""

    def __init__(self, lab: Lab, *servers: Any, env: Mapping[str, str] | None = None) -> None:
        self.lab = lab
        self.env = {"MUSTER_SERVER": ",".join(map(url_of, servers)) or vacant_url(lab), **(env or {})}
        # The default would take a busy machine for a silent server.
        self._timeout = ["--request-timeout", f"{TIMEOUT:.0f}s"]

    def run(self, *arguments: str | Path, status: int = 0, **options: Any) -> Result:
        __tracebackhide__ = True
        result = self.lab.run("musterctl", *self._timeout, *arguments, env=self.env, **options)
        assert result.returncode == status, f"exit status {result.returncode}:\n{result.stdout}{result.stderr}"
        return result

    def __call__(self, *arguments: str | Path, **options: Any) -> str:
        __tracebackhide__ = True
        return self.run(*arguments, **options).stdout

    def json(self, *arguments: str | Path, **options: Any) -> Any:
        return json.loads(self("--json", *arguments, **options))

    def refusal(self, *arguments: str | Path, status: int = 1, **options: Any) -> str:
        """What it says when it fails without a result."""
        __tracebackhide__ = True
        result = self.run(*arguments, status=status, **options)
        assert result.stdout == ""
        return result.stderr

    def spawn(self, *arguments: str | Path) -> Process:
        return self.lab.spawn("musterctl", *self._timeout, *arguments, env=self.env)

    def on_terminal(self, *arguments: str | Path, columns: int = 200) -> str:
        """All that it writes to a terminal."""
        screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        command = [*program_command("musterctl", self.lab.variant), *self._timeout, *arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        shown = b""
        with subprocess.Popen(command, env=child_environment(self.env), **streams), suppress(OSError):
            os.close(terminal)
            while piece := os.read(screen, 1 << 16):
                shown += piece
        os.close(screen)
        assert_no_sanitizer_report("musterctl", shown.decode())
        return shown.decode()


class Page:
    """A web server with one answer to every GET, which the test may change."""

    def __init__(self, lab: Lab, status: int = 200, body: bytes = b"") -> None:
        self.status, self.body = status, body
        self.requests: list[str] = []
        port = lab.port()
        self.url = f"http://{LOOPBACK}:{port}"
        lab.enter_context(self._serving(port))

    @contextmanager
    def _serving(self, port: int) -> Iterator[None]:
        page = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                page.requests.append(self.path)
                with suppress(OSError):
                    self.send_response_only(page.status)
                    self.end_headers()
                    self.wfile.write(page.body)

        with ThreadingHTTPServer((LOOPBACK, port), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            yield
            server.shutdown()
