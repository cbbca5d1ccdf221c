"""The state directory: what a restart keeps, and what becomes of a file that cannot be used."""

import json
import os
import random
import shutil
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from harness import ROOT, eventually, instance, throughout

STATE = "--muster.state-dir=var/my state"
KEPT = ROOT / "tests/data/state"
NO_WAIT = "--muster.startup.max-wait=1h"
SHORT_MEMORY = ("--muster.retention=1s", "--muster.peers.probe-interval=200ms")


def database(node):
    return node.directory / "var/my state/muster.db"


def sql(node, statement):
    with closing(sqlite3.connect(database(node), isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def crash_and_start(node, **options):
    node.kill()
    node.start(**options)


def without_local_times(instances):
    for each in instances.values():
        del each["leaseInfo"]["lastRenewalTimestamp"], each["leaseInfo"]["serviceUpTimestamp"], each["actionType"]
    return instances


def refusal(lab, directory):
    result = lab.run("musterd", f"--server.port={lab.port()}", f"--muster.state-dir={directory}")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert f"muster.state-dir {directory}: " in line
    return line


@pytest.mark.threaded
def test_the_first_answer_after_a_crash_has_every_kind_of_write(lab):
    node = lab.node(STATE)
    client = node.client
    for sample in ("spring.json", "amazon.json", "odd-keys.json", "minimal.json", "fargo.json"):
        client.register(json.loads((ROOT / "tests/data/traffic/registrations" / sample).read_text())["instance"])
    drained, restored, edited, gone = (instance("O'RDERS", f"ö/{name}") for name in "abcd")
    grouped = instance(asgName="blue")
    for each in (drained, restored, edited, gone, grouped):
        client.register(each).expect(204)
    client.set_override(drained, "OUT_OF_SERVICE").expect(200)
    client.set_override(restored, "OUT_OF_SERVICE").expect(200)
    client.delete_override(restored, value="DOWN").expect(200)
    client.set_metadata(edited, {"note": "'; DROP TABLE records; --", "long": "x" * 9000}).expect(200)
    client.cancel(gone).expect(200)
    client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    before = without_local_times(client.instances())
    assert len(before) == 9

    node.kill()
    node.launch()
    first = node.wait_until(lambda: client.get("/eureka/apps"))
    assert first.expect(200).json()["applications"]["apps__hashcode"] == client.listing()["apps__hashcode"]
    assert without_local_times(client.instances()) == before
    client.heartbeat(drained).expect(200)
    client.delete_override(drained).expect(200)
    assert (client.status_of(drained), client.status_of(grouped)) == ("UP", "OUT_OF_SERVICE")
    assert database(node).parent.stat().st_mode & 0o777 == 0o700


def test_the_dead_leave_after_one_lease_and_the_evicted_stay_hidden(lab):
    node = lab.node(STATE)
    evicted, dead, alive = instance(lease=3), instance(lease=3), instance(lease=3)
    node.client.register(evicted).expect(204)
    node.client.set_override(evicted, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: not node.client.lists(evicted))
    for each in (dead, alive):
        node.client.register(each).expect(204)

    started = time.monotonic()
    node.flags.append("--muster.guard.min-late=1")  # which a restored lease must not trip
    crash_and_start(node)
    assert not node.client.lists(evicted)
    eventually(lambda: node.client.heartbeat(alive).status == 200 and not node.client.lists(dead))
    assert time.monotonic() - started >= 3
    node.client.heartbeat(evicted).expect(404)
    node.client.register(evicted).expect(204)
    assert node.client.status_of(evicted) == "OUT_OF_SERVICE"


def test_heartbeats_and_reads_write_nothing(lab):
    node = lab.node(STATE)
    orders = instance()
    node.client.register(orders).expect(204)
    node.client.set_override(orders, "DOWN").expect(200)
    log = database(node).with_name("muster.db-wal")
    size = log.stat().st_size
    for _ in range(100):
        node.client.heartbeat(orders).expect(200)
        assert node.client.lists(orders)
    assert log.stat().st_size == size
    node.client.cancel(orders).expect(200)
    assert log.stat().st_size > size


def test_a_client_that_closes_its_half_is_still_answered(lab):
    node = lab.node(STATE)
    orders = instance("ORDERS", "one")
    node.client.register(orders).expect(204)
    with node.client.connect() as connection:
        connection.sendall(b"DELETE /eureka/apps/ORDERS/one HTTP/1.0\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100).split()[1] == b"200"
    crash_and_start(node)
    assert not node.client.lists(orders)


def test_a_directory_that_is_in_use_or_no_directory_stops_the_start(lab):
    node = lab.node(STATE)
    (lab.directory / "alias").symlink_to(database(node).parent)
    assert "in use by another process" in refusal(lab, "alias/")
    assert "Not a directory" in refusal(lab, database(node))
    node.client.register(instance()).expect(204)
    node.stop()
    with closing(sqlite3.connect(database(node))) as shell:
        shell.execute("SELECT * FROM records").fetchall()
        assert "another program has it open" in refusal(lab, "alias")
    node.start()
    assert len(node.client.instances()) == 1


def test_a_newer_format_stops_the_start_and_is_left_alone(lab):
    node = lab.node(STATE)
    node.stop()
    sql(node, "PRAGMA user_version = 99")
    before = database(node).read_bytes()
    assert "format 99 is from a newer release" in refusal(lab, database(node).parent)
    assert database(node).read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "survivors"),
    [
        pytest.param(lambda data: b"not a database\n" * 500, [], id="text"),
        pytest.param(lambda data: data[:5000], [], id="cut"),
        pytest.param(lambda data: data[:68] + b"else" + data[72:], [], id="foreign"),
        pytest.param(lambda data: data.replace(b"registered", b"registerex"), ["first", "second"], id="history"),
        pytest.param(lambda data: data.replace(b"second.test", b"secomd.test"), ["first"], id="one-letter"),
    ],
)
def test_a_damaged_file_is_set_aside(lab, damage, survivors):
    node = lab.node(STATE)
    for name in ("first", "second"):
        node.client.register(instance("ORDERS", name, hostName=f"{name}.test")).expect(204)
    node.stop()
    damaged = damage(database(node).read_bytes())
    database(node).write_bytes(damaged)

    node.start()
    node.client.register(instance("ORDERS", "third")).expect(204)
    (aside,) = database(node).parent.glob("damaged-*.db")
    assert aside.read_bytes() == damaged
    assert f"{aside.name} aside" in node.log()
    crash_and_start(node)
    assert sorted(node.client.instances()) == [*survivors, "third"]


PAGE = 4096
FLEET = 2000


def cut(share):
    return lambda data: data[: int(len(data) * share)]


def overwrite_pages(filler, *shares):
    def damage(data):
        data = bytearray(data)
        for share in shares:
            start = int(len(data) * share) // PAGE * PAGE
            data[start : start + 3 * PAGE] = filler(3 * PAGE)
        return bytes(data)

    return damage


def register_fleet(node, count, first=0):
    """One commit each, in this order."""
    names = [f"orders-{number}" for number in range(first, first + count)]
    for name in names:
        node.client.register(instance("ORDERS", name)).expect(204)
    return names


def restart_with_damage(node, suffix, damage):
    """Returns the instances that are restored, having checked that the damaged file is kept."""
    file = database(node).with_name(f"muster.db{suffix}")
    damaged = damage(file.read_bytes())
    file.write_bytes(damaged)
    node.start()
    node.wait_for_log("damaged-.* aside")
    (aside,) = file.parent.glob(f"damaged-*.db{suffix}")
    assert aside.read_bytes() == damaged
    return node.client.instances()


def test_what_is_readable_in_a_damaged_database_is_restored(lab):
    node = lab.node(STATE, "--logging.level.root=warn")
    register_fleet(node, 600)
    node.client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    register_fleet(node, FLEET - 600, first=600)
    whole = without_local_times(node.client.instances())
    node.stop()
    directory = database(node).parent
    shutil.copytree(directory, lab.directory / "whole")
    noise = random.Random(1).randbytes
    original = database(node).read_bytes()
    leaves = sql(node, "SELECT (pageno - 1) * pgsize, ncell FROM dbstat WHERE name = 'records' AND pagetype = 'leaf'")
    for damage in (cut(0.9), cut(0.5), overwrite_pages(bytes, 0.2, 0.5, 0.52), overwrite_pages(noise, 0.1, 0.4, 0.7)):
        damaged = damage(original)
        intact = sum(rows for at, rows in leaves if damaged[at : at + PAGE] == original[at : at + PAGE])
        shutil.rmtree(directory)
        shutil.copytree(lab.directory / "whole", directory)
        restored = without_local_times(restart_with_damage(node, "", damage))
        assert FLEET * 0.45 < intact - 1 <= len(restored) < FLEET  # one row is the group
        assert restored == {name: whole[name] for name in restored}
        node.client.register(grouped := instance(asgName="blue")).expect(204)
        crash_and_start(node)
        assert node.client.instances().keys() == {*restored, grouped["instanceId"]}
        assert node.client.status_of(grouped) == "OUT_OF_SERVICE"
        node.stop()


@pytest.mark.parametrize(
    ("damage", "least"),
    [
        pytest.param(cut(0.9), 80, id="cut"),
        pytest.param(lambda data: data[: -(PAGE + 24)], 99, id="last-frame"),
        pytest.param(overwrite_pages(bytes, 0.5), 40, id="middle"),
        pytest.param(overwrite_pages(bytes, 0), 0, id="header"),
    ],
)
def test_a_damaged_log_gives_the_commits_before_the_damage_and_is_kept(lab, damage, least):
    node = lab.node(STATE)
    node.restart()
    names = register_fleet(node, 100)
    node.kill()
    restored = restart_with_damage(node, "-wal", damage)
    assert least <= len(restored) < len(names)
    assert restored.keys() == set(names[: len(restored)])
    assert "its newest commits are missing" in node.log()


def test_random_damage_never_stops_a_start_or_restores_a_wrong_record(lab):
    node = lab.node(STATE)
    register_fleet(node, 100)
    whole = without_local_times(node.client.instances())
    node.stop()
    original = database(node).read_bytes()
    for seed in range(int(os.environ.get("MUSTER_TEST_SEEDS", "12"))):
        chance, data = random.Random(seed), bytearray(original)
        for _ in range(8):
            # Half of it in the heads of pages, which hold the structure.
            data[chance.randrange(PAGE, len(data), PAGE) + chance.randrange(chance.choice([24, PAGE]))] ^= (
                chance.randrange(1, 256)
            )
        shutil.rmtree(database(node).parent)
        node.write("var/my state/muster.db", bytes(data))
        node.start()
        restored = without_local_times(node.client.instances())
        assert restored == {name: whole[name] for name in restored}, f"seed {seed}"
        node.client.register(instance("ORDERS", "new")).expect(204)
        eventually(lambda: node.client.get_json("/actuator/health")["components"]["store"]["status"] == "UP")
        crash_and_start(node)
        assert node.client.instances().keys() >= {*restored, "new"}, f"seed {seed}"
        node.stop()


def test_a_log_whose_database_is_empty_is_kept(lab):
    node = lab.node(STATE)
    register_fleet(node, 1)
    node.kill()
    database(node).write_bytes(b"")
    assert restart_with_damage(node, "-wal", cut(1)) == {}


@pytest.mark.parametrize(("end", "suffix"), [("stop", ""), ("kill", "-wal")])
def test_the_rest_of_a_cut_file_comes_from_a_peer_before_the_node_is_ready(lab, end, suffix):
    node, peer = lab.cluster(2, STATE, NO_WAIT)
    names = set(register_fleet(node, 200))
    eventually(lambda: peer.client.instances().keys() == names)
    getattr(node, end)()
    file = database(node).with_name(f"muster.db{suffix}")
    file.write_bytes(cut(0.9)(file.read_bytes()))
    peer.pause()
    node.start(ready=False)
    node.client.get("/eureka/apps").expect(503)
    peer.resume()
    node.wait_ready()
    assert node.client.instances().keys() == names


def test_damaged_files_do_not_pile_up_without_bound(lab):
    node = lab.node(STATE, NO_WAIT, start=False)
    directory = database(node).parent
    directory.mkdir(parents=True)
    for name in ["muster.db", *(f"damaged-{number}.db" for number in range(10))]:
        (directory / name).write_text("no database" * 100)
    node.start()
    node.client.register(instance("ORDERS", "kept")).expect(204)
    node.wait_for_log("10 damaged-.* move some away")
    assert len(list(directory.glob("damaged-*.db"))) == 10

    (directory / "damaged-0.db").unlink()
    node.wait_for_log("has recovered")
    crash_and_start(node)
    assert list(node.client.instances()) == ["kept"]


def test_what_a_damaged_file_gives_is_no_first_copy(lab):
    node = lab.node(STATE, NO_WAIT)
    node.client.register(instance(hostName="second.test")).expect(204)
    node.stop()
    database(node).write_bytes(database(node).read_bytes().replace(b"second.test", b"secomd.test"))
    node.peers = [lab.node(start=False).service_url]
    node.start(ready=False)
    node.client.get("/eureka/apps").expect(503)


@pytest.mark.parametrize("kept", sorted(path.name for path in KEPT.glob("version-*")))
def test_a_file_of_each_released_format_opens(lab, kept):
    node = lab.node(STATE, start=False)
    shutil.copytree(KEPT / kept, database(node).parent)
    expected = json.loads((KEPT / "instances.json").read_text())
    node.start()
    listed = without_local_times(node.client.instances())
    added = {"explained"} if kept >= "version-3" else set()
    assert {name: listed[name] for name in listed.keys() - added} == expected
    node.client.register(instance("NEW", "new")).expect(204)
    crash_and_start(node)
    assert without_local_times(node.client.instances()).keys() == {*expected, *added, "new"}
    assert not list(database(node).parent.glob("damaged-*"))


@pytest.mark.parametrize("kept", sorted(path.name for path in KEPT.glob("version-*")))
def test_a_disabled_group_of_each_released_format_holds_until_it_is_enabled(lab, kept):
    node = lab.node(STATE, start=False)
    shutil.copytree(KEPT / kept, database(node).parent)
    node.start()
    (group,) = {
        each["asgName"]
        for each in node.client.instances().values()
        if each["status"] == "OUT_OF_SERVICE" and "asgName" in each
    }
    node.client.register(late := instance(asgName=group)).expect(204)
    crash_and_start(node)
    assert node.client.status_of(late) == "OUT_OF_SERVICE"
    shown = node.client.get_json(f"/muster/v1/instances/{late['app']}/{late['instanceId']}")
    assert shown["drainingRules"] == [f"asg:{group}"]
    assert shown["statusBy"] is None or shown["statusBy"]["node"]
    node.client.request("PUT", f"/eureka/asg/{group}/status?value=ENABLED", b"").expect(200)
    crash_and_start(node)
    assert node.client.status_of(late) == "UP"


def test_rules_and_reasons_of_format_3_are_read(lab):
    node = lab.node(STATE, start=False)
    shutil.copytree(KEPT / "version-3", database(node).parent)
    node.start()
    rules = {rule["name"]: rule for rule in node.client.get_json("/muster/v1/rules")["rules"]}
    assert [name for name in rules if not name.startswith("asg:")] == ["kept"]
    assert (rules["kept"]["user"], rules["kept"]["reason"]) == ("ann", "für später")
    node.client.register(late := instance(metadata={"zone": "nowhere"})).expect(204)
    served = node.client.lookup(late)
    assert (served["status"], served["metadata"]["weight"]) == ("OUT_OF_SERVICE", "1")

    (event,) = [each for each in node.client.get_json("/muster/v1/history")["events"] if each["reason"] == "new disk"]
    setter = node.client.get_json("/muster/v1/instances/ORDERS/explained")["statusBy"]
    assert (event["author"], setter["reason"]) == ("ann", "new disk")


@pytest.mark.parametrize("kept", ["version-1", "version-2"])
def test_an_earlier_format_is_upgraded_and_then_keeps_rules(lab, kept):
    node = lab.node(STATE, start=False)
    shutil.copytree(KEPT / kept, database(node).parent)
    node.start()
    node.client.request("PUT", "/muster/v1/rules/new", {"match": {"zone": "z"}, "metadata": {"k": "v"}}).expect(200)
    before = node.client.get_json("/muster/v1/rules")
    crash_and_start(node)
    assert node.client.get_json("/muster/v1/rules") == before
    assert len(before["rules"]) == 2
    node.stop()
    with closing(sqlite3.connect(database(node))) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (3,)


def test_a_restored_node_opens_without_its_peers_only_if_it_had_opened(lab):
    peer = lab.node(start=False)
    node = lab.node(STATE, NO_WAIT, peers=[peer.service_url], start=False)
    node.start(ready=False)
    early = instance()
    node.client.register(early).expect(204)
    crash_and_start(node, ready=False)
    node.client.get("/eureka/apps").expect(503)

    peer.start()
    node.wait_ready()
    node.client.register(late := instance()).expect(204)
    peer.kill()
    crash_and_start(node, ready=False)
    assert node.client.instances().keys() == {early["instanceId"], late["instanceId"]}


def node_away_for_too_long(lab, peer):
    node = lab.node(STATE, NO_WAIT, *SHORT_MEMORY)
    node.client.register(instance("ORDERS", "old")).expect(204)
    node.kill()
    node.peers = [peer.service_url]
    left = time.monotonic()
    eventually(lambda: time.monotonic() > left + 1.1)
    node.start(ready=False)
    node.client.get("/eureka/apps").expect(503)
    node.client.register(instance("ORDERS", "meanwhile")).expect(204)
    return node


@pytest.mark.threaded
def test_old_state_is_discarded_for_the_copy_of_a_ready_peer(lab):
    peer = lab.node(start=False)
    node = node_away_for_too_long(lab, peer)
    peer.start()
    node.wait_ready()
    assert "1 records of the state directory are older than muster.retention, and are discarded" in node.log()
    eventually(lambda: peer.client.instances().keys() == {"meanwhile"})
    node.stop()
    node.peers = []
    node.start()
    assert node.client.instances().keys() == {"meanwhile"}


def test_old_state_is_used_when_no_peer_has_a_copy(lab):
    node = node_away_for_too_long(lab, lab.node(start=False))
    node.flags.append("--muster.startup.max-wait=100ms")
    crash_and_start(node)
    assert node.client.instances().keys() == {"old", "meanwhile"}


def test_state_does_not_grow_old_while_the_node_runs_without_changes(lab):
    node = lab.node(STATE, NO_WAIT, "--muster.retention=4s")
    node.client.register(orders := instance()).expect(204)
    throughout(lambda: node.client.lists(orders), 4.2, interval=0.5)
    node.peers = [lab.node(start=False).service_url]
    crash_and_start(node, ready=False)
    assert node.client.lists(orders)


def test_a_lowered_limit_is_told_and_loses_nothing(lab):
    node = lab.node(STATE)
    for _ in range(3):
        node.client.register(instance()).expect(204)
    node.flags.append("--muster.limits.instances=1")
    node.restart()
    assert "2 records of the state directory were left out: the registry is full: muster.limits.instances" in node.log()
    node.flags.pop()
    node.restart()
    assert len(node.client.instances()) == 3
