"""The recipes of docs/deploying.md, taken from the page and run as systemd or the kubelet would run them."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence

import yaml

from .lab import Lab
from .paths import ROOT, program_command
from .process import assert_no_sanitizer_report

Result = subprocess.CompletedProcess[str]


def code_block(language: str) -> str:
    (block,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs/deploying.md").read_text())
    return block


class Recipe:
    """The hooks of one instance of ORDERS. They find no program but `tools`, and no server but those given."""

    #: What the service and its hooks are given.
    env: dict[str, str]

    def __init__(self, lab: Lab, tools: Sequence[str]) -> None:
        self._path = lab.subdirectory("tools")
        for name in tools:
            command = program_command(name, lab.variant) if name == "musterctl" else [shutil.which(name)]
            (self._path / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (self._path / name).chmod(0o755)

    @property
    def instance_id(self) -> str:
        return self.env["EUREKA_INSTANCE_INSTANCEID"]

    def at_start(self) -> None:
        raise NotImplementedError

    def before_stop(self) -> Result:
        raise NotImplementedError

    def _run(self, command: Sequence[str], timeout: float, **env: str) -> Result:
        env = {"PATH": str(self._path), **self.env, **env}
        result = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout, check=False
        )
        assert_no_sanitizer_report("a hook", result.stderr)
        return result


class Systemd(Recipe):
    def __init__(self, lab: Lab, service_urls: Sequence[str], host: str) -> None:
        super().__init__(lab, ["sh", "musterctl"])
        self._unit = dict(re.findall(r"(?m)^(\w+)=(.*)", code_block("ini").replace("%H", host)))
        self.env = dict([("MUSTER_SERVER", ",".join(service_urls)), self._unit["Environment"].split("=")])

    def at_start(self) -> None:
        line = self._unit["ExecStartPre"]
        result = self._run(self._words(line.removeprefix("-")), 90)
        assert result.returncode == 0 or line.startswith("-"), result.stderr

    def before_stop(self, *, crashed: bool = False) -> Result:
        main_pid = {} if crashed else {"MAINPID": "1"}
        return self._run(self._words(self._unit["ExecStop"]), int(self._unit["TimeoutStopSec"]), **main_pid)

    def wait_until_up(self) -> None:
        """The rollout's step between two restarts."""
        result = self._run(re.search(r"musterctl wait [^|]*", code_block("sh"))[0].split(), 400)
        assert result.returncode == 0, result.stderr

    def _words(self, line: str) -> list[str]:
        def expand(match: re.Match[str]) -> str:
            return self.env[match[1]] if match[1] else "$"

        return [re.sub(r"\$\$|\$\{(\w+)\}", expand, word) for word in shlex.split(line)]


class Kubernetes(Recipe):
    def __init__(self, lab: Lab, service_urls: Sequence[str], host: str) -> None:
        super().__init__(lab, ["sh", "date", "sleep", "curl"])
        self._pod = yaml.safe_load(code_block("yaml"))["spec"]["template"]["spec"]
        (self._container,) = self._pod["containers"]
        fields = {"metadata.name": host}
        self.env = {
            each["name"]: each["value"] if "value" in each else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in self._container["env"]
        }
        self.env["MUSTER_NODES"] = " ".join(url.removesuffix("/eureka/") for url in service_urls)

    def at_start(self) -> None:
        result = self._hook("postStart")
        assert result.returncode == 0, f"the kubelet would kill the container: {result.stderr}"

    def before_stop(self) -> Result:
        return self._hook("preStop")

    def _hook(self, name: str) -> Result:
        command = self._container["lifecycle"][name]["exec"]["command"]
        return self._run(command, self._pod["terminationGracePeriodSeconds"])
