"""Rules: `/muster/v1/rules`, on one node and in a cluster."""

import time

import pytest

from harness import eventually, instance
from harness.patients import shown

RULES = "/muster/v1/rules"
OUT = "OUT_OF_SERVICE"
ZONE_A = {"match": {"zone": "a"}, "status": OUT}
CANARY = {"match": {"app": "orders", "metadata": {"version": "2"}}, "metadata": {"weight": "1"}}


def put(client, name, rule, query=""):
    return client.request("PUT", f"{RULES}/{name}{query}", rule)


def remove(client, name):
    return client.request("DELETE", f"{RULES}/{name}")


def rules(client):
    return {rule["name"]: rule for rule in client.get_json(RULES)["rules"]}


def in_zone(zone, **fields):
    return instance("ORDERS", metadata={"zone": zone}, **fields)


def test_a_drain_holds_for_those_that_come_later_and_hides_no_trouble(client):
    up, down, pinned, other = client.register_all(in_zone("a"), in_zone("a", status="DOWN"), in_zone("a"), in_zone("b"))
    client.set_override(pinned, "UP").expect(200)
    outcome = put(client, "zone-a", ZONE_A | {"reason": "power work"}).expect(200).json()
    assert {each["id"]: each["status"] for each in outcome["instances"]} == {
        up["instanceId"]: OUT,
        down["instanceId"]: "DOWN",
        pinned["instanceId"]: "UP",
    }
    assert (outcome["matched"], outcome["up"]) == (3, 1)

    cursor = client.get_json("/muster/v1/watch")["cursor"]
    (late,) = client.register_all(in_zone("a"))
    assert [each["instance"]["status"] for each in client.get_json(f"/muster/v1/watch?cursor={cursor}")["events"]] == [
        OUT
    ]
    assert [client.status_of(each) for each in (up, late, down, pinned, other)] == [OUT, OUT, "DOWN", "UP", "UP"]
    assert client.listing("/eureka/apps/delta")["apps__hashcode"] == "DOWN_1_OUT_OF_SERVICE_2_UP_2_"
    assert [shown(client, up)[each] for each in ("statusRule", "reportedStatus", "override")] == ["rule", "UP", None]
    listed = rules(client)["zone-a"]
    assert (listed["matched"], listed["reason"], listed["since"]) == (4, "power work", outcome["since"])
    metrics = client.get("/metrics").text
    assert 'muster_rules{kind="rule"} 1\n' in metrics
    assert 'muster_rule_instances{effect="drain"} 2\n' in metrics

    remove(client, "zone-a").expect(204)
    assert [client.status_of(each) for each in (up, late)] == ["UP", "UP"]
    assert rules(client) == {}
    assert "no rule zone-a" in remove(client, "zone-a").expect(404).text


def test_metadata_outlasts_a_registration_and_never_becomes_the_instances_own(client):
    own = {"version": "2", "weight": "10"}
    canary, stable = client.register_all(
        instance("ORDERS", metadata=own), instance("ORDERS", metadata={"version": "1"})
    )

    def served(document):
        return client.instances()[document["instanceId"]]["metadata"]

    put(client, "z-canary", CANARY).expect(200)
    client.register_all(canary)
    client.request("PUT", f"/eureka/apps/ORDERS/{canary['instanceId']}/metadata?note=x", b"").expect(200)
    assert served(canary) == {"version": "2", "weight": "1", "note": "x"}
    assert served(stable) == {"version": "1"}
    assert shown(client, canary)["ownMetadata"] == own | {"note": "x"}

    put(client, "all", {"match": {"app": "ORDERS"}, "metadata": {"weight": 7}}).expect(200)
    assert served(canary)["weight"] == served(stable)["weight"] == "7"
    remove(client, "all").expect(204)
    assert served(canary)["weight"] == "1"
    remove(client, "z-canary").expect(204)
    assert served(canary) == own | {"note": "x"}


def test_emptying_an_application_takes_force_and_a_dry_run_changes_nothing(client):
    a, b = client.register_all(in_zone("a"), in_zone("b"))
    zone_b = {"match": {"zone": "b"}, "status": OUT}
    assert put(client, "zone", ZONE_A, "?dry-run=true").expect(200).json()["matched"] == 1
    assert rules(client) == {}
    assert client.status_of(a) == "UP"
    put(client, "zone", ZONE_A).expect(200)
    for query in ("", "?dry-run=true"):
        assert "leave ORDERS with no instance UP" in put(client, "second", zone_b, query).expect(409).text
    put(client, "zone", zone_b).expect(200)  # Its earlier form gives zone a back.
    assert [client.status_of(each) for each in (a, b)] == ["UP", OUT]
    assert put(client, "second", ZONE_A, "?force=true").expect(200).json()["emptied"] == ["ORDERS"]
    assert client.status_of(a) == OUT


def test_a_bad_rule_names_its_fault_and_changes_nothing(client):
    for name, rule, query, words in [
        ("r", {"status": OUT}, "", "match: must name"),
        ("r", {"match": {"metadata": {}}, "status": OUT}, "", "match: must name"),
        ("r", {"match": {"zone": "a", "host": ""}, "status": OUT}, "", "match.host: must be a text"),
        ("r", {"match": {"zone": "a", "hots": "h"}, "status": OUT}, "", "match.hots: is unknown"),
        ("r", {"match": {"id": "x" * 3000}, "status": OUT}, "", "limit of 2048"),
        ("r", {"match": {"zone": "a"}}, "", "needs a status or metadata"),
        ("r", ZONE_A | {"status": "UP"}, "", "only set OUT_OF_SERVICE"),
        ("r", ZONE_A | {"untill": 1}, "", "untill: is unknown"),
        ("r", ZONE_A | {"until": int(time.time()) + 60}, "", "until: has passed"),
        ("r", ZONE_A | {"until": "2h"}, "", "until: must be"),
        ("r", ZONE_A | {"reason": "x" * 257}, "", "at most 256"),
        ("r", ZONE_A | {"metadata": {"k": ["v"]}}, "", "metadata.k: must be a text"),
        ("r", ZONE_A | {"metadata": {"k": "v" * 1024}}, "", "limit of 1024"),
        ("r", b"{", "", "line 1"),
        ("r", ZONE_A, "?dry-run", "true or false"),
        ("r", ZONE_A, "?dryrun=true", "no such parameter"),
        ("a%20b", ZONE_A, "", "letters, digits"),
        ("asg:blue", ZONE_A, "", "auto-scaling groups"),
    ]:
        assert words in put(client, name, rule, query).expect(400).json()["error"]
    assert rules(client) == {}


def test_a_user_changes_only_rules_within_their_applications(lab):
    team = ["--muster.users.team.role=operate", "--muster.users.team.password=p", "--muster.users.team.apps=ord*"]
    node = lab.node(*team, login=("admin", "q"))
    limited = node.client.using(login=("team", "p"))
    put(node.client, "zone-a", ZONE_A | {"reason": "power work"}).expect(200)
    node.wait_for_log("the rule zone-a was set from 127.0.0.1 as admin: power work")

    assert "names none" in put(limited, "mine", ZONE_A).expect(403).text
    assert "BILLING" in put(limited, "mine", {"match": {"app": "billing"}, "status": OUT}).expect(403).text
    put(limited, "zone-a", CANARY).expect(403)
    remove(limited, "zone-a").expect(403)
    put(limited, "mine", CANARY).expect(200)
    assert {name: rule["user"] for name, rule in rules(limited).items()} == {"zone-a": "admin", "mine": "team"}
    remove(limited, "mine").expect(204)


def test_a_disabled_group_is_a_rule_with_a_reserved_name(client):
    (member,) = client.register_all(instance(asgName="blue"))
    client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    rule = rules(client)["asg:blue"]
    assert (rule["match"], rule["status"], rule["matched"]) == ({"group": "blue"}, OUT, 1)
    assert shown(client, member)["statusRule"] == "group"
    remove(client, "asg:blue").expect(204)
    assert client.status_of(member) == "UP"


@pytest.mark.threaded
def test_rules_reach_peers_and_a_node_that_restarts_and_expire_on_all(lab):
    first, second = lab.cluster(2, "--muster.peers.probe-interval=1h", login=("ann", "p"))
    a, _ = first.client.register_all(in_zone("a"), in_zone("b"))
    put(first.client, "zone-a", ZONE_A | {"reason": "power work"}).expect(200)
    eventually(lambda: second.client.status_of(a) == OUT)
    second.restart()
    assert second.client.status_of(a) == OUT
    assert rules(second.client) == rules(first.client)
    assert rules(second.client)["zone-a"]["user"] == "ann"

    put(second.client, "zone-a", ZONE_A | {"until": int(time.time() * 1000) + 1500}).expect(200)
    for node in (first, second):
        eventually(lambda node=node: node.client.status_of(a) == "UP")
        assert rules(node.client) == {}


def test_rules_and_their_removal_survive_a_crash(lab):
    node = lab.node("--muster.state-dir=state")
    (canary,) = node.client.register_all(instance("ORDERS", metadata={"version": "2", "zone": "a"}))
    put(node.client, "canary", CANARY | {"reason": "für später"}).expect(200)
    put(node.client, "zone-a", ZONE_A, "?force=true").expect(200)
    remove(node.client, "zone-a").expect(204)
    before = rules(node.client)
    node.kill()
    node.start()
    assert rules(node.client) == before
    after = shown(node.client, canary)
    assert (after["status"], after["metadata"]["weight"], "weight" in after["ownMetadata"]) == ("UP", "1", False)
