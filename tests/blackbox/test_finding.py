"""Searching, counting, and asking what has left, through the API."""

import json
from urllib.parse import urlencode

from harness import eventually, instance


def ask(client, route, **query):
    return client.get_json(f"/muster/v1/{route}?{urlencode(query)}")


def ids(client, route="instances", **query):
    reply = ask(client, route, **query)
    return " ".join(each["id"] for each in reply["instances" if route == "instances" else "events"])


def test_a_search_takes_words_addresses_and_pairs(lab, node):
    secure = {"$": 8443, "@enabled": "true"}
    node.client.register_all(
        instance("ORDERS", "a", hostName="web1.test", metadata={"version": "2.4.10", "zone": "zone-a"}),
        instance("ORDERS", "b", port=80, securePort=secure, metadata={"version": "2.4.1", "note": "x=1 Zoë"}),
        instance("USERS", "c", ipAddr="2001:db8::1", metadata={"zone": "zone-a"}),
    )
    for text, expected in {
        "2.4.1": "b a",
        "Version=2.4.1": "b",
        "version=2.4": "",
        "orders  zone-a": "a",
        "zone=zone-a app=users": "c",
        "web1.test:8080": "a",
        "web1:8080": "a",
        "web1.test:80": "",
        "127.0.0.1:8443": "b",
        ":443": "",
        "[2001:db8::1]:8080": "c",
        "db8::1": "c",
        "x=1 ZOË": "b",
        "[:1": "",
        " ": "b",
        "o " * 15 + "1 zoë": "b",
    }.items():
        assert ids(node.client, q=text) == expected, text
    found = lab.run("musterctl", f"--server={node.service_url}", "instances", "--search=orders 2.4.1", "--json")
    assert [each["id"] for each in json.loads(found.stdout)["instances"]] == ["b", "a"]


def test_whole_matches_come_first_at_every_page_size(client):
    client.register_all(*(instance("A", f"{n}", ipAddr="10.0.1.1" + ("" if n in (2, 5) else f"{n}")) for n in range(7)))
    for limit in range(1, 9):
        found, after = [], ""
        while after is not None:
            page = ask(client, "instances", q="10.0.1.1", limit=limit, after=after)
            found, after = found + [each["id"] for each in page["instances"]], page["next"]
        assert "".join(found) == "2501346", limit


def test_lateness_and_rules_are_filters(client):
    client.register_all(instance("A", "slow", renewal=1), instance("B", "prompt"))
    client.request("PUT", "/muster/v1/rules/r", {"match": {"app": "b"}, "metadata": {"k": "v"}}).expect(200)
    eventually(lambda: ids(client, late="true") == "slow")
    assert (ids(client, late="false"), ids(client, rule="r"), ids(client, late="")) == (
        "prompt",
        "prompt",
        "slow prompt",
    )
    assert [ask(client, f"instances/{path}")["rules"] for path in ("A/slow", "B/prompt")] == [[], ["r"]]
    for query in ("late=yes", "rule=none", "by=id", "by=app,", "by=app,app,app,app,app"):
        assert client.get(f"/muster/v1/counts?{query}").expect(400).json()["error"].startswith(query.split("=")[0])


def test_values_are_counted_exactly_and_within_a_bound(client):
    versions = [("2.4.1", "UP"), ("2.4.10", "UP"), ("2.4.10", "DOWN"), ("3", "UP")]
    client.register_all(*(instance("A", status=s, metadata={"version": v}) for v, s in versions), instance("A"))
    client.register_all(*(instance("B", metadata={"version": letter * 600_000}) for letter in "xy"))
    assert ask(client, "counts", app="a", by="metadata.version", limit=2) == {
        "instances": 5,
        "statuses": {"UP": 4, "DOWN": 1},
        "by": [
            {
                "name": "metadata.version",
                "values": [
                    {"value": "2.4.10", "instances": 2, "statuses": {"UP": 1, "DOWN": 1}},
                    {"value": "2.4.1", "instances": 1, "statuses": {"UP": 1}},
                ],
                "others": 1,
                "without": 1,
            }
        ],
    }
    large, hosts = ask(client, "counts", app="b", by="metadata.version,host")["by"]
    assert (len(large["values"]), large["others"], hosts["values"][0]["instances"]) == (1, 1, 2)


def test_departures_are_those_that_have_not_come_back(client):
    back, twice, first, last = instance("A", "back"), instance("A", "twice"), instance("B", "b1"), instance("B", "b2")
    last["hostName"] = "db7.test"
    for document in (back, twice, twice, first, last):
        client.register_all(document)
        client.cancel(document).expect(200)
    client.register_all(back, *(instance("NOISE") for _ in range(300)))
    assert ids(client, "departures") == "b2 b1 twice"
    assert ids(client, "departures", **{"whole-apps": "true"}) == ids(client, "departures", q="db7.test:80") == "b2"
    assert ids(client, "departures", app="a") == "twice"
    assert [ask(client, "departures", limit=limit)["more"] for limit in (2, 3)] == [True, False]
    assert ids(client, "history", q="B db7") == "b2 b2"


def test_a_request_can_ask_who_it_is(lab, client):
    assert ask(client, "whoami", login="true") == {"user": None, "mayWrite": True, "mayOperate": True}
    ops = lab.node("--muster.anonymous-role=read", login=("ops", "pw")).client
    nobody, outdated = ops.using(login=None), ops.using(login=("ops", "old"))
    assert ask(ops, "whoami", login="true")["user"] == "ops"
    assert ask(nobody, "whoami") == {"user": None, "mayWrite": False, "mayOperate": False}
    script = {"X-Requested-With": "XMLHttpRequest"}
    for asker, headers, prompts in [(nobody, script, True), (outdated, {}, True), (outdated, script, False)]:
        reply = asker.get("/muster/v1/whoami?login=true", headers=headers).expect(401)
        assert ("WWW-Authenticate" in reply.headers, "error" in reply.json()) == (prompts, True)
