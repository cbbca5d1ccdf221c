"""/metrics, and the alert rules that are shipped for it."""

import re
import subprocess

import pytest

from harness import ROOT, eventually, instance
from harness.churn import LOG_CAPACITY, churn
from harness.disks import FaultyDisk
from harness.paths import debian_program

RULES = ROOT / "conf/prometheus"
MAX_NAMED_APPS = 5000
AWKWARD_NAME = 'A"B\\C\nÉ{}'


def scrape(client):
    """Each series, as it is spelt, with its value."""
    lines = [line.rsplit(" ", 1) for line in client.get("/metrics").expect(200).text.split("\n")[:-1] if line[0] != "#"]
    samples = {series: float(value) for series, value in lines}
    assert len(samples) == len(lines), "a series came twice"
    return samples


def family(client, name):
    """By the text between the braces."""
    return {
        series[len(name) + 1 : -1]: value for series, value in scrape(client).items() if series.startswith(name + "{")
    }


def families(client, path="/metrics"):
    return set(re.findall(r"^# TYPE (\w+)", client.get(path).expect(200).text, re.MULTILINE))


def promtool(*arguments, **options):
    command = [debian_program("prometheus", "promtool"), *arguments]
    result = subprocess.run(command, cwd=RULES, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.external
def test_promtool_accepts_the_metrics(lab):
    client = lab.cluster(2)[0].client
    client.register(instance(AWKWARD_NAME, "one")).expect(204)
    promtool("check", "metrics", input=client.get("/metrics").expect(200).text)


@pytest.mark.external
def test_the_alert_rules_pass_their_tests():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts_test.yml")


def test_the_manual_and_the_alerts_name_what_is_served(client):
    manual, rules = (ROOT / "docs/monitoring.md").read_text(), (RULES / "alerts.yml").read_text()
    served = families(client)
    assert families(client, "/actuator/prometheus") == served
    assert set(re.findall(r"`((?:muster|process)_\w+)", manual)) == served
    assert set(re.findall(r"muster_\w+", rules)) <= served
    for text in (manual, (RULES / "alerts_test.yml").read_text()):
        assert set(re.findall(r"Muster[A-Z]\w+", text)) == set(re.findall(r"alert: (\w+)", rules))


def test_instances_renewals_and_fetches_are_counted(node):
    client, orders = node.client, instance("ORDERS")
    for document in (orders, instance("ORDERS"), instance("ORDERS", status="DOWN")):
        client.register(document).expect(204)
    client.register(instance(AWKWARD_NAME, "one", status="STARTING")).expect(204)
    for document in (orders, orders, orders, instance("UNKNOWN")):
        client.heartbeat(document)
    unchanged = {"If-None-Match": client.get("/eureka/apps").headers["ETag"]}
    client.get("/eureka/apps", headers=unchanged).expect(304)
    for path in ("apps/delta", "apps/ORDERS", "apps/NONE", "vips/orders"):
        client.get(f"/eureka/{path}")

    assert family(client, "muster_instances") == {
        r'app="A\"B\\C\nÉ{}",status="UP"': 0,
        r'app="A\"B\\C\nÉ{}",status="STARTING"': 1,
        'app="ORDERS",status="UP"': 2,
        'app="ORDERS",status="DOWN"': 1,
    }
    fetches = {"full": 2, "delta": 1, "application": 1, "vip": 1, "secure-vip": 0, "instance": 0}
    assert family(client, "muster_fetches_total") == {f'kind="{kind}"': count for kind, count in fetches.items()}
    samples = scrape(client)
    assert samples["muster_renewals_total"] == 3
    assert samples['muster_http_responses_total{route="heartbeat",code="4xx"}'] == 1
    assert samples['muster_http_request_duration_seconds_count{route="heartbeat"}'] == 4
    assert samples['muster_http_request_duration_seconds_bucket{route="heartbeat",le="+Inf"}'] == 4
    assert samples["process_resident_memory_bytes"] == pytest.approx(node.rss(), rel=0.2)
    assert (samples["muster_ready"], samples["muster_store_degraded"]) == (1, 0)


def test_the_guard_and_evictions_show(lab):
    node = lab.node("--muster.guard.min-late=2")
    client = node.client
    for _ in range(2):
        client.register(instance(lease=3)).expect(204)
    assert scrape(client)["muster_guard_holding"] == 0
    eventually(
        lambda: (now := scrape(client))["muster_guard_holding"] == 1 and now["muster_leases_late"] == 2, interval=0.2
    )
    client.request("POST", "/muster/v1/guard/release").expect(204)
    eventually(lambda: scrape(client)["muster_evictions_total"] == 2, interval=0.2)
    assert scrape(client)["muster_guard_holding"] == 0
    assert "the guard was released from 127.0.0.1" in node.log()


def test_a_small_registry_raises_no_alarm_even_if_all_of_it_falls_silent(node):
    for _ in range(9):
        node.client.register(instance(lease=3)).expect(204)
    eventually(lambda: scrape(node.client)["muster_evictions_total"] == 9, interval=0.5)
    assert "WARN" not in node.log()


def test_a_peer_that_is_down_shows_its_queue_lag_and_drops_but_no_password(lab):
    first, second = lab.cluster(2, "--eureka.server.max-elements-in-peer-replication-pool=5", login=("admin", "s3cret"))
    client, peer = first.client, f'peer="http://127.0.0.1:{second.port}/eureka/"'
    client.register(instance()).expect(204)
    eventually(lambda: family(client, "muster_replication_tasks_total")[f'{peer},result="success"'] >= 1)
    assert family(client, "muster_peer_up") == {peer: 1}

    second.stop()
    for _ in range(20):
        client.register(instance()).expect(204)
    eventually(lambda: family(client, "muster_peer_up") == {peer: 0})
    eventually(lambda: family(client, "muster_peer_lag_seconds")[peer] > 0.1)
    eventually(lambda: family(client, "muster_peer_queued")[peer] == 5)
    assert family(client, "muster_replication_tasks_total")[f'{peer},result="overflowed"'] == 15
    assert "s3cret" not in client.get("/metrics").text


def test_a_peer_that_is_listed_with_two_logins_has_one_series(lab):
    address = f"127.0.0.1:{lab.port()}/eureka/"
    node = lab.node(peers=[f"http://old:x@{address}", f"http://new:y@{address}"], start=False)
    node.start(ready=False)
    eventually(lambda: family(node.client, "muster_peer_up") == {f'peer="http://{address}"': 0})
    assert scrape(node.client)["muster_ready"] == 0


def test_a_bad_disk_shows_until_it_is_mended(lab):
    node = lab.node("--muster.state-dir=state", start=False)
    disk = FaultyDisk(lab, node)
    node.start()

    def after_a_write():
        node.client.register(instance()).expect(204)
        samples = scrape(node.client)
        return [samples[f"muster_store_{name}"] for name in ("degraded", "failures_total", "commits_total")]

    degraded, failures, commits = after_a_write()
    assert (degraded, failures, commits > 0) == (0, 0, True)
    disk.fail("read-only")
    degraded, failures, _ = after_a_write()
    assert (degraded, failures > 0) == (1, True)
    disk.mend()
    eventually(lambda: scrape(node.client)["muster_store_degraded"] == 0, interval=0.2)


def test_a_failing_task_is_counted(lab):
    node = lab.node(files={"application.yml": "eureka.server.peer-eureka-nodes-update-interval-ms: 50\n"})
    runs = 'muster_task_runs_total{task="peer-refresh",result="%s"}'
    assert eventually(lambda: (now := scrape(node.client))[runs % "success"] and now)[runs % "failure"] == 0
    node.write("application.yml", "server: [")
    eventually(lambda: scrape(node.client)[runs % "failure"] >= 2)


@pytest.mark.release
def test_clients_cannot_make_series_without_bound(client):
    before = set(scrape(client))
    for number in range(20):
        client.request(f"METHOD{number}", f"/path/{number}")
        client.heartbeat(instance(f"UNKNOWN{number}"))
    assert set(scrape(client)) == before

    for name in ("A" * 257, *(f"APP{number}" for number in range(MAX_NAMED_APPS + 2))):
        client.register(instance(name, "one")).expect(204)
    counts = family(client, "muster_instances")
    assert len(counts) == MAX_NAMED_APPS + 1
    assert counts['app="other",status="UP"'] == 3


@pytest.mark.release
def test_memory_goes_back_to_the_system_after_churn(lab):
    node = lab.node("--eureka.server.retention-time-in-m-s-in-delta-queue=100")
    client, empty = node.client, node.rss()
    documents = [instance(metadata={"notes": f"{number:x>100000}"}) for number in range(400)]
    for number, document in enumerate(documents):
        client.register(document).expect(204)
        if number % 20 == 0:  # those that stay keep the heap from shrinking by itself
            client.register(instance("STAYS", metadata={"notes": f"{number:x>20000}"})).expect(204)
    client.get("/muster/v1/instances").expect(200)
    assert node.rss() > empty + 40e6
    for document in documents:
        client.cancel(document).expect(200)
    churn(client, LOG_CAPACITY)  # the change log holds on to the documents that it tells of
    eventually(lambda: node.rss() < empty + 15e6, timeout=90, interval=0.2)
