"""Spring Boot Admin, set up as the manual says, watches a real service. Slow: `make check-admin` runs it."""

import pytest

from harness import Client, Process, eventually, services, throughout
from harness.consumers import ADMIN, READER, manual_file
from harness.java import ON_LOOPBACK, START_TIMEOUT, admin_command
from harness.server import as_flags

QUICK = {"eureka.client.registry-fetch-interval-seconds": 1, "spring.boot.admin.monitor.status-interval": "5s"}


@pytest.mark.java
def test_admin_finds_a_service_keeps_it_through_a_drain_and_lets_it_go(lab):
    node, api = lab.node(*READER, login=ADMIN), Client(lab.port())
    flags = as_flags({**ON_LOOPBACK, **QUICK, "server.port": api.port})
    admin = lab.adopt(Process(lab.subdirectory("admin"), [*admin_command(), *flags]))
    admin.write("application.properties", manual_file("admin.properties", {8761: node.port}))
    admin.launch()
    lab.callback(admin.kill)
    lab.callback(api.close)
    exposed = "--management.endpoints.web.exposure.include=health,info,metrics"
    orders = services.spring(lab, node.service_url, "ORDERS", exposed, lease=600)

    def statuses():
        return [(each["registration"]["name"], each["statusInfo"]["status"]) for each in api.get_json("/instances")]

    admin.wait_until(lambda: statuses() == [("ORDERS", "UP")], 2 * START_TIMEOUT)
    (found,) = api.get_json("/instances")
    eventually(lambda: "jvm.memory.used" in api.get_json(f"/instances/{found['id']}/actuator/metrics")["names"])
    assert "admin" in {each["name"].lower() for each in node.client.get_json("/muster/v1/callers")["callers"]}

    node.client.set_override(orders.instance, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: statuses() == [("ORDERS", "OUT_OF_SERVICE")], 60)
    throughout(statuses, 3)
    orders.leave()
    eventually(lambda: statuses() == [])
