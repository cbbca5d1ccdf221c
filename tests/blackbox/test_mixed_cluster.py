"""A Muster node and a Java server replicate with each other."""

import functools
import re

import pytest

from harness import eventually, instance, instance_path, throughout

pytestmark = pytest.mark.java

NAMED = "--spring.application.name=registry"
DRAINED = "OUT_OF_SERVICE"

#: A write with this header stays on the node that gets it, which lets a test part the two.
AS_PEER = {"x-netflix-discovery-replication": "true"}


@pytest.fixture(scope="module")
def pair(module_lab):
    """Java tells its replicas apart by host name alone, so Muster goes by another."""
    listing = "--eureka.instance.hostname=localhost", "--eureka.instance.lease-renewal-interval-in-seconds=1"
    node = module_lab.node(NAMED, *listing, start=False)
    node.client.host = "localhost"
    java, node = module_lab.join(module_lab.java(NAMED, start=False), node)
    eventually(lambda: peer_of(node)["state"] == "up")
    return java, node


@pytest.fixture(params=["from Java", "from Muster"])
def link(request, pair):
    """The sender's client and the receiver's."""
    clients = [server.client for server in pair]
    return clients if request.param == "from Java" else clients[::-1]


def peer_of(node):
    (peer,) = node.client.get_json("/muster/v1/cluster")["peers"]
    return peer


def register_locally(client, document):
    client.request("POST", f"/eureka/apps/{document['app']}", {"instance": document}, AS_PEER).expect(204)


def field(client, document, name):
    return (client.lookup(document) or {}).get(name)


def test_all_five_actions_arrive(link):
    sender, receiver = link
    orders = instance(metadata={"build_id": "<é>"}, lastDirtyTimestamp=1000)
    sender.register(orders).expect(204)
    copy = eventually(lambda: receiver.lookup(orders))
    assert (copy["status"], copy["metadata"], copy["lastDirtyTimestamp"]) == ("UP", orders["metadata"], "1000")

    def renewed():
        sender.heartbeat(orders, lastDirtyTimestamp=1000).expect(200)
        return field(receiver, orders, "leaseInfo")["lastRenewalTimestamp"] > copy["leaseInfo"]["lastRenewalTimestamp"]

    eventually(renewed, interval=0.7)  # Java postpones a task for as long as it is repeated within 500 ms
    assert field(receiver, orders, "leaseInfo")["registrationTimestamp"] == copy["leaseInfo"]["registrationTimestamp"]

    sender.set_override(orders, DRAINED).expect(200)
    eventually(lambda: field(receiver, orders, "overriddenStatus") == DRAINED == receiver.status_of(orders))
    sender.set_metadata(orders, {"colour": "blue"}).expect(200)
    eventually(lambda: field(receiver, orders, "metadata") == {"build_id": "<é>", "colour": "blue"})
    assert receiver.status_of(orders) == DRAINED

    sender.delete_override(orders, value="UP").expect(200)
    eventually(lambda: field(receiver, orders, "overriddenStatus") == "UNKNOWN" and receiver.status_of(orders) == "UP")
    sender.cancel(orders).expect(200)
    eventually(lambda: not receiver.lists(orders))


def test_a_drain_made_on_one_is_lifted_on_the_other(link):
    first, second = link
    orders = instance(lastDirtyTimestamp=1000)
    first.register(orders).expect(204)
    first.set_override(orders, DRAINED).expect(200)
    eventually(lambda: second.status_of(orders) == DRAINED)
    second.delete_override(orders).expect(200)
    eventually(lambda: field(first, orders, "overriddenStatus") == "UNKNOWN")
    if first.heartbeat(orders).status == 404:
        first.register(orders | {"lastDirtyTimestamp": 2000}).expect(204)
    eventually(lambda: first.status_of(orders) == second.status_of(orders) == "UP")


def test_a_heartbeat_that_gets_404_brings_the_instance_with_its_override(link):
    sender, receiver = link
    orders = instance(lastDirtyTimestamp=1000)
    register_locally(sender, orders)
    sender.request("PUT", f"{instance_path(orders)}/status?value={DRAINED}", "", AS_PEER).expect(200)
    assert not receiver.lists(orders)
    sender.heartbeat(orders, lastDirtyTimestamp=1000).expect(200)
    copy = eventually(lambda: receiver.lookup(orders))
    assert copy["status"] == copy["overriddenStatus"] == DRAINED


@pytest.mark.parametrize("newer_at", ["sender", "receiver"], ids=["404", "409"])
def test_a_heartbeat_makes_the_newer_document_win(link, newer_at):
    older = instance(lastDirtyTimestamp=1000, metadata={"build": "1"})
    newer = older | {"lastDirtyTimestamp": 2000, "metadata": {"build": "2"}}
    for client, document in zip(link, [newer, older] if newer_at == "sender" else [older, newer], strict=True):
        register_locally(client, document)
    link[0].heartbeat(older).expect(200)
    eventually(lambda: [field(client, older, "metadata") for client in link] == [{"build": "2"}] * 2)


def test_a_burst_of_more_than_one_batch_arrives_whole(link):
    sender, receiver = link
    burst = [instance("BURST") for _ in range(300)]
    for document in burst:
        sender.register(document).expect(204)
    eventually(lambda: len(receiver.instances("BURST")) == len(burst))
    for document in burst:
        sender.cancel(document).expect(200)
    eventually(lambda: not receiver.instances("BURST"))


def status_document(server):
    return server.client.get("/eureka/status", None).expect(200).xml()


def test_the_status_documents_are_alike(pair):
    def shape(server, other):
        root = status_document(server)
        for number in root.find("generalStats"):
            number.text = re.sub(r"\d+", "N", number.text)
        general, replicas, own = root
        texts = [(each.tag, (each.text or "").replace(other.service_url, "PEER")) for each in (*general, *replicas)]
        fields = [each.tag for each in own if each.tag != "actionType"]
        return [each.tag for each in (root, *root)], texts, fields, own.findtext("isCoordinatingDiscoveryServer")

    java, node = pair
    eventually(lambda: status_document(java).findtext("*/available-replicas"))
    assert shape(node, java) == shape(java, node)


def test_javas_dashboard_lists_muster_as_available_while_it_runs(pair):
    def row_with_muster():
        page = java.client.get("/", "text/html").expect(200).text
        return re.search(rf">(\w*available)-replicas</td>\s*<td>{re.escape(node.service_url)},<", page)[1]

    java, node = pair
    assert (peer_of(node)["kind"], peer_of(node)["url"]) == ("eureka", java.service_url)
    eventually(lambda: row_with_muster() == "available")
    node.stop()
    eventually(lambda: row_with_muster() == "unavailable")
    node.start()
    eventually(lambda: row_with_muster() == "available")


def test_what_java_cancelled_while_muster_was_away_does_not_come_back(pair):
    java, node = pair
    gone = instance(lastDirtyTimestamp=1000)
    java.client.register(gone).expect(204)
    eventually(lambda: node.client.lists(gone))
    node.stop()
    java.client.heartbeat(gone).expect(200)
    java.client.cancel(gone).expect(200)
    node.start()

    # Java's queue is in order, so the Register that a 404 would draw comes before the second of these.
    for marker in (instance(), instance()):
        java.client.register(marker).expect(204)
        eventually(functools.partial(node.client.lists, marker))
    assert not node.client.lists(gone)


def test_an_asg_write_which_spring_refuses_leaves_the_peer_up(pair):
    java, node = pair
    node.client.request("PUT", "/eureka/asg/fleet/status?value=DISABLED", "").expect(200)
    throughout(lambda: peer_of(node)["state"] == "up", 1)
    node.client.register(orders := instance()).expect(204)
    eventually(lambda: java.client.lists(orders))


def fill(client):
    """Registers one instance in each state, and returns the status that each is served with."""
    documents = {status: instance("COPY", status=status) for status in ("UP", "DOWN", "STARTING")}
    documents[DRAINED] = instance("COPY")
    for document in documents.values():
        client.register(document).expect(204)
    client.set_override(documents[DRAINED], DRAINED).expect(200)
    return documents


def states(client):
    return {name: (each["status"], each["overriddenStatus"]) for name, each in client.instances("COPY").items()}


def test_a_first_copy_from_java_is_whole_and_fresh_although_its_cache_is_stale(lab):
    cached = "--eureka.server.use-read-only-response-cache=true"
    java = lab.java(cached, "--eureka.server.response-cache-update-interval-ms=1000000000000", start=False)
    java.flags.append("--eureka.server.response-cache-auto-expiration-in-seconds=0")
    java.launch()
    java.wait_answering()
    documents = fill(java.client)
    stale = states(java.client)
    java.client.get("/eureka/apps/delta").expect(200)

    java.client.set_override(documents["UP"], DRAINED).expect(200)
    java.client.delete_override(documents[DRAINED], value="UP").expect(200)
    java.client.cancel(documents["DOWN"]).expect(200)
    java.client.register(late := instance("COPY")).expect(204)

    node = lab.node("--muster.state-dir=state", peers=[java.service_url])
    copied = states(node.client)
    assert copied == {
        documents["UP"]["instanceId"]: (DRAINED, DRAINED),
        documents[DRAINED]["instanceId"]: ("UP", "UNKNOWN"),
        documents["STARTING"]["instanceId"]: ("STARTING", "UNKNOWN"),
        late["instanceId"]: ("UP", "UNKNOWN"),
    }
    assert states(java.client) == stale

    # The migration guide's way to replace a lone server.
    node.stop()
    java.kill()
    successor = lab.node(f"--muster.state-dir={node.directory / 'state'}", port=java.port)
    assert states(successor.client) == copied


def test_first_copies_and_writes_go_both_ways_with_a_login_a_context_path_and_no_deltas(lab):
    options = {"login": ("admin", "secret"), "context_path": "/registry"}
    node = lab.node(**options)
    fill(node.client)
    flags = "--eureka.client.filter-only-up-instances=false", "--eureka.server.disable-delta=true"
    java = lab.java(*flags, peers=[node.service_url], **options)
    eventually(lambda: states(java.client) == states(node.client), interval=0.5)
    later = lab.node(peers=[java.service_url])
    assert states(later.client) == states(node.client)

    for sender, receiver in [(java, node), (later, java)]:
        sender.client.register(orders := instance()).expect(204)
        eventually(functools.partial(receiver.client.lists, orders), interval=0.5)
