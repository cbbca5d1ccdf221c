"""Finding an instance, and what is wrong."""

import re

import pytest
from playwright.sync_api import expect

from harness import eventually, instance

from .steps import IN_A_BROWSER, card, fact, names, register, row, search, visit

pytestmark = IN_A_BROWSER


@pytest.mark.core
def test_search_takes_addresses_pairs_and_words_and_has_a_url(page, client):
    register(
        client,
        instance("A", "ten", ipAddr="10.0.1.10", metadata={"version": "2.4.10", "zone": "zone-a"}),
        instance("ORDERS", "one", ipAddr="10.0.1.1", hostName="db7.test", metadata={"version": "2.4.1"}),
        instance("ORDERS", "plus", port=81, hostName="db7.test", metadata={"zone": "zone-a", "team": "Zürich & a+b"}),
    )
    visit(page, client)
    search(page, "10.0.1.1")
    expect(page.locator("td.lead")).to_have_text(["one10.0.1.1:8080 · db7.test", "ten10.0.1.10:8080 · 127.0.0.1"])
    for text, found in {
        " DB7.test:8080 ": ["one"],
        "version=2.4.1": ["one"],
        "orders zone-a": ["plus"],
        "nowhere": [],
        "zürich & a+b": ["plus"],
    }.items():
        search(page, text)
        expect(names(page)).to_have_text(found)
    page.reload()
    expect(page.locator("mark")).to_have_text("team=Zürich & a+b")
    expect(page.get_by_role("searchbox")).to_have_value("zürich & a+b")
    page.go_back()
    expect(names(page)).to_have_text(["A", "ORDERS"])
    expect(page.get_by_role("searchbox")).to_have_value("")
    visit(page, client, "instances?q=a+b")
    expect(page.locator("h1")).to_have_text("Instances with “a+b”")


def test_values_are_counted_and_no_filter_hides(page, client):
    kinds = {"a": ("2.4.1", "UP"), "b": ("2.4.10", "UP"), "c": ("2.4.10", "DOWN")}
    for name, (version, status) in kinds.items():
        register(client, instance("ORDERS", name, status=status, metadata={"version": version, "team": "shop"}))
    register(client, instance("USERS", "user"))
    visit(page, client, "apps/orders")
    counts = card(page, "Count by")
    expect(counts.locator("li")).to_have_text(["2.4.101 of 2 up", "2.4.11 of 1 up"])
    counts.get_by_role("link", name="2.4.1", exact=True).click()
    expect(names(page)).to_have_text(["a"])
    page.get_by_role("link", name="Lift the filter version=2.4.1").click()
    expect(names(page)).to_have_count(3)
    counts.get_by_role("combobox").select_option(label="team")
    expect(counts.locator("li")).to_have_text(["shop2 of 3 up"])

    visit(page, client, "instances")
    page.get_by_role("link", name="Down 1").click()
    expect(names(page)).to_have_text(["c"])
    search(page, "user")
    expect(names(page)).to_have_text(["user"])
    visit(page, client, "instances?status=down")
    expect(page.locator(".filter [aria-current]")).to_have_text("Down 1")
    row(page, "c").get_by_role("link", name="ORDERS").click()
    expect(names(page)).to_have_text(["a", "b", "c"])


def test_a_new_tab_shows_what_is_gone_or_late_and_where(page, client):
    zone = {"metadata": {"zone": "east"}}
    dead = register(client, instance("REPORTS", "reports-a", lease=3, ipAddr="10.0.9.9"), instance("ALL", "prompt"))
    register(client, *(instance("ALL", f"slow-{n}", renewal=1, hostName="rack7.test") for n in (1, 2)))
    register(client, *(instance("CARTS", status="DOWN", hostName=host, **zone) for host in "ab"))
    eventually(lambda: not client.lists(dead))
    visit(page, client)
    expect(page.locator("h1")).to_have_text("3 applications need attention")
    expect(names(page)).to_have_text(["REPORTS", "CARTS", "ALL"])
    expect(row(page, "REPORTS").locator("td")).to_have_text(["REPORTS", "Gone", "", re.compile("instance evicted")])
    expect(fact(page, "Down")).to_have_text("2 instances, all in zone east")
    expect(fact(page, "Late heartbeats")).to_have_text("2 instances of ALL, all on host rack7.test")
    fact(page, "Late heartbeats").get_by_text("2 instances").click()
    expect(names(page)).to_have_text(["slow-1", "slow-2"])
    expect(page.locator(".filter [aria-current]")).to_have_text("Late 2")

    search(page, "10.0.9.9")
    expect(card(page, "No longer registered")).to_contain_text(re.compile("reports-a.*Up.*Evictedits lease ended"))
    names(page).click()
    expect(card(page, "Last state").locator("dd")).to_contain_text(["Up", "Evicted", "10.0.9.9"])
    visit(page, client, "history")
    page.get_by_label("Instance, address").press_sequentially("reports/")
    expect(page.locator("main")).to_contain_text("No recorded change matches")
    page.keyboard.press("Backspace")
    expect(page.locator("td.change")).to_have_text(["Evicted", "Registered as up"])


def test_pages_lead_both_ways_and_back_returns_to_the_place(page, client):
    register(client, *(instance("MANY", f"many-{n:03}") for n in range(201)))
    visit(page, client, "apps/many")
    page.get_by_text("Next page").click()
    opened = names(page).get_by_text("many-170")
    opened.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    opened.click()
    expect(page.locator("h1")).to_have_text("many-170")
    page.go_back()
    expect(opened).to_be_focused()
    assert page.evaluate("scrollY") == place > 0
    for button, first in [("Next", "many-200"), ("Previous", "many-100"), ("Previous", "many-000")]:
        page.get_by_text(f"{button} page").click()
        expect(names(page).first).to_have_text(first)
    expect(page.locator(".pager a")).to_have_text(["Next page"])


def test_applications_are_paged_and_a_wrong_url_is_explained(page, client):
    register(client, *(instance(f"SOME{n:03}") for n in range(101)))
    visit(page, client)
    expect(page.locator("h1")).to_have_text("Nothing is wrong")
    expect(names(page)).to_have_count(100)
    page.get_by_text("Next page").click()
    expect(names(page)).to_have_text(["SOME100"])
    visit(page, client, "instances?app=some007")
    expect(names(page)).to_have_text([re.compile("some007")])
    for route, text in [("instances?status=odd", "Status: must be UP"), ("100%", "No such page")]:
        visit(page, client, route)
        expect(page.locator("main")).to_contain_text(text)
