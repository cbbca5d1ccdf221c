"""Peers from DNS, as a real dnsmasq serves it."""

import socket

import pytest

from harness import eventually, instance
from harness.dnsmasq import ADDRESSES, Dnsmasq, address_records, txt_record
from harness.musterctl import Musterctl
from harness.state import peer_states, task

pytestmark = pytest.mark.external

A, B, C = ADDRESSES
NAME = "registry.example.test"
QUICK_REFRESH = "--eureka.server.peer-eureka-nodes-update-interval-ms=100"


@pytest.fixture
def dns(lab):
    return Dnsmasq(lab)


@pytest.fixture
def port(lab):
    return lab.port()


@pytest.fixture
def start(lab, dns, port):
    def start_at(address, *flags, ready=True, **options):
        node = lab.node(
            f"--server.address={address}", dns.flag, QUICK_REFRESH, *flags, port=port, start=False, **options
        )
        node.env["LOCALDOMAIN"] = "."  # in place of this machine's search domains
        node.client.host = address
        if node.client.tls:
            node.client.tls.check_hostname = False
        node.start(ready=ready)
        return node

    return start_at


def by_address(port, name=NAME):
    return f"--muster.peers.dns-url=http://{name}:{port}/eureka"


def by_txt(port):
    return [
        "--eureka.client.use-dns-for-fetching-service-urls=true",
        "--eureka.client.region=eu",
        "--eureka.client.eurekaServerDNSName=example.test",
        f"--eureka.client.eurekaServerPort={port}",
    ]


def up(port, *hosts, path="/eureka/"):
    return {f"http://{host}:{port}{path}": "up" for host in hosts}


def wait_for_error(node, text):
    eventually(lambda: text in (task(node, "peer-refresh")["lastError"] or ""))


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_txt_records_name_the_zones_and_their_hosts(dns, port, start):
    zones = [
        txt_record("txt.eu.example.test", "a.example.test  b.example.test", "empty.example.test"),
        txt_record("txt.a.example.test", f"{A} {B}"),
    ]
    dns.serve(*zones, txt_record("txt.b.example.test", C))
    flags = [*by_txt(port), "--eureka.client.eurekaServerURLContext=/registry/eureka"]
    unused = f"http://127.0.0.1:{port}/eureka/"
    nodes = [start(each, *flags, ready=False, context_path="/registry", peers=[unused]) for each in ADDRESSES]
    eventually(lambda: peer_states(nodes[0]) == up(port, B, C, path="/registry/eureka/"))
    assert "names no peers, since eureka.client.use-dns-for-fetching-service-urls is set" in nodes[0].log()

    orders = instance()
    nodes[0].client.register(orders).expect(204)
    eventually(lambda: all(node.client.lists(orders) for node in nodes))
    dns.serve(*zones)
    eventually(lambda: peer_states(nodes[0]) == up(port, B, path="/registry/eureka/"))


@pytest.mark.threaded
def test_the_list_follows_the_addresses_of_a_name(dns, port, start):
    dns.serve(*address_records(NAME, [A]))
    first = start(A, by_address(port))
    orders = instance()
    first.client.register(orders).expect(204)

    dns.serve(*address_records(NAME, [A, B]), f"--cname=alias.example.test,{NAME}")
    second = start(B, by_address(port, "alias.example.test"))
    assert second.client.lists(orders)
    eventually(lambda: peer_states(first) == up(port, B))

    dns.serve(*address_records(NAME, [A]))
    eventually(lambda: peer_states(first) == {})


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no ::1")
def test_ipv6_serves_for_peers_and_for_the_dns_server(lab, port, start):
    dns = Dnsmasq(lab, "::1")
    dns.serve(*address_records(NAME, [A, "::1"]))
    first, second = (start(address, by_address(port), dns.flag, ready=False) for address in (A, "::1"))
    eventually(lambda: peer_states(first) == up(port, "[::1]") and peer_states(second) == up(port, A))


@pytest.mark.parametrize(
    ("records", "error"),
    [
        ([], f"DNS has no records for {NAME}"),
        (None, f"the DNS server gave no answer for {NAME}"),
        (address_records(NAME, (f"127.0.1.{n}" for n in range(1, 66))), "65 peers are listed, and the limit is 64"),
        (address_records(NAME, (f"127.0.1.{n}" for n in range(1, 200))), "do not fit into one UDP answer"),
    ],
    ids=["no records", "no server", "too many", "truncated"],
)
def test_a_failed_look_up_keeps_the_old_list(dns, port, start, records, error):
    dns.serve(*address_records(NAME, [A, B]))
    node = start(A, by_address(port), ready=False)
    eventually(lambda: list(peer_states(node)) == list(up(port, B)))
    if records is None:
        dns.stop()
    else:
        dns.serve(*records)
    wait_for_error(node, error)
    assert list(peer_states(node)) == list(up(port, B))


@pytest.mark.parametrize("word", [f"{B}:1/x", f"user@{B}", "é"])
def test_a_txt_record_may_hold_only_host_names(dns, port, start, word):
    dns.serve(txt_record("txt.eu.example.test", "a.example.test"), txt_record("txt.a.example.test", f"{C} {word}"))
    node = start(A, *by_txt(port), ready=False)
    wait_for_error(node, f"the TXT record of txt.a.example.test must hold host names with spaces between, not '{word}'")
    assert peer_states(node) == {}


def test_a_node_that_starts_before_its_records_serves_no_empty_listing(dns, port, start):
    dns.serve()
    slow_refresh = "--eureka.server.peer-eureka-nodes-update-interval-ms=1h"
    node = start(A, by_address(port), slow_refresh, "--muster.startup.max-wait=1h", ready=False)
    wait_for_error(node, NAME)
    assert node.client.get("/eureka/apps").status == 503
    dns.serve(*address_records(NAME, [A]))
    node.wait_ready()


def test_a_silent_server_delays_neither_clients_nor_the_stop(dns, port, start):
    dns.serve()
    dns.pause()
    node = start(A, by_address(port), "--muster.startup.max-wait=0")
    orders = instance()
    node.client.register(orders).expect(204)
    assert node.client.lists(orders)
    node.stop()


def test_a_broken_file_does_not_keep_the_list_from_following_dns(dns, port, start):
    dns.serve(*address_records("old.example.test", [A]), *address_records(NAME, [A, B]))
    setting = "muster.peers.dns-url: http://{}:" + f"{port}/eureka/"
    node = start(A, files={"application.yml": setting.format("old.example.test")})
    node.write("application.yml", setting.format(NAME))
    eventually(lambda: list(peer_states(node)) == list(up(port, B)))
    node.write("application.yml", "server: [")
    wait_for_error(node, "not valid YAML")
    dns.serve(*address_records(NAME, [A, C]))
    eventually(lambda: list(peer_states(node)) == list(up(port, C)))


def test_a_certificate_is_checked_against_the_name_and_not_the_address(lab, dns, port, start):
    dns.serve(*address_records(NAME, ADDRESSES))
    authority = lab.authority()
    ours, foreign = authority.issue("ours", f"DNS:{NAME}"), authority.issue("foreign", f"DNS:other.test,IP:{C}")
    flags = [f"--muster.peers.dns-url=https://peer:hush@{NAME}:{port}/eureka/", "--muster.startup.max-wait=0"]
    start(C, *flags, tls=foreign, login=("peer", "hush"))
    entry = authority.issue("entry", f"DNS:{NAME},IP:{A}")  # musterctl is given this node by its address
    first, second = (
        start(address, *flags, tls=tls, login=("peer", "hush")) for address, tls in ((A, entry), (B, ours))
    )

    orders = instance()
    first.client.register(orders).expect(204)
    eventually(lambda: second.client.lists(orders))
    first.wait_for_log(f"{C}.*certificate")
    expected = {f"https://{B}:{port}/eureka/": "up", f"https://{C}:{port}/eureka/": "down"}
    eventually(lambda: peer_states(first) == expected)
    assert "hush" not in first.log()

    ctl = Musterctl(lab, first, env={"MUSTER_CACERT": str(authority.certificate)})
    drained = ctl.json("drain", "orders", orders["instanceId"])
    assert drained["confirmed"] == [f"https://{address}:{port}/eureka/" for address in (A, B)]
    assert drained["unreachable"] == [f"https://{C}:{port}/eureka/"]
