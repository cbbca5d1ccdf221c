"""musterctl rule."""

import re
import time

import pytest

from harness import instance
from harness.musterctl import Musterctl, rows
from harness.polling import Poller

OUT = "OUT_OF_SERVICE"
ZONE_A = ["rule", "set", "zone-a", "--zone", "a", "--drain"]
QUICK = ["--eureka.client.registry-fetch-interval-seconds=1", "--muster.callers.cache-allowance=0s"]


def two_zones(node):
    documents = [instance("ORDERS", f"orders-{zone}", metadata={"zone": zone}) for zone in "ab"]
    for document in documents:
        node.client.register(document).expect(204)
    return documents


def test_a_rule_is_served_on_every_node_when_the_command_returns(lab):
    first, second = lab.cluster(2)
    a, _ = two_zones(second)
    ctl = Musterctl(lab, second)
    ctl("wait", "orders", "--up", "2", "-s", first.service_url)
    assert [(row["ID"], row["STATUS"]) for row in rows(ctl(*ZONE_A, "--dry-run"))] == [("orders-a", OUT)]
    assert ctl.json("rule", "list")["rules"] == []

    result = ctl.json(*ZONE_A, "--set", "weight=0", "--reason", "power work", "--for", "2h")
    assert first.client.status_of(a) == OUT
    assert len(result["confirmed"]) == 2
    assert result["until"] / 1000 - time.time() == pytest.approx(7200, abs=120)
    (row,) = rows(ctl("rule", "list"))
    assert [row[title] for title in ("NAME", "MATCH", "EFFECT", "MATCHED", "REASON")] == [
        "zone-a",
        "zone=a",
        "drain weight=0",
        "1",
        "power work",
    ]
    ctl("rule", "set", "heavy", "--app", "orders", "--set", "weight=9")
    facts = dict(re.split("  +", line) for line in ctl("show", "orders", "orders-a").splitlines())
    assert (facts["Because"], facts["Drained by"]) == ("a rule drains it", "zone-a")
    assert sorted(facts["Rules"].split(", ")) == ["heavy", "zone-a"]
    assert lab.run("musterctl", "--complete", "rule", "remove", "z", env=ctl.env).stdout == "zone-a\n"

    assert ctl("rule", "remove", "zone-a") == "Removed the rule zone-a on 2 of 2 nodes.\n"
    assert first.client.status_of(a) == "UP"
    assert ctl.json("rule", "remove", "zone-a", status=1)["kind"] == "not-found"


def test_a_rule_that_is_unwise_or_incomplete_is_refused(lab, node):
    a, _ = two_zones(node)
    ctl = Musterctl(lab, node)
    everything = ["rule", "set", "all", "--app", "orders", "--drain"]
    assert "leave ORDERS with no instance UP" in ctl.refusal(*everything)
    assert len(rows(ctl(*everything, "--dry-run", status=1))) == 2
    assert "needs --drain or --set" in ctl.refusal(*everything[:-1], status=2)
    assert "needs --app, --id" in ctl.refusal("rule", "set", "all", "--drain", status=2)
    assert "--zone" in ctl.refusal(*everything, "--zone", "", status=2)
    assert node.client.status_of(a) == "UP"
    assert "matches no instance" in ctl.run("rule", "set", "typo", "--zone", "A", "--drain").stderr
    assert "leaves ORDERS with no instance UP" in ctl.run(*everything, "--force").stderr

    node.client.set_override(a, "UP").expect(200)
    assert "an override keeps an instance UP" in ctl.run(*ZONE_A, "--until-safe", status=1).stderr


@pytest.mark.parametrize(
    ("command", "option"),
    [
        *((["rule", "set", "both", "--drain"], option) for option in ("--app", "--id", "--host", "--ip", "--zone")),
        (["wait", "orders"], "--id"),
        (["history"], "--host"),
    ],
)
def test_a_second_value_of_a_condition_does_not_silently_replace_the_first(lab, command, option):
    assert f"takes {option} only once" in Musterctl(lab).refusal(*command, option, "a", option, "b", status=2)


def test_the_instances_of_a_rule_are_shown_in_order(lab, node):
    keys = [(app, f"i-{number:02}") for app in ("A", "B") for number in range(12)]
    for app, name in keys:
        node.client.register(instance(app, name, metadata={"zone": "a"})).expect(204)
    ctl = Musterctl(lab, node)
    assert [(row["APP"], row["ID"]) for row in rows(ctl(*ZONE_A, "--dry-run", "--force"))] == keys
    assert "... and 4 more, 24 in all" in ctl(*ZONE_A, "--force")


def test_the_history_keeps_the_columns_that_scripts_know(lab, node):
    two_zones(node)
    ctl = Musterctl(lab, node)
    ctl(*ZONE_A)
    followed, ruled = rows(ctl("history", "--limit", "2"))
    assert list(followed)[:7] == ["TIME", "EVENT", "APP", "ID", "STATUS", "BY", "CAUSE"]
    assert (followed["ID"], followed["CAUSE"]) == ("orders-a", "rule zone-a")
    assert (ruled["ID"], ruled["CAUSE"]) == ("-", "rule-set zone-a")
    assert "no room for REQUESTED" in ctl.on_terminal("history", columns=100)
    assert "no room for APP" not in ctl.on_terminal("history", columns=100)


def test_until_safe_waits_for_a_caller_of_another_node(lab):
    first, second = lab.cluster(2, "--eureka.client.registry-fetch-interval-seconds=2", *QUICK[1:])
    two_zones(first)
    caller = Poller(second.client, "for/shop/").settle()
    ctl = Musterctl(lab, first)
    ctl(*ZONE_A)
    reach = first.client.get_json("/muster/v1/rules/zone-a/reach")
    assert (reach["safe"], [each["name"] for each in reach["waiting"]]) == (False, ["SHOP"])

    command = ctl.spawn(*ZONE_A, "--until-safe")
    command.wait_for_log("Set the rule zone-a")
    caller.poll()
    assert caller.copy["orders-a"]["status"] == OUT
    assert command.wait_for_exit() == 0
    assert first.client.get_json("/muster/v1/rules/zone-a/reach")["safe"]


def test_until_safe_fails_if_the_rule_ends_meanwhile(lab):
    node = lab.node(*QUICK)
    two_zones(node)
    ctl = Musterctl(lab, node)
    command = ctl.spawn(*ZONE_A, "--until-safe")
    command.wait_for_log("Set the rule zone-a")
    node.client.request("DELETE", "/muster/v1/rules/zone-a").expect(204)
    assert command.wait_for_exit() == 1
    assert "the rule has changed again" in command.log()
