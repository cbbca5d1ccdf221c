"""What `wait` counts, and what it warns of."""

import time

from harness import eventually, instance
from harness.musterctl import Musterctl


def test_only_matching_instances_count(lab, node):
    ctl = Musterctl(lab, node)
    for name, version, status in [("old", "1", "UP"), ("new", "2", "UP"), ("next", "2", "STARTING")]:
        node.client.register(instance("ORDERS", name, status=status, metadata={"v": version, "a": "b"})).expect(204)
    new = ["wait", "orders", "--metadata", "v=2", "--metadata", "a=b", "--timeout", "0"]
    assert ctl.json(*new) == {"app": "orders", "up": 1, "instances": 2}
    assert "has 1 UP of 2 matching" in ctl.refusal(*new, "--up", "2")
    assert ctl.json(*new, "--id", "new")["instances"] == 1
    assert "has 0 UP of 1 matching" in ctl.refusal(*new, "--id", "next")
    assert "has 0 UP of 0 matching" in ctl.refusal(*new, "--id", "old")


def test_a_late_lease_counts_neither_as_up_nor_as_gone_until_it_is_renewed(lab, node):
    ctl, orders = Musterctl(lab, node), instance("ORDERS", "o1", lease=600, renewal=1)
    node.client.register(orders).expect(204)
    eventually(lambda: node.client.get_json("/muster/v1/instances/ORDERS/o1")["lease"]["late"])
    assert "has 1 UP" in ctl.refusal("wait", "orders", "--up", "0", "--timeout", "0")
    wait = ctl.spawn("wait", "orders")
    wait.wait_for_log("has 0 UP of 1 registered; 1 more missed a heartbeat")
    eventually(lambda: node.client.heartbeat(orders).status == 200 and not wait.running)
    assert wait.wait_for_exit() == 0


def test_an_instance_that_dies_never_becomes_stable(lab, node):
    node.client.register(instance("ORDERS", lease=600, renewal=1)).expect(204)
    complaint = Musterctl(lab, node).refusal("wait", "orders", "--stable", "1600ms", "--timeout", "2s")
    assert "but 'orders' has 0 UP of 1 registered; 1 more missed a heartbeat" in complaint


def test_a_flap_between_two_counts_starts_the_time_again(lab, node):
    ctl = Musterctl(lab, node)
    up, down = instance("UP", lease=600), instance("DOWN", status="DOWN", lease=600)
    for document in [up, down]:
        node.client.register(document).expect(204)
    waits = [ctl.spawn("wait", "up", "--stable", "3s"), ctl.spawn("wait", "down", "--up", "0", "--stable", "3s")]
    for wait in waits:
        wait.wait_for_log("not yet .*for 3s")
        wait.pause()
    flapped = time.monotonic()
    for document, status in [(up, "DOWN"), (down, "UP")]:
        node.client.register({**document, "status": status}).expect(204)
        node.client.register(document).expect(204)
    eventually(lambda: time.monotonic() > flapped + 1)
    resumed = time.monotonic()
    for wait in waits:
        wait.resume()
    eventually(lambda: not all(wait.running for wait in waits))
    assert time.monotonic() - resumed >= 3
    assert [wait.wait_for_exit() for wait in waits] == [0, 0]


def test_a_name_that_the_node_has_never_seen_is_warned_of(lab, node):
    ctl, gone = Musterctl(lab, node), instance("GONE", "g1")
    for document in [instance("ORDERS", "o1", status="DOWN", metadata={"v": "1"}), gone]:
        node.client.register(document).expect(204)
    node.client.cancel(gone).expect(200)

    def warning(*arguments):
        return ctl.run("wait", "--up", "0", *arguments).stderr

    assert "has never seen an application 'ordres'" in warning("ordres")
    assert "has never seen an instance 'o2' of 'orders'" in warning("orders", "--id", "o2")
    assert "no instance of 'orders' has that metadata" in warning("orders", "--metadata", "w=1")
    assert warning("orders") == warning("gone") == warning("gone", "--id", "g1") == ""
    assert "has never seen" in ctl.refusal("wait", "ordres", "--timeout", "0")


def test_a_listed_instance_is_known_although_the_history_has_forgotten_it(lab):
    node = lab.node("--muster.history.size=1")
    for document in [instance("ORDERS", "o1"), instance("BILLING")]:
        node.client.register(document).expect(204)
    assert node.client.get_json("/muster/v1/history?app=orders")["events"] == []
    assert "never" not in Musterctl(lab, node).refusal("wait", "orders", "--id=o1", "--metadata=v=2", "--timeout=0")
