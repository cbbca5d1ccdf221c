"""How musterctl reaches a registry: URLs, fail-over, logins and TLS."""

import pytest

from harness import instance
from harness.cache import run_tool
from harness.certificates import STORE_PASSWORD
from harness.musterctl import Musterctl, Page, rows, vacant_url

PASSWORD = "p@ss:/ wörd%41,"
EMPTY = {"apps": []}


def test_service_urls_are_taken_as_clients_and_people_write_them(lab):
    plain, nested = lab.node(), lab.node(context_path="/registry")
    urls = [plain.client.url(path) for path in ("", "/", "/eureka", "/eureka/v2/")] + [f" {nested.service_url}, \r"]
    for url in urls:
        assert Musterctl(lab).json("--server", url, "apps") == EMPTY
        assert Musterctl(lab, url).json("export")["applications"]["application"] == []
    assert "usually ends in /eureka/" in Musterctl(lab, nested.client.url("/")).refusal("export")


def test_servers_that_fail_are_named_and_passed_over(lab, node):
    node.client.register(instance("ORDERS")).expect(204)
    dead, silent = vacant_url(lab), lab.proxy(node)
    starting = lab.node(start=False, peers=[dead])
    starting.flags.append("--muster.startup.max-wait=10m")
    starting.start(ready=False)
    result = Musterctl(lab, dead, starting, node).run("apps")
    assert rows(result.stdout)[0]["APP"] == "ORDERS"
    assert f"cannot reach {dead}" in result.stderr
    assert f"{starting.service_url} answered 503: this node is starting" in result.stderr
    assert "name another with --server" in Musterctl(lab, dead).refusal("apps")
    silent.blackhole()
    complaint = Musterctl(lab, silent, dead).refusal("apps", "--request-timeout", "300ms")
    assert "no answer within 300 ms); --request-timeout" in complaint
    assert f"cannot reach {dead}" in complaint


def test_a_page_that_is_no_registry_is_never_a_result(lab):
    page = Page(lab, body=b"<html>Sign in</html>")
    ctl = Musterctl(lab, page.url)
    assert "does not answer as a Muster node" in ctl.refusal("apps")
    assert "not a Eureka listing" in ctl.refusal("export")
    page.body = b"{}"
    for command in [["apps"], ["peers"], ["guard"], ["watch"], ["wait", "orders", "--up", "0"]]:
        assert "does not answer as a Muster node" in ctl.refusal(*command)
    page.status = 302
    assert "redirects are not followed" in ctl.refusal("apps")


def test_logins_come_from_the_url_a_file_or_the_environment(lab):
    reader = ["--muster.users.viewer.password=look", "--muster.users.viewer.role=read"]
    node = lab.node(*reader, login=("admin", PASSWORD))
    url = node.client.using(login=None).url("/eureka/")
    ctl = Musterctl(lab, url)
    assert Musterctl(lab, node).json("apps") == EMPTY
    assert Musterctl(lab, url, env={"MUSTER_USER": "admin", "MUSTER_PASSWORD": PASSWORD}).json("apps") == EMPTY
    file = lab.directory / "password"
    for content in [PASSWORD, f"\ufeff{PASSWORD}\r\n"]:
        file.write_bytes(content.encode())
        assert ctl.json("-u", "admin", "--password-file", file, "apps") == EMPTY
    file.write_bytes(PASSWORD.encode("utf-16"))
    assert "save it as UTF-8" in ctl.refusal("-u", "admin", "--password-file", file, "apps", status=2)
    file.write_text("secret \n")
    assert "ends in a space" in ctl.refusal("-u", "admin", "--password-file", file, "apps")

    assert "log in with --user" in ctl.refusal("apps")
    wrong = Musterctl(lab, node.client.using(login=("admin", "guess")).url("/eureka/")).refusal("wait", "orders")
    assert "check the user's name and password" in wrong
    assert "guess" not in wrong
    viewer = Musterctl(lab, url, env={"MUSTER_USER": "viewer", "MUSTER_PASSWORD": "look"})
    assert "whose role allows this" in viewer.refusal("drain", "orders", "orders-1")
    assert "whose role allows this" in viewer.refusal("announce", "--app", "a", "--port", "80", "--ip", "127.0.0.1")


@pytest.fixture
def identity(lab):
    return lab.authority().issue(names="IP:127.0.0.1")


def test_tls_trusts_only_the_named_authority(lab, identity):
    node = lab.node(tls=identity)
    ctl = Musterctl(lab, node)
    assert ctl.json("--cacert", identity.authority.certificate, "apps") == EMPTY
    store, password = lab.directory / "trust.p12", lab.directory / "password"
    password.write_text(f"{STORE_PASSWORD}\n")
    export = ["openssl", "pkcs12", "-export", "-nokeys", "-in", identity.authority.certificate]
    run_tool(*export, "-passout", f"file:{password}", "-out", store)
    assert ctl.json("--trust-store", store, "--trust-password-file", password, "apps") == EMPTY
    assert "--cacert names the authority" in ctl.refusal("apps")
    assert "--cacert names the authority" in ctl.refusal("--cacert", lab.authority().certificate, "apps")
    by_name = Musterctl(lab, node.service_url.replace("127.0.0.1", "localhost"))
    assert "a name that its certificate holds" in by_name.refusal("--cacert", identity.authority.certificate, "apps")
    assert "begin its URL with https://" in Musterctl(lab, node.service_url.replace("https", "http")).refusal("apps")


def test_mutual_tls_takes_pem_or_a_key_store(lab, identity):
    node = lab.node("--server.ssl.client-auth=need", tls=identity, start=False)
    operator = identity.authority.issue("operator")
    node.client = node.client.using(tls=identity.authority.context(operator))
    node.start()
    trusting = {"MUSTER_CACERT": str(identity.authority.certificate)}
    ctl = Musterctl(lab, node, env=trusting)
    assert "give --cert and --key" in ctl.refusal("apps")
    assert ctl.json("--cert", operator.certificate, "--key", operator.key, "apps") == EMPTY
    assert "wrong password" in ctl.refusal("--key-store", operator.key_store, "apps", status=2)
    with_password = Musterctl(lab, node, env=trusting | {"MUSTER_KEY_PASSWORD": STORE_PASSWORD})
    assert with_password.json("--key-store", operator.key_store, "apps") == EMPTY


def test_a_login_made_over_tls_is_not_sent_to_a_plain_peer(lab, identity):
    login = ("admin", "secret")
    plain = lab.node(login=login)
    secure = lab.node(login=login, tls=identity, peers=[plain.service_url])
    secure.client.register(instance("ORDERS", "orders-1")).expect(204)
    drain = ["--cacert", identity.authority.certificate, "drain", "orders", "orders-1"]
    assert "answered 401" in Musterctl(lab, secure).refusal(*drain)
    assert len(Musterctl(lab, secure, plain).json(*drain)["confirmed"]) == 2
