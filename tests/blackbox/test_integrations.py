"""What the manual says of Prometheus, nginx and Spring's own health check, on the real ones."""

import json

import pytest

from harness import Client, eventually, instance, instance_path, services
from harness.consumers import ADMIN, READER, manual_file
from harness.musterctl import Musterctl, Page, vacant_url
from harness.nginx import Nginx
from harness.patients import CHECKS, bystander, check_of, shown
from harness.prometheus import Prometheus


@pytest.mark.external
def test_prometheus_scrapes_each_actuator_and_keeps_drained_instances(lab):
    node = lab.node(*READER, login=ADMIN)
    pages = {"ORDERS": Page(lab, body=b"orders 1\n"), "BILLING": Page(lab, body=b"bills 1\n")}
    ports = {app: page.url.rpartition(":")[2] for app, page in pages.items()}
    orders = instance("ORDERS", port=lab.port(), metadata={"management.port": ports["ORDERS"]})
    for document in (orders, instance("BILLING", port=int(ports["BILLING"]))):
        node.client.register(document).expect(204)
    node.client.set_override(orders, "OUT_OF_SERVICE").expect(200)

    quick = "global: {scrape_interval: 1s}\n"
    prometheus = Prometheus(lab, quick + manual_file("eureka-sd.yaml", {8761: node.port}))
    eventually(lambda: [each["health"] for each in prometheus.targets()] == ["up", "up"])
    scraped = {each["labels"]["application"]: each["scrapeUrl"] for each in prometheus.targets()}
    assert scraped == {app: f"{page.url}/actuator/prometheus" for app, page in pages.items()}
    assert [each["user"] for each in node.client.get_json("/muster/v1/callers")["callers"]] == ["reader"]


@pytest.mark.external
def test_nginx_passes_ids_actions_and_streams_and_outlives_a_node(lab):
    nodes = lab.cluster(2, login=ADMIN)
    front = Nginx(lab, *nodes).client
    odd = instance("ORDERS", "a/b c%2F?é")
    front.register(odd).expect(204)
    front.heartbeat(odd).expect(200)
    assert "<html" in front.get("/", "text/html").expect(200).text
    assert "muster-caller=" in front.get("/eureka/apps").headers["Set-Cookie"]

    with front.using(login=None).connect() as connection, connection.makefile() as stream:
        login = "Basic Ym9zczpib3NzLXdvcmQ="
        request = "GET /registry/muster/v1/watch HTTP/1.0\r\nAccept: text/event-stream\r\n"
        connection.sendall(f"{request}Authorization: {login}\r\n\r\n".encode())
        assert any(line.startswith("id: ") for line in stream)
        page = {"Origin": f"http://{front.host}:{front.port}"}
        front.request("PUT", f"{instance_path(odd)}/status?value=OUT_OF_SERVICE", b"", page).expect(200)
        event = json.loads(next(line for line in stream if line.startswith("data: ")).removeprefix("data: "))
        assert (event["id"], event["instance"]["status"]) == (odd["instanceId"], "OUT_OF_SERVICE")

    def node_id(client):
        return client.get_json("/muster/v1/cluster")["node"]["id"]

    (chosen,) = {node_id(front) for _ in range(6)}
    (used,) = (node for node in nodes if node_id(node.client) == chosen)
    eventually(lambda: all(node.client.status_of(odd) == "OUT_OF_SERVICE" for node in nodes))
    used.kill()
    front.register(instance()).expect(204)
    used.peers = [vacant_url(lab)]
    used.start(ready=False)
    assert front.lists(odd)
    used.client.get("/eureka/apps").expect(503)


@pytest.mark.java
def test_spring_reports_its_own_health_and_each_report_undoes_a_metadata_edit(lab):
    node = lab.node(*CHECKS, "--eureka.client.registry-fetch-interval-seconds=1")
    client, ctl = node.client, Musterctl(lab, node)
    flags = [f"--{line}" for line in manual_file("healthcheck.properties", {30: 1, 40: 1}).splitlines()]
    service = services.spring(lab, node.service_url, "ORDERS", *flags, lease=600)
    orders, own = service.instance, Client(service.port)
    lab.callback(own.close)
    service.wait_started()

    def become(health, served, check):
        own.request("PUT", f"/sick/{health == 'DOWN'}", "").expect(200)
        eventually(lambda: shown(client, orders)["reportedStatus"] == health)
        eventually(lambda: (client.status_of(orders), check_of(client, orders)["state"]) == (served, check))

    def edits():
        return client.lookup(orders)["metadata"].keys() & {"edited", "ruled"}

    def renewed():
        return client.lookup(orders)["leaseInfo"]["lastRenewalTimestamp"]

    def edit_outlasts_heartbeats():
        ctl("metadata", "orders", orders["instanceId"], "edited=yes")
        before = renewed()
        eventually(lambda: renewed() > before + 1500)
        return edits() == {"edited", "ruled"}

    ctl("rule", "set", "lasting", "--app", "orders", "--set", "ruled=yes")
    eventually(lambda: client.status_of(orders) == "UP")
    eventually(edit_outlasts_heartbeats)  # a service that has just started registers several times

    become("DOWN", "DOWN", "skipped")  # though it is the application's only instance
    assert edits() == {"ruled"}
    client.register(bystander()).expect(204)
    become("UP", "UP", "passing")

    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    become("DOWN", "DOWN", "skipped")
    become("UP", "OUT_OF_SERVICE", "passing")
    client.delete_override(orders).expect(200)
    eventually(lambda: client.status_of(orders) == "UP")
