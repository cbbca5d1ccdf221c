"""What a Muster node and a Java server have in common, so that one test can drive either."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .certificates import Identity
from .client import Client
from .ports import LOOPBACK
from .process import Process
from .waiting import TIMEOUT

DEFAULT_ZONE = "eureka.client.service-url.defaultZone"


class Server(Process):
    """A registry on a loopback port, which it keeps across restarts.

    flags         `--name=value`; one replaces an earlier flag of the same name, the harness's own too
    files         name to content, written into its working directory, where `application.yml` is found
    peers         service URLs
    login         the user and password that it asks for and `client` sends
    tls           the certificate that it serves; `client` trusts its authority
    context_path  what it serves under
    bare          pass only `flags`. The other options then just tell `client` what files or `env` have set.
    """

    start_timeout = TIMEOUT

    def __init__(
        self,
        directory: Path,
        command: Sequence[str | Path],
        port: int,
        flags: Iterable[str] = (),
        *,
        env: Mapping[str, str] | None = None,
        files: Mapping[str, str | bytes] | None = None,
        peers: Sequence[str] = (),
        login: tuple[str, str] | None = None,
        tls: Identity | None = None,
        context_path: str = "",
        bare: bool = False,
    ) -> None:
        super().__init__(directory, command, env)
        self.port = port
        self.peers = list(peers)
        self.flags = list(flags)
        self.identity = tls
        self.bare = bare
        self.client = Client(port, context_path=context_path, login=login, tls=tls and tls.authority.context())
        for name, content in (files or {}).items():
            self.write(name, content)

    @property
    def service_url(self) -> str:
        """As a client or peer is given it, with the login."""
        return self.client.url("/eureka/")

    def settings(self) -> dict[str, Any]:
        """What the harness passes as flags."""
        settings = {"server.address": LOOPBACK, "server.port": self.port}
        if self.peers:
            settings[DEFAULT_ZONE] = ",".join(self.peers)
        if self.client.context_path:
            settings["server.servlet.context-path"] = self.client.context_path
        if self.client.login:
            settings["spring.security.user.name"], settings["spring.security.user.password"] = self.client.login
        if self.identity:
            settings["server.ssl.certificate"] = self.identity.certificate
            settings["server.ssl.certificate-private-key"] = self.identity.key
            settings["server.ssl.trust-certificate"] = self.identity.authority.certificate
        return settings

    def arguments(self) -> list[str | Path]:
        flags = [*([] if self.bare else as_flags(self.settings())), *self.flags]
        return [*self.command, *last_of_each_name(flags)]

    def is_ready(self) -> bool:
        raise NotImplementedError

    def wait_answering(self) -> None:
        self.wait_until(lambda: self.client.get("/actuator/health"), self.start_timeout)

    def wait_ready(self) -> None:
        self.wait_until(self.is_ready, self.start_timeout)

    def start(self, *, ready: bool = True) -> None:
        """Waits until it serves listings, or with `ready=False` only until it answers."""
        self.client.close()
        self.launch()
        if ready:
            self.wait_ready()
        else:
            self.wait_answering()

    def restart(self, *, ready: bool = True) -> None:
        self.stop()
        self.start(ready=ready)

    def close(self) -> None:
        self.client.close()
        super().close()


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def last_of_each_name(flags: Iterable[str]) -> list[str]:
    """Spring would join the values of a repeated flag with commas."""
    return list({flag.partition("=")[0]: flag for flag in flags}.values())
