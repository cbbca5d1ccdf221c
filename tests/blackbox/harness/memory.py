"""The formula of docs/security.md for a node's most memory, and readers that push a node towards it."""

import re
import socket
from dataclasses import dataclass

from .client import Client
from .lab import Lab

KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class MemoryLimits:
    """Start a node with `flags()`, and compare its `rss(peak=True)` with `most_memory()`."""

    registry_bytes: int = 16 * MIB
    reply_memory: int = 32 * MIB
    peer_batch: int = 4 * MIB
    request_head: int = 16 * KIB
    connections: int = 1000
    history_size: int = 10_000
    callers: int = 10_000
    threads: int = 2

    def flags(self) -> list[str]:
        return [
            f"--muster.limits.registry-bytes={self.registry_bytes}",
            f"--muster.limits.reply-memory={self.reply_memory}",
            f"--muster.limits.peer-batch={self.peer_batch}",
            f"--muster.limits.request-head={self.request_head}",
            f"--muster.limits.connections={self.connections}",
            f"--muster.limits.callers={self.callers}",
            f"--muster.history.size={self.history_size}",
            f"--muster.http.threads={self.threads}",
        ]

    def most_memory(self, peers: int = 0, listing: int | None = None) -> int:
        """`listing` is the size of the largest reply. The default holds unless the records are mostly escapes."""
        return (
            224 * MIB
            + 4 * self.registry_bytes
            + self.reply_memory
            + 3 * (listing or 3 * self.registry_bytes)
            + 8 * self.peer_batch
            + peers * (48 * MIB + 2 * self.peer_batch)
            + 512 * (self.history_size + self.callers)
            + self.connections * (96 * KIB + 4 * self.request_head)
            + self.threads * 24 * MIB
        )


def stall(lab: Lab, client: Client, line: str, headers: str = "", body: bytes = b"", times: int = 1) -> socket.socket:
    """Sends a request, such as "GET /path", or that many in a row, and leaves the replies unread."""
    connection = lab.enter_context(client.connect())
    length = f"Content-Length: {len(body)}\r\n" if body else ""
    connection.sendall((f"{line} HTTP/1.1\r\nHost: x\r\n{headers}{length}\r\n".encode() + body) * times)
    return connection


def reply_memory(client: Client) -> dict[str, float]:
    """The budget's metrics: `bytes`, `limit_bytes`, and the drops of kind `cached` and `reader`."""
    pattern = r'^muster_reply_memory_(?:drops_total\{kind=")?(\w+)(?:"\})? (\S+)$'
    metrics = client.get("/metrics").expect(200).text
    return {name: float(value) for name, value in re.findall(pattern, metrics, re.MULTILINE)}
