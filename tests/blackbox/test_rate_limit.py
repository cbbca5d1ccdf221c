"""The limit on fetches. tests/unit/rate_limit_test.c holds its arithmetic."""

from harness import eventually, instance

PREFIX = "--eureka.server.rate-limiter-"
TIGHT = [f"{PREFIX}burst-size=2", f"{PREFIX}registry-fetch-average-rate=1", f"{PREFIX}full-fetch-average-rate=1"]
ENABLED = f"{PREFIX}enabled=true"


def statuses(client, path="/eureka/apps", name=None):
    return {client.get(path, headers={"DiscoveryIdentity-Name": name} if name else {}).status for _ in range(30)}


def test_nothing_is_limited_unless_that_is_switched_on(lab):
    assert statuses(lab.node(*TIGHT).client, name="script") == {200}


def test_only_fetches_by_unknown_clients_are_refused(lab):
    client = lab.node(*TIGHT, ENABLED, f"{PREFIX}privileged-clients=deployer, audit").client
    orders = instance("ORDERS", "one")
    client.register(orders).expect(204)
    for path in ("/eureka/apps", "/eureka/apps/delta", "/eureka/v2/apps/ORDERS"):
        assert 503 in statuses(client, path, "script")
    for path in ("/eureka/apps/ORDERS/one", "/eureka/vips/orders", "/actuator/health/readiness"):
        assert statuses(client, path, "script") == {200}
    for name in (None, "DefaultClient", "DefaultServer", "audit"):  # Spring's clients send no name
        assert statuses(client, name=name) == {200}
    client.heartbeat(orders).expect(200)

    named = {"DiscoveryIdentity-Name": "script"}
    refusal = eventually(lambda: client.get("/eureka/apps", headers=named).expect(503), interval=0)
    assert refusal.headers["Retry-After"] == "1"
    assert "rate-limiter" in refusal.text
    eventually(lambda: client.get("/eureka/apps", headers=named).expect(200))


def test_full_fetches_have_their_own_rate_and_standard_clients_can_be_limited(lab):
    flags = [f"{PREFIX}registry-fetch-average-rate=0", f"{PREFIX}throttle-standard-clients=true"]
    client = lab.node(*TIGHT, ENABLED, *flags).client
    assert 503 in statuses(client, name="DefaultClient")
    assert 503 in statuses(client)
    assert statuses(client, "/eureka/apps/delta", "DefaultClient") == {200}
