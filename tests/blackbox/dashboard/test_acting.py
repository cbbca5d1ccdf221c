"""Actions, logins, and whether the page's words about them are true."""

import re

import pytest
from playwright.sync_api import expect

from harness import eventually, instance
from harness.browser import checked_page

from .steps import IN_A_BROWSER, act, card, confirm, dialog_button, fact, names, register, route_of, row, visit

pytestmark = IN_A_BROWSER

WRITES = re.compile("/eureka/apps/")


@pytest.mark.core
def test_an_instance_is_drained_restored_and_removed(page, lab):
    first, second = lab.cluster(2, login=("ops", "secret"))
    client, health = first.client, "http://orders.test/health"
    orders = register(client, instance("ORDERS", "a/b c+d?e#f%2F", metadata={"version": "1.2"}, healthCheckUrl=health))
    visit(page, client, route_of(orders))
    expect(page.locator("#login")).to_have_text("Logged in as ops")
    expect(fact(page, "version")).to_have_text("1.2")
    expect(fact(page, "Health check").get_by_role("link")).to_have_attribute("href", health)

    page.get_by_role("button", name="Drain").click()
    warnings = re.compile(r"only instance of ORDERS.*may still send for about 65\ss")
    expect(page.get_by_role("dialog")).to_contain_text(warnings)
    dialog_button(page, "Cancel").click()
    assert client.status_of(orders) == "UP"
    act(page, "Drain", "a+b c")
    assert client.status_of(orders) == "OUT_OF_SERVICE"
    expect(page.locator(".steps dd")).to_have_text(["Up", "Out of service", "Out of service"])
    expect(fact(page, "Changed")).to_contain_text("by ops: a+b c")
    act(page, "Restore")
    assert client.status_of(orders) == "UP"
    act(page, "Remove")
    assert not client.lists(orders)

    expect(page.locator(".heading")).to_contain_text("Not registered")
    story = ["Removed by ops", "Restored by ops, now up", "Drained by ops", "Registered as up"]
    expect(card(page, "History").locator("strong")).to_have_text(story)
    visit(page, second.client, "history")
    expect(page.locator("td.change")).to_have_text(story)
    expect(page.locator("tbody")).not_to_contain_text("peer")


@pytest.mark.core
def test_a_double_click_confirms_nothing(page, client):
    orders = register(client, instance())
    visit(page, client, route_of(orders))
    page.get_by_role("button", name="Remove").dblclick()
    for name in ("Remove", "Cancel"):
        dialog_button(page, name).hover()
        dialog_button(page, name).dispatch_event("click", {"detail": 2})
        expect(dialog_button(page, "Remove")).to_be_enabled()
    assert client.lists(orders)

    # The two taps of a finger are two single clicks.
    takes_taps = """() => {
        document.querySelector('dialog').close();
        document.querySelector('main button.risky').click();
        const button = document.querySelector('dialog .solid'), {x, y} = button.getBoundingClientRect();
        return document.elementFromPoint(x + 20, y + 10) === button;
    }"""
    assert not page.evaluate(takes_taps)


def test_an_action_without_an_answer_may_have_been_applied(page, client):
    orders, held = register(client, instance()), []
    page.route(WRITES, lambda route: held.append(route))
    visit(page, client, route_of(orders))
    dialog = page.get_by_role("dialog")
    confirm(page, "Drain")
    for status, body in [(504, ""), (504, '{"error":"late"}'), (504, "<h1>Late</h1>"), (503, '{"error":"busy"}')]:
        eventually(lambda: page.title() and held)
        held.pop().fulfill(status=status, body=body)
        expect(dialog).to_contain_text(re.compile("it may have been applied.*It is now up"))
        dialog_button(page, "Drain").click()

    dialog_button(page, "Close").click()
    expect(dialog).to_contain_text("It was sent already")
    eventually(lambda: page.title() and held)
    held.pop().fulfill(status=504, body="")
    client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    expect(dialog).to_contain_text(re.compile("it may have been applied.*It is now out of service"))
    dialog_button(page, "Close").click()

    confirm(page, "Restore")
    dialog_button(page, "Cancel").click()
    expect(dialog).to_contain_text("It was sent already")
    dialog_button(page, "Close").click()
    eventually(lambda: page.title() and held)
    held.pop().continue_()
    expect(page.locator("#toast")).to_contain_text("Restored")


def test_an_action_that_is_refused_says_why(page, lab):
    client = lab.node("--muster.users.guest.password=pw", "--muster.users.guest.role=read", login=("ops", "pw")).client
    orders = register(client, instance())
    visit(page, client.using(login=("guest", "pw")), route_of(orders))
    expect(page.locator("#login")).to_contain_text("guest (read only)")
    confirm(page, "Drain")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Nothing was changed.*operate"))
    assert client.status_of(orders) == "UP"


def test_a_changed_password_asks_for_a_new_login(page, lab):
    users = "muster.users.ops: {{password: {}, role: admin}}\nmuster.anonymous-role: {}"
    node = lab.node(files={"application.yml": users.format("old", "none")})
    visit(page, node.client.using(login=("ops", "old")))
    expect(page.locator("#login")).to_contain_text("ops")
    node.write("application.yml", users.format("new", "none"))
    node.reload()
    expect(page.locator("#lost")).to_contain_text("Log in again")
    expect(page.locator("#connection")).to_have_text("Logged out")

    # Neither browser lets a test press Cancel in its prompt, after which it shows this reply.
    refusal = node.client.get("/", "text/html,application/xhtml+xml,*/*;q=0.8").expect(401)
    assert refusal.headers["Content-Type"].startswith("text/html")
    page.goto("about:blank")
    page.set_content(refusal.text)
    expect(page.get_by_role("heading")).to_have_text("Log in to Muster")


def test_a_reader_without_a_login_can_log_in(browser, lab):
    client = lab.node("--muster.anonymous-role=read", login=("ops", "pw")).client
    with checked_page(browser, http_credentials={"username": "ops", "password": "pw"}) as page:
        visit(page, client.using(login=None))
        page.get_by_role("button", name="Log in").click()
        expect(page.locator("#login")).to_have_text("Logged in as ops")


def test_restarts_and_groups_are_called_by_their_names(page, lab):
    node = lab.node("--muster.state-dir=state")
    client = node.client
    orders = register(client, instance("ORDERS", "orders-a", asgName="blue", lastDirtyTimestamp=1))
    register(client, orders | {"lastDirtyTimestamp": 2})
    client.request("PUT", "/eureka/asg/blue/status?value=DISABLED", b"").expect(200)
    visit(page, client, route_of(orders))
    expect(fact(page, "Last heartbeat")).to_contain_text("None since it registered")
    expect(card(page, "Status")).to_contain_text("Its auto-scaling group blue is disabled")
    story = ["Now out of service, following group blue", "Registered again as up", "Registered as up"]
    expect(card(page, "History").locator("strong")).to_have_text(story)

    node.restart()
    page.reload()
    expect(fact(page, "Last heartbeat")).to_contain_text("None since it was restored from disk")
    visit(page, client, "cluster")
    expect(card(page, "Guard")).to_contain_text("No heartbeat is late.")
    visit(page, client, "instances")
    expect(row(page, "orders-a")).to_contain_text(re.compile("by its group.*not since the restore"))
    client.heartbeat(orders).expect(200)
    names(page).click()
    expect(fact(page, "Last heartbeat")).to_have_text(re.compile(r"^(just now|\d+\ss ago)$"))


def test_the_guard_is_explained_and_released_on_all_nodes(page, lab):
    nodes = lab.cluster(2, "--muster.guard.min-late=2")
    client = nodes[0].client
    silent = register(client, instance("ORDERS", "orders-a", lease=3), instance("ORDERS", lease=3))
    visit(page, client, route_of(silent))
    expect(page.locator("#notices")).to_contain_text("The guard has paused eviction. 2 of 2 leases are late.")
    expect(fact(page, "Last heartbeat")).to_contain_text("Late")
    expect(fact(page, "Length")).to_contain_text("has run out")
    act(page, "Release")
    expect(page.locator("#toast")).to_have_text("Released the guard on all 2 nodes")
    expect(card(page, "History")).to_contain_text(re.compile(r"Evicted.*ended after \d+\ss without a heartbeat"))
    expect(page.locator("#notices")).to_be_empty()
    eventually(lambda: not any(node.client.instances() for node in nodes))
