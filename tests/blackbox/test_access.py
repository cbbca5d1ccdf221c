"""Logins, roles, the limits on a user's writes, and their reload."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, instance, instance_path
from harness.guarding import HASH, HASHED_PASSWORD, logged_in, peer_error, reload, user_flags

ADMIN = ("boss", "boss-word")
REPLICATED = {"x-netflix-discovery-replication": "true"}

# Written from the manual, not from the route table. A route that is not named here must be a GET that needs `read`.
RIGHTS = {
    "open": r"GET /(actuator/health(/liveness|/readiness)?|livez|readyz)",
    "write": r"POST /eureka/apps/{app}|(PUT|DELETE) /eureka/apps/{app}/{id}",
    "operate": r"(PUT|DELETE) /eureka/apps/{app}/{id}/(status|metadata)|PUT /eureka/asg/{name}/status"
    r"|(PUT|DELETE) /muster/v1/rules/{rule}|POST /muster/v1/guard/release",
    "peer": r"\w+ /eureka/peerreplication/.*",
    "read": r"GET .*|POST /v3/discovery:\w+",
}
ROLES = {
    "read": {"open", "read"},
    "write": {"open", "read", "write"},
    "operate": {"open", "read", "write", "operate"},
    "peer": {"open", "read", "write", "peer"},
    "admin": set(RIGHTS),
}
EVERY_ROLE = [flag for role in ROLES for flag in user_flags(role, role)]
PROBES = "--management.endpoint.health.probes.add-additional-paths=true"
CONSUMERS = ("--muster.consul.enabled=true", "--muster.envoy.enabled=true")


def routes(client):
    """The method, a path and the expected right of every route."""
    found = []
    for template, operations in client.get_json("/muster/v1/openapi.json")["paths"].items():
        for method in operations.keys() - {"parameters"}:
            name = f"{method.upper()} {template}"
            rights = [right for right, pattern in RIGHTS.items() if re.fullmatch(pattern, name)]
            assert rights, f"{name} changes something, so RIGHTS must name it"
            assert operations[method]["x-muster-right"] == rights[0], name
            found.append((method.upper(), re.sub(r"{\w+}", "x", template), rights[0]))
    assert {right for _, _, right in found} == set(RIGHTS)
    return found


def walk(client, table, granted, refusal):
    at_root = client.using(context_path="")
    for method, path, right in table:
        sender = at_root if path.startswith(("/v1/", "/v3/")) else client
        for spelling in {path, path.replace("/eureka/", "/eureka/v2/")}:
            for verb in ("GET", "HEAD") if method == "GET" else (method,):
                status = sender.request(verb, spelling, headers=REPLICATED).status
                allowed = set(range(200, 500)) - {401, 403, 405} if right in granted else {refusal}
                assert status in allowed, (client.login, verb, spelling)
    at_root.close()


@pytest.mark.parametrize("context_path", ["", "/registry"])
def test_every_route_asks_every_role_for_its_right(lab, context_path):
    node = lab.node(*EVERY_ROLE, PROBES, *CONSUMERS, login=ADMIN, context_path=context_path)
    table = routes(node.client)
    walk(node.client, table, ROLES["admin"], None)
    for role, granted in ROLES.items():
        walk(logged_in(node, role), table, granted, 403)
    for login in (None, ("admin", "wrong"), ("nobody", "admin-word"), ("admin", "")):
        walk(node.client.using(login=login), table, {"open"}, 401)


def test_the_anonymous_role_is_for_requests_without_credentials_only(lab):
    node = lab.node("--muster.anonymous-role=write", PROBES, *CONSUMERS, login=ADMIN)
    table = routes(node.client)
    walk(node.client.using(login=None), table, ROLES["write"], 401)
    walk(node.client.using(login=("boss", "wrong")), table, {"open"}, 401)


@pytest.mark.parametrize("prefix", ["spring.security", "security"])
def test_a_user_and_password_in_an_existing_file_are_all_the_setup(lab, prefix):
    node = lab.node(files={"application.yml": f"{prefix}:\n  user:\n    name: eureka\n    password: 'pä:ss w@rd'\n"})
    orders, client = instance(), node.client.using(login=("eureka", "pä:ss w@rd"))
    assert node.client.register(orders).expect(401).headers["WWW-Authenticate"].startswith("Basic realm=")
    assert client.heartbeat(orders).expect(404).raw == b""
    client.register(orders).expect(204)
    client.heartbeat(orders).expect(200)
    client.cancel(orders).expect(200)
    node.wait_for_log(rf"{orders['instanceId']} was cancelled .* from 127\.0\.0\.1 as eureka")


def test_a_page_from_another_site_cannot_use_a_browsers_login(lab):
    client, orders = lab.node(login=ADMIN).client, instance()
    client.register(orders).expect(204)
    for headers in ({"Origin": "https://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        client.request("DELETE", instance_path(orders), headers=headers).expect(403)
    own = {"Origin": f"http://{client.host}:{client.port}"}
    client.request("DELETE", instance_path(orders), headers=own).expect(200)


def test_no_spelling_of_a_path_borrows_a_weaker_right(lab):
    node = lab.node(*EVERY_ROLE, login=ADMIN)
    orders = instance("ORDERS", "one")
    node.client.register(orders).expect(204)
    for path in ("/actuator/health/../../eureka/apps", "/actuator/health/%2e%2e/info", "/actuator/health;/../info"):
        node.client.using(login=None).get(path).expect(404)
    for path in ("//eureka//apps/", "/eureka/%61pps", "/eureka/v2x/apps", "http://registry.test/eureka/apps"):
        node.client.using(login=None).get(path).expect(401)
    for ending in ("status/", "%73tatus", "/status", "x/../status", "status;x", "status%2F", "status/."):
        reply = logged_in(node, "write").request("PUT", f"/eureka/apps/ORDERS/one/{ending}?value=DOWN", b"")
        assert reply.status in (403, 404), ending
    assert node.client.status_of(orders) == "UP"


def test_the_replication_header_makes_no_peer_of_a_client(lab):
    node = lab.node(*EVERY_ROLE)
    for name, source in (("write", "from"), ("peer", "through the peer at")):
        body = {"instance": instance()}
        logged_in(node, name).request("POST", "/eureka/apps/ORDERS", body, REPLICATED).expect(204)
        node.wait_for_log(rf"registered \(UP\) {source} 127\.0\.0\.1 as {name}")


def test_a_write_outside_a_users_applications_or_networks_changes_nothing(lab):
    node = lab.node(
        *user_flags("team", "admin", apps="orders-*,cart", networks="192.0.2.0/24,127.0.0.0/8"),
        *user_flags("remote", "admin", networks="192.0.2.0/24,::1"),
        login=ADMIN,
    )
    team, remote = logged_in(node, "team"), logged_in(node, "remote")
    billing, own = instance("BILLING", "b"), instance("ORDERS-EU", "o")
    node.client.register(billing).expect(204)
    team.register(own).expect(204)
    team.set_override(own, "OUT_OF_SERVICE").expect(200)
    before = node.client.instances()

    for client, victim in ((team, billing), (remote, own)):
        client.register({**victim, "ipAddr": "192.0.2.66"}).expect(403)
        client.heartbeat(victim).expect(403)
        client.set_override(victim, "DOWN").expect(403)
        client.delete_override(victim).expect(403)
        client.set_metadata(victim, {"a": "b"}).expect(403)
        client.request("DELETE", instance_path(victim), headers={"X-Forwarded-For": "192.0.2.1"}).expect(403)
        client.request("PUT", "/eureka/asg/any/status?value=DISABLED", b"").expect(403)
        client.request("POST", "/muster/v1/guard/release", b"").expect(403)
        assert client.lists(victim)

    # Nor does the body get to name another application than the path.
    team.request("POST", "/eureka/apps/CART", {"instance": billing}).expect(400)
    items = [
        {"action": "Cancel", "appName": "billing", "id": "b"},
        {"action": "Register", "appName": "CART", "id": "b", "instanceInfo": {**billing, "ipAddr": "192.0.2.66"}},
    ]
    reply = team.request("POST", "/eureka/peerreplication/batch/", {"replicationList": items}).expect(200)
    assert [item["statusCode"] for item in reply.json()["responseList"]] == [403, 400]
    assert node.client.instances() == before


def test_passwords_come_plain_hashed_or_from_a_file_as_any_editor_saves_it(lab):
    files = {"bare": "se cret", "unix": "se cret\n", "notepad": "\ufeffse cret\r\n\r\n", "hash": f"{HASH}\n"}
    given = {"braces": "{noop}{se}cret", "htpasswd": HASH.replace("$2a$", "$2y$")}
    typed = dict.fromkeys(files, "se cret") | {
        "hash": HASHED_PASSWORD,
        "htpasswd": HASHED_PASSWORD,
        "braces": "{se}cret",
    }
    node = lab.node(
        *(f"--muster.users.{name}.role=read" for name in typed),
        *(f"--muster.users.{name}.password-file={name}" for name in files),
        *(f"--muster.users.{name}.password={text}" for name, text in given.items()),
        files=files,
    )
    for name, password in typed.items():
        for wrong in (password[:-1], password + " ", HASH):
            node.client.using(login=(name, wrong)).get("/eureka/apps").expect(401)
        node.client.using(login=(name, password)).get("/eureka/apps").expect(200)


@pytest.mark.release
def test_a_hash_is_computed_once_for_heartbeats_and_guesses_alike(lab):
    node = lab.node(*user_flags("fleet", "write", password=HASH), *user_flags("rare", "read", password=HASH))
    fleet, orders = node.client.using(login=("fleet", HASHED_PASSWORD)), instance()

    def cost(work):
        before = node.cpu_seconds()
        work()
        return node.cpu_seconds() - before

    def guess(name, count):
        for number in range(count):
            node.client.using(login=(name, f"guess-{number}")).get("/eureka/apps").expect(401)

    ten_hashes = cost(lambda: guess("rare", 10))
    fleet.register(orders).expect(204)
    assert cost(lambda: [fleet.heartbeat(orders).expect(200) for _ in range(200)]) < ten_hashes
    assert cost(lambda: guess("fleet", 200)) < ten_hashes

    # While guesses at a password that is not yet known queue for their hashes, heartbeats pass them.
    with ThreadPoolExecutor(20) as pool:
        clients = [node.client.using(login=("rare", f"other-{number}")) for number in range(20)]
        guesses = [pool.submit(client.get, "/eureka/apps") for client in clients]
        eventually(lambda: any(each.done() for each in guesses), interval=0.001)
        fleet.heartbeat(orders).expect(200)
        assert not all(each.done() for each in guesses)
    assert {each.result().status for each in guesses} == {401}


def users_file(**roles):
    return "muster.users:\n" + "".join(
        f"  {name}: {{role: {role}, password: {name}-word}}\n" for name, role in roles.items()
    )


@pytest.mark.threaded
def test_users_reload_under_open_connections_and_a_bad_file_keeps_the_old_ones(lab):
    node = lab.node(files={"application.yml": users_file(ann="write", bob="write", steady="read")})
    ann, bob, eve, steady = (logged_in(node, name) for name in ("ann", "bob", "eve", "steady"))

    def statuses():
        return [client.register(instance()).status for client in (ann, bob, eve, node.client)]

    assert statuses() == [204, 204, 401, 401]
    node.write("application.yml", users_file(ann="read", eve="write", steady="read"))
    with ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(lambda: {reload(node) for _ in range(5)})
        while not reloads.done():
            steady.get("/eureka/apps").expect(200)
    assert reloads.result() == {"reloaded the settings"}
    assert statuses() == [403, 401, 204, 401]

    for text, cause in {
        "": "no user is left",
        "muster.users: {bob: [": "application.yml",
        users_file(bob="king"): "role",
        "muster.users.bob: {role: admin, password-file: absent}": "absent",
        "muster.users.bob: {role: admin, password: '{bcrypt}short'}": "not a hash",
    }.items():
        node.write("application.yml", text)
        assert re.match(f"the reload failed.*{cause}", reload(node))
        assert statuses() == [403, 401, 204, 401]


def test_a_password_file_is_read_again_on_reload(lab):
    node = lab.node("--muster.users.ann.role=read", "--muster.users.ann.password-file=word", files={"word": "old"})
    node.write("word", "new")
    reload(node)
    node.client.using(login=("ann", "old")).get("/eureka/apps").expect(401)
    node.client.using(login=("ann", "new")).get("/eureka/apps").expect(200)


def test_peers_log_in_with_the_escaped_password_in_their_url(lab):
    password, orders = "p@ss/w:rd#%", instance()
    guarded = lab.node(*user_flags("link", "peer", password=password), *user_flags("app", "write"), login=ADMIN)
    for login, status in ((None, "401"), (("link", "wrong"), "401"), (("app", "app-word"), "403")):
        refused = lab.node(peers=[guarded.client.using(login=login).url("/eureka/")], start=False)
        refused.start(ready=False)
        assert re.search(f"{status}.*role peer", peer_error(refused))
    admitted = lab.node(peers=[guarded.client.using(login=("link", password)).url("/eureka/")])
    admitted.client.register(orders).expect(204)
    eventually(lambda: guarded.client.lists(orders))
