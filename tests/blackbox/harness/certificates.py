"""Throw-away certificate authorities, made with openssl."""

import functools
import ssl
from dataclasses import dataclass
from pathlib import Path

from .cache import run_tool
from .ports import LOOPBACK

STORE_PASSWORD = "store-password"


class Authority:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.certificate, self._key = self._create(directory.name)

    def issue(self, name: str = "node", names: str = f"IP:{LOOPBACK},DNS:localhost") -> "Identity":
        """A certificate for a server or a client."""
        signer = ["-CA", self.certificate, "-CAkey", self._key]
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        return Identity(self, *self._create(name, *signer, *extensions))

    def context(self, identity: "Identity | None" = None) -> ssl.SSLContext:
        """For a `Client` that trusts this authority alone and, for mutual TLS, presents `identity`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.certificate)
        if identity:
            context.load_cert_chain(identity.certificate, identity.key)
        return context

    @functools.cached_property
    def trust_store(self) -> Path:
        """PKCS#12, under STORE_PASSWORD. Needs Java, which trusts only what keytool has marked."""
        path = self._directory / "trust.p12"
        store = ["-keystore", path, "-storetype", "PKCS12", "-storepass", STORE_PASSWORD]
        run_tool("keytool", "-importcert", "-noprompt", "-file", self.certificate, *store)
        return path

    def java_options(self) -> dict[str, str]:
        """The environment in which a JVM trusts this authority."""
        trust = f"-Djavax.net.ssl.trustStore={self.trust_store} -Djavax.net.ssl.trustStorePassword={STORE_PASSWORD}"
        return {"JAVA_TOOL_OPTIONS": trust}

    def _create(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key]
        run_tool(
            "openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", *new_key, "-out", certificate, *options
        )
        return certificate, key


@dataclass
class Identity:
    """A certificate and its key, as PEM files."""

    authority: Authority
    certificate: Path
    key: Path

    @functools.cached_property
    def key_store(self) -> Path:
        """The same as PKCS#12, under STORE_PASSWORD."""
        path = self.certificate.with_suffix(".p12")
        inputs = ["-in", self.certificate, "-inkey", self.key]
        run_tool("openssl", "pkcs12", "-export", *inputs, "-passout", f"pass:{STORE_PASSWORD}", "-out", path)
        return path
