"""Editing and showing metadata, and the warning of `drain`."""

from harness import instance
from harness.musterctl import Musterctl, rows


def test_metadata_is_changed_on_every_node_and_shown_in_columns(lab):
    first, second = lab.cluster(2)
    ctl, orders = Musterctl(lab, first), instance("ORDERS", "o1", metadata={"version": "1", "kept": "yes"})
    for document in [orders, instance("ORDERS", "o2")]:
        first.client.register(document).expect(204)
    changes = {"version": "2.4", "team/a&b": "ü =+%20", "empty": ""}
    said = ctl("metadata", "orders", "o1", *(f"{key}={value}" for key, value in changes.items()))
    assert said == "Changed the metadata of o1 of ORDERS on 2 of 2 nodes; it is UP.\n"
    assert second.client.lookup(orders)["metadata"] == {"kept": "yes", **changes}
    table = rows(ctl("instances", "--column", "version", "--column", "team/a&b"))
    assert [(row["ID"], row["VERSION"], row["TEAM/A&B"]) for row in table] == [
        ("o1", "2.4", "ü =+%20"),
        ("o2", "-", "-"),
    ]
    assert ctl.json("metadata", "orders", "o3", "a=b", status=1)["kind"] == "not-found"


def test_draining_the_last_instance_that_is_up_warns(lab, node):
    ctl = Musterctl(lab, node)
    for document in [
        instance("ORDERS", "o1"),
        instance("ORDERS", "o2"),
        instance("ORDERS", status="DOWN"),
        instance("B"),
    ]:
        node.client.register(document).expect(204)
    assert ctl.run("drain", "orders", "o1").stderr == ""
    assert "warning: with its last UP instance drained, calls to ORDERS" in ctl.run("drain", "orders", "o2").stderr
    assert ctl.run("remove", "orders", "o2").stderr == ""
