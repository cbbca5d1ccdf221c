"""The lists under /muster/v1/."""

import select
import time
from urllib.parse import quote, urlencode

import pytest

from harness import eventually, instance

AMAZON = {"@class": "com.netflix.appinfo.AmazonInfo", "name": "Amazon"}


def fetch(client, route, **query):
    return client.get_json(f"/muster/v1/{route}?{urlencode(query)}")


def show(client, document):
    return fetch(client, f"instances/{document['app']}/{quote(document['instanceId'], safe='')}")


def ids(client, **query):
    return [each["id"] for each in fetch(client, "instances", **query)["instances"]]


def pages(client, route, **query):
    page = {"next": ""}
    while page["next"] is not None:
        # Unescaped, as a shell script would paste it.
        page = client.get_json(f"/muster/v1/{route}?{urlencode(query)}&after={page['next']}")
        yield page[route]


def test_an_instance_is_listed_and_shown_with_all_its_fields(client):
    metadata = {"zone": "a", 'quote"{': "line\nbreak{", "empty": ""}
    orders = instance("ORDERS", "a/b c", hostName="orders.test", metadata=metadata, healthCheckUrl="http://h.test/up")
    before = time.time() * 1000
    client.register_all(orders)
    (listed,) = fetch(client, "instances")["instances"]
    shown = show(client, orders | {"app": "orders"})

    for each in (listed, shown):
        assert 0 <= each["lease"].pop("ageMs") <= time.time() * 1000 - before + 2
    assert listed == {
        "app": "ORDERS",
        "id": "a/b c",
        "host": "orders.test",
        "ip": "127.0.0.1",
        "port": 8080,
        "securePort": None,
        "status": "UP",
        "statusSince": shown["registered"],
        "statusRule": "reported",
        "reportedStatus": "UP",
        "override": None,
        "zone": "a",
        "metadata": metadata,
        "lease": {"durationMs": 90000, "late": False, "restored": False},
    }
    for name in ("registered", "lastHeartbeat"):
        assert before - 1 <= shown.pop(name) <= time.time() * 1000
    name = fetch(client, "cluster")["node"]["name"]
    assert shown == listed | {
        "links": {"home": None, "status": None, "health": "http://h.test/up", "secureHealth": None},
        "vip": "orders",
        "secureVip": "orders",
        "rules": [],
        "drainingRules": [],
        "check": None,
        "statusBy": {"author": None, "authorAddress": "127.0.0.1", "node": name, "reason": None, "rule": False},
    }


def test_an_unknown_instance_is_a_404_that_names_it(client):
    assert client.get("/muster/v1/instances/orders/x").expect(404).json() == {"error": "ORDERS has no instance x"}


def test_an_unknown_path_is_explained_except_to_eurekas_clients(client):
    assert client.get("/muster/v1/aps").expect(404).json() == {"error": "no route has this path"}
    assert client.get("/eureka/aps").expect(404).body == b""


def test_the_status_rule_says_what_decided(client):
    orders = instance(asgName="blue", lastDirtyTimestamp=1)

    def decision():
        return [show(client, orders)[name] for name in ("status", "reportedStatus", "override", "statusRule")]

    client.register_all(orders)
    client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    eventually(lambda: decision() == ["OUT_OF_SERVICE", "UP", None, "group"])
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    assert decision() == ["OUT_OF_SERVICE", "UP", "OUT_OF_SERVICE", "override"]
    client.register_all(orders | {"status": "DOWN", "lastDirtyTimestamp": 2**42})
    assert decision() == ["DOWN", "DOWN", "OUT_OF_SERVICE", "reported"]


def test_a_lease_shows_as_late_until_the_next_heartbeat(client):
    orders = instance(renewal=1)
    client.register_all(orders)
    eventually(lambda: fetch(client, "instances")["instances"][0]["lease"]["late"])
    late = show(client, orders)
    client.heartbeat(orders).expect(200)
    assert late["lease"]["ageMs"] >= 1500
    assert show(client, orders)["lastHeartbeat"] >= late["lastHeartbeat"] + 1400


def test_filters_select_and_combine(client):
    amazon = AMAZON | {"metadata": {"availability-zone": "east", "instance-id": "i-1"}}
    client.register_all(
        instance("BILLING", "b1", metadata={"zone": "west", "tier": "gold"}, dataCenterInfo=amazon),
        instance("ORDERS", "o1", metadata={"tier": "gold", "Owner": "Zoë"}, hostName="Alpha.test"),
        instance("ORDERS", "o2", status="DOWN", dataCenterInfo=amazon, ipAddr="127.9.9.9"),
        instance("ORDERS-EU", "e1"),
    )
    for query, expected in [
        ({"app": "", "status": "", "zone": "", "q": ""}, "b1 o1 o2 e1"),
        ({"app": "orders"}, "o1 o2"),
        ({"app": "order"}, ""),
        ({"status": "down"}, "o2"),
        ({"zone": "east"}, "o2"),
        ({"zone": "west"}, "b1"),
        ({"metadata.tier": "gold"}, "b1 o1"),
        ({"metadata.tier": "gol"}, ""),
        ({"metadata.tier": "gold", "metadata.zone": "west"}, "b1"),
        ({"metadata.tier": "gold", "app": "ORDERS", "status": "UP"}, "o1"),
        ({"q": "s-eu"}, "e1"),
        ({"q": "O2"}, "o2"),
        ({"q": "alPHA"}, "o1"),
        ({"q": ".9.9"}, "o2"),
        ({"q": "owner"}, "o1"),
        ({"q": "ZOË"}, "o1"),
        ({"q": "zo"}, "b1 o1"),
    ]:
        assert ids(client, **query) == expected.split(), query


def test_pages_cover_everything_once_and_the_last_has_no_next(client):
    documents = [instance(app, f"?&é>>>~~~/{number:03}") for app in "ABC" for number in range(50)]
    client.register_all(*documents)

    assert [len(page) for page in pages(client, "instances")] == [100, 50]
    assert [len(page) for page in pages(client, "instances", app="b", limit=25)] == [25, 25]
    found = [(each["app"], each["id"]) for page in pages(client, "instances", limit=7) for each in page]
    assert found == [(document["app"], document["instanceId"]) for document in documents]


def test_paging_goes_on_after_the_last_instance_of_a_page_has_left(client):
    first, second = instance(instance_id="1"), instance(instance_id="2")
    client.register_all(first, second)
    after = fetch(client, "instances", limit=1)["next"]
    client.cancel(first).expect(200)
    assert ids(client, after=after) == ["2"]


def test_a_page_of_large_instances_ends_early(client):
    client.register_all(*(instance(metadata={"notes": "x" * 900_000}) for _ in range(7)))
    assert [len(page) for page in pages(client, "instances")] == [5, 2]


@pytest.mark.release
def test_a_long_search_holds_up_no_heartbeat_on_its_event_loop(lab):
    client, orders = lab.node("--muster.http.threads=1").client, instance()
    client.register_all(orders, *(instance(metadata={"notes": "é" * 150_000}) for _ in range(20)))

    def heartbeats_overtake_a_search():
        with client.connect() as search:
            search.sendall(b"GET /muster/v1/instances?q=nowhere HTTP/1.1\r\nHost: x\r\n\r\n")
            for _ in range(5):
                client.heartbeat(orders).expect(200)
            overtaken = not select.select([search], [], [], 0)[0]
            assert search.recv(4096).startswith(b"HTTP/1.1 200")
            return overtaken

    eventually(heartbeats_overtake_a_search)


def test_applications_come_by_name_with_their_counts(client):
    client.register_all(instance("B"), instance("B"), instance("B", status="DOWN"), instance("C"), instance('A"'))
    assert list(pages(client, "apps", limit=2)) == [
        [
            {"name": 'A"', "instances": 1, "statuses": {"UP": 1}},
            {"name": "B", "instances": 3, "statuses": {"UP": 2, "DOWN": 1}},
        ],
        [{"name": "C", "instances": 1, "statuses": {"UP": 1}}],
    ]


def test_a_bad_parameter_is_a_400_that_names_it(client):
    for request in [
        "instances?limit=0",
        "instances?limit=1001",
        "instances?limit=ten",
        "instances?status=SLEEPY",
        "instances?status=UP&status=DOWN",
        "instances?after=!",
        "instances?after=QUJD",
        "instances?stauts=UP",
        "apps?limit=10001",
        "apps?after=x",
        "watch?wait=soon",
        "watch?wait=-1s",
        "watch?wait=11m",
        "watch?wait=99999999999999999999h",
        "watch?cursor=12",
        "watch?apps=ORDERS",
    ]:
        name = request.partition("?")[2].partition("=")[0]
        assert client.get(f"/muster/v1/{request}").expect(400).json()["error"].startswith(f"{name}: "), request


def test_a_node_without_its_first_copy_answers_503(lab):
    node = lab.node(peers=[f"http://127.0.0.1:{lab.port()}/eureka/"], start=False)
    node.start(ready=False)
    for route in ("instances", "instances/ORDERS/1", "apps", "activity", "watch"):
        assert "first copy" in node.client.get(f"/muster/v1/{route}").expect(503).json()["error"]


def test_activity_is_sampled_by_a_supervised_task(lab):
    client = lab.node("--spring.application.name=registry", "--eureka.instance.hostname=127.0.0.1").client
    sample = eventually(lambda: fetch(client, "activity")["samples"])[0]
    assert (sample["instances"], sample["up"]) == (1, 1)
    assert sample["time"] == pytest.approx(time.time() * 1000, abs=60_000)
    intervals = {task["name"]: task["intervalMs"] for task in fetch(client, "tasks")["tasks"]}
    assert fetch(client, "activity")["intervalMs"] == intervals["activity"] == 10_000
