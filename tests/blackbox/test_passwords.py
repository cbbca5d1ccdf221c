"""Changing a password, by the steps of docs/security.md."""

import threading
from contextlib import contextmanager

import pytest

from harness import eventually, instance

USERS = {
    "spring.security.user": "spring.security.user.name=orders\n",
    "muster.users.orders": "muster.users.orders.role=admin\n",
}
HASHES = {
    "old": "{bcrypt}$2a$04$abcdefghijklmnopqrstuu3C6u2sQjFttrT16nmXgxlk/de0mfCmu",
    "new": "{bcrypt}$2a$04$abcdefghijklmnopqrstuusf96eeUQLgQWR72RBesvIE8CjOJNM9O",
}


def settings(prefix, password, previous=""):
    return f"{USERS[prefix]}{prefix}.password={password}\n{prefix}.previous-password={previous}\n"


def start(lab, text, login=("orders", "old"), **files):
    node = lab.node(start=False, files={"application.properties": text, **files})
    node.start(ready=False)
    return node, node.client.using(login=login)


def reload(node, text):
    done = node.log().count("reloaded the settings")
    node.write("application.properties", text)
    node.reload()
    eventually(lambda: node.log().count("reloaded the settings") > done)


def logins(client, password):
    reply = client.get_json("/muster/v1/logins")
    return [each for each in reply["logins"] if each["password"] == password]


class Service:
    """Sends heartbeats to each node in turn, and keeps the statuses."""

    def __init__(self, app, nodes):
        self.document, self.nodes, self.statuses = instance(app), nodes, []
        self.restart("old")
        self.clients[0].register(self.document).expect(204)
        eventually(lambda: all(client.lists(self.document) for client in self.clients))

    def restart(self, password):
        self.clients = [node.client.using(login=("orders", password)) for node in self.nodes]

    def wait_for_a_round(self):
        wanted = len(self.statuses) + 2 * len(self.nodes)
        eventually(lambda: len(self.statuses) >= wanted)

    @contextmanager
    def running(self):
        stop = threading.Event()

        def beat():
            while not stop.wait(0.01):
                for client in self.clients:
                    self.statuses.append(client.heartbeat(self.document).status)

        thread = threading.Thread(target=beat)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()


@pytest.mark.parametrize("prefix", USERS)
def test_a_cluster_changes_the_password_of_services_and_peers_and_refuses_nothing(lab, prefix):
    nodes = [lab.node("--muster.peers.probe-interval=200ms", start=False) for _ in range(2)]

    def configuration(password, previous, in_urls):
        urls = ",".join(node.client.using(login=("orders", in_urls)).url("/eureka/") for node in nodes)
        return settings(prefix, password, previous) + f"eureka.client.service-url.defaultZone={urls}\n"

    for node in nodes:
        node.write("application.properties", configuration("old", "", "old"))
        node.launch()
    for node in nodes:
        node.wait_ready()
    operator = nodes[0].client.using(login=("orders", "new"))

    def callers_of_previous_since(time):
        callers = [caller for login in logins(operator, "previous") for caller in login["callers"]]
        return {caller["app"] for caller in callers if caller["lastUsed"] > time}

    def now():
        return max(login["lastUsed"] or 0 for login in logins(operator, "current"))

    def step(*passwords):
        for node in nodes:
            reload(node, configuration(*passwords))
            billing.wait_for_a_round()

    with Service("ORDERS", nodes).running() as orders, Service("BILLING", nodes).running() as billing:
        step("new", "old", "old")
        eventually(lambda: len({login["node"] for login in logins(operator, "previous")}) == 2)
        orders.restart("new")
        step("new", "old", "new")

        def only_billing_is_left():
            since = now()
            billing.wait_for_a_round()
            return callers_of_previous_since(since) == {"BILLING"}

        eventually(only_billing_is_left)
        billing.restart("new")
        billing.wait_for_a_round()
        since = now()
        billing.wait_for_a_round()
        assert callers_of_previous_since(since) == set()
        step("new", "", "new")

    assert set(orders.statuses + billing.statuses) == {200}
    late = instance("LATE")
    operator.register(late).expect(204)
    eventually(lambda: billing.clients[1].lists(late))
    assert not any("got 401" in node.log() for node in nodes)
    for node in nodes:
        node.client.using(login=("orders", "old")).get("/eureka/apps").expect(401)


@pytest.mark.parametrize("form", [{"old": "old", "new": "new"}, HASHES], ids=["plain", "bcrypt"])
def test_the_callers_stay_with_a_password_that_becomes_the_previous_one(lab, form):
    node, old = start(lab, settings("muster.users.orders", form["old"]))
    old.get("/eureka/for/shop/apps", headers={"User-Agent": "shop/1.0"}).expect(200)
    reload(node, settings("muster.users.orders", form["new"], form["old"]))

    (previous,) = logins(old.using(login=("orders", "new")), "previous")
    (caller,) = previous["callers"]
    assert caller == {"address": "127.0.0.1", "app": "shop", "agent": "shop/1.0", "lastUsed": previous["lastUsed"]}
    old.get("/eureka/apps").expect(200)
    old.using(login=("orders", "other")).get("/eureka/apps").expect(401)


def test_a_password_keeps_only_its_latest_callers(lab):
    _, client = start(lab, settings("muster.users.orders", "new", "old"))
    for number in range(260):
        client.heartbeat(instance(f"APP{number}")).expect(404)
    (previous,) = logins(client.using(login=("orders", "new")), "previous")
    assert [caller["app"] for caller in previous["callers"]] == [f"APP{number}" for number in range(259, 3, -1)]
    assert previous["moreCallers"]


def test_the_previous_password_may_be_in_a_file_and_an_empty_file_means_none(lab):
    text = settings("muster.users.orders", "new") + "muster.users.orders.previous-password-file=old.txt\n"
    node, old = start(lab, text, **{"old.txt": "\ufeffold\r\n"})
    old.get("/eureka/apps").expect(200)
    node.write("old.txt", "\n")
    reload(node, text)
    old.get("/eureka/apps").expect(401)
    old.using(login=("orders", "")).get("/eureka/apps").expect(401)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--spring.security.user.previous-password=hunter2"], "no password"),
        (["--muster.users.ann.previous-password=hunter2"], "no role"),
        (["--spring.security.user.password=p", "--spring.security.user.previous-password={bcrypt}hunter2"], "previous"),
    ],
)
def test_a_bad_previous_password_is_refused_without_being_shown(lab, flags, cause):
    result = lab.run("musterd", "--check-config", *flags)
    assert result.returncode != 0
    assert cause in result.stdout + result.stderr
    assert "hunter2" not in result.stdout + result.stderr + lab.run("musterd", "--print-config", *flags).stdout


def test_a_failed_login_is_counted_and_names_only_a_configured_user(lab):
    text = settings("muster.users.orders", "new", "old")
    node, client = start(lab, text)
    known = client.using(login=("orders", "wrong")).get("/eureka/apps").expect(401)
    unknown = client.using(login=("hunter2", "wrong")).get("/eureka/apps/delta").expect(401)
    client.using(login=None).get("/eureka/apps").expect(401)
    reload(node, text)

    assert known.body == unknown.body
    assert "GET /eureka/apps from 127.0.0.1 as orders got 401" in node.log()
    assert "GET /eureka/apps/delta from 127.0.0.1 got 401" in node.log()
    assert "hunter2" not in node.log()
    metrics = client.get("/metrics").text.splitlines()
    assert 'muster_login_failures_total{user="orders"} 1' in metrics
    assert 'muster_login_failures_total{user=""} 1' in metrics
    assert 'muster_password_last_used_timestamp_seconds{user="orders",password="current"} 0' in metrics
    assert 'muster_password_last_used_timestamp_seconds{user="orders",password="previous"} 0' not in metrics
