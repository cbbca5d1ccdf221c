"""Peers named by host, with the system's own resolver, in a network that has nothing but loopback."""

import subprocess
import sys

import pytest

from harness import Process
from harness.dnsmasq import Dnsmasq, address_records

pytestmark = pytest.mark.external

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]
DEAD, ALIVE = "127.0.0.2", "127.0.0.3"

# Brings loopback up, and is the name server that never answers.
HOLDER = f"""
import fcntl, socket, struct, subprocess, sys
for name in ("resolv.conf", "nsswitch.conf"):
    subprocess.run(["mount", "--bind", name, "/etc/" + name], check=True)
dead = socket.socket(type=socket.SOCK_DGRAM)
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(dead, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
dead.bind(("{DEAD}", 53))
print("ready", flush=True)
sys.stdin.read()
"""


def test_a_peer_is_reached_although_the_first_name_server_is_dead(lab):
    if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
        pytest.skip("this machine allows no namespaces")
    holder = lab.adopt(Process(lab.subdirectory("holder"), [*UNSHARE, sys.executable, "-c", HOLDER]))
    holder.write("resolv.conf", f"nameserver {DEAD}\nnameserver {ALIVE}\noptions timeout:2\n")
    holder.write("nsswitch.conf", "hosts: dns\n")
    holder.launch()
    holder.wait_for_log("ready")

    def launch_inside(process, *arguments):
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--net", "--preserve-credentials"]
        process.command = [*enter, f"--wd={process.directory}", *process.command, *arguments]
        process.launch()

    dns = Dnsmasq(lab, ALIVE, port=53)
    launch_inside(dns, *address_records("peer.test", ["127.0.0.1"]))
    dns.wait_for_log("started")
    peer = lab.node(start=False)
    launch_inside(peer)
    node = lab.node(peers=[f"http://peer.test:{peer.port}/eureka/"], start=False)
    launch_inside(node)
    node.wait_for_log(r"peer http://peer\.test\S+ is up")
