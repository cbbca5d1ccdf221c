"""Unmodified Eureka clients work against a three-node cluster."""

import time

import pytest

from harness import eventually, instance, services, throughout
from harness.prometheus import EurekaPrometheus
from harness.services import LEASE

LIBRARIES = [
    pytest.param(services.spring, marks=pytest.mark.java),
    pytest.param(services.spring_webclient, marks=pytest.mark.java),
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


class Billing:
    """An application of one instance. Replacing it leaves the registry's hash as it was, so a miss would last."""

    def __init__(self, node):
        self.client, self.document, self.port = node.client, None, 8080

    def replace(self):
        """Returns what a client should then discover."""
        self.port += 1
        old, self.document = self.document, instance("BILLING", port=self.port, lease=3600)
        self.client.register(self.document).expect(204)
        if old:
            self.client.cancel(old).expect(200)
        return {f"127.0.0.1:{self.port}"}

    def is_followed_by(self, *followers):
        expected = self.replace()
        for each in followers:
            eventually(lambda each=each: each.discover("BILLING") == expected)


@pytest.mark.java
@pytest.mark.external
def test_every_client_stays_right_with_a_java_node_in_its_list(lab):
    node, java = lab.join(lab.node(start=False), lab.java(start=False))
    to_node, to_java = lab.proxy(node), lab.proxy(java)
    to_java.cut()
    billing = Billing(node)
    billing.replace()
    # fargo does not fail over. It picks one of its servers at random for each request.
    direct, linked = f"{node.service_url},{java.service_url}", f"{to_node.service_url},{to_java.service_url}"
    libraries = [services.spring, services.spring_webclient, services.python, services.javascript]
    clients = [library(lab, linked, f"app{number}", lease=90) for number, library in enumerate(libraries)]
    clients += [services.fargo_xml(lab, direct, "xml", lease=90), services.fargo_json(lab, direct, "json", lease=90)]
    for each in clients:
        each.wait_started()
    eventually(lambda: deltas(node, "own") > 0)
    billing.is_followed_by(*clients)

    # Cookies ignore ports, so Java is sent Muster's, and Muster later gets one that has missed a change.
    for working, broken in [(to_java, to_node), (to_node, to_java)]:
        working.heal()
        broken.cut()
        billing.is_followed_by(*clients)
        eventually(lambda: {status for each in clients for status in statuses([node, java], each)} == {"UP"})


def deltas(node, kind):
    return node.client.metric(f'muster_deltas_total{{kind="{kind}"}}')


@pytest.mark.java
def test_spring_works_below_the_segments_of_a_service_url(lab, cluster):
    scoped_node, live_node, reactive_node = cluster
    scoped = services.spring(lab, scoped_node.service_url + "for/scoped/only/billing+stock-*/", "scoped")
    live = services.spring(lab, live_node.service_url + "for/live/only/billing/live/", "live", services.LIVE)
    reactive = services.spring_webclient(
        lab, reactive_node.service_url + "for/reactive/live/", "reactive", services.LIVE
    )
    clients = [scoped, live, reactive]
    billing = Billing(cluster[0])
    cluster[0].client.register(instance("ORDERS", port=9000, lease=3600)).expect(204)
    for each in clients:
        each.wait_started()
    eventually(lambda: {status for each in clients for status in statuses(cluster, each)} == {"UP"})

    def callers():
        found = cluster[0].client.get_json("/muster/v1/callers")["callers"]
        return sorted((each["name"], each["only"], each["live"], each["cookie"]) for each in found if each["agent"])

    expected = [("LIVE", "BILLING+LIVE", True, True), ("REACTIVE", None, True, False)]
    eventually(lambda: callers() == [*expected, ("SCOPED", "BILLING+SCOPED+STOCK-*", False, True)])
    eventually(lambda: deltas(scoped_node, "own") > 0 and live_node.client.metric("muster_callers_held") == 1)

    # Each follows by deltas alone: a wrong hash would make it fetch everything.
    def full_fetches():
        return [node.client.metric('muster_fetches_total{kind="full"}') for node in cluster]

    before = full_fetches()
    for _ in range(3):
        billing.is_followed_by(*clients)
    assert full_fetches() == before
    assert [each.discover("ORDERS") for each in clients] == [set(), set(), {"127.0.0.1:9000"}]

    # The live one is held well past its interval of a second, whatever happens outside its scope.
    def fetches_are_held():
        polls = live_node.client.metric('muster_fetches_total{kind="delta"}')
        cluster[0].client.register(instance("ORDERS")).expect(204)
        throughout(lambda: live_node.client.metric('muster_fetches_total{kind="delta"}') == polls, 3)
        return live_node.client.metric("muster_callers_held") == 1

    eventually(fetches_are_held)
    assert deltas(live_node, "own") > 0
    assert deltas(reactive_node, "own") == reactive_node.client.metric("muster_callers_held") == 0
    billing.is_followed_by(*clients)


@pytest.mark.external
@pytest.mark.parametrize("path", ["/eureka", "/eureka/"])
def test_prometheus_follows_the_registry(lab, cluster, path):
    orders = instance("ORDERS", "orders-1", port=8081, metadata={"team": "checkout"})
    cluster[0].client.register(orders).expect(204)
    prometheus = EurekaPrometheus(lab, cluster[1].client.url(path))

    labels = eventually(prometheus.labels)["127.0.0.1:8081"]
    assert labels["__meta_eureka_app_name"] == "ORDERS"
    assert labels["__meta_eureka_app_instance_id"] == "orders-1"
    assert labels["__meta_eureka_app_instance_status"] == "UP"
    assert labels["__meta_eureka_app_instance_port_enabled"] == "true"
    assert labels["__meta_eureka_app_instance_metadata_team"] == "checkout"

    cluster[2].client.register(instance("BILLING", port=8082)).expect(204)
    cluster[0].client.cancel(orders).expect(200)
    eventually(lambda: set(prometheus.labels()) == {"127.0.0.1:8082"})
