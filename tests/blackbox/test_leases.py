"""Eviction and the guard, on a real clock."""

import time

from harness import eventually, instance, throughout


def guard(client):
    return client.get_json("/muster/v1/cluster")["guard"]


def register_many(client, count, lease):
    documents = [instance(lease=lease) for _ in range(count)]
    for document in documents:
        client.register(document).expect(204)
    return documents


def test_a_silent_instance_goes_when_its_lease_ends_and_a_renewing_one_stays(node):
    client = node.client
    started = time.monotonic()
    silent, *renewing = register_many(client, 3, lease=4)

    def only_the_silent_one_is_gone():
        assert [client.heartbeat(document).status for document in renewing] == [200, 200]
        return not client.lists(silent)

    eventually(only_the_silent_one_is_gone)
    assert time.monotonic() - started >= 4
    removed = client.instances(path="/eureka/apps/delta")[silent["instanceId"]]
    assert 4000 < removed["leaseInfo"]["evictionTimestamp"] - removed["leaseInfo"]["lastRenewalTimestamp"] < 8000
    assert not guard(client)["holding"]
    assert f"{silent['instanceId']} was evicted" in node.log()
    client.heartbeat(silent).expect(404)


def test_the_multiplier_gives_javas_doubled_lease(lab):
    client = lab.node("--muster.lease.multiplier=2").client
    started = time.monotonic()
    (orders,) = register_many(client, 1, lease=3)
    eventually(lambda: not client.lists(orders))
    assert time.monotonic() - started >= 6


def test_the_multiplier_reloads_for_leases_that_are_running(lab):
    node = lab.node(files={"application.yml": "muster.lease.multiplier: 100\n"})
    register_many(node.client, 1, lease=3)

    def durations():
        return [each["lease"]["durationMs"] for each in node.client.get_json("/muster/v1/instances")["instances"]]

    assert durations() == [300_000]
    node.write("application.yml", "muster.lease.multiplier: 50\n")
    node.reload()
    eventually(lambda: durations() == [150_000])
    node.write("application.yml", "muster.lease.multiplier: 1\n")
    node.reload()
    eventually(lambda: durations() == [])
    assert "only at a restart" not in node.log()


def test_an_instance_that_comes_back_after_eviction_is_still_drained(client):
    (orders,) = register_many(client, 1, lease=3)
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: not client.lists(orders))
    client.heartbeat(orders).expect(404)
    client.register(orders).expect(204)
    assert client.status_of(orders) == "OUT_OF_SERVICE"


def test_time_that_the_node_was_paused_counts_against_no_lease(node):
    client = node.client
    orders = instance(lease=5, renewal=2)
    client.register(orders)
    node.pause()
    throughout(lambda: node.running, 6)
    node.resume()
    throughout(lambda: client.lists(orders), 1.5)
    eventually(lambda: not client.lists(orders))


def test_the_guard_holds_for_a_mass_silence_until_it_is_released(node):
    client = node.client
    register_many(client, 20, lease=4)
    eventually(lambda: guard(client)["holding"])
    throughout(lambda: len(client.instances()) == 20, 4.5)
    state = guard(client)
    assert (state["late"], state["leases"]) == (20, 20)
    assert 14 * 60 < state["until"] / 1000 - time.time() <= 15 * 60
    client.request("POST", "/muster/v1/guard/release").expect(204)
    eventually(lambda: not client.instances())
    assert "the guard holds" in node.log()


def test_the_guard_ends_by_itself(lab):
    client = lab.node("--muster.guard.max-hold=5s").client
    started = time.monotonic()
    lasting = register_many(client, 50, lease=90)
    register_many(client, 50, lease=3)
    eventually(lambda: len(client.instances()) == len(lasting))
    assert time.monotonic() - started >= 1.5 + 5
    assert not guard(client)["holding"]


def test_the_guard_can_be_switched_off(lab):
    client = lab.node("--eureka.server.enable-self-preservation=false").client
    register_many(client, 20, lease=3)
    eventually(lambda: not client.instances())
