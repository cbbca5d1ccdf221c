"""Services for health checks to probe, whose answers a test chooses."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .certificates import Identity
from .client import Client, instance_path
from .instances import Instance, instance
from .lab import Lab
from .ports import LOOPBACK
from .server import Server

#: Gets the connection after a request has been read. The connection is closed unless it returns true.
Behaviour = Callable[[socket.socket], object]

INTERVAL = 0.2
#: A long time-out, so that a busy machine fails no probe.
CHECKS = (
    "--muster.health.networks=127.0.0.0/24",
    "--muster.health.checks.services.apps=*",
    f"--muster.health.checks.services.interval={INTERVAL * 1000:.0f}ms",
    "--muster.health.checks.services.timeout=20s",
)


def answer(status: int, headers: str = "", body: str = "secret") -> Behaviour:
    """In chunks, as Spring does."""

    def behave(connection: socket.socket) -> bool:
        head = f"HTTP/1.1 {status} \r\n{headers}Transfer-Encoding: chunked\r\n\r\n"
        connection.sendall(f"{head}{len(body):x}\r\n{body}\r\n0\r\n\r\n".encode())
        return True

    return behave


def silence(connection: socket.socket) -> bool:
    return bool(connection.recv(1))


class Patient:
    def __init__(self, lab: Lab, address: str = LOOPBACK, *, tls: Identity | None = None, mutual: bool = False) -> None:
        self.address, self.port = address, lab.port()
        self.behaviour = answer(200)
        #: A path that always gets 404.
        self.missing: str | None = None
        #: The head of each request, and the number of connections so far.
        self.requests: list[str] = []
        self.accepted = 0
        self._context = None
        if tls:
            self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.authority.certificate)
            self._context.load_cert_chain(tls.certificate, tls.key)
            self._context.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
        self._sockets: list[socket.socket] = []
        self.start()
        lab.callback(self.die)

    def document(self, app: str = "ORDERS", **fields: Any) -> Instance:
        url = f"{'https' if self._context else 'http'}://service.example.test:{self.port}/actuator/health"
        return instance(app, **{"port": self.port, "ipAddr": self.address, "healthCheckUrl": url} | fields)

    def register(self, server: Server, app: str = "ORDERS", **fields: Any) -> Instance:
        self.instance = self.document(app, **fields)
        server.client.register(self.instance).expect(204)
        return self.instance

    def start(self) -> None:
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        listener = socket.create_server((self.address, self.port), family=family, backlog=1000)
        self._sockets = [listener]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def die(self) -> None:
        """As the kernel ends a killed process."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self.accepted += 1
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, plain: socket.socket) -> None:
        handle = plain.dup()
        self._sockets.append(handle)
        with suppress(OSError), handle, plain:
            connection = self._context.wrap_socket(plain, server_side=True) if self._context else plain
            with connection:
                while head := connection.recv(4096):
                    self.requests.append(head.decode(errors="replace"))
                    missing = head.startswith(f"GET {self.missing} ".encode())
                    if not (answer(404) if missing else self.behaviour)(connection):
                        break


def check_of(client: Client, document: Instance) -> dict[str, Any] | None:
    return shown(client, document)["check"]


def shown(client: Client, document: Instance) -> dict[str, Any]:
    return client.get_json(instance_path(document).replace("/eureka/apps", "/muster/v1/instances"))


def statuses_so_far(client: Client, document: Instance) -> list[str]:
    """From the history, oldest first."""
    events = client.get_json(f"/muster/v1/history?app={document['app']}&id={document['instanceId']}")["events"]
    return [event["status"] for event in reversed(events)]


def bystander(app: str = "ORDERS") -> Instance:
    """It is never probed, and so keeps its application from being emptied."""
    return instance(app, ipAddr="no-address")
