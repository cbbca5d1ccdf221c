"""What the tests of access, TLS and limits share."""

import re
from typing import Any

from .client import Client
from .node import Node

#: At Spring's default cost, so that one check takes about 50 ms.
HASHED_PASSWORD, HASH = "hashed-word", "{bcrypt}$2a$10$65fazSckhsrNldsH91bWvekKIe9cZHJAfJPT1Y9IMO7vlGR4bg4fS"

_RELOADED = re.compile(r"reloaded the settings|the reload failed.*")


def user_flags(name: str, role: str, **limits: str) -> list[str]:
    """A user for `logged_in`."""
    settings = {"role": role, "password": f"{name}-word", **limits}
    return [f"--muster.users.{name}.{key}={value}" for key, value in settings.items()]


def logged_in(node: Node, name: str) -> Client:
    return node.client.using(login=(name, f"{name}-word"))


def reload(node: Node) -> str:
    """Sends SIGHUP, and returns what the log says of its outcome."""
    earlier = len(_RELOADED.findall(node.log()))
    node.reload()
    return node.wait_until(lambda: _RELOADED.findall(node.log())[earlier:])[0]


def peers_of(node: Node) -> list[dict[str, Any]]:
    return node.client.get_json("/muster/v1/cluster")["peers"]


def peer_error(node: Node) -> str:
    """Waits until its only peer is down, and returns why."""
    (error,) = node.wait_until(
        lambda: [peer["lastError"] for peer in peers_of(node) if peer["state"] == "down" and peer["lastError"]]
    )
    return error


def refusals(node: Node, limit: str) -> int:
    metrics = node.client.get("/metrics").expect(200).text
    return int(re.search(rf'^muster_http_refusals_total{{limit="{limit}"}} (\d+)', metrics, re.MULTILINE)[1])
