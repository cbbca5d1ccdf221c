"""`callers` and `drain --until-safe`."""

import json
import time

from harness import eventually, instance
from harness.musterctl import Musterctl, Page, rows
from harness.polling import Poller

ORDERS = instance("ORDERS", "orders-1")
UNTIL_SAFE = ["drain", "orders", "orders-1", "--until-safe"]
ALLOWANCE = 2
QUICK = [f"--muster.callers.cache-allowance={ALLOWANCE}s", "--eureka.client.registry-fetch-interval-seconds=1"]


def test_callers_escapes_names_and_tells_of_nodes_that_could_not_be_asked(lab):
    caller = {"name": "shop\x1b", "address": "10.0.0.1", "live": True, "intervalMs": 30000}
    page = Page(lab, body=json.dumps({"callers": [caller], "unreachable": ["http://b/eureka/"]}).encode())
    ctl = Musterctl(lab, page.url)
    result = ctl.run("callers", "a b")
    assert page.requests == ["/muster/v1/callers?app=a%20b&limit=1000"]
    shown = {title: text for title, text in rows(result.stdout)[0].items() if text != "-"}
    assert shown == {"CALLER": "shop\\u001b", "ADDRESS": "10.0.0.1", "LIVE": "yes", "EVERY": "30s"}
    assert "the callers of http://b/eureka/ are missing" in result.stderr
    assert ctl.json("callers") == {"callers": [caller], "unreachable": ["http://b/eureka/"]}

    page.status = 404
    assert "does not track callers" in ctl.refusal("callers")


def start_drain(node, ctl, *options):
    """Starts the command, and returns once it waits for callers."""
    node.client.register(ORDERS).expect(204)
    drain = ctl.spawn(*UNTIL_SAFE, *options)
    drain.wait_for_log("waiting for")
    return drain


def test_callers_lists_those_of_every_node(lab):
    first, second = lab.cluster(2)
    first.client.register(ORDERS).expect(204)
    Poller(first.client, "for/shop/").settle()
    Poller(second.client, "for/mail/only/billing/").settle()
    ctl = Musterctl(lab, first)

    def shown(*app):
        return {(row["CALLER"].lower(), row["ONLY"].lower()) for row in rows(ctl("callers", *app))}

    assert shown() == {("shop", "-"), ("mail", "billing+mail")}
    assert shown("orders") == {("shop", "-")}
    assert {row["PROTOCOL"] for row in rows(ctl("callers"))} == {"eureka"}


def test_until_safe_outlasts_the_cache_of_a_caller(lab):
    node = lab.node(*QUICK)
    shop = Poller(node.client, "for/shop/").settle()
    drain = start_drain(node, Musterctl(lab, node), "--json")
    fetched_at = time.monotonic()
    eventually(lambda: shop.poll() is not None and not drain.running, interval=0.2)
    assert drain.wait_for_exit() == 0
    assert time.monotonic() - fetched_at > ALLOWANCE
    assert json.loads(drain.log().splitlines()[-1])["safe"] is True


def test_a_time_out_names_the_callers_and_a_log_is_not_flooded(lab, node):
    node.client.register(ORDERS).expect(204)
    names = ["a", "b", "c", "d"]
    for name in names:
        Poller(node.client, f"for/{name}/").settle()
    result = Musterctl(lab, node).run(*UNTIL_SAFE, "--timeout", "2500ms", status=1)
    assert result.stdout == "Drained orders-1 of ORDERS on 1 of 1 node; it is OUT_OF_SERVICE.\n"
    warning, waiting, *named, verdict = result.stderr.lower().splitlines()
    assert "last up instance" in warning
    assert waiting.startswith("musterctl: waiting for 4 callers: ")
    assert sorted(named) == [f"musterctl: {name} at 127.0.0.1 may still pick it" for name in names]
    assert "not known to be safe to stop: after 2s, still waiting for 4 callers" in verdict
    assert node.client.status_of(ORDERS) == "OUT_OF_SERVICE"


def test_a_terminal_shows_who_is_awaited_and_the_longer_time_out(lab):
    node = lab.node(*QUICK)
    node.client.register(ORDERS).expect(204)
    Poller(node.client, "for/shop/").settle()
    shown = Musterctl(lab, node).on_terminal(*UNTIL_SAFE)
    assert "s of 3m] waiting for 1 caller: shop at 127.0.0.1" in shown.lower()
    assert shown.endswith("\rIt is safe to stop: no known caller can still pick it.\r\n")


def test_a_restore_during_the_wait_fails_it(lab, node):
    drain = start_drain(node, Musterctl(lab, node))
    node.client.delete_override(ORDERS).expect(200)
    assert drain.wait_for_exit() == 1
    assert "it is UP again" in drain.log()


def test_the_wait_goes_on_at_another_node_when_its_own_goes_away(lab):
    first, second = lab.cluster(2, *QUICK)
    drain = start_drain(first, Musterctl(lab, first, second))
    first.kill()
    assert drain.wait_for_exit() == 0
    assert "It is safe to stop" in drain.log()


def test_a_node_that_missed_the_drain_cannot_call_it_safe(lab):
    first, apart = lab.node(), lab.node("--muster.callers.cache-allowance=0ms", QUICK[1])
    apart.client.register(ORDERS).expect(204)
    eventually(lambda: apart.client.get_json("/muster/v1/instances/ORDERS/orders-1/reach")["safe"])
    link = lab.proxy(apart)
    link.cut()
    drain = start_drain(first, Musterctl(lab, first, link), "--timeout", "3s")
    link.heal()
    first.kill()
    assert drain.wait_for_exit() == 1
