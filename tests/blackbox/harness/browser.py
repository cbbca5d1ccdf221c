"""Debian's Chromium and Firefox, driven by Playwright, and a small web server to put beside a node."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from .lab import Lab
from .paths import debian_program
from .ports import LOOPBACK
from .process import child_environment
from .waiting import TIMEOUT

# Names under .test lead to loopback, and nothing else resolves, so the browser cannot call home.
CHROMIUM_FLAGS = [
    f"--host-resolver-rules=MAP *.test {LOOPBACK}, MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    "--no-proxy-server",
    "--disable-gpu",
]

# Likewise. Playwright's own preferences switch off much else that runs in the background.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.dns.localDomains": "front.test,other.test,registry.test",
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
# The first makes it abort before it connects to another machine.
FIREFOX_ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}


@contextmanager
def launched(name: str, home: str) -> Iterator[Browser]:
    package = {"chromium": "chromium", "firefox": "firefox-esr"}[name]
    program = debian_program(package, package)
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        if name == "chromium":
            environment = child_environment({"HOME": home})
            yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS, env=environment)
        else:
            # This channel speaks WebDriver BiDi, and so needs no patched build.
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                firefox_user_prefs=FIREFOX_PREFERENCES,
                env=child_environment({"HOME": home} | FIREFOX_ENVIRONMENT),
            )


@contextmanager
def checked_page(browser: Browser, **options: Any) -> Iterator[Page]:
    """A page in a new profile. Leaving fails if a script threw or the Content-Security-Policy had to step in."""
    faults: list[object] = []

    def note(message: ConsoleMessage) -> None:
        if re.search("Content.Security.Policy|Trusted", message.text):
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
