"""The dashboard in a real browser."""

import re
import subprocess
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness import eventually, instance, instance_path
from harness.browser import checked_page, chromium, other_site, stripping_proxy

pytestmark = [pytest.mark.external, pytest.mark.xdist_group("browser")]

MARKUP = "<img src=x onerror=alert(1)>\"'</td><script>alert(2)</script>"


# Not for the whole session: Playwright runs an event loop in this thread, beside which `lab.proxy` cannot start.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(str(tmp_path_factory.mktemp("browser"))) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with checked_page(browser) as page:
        yield page


def register(client, *documents):
    for document in documents:
        client.register(document).expect(204)
    return documents[0]


def route_of(document):
    return f"apps/{quote(document['app'], safe='')}/{quote(document['instanceId'], safe='')}"


def visit(page, client, route=""):
    page.goto(client.url(f"/#/{route}"))


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def names(page):
    return page.locator("tbody .name")


def row(page, name):
    return page.locator("tbody tr", has=page.get_by_text(name, exact=True))


def fact(page, name):
    return page.locator("dl > div", has=page.locator("dt").get_by_text(name, exact=True)).locator("dd").first


def dialog_button(page, name):
    return page.get_by_role("dialog").get_by_role("button", name=name)


def act(page, action):
    page.get_by_role("button", name=action).click()
    dialog_button(page, action).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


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
    expect(fact(page, "Instances up")).to_have_text("4 of 7")
    expect(page).to_have_title("(2) Overview · Muster")

    names(page).get_by_text("ALONE").focus()
    client.cancel(alone).expect(200)
    expect(names(page)).to_have_text(["ALONE", "ZONES", "ORDERS", "CARTS", "BILLING"])
    expect(row(page, "ALONE")).to_contain_text("Gone")
    expect(names(page).first).to_be_focused()
    expect(card(page, "Latest changes").locator("li").first).to_contain_text(re.compile("Cancelled.*alone-"))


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


def test_search_finds_id_host_and_metadata_and_has_a_url(page, client):
    register(client, instance("A", "first"), instance("B", "second", hostName="db7.test"))
    register(client, instance("C", "third", metadata={"team": "Zürich & co"}))
    visit(page, client)
    for text, found in [("FIRS", ["first"]), (" db7 ", ["second"]), ("nowhere", []), ("zürich &", ["third"])]:
        page.get_by_role("searchbox").fill(text)
        expect(page.locator("h1")).to_have_text(f"Instances with “{text.strip()}”")
        expect(names(page)).to_have_text(found)
    page.reload()
    expect(page.locator("mark")).to_have_text("team=Zürich & co")
    expect(page.get_by_role("searchbox")).to_have_value("zürich &")
    page.go_back()
    expect(names(page)).to_have_text(["A", "B", "C"])
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_long_lists_are_paged_and_filtered(page, client):
    register(client, *(instance("MANY", f"many-{n:03}", status="DOWN" if n == 101 else "UP") for n in range(102)))
    register(client, *(instance(f"SOME{n:03}") for n in range(100)))
    for route, rest in [("", ["SOME099"]), ("apps/many", ["many-100", "many-101"])]:
        visit(page, client, route)
        expect(names(page)).to_have_count(100)
        page.get_by_text("Next page").click()
        expect(names(page)).to_have_text(rest)
    page.get_by_role("link", name="Down 1").click()
    expect(names(page)).to_have_text(["many-101"])
    visit(page, client, "instances?app=some007")
    expect(names(page)).to_have_text([re.compile("some007", re.IGNORECASE)])
    for route, text in [("instances?status=odd", "Status: must be UP"), ("100%", "No such page")]:
        visit(page, client, route)
        expect(page.locator("main")).to_contain_text(text)


def test_an_instance_is_drained_restored_and_removed(page, lab):
    client = lab.node(login=("ops", "secret")).client
    health = "http://orders.test/health"
    orders = register(client, instance("ORDERS", "a/b c+d?e#f%2F", metadata={"version": "1.2"}, healthCheckUrl=health))
    visit(page, client, route_of(orders))
    expect(fact(page, "version")).to_have_text("1.2")
    expect(fact(page, "Health check").get_by_role("link")).to_have_attribute("href", health)
    expect(fact(page, "Last heartbeat")).to_have_text(re.compile(r"\d+\ss ago"))

    page.get_by_role("button", name="Drain").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("clients stop calling it.*only instance of ORDERS"))
    dialog_button(page, "Cancel").click()
    assert client.status_of(orders) == "UP"
    act(page, "Drain")
    assert client.status_of(orders) == "OUT_OF_SERVICE"
    expect(card(page, "Status").locator("dd")).to_have_text(["Up", "Out of service", "Out of service"])
    act(page, "Restore")
    assert client.status_of(orders) == "UP"
    act(page, "Remove")
    assert not client.lists(orders)

    expect(page.locator(".heading")).to_contain_text("Not registered")
    story = ["Cancelled", "Restored, now up", "Drained", "Registered as up"]
    expect(card(page, "History").locator("strong")).to_have_text(story)
    page.get_by_text("See all").click()
    expect(row(page, "Drained")).to_contain_text("by ops from 127.0.0.1")


def test_the_history_tells_of_rules_and_the_guard_with_their_reasons(page, client):
    rule = {"match": {"zone": "a"}, "status": "OUT_OF_SERVICE", "reason": MARKUP}
    client.request("PUT", "/muster/v1/rules/zone-a", rule).expect(200)
    client.request("POST", "/muster/v1/guard/release?reason=gone", b"").expect(204)
    visit(page, client)
    expect(card(page, "Latest changes").locator("strong")).to_have_text(["Guard released", "Rule set"])
    visit(page, client, "history")
    expect(row(page, "zone-a")).to_contain_text(f"from 127.0.0.1: {MARKUP}")
    expect(row(page, "Guard released")).to_contain_text("from 127.0.0.1: gone")


def test_an_action_that_is_refused_says_why(page, lab):
    client = lab.node("--muster.users.guest.password=pw", "--muster.users.guest.role=read", login=("ops", "pw")).client
    orders = register(client, instance())
    visit(page, client.using(login=("guest", "pw")), route_of(orders))
    page.get_by_role("button", name="Drain").click()
    dialog_button(page, "Drain").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Nothing was changed.*operate"))
    assert client.status_of(orders) == "UP"


def test_the_guard_is_explained_and_released(page, lab):
    client = lab.node("--muster.guard.min-late=2").client
    silent = register(client, instance("ORDERS", "orders-a", lease=3), instance("ORDERS", lease=3))
    visit(page, client, route_of(silent))
    expect(page.locator("#notices")).to_contain_text("The guard has paused eviction. 2 of 2 leases are late.")
    expect(fact(page, "Last heartbeat")).to_contain_text("Late")
    expect(fact(page, "Length")).to_contain_text("has run out")
    act(page, "Release")
    expect(card(page, "History")).to_contain_text(re.compile(r"Evicted.*lease ended \d+\ss after its last heartbeat"))
    expect(page.locator("#notices")).to_be_empty()
    assert not client.instances()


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
    expect(peer.nth(1)).to_have_text("Down")
    expect(peer.last).to_contain_text(str(second.port))
    expect(card(page, "Instances").locator(".key")).to_have_text(["2 registered", "1 up"])
    chart = card(page, "Renewals").get_by_role("img")
    expect(chart).to_have_attribute("aria-label", re.compile("and [1-9]"))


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


def test_it_works_under_a_context_path_behind_a_stripping_proxy(page, lab):
    node = lab.node("--eureka.dashboard.path=/ops/board", context_path="/registry")
    orders = register(node.client, instance())
    front = f"http://front.test:{stripping_proxy(lab, node, '/tools')}"
    page.goto(f"{front}/tools/registry/ops/board#/{route_of(orders)}")
    act(page, "Drain")
    assert node.client.status_of(orders) == "OUT_OF_SERVICE"
    node.stop()
    expect(page.get_by_role("alert")).to_contain_text("HTTP 502")


def test_a_proxy_may_strip_the_whole_path(page, lab, node):
    front = f"http://front.test:{stripping_proxy(lab, node, '/tools')}"
    page.goto(f"{front}/tools")
    expect(card(page, "With a Eureka client")).to_contain_text(f"defaultZone: {front}/tools/eureka/")


def test_markup_and_script_urls_stay_text(page, lab):
    client = lab.node(f"--eureka.environment={MARKUP}").client
    links = {"homePageUrl": "javascript:alert(1)//http://", "statusPageUrl": " JavaScript:alert(1)"}
    metadata = {"zone": MARKUP, "version": MARKUP, "__proto__": "javascript:alert(1)"}
    odd = instance("<B>APP", MARKUP, hostName=MARKUP, vipAddress=MARKUP, metadata=metadata, **links)
    register(client, odd)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    views = ["", "apps/%3CB%3EAPP", "history", f"instances?q={quote(MARKUP)}", route_of(odd)]
    for route, title in zip(views, ["Overview", "<B>APP", "History", "Instances with", MARKUP], strict=True):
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
        expected = {"connect-src", "img-src", "require-trusted-types-for", "script-src-elem"}
        eventually(lambda: set(page.evaluate("stopped")) >= expected)
        assert page.evaluate("window.ran") is None


# A browser names the asking site in one way to loopback and HTTPS, and in another to plain HTTP elsewhere.
@pytest.mark.parametrize("host", ["127.0.0.1", "registry.test"])
def test_another_site_can_neither_act_nor_read_nor_frame(browser, lab, client, host):
    orders = register(client, instance())
    registry = f"http://{host}:{client.port}"
    release = f"{registry}/muster/v1/guard/release"
    attempt = "([url, options]) => fetch(url, options).then(reply => reply.type, () => 'blocked')"
    with browser.new_page() as page:
        page.goto(f"http://{host}:{other_site(lab)}/")
        path = instance_path(orders)
        for method, suffix in [("GET", ""), ("PUT", "/status?value=DOWN"), ("DELETE", "")]:
            assert page.evaluate(attempt, [registry + path + suffix, {"method": method}]) == "blocked"
        assert client.status_of(orders) == "UP"

        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.set_content(f"<iframe src='{registry}/'></iframe>")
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
    for _ in ["All", "Up", "orders-a", "ORDERS", "Drain"]:
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(dialog_button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Restore orders-a")).to_be_focused()
    assert client.status_of(orders) == "OUT_OF_SERVICE"


def test_every_view_fits_a_phone_in_light_and_dark(page, client):
    long = "payments-7d9f8b6c5d_" * 8
    wide = register(client, instance(long.upper(), long, hostName=long, metadata={long: long, "version": long}))
    page.set_viewport_size({"width": 340, "height": 700})
    overhang = "Math.max(...[...document.querySelectorAll('html, .scroller')].map(e => e.scrollWidth - e.clientWidth))"
    views = {"": "Overview", route_of(wide): long, f"apps/{long}": long.upper(), "instances?q=pay": "Instances with"}
    for route, title in (views | {"history": "History", "cluster": "Cluster"}).items():
        visit(page, client, route)
        expect(page.locator("h1")).to_contain_text(title)
        assert page.evaluate(overhang) == 0, route
    for scheme, background in [("light", "rgb(245, 246, 249)"), ("dark", "rgb(14, 17, 23)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)


def test_ages_follow_the_clock_of_the_node(page, client):
    page.clock.set_system_time(time.time() + 86400)
    visit(page, client, route_of(register(client, instance())))
    expect(fact(page, "Registered")).to_have_text(re.compile(r"^(just now|\d+\ss ago)$"))
