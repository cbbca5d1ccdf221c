"""Completion in the real shells: a line is typed on a terminal, with a Tab, and then run."""

import os
import pty
import select
import subprocess

import pytest

from harness import ROOT, eventually, instance
from harness.musterctl import Musterctl
from harness.paths import program_command
from harness.process import child_environment

SCRIPTS = ROOT / "conf/completion"
# Only completion reaches the program. A line that is run records its arguments.
WRAPPER = """#!/bin/sh
[ "$1" = --complete ] && exec {program} "$@"
printf '%s\\n' "$@" > arguments.new && mv arguments.new arguments
"""
SHELLS = {
    "bash": (["bash", "--norc"], f". /usr/share/bash-completion/bash_completion; . {SCRIPTS}/musterctl"),
    "zsh": (["zsh", "--no-rcs"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
    "fish": (["fish", "--no-config", "--private"], f"source {SCRIPTS}/musterctl.fish"),
}


@pytest.fixture(scope="module")
def registry(module_lab):
    node = module_lab.node()
    for app, name in [("ORDERS", "host:orders:80"), ("ORDERS", "x $(id>ran)"), ("BILLING", "host:billing:80")]:
        node.client.register(instance(app, name, lease=600)).expect(204)
    Musterctl(module_lab, node)("rule", "set", "canary", "--app", "orders", "--set", "weight=1")
    return node


class Shell:
    def __init__(self, lab, name):
        self.home = lab.subdirectory(name)
        program = program_command("musterctl", lab.variant)[-1]
        (self.home / "musterctl").write_text(WRAPPER.format(program=program))
        (self.home / "musterctl").chmod(0o755)
        (self.home / "_musterctl").symlink_to(SCRIPTS / "musterctl.zsh")
        (self.home / ".local/share/fish/generated_completions").mkdir(parents=True)  # or fish reads every man page
        env = child_environment(Musterctl(lab).env)
        env |= {"PATH": f"{self.home}:{env['PATH']}", "HOME": str(self.home), "TERM": "vt100"}
        command, setup = SHELLS[name]
        self.keyboard, terminal = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        process = subprocess.Popen(["setsid", "--ctty", *command], env=env, cwd=self.home, **streams)
        os.close(terminal)
        lab.callback(process.wait)
        lab.callback(process.kill)
        lab.callback(os.close, self.keyboard)
        self.shown = b""
        assert self.enter(f"{setup}; musterctl ready") == ["ready"]

    def enter(self, keys):
        """The arguments that musterctl is run with."""
        record = self.home / "arguments"
        record.unlink(missing_ok=True)
        os.write(self.keyboard, f"{keys}\n".encode())

        def has_run():
            while select.select([self.keyboard], [], [], 0)[0]:
                self.shown += os.read(self.keyboard, 1 << 16)
            return record.exists()

        eventually(has_run, interval=0.01)
        return record.read_text().splitlines()


@pytest.mark.parametrize("name", SHELLS)
def test_a_tab_completes_commands_options_files_and_names_from_the_registry(lab, registry, name):
    shell, url = Shell(lab, name), registry.service_url
    (shell.home / "saved.json").touch()
    for keys, arguments in {
        "--user me dra\t": "--user me drain",
        "drain a b --unt\t": "drain a b --until-safe",
        "guard r\t": "guard release",
        "instances --status O\t": "instances --status OUT_OF_SERVICE",
        "instances --status=O\t": "instances --status=OUT_OF_SERVICE",
        "import sav\t": "import saved.json",
        "apps --cacert=sav\t": "apps --cacert=saved.json",
        "wait --up sav\t": "wait --up sav",
        "drain or\t": "drain or",  # no server answers
        f"-s '{url}' drain or\t": f"-s {url} drain ORDERS",
        f"--server={url} drain orders host:o\t": f"--server={url} drain orders host:orders:80",
        f"-s {url} wait billing --id h\t": f"-s {url} wait billing --id host:billing:80",
        f"-s {url} rul\trem\tc\t": f"-s {url} rule remove canary",
    }.items():
        assert shell.enter(f"musterctl {keys}") == arguments.split(), shell.shown[-500:]
    assert shell.enter(f"musterctl -s {url} drain orders x\t")[-1] == "x $(id>ran)"
    assert not (shell.home / "ran").exists()
