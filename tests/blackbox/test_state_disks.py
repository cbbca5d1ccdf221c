"""A bad disk degrades a node's health, and nothing else."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, eventually, instance
from harness.disks import FaultyDisk, SmallDisk

STATE = "--muster.state-dir=state"


def store_health(node):
    health = node.client.get_json("/actuator/health")
    assert health["status"] == "UP"
    return health["components"]["store"]


def faulty_node(lab):
    node = lab.node(STATE, start=False)
    disk = FaultyDisk(lab, node)
    node.start()
    return node, disk


def register(node, *names):
    for name in names:
        node.client.register(instance("ORDERS", name)).expect(204)


def carries_on_and_recovers(node, mend, cause):
    """For a node that has saved `kept` and `gone`, and whose disk has gone bad since."""
    register(node, "new")
    node.client.cancel(instance("ORDERS", "gone")).expect(200)
    node.client.heartbeat(instance("ORDERS", "kept")).expect(200)
    assert node.client.instances().keys() == {"kept", "new"}
    assert store_health(node)["status"] == "DEGRADED"
    assert cause in node.log()
    assert store_health(node)["details"]["error"]
    node.client.get("/actuator/health/readiness").expect(200)

    mend()
    eventually(lambda: store_health(node) == {"status": "UP"})
    assert (node.log().count("is degraded"), node.log().count("has recovered")) == (1, 1)
    node.kill()
    node.start()
    assert node.client.instances().keys() == {"kept", "new"}
    history = node.client.get_json("/muster/v1/history")["events"]
    assert list(dict.fromkeys(event["id"] for event in history)) == ["gone", "new", "kept"]


def test_a_node_without_a_state_directory_shows_no_store(client):
    assert client.get_json("/actuator/health")["components"].keys() == {"registry"}


@pytest.mark.parametrize("at_the_start", [False, True])
def test_a_full_disk(lab, at_the_start):
    disk = SmallDisk(lab)
    node = disk.node()
    node.start()
    register(node, "kept", "gone")
    if at_the_start:
        node.stop()
    disk.fill()
    if at_the_start:
        node.start()
    carries_on_and_recovers(node, disk.free, "disk is full")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_disk_that_is_read_only_at_the_start(lab, end):
    disk = SmallDisk(lab)
    node = disk.node()
    node.start()
    register(node, "kept", "gone")
    getattr(node, end)()
    disk.remount("ro")
    node.start()
    carries_on_and_recovers(node, lambda: disk.remount("rw"), "readonly")


def test_a_read_only_disk_with_no_state_yet(lab):
    disk = SmallDisk(lab)
    disk.remount("ro")
    node = disk.node()
    node.start()
    register(node, "kept", "gone")
    carries_on_and_recovers(node, lambda: disk.remount("rw"), "Read-only file system")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("write-error", "Input/output error"),
        ("sync-error", "Input/output error"),
        ("read-only", "Read-only file system"),
    ],
)
def test_a_failing_disk(lab, fault, cause):
    node, disk = faulty_node(lab)
    register(node, "kept", "gone")
    disk.fail(fault)
    carries_on_and_recovers(node, disk.mend, cause)


@pytest.mark.threaded
def test_a_hung_disk_delays_only_the_first_writes(lab):
    node, disk = faulty_node(lab)
    register(node, "kept", "gone")
    disk.fail("hang")
    started = time.monotonic()
    register(node, "new")
    assert time.monotonic() - started > 2.9
    carries_on_and_recovers(node, disk.mend, "does not answer")


def test_only_the_writes_of_clients_wait_for_the_disk(lab):
    node, disk = faulty_node(lab)
    register(node, "kept")
    disk.fail("hang")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(register, node, "waiting")
        eventually(lambda: "waiting" in node.client.instances(), interval=0.005)
        node.client.heartbeat(instance("ORDERS", "kept")).expect(200)
        node.client.get("/muster/v1/history").expect(200)
        task = {"appName": "ORDERS", "id": "kept", "action": "Cancel"}
        node.client.request("POST", "/eureka/peerreplication/batch/", {"replicationList": [task]}).expect(200)
        assert not waiting.done()
        disk.mend()
        waiting.result()
    assert "degraded" not in node.log()


@pytest.mark.parametrize("leave", [socket.SHUT_WR, socket.SHUT_RDWR], ids=["half-closed", "gone"])
def test_writers_that_leave_while_the_disk_hangs_occupy_no_worker(lab, leave):
    node, disk = faulty_node(lab)
    names = [f"writer-{number}" for number in range(8)]
    register(node, "kept", *names)
    disk.fail("hang")
    for name in names:
        connection = lab.enter_context(node.client.connect())
        connection.sendall(f"DELETE /eureka/apps/ORDERS/{name} HTTP/1.0\r\n\r\n".encode())
        connection.shutdown(leave)
    eventually(lambda: not any(node.client.lists(instance("ORDERS", name)) for name in names), interval=0.005)

    # Large enough for a worker. Had it waited for one, the writers would have given up on the disk first.
    tasks = [{"appName": "ORDERS", "id": "kept", "action": "Heartbeat"}] * 2000
    node.client.request("POST", "/eureka/peerreplication/batch/", {"replicationList": tasks}).expect(200)
    assert "degraded" not in node.log()
    disk.mend()
    register(node, "after")
    node.kill()
    node.start()
    assert node.client.instances().keys() == {"kept", "after"}


def test_a_write_that_waits_when_the_node_stops_is_saved_and_answered(lab):
    node, disk = faulty_node(lab)
    register(node, "kept")
    disk.fail("hang")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(register, node, "waiting")
        eventually(lambda: "waiting" in node.client.instances(), interval=0.005)
        stopped = pool.submit(node.stop)
        eventually(lambda: "stopping" in node.log(), interval=0.005)
        assert not waiting.done()
        disk.mend()
        waiting.result()
        stopped.result()
    node.start()
    assert node.client.instances().keys() == {"kept", "waiting"}


def test_a_disk_that_hangs_keeps_a_node_from_neither_starting_nor_stopping(lab):
    node, disk = faulty_node(lab)
    node.stop()
    disk.fail("hang")
    node.start()
    register(node, "new")
    assert store_health(node)["status"] == "DEGRADED"
    node.clean_exits = (1,)
    node.stop()
    assert "the last changes may be unsaved" in node.log()


def test_a_migration_that_fails_leaves_the_old_format_whole(lab):
    node = lab.node(STATE, start=False)
    disk = FaultyDisk(lab, node)
    shutil.copytree(ROOT / "tests/data/state/version-1", node.directory / "state")
    disk.fail("write-error")
    node.start()
    eventually(lambda: store_health(node)["status"] == "DEGRADED")
    served = node.client.instances().keys()
    assert "drained" in served
    node.kill()
    disk.mend()
    node.start()
    register(node, "new")
    assert (node.client.instances().keys(), store_health(node)) == ({*served, "new"}, {"status": "UP"})


def test_a_file_that_could_not_be_read_is_not_overwritten(lab):
    node, disk = faulty_node(lab)
    register(node, "unread")
    node.stop()
    before = (node.directory / "state/muster.db").read_bytes()
    disk.fail("read-error")
    node.start()
    register(node, "kept", "gone")
    disk.mend()
    eventually(lambda: store_health(node) == {"status": "UP"})
    assert before in [path.read_bytes() for path in node.directory.glob("state/damaged-*.db")]
    node.restart()
    assert node.client.instances().keys() == {"kept", "gone"}


def test_a_directory_that_is_removed_is_made_again(lab):
    node = lab.node(STATE)
    register(node, "kept")
    shutil.rmtree(node.directory / "state")
    register(node, "new")
    node.wait_for_log("removed or replaced while in use(?s:.*)has recovered")
    node.kill()
    node.start()
    assert node.client.instances().keys() == {"kept", "new"}
