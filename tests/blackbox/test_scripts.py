"""scripts/run and scripts/install-packages do what the README says."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Client, Process, eventually, instance
from harness.paths import program_command
from harness.ports import is_listening

pytestmark = pytest.mark.release


@pytest.fixture
def checkout(lab):
    """The real sources and build, in a directory with a `state` of its own."""
    path = lab.directory / "my checkout"
    shutil.copytree(ROOT / "scripts", path / "scripts")
    for entry in ROOT.iterdir():
        if entry.name not in ("scripts", "state"):
            (path / entry.name).symlink_to(entry)
    return path


@pytest.fixture
def run(lab, checkout):
    """Starts scripts/run as a terminal would: in a process group of its own, which Ctrl-C signals whole."""
    program_command("musterd", "release")

    def start(*arguments):
        command = ["env", "--default-signal=INT", checkout / "scripts/run", *arguments]
        script = lab.adopt(Process(lab.subdirectory("run"), command))
        script.launch(start_new_session=True)
        return script

    return start


def client_of(lab, script, port):
    client = Client(port)
    lab.callback(client.close)
    script.wait_until(client.listing)
    return client


def flags_of(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1:-1]


def nodes_of(script):
    return [int(pid) for pid in Path(f"/proc/{script.pid}/task/{script.pid}/children").read_text().split()]


def start_cluster(lab, run, *flags):
    ports = [lab.port() for _ in range(3)]
    script = run("--cluster={},{},{}".format(*ports), *flags)
    return script, [client_of(lab, script, port) for port in ports]


def test_run_serves_with_its_arguments_and_a_state_directory_for_the_port(lab, checkout, run):
    port = lab.port()
    script = run(f"--server.port={port}")
    client_of(lab, script, port).register(instance()).expect(204)
    assert flags_of(script.pid) == [f"--server.port={port}", f"--muster.state-dir={checkout}/state/{port}"]


def test_run_keeps_the_state_directory_and_relative_paths_that_it_is_given(lab, checkout, run):
    port = lab.port()
    (lab.directory / "mine.yml").write_text(f"server:\n  address: 127.0.0.1\n  port: {port}\n")
    flags = ["--config", "../mine.yml", "--muster.state-dir=my state"]
    script = run(*flags)
    client_of(lab, script, port)
    assert flags_of(script.pid) == flags
    assert not (checkout / "state").exists()


def test_run_passes_on_a_refusal(run):
    script = run("--server.port=eighty")
    assert script.wait_for_exit() == 2
    assert "server.port" in script.log()


@pytest.mark.parametrize(
    "stop",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["ctrl-c", "sigterm"],
)
def test_a_cluster_replicates_and_stops_as_one(lab, checkout, run, stop):
    script, clients = start_cluster(lab, run)
    orders = instance()
    clients[0].register(orders).expect(204)
    eventually(lambda: all(client.lists(orders) for client in clients))
    assert {path.name for path in (checkout / "state").iterdir()} == {str(client.port) for client in clients}

    nodes = nodes_of(script)
    assert len(nodes) == 3
    stop(script.pid)
    assert script.wait_for_exit() == 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in nodes)


def test_a_cluster_outlives_a_killed_node(lab, run):
    script, (first, second, third) = start_cluster(lab, run)
    (victim,) = (pid for pid in nodes_of(script) if f"--server.port={first.port}" in flags_of(pid))
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: victim not in nodes_of(script))
    orders = instance()
    second.register(orders).expect(204)
    script.wait_until(lambda: third.lists(orders))


def test_a_cluster_stops_when_one_node_cannot_start(lab, run):
    first, busy, third = (lab.port() for _ in range(3))
    with socket.create_server(("127.0.0.1", busy)):
        script = run(f"--cluster={first},{busy},{third}")
        assert script.wait_for_exit() != 0
    eventually(lambda: f"[{busy}] " in script.log())
    assert not is_listening(first)
    assert not is_listening(third)


@pytest.mark.parametrize("extra", ["--server.port=1", "--cluster=three"])
def test_a_cluster_refuses_flags_that_make_no_sense(lab, run, extra):
    script = run(f"--cluster={lab.port()}", extra)
    assert script.wait_for_exit() == 2
    assert "--cluster=9001,9002,9003" in script.log()


def install_build_packages(lab, *, recorded):
    """Runs the installer on a machine that has no `make`, and whose `recorded` programs only print their arguments."""
    tools = lab.subdirectory("bin")
    for name in ("bash", "env", "dirname", "realpath", "cc", "pkg-config"):
        (tools / name).symlink_to(shutil.which(name))
    for name in recorded:
        (tools / name).write_text('#!/bin/sh\necho "$@" >&2\n')
        (tools / name).chmod(0o755)
    command = [ROOT / "scripts/install-packages", "build"]
    return subprocess.run(command, env={"PATH": str(tools)}, capture_output=True, text=True, check=False)


def test_only_missing_packages_are_installed(lab):
    result = install_build_packages(lab, recorded=["apt-get", "sudo"])
    assert result.returncode == 0
    assert result.stderr.endswith(" install --yes --no-install-recommends make\n")


def test_without_apt_the_missing_packages_are_named(lab):
    result = install_build_packages(lab, recorded=[])
    assert result.returncode == 1
    assert result.stderr.endswith("packages: make\n")
