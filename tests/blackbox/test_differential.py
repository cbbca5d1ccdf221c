"""Muster answers as the Java server does, except where docs/compatibility.md says otherwise.

Each row of that page's first table has one function of its name here. An `allowance` levels a difference that any reply
of the seeded stream may show. A `departure` stages one that would part the two registries, and pins both outcomes.
"""

import collections
import gzip
import json
import re
import time
from xml.etree import ElementTree

import pytest

from harness import ROOT, instance, instance_path, oddities
from harness.answers import Answer
from harness.request_stream import Stream

JSON, XML = "application/json", "application/xml"

ALLOWANCES, DEPARTURES = {}, {}


def allowance(level):
    ALLOWANCES[level.__name__.replace("_", "-")] = level


def departure(java, muster):
    def enter(stage):
        DEPARTURES[stage.__name__.replace("_", "-")] = stage, java, muster

    return enter


@pytest.fixture(scope="module")
def java(module_lab):
    """Its cache is off: Java forgets to empty parts of it."""
    return module_lab.java("--eureka.server.response-cache-auto-expiration-in-seconds=0").client


@pytest.fixture(scope="module")
def muster(module_lab):
    return module_lab.node().client


def allow(call, theirs, ours, used):
    for name, level in ALLOWANCES.items():
        if theirs != ours:
            levelled = level(call, theirs), level(call, ours)
            used[name] += levelled[0].diff(levelled[1]) != theirs.diff(ours)
            theirs, ours = levelled
    return theirs, ours


@allowance
def error_bodies(call, answer):
    return answer.but(media_type="", body="") if answer.status in (404, 405, 406, 415) else answer


@allowance
def parse_errors(call, answer):
    return answer.replacing(r'(cannot parse request body)(?s:: .*)("\n}|</message>)', r"\1\2")


@allowance
def more_gzip(call, answer):
    asked = "gzip" in call.headers.get("Accept-Encoding", "")
    return (
        answer.but(gzipped=False) if asked and re.search(r"/(s?vips/|apps/(?!delta)[^/?]+/?$)", call.path) else answer
    )


@allowance
def true_xml_status(call, answer):
    return answer.replacing(r"(?s)^(<instance>.*<status>)OUT_OF_SERVICE", r"\1DOWN")


@allowance
def delta_version(call, answer):
    return answer.replacing(r"(versions__delta\W+)\d+", r"\1N") if "/delta" in call.path else answer


@pytest.mark.java
def test_one_stream_of_requests_gets_the_same_answers(java, muster):
    used, faults = collections.Counter(), []
    for call in Stream(oddities.seeded_random(), java):
        theirs, ours = allow(call, Answer.of(call.send(java)), Answer.of(call.send(muster)), used)
        if theirs != ours:
            faults.append(f"{call}\n{theirs.diff(ours)}")
    assert not faults, f"{len(faults)} answers differ (- Java, + Muster). The first:\n" + "\n".join(faults[:3])
    assert set(+used) == set(ALLOWANCES), "an allowance was never needed"


# The departures. They come after the stream, since some leave records behind that spoil Java's listings.


def registered(client, app="STAGE", instance_id=None, **fields):
    document = instance(app, instance_id, **{"lastDirtyTimestamp": 1000} | fields)
    client.register(document).expect(204)
    return document


def register_each(client, *changes):
    return {client.register(instance("STAGE") | change).status for change in changes}


def status(client, document):
    return client.lookup(document)["status"]


def xml_metadata(client, metadata):
    reply = client.get(instance_path(registered(client, "MARKUP", metadata=metadata)), XML)
    try:
        return [(entry.tag, entry.text) for entry in reply.xml().find("metadata")]
    except ElementTree.ParseError:
        return "ill-formed"


@departure(java=["ill-formed"] * 2, muster=[[("a_.003ab", "x")], [("_.0000", "x")]])
def xml_names(client):
    return [xml_metadata(client, {key: "x"}) for key in ("a:b", "")]


@departure(java="ill-formed", muster=[("a", "\ufffd")])
def xml_characters(client):
    return xml_metadata(client, {"a": "\x01"})


@departure(java={400}, muster={204})
def looser_input(client):
    document = json.dumps({"instance": instance("STAGE")}).encode()
    zipped = gzip.compress(document), {"Content-Type": JSON, "Content-Encoding": "gzip"}
    statuses = register_each(client, {"port": 8080}, {"dataCenterInfo": {"name": "MyOwn"}})
    return statuses | {client.request("POST", "/eureka/apps/STAGE", *zipped).status}


@departure(java=["UNKNOWN", "group"], muster=["DOWN", "GROUP"])
def one_reading(client):
    document = instance("STAGE", appGroupName="group")
    client.request("POST", "/eureka/apps/STAGE", oddities.as_xml("instance", document), {"Content-Type": XML})
    return [status(client, registered(client, status="down")), client.lookup(document)["appGroupName"]]


@departure(java={204}, muster={400})
def stricter_input(client):
    unreadable = [{"status": "READY"}, {"port": {"$": "http", "@enabled": "true"}}, {"metadata": {"a": {"b": 1}}}]
    return register_each(client, *unreadable, *({"instanceId": name} for name in (".", "..", "x" * 1025)))


@departure(java=(204, False), muster=(204, True))
def data_center_class(client):
    document = instance("POISON")
    document["dataCenterInfo"]["name"] = "Amazon"
    return client.register(document).status, b"AmazonInfo" in client.get("/eureka/apps/POISON").body


@departure(java={500}, muster={400})
def bad_parameters(client):
    document = registered(client)
    replies = [client.set_override(document, "READY"), client.delete_override(document, value="READY")]
    replies += [client.heartbeat(document, lastDirtyTimestamp="soon"), send_batch(client, {})]
    return {reply.status for reply in replies}


def send_batch(client, body, accept=JSON):
    return client.request("POST", "/eureka/peerreplication/batch/", body, {"Accept": accept})


@departure(java=(400, XML), muster=(200, JSON))
def batch_items(client):
    unknown_action = send_batch(client, {"replicationList": [{"action": "Promote"}]})
    return unknown_action.status, send_batch(client, {"replicationList": []}, XML).headers.get_content_type()


@departure(java=200, muster=400)
def unknown_override(client):
    return client.set_override(registered(client), "UNKNOWN").status


@departure(java=404, muster=200)
def unknown_renews(client):
    return client.heartbeat(registered(client, status="UNKNOWN")).status


@departure(java=("UNKNOWN", 404), muster=("UP", 200))
def override_removal(client):
    document = registered(client)
    client.set_override(document, "OUT_OF_SERVICE").expect(200)
    client.delete_override(document).expect(200)
    return status(client, document), client.heartbeat(document).status


@departure(java="UP", muster="DOWN")
def overrides_stick(client):
    document = registered(client, status="DOWN")
    client.set_override(document, "DOWN").expect(200)
    return status(client, registered(client, instance_id=document["instanceId"], lastDirtyTimestamp=2000))


@departure(java="OUT_OF_SERVICE", muster="UP")
def overrides_per_app(client):
    client.set_override(registered(client, "FIRST", "twin"), "OUT_OF_SERVICE").expect(200)
    return status(client, registered(client, "SECOND", "twin"))


@departure(java="OUT_OF_SERVICE", muster="UP")
def own_status(client):
    document = registered(client, status="OUT_OF_SERVICE")
    return status(client, registered(client, instance_id=document["instanceId"], lastDirtyTimestamp=2000))


@departure(java=("2000", True), muster=("1000", False))
def status_writes(client):
    before = client.lookup(document := registered(client))
    client.set_override(document, "OUT_OF_SERVICE", lastDirtyTimestamp=2000).expect(200)
    after = client.lookup(document)
    renewals = {each["leaseInfo"]["lastRenewalTimestamp"] for each in (before, after)}
    return after["lastDirtyTimestamp"], len(renewals) > 1


@departure(java=(True, False), muster=(False, True))
def lease_times(client):
    document = registered(client, status="DOWN")
    client.set_override(document, "OUT_OF_SERVICE").expect(200)
    client.delete_override(document, value="UP").expect(200)
    client.heartbeat(document).expect(200)
    lease = client.lookup(document)["leaseInfo"]
    return lease["lastRenewalTimestamp"] > 1000 * (time.time() + 1), lease["serviceUpTimestamp"] > 0


@departure(java=("ADDED", "ADDED"), muster=("MODIFIED", "MODIFIED"))
def action_type(client):
    stale, untouched = registered(client), registered(client)
    client.set_override(stale, "OUT_OF_SERVICE").expect(200)
    client.register(stale | {"lastDirtyTimestamp": 1}).expect(204)
    client.delete_override(untouched).expect(200)
    return client.lookup(stale)["actionType"], client.lookup(untouched)["actionType"]


@departure(java=[b"{", True, 406, 406], muster=[b"<", False, 200, 200])
def negotiation(client):
    path = instance_path(document := registered(client, "HAGGLE"))
    listing = f"/eureka/apps/{document['app']}"
    return [
        client.get(listing, "application/xml, application/json;q=0.5").body[:1],
        "Content-Encoding" in client.get("/eureka/apps", JSON, {"Accept-Encoding": "gzip;q=0"}).headers,
        client.get(listing, "text/xml").status,
        client.request("PUT", path, "", {"Accept": "text/plain"}).status,
    ]


@departure(java=200, muster=304)
def etag(client):
    tag = client.get("/eureka/vips/nothing").headers.get("ETag", '"none"')
    return client.get("/eureka/vips/nothing", JSON, {"If-None-Match": tag}).status


@departure(java=[400, 404, 404, 404, 404], muster=[200, 200, 200, 200, 404])
def id_spellings(client):
    for name in ("a/b", "c d", "e;f", "/g"):
        registered(client, "SPELT", name)
    return [
        client.request("PUT", f"/eureka/apps/SPELT/{name}", "").status for name in ("a%2Fb", "a/b", "c+d", "e;f", "/g")
    ]


@departure(java={404}, muster={200})
def doubled_slashes(client):
    return {client.get(path).status for path in ("/eureka//vips/nothing", "/eureka/vips/nothing//")}


@departure(java=True, muster=False)
def options(client):
    return b"wadl" in client.request("OPTIONS", "/eureka/apps").expect(200).body


@departure(java=(400, "UP"), muster=(200, "OUT_OF_SERVICE"))
def asg(client):
    document = registered(client, asgName="fleet")
    return client.request("PUT", "/eureka/asg/fleet/status?value=DISABLED", "").status, status(client, document)


@departure(java=(500, True), muster=(200, False))
def status_document(client):
    return client.get("/eureka/status").status, b"<instanceInfo>" in client.get("/eureka/status", XML).body


@pytest.mark.java
@pytest.mark.parametrize("name", DEPARTURES)
def test_each_departure_is_as_stated(java, muster, name):
    stage, on_java, on_muster = DEPARTURES[name]
    assert (stage(java), stage(muster)) == (on_java, on_muster)


def test_the_manual_lists_exactly_these_differences():
    rows = re.findall(r"^\| `([a-z-]+)` \|(.*)\|$", (ROOT / "docs/compatibility.md").read_text(), re.MULTILINE)
    assert sorted(name for name, _ in rows) == sorted([*ALLOWANCES, *DEPARTURES])
    for name, cells in rows:
        assert [bool(cell.strip()) for cell in cells.split("|")] == [True] * 3, f"{name} needs Java, Muster and why"
