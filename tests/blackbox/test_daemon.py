"""musterd as a program: flags, start, tasks and stop."""

import re
import signal
from pathlib import Path

import pytest

from harness import eventually, instance


def test_help_and_version(lab):
    assert re.fullmatch(r"\S+ \d+\.\d+\.\d+\n", lab.run("musterd", "--version").stdout)
    shown = lab.run("musterd", "--help")
    assert shown.returncode == 0
    for name in ("--config", "--check-config", "--print-config", "server.port", "muster.lease.multiplier"):
        assert name in shown.stdout


def test_flags_beat_the_environment_which_beats_the_file(lab):
    file = lab.directory / "node.properties"
    file.write_text("server.port=1\nmuster.retention=1m\nmuster.guard.min-late=1\n")
    env = {"SERVER_PORT": "2", "MUSTER_GUARD_MINLATE": "2"}
    lines = lab.run("musterd", "--config", file, "--server.port=3", "--print-config", env=env).stdout.splitlines()
    assert {"server.port=3", "muster.guard.min-late=2", "muster.retention=1m"} <= set(lines)
    assert "node.properties" in lines[lines.index("muster.retention=1m") - 1]


def test_checking_names_the_file_line_and_key(lab):
    (lab.directory / "application.yml").write_text("server:\n  port: eighty\n")
    checked = lab.run("musterd", "--check-config")
    assert checked.returncode == 2
    assert re.search(r"application\.yml.*2.*server\.port", checked.stdout)


def test_a_bad_setting_ends_the_start_with_one_line(lab):
    result = lab.run("musterd", f"--server.port={lab.port()}", "--muster.lease.multiplier=often")
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert "muster.lease.multiplier" in line


@pytest.mark.parametrize("flags", [[], ["--spring.application.name=registry", "--eureka.instance.hostname=127.0.0.1"]])
def test_a_busy_port_ends_the_start_with_one_line(lab, node, flags):
    eventually(lambda: "ready with 0 instances" in node.log())
    result = lab.run("musterd", "--server.address=127.0.0.1", f"--server.port={node.port}", *flags)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert str(node.port) in line
    assert "in use" in line


def test_an_unknown_key_is_only_a_warning(lab):
    node = lab.node("--eureka.client.service-urls.defaultZone=http://127.0.0.1:1/eureka/")
    assert re.search(r"WARN.*service-urls", node.log())
    assert node.client.get_json("/muster/v1/cluster")["peers"] == []


def test_an_unconfigured_node_listens_on_loopback_only(lab):
    port = lab.port()
    node = lab.node(f"--server.port={port}", port=port, bare=True)
    sockets = [line.split() for name in ("tcp", "tcp6") for line in Path(f"/proc/net/{name}").read_text().splitlines()]
    assert {row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{port:04X}")} == {f"0100007F:{port:04X}"}
    eventually(lambda: "loopback" in node.log())


def test_a_lone_node_is_ready_in_its_first_answer(lab):
    node = lab.node(start=False)
    node.launch()
    assert eventually(lambda: node.client.get("/eureka/apps"), interval=0).status == 200
    assert node.client.get_json("/actuator/health")["status"] == "UP"


def test_tasks_are_shown_with_their_counters(client):
    def tasks():
        return {task["name"]: task for task in client.get_json("/muster/v1/tasks")["tasks"]}

    eventually(lambda: tasks()["eviction"]["successes"] >= 2 and tasks()["peer-refresh"]["successes"] >= 1)
    eviction = tasks()["eviction"]
    del eviction["successes"]
    idle = {"timeouts": 0, "rejections": 0, "failures": 0, "lastError": None}
    assert eviction == {"name": "eviction", "intervalMs": 1000, "delayMs": 1000, **idle}


def test_each_change_is_logged_on_one_line_with_its_source(node):
    node.client.register(instance("ORDERS", "one\nERROR forged")).expect(204)
    assert "INFO  ORDERS/one?ERROR forged registered (UP) from 127.0.0.1\n" in node.log()


@pytest.mark.threaded
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_with_connections_open(node, number):
    node.client.register(instance()).expect(204)
    with node.client.connect() as unfinished:
        unfinished.sendall(b"POST /eureka/apps/ORDERS HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        node.send_signal(number)
        assert node.wait_for_exit() == 0


@pytest.mark.release
def test_it_is_small(node):
    assert node.rss() < 20e6
    for number in range(1000):
        node.client.register(instance(f"APP{number % 50}")).expect(204)
    assert len(node.client.instances()) == 1000
    assert node.rss(peak=True) < 32e6
