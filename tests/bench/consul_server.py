"""A real Consul server, with the benchmark's instances."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import Instance, Lab, Server
from harness.conda import conda_program
from harness.ports import LOOPBACK
from rig import document


class Consul(Server):
    """One server, and not `-dev`, which indents its JSON. Each instance is a node with a service and a check."""

    clean_exits = (0, 1)

    def __init__(self, lab: Lab) -> None:
        command = [conda_program("consul"), "agent", "-config-file=consul.json"]
        super().__init__(lab.subdirectory("consul"), command, lab.port(), bare=True, env={"CHECKPOINT_DISABLE": "1"})
        self.dns_port = lab.port()
        ports = {"http": self.port, "dns": self.dns_port, "server": lab.port(), "serf_lan": lab.port(), "serf_wan": -1}
        settings = {"server": True, "bootstrap": True, "data_dir": "data", "node_name": "bench", "log_level": "warn"}
        settings |= {"bind_addr": LOOPBACK, "client_addr": LOOPBACK, "ports": ports, "disable_update_check": True}
        self.write("consul.json", json.dumps(settings))
        lab.adopt(self).start()

    def is_ready(self) -> bool:
        return bool(self.client.get_json("/v1/status/leader"))

    def fill(self, count: int) -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.set_passing, map(document, range(count))))

    def set_passing(self, instance: Instance, passing: bool = True) -> None:
        name, address = instance["instanceId"], instance["ipAddr"]
        metadata = {key.replace(".", "-"): value for key, value in instance["metadata"].items()}
        service = {"ID": name, "Service": instance["app"].lower(), "Address": address, "Port": 8080, "Meta": metadata}
        check = {"CheckID": f"service:{name}", "ServiceID": name, "Status": "passing" if passing else "critical"}
        body = {"Node": instance["hostName"], "Address": address, "Service": service, "Check": check}
        self.client.request("PUT", "/v1/catalog/register", body).expect(200)
