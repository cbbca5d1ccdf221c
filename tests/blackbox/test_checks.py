"""Health checks on one node: what passes, what fails, and what a registration cannot make the node do."""

import itertools
import os
import re
import socket
import time

import pytest

from harness import eventually, throughout
from harness.musterctl import Musterctl, rows
from harness.patients import CHECKS, INTERVAL, Patient, answer, bystander, check_of, shown, silence, statuses_so_far

SERVICES = "--muster.health.checks.services."
IMPATIENT = SERVICES + "timeout=500ms"
ACTUATOR_DOWN = answer(503, "Content-Type: application/vnd.spring-boot.actuator.v3+json\r\n")


def pair(lab, node, **options):
    """A patient, and its document."""
    patient = Patient(lab, **options)
    node.client.register(bystander()).expect(204)
    return patient, patient.register(node)


def probed(patient, times=3):
    before = len(patient.requests)
    eventually(lambda: len(patient.requests) >= before + times)


def fails_with(node, document):
    eventually(lambda: node.client.status_of(document) == "DOWN")
    return check_of(node.client, document)["error"]


def test_nothing_is_probed_by_default(lab, node):
    patient = Patient(lab)
    document = patient.register(node)
    throughout(lambda: patient.accepted == 0, 3 * INTERVAL)
    assert check_of(node.client, document) is None
    assert node.client.get_json("/muster/v1/checks")["checks"] == []


@pytest.mark.threaded
def test_a_sick_service_goes_down_and_comes_back_and_everything_shows_why(lab):
    node = lab.node(*CHECKS)
    client, musterctl = node.client, Musterctl(lab, node)
    patient, document = pair(lab, node)
    probed(patient)
    assert patient.accepted == 1
    assert patient.requests[0].startswith(f"GET /actuator/health HTTP/1.1\r\nHost: 127.0.0.1:{patient.port}\r\n")
    passing = check_of(client, document)
    node_id = client.get_json("/muster/v1/cluster")["node"]["id"]
    assert passing | {"since": 0} == {
        "name": "services",
        "state": "passing",
        "since": 0,
        "node": node_id,
        "error": None,
    }
    cursor = client.get_json("/muster/v1/apps")["cursor"]

    patient.behaviour = answer(503)
    assert fails_with(node, document) == "it answers 503"
    facts = shown(client, document)
    assert (facts["statusRule"], facts["reportedStatus"], facts["check"]["state"]) == ("check", "UP", "failing")
    assert facts["check"]["since"] > passing["since"]
    assert client.instances(path="/eureka/apps/delta")[document["instanceId"]]["status"] == "DOWN"
    (event,) = client.get_json(f"/muster/v1/watch?cursor={cursor}")["events"]
    assert (event["instance"]["status"], event["cause"], event["reason"]) == ("DOWN", "check", "it answers 503")
    last = client.get_json("/muster/v1/history?limit=1")["events"][0]
    assert (last["status"], last["cause"], last["reason"]) == ("DOWN", "check", "it answers 503")
    assert node.client.metric('muster_check_instances{state="failing"}') == 1
    assert node.client.metric('muster_check_probes_total{result="failed"}') >= 2
    (row,) = rows(musterctl("checks", "orders", "--state", "failing"))
    assert (row["ID"], row["CHECK"], row["STATE"], row["WHY"]) == (facts["id"], "services", "failing", "it answers 503")
    assert re.search(r"Check +services: failing since .*: it answers 503", musterctl("show", "orders", facts["id"]))
    client.heartbeat(document).expect(200)
    assert client.status_of(document) == "DOWN"

    patient.behaviour = answer(200)
    eventually(lambda: client.status_of(document) == "UP")
    assert "secret" not in node.log()


@pytest.mark.parametrize("kind", ["http", "tcp"])
def test_a_death_is_noticed_without_waiting_for_the_next_probe(lab, kind):
    """The interval is made an hour once the connection is there."""
    settings = f"muster.health: {{networks: 127.0.0.1, checks.a: {{apps: orders, kind: {kind}, interval: %s}}}}"
    node = lab.node(files={"application.yml": settings % "3s"})
    patient, document = pair(lab, node)
    passed = eventually(lambda: node.client.metric('muster_check_probes_total{result="passed"}'))
    node.write("application.yml", settings % "1h")
    node.reload()
    node.wait_for_log("reloaded")
    eventually(lambda: node.client.metric('muster_check_probes_total{result="passed"}') > passed)
    patient.die()
    assert fails_with(node, document) == "it refuses connections"

    patient.start()
    node.write("application.yml", settings % "200ms")
    node.reload()
    eventually(lambda: node.client.status_of(document) == "UP")


def trickle(connection):
    for byte in b"HTTP/1.1 200 OK\r\n\r\n":
        connection.sendall(bytes([byte]))
        time.sleep(1)


def test_what_fails_and_how_it_is_told(lab):
    node = lab.node(*CHECKS, IMPATIENT)
    elsewhere = Patient(lab)
    node.client.register(bystander()).expect(204)
    cases = [
        (answer(500), "it answers 500"),
        (answer(404), "it answers 404"),
        (answer(302, f"Location: http://127.0.0.1:{elsewhere.port}/\r\n"), "it answers 302"),
        (silence, "it does not answer in time"),
        (trickle, "it does not answer in time"),
        (lambda connection: False, "it closes the connection without an answer"),
        (lambda connection: connection.sendall(b"SSH-2.0-secret\r\n"), "its answer is not HTTP"),
    ]
    patients = [Patient(lab) for _ in cases]
    for patient, (behaviour, _) in zip(patients, cases, strict=True):
        patient.behaviour = behaviour
        patient.register(node)
    errors = [error for _, error in cases]
    eventually(lambda: [fails_with(node, patient.instance) for patient in patients] == errors)
    assert elsewhere.accepted == 0


def endless(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        connection.sendall(b"x" * 65536)


def in_pieces(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n":
        connection.sendall(bytes([byte]))
    return True


def test_what_passes(lab):
    node = lab.node(*CHECKS)
    note = "it answers %d, which shows only that the process runs"
    cases = [
        (answer(204), None),
        (answer(401), note % 401),
        (answer(403), note % 403),
        (answer(200, body="x" * 200_000), None),
        (endless, None),
        (in_pieces, None),
        (lambda connection: connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n"), None),
        (lambda connection: answer(200)(connection) and False, None),
    ]
    patients = [Patient(lab) for _ in cases]
    for patient, (behaviour, _) in zip(patients, cases, strict=True):
        patient.behaviour = behaviour
        patient.register(node)
    began = time.monotonic()
    eventually(lambda: all(len(patient.requests) >= 10 for patient in patients))
    assert [check_of(node.client, patient.instance)["error"] for patient in patients] == [error for _, error in cases]
    assert node.client.metric('muster_check_probes_total{result="failed"}') == 0
    most = max(len(patient.requests) for patient in patients)
    assert most <= 3 * ((time.monotonic() - began) / INTERVAL + 3), "a service that closes is not probed in a loop"


def test_a_server_that_closes_after_each_reply_is_not_kept_waiting(lab):
    node = lab.node(*CHECKS)
    patient, hung_up = Patient(lab), []
    patient.behaviour = lambda each: answer(200, "Connection: close\r\n")(each) and hung_up.append(each.recv(9))
    patient.register(node)
    eventually(lambda: len(hung_up) >= 3)
    assert set(hung_up) == {b""}


@pytest.mark.release
def test_services_cannot_take_more_than_a_share_of_the_descriptors_or_memory(lab):
    node = lab.node(*CHECKS, IMPATIENT, start=False)
    node.command = ["prlimit", "--nofile=400:400", *node.command]
    node.start()
    patients = [Patient(lab) for _ in range(4)]
    for patient, behaviour in zip(patients, [answer(200), silence, trickle, endless], strict=True):
        patient.behaviour = behaviour
    before = len(os.listdir(f"/proc/{node.pid}/fd")), node.rss()
    for patient, count in zip(patients, [300, 40, 40, 40], strict=True):
        for _ in range(count):
            patient.register(node)

    def all_are_judged():
        if len(os.listdir(f"/proc/{node.pid}/fd")) > before[0] + 100 + 5:
            pytest.fail("probes have more than a quarter of the descriptors")
        return node.client.metric('muster_check_instances{state="failing"}') == 80

    eventually(all_are_judged)
    assert node.client.metric('muster_check_probes_total{result="not-made"}') == 0
    assert node.rss(peak=True) < before[1] + (10 << 20)


def test_a_registration_aims_a_probe_only_at_its_own_address_within_the_networks(lab):
    outside, inside = Patient(lab, "127.0.1.1"), Patient(lab, "127.0.0.2")
    proxy = dict.fromkeys(("http_proxy", "ALL_PROXY"), f"http://127.0.1.1:{outside.port}")
    node = lab.node(*CHECKS, env=proxy)
    url = f"http://127.0.0.2:{inside.port}"
    unusable = "its health URL is no plain HTTP or HTTPS URL"
    cases = [
        (outside.document(), "its address is outside muster.health.networks"),
        (outside.document(ipAddr="::ffff:127.0.1.1"), "its address is outside muster.health.networks"),
        (outside.document(ipAddr="localhost"), "its ipAddr is no IP address"),
        (inside.document(ipAddr="127.2"), "its ipAddr is no IP address"),
        (inside.document(healthCheckUrl=None), "it has no health URL"),
        (inside.document(healthCheckUrl=f"gopher://127.0.0.2:{inside.port}/x"), unusable),
        (inside.document(healthCheckUrl="file:///dev/null"), unusable),
        (inside.document(healthCheckUrl=f"{url}/a HTTP/1.1\r\n\r\nPOST /shutdown"), unusable),
        (inside.document(healthCheckUrl=f"{url}/{'a' * 2000}"), unusable),
        (inside.document(status="STARTING"), "it reports STARTING"),
    ]
    for document, error in cases:
        node.client.register(document).expect(204)
        check = check_of(node.client, document)
        assert (check["state"], check["node"], check["error"]) == ("skipped", None, error)
    inside.register(node, port=1, healthCheckUrl=f"http://user:word@127.0.1.1:{inside.port}/own?deep=1#part")
    probed(inside)
    assert outside.accepted == 0
    assert {request.split("\r\n")[0] for request in inside.requests} == {"GET /own?deep=1 HTTP/1.1"}
    assert "uthorization" not in inside.requests[0]


def test_the_most_exact_check_is_chosen(lab):
    settings = """
muster.health:
  networks: 127.0.0.0/8, ::1
  checks:
    all: {apps: "*", interval: 200ms}
    caches: {apps: "redis-*, memcache", kind: tcp, interval: 200ms}
    ready: {apps: redis-admin, path: /ready, interval: 200ms}
"""
    node = lab.node(files={"application.yml": settings})
    patients = {app: Patient(lab) for app in ("ORDERS", "REDIS-1", "REDIS-ADMIN")}
    for app, patient in patients.items():
        patient.register(node, app, **({} if app == "ORDERS" else {"healthCheckUrl": None}))
    page = node.client.get_json("/muster/v1/checks?limit=2")
    rest = node.client.get_json(f"/muster/v1/checks?after={page['next']}")
    assert [each["name"] for each in page["checks"] + rest["checks"]] == ["all", "caches", "ready"]
    probed(patients["REDIS-ADMIN"])
    eventually(lambda: patients["REDIS-1"].accepted >= 3)
    assert patients["REDIS-ADMIN"].requests[0].startswith("GET /ready ")
    assert patients["REDIS-1"].requests == []
    assert "must be passing" in node.client.get("/muster/v1/checks?state=sick").expect(400).text


def test_an_application_is_never_emptied(lab):
    node = lab.node(*CHECKS)
    first, second = Patient(lab), Patient(lab)
    documents = [first.register(node), second.register(node)]

    def states():
        return [(facts["status"], facts["check"]["state"]) for facts in (shown(node.client, d) for d in documents)]

    first.die()
    eventually(lambda: states() == [("DOWN", "failing"), ("UP", "passing")])
    node.client.set_override(documents[1], "OUT_OF_SERVICE").expect(200)
    eventually(lambda: states() == [("UP", "doubted"), ("OUT_OF_SERVICE", "passing")])
    node.client.delete_override(documents[1]).expect(200)
    eventually(lambda: states() == [("DOWN", "failing"), ("UP", "passing")])
    second.behaviour = answer(503)
    eventually(lambda: states() == [("UP", "doubted")] * 2)
    assert "stays UP" in node.log()
    assert "DOWN" not in statuses_so_far(node.client, documents[1])
    second.behaviour = answer(200)
    eventually(lambda: states() == [("DOWN", "failing"), ("UP", "passing")])


def test_overrides_leases_and_restarts_come_before_a_verdict(lab):
    node = lab.node(*CHECKS, "--muster.state-dir=state")
    client = node.client
    patient, document = pair(lab, node)
    patient.behaviour = answer(503)
    fails_with(node, document)
    for status in ("UP", "OUT_OF_SERVICE"):
        client.set_override(document, status).expect(200)
        assert client.status_of(document) == status
    client.delete_override(document).expect(200)
    assert client.status_of(document) == "DOWN"

    patient.behaviour = silence
    client.register(document).expect(204)
    throughout(lambda: client.status_of(document) == "UP", 3 * INTERVAL)

    patient.behaviour = answer(200)
    short = patient.register(node, lease=3)
    eventually(lambda: not client.lists(short))
    patient.die()
    fails_with(node, document)
    node.flags = ["--muster.state-dir=state"]
    node.restart()
    assert client.status_of(document) == "UP"


def test_a_spring_service_that_echoes_its_own_status_is_not_held_down_by_that(lab):
    node = lab.node(*CHECKS, "--eureka.client.registry-fetch-interval-seconds=2")
    client = node.client
    patient, document = pair(lab, node)

    client.set_override(document, "OUT_OF_SERVICE").expect(200)
    check_of(client, document)
    patient.behaviour = ACTUATOR_DOWN
    probed(patient, 5)
    client.delete_override(document).expect(200)
    eventually(lambda: client.status_of(document) == "UNKNOWN")
    assert check_of(client, document)["state"] == "failing"
    history = client.get_json(f"/muster/v1/history?app=orders&id={document['instanceId']}")["events"]
    unknown, down, restored = history[:3]
    assert [event["status"] for event in (restored, down, unknown)] == ["UP", "DOWN", "UNKNOWN"]
    assert down["time"] - restored["time"] >= 2000, "it had time to fetch the restore"
    assert unknown["time"] - down["time"] >= 1990
    patient.behaviour = answer(200)
    eventually(lambda: client.status_of(document) == "UP")

    patient.behaviour = answer(503)
    fails_with(node, document)
    throughout(lambda: client.status_of(document) == "DOWN", 3.5)


def test_a_restarted_spring_service_that_opens_its_port_late_is_not_held_down_by_its_echo(lab):
    node = lab.node(*CHECKS, "--eureka.client.registry-fetch-interval-seconds=600")
    patient, document = pair(lab, node)
    patient.die()
    fails_with(node, document)
    node.client.register(document).expect(204)
    eventually(lambda: statuses_so_far(node.client, document) == ["UP", "DOWN", "UP", "DOWN"])
    patient.behaviour = ACTUATOR_DOWN
    patient.start()
    eventually(lambda: node.client.status_of(document) == "UP")


def test_an_error_that_closes_the_connection_counts_once(lab):
    """As Tomcat's do. The probe that follows the close comes at once, and so meets the same short fault."""
    node = lab.node(*CHECKS)
    patient, document = pair(lab, node)
    probed(patient)
    answers = itertools.chain([answer(500, "Connection: close\r\n"), answer(500)], itertools.repeat(answer(200)))
    patient.behaviour = lambda connection: next(answers)(connection)
    probed(patient, 5)
    assert statuses_so_far(node.client, document) == ["UP"]


def test_after_a_shared_fault_the_first_to_pass_does_not_take_the_rest_out(lab):
    node = lab.node(*CHECKS, SERVICES + "timeout=3s")
    first, second, still_sick = patients = [Patient(lab) for _ in range(3)]
    for patient in patients:
        patient.behaviour = answer(503)
        patient.register(node)
    eventually(lambda: node.client.metric('muster_check_instances{state="doubted"}') == 3)
    before = statuses_so_far(node.client, second.instance)
    first.behaviour = answer(200)
    eventually(lambda: check_of(node.client, first.instance)["state"] == "passing")
    second.behaviour = answer(200)
    fails_with(node, still_sick.instance)
    eventually(lambda: check_of(node.client, second.instance)["state"] == "passing")
    assert statuses_so_far(node.client, second.instance) == before


def test_more_verdicts_than_one_run_serves_all_come_and_all_go(lab):
    node = lab.node("--logging.level.root=warn", files={"application.properties": ""})
    patient = Patient(lab)
    patient.die()
    node.client.register(bystander()).expect(204)
    for _ in range(1200):
        patient.register(node)

    def after(settings, statuses):
        node.write("application.properties", settings)
        node.reload()
        eventually(lambda: node.client.get_json("/muster/v1/apps")["apps"][0]["statuses"] == statuses)

    after(
        "muster.health.networks=127.0.0.1\nmuster.health.checks.a.apps=*\nmuster.health.checks.a.interval=1s",
        {"UP": 1, "DOWN": 1200},
    )
    after("", {"UP": 1201})


def test_a_flapping_service_is_held_down(lab):
    node = lab.node(*CHECKS, SERVICES + "failures=1", SERVICES + "interval=100ms")
    patient, document = pair(lab, node)
    statuses = itertools.cycle([503, 200])
    patient.behaviour = lambda connection: answer(next(statuses))(connection)
    probed(patient, 30)
    assert statuses_so_far(node.client, document) == ["UP", "DOWN", "UP", "DOWN"]
    patient.behaviour = answer(200)
    eventually(lambda: node.client.status_of(document) == "UP")


@pytest.mark.threaded
def test_https_follows_its_own_trust_settings_through_reloads(lab):
    authority = lab.authority()
    client_identity = authority.issue("prober")
    base = "muster.health.networks=127.0.0.1\n" + "\n".join(flag[2:] for flag in CHECKS[1:]) + "\n"
    node = lab.node(files={"application.properties": base})
    node.client.register(bystander()).expect(204)
    patients = [
        Patient(lab, tls=authority.issue("service")),
        Patient(lab, tls=lab.authority().issue("stranger")),
        Patient(lab, tls=authority.issue("strict"), mutual=True),
    ]
    documents = [patient.register(node) for patient in patients]

    def after(settings, statuses):
        node.write("application.properties", settings)
        node.reload()
        eventually(lambda: [node.client.status_of(document) for document in documents] == statuses)

    assert [fails_with(node, document) for document in documents] == ["its certificate is not trusted"] * 3
    trusting = f"{base}muster.health.ssl.trust-certificate={authority.certificate}\n"
    after(trusting, ["UP", "DOWN", "DOWN"])
    accepted = patients[0].accepted
    probed(patients[0])
    assert patients[0].accepted == accepted
    trusting += f"muster.health.ssl.certificate={client_identity.certificate}\n"
    after(f"{trusting}muster.health.ssl.certificate-private-key={client_identity.key}", ["UP", "DOWN", "UP"])
    after(base + SERVICES[2:] + "accept-any-certificate=true", ["UP", "UP", "DOWN"])

    node.write("application.properties", base + "muster.health.ssl.trust-certificate=missing.pem")
    node.reload()
    node.wait_for_log("the reload failed.*missing.pem")
    assert node.client.status_of(documents[2]) == "DOWN"
    after("", ["UP"] * 3)
    assert check_of(node.client, documents[2]) is None
    eventually(lambda: node.client.metric('muster_check_instances{state="passing"}') == 0)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["checks.a.apps=*"], "add muster.health.networks"),
        (["checks.a.apps=*", "networks=10.0.0.0/33"], "item 1 is not a network"),
        (['checks.a.apps="*"', "networks=10.0.0.0/8"], "has a quotation mark"),
        (["checks.a.kind=tcp", "networks=10.0.0.0/8"], "the check has no apps"),
        (["checks.a.apps=*", "checks.a.kind=tcp", "checks.a.path=/a", "networks=10.0.0.0/8"], "has no path"),
        (["checks.a.apps=*", "checks.a.path=health", "networks=10.0.0.0/8"], "must be a path"),
        (["checks.a.apps=*", "checks.a.interval=5", "networks=10.0.0.0/8"], "is not from 100ms to 1h"),
        (["checks.a.apps=*", "checks.a.kind=ping", "networks=10.0.0.0/8"], "http"),
    ],
)
def test_a_bad_setting_stops_the_start_and_says_why(lab, flags, complaint):
    result = lab.run("musterd", "--server.port=0", *(f"--muster.health.{flag}" for flag in flags))
    assert result.returncode == 2
    assert complaint in result.stderr
