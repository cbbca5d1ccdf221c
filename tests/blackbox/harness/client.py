"""A Eureka client that sends exactly what it is told to: no redirects, retries, proxies or default headers."""

import base64
import dataclasses
import gzip
import http.client
import json
import select
import socket
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from .instances import Instance, id_of
from .ports import LOOPBACK
from .waiting import TIMEOUT

JSON = "application/json"


@dataclasses.dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage = dataclasses.field(repr=False)
    raw: bytes

    @property
    def body(self) -> bytes:
        """`raw`, unzipped if it came zipped."""
        return gzip.decompress(self.raw) if self.headers["Content-Encoding"] == "gzip" else self.raw

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    def xml(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.body)

    def expect(self, status: int) -> "Reply":
        __tracebackhide__ = True
        assert self.status == status, f"expected {status}, got {self.status}: {self.body[:500]!r}"
        return self


def instance_path(document: Instance) -> str:
    return f"/eureka/apps/{quote(document['app'], safe='')}/{quote(id_of(document), safe='')}"


@dataclasses.dataclass
class Client:
    """Keeps connections alive, and may be shared by threads. Every path is put after `context_path`."""

    port: int
    host: str = LOOPBACK
    context_path: str = ""
    login: tuple[str, str] | None = None
    tls: ssl.SSLContext | None = None
    timeout: float = TIMEOUT
    _idle: list[http.client.HTTPConnection] = dataclasses.field(default_factory=list, init=False, repr=False)

    def using(self, **changes: Any) -> "Client":
        """A client like this one with its own connections, for example `using(login=None)`."""
        return dataclasses.replace(self, **changes)

    def url(self, path: str = "/") -> str:
        login = "{}:{}@".format(*(quote(part, safe="") for part in self.login)) if self.login else ""
        return f"{'https' if self.tls else 'http'}://{login}{self.host}:{self.port}{self.context_path}{path}"

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def connect(self) -> socket.socket:
        """A new connection, for a test that writes its own bytes."""
        plain = socket.create_connection((self.host, self.port), self.timeout)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(plain, server_hostname=self.host) if self.tls else plain

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
        """Adds only Host, Content-Length and the login. A dict or list as `body` goes as JSON, with that type."""
        implied = {"Host": f"{self.host}:{self.port}"}
        if isinstance(body, dict | list):
            body = json.dumps(body)
            implied["Content-Type"] = JSON
        if isinstance(body, str):
            body = body.encode()
        if body is not None:
            implied["Content-Length"] = str(len(body))
        if self.login:
            implied["Authorization"] = "Basic " + base64.b64encode(":".join(self.login).encode()).decode()
        return self._exchange(method, self.context_path + path, body, {**implied, **(headers or {})})

    def get(self, path: str, accept: str | None = JSON, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("GET", path, headers={**({"Accept": accept} if accept else {}), **(headers or {})})

    def get_json(self, path: str) -> Any:
        return self.get(path).expect(200).json()

    def metric(self, series: str) -> float:
        """The value of one series, named with its labels as /metrics writes them."""
        lines = self.get("/metrics", None).expect(200).text.split("\n")
        (line,) = [line for line in lines if line.startswith(f"{series} ")]
        return float(line.removeprefix(series))

    def register_all(self, *documents: Instance) -> tuple[Instance, ...]:
        """Each must be accepted."""
        for document in documents:
            self.register(document).expect(204)
        return documents

    # Writes return the reply, whatever its status. Keyword arguments become the query.

    def register(self, document: Instance) -> Reply:
        return self.request("POST", f"/eureka/apps/{quote(document['app'], safe='')}", {"instance": document})

    def heartbeat(self, document: Instance, **query: object) -> Reply:
        return self._write("PUT", instance_path(document), query)

    def cancel(self, document: Instance) -> Reply:
        return self._write("DELETE", instance_path(document), {})

    def set_override(self, document: Instance, status: str, **query: object) -> Reply:
        return self._write("PUT", instance_path(document) + "/status", {"value": status, **query})

    def delete_override(self, document: Instance, **query: object) -> Reply:
        return self._write("DELETE", instance_path(document) + "/status", query)

    def set_metadata(self, document: Instance, metadata: Mapping[str, str]) -> Reply:
        return self._write("PUT", instance_path(document) + "/metadata", metadata)

    # Reads return what was served, and fail on an unexpected status.

    def listing(self, path: str = "/eureka/apps") -> dict[str, Any]:
        """The `applications` object; `path` may also name the delta or a VIP."""
        return self.get_json(path)["applications"]

    def instances(self, app: str | None = None, path: str = "/eureka/apps") -> dict[str, Instance]:
        """A listing's instances by id."""
        applications = [each for each in self.listing(path)["application"] if not app or each["name"] == app.upper()]
        return {id_of(document): document for each in applications for document in each["instance"]}

    def lists(self, document: Instance) -> bool:
        return id_of(document) in self.instances(document["app"])

    def status_of(self, document: Instance) -> str | None:
        """The status in the listing; None if it is not listed."""
        return self.instances(document["app"]).get(id_of(document), {}).get("status")

    def lookup(self, document: Instance) -> Instance | None:
        """The single-instance GET; None for a 404."""
        reply = self.get(instance_path(document))
        return None if reply.status == 404 else reply.expect(200).json()["instance"]

    def _write(self, method: str, path: str, query: Mapping[str, object]) -> Reply:
        return self.request(method, f"{path}?{urlencode(query)}" if query else path, b"" if method == "PUT" else None)

    def _exchange(self, method: str, path: str, body: bytes | None, headers: Mapping[str, str]) -> Reply:
        connection = self._take_connection()
        try:
            connection.putrequest(method, path, skip_host=True, skip_accept_encoding=True)
            for name, value in headers.items():
                connection.putheader(name, value)
            connection.endheaders(body)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        except BaseException:
            connection.close()
            raise
        if connection.sock:
            self._idle.append(connection)
        return reply

    def _take_connection(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = http.client.HTTPConnection(self.host, self.port)
                connection.sock = self.connect()
                return connection
            if not _closed_by_server(connection.sock):
                return connection
            connection.close()


def _closed_by_server(idle: socket.socket) -> bool:
    poller = select.poll()
    poller.register(idle, select.POLLIN)
    return bool(poller.poll(0))
