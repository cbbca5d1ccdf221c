"""Whatever got a 204 can be renewed, cancelled and read in every format, and harms no reader and no Java peer."""

import itertools
import json
import re
from urllib.parse import quote

import pytest

from harness import eventually, instance, instance_path, oddities, services
from harness.instances import id_of

JSON, XML = "application/json", "application/xml"
JUNK = [None, "", " ", 0, -1, 2**31, 1.5, True, [], {}, ["x"], {"x": {}}, "null", "\ud800", "\0"]


def odd_document(rng):
    app = rng.choice(["ODD", "odd", oddities.text(rng, oddities.ANYTHING, 1)])
    document = oddities.furnished(rng, app, oddities.text(rng, oddities.ANYTHING, 1), oddities.ANYTHING)
    document["metadata"] = oddities.pairs(rng, oddities.ANYTHING, oddities.ANYTHING, least=0)
    document["status"] = rng.choice(["UP", "up", "DOWN", "STARTING", "OUT_OF_SERVICE", "UNKNOWN", None])
    document["hostName"], document["vipAddress"] = (oddities.text(rng, oddities.ANYTHING, 1) for _ in range(2))
    if rng.random() < 0.3:
        objects = [document, *(value for value in document.values() if isinstance(value, dict) and value)]
        spoilt = rng.choice(objects)
        spoilt[rng.choice([name for name in spoilt if name != "app"])] = rng.choice(JUNK)
    return document


def register_oddities(client, count):
    """Returns the documents that were taken."""
    rng, taken = oddities.seeded_random(), []
    for document in (odd_document(rng) for _ in range(count)):
        reply = client.register(document)
        assert reply.status in (204, 400), (document, reply)
        taken += [document] * (reply.status == 204)
    assert len(taken) > count * 0.7
    return taken


def listed(client):
    applications = client.listing()["application"]
    return {(each["app"], id_of(each)): each for application in applications for each in application["instance"]}


def count_in_every_format(client, path, compact=True):
    """Python's XML parser is expat with namespaces on."""
    counts = set()
    for form in ["full", "compact"] if compact else ["full"]:
        headers = {"X-Eureka-Accept": form, "Accept-Encoding": "gzip"}
        counts.add(len(list(client.get(path, XML, headers).expect(200).xml().iter("instance"))))
        objects = []
        json.loads(client.get(path, JSON, headers).expect(200).text, object_hook=objects.append)
        counts.add(sum("ipAddr" in each and "port" in each for each in objects))
    assert len(counts) == 1, f"the formats of {path} disagree"
    return counts.pop()


def assert_readable(client, documents):
    for path in ("/eureka/apps", "/eureka/apps/delta"):
        assert count_in_every_format(client, path) >= len(documents)
    for document in documents:
        assert count_in_every_format(client, instance_path(document), compact=False) == 1
        assert count_in_every_format(client, f"/eureka/instances/{quote(id_of(document), safe='')}", False) == 1
    for app in {document["app"] for document in documents}:
        assert count_in_every_format(client, f"/eureka/apps/{quote(app, safe='')}") > 0
    client.get("/", "text/html").expect(200)
    assert len(client.get_json("/muster/v1/instances?limit=1000")["instances"]) == len(documents)


def assert_whole_life(home, peer):
    """Of all that `home` lists."""
    documents = listed(home)
    eventually(lambda: listed(peer).keys() == documents.keys())
    for client in (home, peer):
        assert_readable(client, documents.values())
    for document, client in zip(documents.values(), itertools.cycle([home, peer])):
        client.heartbeat(document).expect(200)
        client.cancel(document).expect(200)
    eventually(lambda: not listed(home) and not listed(peer))
    assert count_in_every_format(peer, "/eureka/apps/delta") >= len(documents)


def test_whatever_got_a_204_can_be_read_renewed_and_cancelled_on_a_peer_too(lab):
    home, peer = (node.client for node in lab.cluster(2))
    documents = filter(has_plain_id, register_oddities(home, 150))
    taken = {(each["app"].upper(), as_stored(id_of(each))): each for each in documents}
    eventually(lambda: taken.keys() <= listed(peer).keys())
    copies = listed(peer)
    for key, document in taken.items():
        given = document["metadata"] if isinstance(document["metadata"], dict) else {}
        texts = {name: as_stored(value) for name, value in given.items() if type(value) is str and name != "@class"}
        assert texts.items() <= copies[key]["metadata"].items()
    assert_whole_life(home, peer)


def as_stored(text):
    return re.sub("[\0\ud800]", "\ufffd", text)


def test_a_nul_and_a_lone_surrogate_become_the_replacement_character(client):
    client.register(instance("ORDERS", "one", metadata={"a\0": "b\0c", "cut": "\ud83d!\ude00😀"})).expect(204)
    assert listed(client)["ORDERS", "one"]["metadata"] == {"a\ufffd": "b\ufffdc", "cut": "\ufffd!\ufffd😀"}


def has_plain_id(document):
    return isinstance(document["instanceId"], str) and document["instanceId"]


def test_so_can_every_sample_of_a_real_client(lab):
    home, peer = (node.client for node in lab.cluster(2))
    for sample in oddities.SAMPLES:
        oddities.sample_call(sample).send(home).expect(204)
        assert len(listed(home)) == 1, sample.name
        assert_whole_life(home, peer)


@pytest.mark.java
def test_the_rare_cases_of_the_compatibility_page_on_both_servers(lab, node):
    xml = """<instance><hostName>h1</hostName><app>OLD</app><ipAddr>127.0.0.1</ipAddr><status>UP</status>
        <dataCenterInfo><name>MyOwn</name></dataCenterInfo><metadata><instanceId>one</instanceId></metadata></instance>"""
    odd = "a\0b\ud800"
    for client, listed_id, text in [(lab.java().client, "h1:one", odd), (node.client, "h1", as_stored(odd))]:
        client.request("POST", "/eureka/apps/OLD", xml, {"Content-Type": XML}).expect(204)
        client.request("PUT", "/eureka/apps/OLD/h1").expect(200)
        client.request("PUT", "/eureka/apps/OLD/h1:one").expect(404)
        assert client.get_json("/eureka/apps/OLD")["application"]["instance"][0]["instanceId"] == listed_id

        client.register(instance("ODD", "odd", metadata={"text": odd})).expect(204)
        assert client.get_json("/eureka/apps/ODD/odd")["instance"]["metadata"]["text"] == text


@pytest.mark.java
def test_odd_instances_break_neither_real_readers_nor_a_java_peer(lab):
    java, node = lab.join(lab.java(start=False), lab.node(start=False))
    libraries = itertools.product([services.spring, services.python], [node, java])
    readers = [library(lab, server.service_url, "reader", lease=90) for library, server in libraries]
    node.client.register(instance("BEACON", port=1)).expect(204)
    eventually(lambda: all(reader.discover("BEACON") for reader in readers), 90)

    register_oddities(node.client, 150)
    for sample in oddities.SAMPLES:
        oddities.sample_call(sample).send(node.client).expect(204)
    node.client.register(instance("BEACON", port=2)).expect(204)

    # The beacon came last, so a reader that knows it has decoded all the others.
    eventually(lambda: all(reader.discover("BEACON") == {"127.0.0.1:1", "127.0.0.1:2"} for reader in readers))
    eventually(lambda: count_in_every_format(java.client, "/eureka/apps") == len(listed(node.client)))
    assert count_in_every_format(java.client, "/eureka/apps/delta") > 100
    java.client.get("/", "text/html").expect(200)
    assert not re.search(r" answered \d", node.log())

    for document in listed(node.client).values():
        if document["app"] not in ("READER", "UNKNOWN"):
            node.client.cancel(document).expect(200)
    eventually(lambda: {app for app, _ in listed(java.client)} <= {"READER", "UNKNOWN"})
