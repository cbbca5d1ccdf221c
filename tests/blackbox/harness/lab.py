"""Owns all that one test starts."""

import itertools
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from .certificates import Authority
from .java import JavaServer, java_command
from .node import Node
from .paths import program_command
from .ports import reserved_port
from .process import Process, assert_no_sanitizer_report, child_environment
from .proxy import Proxy
from .server import Server
from .waiting import TIMEOUT

P = TypeVar("P", bound=Process)
S = TypeVar("S", bound=Server)


class Lab(ExitStack):
    """On leaving it stops everything, newest first, and fails if a node crashed, leaked or would not stop."""

    def __init__(self, directory: Path, variant: str, *, java_allowed: bool) -> None:
        super().__init__()
        self.directory = directory
        self.variant = variant
        self.processes: list[Process] = []
        self._java_allowed = java_allowed
        self._serial = itertools.count(1)

    def port(self) -> int:
        return self.enter_context(reserved_port())

    def subdirectory(self, kind: str) -> Path:
        path = self.directory / f"{kind}-{next(self._serial)}"
        path.mkdir()
        return path

    def adopt(self, process: P) -> P:
        self.processes.append(process)
        self.callback(process.close)
        return process

    def node(self, *flags: str, port: int | None = None, start: bool = True, **options: Any) -> Node:
        """A ready musterd. `Server` lists the options. For one that will not be ready: `start=False`, then `start`."""
        command = program_command("musterd", self.variant)
        return self._serve(Node(self.subdirectory("node"), command, port or self.port(), flags, **options), start)

    def java(self, *flags: str, port: int | None = None, start: bool = True, **options: Any) -> JavaServer:
        """Like `node`, for the Java server. With a `login` it is the one with Spring Security."""
        command = self.java_command("secured-server" if options.get("login") else "server")
        server = JavaServer(self.subdirectory("java"), command, port or self.port(), flags, **options)
        if server.identity:
            server.env |= server.identity.authority.java_options()
        return self._serve(server, start)

    def java_command(self, program: str) -> tuple[str, ...]:
        assert self._java_allowed, "a test that starts a JVM needs @pytest.mark.java"
        return java_command(program)

    def cluster(self, size: int, *flags: str, **options: Any) -> list[Node]:
        """Ready nodes that have all greeted each other."""
        nodes = self.join(*(self.node(*flags, start=False, **options) for _ in range(size)))
        for node in nodes:
            node.wait_for_peers(size - 1)
        return nodes

    def join(self, *servers: S) -> list[S]:
        """Starts servers of either kind, made with `start=False`, on one shared list, and waits until all are ready."""
        for server in servers:
            server.peers = [peer.service_url for peer in servers]
            server.launch()
        for server in servers:
            server.wait_ready()
        return list(servers)

    def proxy(self, target: Server) -> Proxy:
        proxy = Proxy(self.port(), target)
        self.callback(proxy.close)
        return proxy

    def authority(self) -> Authority:
        return Authority(self.subdirectory("authority"))

    def spawn(self, program: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Process:
        """Leaves one of our programs running, such as `musterctl watch`."""
        command = [*program_command(program, self.variant), *arguments]
        process = self.adopt(Process(self.subdirectory(program), command, env))
        process.launch()
        return process

    def run(
        self, program: str, *arguments: str | Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs musterd or musterctl to its end in `directory`. `options` go to subprocess.run."""
        command = [*program_command(program, self.variant), *arguments]
        defaults = {"cwd": self.directory, "timeout": TIMEOUT, "errors": "replace"}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run(
            command, env=child_environment(env), capture_output=True, check=False, **(defaults | options)
        )
        assert_no_sanitizer_report(program, result.stderr)
        return result

    def _serve(self, server: S, start: bool) -> S:
        self.adopt(server)
        if start:
            server.start()
        return server
