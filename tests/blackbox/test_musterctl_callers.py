"""`callers` and `drain --until-safe`."""

import json

from harness.musterctl import Musterctl, Page, rows


def test_callers_are_listed_and_missing_nodes_are_named(lab):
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
