"""Read-only copies of remote regions."""

import gzip
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import eventually, instance, throughout
from harness.ports import LOOPBACK
from harness.state import task

QUICK_FETCHES = "--eureka.server.remote-region-registry-fetch-interval=100ms"
NO_FALLBACK = "--eureka.server.disable-transparent-fallback-to-other-region=true"


def regions(**servers):
    urls = (f"--eureka.server.remote-region-urls-with-name.{name}={each.service_url}" for name, each in servers.items())
    return [QUICK_FETCHES, *urls]


def register(server, *ids):
    """An id's first word is its application."""
    documents = [instance(each.partition("-")[0].upper(), each) for each in ids]
    for document in documents:
        server.client.register(document).expect(204)
    return documents


def ids(node, path="/eureka/apps"):
    return set(node.client.instances(path=path))


def wait_for_error(node, text, region="west"):
    eventually(lambda: text in (task(node, f"region-{region}")["lastError"] or ""))


def follows_every_change(remote, node):
    orders, billing = register(remote, "orders-1", "billing-1")
    eventually(lambda: ids(node) == {"orders-1", "billing-1"})
    remote.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: node.client.status_of(orders) == "OUT_OF_SERVICE")
    remote.client.delete_override(orders, value="UP").expect(200)
    eventually(lambda: node.client.status_of(orders) == "UP")
    remote.client.set_metadata(orders, {"weight": "2"}).expect(200)
    eventually(lambda: node.client.lookup(orders)["metadata"].get("weight") == "2")
    remote.client.cancel(billing).expect(200)
    eventually(lambda: ids(node) == {"orders-1"})
    assert node.client.instances(path="/eureka/apps/delta")["billing-1"]["actionType"] == "DELETED"
    assert node.client.listing("/eureka/apps/delta?regions=west")["apps__hashcode"] == "UP_1_"


@pytest.mark.threaded
def test_the_copy_follows_every_change_by_deltas(lab):
    west = lab.node(login=("reader", "hush"))
    node = lab.node(*regions(west=west), "--logging.level.root=debug")
    follows_every_change(west, node)
    assert "needs a full fetch" not in node.log()
    assert "hush" not in node.log()


@pytest.mark.java
def test_a_java_server_is_copied_and_copies_in_turn(lab):
    node = lab.node(start=False)
    ours = f"--eureka.server.remote-region-urls-with-name.east={node.service_url}"
    uncached = "--eureka.server.response-cache-auto-expiration-in-seconds=1"
    node.start()
    (local,) = register(node, "search-1")
    west = lab.java(ours, uncached, "--eureka.server.remote-region-registry-fetch-interval=1")
    eventually(lambda: west.client.lists(local))

    node.flags += regions(west=west)
    node.restart()
    follows_every_change(west, node)
    eventually(lambda: not west.client.lists(local))


def test_what_each_read_takes_from_the_regions(lab):
    west, north = lab.node(), lab.node()
    register(west, "orders-west", "billing-west", "secret-west")
    register(north, "orders-north", "search-north", "billing-north")
    allow = "--eureka.server.remote-region-app-whitelist"
    flags = [*regions(west=west, north=north), f"{allow}.west=orders,BILLING", f"{allow}.global=SEARCH"]
    node, strict = lab.node(*flags), lab.node(*flags, NO_FALLBACK)
    from_west = {"orders-here", "orders-west", "billing-west"}
    everything = from_west | {"search-north"}
    for each in (node, strict):
        register(each, "orders-here")
        eventually(lambda each=each: ids(each, "/eureka/apps?regions=north,west") == everything)
        assert ids(each, "/eureka/apps?regions=WEST,nowhere") == from_west
        assert ids(each, "/eureka/apps/delta?regions=west") == from_west
        assert ids(each, "/eureka/apps?regions=nowhere") == {"orders-here"}
        assert each.client.get("/eureka/apps/BILLING/billing-west").status == 200
        assert each.client.get("/eureka/instances/search-north").status == 200
        assert each.client.get("/eureka/apps/SECRET/secret-west").status == 404

    def application(name):
        return [each["instanceId"] for each in node.client.get_json(f"/eureka/apps/{name}")["application"]["instance"]]

    assert ids(node) == everything
    assert node.client.listing("/eureka/apps/delta")["apps__hashcode"] == "UP_4_"
    assert ids(node, "/eureka/vips/orders") == {"orders-here", "orders-west"}
    assert (application("ORDERS"), application("BILLING")) == (["orders-here"], ["billing-west"])
    assert ids(strict) == ids(strict, "/eureka/apps/delta") == ids(strict, "/eureka/vips/orders") == {"orders-here"}
    assert strict.client.get("/eureka/apps/BILLING").status == 404


def test_a_copy_is_neither_written_to_nor_replicated(lab):
    west = lab.node()
    (remote,) = register(west, "orders-west")
    node, peer = lab.join(lab.node(*regions(west=west), start=False), lab.node(start=False))
    eventually(lambda: node.client.lists(remote))
    client = node.client
    writes = [client.heartbeat(remote), client.set_override(remote, "DOWN"), client.set_metadata(remote, {"a": "1"})]
    assert [reply.status for reply in [*writes, client.cancel(remote)]] == [404] * 4
    register(node, "orders-here")
    eventually(lambda: ids(peer) == {"orders-here"})
    assert client.status_of(remote) == "UP"
    assert ids(west) == {"orders-west"}


def test_regions_that_copy_each_other_hand_no_dead_instance_back(lab):
    east, west = lab.node(start=False), lab.node(start=False)
    east.flags += regions(west=west)
    west.flags += regions(east=east)
    east.start()
    west.start()
    (orders,) = register(east, "orders-1")
    eventually(lambda: west.client.lists(orders))
    fetched = task(east, "region-west")["successes"]
    eventually(lambda: task(east, "region-west")["successes"] >= fetched + 2)
    east.client.cancel(orders).expect(200)
    throughout(lambda: not east.client.lists(orders), 0.5)
    eventually(lambda: not west.client.lists(orders))


def test_an_absent_region_is_asked_ever_less_often_and_its_copy_stays(lab):
    west = lab.node(start=False)
    node = lab.node(*regions(west=west))
    register(node, "orders-here")
    eventually(lambda: task(node, "region-west")["delayMs"] >= 400)
    assert node.client.get("/eureka/apps?regions=west").status == 403
    assert ids(node) == {"orders-here"}

    west.start()
    register(west, "orders-west")
    eventually(lambda: ids(node, "/eureka/apps?regions=west") == {"orders-here", "orders-west"})
    eventually(lambda: task(node, "region-west")["delayMs"] == 100)

    west.kill()
    eventually(lambda: task(node, "region-west")["delayMs"] >= 200)
    assert ids(node, "/eureka/apps?regions=west") == {"orders-here", "orders-west"}


def test_a_frozen_region_holds_up_neither_another_nor_the_stop(lab):
    west, north = lab.node(), lab.node()
    west.pause()
    node = lab.node(*regions(west=west, north=north), "--eureka.server.remote-region-read-timeout-ms=1h")
    (search,) = register(north, "search-1")
    eventually(lambda: node.client.lists(search))
    node.send_signal(signal.SIGTERM)
    assert node.wait_for_exit(timeout=20) == 0


class Scripted(BaseHTTPRequestHandler):
    """Answers every request with the server's `reply`."""

    def do_GET(self):
        status, headers, body = self.server.reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted():
    with ThreadingHTTPServer((LOOPBACK, 0), Scripted) as server:
        server.service_url = f"http://{LOOPBACK}:{server.server_port}/eureka/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def listing(*documents):
    applications = {"apps__hashcode": "", "application": [{"name": "ORDERS", "instance": documents}]}
    return 200, {}, json.dumps({"applications": applications}).encode()


def test_a_bad_reply_is_named_and_leaves_the_copy_alone(lab, scripted):
    scripted.reply = good = listing(instance("ORDERS", "kept"))
    elsewhere = lab.node()
    node = lab.node(*regions(west=scripted), "--muster.limits.region-reply=1MB")
    for reply, error in [
        ((401, {}, b""), "answered 401: the URL needs the name and password"),
        ((302, {"Location": elsewhere.service_url + "apps/"}, b""), "answered 302"),
        ((200, {}, b"<html>Please log in</html>"), "not a Eureka listing in JSON"),
        ((200, {}, b'{"status":"UP"}'), "there is no 'applications'"),
        ((200, {}, listing()[2][:-1]), "not a Eureka listing in JSON"),
        ((200, {"Content-Length": 999}, listing()[2]), "bytes"),
        ((200, {}, b"[" * 100_000), "not a Eureka listing in JSON"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 5_000_000)), "muster.limits.region-reply"),
    ]:
        scripted.reply = good
        successes = task(node, "region-west")["successes"]
        eventually(lambda successes=successes: task(node, "region-west")["successes"] > successes)
        failures = task(node, "region-west")["failures"]
        scripted.reply = reply
        eventually(lambda failures=failures: task(node, "region-west")["failures"] > failures)
        wait_for_error(node, error)
        assert ids(node) == {"kept"}


def test_an_unreadable_instance_is_left_out_and_the_copy_is_bounded(lab, scripted):
    markup = instance("ORDERS", "<a>&", metadata={"a/b": "]]>\x01"})
    scripted.reply = listing(markup, instance("ORDERS", "odd", hostName=None), 7, instance("ORDERS", "plain"))
    node = lab.node(*regions(west=scripted), "--muster.limits.instances=3")
    eventually(lambda: ids(node) == {"<a>&", "plain"})
    assert len(node.client.get("/eureka/apps", accept="application/xml").xml().findall("*/instance")) == 2
    node.wait_for_log("an instance from region west was left out: instance 'odd' of 'ORDERS': Missing hostname")

    scripted.reply = listing(*(instance() for _ in range(10)))
    wait_for_error(node, "muster.limits.instances")
    eventually(lambda: len(ids(node)) == 3 and "plain" not in ids(node))
    register(node, "orders-here")
