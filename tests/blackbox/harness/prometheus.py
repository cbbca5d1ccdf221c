"""A real Prometheus that finds its targets in a registry."""

import json
from pathlib import Path
from typing import Any

from .client import Client
from .lab import Lab
from .paths import debian_program
from .ports import LOOPBACK
from .process import Process


class Prometheus(Process):
    """Debian's, unless `program` is another."""

    def __init__(self, lab: Lab, configuration: str, program: Path | None = None) -> None:
        self._api = Client(lab.port())
        flags = ["--config.file=config.yml", "--storage.tsdb.path=data"]
        listen = f"--web.listen-address={LOOPBACK}:{self._api.port}"
        command = [program or debian_program("prometheus", "prometheus"), *flags, listen]
        super().__init__(lab.subdirectory("prometheus"), command)
        self.write("config.yml", configuration)
        lab.adopt(self).launch()
        lab.callback(self._api.close)

    def targets(self, kind: str = "active") -> list[dict[str, Any]]:
        """As its API gives them. The other kind is `dropped`."""
        return self._api.get_json("/api/v1/targets")["data"][f"{kind}Targets"]


class EurekaPrometheus(Prometheus):
    """Drops every target that it discovers, so it connects to nothing but the registry."""

    def __init__(self, lab: Lab, service_url: str) -> None:
        job = {
            "job_name": "registry",
            "eureka_sd_configs": [{"server": service_url, "refresh_interval": "1s"}],
            "relabel_configs": [{"source_labels": ["job"], "regex": ".*", "action": "drop"}],
        }
        super().__init__(lab, json.dumps({"scrape_configs": [job]}))

    def labels(self) -> dict[str, dict[str, str]]:
        """Those of each discovered target, by address."""
        return {each["discoveredLabels"]["__address__"]: each["discoveredLabels"] for each in self.targets("dropped")}
