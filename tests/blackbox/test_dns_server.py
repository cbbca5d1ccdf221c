"""The DNS server, with its real clients. tests/unit/dns_test.c has each kind of name and of bad query."""

import socket
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, instance, throughout
from harness.consumers import backend, check_gateway
from harness.dns_clients import ORDERS, CoreDns, dns_node, haproxy, kdig
from harness.musterctl import Musterctl, Page, vacant_url
from harness.ports import LOOPBACK, is_listening
from harness.waiting import TIMEOUT

DURABLE = "--muster.state-dir=state"
MAX_CONNECTIONS = 128


def many(count):
    return [instance(ipAddr=f"127.1.{number // 256}.{number % 256}") for number in range(count)]


def query(number, kind=1):
    name = b"".join(bytes([len(label)]) + label.encode() for label in [*ORDERS.split("."), ""])
    return struct.pack("!6H", number, 0, 1, 0, 0, 0) + name + struct.pack("!2H", kind, 1)


def framed(message):
    return struct.pack("!H", len(message)) + message


def connect(lab, port, source=LOOPBACK):
    connection = lab.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    connection.settimeout(TIMEOUT)
    connection.bind((source, 0))
    connection.connect((LOOPBACK, port))
    return connection


def read_reply(stream):
    """Its id, and the number of its answers."""
    reply = stream.read(int.from_bytes(stream.read(2), "big"))
    return struct.unpack("!H4xH", reply[:8])


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def queries(node, transport, result):
    return node.client.metric(f'muster_dns_queries_total{{transport="{transport}",result="{result}"}}')


def test_kdig_gets_each_change_at_once_over_udp_and_tcp_and_after_a_restart(lab):
    node, port = dns_node(lab, DURABLE, "--muster.dns.domain=.SD.test.", "--muster.dns.ttl=1m")
    name = "orders.service.sd.test"
    first = instance(ipAddr="127.0.0.2", metadata={"zone": "a", "weight": "3"})
    node.client.register_all(
        first, instance(ipAddr="::1", port=81), instance(ipAddr="127.0.0.3"), instance(ipAddr="a.test")
    )
    for transport in ("+notcp", "+tcp"):
        answer = kdig(port, name, "A", transport)
        assert (answer.flags, answer.records) == (["qr", "aa", "rd"], ["127.0.0.2", "127.0.0.3"])
        assert f"{name}. 60 IN A 127.0.0.2" in " ".join(answer.text.split())
        assert kdig(port, name, "AAAA", transport).records == ["::1"]
        assert kdig(port, f"a.{name}", "SRV", transport).records == ["1 3 8080 7f000002-8080.addr.sd.test."]
    assert kdig(port, "7f000002-8080.addr.sd.test").records == ["127.0.0.2"]
    assert kdig(port, ORDERS).status == "REFUSED"
    assert kdig(port, name, "A", "+edns=1").status == "BADVERS"
    assert "hostmaster.sd.test. 1 3600 600 86400 60" in kdig(port, "billing.service.sd.test").text
    counted = [queries(node, "udp", result) for result in ("noerror", "refused", "badvers", "nxdomain")]
    assert (counted, queries(node, "tcp", "noerror")) == ([4, 1, 1, 1], 3)

    node.client.set_override(first, "OUT_OF_SERVICE").expect(200)
    assert kdig(port, name).records == ["127.0.0.3"]
    node.kill()
    node.start()
    assert kdig(port, name, "A", "+tcp").records == ["127.0.0.3"]


def test_a_rule_shows_in_the_next_answer(lab):
    node, port = dns_node(lab)
    node.client.register_all(
        *(instance(ipAddr=f"127.0.0.{n}", metadata={"zone": zone}) for n, zone in ((2, "a"), (3, "b")))
    )
    assert kdig(port).records == ["127.0.0.2", "127.0.0.3"]
    rules = {"a": {"status": "OUT_OF_SERVICE"}, "b": {"metadata": {"weight": "9"}}}
    for zone, effect in rules.items():
        node.client.request("PUT", f"/muster/v1/rules/{zone}", {"match": {"zone": zone}, **effect}).expect(200)
    node.client.register_all(instance(ipAddr="127.0.0.4", metadata={"zone": "a"}))
    assert kdig(port, ORDERS, "SRV").records == ["1 9 8080 7f000003-8080.addr.muster."]
    node.client.request("DELETE", "/muster/v1/rules/a").expect(204)
    assert kdig(port, f"a.{ORDERS}").records == ["127.0.0.2", "127.0.0.4"]


def test_an_instance_that_fails_its_check_is_not_answered_until_it_passes(lab):
    check = ("apps=orders", "path=/health", "interval=100ms", "failures=1")
    flags = ["--muster.health.networks=127.0.0.1", *(f"--muster.health.checks.web.{each}" for each in check)]
    node, port = dns_node(lab, *flags)
    pages = Page(lab), Page(lab)
    sick, well = (page.url.rpartition(":")[2] for page in pages)
    node.client.register_all(instance(port=int(sick)), instance(port=int(well)))

    def ports():
        return {record.split()[2] for record in kdig(port, ORDERS, "SRV").records}

    assert ports() == {sick, well}
    pages[0].status = 503
    eventually(lambda: ports() == {well})
    pages[0].status = 200
    eventually(lambda: ports() == {sick, well})


def test_a_truncated_answer_is_whole_over_tcp_and_is_rendered_once_within_the_budget(lab):
    node, port = dns_node(lab)
    node.client.register_all(*many(200))
    before = node.client.metric("muster_reply_memory_bytes")
    cut = kdig(port, ORDERS, "SRV", "+ignore")
    assert ("tc" in cut.flags, len(cut.records)) == (True, 10)
    assert len(kdig(port, ORDERS, "SRV", "+ignore", "+bufsize=65535").records) == 180
    assert len(set(kdig(port, ORDERS, "SRV").records)) == 200
    assert node.client.metric('muster_dns_truncated_total{transport="udp"}') == 3
    assert node.client.metric("muster_shared_replies_rendered_total") == 1
    assert node.client.metric("muster_reply_memory_bytes") > before + 200 * 100


def test_only_the_named_networks_are_answered_and_only_once_the_node_is_ready(lab):
    node, port = dns_node(lab, "--muster.dns.networks=127.0.0.2", peers=[vacant_url(lab)], start=False)
    node.start(ready=False)
    assert kdig(port, ORDERS, "A", "-b", "127.0.0.2").status == "SERVFAIL"
    assert kdig(port, ORDERS, "A", "-b", "127.0.0.3").status == "REFUSED"
    stranger = connect(lab, port, "127.0.0.3")
    stranger.sendall(framed(query(1)))
    assert is_closed(stranger)
    assert queries(node, "tcp", "refused") == 1
    assert "refused DNS to 127.0.0.3, which is not in muster.dns.networks" in node.log()


@pytest.mark.parametrize("everywhere", ["0.0.0.0", "::"])
def test_a_reply_comes_from_the_address_that_was_asked(lab, everywhere):
    _, port = dns_node(lab, f"--muster.dns.address={everywhere}")
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.settimeout(TIMEOUT)
        asker.sendto(query(1), ("127.0.0.9", port))
        assert asker.recvfrom(512)[1] == ("127.0.0.9", port)


@pytest.mark.threaded
def test_a_connection_carries_many_queries_and_one_that_is_not_read_holds_up_nobody(lab):
    node, port = dns_node(lab)
    documents = node.client.register_all(*many(300))
    stalled = connect(lab, port)
    stalled.sendall(b"".join(framed(query(number, kind=33)) for number in range(100)))
    eventually(lambda: queries(node, "tcp", "noerror") > 1)

    slow = connect(lab, port)
    slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with slow.makefile("rb") as stream, socket.socket(type=socket.SOCK_DGRAM) as asker, ThreadPoolExecutor(1) as pool:
        changing = pool.submit(lambda: [node.client.set_metadata(each, {"a": "b"}) for each in documents[:50]])
        asker.settimeout(TIMEOUT)
        asker.connect((LOOPBACK, port))
        for byte in framed(query(7)):
            slow.sendall(bytes([byte]))
            for datagram in (b"", b"\xff" * 3000, query(8)):
                asker.send(datagram)
            assert asker.recv(512)[:2] == b"\0\x08"
        assert read_reply(stream) == (7, 300)
        changing.result()
    assert queries(node, "tcp", "noerror") < 100
    with stalled.makefile("rb") as stream:
        assert [read_reply(stream) for _ in range(100)] == [(number, 300) for number in range(100)]

    for junk in (b"GET / HTTP/1.1\r\n\r\n", framed(b"")):
        confused = connect(lab, port)
        confused.sendall(junk)
        assert is_closed(confused)
    assert queries(node, "tcp", "ignored") == 2


def test_a_new_connection_takes_the_place_of_the_one_that_has_been_idle_for_longest(lab):
    node, port = dns_node(lab)
    oldest = connect(lab, port)
    oldest.sendall(b"\0")
    eventually(lambda: node.client.metric("muster_dns_connections") == 1)
    for _ in range(MAX_CONNECTIONS):
        connect(lab, port).sendall(b"\0")
    assert is_closed(oldest)
    assert kdig(port, ORDERS, "A", "+tcp").status == "NXDOMAIN"
    assert node.client.metric("muster_dns_connections") <= MAX_CONNECTIONS


def test_the_settings_are_summed_up_and_a_bad_one_is_named(lab):
    def checked(*flags):
        result = lab.run("musterd", "--check-config", *flags)
        return result.returncode, result.stdout + result.stderr

    on = "--muster.dns.port=8600"
    assert "DNS" not in checked()[1]
    assert "DNS on 127.0.0.1, port 8600: APP.service.muster, with no login, for 127.0.0.0/8" in checked(on)[1]
    assert "answers only loopback" in checked(on, "--server.address=192.0.2.1")[1]
    assert "does nothing without muster.dns.port" in checked("--muster.dns.ttl=5")[1]
    domains = [f"domain={each}" for each in (".", "a..b", "a b", "é", "x" * 64, "abcd." * 21)]
    for bad in ("networks=10.0.0.0/33", "networks=,", "port=8761", "port=0", "ttl=-1", *domains):
        status, text = checked(on, f"--muster.dns.{bad}")
        assert (status, f"muster.dns.{bad.partition('=')[0]}" in text) == (2, True), text


def test_a_port_that_is_taken_stops_the_start(lab):
    port = lab.port()
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, port))
        result = lab.run("musterd", f"--server.port={lab.port()}", f"--muster.dns.port={port}")
    assert result.returncode == 1
    assert f"DNS: cannot listen on 127.0.0.1 UDP port {port}: Address already in use" in result.stderr
    assert not is_listening(port)


def test_an_asker_is_a_caller_and_dns_on_a_peer_makes_a_drain_wait_for_the_worst_case(lab):
    scaled = ("--eureka.client.registry-fetch-interval-seconds=200ms", "--muster.callers.cache-allowance=500ms")
    peer, port = dns_node(lab, *scaled, "--muster.dns.ttl=2s", start=False)
    node, _ = lab.join(lab.node(*scaled, start=False), peer)
    musterctl = Musterctl(lab, node)
    (orders,) = node.client.register_all(instance("ORDERS", "a"))

    def listed():
        kdig(port, ORDERS, "A", "-b", "127.0.0.7")
        return node.client.get_json("/muster/v1/callers?app=orders")["callers"]

    (caller,) = eventually(listed)
    assert (caller["protocol"], caller["address"], caller["only"]) == ("dns", "127.0.0.7", "ORDERS")

    def reach(wait):
        return node.client.get_json(f"/muster/v1/instances/ORDERS/a/reach?wait={wait}")

    def drained_for_dns():
        node.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
        return "DNS is on" in (reach("0s")["reason"] or "")

    eventually(drained_for_dns)
    musterctl("drain", "orders", "a", "--until-safe")
    safe = reach("0s")
    assert safe["safe"]
    assert safe["safeAt"] - int(node.client.lookup(orders)["lastUpdatedTimestamp"]) >= 200 + 500 + 2000


@pytest.mark.external
def test_haproxy_routes_follows_a_drain_and_rides_out_a_restart(lab):
    node, port = dns_node(lab, DURABLE)
    first, second = node.client.register_all(backend(lab), backend(lab))
    check_gateway(haproxy(lab, port), node, first, second)


@pytest.mark.external
def test_haproxy_has_let_go_once_a_drain_a_rule_or_a_cancel_is_safe(lab):
    node, port = dns_node(
        lab, "--eureka.client.registry-fetch-interval-seconds=1", "--muster.callers.cache-allowance=1s"
    )
    drained, ruled, cancelled, kept = node.client.register_all(
        backend(lab), backend(lab, zone="a"), backend(lab), backend(lab)
    )
    gateway, musterctl = haproxy(lab, port), Musterctl(lab, node)
    gateway.wait_reaching_only(drained, ruled, cancelled, kept)
    musterctl("drain", "orders", drained["instanceId"], "--until-safe")
    assert gateway.reaches_only(ruled, cancelled, kept)

    node.client.cancel(cancelled).expect(200)
    rule = {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE"}
    node.client.request("PUT", "/muster/v1/rules/a", rule).expect(200)
    for path in ("rules/a", f"instances/ORDERS/{cancelled['instanceId']}"):
        reach = node.client.get_json(f"/muster/v1/{path}/reach?wait=20s")
        assert (reach["safe"], "DNS is on" in reach["reason"]) == (True, True)
    assert gateway.reaches_only(kept)


@pytest.mark.external
def test_haproxy_follows_weights_over_tcp_while_another_node_is_not_ready(lab):
    starting, starting_port = dns_node(lab, peers=[vacant_url(lab)], start=False)
    starting.start(ready=False)
    node, port = dns_node(lab)
    light, heavy = node.client.register_all(backend(lab, weight="256"), backend(lab, weight="768"))
    servers = f"nameserver b tcp@{LOOPBACK}:{starting_port}\n  nameserver a tcp@"
    gateway = haproxy(lab, port, ("nameserver a ", servers), ("8192", "65535"))
    shares = {light["instanceId"]: 5, heavy["instanceId"]: 15}
    gateway.wait_until(lambda: Counter(gateway.call() for _ in range(20)) == shares)
    throughout(lambda: gateway.reaches_only(light, heavy), 2.5)
    assert queries(starting, "tcp", "servfail") > 1


@pytest.mark.external
def test_coredns_forwards_follows_a_drain_and_rides_out_a_restart(lab):
    node, port = dns_node(lab, DURABLE)
    first, *_ = node.client.register_all(*many(40))
    forwarder = CoreDns(lab, port)
    assert len(kdig(forwarder.port).records) == 40
    services = kdig(forwarder.port, "_orders._tcp.service.muster", "SRV").records
    assert len(services) == 40
    assert kdig(forwarder.port, services[0].split()[-1]).records == [first["ipAddr"]]
    assert kdig(forwarder.port, "billing.service.muster").status == "NXDOMAIN"

    node.client.set_override(first, "OUT_OF_SERVICE").expect(200)
    left = kdig(forwarder.port).records
    assert (len(left), first["ipAddr"] in left) == (39, False)
    node.restart()
    assert kdig(forwarder.port).records == left
