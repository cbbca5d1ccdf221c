"""The manual's configuration on a real Envoy. It is a third party's build, so only `make check-envoy` runs this."""

from collections import Counter

from harness import instance
from harness.consumers import ADMIN, ENVOY, READER, backend, check_gateway, envoy, wait_held
from harness.musterctl import Musterctl


def test_envoy_routes_follows_a_drain_and_rides_out_a_restart(lab):
    node = lab.node(ENVOY, "--muster.state-dir=state", *READER, login=ADMIN)
    first, second = backend(lab, zone="a"), backend(lab)
    for document in (first, second):
        node.client.register(document).expect(204)
    gateway = envoy(lab, node)
    check_gateway(gateway, node, first, second)
    assert "rejected" not in gateway.log()


def test_envoy_takes_new_applications_odd_ones_and_weights_and_a_drain_waits_for_it(lab):
    node = lab.node(ENVOY, "--eureka.client.registry-fetch-interval-seconds=1", *READER, login=ADMIN)
    gateway = envoy(lab, node)
    wait_held(node, "envoy", 1)
    heavy, light = backend(lab, zone="a", weight="3"), backend(lab, zone="b")
    odd = [instance('É:"/ X', ipAddr=address) for address in ("::1", "host.test", "127.0.0.1", "127.0.0.1")]
    for document in (heavy, light, *odd, instance("MUSTER")):
        node.client.register(document).expect(204)
    gateway.wait_reaching_only(heavy, light)
    wait_held(node, "envoy", 3)
    assert abs(Counter(gateway.call() for _ in range(200))[heavy["instanceId"]] - 150) <= 3

    musterctl = Musterctl(lab, node)
    assert {each["name"] for each in musterctl.json("callers", "orders")["callers"]} == {"edge"}
    musterctl("drain", "orders", heavy["instanceId"], "--until-safe")
    assert gateway.reaches_only(light)

    for document in (heavy, light):
        node.client.cancel(document).expect(200)
    gateway.wait_reaching_only()
    assert "rejected" not in gateway.log()
