"""The harness does what other tests rely on it for."""

import sys

import pytest

from harness import Lab, Process, eventually, instance, services, throughout
from harness.process import child_environment


def python_process(lab, source):
    process = lab.adopt(Process(lab.subdirectory("python"), [sys.executable, "-uc", source]))
    process.launch()
    eventually(process.log)
    return process


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("print('==7==ERROR: AddressSanitizer: heap-use-after-free'); input()", "sanitizer report"),
        ("print('WARNING: ThreadSanitizer: data race'); input()", "sanitizer report"),
        ("print('a.c:1:2: runtime error: signed integer overflow'); input()", "sanitizer report"),
        ("import os, signal; signal.signal(15, lambda *_: os._exit(3)); print(); signal.pause()", "ended with 3"),
    ],
)
def test_an_unclean_process_fails_the_test(tmp_path, source, complaint):
    with pytest.raises(AssertionError, match=complaint), Lab(tmp_path, "asan", java_allowed=False) as lab:
        python_process(lab, source)


def test_waiting_can_fail():
    with pytest.raises(AssertionError, match="not within"):
        eventually(lambda: False, timeout=0.1)
    answers = iter([True, True, False])
    with pytest.raises(AssertionError, match="False after"):
        throughout(lambda: next(answers), seconds=60)


def test_children_do_not_inherit_the_developers_settings(monkeypatch):
    monkeypatch.setenv("SERVER_PORT", "1")
    assert "SERVER_PORT" not in child_environment()


@pytest.mark.java
def test_the_java_server_can_be_secured_and_reached_through_a_breakable_link(lab):
    server = lab.java(login=("ops", "p@ss word"), tls=lab.authority().issue(), context_path="/registry")
    orders = instance()
    server.client.register(orders).expect(204)
    assert server.client.using(login=None).get("/eureka/apps").status == 401

    link = lab.proxy(server)
    assert link.client.lists(orders)
    link.cut()
    with pytest.raises(OSError, match=r"reset|EOF|closed|pipe"):
        link.client.lists(orders)
    link.blackhole()
    with pytest.raises(TimeoutError):
        link.client.using(timeout=0.3).lists(orders)
    link.heal()
    assert link.client.lists(orders)
    assert link.bytes_carried > 0


@pytest.mark.java
def test_the_spring_service_can_log_in_over_mutual_tls(lab):
    authority = lab.authority()
    server = lab.java("--server.ssl.client-auth=need", login=("ops", "secret"), tls=authority.issue(), start=False)
    server.client.tls = authority.context(authority.issue("test"))
    server.start()
    orders = services.spring(lab, server.service_url, "orders", trust=authority, identity=authority.issue("orders"))
    eventually(lambda: orders.discover("orders") == {orders.address})
