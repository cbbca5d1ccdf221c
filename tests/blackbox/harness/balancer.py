"""Stand-ins for what can be at a peer's URL: a load balancer, or a node on a very slow link."""

import http.client
import itertools
import threading
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .ports import LOOPBACK
from .server import Server


class Balancer(ThreadingHTTPServer):
    """Hands each connection, or each request, to the next of its servers that answers.

    The replies to paths that end in `trickle` are sent at two bytes a second.
    """

    daemon_threads = True

    def __init__(self, port: int, servers: Sequence[Server], *, by_request: bool = False, trickle: str = "") -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.service_url = f"http://{LOOPBACK}:{port}/eureka/"
        self.by_request = by_request
        self.trickle = trickle
        self.trickling = threading.Event()
        self.closing = threading.Event()
        self.ports = itertools.cycle([server.port for server in servers])
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Balancer
    chosen = 0

    def handle(self) -> None:
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def relay(self) -> None:
        if self.server.by_request or not self.chosen:
            self.chosen = next(self.server.ports)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        upstream = http.client.HTTPConnection(LOOPBACK, self.chosen)
        try:
            upstream.request(self.command, self.path, body or None, {"Content-Type": "application/json"})
            reply = upstream.getresponse()
            content = reply.read()
        finally:
            upstream.close()
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if not (self.server.trickle and self.path.endswith(self.server.trickle)):
            self.wfile.write(content)
            return
        self.server.trickling.set()
        for byte in content:
            self.wfile.write(bytes([byte]))
            if self.server.closing.wait(0.5):
                return

    do_GET = do_POST = relay
