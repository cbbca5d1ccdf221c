"""Crashes, pauses and partitions under write load: what is served must be what was acknowledged."""

import pytest

from harness.load import FLAGS, STATE, Cluster, Load


def crash_under_load(load):
    (node,) = load.nodes
    with load.running():
        load.go_on(200)
        node.kill()
    node.start()


@pytest.mark.threaded
def test_a_lone_node_keeps_all_that_it_acknowledged_through_crashes(lab):
    load = Load([lab.node(STATE, *FLAGS)])
    for _ in range(12):
        crash_under_load(load)
        assert load.breaches() == []


def test_the_checker_finds_what_a_node_without_a_state_directory_loses(lab):
    load = Load([lab.node(*FLAGS)])
    crash_under_load(load)
    assert any("is None, not one of" in breach for breach in load.breaches())


def test_nodes_differ_while_they_are_apart_and_agree_once_they_are_not(lab):
    cluster = Cluster(lab)
    cluster.isolate(cluster.nodes[0])
    with cluster.load.running():
        cluster.load.go_on(600)
    breaches = "\n".join(cluster.load.breaches())
    assert "nodes differ" in breaches
    assert "not one of" in breaches
    # What they had queued for each other is lost, so only the disks and repair can mend it.
    for node in cluster.nodes:
        node.kill()
    cluster.heal()
    for node in cluster.nodes:
        node.start()
    cluster.assert_comes_to_agree()


@pytest.mark.threaded
def test_a_cluster_keeps_all_that_it_acknowledged_through_crashes_pauses_and_partitions(lab):
    cluster = Cluster(lab)
    load, nodes = cluster.load, cluster.nodes
    faults = [
        lambda: cluster.crash(load.chance.sample(nodes, 1)),
        lambda: cluster.crash(load.chance.sample(nodes, 2)),
        lambda: cluster.pause(load.chance.choice(nodes)),
        lambda: cluster.isolate(load.chance.choice(nodes)),
        cluster.break_some_links,
    ]
    for _ in range(3):
        with load.running():
            for fault in load.chance.sample(faults, len(faults)):
                load.go_on(100)
                fault()
            load.go_on(100)
        cluster.heal()
        cluster.assert_comes_to_agree()
