"""Debian's Chromium, driven by Playwright, and the small web servers that its tests put beside a node."""

import http.client
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from .lab import Lab
from .ports import LOOPBACK
from .process import child_environment
from .server import Server
from .waiting import TIMEOUT

# Names under .test lead to loopback, and nothing else resolves, so the browser cannot call home.
FLAGS = [
    f"--host-resolver-rules=MAP *.test {LOOPBACK}, MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    "--no-proxy-server",
    "--disable-gpu",
]


@contextmanager
def chromium(home: str) -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "the dashboard's tests need Debian's chromium package"
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS, env=child_environment({"HOME": home}))


@contextmanager
def checked_page(browser: Browser, **options: Any) -> Iterator[Page]:
    """A page in a new profile. Leaving fails if a script threw or the Content-Security-Policy had to step in."""
    faults: list[object] = []

    def note(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note)
        yield page
    assert not faults


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        with suppress(OSError):  # the page may have closed
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)


def serve(lab: Lab, handler: type[Handler]) -> int:
    server = lab.enter_context(ThreadingHTTPServer((LOOPBACK, 0), handler))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    lab.callback(server.shutdown)
    return server.server_port


def other_site(lab: Lab) -> int:
    """The port of a server with one empty page."""

    class Site(Handler):
        def do_GET(self) -> None:
            self.answer(200, [("Content-Type", "text/html")], b"<!doctype html><title>Elsewhere</title><body>")

    return serve(lab, Site)


def stripping_proxy(lab: Lab, target: Server, prefix: str) -> int:
    """The port of a proxy that takes `prefix` off each path, and does not tell the node."""

    class Stripper(Handler):
        def relay(self) -> None:
            if not self.path.startswith(prefix):
                return self.answer(404, [], b"")
            onward = http.client.HTTPConnection(LOOPBACK, target.port)
            try:
                path = self.path.removeprefix(prefix) or "/"
                onward.request(self.command, path, headers={**self.headers, "Connection": "close"})
                reply = onward.getresponse()
                self.answer(reply.status, reply.getheaders(), reply.read())
            except (OSError, http.client.HTTPException):
                self.answer(502, [("Content-Type", "text/html")], b"<h1>Bad Gateway</h1>")
            finally:
                onward.close()

        do_GET = do_PUT = do_POST = do_DELETE = relay

    return serve(lab, Stripper)
