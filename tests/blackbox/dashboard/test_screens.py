"""Callers, a drain's progress, checks and rules."""

import re
import time

from playwright.sync_api import expect

from harness import eventually, instance
from harness.patients import CHECKS, Patient, answer, check_of

from .steps import IN_A_BROWSER, MARKUP, act, card, fact, names, register, route_of, row, visit

pytestmark = IN_A_BROWSER


def test_callers_are_listed_for_all_and_for_an_application(page, client):
    orders = register(client, instance("ORDERS"), instance("USERS"))
    client.get("/eureka/for/shop/apps", headers={"User-Agent": MARKUP}).expect(200)
    client.get("/eureka/for/mail/only/users/apps").expect(200)
    visit(page, client, "callers")
    expect(names(page)).to_have_text(["MAIL", "SHOP"])
    expect(row(page, "SHOP").locator("td")).to_contain_text([MARKUP, "Eureka", "everything", "every 30 s"])
    visit(page, client, "apps/orders")
    expect(card(page, "Callers").locator("li")).to_have_text(["SHOP1"])

    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    visit(page, client, route_of(orders))
    expect(card(page, "Drain")).to_contain_text(re.compile(r"Not yet safe to stop1 caller may still send. About \d+"))
    expect(names(page)).to_have_text(["SHOP"])


def test_a_drain_becomes_safe_and_a_restore_ends_that(page, lab):
    flags = ["--eureka.client.registry-fetch-interval-seconds=1", "--muster.callers.cache-allowance=500ms"]
    client = lab.node(*flags).client
    register(client, instance("ORDERS", "orders-a"))
    visit(page, client, "apps/orders")
    act(page, "Drain")
    page.get_by_role("link", name="Is it safe to stop?").click()
    expect(card(page, "Drain").locator("header .badge")).to_have_text("Safe to stop")
    assert client.get_json("/muster/v1/instances/ORDERS/orders-a/reach")["safe"]
    act(page, "Restore")
    expect(card(page, "Drain")).to_be_hidden()


def test_a_failing_check_leads_from_the_first_screen_to_its_error(page, lab):
    node = lab.node(*CHECKS)
    sick, well = Patient(lab), Patient(lab)
    sick.behaviour = answer(500)
    well.register(node, instanceId="well")
    sick.register(node, instanceId="sick")
    eventually(lambda: check_of(node.client, sick.instance)["state"] == "failing")
    visit(page, node.client)
    fact(page, "Failing checks").get_by_text("1 instance taken out").click()
    expect(page.locator("td")).to_contain_text(["sick", "Failing", "ORDERS", "services", "500"])
    page.get_by_role("link", name="Passing 1").click()
    expect(names(page)).to_have_text(["well"])
    visit(page, node.client, route_of(sick.instance))
    expect(fact(page, "Error")).to_contain_text("500")


def test_a_rule_is_previewed_set_and_removed(page, client):
    zone = {"metadata": {"zone": "a", "version": "2"}}
    hit = register(client, instance("ORDERS", "hit", **zone), instance("ORDERS"), instance("USERS", "only", **zone))
    visit(page, client, "rules")
    page.get_by_role("link", name="New rule").click()
    preview = card(page, "Preview")
    page.get_by_label("Zone").fill("a")
    expect(names(preview)).to_have_text(["hit", "only"])
    expect(preview).to_contain_text("It would leave USERS with no instance up")
    page.get_by_label("Metadata, one on each line", exact=True).fill("version")
    expect(preview).to_contain_text("“version” is not KEY=VALUE")
    page.keyboard.type("=2")
    page.get_by_label("Application").fill("orders")
    page.get_by_label("Until removed").select_option("1")
    page.get_by_label("Name").fill("zone-a")
    expect(preview.get_by_role("button")).to_be_visible()
    expect(names(preview)).to_have_text(["hit"])
    assert client.status_of(hit) == "UP"

    act(page, "Set the rule", MARKUP)
    expect(card(page, "Drain")).to_contain_text("Not yet safe to stop")
    expect(row(page, "hit")).to_contain_text("Out of serviceby a rule")
    (rule,) = client.get_json("/muster/v1/rules")["rules"]
    assert rule["match"] == {"app": "ORDERS", "zone": "a", "metadata": {"version": "2"}}
    assert 3500 < rule["until"] / 1000 - time.time() < 3610
    client.set_override(hit, "UP").expect(200)
    expect(card(page, "Drain")).to_contain_text("Not safe to stopAn override keeps 1 instance up")
    visit(page, client)
    expect(fact(page, "Drained by rule")).to_have_text(f"zone-a (1 instance: {MARKUP})")
    visit(page, client, "rules")
    act(page, "Remove")
    expect(page.locator("main")).to_contain_text("No rule is in force")
