"""musterctl announce, against Muster. test_musterctl_java.py has it against the Java server."""

import fcntl
import json
import os
import signal
import socket

import pytest

from harness import Process, instance, throughout
from harness.musterctl import Musterctl, Page
from harness.paths import program_command

SEARCH = instance("SEARCH", "127.0.0.1:search:9200")
ANNOUNCE = ["announce", "--app", "search", "--port", "9200", "--ip", "127.0.0.1"]


@pytest.mark.threaded
def test_it_registers_renews_and_cancels(lab, node):
    announcer = Musterctl(lab, node).spawn(*ANNOUNCE, "--interval", "1s", "--metadata", "zone=a=1")
    document = announcer.wait_until(lambda: node.client.lookup(SEARCH))
    wanted = {
        "hostName": "127.0.0.1",
        "status": "UP",
        "port": {"$": 9200, "@enabled": "true"},
        "vipAddress": "search",
        "homePageUrl": "http://127.0.0.1:9200/",
        "metadata": {"zone": "a=1"},
    }
    assert {name: document[name] for name in wanted} == wanted
    assert document["leaseInfo"]["durationInSecs"] == 3

    def renewed_for():
        lease = node.client.lookup(SEARCH)["leaseInfo"]
        return lease["lastRenewalTimestamp"] - lease["registrationTimestamp"]

    announcer.wait_until(lambda: node.client.lists(SEARCH) and renewed_for() > 900)
    node.client.cancel(SEARCH).expect(200)
    announcer.wait_until(lambda: node.client.lists(SEARCH))
    announcer.send_signal(signal.SIGTERM)
    assert announcer.wait_for_exit() == 0
    assert not node.client.lists(SEARCH)


@pytest.mark.threaded
def test_it_follows_the_health_check_without_waiting_for_a_heartbeat(lab, node):
    health = Page(lab, status=503)
    check = ["--health", f"{health.url}/health?deep=1", "--health-interval", "100ms"]
    announcer = Musterctl(lab, node).spawn(*ANNOUNCE, *check, "--interval", "1h")
    announcer.wait_for_log("the health check fails: it answered 503")
    for answer, status in [(503, "STARTING"), (200, "UP"), (500, "DOWN"), (204, "UP")]:
        health.status = answer
        announcer.wait_until(lambda status=status: node.client.status_of(SEARCH) == status)
    assert set(health.requests) == {"/health?deep=1"}
    node.client.set_override(SEARCH, "OUT_OF_SERVICE").expect(200)
    throughout(lambda: node.client.status_of(SEARCH) == "OUT_OF_SERVICE", 0.3)


@pytest.mark.parametrize("host", ["127.0.0.1", "user:word@localhost"])
def test_it_registers_a_health_url_that_others_can_call(lab, node, host):
    url = Page(lab).url + "/health?deep=1"
    Musterctl(lab, node).spawn(*ANNOUNCE, "--host", "search.example.test", "--health", url.replace("127.0.0.1", host))
    (document,) = node.wait_until(lambda: node.client.instances("SEARCH")).values()
    assert document["healthCheckUrl"] == url.replace("127.0.0.1", "search.example.test")


@pytest.mark.parametrize("nohup", [False, True])
def test_a_closed_terminal_cancels_the_registration_unless_under_nohup(lab, node, nohup):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)
    try:
        announcer = Musterctl(lab, node).spawn(*ANNOUNCE)
    finally:
        signal.signal(signal.SIGHUP, usual)
    announcer.wait_for_log("registered")
    announcer.send_signal(signal.SIGHUP)
    if nohup:
        throughout(lambda: node.client.lists(SEARCH), 0.3)
        announcer.send_signal(signal.SIGTERM)
    assert announcer.wait_for_exit() == 0
    assert not node.client.lists(SEARCH)


def test_it_waits_for_a_registry_that_starts_later(lab):
    node = lab.node(start=False)
    announcer = Musterctl(lab, node).spawn(
        "--json", "announce", "--app=tls", "--port=8443", "--secure", "--interval=1h"
    )
    announcer.wait_for_log("cannot reach.*\n")
    assert json.loads(announcer.log().splitlines()[0])
    node.start()
    document = announcer.wait_until(lambda: node.client.instances().get(f"{socket.gethostname()}:tls:8443"))
    assert (document["port"]["@enabled"], document["securePort"]) == ("false", {"$": 8443, "@enabled": "true"})
    announcer.wait_for_log("registered")
    node.stop()
    announcer.send_signal(signal.SIGINT)
    assert announcer.wait_for_exit() == 1
    assert "stays listed until its lease ends" in announcer.log()


def test_it_leaves_a_server_that_goes_silent(lab):
    first, second = lab.node(), lab.node()
    link = lab.proxy(first)
    announcer = Musterctl(lab, link, second).spawn(*ANNOUNCE, "--interval", "1s")
    announcer.wait_for_log("registered")
    link.blackhole()
    announcer.wait_until(lambda: second.client.lists(SEARCH))
    announcer.wait_for_log("no answer within 1000 ms")
    announcer.stop()


def test_a_log_that_nobody_reads_stops_neither_heartbeats_nor_the_cancel(lab, node):
    reader, writer = os.pipe()
    lab.callback(os.close, reader)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = [*program_command("musterctl", lab.variant), *ANNOUNCE, "--interval", "1s"]
    announcer = lab.adopt(Process(lab.subdirectory("announcer"), command, Musterctl(lab, node).env))
    announcer.launch(stderr=writer)
    os.close(writer)
    announcer.wait_until(lambda: node.client.lists(SEARCH))
    node.client.cancel(SEARCH).expect(200)
    announcer.wait_until(lambda: node.client.lists(SEARCH))
    announcer.stop()
    assert not node.client.lists(SEARCH)
