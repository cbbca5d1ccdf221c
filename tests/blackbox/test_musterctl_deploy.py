"""What deploy scripts use: drain, restore, remove, wait and watch."""

import json
import re

from harness import eventually, instance
from harness.musterctl import Musterctl, rows, vacant_url


def register_everywhere(document, *nodes):
    for node in nodes:
        node.client.register(document).expect(204)


def test_a_change_is_on_every_node_when_the_command_returns(lab):
    nodes = lab.cluster(3, login=("admin", "secret"))
    ctl = Musterctl(lab, nodes[0])
    orders = instance("ORDERS", "host:orders/1")
    nodes[0].client.register(orders).expect(204)
    eventually(lambda: all(node.client.lists(orders) for node in nodes))

    assert ctl("drain", "orders", "host:orders/1") == (
        "Drained host:orders/1 of ORDERS on 3 of 3 nodes; it is OUT_OF_SERVICE.\n"
    )
    assert [node.client.status_of(orders) for node in nodes] == ["OUT_OF_SERVICE"] * 3
    assert ctl.json("restore", "orders", "host:orders/1")["status"] == "UP"
    assert [node.client.status_of(orders) for node in nodes] == ["UP"] * 3
    assert [(row["KIND"], row["STATE"]) for row in rows(ctl("peers"))] == [("muster", "up")] * 2

    nodes[2].stop()
    result = ctl.run("--json", "remove", "orders", "host:orders/1")
    shown = [node.client.using(login=None).url("/eureka/") for node in nodes]
    assert json.loads(result.stdout).items() >= {"confirmed": shown[:2], "unreachable": shown[2:]}.items()
    assert f"not confirmed: cannot reach {shown[2]}" in result.stderr
    assert not nodes[1].client.lists(orders)
    assert "lists no instance 'host:orders/1'" in ctl.refusal("drain", "orders", "host:orders/1")


def test_restore_fails_if_the_instance_stays_out_of_service(lab, node):
    ctl = Musterctl(lab, node)
    node.client.register(instance("ORDERS", "orders-1", status="OUT_OF_SERVICE")).expect(204)
    ctl("drain", "orders", "orders-1")
    assert "is still OUT_OF_SERVICE" in ctl.refusal("restore", "orders", "orders-1")

    # An instance that is sick for its own reasons has been restored all the same.
    node.client.register(instance("ORDERS", "orders-2", status="DOWN")).expect(204)
    ctl("drain", "orders", "orders-2")
    assert ctl.json("restore", "orders", "orders-2")["status"] == "DOWN"


def test_a_node_with_two_urls_counts_once(lab, node):
    node.client.register(instance("ORDERS", "orders-1")).expect(204)
    assert "on 1 of 1 node;" in Musterctl(lab, node, lab.proxy(node))("drain", "orders", "orders-1")


def test_drain_waits_for_a_node_that_is_behind(lab):
    first, second = lab.node(), lab.node()
    orders = instance("ORDERS", "orders-1")
    register_everywhere(orders, first, second)
    ctl = Musterctl(lab, first, second)
    complaint = ctl.refusal("drain", "orders", "orders-1", "--timeout", "200ms")
    assert f"took the change, but after 200ms, {second.service_url} does not serve it yet" in complaint

    first.client.delete_override(orders).expect(200)
    drain = ctl.spawn("drain", "orders", "orders-1")
    drain.wait_until(lambda: first.client.status_of(orders) == "OUT_OF_SERVICE")
    second.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    assert drain.wait_for_exit() == 0
    assert "on 2 of 2 nodes" in drain.log()

    removal = ctl.spawn("remove", "orders", "orders-1")
    removal.wait_until(lambda: not first.client.lists(orders))
    first.client.register(orders).expect(204)
    assert removal.wait_for_exit() == 1
    assert "has registered again" in removal.log()


def test_drain_passes_over_a_node_that_lacks_the_instance_but_not_one_that_refuses(lab):
    empty, holder, locked = lab.node(), lab.node(), lab.node(login=("admin", "secret"))
    orders = instance("ORDERS", "orders-1")
    holder.client.register(orders).expect(204)
    assert Musterctl(lab, empty, holder).json("drain", "orders", "orders-1")["status"] == "OUT_OF_SERVICE"
    ctl = Musterctl(lab, holder, locked.client.using(login=None).url("/eureka/"))
    assert re.search("took the change, but .* answered 401", ctl.refusal("restore", "orders", "orders-1"))


def test_wait_counts_instances_that_are_up_and_outlasts_a_restart(lab, node):
    ctl = Musterctl(lab, node)
    node.client.register(instance("ORDERS")).expect(204)
    node.client.register(instance("ORDERS", status="STARTING")).expect(204)
    assert ctl.json("wait", "orders") == {"app": "orders", "up": 1, "instances": 2}
    complaint = ctl.refusal("wait", "orders", "--up", "2", "--timeout", "100ms")
    assert "waited 100ms for 2 UP, but 'orders' has 1 UP of 2 registered" in complaint

    wait = ctl.spawn("wait", "orders", "--up", "2")
    wait.wait_for_log("waiting for 2 UP: 'orders' has 1 UP")
    node.stop()
    wait.wait_for_log("cannot reach")
    node.start()
    documents = [instance("ORDERS"), instance("ORDERS")]
    for document in documents:
        node.client.register(document).expect(204)
    assert wait.wait_for_exit() == 0

    wait = ctl.spawn("wait", "orders", "--up", "0")
    wait.wait_for_log("has 2 UP")
    for document in documents:
        node.client.set_override(document, "DOWN").expect(200)
    assert wait.wait_for_exit() == 0
    assert wait.log().endswith("'orders' has 0 UP of 2 registered.\n")
    assert "cannot reach" in Musterctl(lab).refusal("wait", "orders", "--up", "0", "--timeout", "100ms")


def test_watch_prints_changes_and_loses_none_to_a_broken_link(lab, node):
    link = lab.proxy(node)
    watch = Musterctl(lab, link).spawn("watch", "orders")
    watch.wait_for_log("TIME +EVENT")
    orders = instance("ORDERS", "orders-1")
    node.client.register(instance("BILLING")).expect(204)
    node.client.register(orders).expect(204)
    watch.wait_for_log(r"\d\d:\d\d:\d\d  registered  UP +ORDERS +orders-1\n")
    link.cut()
    watch.wait_for_log("still trying")
    node.client.cancel(orders).expect(200)
    link.heal()
    watch.wait_for_log(r"no change was missed\n.* cancelled .* orders-1\n")
    assert "BILLING" not in watch.log()


def test_watch_fails_over_and_marks_the_gap(lab):
    first, second = lab.node(), lab.node()
    watch = Musterctl(lab, first, second).spawn("--json", "watch")
    watch.wait_for_log("watching")
    first.client.register(instance("ORDERS", "before")).expect(204)
    watch.wait_for_log("before")
    first.stop()
    watch.wait_for_log('"gap"')
    second.client.register(instance("ORDERS", "after")).expect(204)
    watch.wait_for_log('"after".*\n')
    events = [json.loads(line) for line in watch.log().splitlines() if line.startswith("{")]
    assert [event.get("id", event["type"]) for event in events] == ["before", "gap", "after"]
    assert "cannot reach" in Musterctl(lab, vacant_url(lab)).refusal("watch")
