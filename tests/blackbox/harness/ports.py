"""Loopback ports that no other test will take, even while their server is down."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"

# Below Linux's ephemeral range, so that no outgoing connection can be given one.
_PORTS = range(10000, 32768)
_random = random.SystemRandom()


@contextmanager
def reserved_port() -> Iterator[int]:
    """The claim is an abstract socket named after the port: seen by all processes, and gone when its owner dies."""
    for port in _random.sample(_PORTS, 100):
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                claim.bind(f"\0muster-test-port-{port}")
                with socket.socket() as probe:
                    probe.bind((LOOPBACK, port))
            except OSError:
                continue
            yield port
            return
    raise RuntimeError("found no free port")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
