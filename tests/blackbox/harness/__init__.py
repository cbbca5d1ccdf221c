"""Starts real servers and clients on loopback, and talks to them.

    def test_a_registration_reaches_every_node(lab):
        first, second = lab.cluster(2, "--muster.lease.multiplier=2")
        orders = instance("ORDERS", lease=3)
        assert first.client.register(orders).status == 204
        eventually(lambda: second.client.lists(orders))

Everything comes from the `lab` fixture (lab.py), which stops it after the test. The fixtures `node`, `client` and
`cluster` are short for its commonest uses. pytest.ini lists the marks that choose a build. services.py and
prometheus.py start the real clients.
"""

from .certificates import Authority, Identity
from .client import Client, Reply, instance_path
from .instances import Instance, instance
from .java import JavaServer
from .lab import Lab
from .node import Node
from .paths import ROOT
from .process import Process
from .proxy import Proxy
from .server import Server
from .waiting import eventually, throughout

__all__ = [
    "ROOT",
    "Authority",
    "Client",
    "Identity",
    "Instance",
    "JavaServer",
    "Lab",
    "Node",
    "Process",
    "Proxy",
    "Reply",
    "Server",
    "eventually",
    "instance",
    "instance_path",
    "throughout",
]
