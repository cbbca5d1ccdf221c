"""Who polls, what each gets, and when a change has reached them all. tests/unit/callers_test.c has the timing rules."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, instance, throughout
from harness.polling import Poller

INTERVAL = 1
ALLOWANCE = 1
SCALED = (
    f"--eureka.client.registry-fetch-interval-seconds={INTERVAL}",
    f"--muster.callers.cache-allowance={ALLOWANCE}s",
)


def callers(node, query=""):
    return node.client.get_json(f"/muster/v1/callers{query}")["callers"]


def reach(node, document, wait="0s"):
    return node.client.get_json(f"/muster/v1/instances/{document['app']}/{document['instanceId']}/reach?wait={wait}")


def held(node):
    return node.client.metric("muster_callers_held")


def registered_everywhere(nodes, keep=lambda: None):
    """An instance, once no node is too young to know its callers."""
    orders = instance()

    def is_known():
        keep()
        nodes[0].client.register(orders).expect(204)
        eventually(lambda: all(node.client.lookup(orders) for node in nodes))
        return reach(nodes[0], orders)["reason"] is None

    eventually(is_known, interval=0.3)
    return orders


def test_any_node_shows_every_caller_with_its_name(lab):
    first, second = lab.cluster(2, login=("ann", "secret"))
    first.client.register(instance("BILLING", ipAddr="192.0.2.7")).expect(204)
    Poller(first.client, agent="by-address", cookies=False).settle()
    shop = Poller(second.client, "for/shop/only/orders/", agent="by-url").settle()
    second.client.get("/eureka/vips/stock", headers={"User-Agent": "by-vip"}).expect(200)
    second.client.request("HEAD", "/eureka/apps", headers={"User-Agent": "probe"}).expect(200)
    first.client.register(instance("ORDERS")).expect(204)
    eventually(lambda: len(second.client.get_json("/muster/v1/instances")["instances"]) == 2)

    for node in (first, second):
        found = {each["agent"]: each for each in callers(node)}
        assert {agent: (each["name"], each["only"], each["cookie"]) for agent, each in found.items()} == {
            "by-address": ("BILLING,ORDERS", None, False),
            "by-url": ("SHOP", "ORDERS+SHOP", True),
            "by-vip": ("ORDERS", "STOCK", False),
        }
        assert {(each["address"], each["user"]) for each in found.values()} == {("127.0.0.1", "ann")}
        assert found["by-url"]["node"] == second.client.get_json("/muster/v1/cluster")["node"]["id"]
        assert found["by-url"]["behind"] >= 1
    shop.poll()
    assert {each["agent"]: each["behind"] for each in callers(first, "?app=orders")} == {"by-address": 1, "by-url": 0}

    shop.client = first.client
    shop.poll()
    moved = [each["node"] for each in callers(second) if each["agent"] == "by-url"]
    assert moved == [first.client.get_json("/muster/v1/cluster")["node"]["id"]]
    second.kill()
    page = first.client.get_json("/muster/v1/callers")
    assert page["unreachable"] == [f"http://127.0.0.1:{second.port}/eureka/"]


def test_pages_of_callers_cover_all_nodes_once(lab):
    nodes = lab.cluster(2)
    agents = {f'agent-{number} <"ö">'.encode().decode("latin-1") for number in range(25)}
    for number, agent in enumerate(agents):
        Poller(nodes[number % 2].client, agent=agent).fetch()
    seen, after = [], ""
    while after is not None:
        page = nodes[0].client.get_json(f"/muster/v1/callers?limit=4&after={after}")
        seen += [each["agent"].encode().decode("latin-1") for each in page["callers"]]
        after = page["next"]
    assert sorted(seen) == sorted(agents)
    assert "after" in nodes[0].client.get("/muster/v1/callers?after=x").expect(400).text


def test_a_caller_with_a_cookie_gets_each_change_twice_and_others_as_ever(client):
    keeping, plain = Poller(client).settle(), Poller(client, cookies=False).settle()
    orders = instance()
    client.register(orders).expect(204)
    once = [orders["instanceId"]]
    assert [keeping.poll() for _ in range(4)] == [once, once, [], []]
    assert [plain.poll() for _ in range(4)] == [once] * 4

    good = keeping.cookie
    words = good.split(".")
    for bad in ("x", "1.2.3", good + "0", ".".join([*words[:2], "1", *words[3:]]), "f" * 300):
        keeping.cookie = bad
        assert keeping.poll() == once


def test_cookies_can_be_switched_off(lab):
    client = lab.node("--muster.callers.cookies=false").client
    assert client.get("/eureka/apps/delta").expect(200).headers["Set-Cookie"] is None


@pytest.mark.threaded
@pytest.mark.parametrize("segments", ["", "only/orders/"])
def test_a_copy_stays_right_through_lost_replies_fail_over_and_restarts(lab, segments):
    """Instances are replaced one for one, which the hash cannot see."""
    chance = random.Random(15)
    nodes = lab.cluster(2, "--muster.state-dir=state")
    fleet = [instance(app) for app in ("ORDERS", "BILLING") * 3]

    def wanted():
        return {each["instanceId"] for each in fleet if not segments or each["app"] == "ORDERS"}

    def agree():
        pages = (node.client.get_json("/muster/v1/instances")["instances"] for node in nodes)
        return all({each["id"] for each in page} == {each["instanceId"] for each in fleet} for page in pages)

    def replace_one():
        old = fleet.pop(chance.randrange(len(fleet)))
        fleet.append(instance(old["app"]))
        nodes[0].client.cancel(old).expect(200)
        nodes[0].client.register(fleet[-1]).expect(204)
        eventually(agree, interval=0.002)

    for document in fleet:
        nodes[0].client.register(document).expect(204)
    eventually(agree)
    caller = Poller(nodes[0].client, segments).fetch()
    sizes = []
    for step in range(120):
        replace_one()
        mishap = chance.choice(["unapplied", "lost", "fail-over", "new session", *[None] * 12])
        if step == 60:
            assert caller.poll() is not None
            nodes[1].restart()
            caller.client = nodes[1].client
        elif mishap in ("unapplied", "lost"):
            caller.get("apps/delta", keep_cookie=mishap == "unapplied")
            replace_one()
        elif mishap == "fail-over":
            caller.client = chance.choice(nodes).client
        elif mishap == "new session":
            caller.cookie = None
        sizes.append(len(caller.poll()))
        assert set(caller.copy) == wanted(), step
    assert sorted(sizes)[len(sizes) // 2] <= 6


def test_every_route_works_below_the_segments_and_a_malformed_one_is_explained(client):
    base = "/eureka/for/shop/only/ord*+stock/live/"
    documents = [instance("ORDERS"), instance("SHOP"), instance("OTHER", vipAddress="Stock"), instance("BILLING")]
    for document in documents:
        client.request("POST", f"{base}apps/{document['app']}", {"instance": document}).expect(204)
        client.request("PUT", f"{base}apps/{document['app']}/{document['instanceId']}", b"").expect(200)
    assert set(client.instances(path=f"{base}apps")) == {each["instanceId"] for each in documents[:3]}
    assert client.listing(f"{base}apps/delta")["apps__hashcode"] == "UP_3_"
    for bad in ("live/for/shop/apps", "only/a/for/b/apps", "only/a++b/apps", "for/apps/live/live/apps"):
        assert "[for/NAME/][only/A+B/][live/]" in client.get(f"/eureka/{bad}").expect(400).text


@pytest.mark.threaded
def test_a_live_delta_waits_for_a_change_in_its_scope(lab):
    first, second = lab.cluster(2, "--muster.callers.hold=10m")
    live = Poller(second.client, "only/orders/live/").fetch()
    orders, billing = instance("ORDERS"), instance("BILLING")
    with ThreadPoolExecutor() as pool:
        for write in (first.client.register, first.client.cancel):
            waiting = pool.submit(live.poll)
            eventually(lambda: held(second) == 1)
            first.client.register(billing).expect(204)
            first.client.heartbeat(billing).expect(200)
            throughout(lambda waiting=waiting: not waiting.done(), 0.3)
            write(orders)
            assert waiting.result(30) == [orders["instanceId"]]
        waiting = pool.submit(live.poll)
        eventually(lambda: held(second) == 1)
        second.stop()
        waiting.result(30)


def test_a_live_delta_is_answered_when_the_hold_ends_past_the_limit_and_without_a_cookie(lab):
    brief = lab.node("--muster.callers.hold=300ms")
    began = time.monotonic()
    assert Poller(brief.client, "live/").fetch().poll() == []
    assert time.monotonic() - began >= 0.3

    node = lab.node("--muster.callers.hold=10m", "--muster.limits.watchers=1")
    assert Poller(node.client, "live/", cookies=False).settle().copy == {}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Poller(node.client, "live/").fetch().poll)
        eventually(lambda: held(node) == 1)
        assert Poller(node.client, "live/").settle().copy == {}
        node.client.register(instance()).expect(204)
        assert len(waiting.result(30)) == 1


def test_a_live_caller_that_gives_up_is_answered_at_once_and_misses_nothing(lab):
    node = lab.node("--muster.callers.hold=10m")
    live = Poller(node.client.using(timeout=0.3), "live/").fetch()
    with pytest.raises(TimeoutError):
        live.poll()
    eventually(lambda: held(node) == 0)
    live.client = node.client
    assert live.poll() == []
    orders = instance()
    node.client.register(orders).expect(204)
    assert live.poll() == [orders["instanceId"]]


@pytest.mark.threaded
@pytest.mark.parametrize("leave", ["drain", "cancel"])
def test_reach_waits_for_a_caller_on_another_node_and_then_for_its_cache(lab, leave):
    first, second, third = nodes = lab.cluster(3, *SCALED)
    shop, other = Poller(second.client, "for/shop/").fetch(), Poller(third.client, "only/billing/").fetch()
    orders = registered_everywhere(nodes, lambda: (shop.poll(), other.poll()))
    shop.poll()
    (first.client.cancel(orders) if leave == "cancel" else first.client.set_override(orders, "OUT_OF_SERVICE")).expect(
        200
    )
    eventually(lambda: reach(first, orders)["reason"] is None)
    if leave == "cancel":
        other.poll()
    answer = reach(first, orders)
    assert not answer["safe"]
    assert answer["status"] == (None if leave == "cancel" else "OUT_OF_SERVICE")
    assert "SHOP" in [each["name"] for each in answer["waiting"]]
    assert answer["waitingCount"] == (2 if leave == "cancel" else 1)

    shop.client = third.client
    polled = time.time()
    shop.poll()
    answer = reach(first, orders, "30s")
    assert answer["safe"]
    assert (answer["waiting"], answer["reason"]) == ([], None)
    assert polled + ALLOWANCE <= answer["safeAt"] / 1000 <= time.time() + 0.01


def test_reach_waits_for_a_caller_that_knew_the_instance_by_another_vip(lab):
    node = lab.node(*SCALED)
    caller = Poller(node.client, "only/orders-v1/").fetch()
    orders = registered_everywhere([node], caller.poll)
    for vip in ("orders-v1", "orders-v2"):
        caller.poll()
        node.client.register(orders | {"vipAddress": vip}).expect(204)
    answer = reach(node, orders)
    assert (answer["safe"], answer["waitingCount"]) == (False, 1)


def test_a_cancel_does_not_wait_for_the_hold_of_a_caller_outside_its_scope(lab):
    node = lab.node(*SCALED, "--muster.callers.hold=10m")
    orders = registered_everywhere([node])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Poller(node.client, "only/billing/live/").fetch().poll)
        eventually(lambda: held(node) == 1)
        node.client.cancel(orders).expect(200)
        assert reach(node, orders, "20s")["safe"]
        node.client.register(instance("BILLING")).expect(204)
        waiting.result(30)


def test_reach_falls_back_to_the_worst_case_and_says_why(lab):
    first, second = nodes = lab.cluster(2, *SCALED)
    young = instance()
    first.client.register(young).expect(204)
    eventually(lambda: "started too recently" in reach(first, young)["reason"])
    orders = registered_everywhere(nodes)
    second.kill()
    drained = time.time()
    first.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    answer = reach(first, orders, "30s")
    assert answer["safe"]
    assert f"{second.port}/eureka/ cannot be asked" in answer["reason"]
    assert time.time() >= drained + INTERVAL + ALLOWANCE


def test_reach_doubts_when_the_table_is_full(lab):
    node = lab.node(*SCALED, "--muster.limits.callers=2")
    orders = registered_everywhere([node])
    for number in range(3):
        assert orders["instanceId"] in Poller(node.client, agent=str(number)).fetch().copy
    node.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    assert "muster.limits.callers" in reach(node, orders)["reason"]
    assert len(callers(node)) == 2


def test_reach_explains_an_unknown_instance_and_leaves_ids_that_end_like_it(client):
    assert "has no instance nobody" in client.get("/muster/v1/instances/ORDERS/nobody/reach").expect(404).text
    client.register(instance("ORDERS", "out/of/reach")).expect(204)
    assert client.get_json("/muster/v1/instances/ORDERS/out/of/reach")["id"] == "out/of/reach"
    assert client.get_json("/muster/v1/instances/orders/out/of/reach/reach")["status"] == "UP"
    assert "wait" in client.get("/muster/v1/instances/ORDERS/out%2Fof%2Freach/reach?wait=1d").expect(400).text


@pytest.mark.parametrize("segments", ["for/shop/live/", "v2/for/live/only/billing+stock/", "only/billing/live/"])
def test_musterctl_takes_a_callers_url_and_is_no_caller_itself(lab, segments):
    node = lab.node(*SCALED)
    orders = registered_everywhere([node])
    server = ("--server", node.service_url + segments)
    assert orders["instanceId"] in lab.run("musterctl", *server, "export").stdout
    assert callers(node) == []
    drained = lab.run("musterctl", *server, "drain", "ORDERS", orders["instanceId"], "--until-safe")
    assert drained.returncode == 0, drained.stderr
