"""The unit file, and what musterd tells the service manager."""

import shlex
import socket
import subprocess
import time

import pytest

from harness import ROOT, eventually
from harness.paths import program_command
from harness.ports import is_listening

UNIT = (ROOT / "systemd/muster.service").read_text()


class ServiceManager:
    """The receiving end of sd_notify(3)."""

    def __init__(self, lab):
        self._socket = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._socket.bind("")
        self._socket.settimeout(1)
        self.env = {"NOTIFY_SOCKET": "@" + self._socket.getsockname()[1:].decode()}

    def expect(self, assignment):
        """Skips to the next message with `assignment`, and returns all its fields."""

        def next_message_if_it_matches():
            lines = self._socket.recv(4096).decode().splitlines()
            return assignment in lines and dict(line.split("=", 1) for line in lines)

        return eventually(next_message_if_it_matches, interval=0)


@pytest.fixture
def manager(lab):
    return ServiceManager(lab)


def analyze(lab, *arguments, unit=UNIT):
    path = lab.directory / "muster.service"
    path.write_text(unit)
    return subprocess.run(["systemd-analyze", *arguments, path], capture_output=True, text=True, check=False)


def unit_flags(directive, directory):
    """A command of the unit, without the program, as if /etc/muster and /var/lib were `directory`."""
    (line,) = (line for line in UNIT.splitlines() if line.startswith(f"{directive}="))
    return [word.replace("/etc/muster", str(directory)).replace("%S", str(directory)) for word in shlex.split(line)[1:]]


def test_the_unit_is_confined_to_an_exposure_of_two_or_less(lab):
    result = analyze(lab, "security", "--offline=true", "--threshold=20")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Overall exposure level" in result.stdout


@pytest.mark.release
def test_systemd_understands_every_line_of_the_unit(lab):
    (musterd,) = program_command("musterd", "release")
    result = analyze(lab, "verify", "--man=no", unit=UNIT.replace("/usr/bin/musterd", f'"{musterd}"'))
    assert result.returncode == 0, result.stderr
    assert "muster.service" not in result.stderr


def test_the_units_commands_check_the_configuration_and_serve_it(lab):
    port = lab.port()
    configuration = lab.directory / "application.yml"
    (lab.directory / "muster").mkdir()
    configuration.write_text("server:\n  port: eighty\n")
    assert lab.run("musterd", *unit_flags("ExecStartPre", lab.directory)).returncode == 2

    configuration.write_text(f"server:\n  address: 127.0.0.1\n  port: {port}\n")
    assert lab.run("musterd", *unit_flags("ExecStartPre", lab.directory)).returncode == 0
    assert lab.node(*unit_flags("ExecStart", lab.directory), port=port, bare=True).client.instances() == {}


@pytest.mark.threaded
def test_each_phase_is_announced(lab, manager):
    node = lab.node(env=manager.env, start=False)
    node.launch()
    manager.expect("READY=1")
    assert is_listening(node.port)

    before_reload = time.monotonic_ns() // 1000
    node.reload()
    assert int(manager.expect("RELOADING=1")["MONOTONIC_USEC"]) >= before_reload
    manager.expect("READY=1")

    node.stop()
    manager.expect("STOPPING=1")


def test_a_failed_reload_still_ends_with_ready(lab, manager):
    node = lab.node(env=manager.env, files={"application.yml": "muster.lease.multiplier: 2\n"})
    manager.expect("READY=1")
    node.write("application.yml", "muster: [unclosed\n")
    node.reload()
    manager.expect("RELOADING=1")
    manager.expect("READY=1")
    assert node.is_ready()


def test_the_watchdog_is_fed_again_and_again(lab, manager):
    lab.node(env=manager.env | {"WATCHDOG_USEC": "1000000"})
    for _ in range(3):
        manager.expect("WATCHDOG=1")
