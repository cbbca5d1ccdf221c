"""What a Muster node says about itself."""

from typing import Any

from .node import Node


def task(node: Node, name: str) -> dict[str, Any]:
    return next(each for each in node.client.get_json("/muster/v1/tasks")["tasks"] if each["name"] == name)


def peer_states(node: Node) -> dict[str, str]:
    """`up` or `down`, by URL."""
    return {peer["url"]: peer["state"] for peer in node.client.get_json("/muster/v1/cluster")["peers"]}
