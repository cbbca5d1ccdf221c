"""A real Prometheus that finds its targets in a registry."""

import json

from .client import Client
from .lab import Lab
from .paths import debian_program
from .ports import LOOPBACK
from .process import Process


class Prometheus(Process):
    """Drops every target that it discovers, so it connects to nothing but the registry."""

    def __init__(self, lab: Lab, service_url: str) -> None:
        self._api = Client(lab.port())
        flags = ["--config.file=config.yml", "--storage.tsdb.path=data"]
        listen = f"--web.listen-address={LOOPBACK}:{self._api.port}"
        super().__init__(lab.subdirectory("prometheus"), [debian_program("prometheus", "prometheus"), *flags, listen])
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
