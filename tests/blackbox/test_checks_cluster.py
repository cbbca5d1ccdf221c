"""Health checks among several nodes. The simulator has the faults in depth."""

import collections

import pytest

from harness import Client, eventually, services, throughout
from harness.patients import CHECKS, Patient, answer, bystander, check_of, shown, statuses_so_far

FINDINGS = "/eureka/peerreplication/muster/findings"


def id_of(node):
    return node.client.get_json("/muster/v1/cluster")["node"]["id"]


def checkers(node):
    return collections.Counter(each["node"] for each in node.client.get_json("/muster/v1/checks")["checks"])


def statuses(nodes, document):
    return {node.client.status_of(document) for node in nodes}


@pytest.mark.threaded
def test_one_node_checks_each_instance_and_checks_move_when_nodes_die_and_join(lab):
    nodes = lab.cluster(3, *CHECKS)
    eventually(lambda: all("muster_check_nodes 3" in node.client.get("/metrics", None).text for node in nodes))
    patients = [Patient(lab) for _ in range(30)]
    for patient in patients:
        patient.register(nodes[0])
    eventually(lambda: all(len(patient.requests) >= 3 for patient in patients))
    assert {patient.accepted for patient in patients} == {1}
    assert checkers(nodes[0]) == checkers(nodes[1]) == checkers(nodes[2])
    assert set(checkers(nodes[0])) == set(map(id_of, nodes))

    doomed = id_of(nodes[2])
    dead, sick, *_ = (each for each in patients if check_of(nodes[0].client, each.instance)["node"] == doomed)
    dead.die()
    eventually(lambda: statuses(nodes, dead.instance) == {"DOWN"})
    nodes[2].kill()
    sick.behaviour = answer(503)
    eventually(lambda: statuses(nodes[:2], sick.instance) == {"DOWN"})
    assert doomed not in checkers(nodes[0])

    nodes[2].start()
    eventually(lambda: id_of(nodes[2]) in checkers(nodes[0]) and statuses(nodes, dead.instance) == {"DOWN"})
    events = nodes[0].client.get_json(f"/muster/v1/history?app=orders&id={dead.instance['instanceId']}")["events"]
    assert [event["status"] for event in events] == ["DOWN", "UP"], "the verdict has stood all the time"
    dead.start()
    nodes[1].client.register(dead.instance).expect(204)
    eventually(lambda: statuses(nodes, dead.instance) == {"UP"})


def test_a_node_that_alone_fails_the_services_takes_nothing_out(lab):
    """It asks for a path that they do not have."""
    blind = lab.node(*CHECKS, "--muster.health.checks.services.path=/missing", start=False)
    nodes = lab.join(blind, lab.node(*CHECKS, start=False))
    patients = [Patient(lab) for _ in range(20)]
    for patient in patients:
        patient.missing = "/missing"
        patient.register(blind)
    eventually(lambda: len(checkers(blind)) == 2)
    own = next(each for each in patients if check_of(blind.client, each.instance)["node"] == id_of(blind))
    eventually(lambda: check_of(nodes[1].client, own.instance)["error"] == "it answers 404, but not for every node")
    throughout(
        lambda: all(node.client.get_json("/muster/v1/apps")["apps"][0]["statuses"] == {"UP": 20} for node in nodes), 5
    )
    assert not any("health check" in node.log() for node in nodes)
    own.die()
    eventually(lambda: statuses(nodes, own.instance) == {"DOWN"})


def test_a_node_that_loses_its_peers_as_well_as_the_services_takes_nothing_out(lab):
    flags = ["--muster.health.checks.services." + each for each in ("path=/missing", "interval=1s")]
    blind, peer = lab.join(lab.node(*CHECKS, *flags, start=False), lab.node(*CHECKS, start=False))
    eventually(lambda: "muster_check_nodes 2" in blind.client.get("/metrics", None).text)
    patients = [Patient(lab) for _ in range(20)]
    for patient in patients:
        patient.missing = "/missing"
        patient.register(blind)
    eventually(lambda: all(len(patient.requests) >= 2 for patient in patients))
    peer.kill()
    eventually(lambda: {check_of(blind.client, each.instance)["state"] for each in patients} == {"doubted"})
    assert [statuses_so_far(blind.client, each.instance) for each in patients] == [["UP"]] * 20


def test_nodes_with_other_networks_or_no_checks_serve_the_same_verdicts(lab):
    flags = [CHECKS, (*CHECKS, "--muster.health.networks=127.0.1.0/24"), ()]
    nodes = lab.join(*(lab.node(*each, start=False) for each in flags))
    patients = [Patient(lab, address) for address in ("127.0.0.1", "127.0.1.1")]
    nodes[2].client.register(bystander()).expect(204)
    for patient, checker in zip(patients, nodes, strict=False):
        patient.behaviour = answer(503)
        document = patient.register(nodes[2])
        eventually(lambda document=document: statuses(nodes, document) == {"DOWN"})
        assert {check_of(node.client, document)["node"] for node in nodes} == {id_of(checker)}
    nodes[0].stop()
    eventually(lambda: statuses(nodes[1:], patients[0].instance) == {"UP"})
    assert check_of(nodes[2].client, patients[0].instance)["state"] == "skipped"


def test_only_a_peer_may_send_findings_and_bad_ones_change_nothing(lab):
    users = {"all": ["role=peer"], "some": ["role=peer", "apps=orders"], "writer": ["role=write"]}
    flags = [f"--muster.users.{name}.{each}" for name, own in users.items() for each in [*own, "password=word"]]
    node = lab.node(*flags)
    message = {"node": "1" * 16, "to": "0" * 16, "serial": 1, "has": 0, "buckets": [], "after": 0, "version": 0}

    def send(user, **changes):
        return node.client.using(login=(user, "word")).request("POST", FINDINGS, message | changes)

    assert [send(user).status for user in users] == [200, 403, 403]
    for serial, changes in enumerate(
        [
            {"node": 7},
            {"plan": {"networks": ["nowhere"]}},
            {"plan": {"checks": [{"name": "a"}]}},
            {"version": 1, "buckets": [{"index": 256, "findings": []}]},
            {"version": 1, "buckets": [{"index": 0, "findings": [["x", 1, "refused", 0]]}]},
        ],
        start=2,
    ):
        send("all", serial=serial, **changes).expect(400)
    assert send("all", serial=99).json()["has"] == 0


@pytest.mark.java
def test_a_spring_service_is_checked_on_its_management_port_and_java_never_keeps_the_verdict(lab):
    node = lab.node(*CHECKS, "--eureka.client.registry-fetch-interval-seconds=2", start=False)
    java = lab.java("--eureka.client.fetch-registry=true", "--eureka.client.register-with-eureka=true", start=False)
    java.flags.append("--eureka.server.registry-sync-retries=5")
    node.peers = java.peers = [node.service_url, java.service_url]
    node.flags.append("--muster.startup.max-wait=0s")
    node.start()
    actuator = Client(lab.port())
    management = f"--management.server.port={actuator.port}", "--management.server.address=127.0.0.1"
    service = services.spring(lab, node.service_url, "BILLING", *management, lease=600)
    patient = Patient(lab)
    patient.behaviour = answer(503)
    for document in (bystander(), bystander("BILLING"), patient.register(node, lastDirtyTimestamp=1000)):
        node.client.register(document).expect(204)
    eventually(lambda: node.client.status_of(patient.instance) == "DOWN")

    java.start()
    # Java's first copy leaves out what is not UP, and a heartbeat then brings the instance as it reports.
    eventually(lambda: node.client.heartbeat(patient.instance) and java.client.status_of(patient.instance) == "UP")
    echo = patient.instance | {"status": "DOWN"}
    node.client.request("POST", "/eureka/apps/ORDERS", {"instance": echo}, {"x-netflix-discovery-replication": "true"})
    assert shown(node.client, patient.instance)["reportedStatus"] == "UP"
    patient.behaviour = answer(200)
    eventually(lambda: statuses([node, java], patient.instance) == {"UP"})

    service.wait_started()
    eventually(lambda: node.client.status_of(service.instance) == "UP")
    assert f":{actuator.port}/" in shown(node.client, service.instance)["links"]["health"]
    own = Client(service.port)
    own.request("PUT", "/sick/true", "").expect(200)
    eventually(lambda: node.client.status_of(service.instance) == "DOWN")
    eventually(lambda: service.address not in service.discover("BILLING"))
    own.request("PUT", "/sick/false", "").expect(200)
    eventually(
        lambda: node.client.status_of(service.instance) == "UP" and actuator.get("/actuator/health").status == 200
    )
    service.kill()
    eventually(lambda: node.client.status_of(service.instance) == "DOWN")
    assert java.client.status_of(service.instance) == "UP"
