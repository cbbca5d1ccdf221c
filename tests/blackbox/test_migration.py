"""docs/migration.md, carried out: three Java nodes become Muster nodes one by one, and then Java nodes again."""

import contextlib
import functools
import random
import re
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest

from harness import ROOT, Client, JavaServer, eventually, instance, services
from harness.instances import id_of

DRAINED = "OUT_OF_SERVICE"
TIMEOUT = 120
MOST_CHURNING = 8

APPLICATION_YML = """
spring:
  application.name: registry
  cloud.inetutils.ignored-interfaces: .*
server:
  address: 127.0.0.1
eureka:
  instance:
    hostname: 127.0.0.1
    ip-address: 127.0.0.1
  client:
    service-url:
      defaultZone: {urls}
  server:
    my-url: http://127.0.0.1:${{server.port}}/eureka/
    response-cache-update-interval-ms: 1000
    response-cache-auto-expiration-in-seconds: 2
    peer-node-read-timeout-ms: 3000
"""


def lines_that_the_guide_adds():
    return textwrap.dedent(re.search(r"```yaml\n(.*?) *```", (ROOT / "docs/migration.md").read_text(), re.DOTALL)[1])


class Cluster:
    """Three ports, each served by Java or Muster from the same file."""

    def __init__(self, lab):
        self.lab = lab
        self.urls = {port: f"http://127.0.0.1:{port}/eureka/" for port in (lab.port() for _ in range(3))}
        self.default_zone = ",".join(self.urls.values())
        self.clients = {port: lab.enter_context(contextlib.closing(Client(port))) for port in self.urls}
        self.servers = {}

    def launch(self, kind, port):
        files = {"application.yml": APPLICATION_YML.format(urls=self.default_zone) + lines_that_the_guide_adds()}
        server = kind(port=port, files=files, env={"SERVER_PORT": str(port)}, bare=True, start=False)
        self.servers[port] = server
        server.launch()
        return server

    def others(self, port):
        return [other for other in self.urls if other != port]

    def serves_everywhere(self, statuses):
        for client in self.clients.values():
            listed = client.instances()
            assert {name: each["status"] for name, each in listed.items() if each["app"] != "REGISTRY"} == statuses
        return True

    def compare(self, port):
        for other in self.others(port):
            result = self.lab.run("musterctl", "compare", self.urls[port], self.urls[other])
            assert result.returncode == 0, result.stdout + result.stderr
        return True

    def remove_leftovers(self, cancelled):
        """Those that the guide warns of. A Muster node may not bring a cancelled instance back."""
        for port, client in self.clients.items():
            for name, document in client.instances().items():
                revived = name in cancelled and isinstance(self.servers[port], JavaServer)
                if revived or self.is_of_a_stopped_java(document):
                    client.cancel(document)

    def is_of_a_stopped_java(self, document):
        """Muster's own id begins with the configured host name, and Java's with the machine's."""
        if document["app"] != "REGISTRY" or id_of(document).startswith("127.0.0.1:"):
            return False
        return not isinstance(self.servers[document["port"]["$"]], JavaServer)


class Traffic:
    """Writes that go on, a real client that keeps looking, and a poller for each port that judges every 200."""

    def __init__(self, cluster, statuses, look):
        self.cluster = cluster
        #: What must be served in the end, by id. An instance leaves it before it is cancelled.
        self.statuses = dict(statuses)
        self.cancelled = set()
        #: What each port has shown, or could have copied. It may never omit one of these that is live.
        self.expected = {port: set(statuses) for port in cluster.urls}
        self.whole_answers = dict.fromkeys(cluster.urls, 0)
        #: The port of a Java node that has not yet shown a whole registry. Only it may omit instances.
        self.starting_java = None
        self.changes = 0
        self._avoided = None
        self._churning = []
        self._rng = random.Random(1)
        self._writing, self._stop = threading.Lock(), threading.Event()
        self._pool = ThreadPoolExecutor(5)
        self._jobs = [self._pool.submit(self._repeat, job) for job in (self._write, look)]
        self._jobs += [
            self._pool.submit(self._repeat, functools.partial(self._poll, port), port) for port in self.expected
        ]

    def avoid(self, port):
        """Instances come and go on the other two ports; with None they only renew."""
        with self._writing:
            self._avoided = port

    def wait_for(self, condition):
        def checked():
            for job in self._jobs:
                if job.done():
                    raise RuntimeError("the traffic met a fault") from job.exception()
            return condition()

        checked.__wrapped__ = condition
        eventually(checked, TIMEOUT, interval=0.3)

    def close(self):
        self._stop.set()
        self._pool.shutdown()
        for job in self._jobs:
            job.result()

    def _repeat(self, job, port=None):
        """A Muster node starts within a moment, so the port that is changing hands is watched closely."""
        while not self._stop.wait(0.02 if port and port == self._avoided != self.starting_java else 0.6):
            job()

    def _write(self):
        with self._writing:
            client = self.cluster.clients[self._rng.choice(self.cluster.others(self._avoided))]
            if self._avoided:
                self._churn(client)
            for document in self._churning:
                if client.heartbeat(document).status == 404:
                    client.register(document).expect(204)

    def _churn(self, client):
        self._churning.append(document := instance("CHURN", lastDirtyTimestamp=1000))
        client.register(document).expect(204)
        self.statuses[id_of(document)] = "UP"
        if len(self._churning) > MOST_CHURNING:
            del self.statuses[id_of(oldest := self._churning.pop(0))]
            self.cancelled.add(id_of(oldest))
            client.cancel(oldest).expect(200)
        self.changes += 1

    def _poll(self, port):
        expected, excused = self.expected[port].copy(), self.starting_java == port
        with contextlib.suppress(OSError, HTTPException):
            reply = self.cluster.clients[port].get("/eureka/apps")
            if reply.status == 200:
                applications = reply.json()["applications"]["application"]
                served = {id_of(each): each["status"] for app in applications for each in app["instance"]}
                self._judge(port, served, expected, excused or self.starting_java == port)

    def _judge(self, port, served, expected, excused):
        live, who = self.statuses.copy(), self.cluster.servers[port].name
        wrong = {name: served[name] for name in live if served.get(name, live[name]) != live[name]}
        assert not wrong, f"{who} serves {wrong}"
        missing = (expected & live.keys()) - served.keys()
        assert excused or not missing, f"{who} omits {missing}"
        if not missing:
            self.expected[port].update(served)
            self.whole_answers[port] += 1


def replace(cluster, traffic, kind, port):
    traffic.avoid(port)
    cluster.servers[port].stop()
    changes = traffic.changes
    traffic.wait_for(lambda: traffic.changes > changes + 1)
    traffic.expected[port].update(set.intersection(*(traffic.expected[other].copy() for other in cluster.others(port))))
    traffic.starting_java = port if kind == cluster.lab.java else None
    answers = traffic.whole_answers[port]
    cluster.launch(kind, port)
    traffic.wait_for(lambda: traffic.whole_answers[port] > answers + 1)
    traffic.starting_java = None
    traffic.avoid(None)

    def agreed():
        cluster.remove_leftovers(traffic.cancelled)
        return cluster.serves_everywhere(traffic.statuses) and cluster.compare(port)

    traffic.wait_for(agreed)


@pytest.mark.java
def test_a_java_cluster_is_replaced_node_by_node_and_rolled_back_unnoticed(lab):
    cluster = Cluster(lab)
    for server in [cluster.launch(lab.java, port) for port in cluster.urls]:
        server.wait_ready()
    shop = services.spring(lab, cluster.default_zone, "shop", lease=90)
    orders, drained = (services.python(lab, cluster.default_zone, "orders", lease=90) for _ in range(2))
    shop.wait_started()
    statuses = {id_of(service.instance): "UP" for service in (shop, orders, drained)}
    eventually(lambda: cluster.serves_everywhere(statuses), TIMEOUT)
    next(iter(cluster.clients.values())).set_override(drained.instance, DRAINED).expect(200)
    statuses[id_of(drained.instance)] = DRAINED

    def look():
        assert shop.discover("orders") == orders.discover("orders") == {orders.address}
        return True

    eventually(lambda: cluster.serves_everywhere(statuses) and look(), TIMEOUT)
    with contextlib.closing(Traffic(cluster, statuses, look)) as traffic:
        for kind in (lab.node, lab.java):
            for port in cluster.urls:
                replace(cluster, traffic, kind, port)
    assert traffic.cancelled
