"""The page as a whole: staying current, proxies, safety, the keyboard and small screens."""

import re
import subprocess
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness import eventually, instance, instance_path
from harness.browser import other_site
from harness.nginx import Nginx

from .steps import IN_A_BROWSER, MARKUP, act, card, dialog_button, fact, names, register, route_of, row, visit

pytestmark = IN_A_BROWSER


def test_an_empty_registry_shows_a_command_that_works(page, client):
    visit(page, client)
    expect(card(page, "With a Eureka client")).to_contain_text(f"defaultZone: {client.url('/eureka/')}")
    command = card(page, "Just to try it").locator("pre").inner_text()
    subprocess.run(command, shell=True, check=True, capture_output=True, env={"PATH": "/usr/bin:/bin"})
    expect(names(page)).to_have_text(["HELLO"])


def test_troubled_applications_come_first_and_the_list_is_live(page, client):
    alone = register(client, instance("ALONE"), instance("BILLING"), instance("CARTS"), instance("ORDERS"))
    register(client, instance("CARTS", status="STARTING"), instance("ORDERS", status="DOWN"))
    register(client, instance("ZONES", status="DOWN"))
    visit(page, client)
    expect(names(page)).to_have_text(["ZONES", "ORDERS", "CARTS", "ALONE", "BILLING"])
    expect(row(page, "ORDERS").locator("td")).to_have_text(["ORDERS", "Degraded", "1 of 2", "1 down"])
    expect(card(page, "Health")).to_contain_text("2 applications need attention4 of 7 instances up")
    expect(page).to_have_title("(2) Overview · Muster")

    names(page).get_by_text("ALONE").focus()
    client.cancel(alone).expect(200)
    expect(names(page)).to_have_text(["ALONE", "ZONES", "ORDERS", "CARTS", "BILLING"])
    expect(row(page, "ALONE")).to_contain_text("Gone")
    expect(names(page).first).to_be_focused()
    expect(card(page, "Latest changes").locator("li").first).to_contain_text(re.compile("Removed.*alone-"))


def test_a_change_wakes_the_page_through_its_watch(page, client):
    held = []
    page.route(re.compile(r"/watch\?cursor="), lambda route: held.append(route))
    with page.expect_request(re.compile(r"/watch\?cursor=")):
        visit(page, client)
    register(client, instance("ORDERS", "orders-a"))
    eventually(lambda: page.title() and held)
    with page.expect_response(held[0].request.url) as woken:
        held[0].continue_()
    assert [event["id"] for event in woken.value.json()["events"]] == ["orders-a"]
    expect(names(page)).to_have_text(["ORDERS"])


def test_the_history_tells_of_rules_and_the_guard_with_their_reasons(page, client):
    rule = {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE", "reason": MARKUP}
    client.request("PUT", "/muster/v1/rules/zone-a", rule).expect(200)
    client.request("POST", "/muster/v1/guard/release?reason=gone", b"").expect(204)
    visit(page, client)
    expect(card(page, "Latest changes").locator("strong")).to_have_text(["Guard released", "Rule set"])
    visit(page, client, "history")
    expect(row(page, "zone-a")).to_contain_text(f"from 127.0.0.1: {MARKUP}")
    expect(row(page, "Guard released")).to_contain_text("from 127.0.0.1: gone")


def test_the_cluster_shows_peers_tasks_and_charts(page, lab):
    first, second = lab.cluster(2, "--eureka.environment=staging")
    orders = register(first.client, instance(), instance(status="DOWN"))
    first.client.heartbeat(orders).expect(200)
    visit(page, first.client, "cluster")
    peer = card(page, "Peers").locator("td")
    expect(peer).to_contain_text([second.service_url, "Up", "Muster", re.compile(r"\d+\sm?s")])
    expect(row(page, "eviction").locator("td")).to_have_text(["eviction", "1 s", re.compile("[1-9]"), *"000", ""])
    expect(page.locator("footer")).to_contain_text("Environment: staging")
    second.stop()
    expect(peer.nth(1)).to_have_text(re.compile(r"Down since .*\d:\d\d:\d\d"))
    expect(peer.last).to_contain_text(str(second.port))
    expect(card(page, "Instances").locator(".key")).to_have_text(["2 registered", "1 up"])
    chart = card(page, "Renewals").get_by_role("img")
    expect(chart).to_have_attribute("aria-label", re.compile("and [1-9]"))
    visit(page, first.client)
    expect(fact(page, "Peer down")).to_contain_text(f"{second.service_url} (down since")


def test_a_lost_connection_and_a_starting_node_are_shown(page, lab):
    node = lab.node("--muster.startup.max-wait=10m")
    register(node.client, instance("BEFORE"))
    visit(page, node.client)
    expect(names(page)).to_have_text(["BEFORE"])
    node.stop()
    expect(page.get_by_role("alert")).to_contain_text("No connection to the node")
    expect(page).to_have_title("Offline · Overview · Muster")
    expect(names(page)).to_have_text(["BEFORE"])

    peer = lab.node(start=False)
    node.peers = [peer.service_url]
    node.start(ready=False)
    expect(page.locator("#notices")).to_contain_text("This node is starting")
    peer.start()
    register(node.client, instance("AFTER"))
    expect(row(page, "AFTER")).to_contain_text("All up")
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#lost")).to_be_empty()


@pytest.mark.core
def test_it_works_under_a_context_path_behind_nginx(page, lab):
    node = lab.node("--eureka.dashboard.path=/ops/board", context_path="/muster", login=("ops", "pw"))
    orders = register(node.client, instance("ORDERS", "a/b c"))
    front = f"http://ops:pw@front.test:{Nginx(lab, node).client.port}"
    page.goto(f"{front}/registry/muster/ops/board#/{route_of(orders)}")
    act(page, "Drain")
    assert node.client.status_of(orders) == "OUT_OF_SERVICE"
    node.stop()
    expect(page.get_by_role("alert")).to_contain_text("HTTP 502")


def test_a_proxy_may_strip_the_whole_path(page, lab, node):
    front = f"http://front.test:{Nginx(lab, node).client.port}"
    page.goto(f"{front}/registry")
    expect(card(page, "With a Eureka client")).to_contain_text(f"defaultZone: {front}/registry/eureka/")


def test_markup_and_script_urls_stay_text(page, lab):
    client = lab.node(f"--eureka.environment={MARKUP}").client
    links = {"homePageUrl": "javascript:alert(1)//http://", "statusPageUrl": " JavaScript:alert(1)"}
    metadata = {"zone": MARKUP, "version": MARKUP, "__proto__": "javascript:alert(1)"}
    odd = instance("<B>APP", MARKUP, hostName=MARKUP, vipAddress=MARKUP, metadata=metadata, **links)
    register(client, odd)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    views = [
        "",
        "apps/%3CB%3EAPP",
        "history",
        f"new-rule?zone={quote(MARKUP)}",
        f"instances?q={quote(MARKUP)}",
        route_of(odd),
    ]
    for route, title in zip(
        views, ["Nothing is wrong", "<B>APP", "History", "New rule", "Instances with", MARKUP], strict=True
    ):
        visit(page, client, route)
        expect(page.locator("h1")).to_contain_text(title)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("body :is(script, b, img[onerror], a:not([href^='#/']))")).to_have_count(0)
    expect(fact(page, "Home page")).to_have_text(links["homePageUrl"])
    expect(page.locator("footer")).to_contain_text(MARKUP)
    act(page, "Remove")
    assert not client.lists(odd)
    assert all(url.startswith(client.url()) for url in requested)


def test_the_policy_stops_markup_scripts_and_other_hosts(browser, lab, client):
    attempts = """async elsewhere => {
        const stopped = [];
        addEventListener('securitypolicyviolation', event => stopped.push(event.effectiveDirective));
        try { document.body.innerHTML = '<b>markup</b>'; } catch {}
        const link = document.body.appendChild(document.createElement('a'));
        link.href = 'javascript:void(window.ran = true)';
        link.click();
        new Image().src = elsewhere;
        await fetch(elsewhere, {mode: 'no-cors'}).catch(() => {});
        window.stopped = stopped;
    }"""
    with browser.new_page() as page:
        visit(page, client)
        page.evaluate(attempts, f"http://other.test:{other_site(lab)}/")
        expected = {"connect-src", "img-src", "require-trusted-types-for"}
        # Firefox stops at the first directive that forbids the link.
        expected |= {"script-src-elem"} if browser.browser_type.name == "chromium" else set()
        eventually(lambda: set(page.evaluate("stopped")) >= expected)
        assert page.evaluate("window.ran") is None


# A browser names the asking site in one way to loopback and HTTPS, and in another to plain HTTP elsewhere.
@pytest.mark.parametrize("host", ["127.0.0.1", "registry.test"])
def test_another_site_can_neither_act_nor_read_nor_frame(browser, lab, client, host):
    orders = register(client, instance())
    registry = f"http://{host}:{client.port}"
    release = f"{registry}/muster/v1/guard/release"
    attempt = "([url, options]) => fetch(url, options).then(reply => reply.type, () => 'blocked')"
    frame = """src => new Promise(loaded => document.body.append(
        Object.assign(document.createElement('iframe'), {src, onload: () => loaded()})))"""
    with browser.new_page() as page:
        page.goto(f"http://{host}:{other_site(lab)}/")
        path = instance_path(orders)
        for method, suffix in [("GET", ""), ("PUT", "/status?value=DOWN"), ("DELETE", "")]:
            assert page.evaluate(attempt, [registry + path + suffix, {"method": method}]) == "blocked"
        assert client.status_of(orders) == "UP"

        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.evaluate(frame, f"{registry}/")
        assert f"{registry}/" in requested
        assert f"{registry}/assets/main.js" not in requested
        page.set_content(f"<form method=post action='{release}'><button>Send</button></form>")
        with page.expect_response(release) as posted:
            page.get_by_text("Send").click()
        assert posted.value.status == 403


def test_the_keyboard_alone_finds_and_drains_an_instance(page, client):
    orders = register(client, instance("ORDERS", "orders-a"), instance("BILLING"))
    visit(page, client)
    expect(names(page)).to_have_count(2)
    page.keyboard.type("/orders-a\n")
    expect(names(page)).to_have_text(["orders-a"])
    for _ in ["All", "Up", "Late", "the filter", "orders-a", "ORDERS", "Drain"]:
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(dialog_button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Restore orders-a")).to_be_focused()
    assert client.status_of(orders) == "OUT_OF_SERVICE"


def test_every_view_fits_a_phone(page, client):
    long = "payments-7d9f8b6c5d_" * 8
    wide = register(client, instance(long.upper(), long, hostName=long, metadata={long: long, "version": long}))
    page.set_viewport_size({"width": 340, "height": 700})
    overhang = "Math.max(...[...document.querySelectorAll('html, .scroller')].map(e => e.scrollWidth - e.clientWidth))"
    rule = {"match": {"host": long}, "status": "OUT_OF_SERVICE", "reason": long}
    client.request("PUT", "/muster/v1/rules/wide?force=true", rule).expect(200)
    client.get(f"/eureka/for/{long[:60]}/apps", headers={"User-Agent": long}).expect(200)
    views = {"": "attention", route_of(wide): long, f"apps/{long}": long.upper(), "instances?q=pay": "Instances with"}
    views |= {"rules/wide": "wide", f"new-rule?host={long}": "New rule"}
    for route, title in (views | {name: name.title() for name in ("callers", "rules", "history", "cluster")}).items():
        visit(page, client, route)
        expect(page.locator("h1")).to_contain_text(title)
        assert page.evaluate(overhang) == 0, route


def test_colours_follow_the_system(browser, page, client):
    if browser.browser_type.name == "firefox":
        pytest.skip("Firefox ESR cannot be told to change its colour scheme")
    visit(page, client)
    for scheme, background in [("light", "rgb(245, 246, 249)"), ("dark", "rgb(14, 17, 23)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)


def test_ages_follow_the_clock_of_the_node(page, client):
    page.clock.set_system_time(time.time() + 86400)
    visit(page, client, route_of(register(client, instance())))
    expect(fact(page, "Registered")).to_have_text(re.compile(r"^(just now|\d+\ss ago)$"))
