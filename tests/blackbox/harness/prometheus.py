"""A real Prometheus that finds its targets in a registry."""

import json
import os
import shutil

from .client import Client
from .lab import Lab
from .paths import CACHE
from .ports import LOOPBACK
from .process import Process


def prometheus_program(name: str = "prometheus") -> str:
    """`prometheus` or `promtool`: the machine's own, or the one that scripts/install-packages unpacked."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:{CACHE}/prometheus/usr/bin")
    if not path:
        raise FileNotFoundError(f"{name} is missing: run `scripts/install-packages clients`")
    return path


class Prometheus(Process):
    """Drops every target that it discovers, so it connects to nothing but the registry."""

    def __init__(self, lab: Lab, service_url: str) -> None:
        self._api = Client(lab.port())
        flags = ["--config.file=config.yml", "--storage.tsdb.path=data"]
        listen = f"--web.listen-address={LOOPBACK}:{self._api.port}"
        super().__init__(lab.subdirectory("prometheus"), [prometheus_program(), *flags, listen])
        job = {
            "job_name": "registry",
            "eureka_sd_configs": [{"server": service_url, "refresh_interval": "1s"}],
            "relabel_configs": [{"source_labels": ["job"], "regex": ".*", "action": "drop"}],
        }
        self.write("config.yml", json.dumps({"scrape_configs": [job]}))
        lab.adopt(self).launch()
        lab.callback(self._api.close)

    def targets(self) -> dict[str, dict[str, str]]:
        """The labels of each discovered target, by address."""
        targets = self._api.get_json("/api/v1/targets")["data"]["droppedTargets"]
        return {target["discoveredLabels"]["__address__"]: target["discoveredLabels"] for target in targets}
