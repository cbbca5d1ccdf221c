"""Pages from the listed origins may read, and nothing more."""

import pytest

from harness import instance, instance_path

OPS = "https://ops.example.test"
ALLOWED = "Access-Control-Allow-Origin"


def preflight(client, method, origin=OPS, path="/eureka/apps"):
    headers = {"Access-Control-Request-Method": method, "Access-Control-Request-Headers": "authorization"}
    return client.using(login=None).request("OPTIONS", path, headers={"Origin": origin, **headers}).headers


def test_no_origin_may_read_by_default(client):
    assert ALLOWED not in client.get("/eureka/apps", headers={"Origin": OPS}).headers
    assert ALLOWED not in preflight(client, "GET")


def test_a_listed_origin_may_read_with_a_login_and_may_not_write(lab):
    origins = "http://a.test:8080, HTTPS://Ops.example.test:443/"
    client = lab.node(f"--muster.cors.origins={origins}", login=("u", "p")).client
    orders = instance()
    client.register(orders).expect(204)

    asked = preflight(client, "GET")
    assert (asked[ALLOWED], asked["Access-Control-Allow-Headers"]) == (OPS, "authorization")
    for path in ("/eureka/apps", "/muster/v1/instances", "/muster/v1/watch"):
        headers = client.get(path, headers={"Origin": OPS}).expect(200).headers
        assert (headers[ALLOWED], headers["Access-Control-Allow-Credentials"]) == (OPS, "true")
    assert client.using(login=None).get("/eureka/apps", headers={"Origin": OPS}).expect(401).headers[ALLOWED] == OPS

    for other in (OPS + ".other.test", "http://ops.example.test", "http://a.test", "null"):
        headers = client.get("/eureka/apps", headers={"Origin": other}).headers
        assert ALLOWED not in headers
        assert "Origin" in headers.get_all("Vary")
    assert ALLOWED not in preflight(client, "DELETE", path=instance_path(orders))
    assert ALLOWED not in client.request("DELETE", instance_path(orders), headers={"Origin": OPS}).expect(403).headers
    assert client.lists(orders)


def test_any_origin_does_not_get_the_browsers_own_login(lab):
    headers = lab.node("--muster.cors.origins=*").client.get("/eureka/apps", headers={"Origin": OPS}).headers
    assert headers[ALLOWED] == "*"
    assert "Access-Control-Allow-Credentials" not in headers


@pytest.mark.parametrize("origin", ["ops.example.test", OPS + "/page", "https://*.example.test", "https://", "null"])
def test_what_no_browser_sends_as_an_origin_is_refused(lab, origin):
    result = lab.run("musterd", "--check-config", f"--muster.cors.origins={OPS},{origin}")
    assert result.returncode != 0
    assert "item 2 is neither * nor an origin" in result.stdout + result.stderr
