"""Unmodified Eureka clients work against a three-node cluster."""

import time

import pytest

from harness import eventually, instance, services, throughout
from harness.prometheus import Prometheus
from harness.services import LEASE

LIBRARIES = [
    pytest.param(services.spring, marks=pytest.mark.java),
    pytest.param(services.python),
    pytest.param(services.javascript, marks=pytest.mark.external),
    pytest.param(services.fargo_xml, marks=pytest.mark.external),
    pytest.param(services.fargo_json, marks=pytest.mark.external),
]


def statuses(cluster, service):
    return [node.client.status_of(service.instance) for node in cluster]


def registration_time(node, service):
    document = node.client.lookup(service.instance)
    return document and document["leaseInfo"]["registrationTimestamp"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_service_registers_discovers_renews_and_comes_back_after_a_404(lab, cluster, library):
    home, other, third = cluster
    service = library(lab, home.service_url, "orders")
    service.wait_started()
    eventually(lambda: statuses(cluster, service) == ["UP"] * 3)

    # It discovers what other nodes accept, and notices when that leaves.
    billing = [instance("BILLING", port=port, metadata={"note": "<a & b>"}) for port in (8081, 8082)]
    other.client.register(billing[0]).expect(204)
    third.client.register(billing[1]).expect(204)
    eventually(lambda: service.discover("BILLING") == {"127.0.0.1:8081", "127.0.0.1:8082"})
    other.client.cancel(billing[0]).expect(200)
    eventually(lambda: service.discover("BILLING") == {"127.0.0.1:8082"})

    # It outlives its lease on every node, by renewing and not by registering again.
    assert third.client.lookup(service.instance)["leaseInfo"]["durationInSecs"] == LEASE
    registered = registration_time(home, service)
    throughout(lambda: statuses(cluster, service) == ["UP"] * 3, LEASE + 2, interval=0.2)
    assert registration_time(home, service) == registered

    # Removed behind its back, it is told so by a 404 and registers again.
    home.client.cancel(service.instance).expect(200)
    eventually(lambda: (registration_time(home, service) or 0) > registered)
    eventually(lambda: statuses(cluster, service) == ["UP"] * 3)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_service_that_shuts_down_leaves_without_waiting_for_its_lease(lab, cluster, library):
    service = library(lab, cluster[0].service_url, "orders", lease=3600)
    service.wait_started()
    eventually(lambda: statuses(cluster, service) == ["UP"] * 3)
    service.leave()
    eventually(lambda: statuses(cluster, service) == [None] * 3)


@pytest.mark.java
def test_a_killed_spring_service_leaves_another_spring_clients_view_when_its_lease_ends(lab, cluster):
    orders = services.spring(lab, cluster[0].service_url, "orders")
    shop = services.spring(lab, cluster[1].service_url, "shop")
    orders.wait_started()
    eventually(lambda: shop.discover("orders") == {orders.address})

    orders.kill()
    killed = time.monotonic()
    eventually(lambda: None in statuses(cluster, orders))
    first_gone = time.monotonic() - killed
    eventually(lambda: statuses(cluster, orders) == [None] * 3)
    last_gone = time.monotonic() - killed

    # The lease began at a heartbeat shortly before the kill. Java would hold it twice as long.
    assert LEASE - 3 < first_gone <= last_gone < LEASE + 4
    eventually(lambda: shop.discover("orders") == set())


@pytest.mark.external
@pytest.mark.parametrize("path", ["/eureka", "/eureka/"])
def test_prometheus_follows_the_registry(lab, cluster, path):
    orders = instance("ORDERS", "orders-1", port=8081, metadata={"team": "checkout"})
    cluster[0].client.register(orders).expect(204)
    prometheus = Prometheus(lab, cluster[1].client.url(path))

    labels = eventually(prometheus.targets)["127.0.0.1:8081"]
    assert labels["__meta_eureka_app_name"] == "ORDERS"
    assert labels["__meta_eureka_app_instance_id"] == "orders-1"
    assert labels["__meta_eureka_app_instance_status"] == "UP"
    assert labels["__meta_eureka_app_instance_port_enabled"] == "true"
    assert labels["__meta_eureka_app_instance_metadata_team"] == "checkout"

    cluster[2].client.register(instance("BILLING", port=8082)).expect(204)
    cluster[0].client.cancel(orders).expect(200)
    eventually(lambda: set(prometheus.targets()) == {"127.0.0.1:8082"})
