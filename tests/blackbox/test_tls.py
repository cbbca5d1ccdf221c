"""HTTPS for clients and between peers."""

import re
import socket
import ssl
import subprocess

import pytest

from harness import ROOT, Process, eventually, instance, services
from harness.cache import run_tool
from harness.certificates import STORE_PASSWORD
from harness.guarding import logged_in, peer_error, peers_of, reload, user_flags
from harness.paths import program_command
from harness.process import child_environment
from harness.waiting import TIMEOUT

ADMIN = ("boss", "boss-word")
MUTUAL = "--server.ssl.client-auth=need"


@pytest.fixture(scope="module")
def authority(module_lab):
    return module_lab.authority()


@pytest.fixture(scope="module")
def identity(authority):
    return authority.issue()


@pytest.fixture(scope="module")
def stranger(module_lab):
    return module_lab.authority().issue("stranger")


def unstarted(lab, authority, *flags, presenting=None, **options):
    """A node whose client trusts `authority`."""
    node = lab.node(*flags, start=False, **options)
    node.client.tls = authority.context(presenting)
    return node


def is_served(node, context):
    try:
        return node.client.using(tls=context).get("/actuator/health").status == 200
    except (ssl.SSLError, ConnectionError):
        return False


def store_flags(prefix, identity):
    trust = identity.certificate.with_name("authorities.p12")
    source = ["-nokeys", "-in", identity.authority.certificate]
    run_tool("openssl", "pkcs12", "-export", *source, "-passout", f"pass:{STORE_PASSWORD}", "-out", trust)
    stores = {"key-store": identity.key_store, "trust-store": trust}
    paths = [f"--{prefix}.{name}={path}" for name, path in stores.items()]
    return [*paths, *(f"--{prefix}.{name}-password={STORE_PASSWORD}" for name in stores)]


def assert_replicates(source, *targets):
    orders = instance()
    source.client.register(orders).expect(204)
    eventually(lambda: all(target.client.lists(orders) for target in targets))
    return orders


def test_only_tls_1_2_and_later_are_spoken(lab, identity):
    node = lab.node(tls=identity)
    for version, spoken in {"1": False, "1_1": False, "1_2": True, "1_3": True}.items():
        # Level 0, or else the client itself would refuse the old versions.
        command = ["openssl", "s_client", "-connect", f"127.0.0.1:{node.port}", "-cipher", "ALL:@SECLEVEL=0"]
        result = subprocess.run([*command, f"-tls{version}"], input="", capture_output=True, text=True, check=False)
        assert re.search(r"written [1-9]\d\d+ bytes", result.stdout)
        assert (result.returncode == 0) == spoken, version
    assert not is_served(node, None)


@pytest.mark.parametrize("mode", ["need", "want"])
def test_mutual_tls_refuses_a_missing_or_untrusted_certificate(lab, authority, identity, stranger, mode):
    node = unstarted(lab, authority, f"--server.ssl.client-auth={mode}", tls=identity, presenting=identity)
    node.start()
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        for presented, served in ((identity, True), (None, mode == "want"), (stranger, False)):
            context = authority.context(presented)
            context.maximum_version = version
            assert is_served(node, context) == served, (version, presented)
    assert "refused a client's certificate" in node.log()


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["PEM", "PKCS#12"])
def test_one_set_of_files_covers_listening_replication_and_the_first_copy(lab, authority, identity, form):
    flags, options = ([], {"tls": identity}) if form == "PEM" else (store_flags("server.ssl", identity), {})
    first, second = lab.join(*(unstarted(lab, authority, MUTUAL, *flags, presenting=identity, **options) for _ in "12"))
    orders = assert_replicates(first, second)
    second.restart()
    assert second.client.lists(orders)


def test_a_peer_is_called_with_the_client_stores_if_there_are_any(lab, authority, identity, stranger):
    guarded = unstarted(lab, authority, MUTUAL, tls=identity, presenting=identity)
    guarded.start()
    flags = ["--eureka.client.tls.enabled=true", *store_flags("eureka.client.tls", identity)]
    assert_replicates(lab.node(*flags, tls=stranger, peers=[guarded.service_url]), guarded)


def test_each_failed_handshake_shows_in_the_peers_state(lab, authority, identity, stranger):
    misnamed = authority.issue("misnamed", "DNS:other.test")
    only_trusting = [f"--server.ssl.trust-certificate={authority.certificate}"]
    for served, flags, cause in (
        (misnamed, [], "does not match target host ?name '127.0.0.1'"),
        (stranger, [], "(certificate|server) verification failed"),
        (identity, [MUTUAL], "TLS|handshake"),
        (None, [], "handshake"),
    ):
        peer = lab.node(*flags, tls=served, start=False)
        peer.launch()
        peer.wait_for_log("is serving")
        caller = lab.node(*only_trusting, peers=[f"https://127.0.0.1:{peer.port}/eureka/"], start=False)
        caller.start(ready=False)
        assert re.search(cause, peer_error(caller))


@pytest.mark.threaded
def test_certificates_reload_and_a_bad_file_keeps_the_old_ones(lab, authority, identity, stranger):
    def pem(holder):
        sources = {"cert": holder.certificate, "key": holder.key, "ca": holder.authority.certificate}
        return {name: path.read_text() for name, path in sources.items()}

    names = "server.ssl: {certificate: cert, certificate-private-key: key, trust-certificate: ca, client-auth: need}"
    files = {"application.yml": names, **pem(identity)}
    nodes = lab.join(*(unstarted(lab, authority, presenting=identity, files=files) for _ in "12"))
    first, old, new = nodes[0], authority.context(identity), stranger.authority.context(stranger)

    for name, text, cause in (
        ("cert", files["cert"][:200], "no readable certificate"),
        ("key", stranger.key.read_text(), "does not belong"),
        ("ca", "", "no readable certificate"),
        ("application.yml", names.replace(", client-auth: need", ""), "client-auth takes a restart"),
        ("application.yml", "", "TLS on or off takes a restart"),
    ):
        first.write(name, text)
        assert re.match(f"the reload failed.*{cause}", reload(first))
        assert is_served(first, old)
        assert not is_served(first, authority.context())
        first.write(name, files[name])
    assert_replicates(*nodes)

    for node in nodes:
        for name, text in pem(stranger).items():
            node.write(name, text)
        assert reload(node) == "reloaded the settings"
        node.client = node.client.using(tls=new)
        assert not is_served(node, stranger.authority.context(identity))
    assert_replicates(*nodes)


def visit(node, context, session=None):
    """One request on a new connection. Gives its session, and whether that was resumed."""
    plain = socket.create_connection(("127.0.0.1", node.port), TIMEOUT)
    with context.wrap_socket(plain, server_hostname="127.0.0.1", session=session) as connection:
        connection.sendall(b"GET /actuator/health HTTP/1.1\r\nHost: x\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        return connection.session, connection.session_reused


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["none", "want", "need"])
def test_a_session_is_resumed_until_a_reload_unless_clients_show_certificates(lab, authority, identity, mode):
    node = unstarted(lab, authority, f"--server.ssl.client-auth={mode}", tls=identity, presenting=identity)
    node.start()
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        context = authority.context(identity)
        context.maximum_version = version
        session, _ = visit(node, context)
        for _ in range(3):
            session, resumed = visit(node, context, session)
            assert resumed == (mode == "none"), version
        assert reload(node) == "reloaded the settings"
        assert not visit(node, context, session)[1]


@pytest.mark.release
def test_stalled_handshakes_burn_no_cpu_and_end_with_the_request_time(lab, identity):
    node = lab.node("--muster.limits.request-time=4s", tls=identity)
    stalled = [lab.enter_context(socket.create_connection(("127.0.0.1", node.port), 30)) for _ in range(50)]
    before = node.cpu_seconds()
    for each in stalled:
        each.sendall(b"\x16\x03\x01")
    assert is_served(node, node.client.tls)
    assert all(each.recv(100)[:1] in (b"", b"\x15") for each in stalled)  # the end, or an alert
    assert node.cpu_seconds() - before < 0.3


def test_a_jks_file_is_refused_with_the_line_that_converts_it(lab):
    (lab.directory / "old.jks").write_bytes(bytes.fromhex("feedfeed00000002"))
    checked = lab.run("musterd", "--check-config", "--server.ssl.key-store=old.jks")
    assert checked.returncode == 2
    assert "keytool -importkeystore -srckeystore 'old.jks'" in checked.stdout
    assert "is valid" not in checked.stdout


def test_a_store_that_is_too_full_to_be_read_whole_is_named(lab, authority):
    for count, warned in ((31, False), (40, True)):
        bundle, store = lab.directory / "bundle.pem", lab.directory / "authorities.p12"
        bundle.write_text(authority.certificate.read_text() * count)
        run_tool("openssl", "pkcs12", "-export", "-nokeys", "-in", bundle, "-passout", "pass:word", "-out", store)
        flags = ["enabled=true", f"trust-store={store}", "trust-store-password=word"]
        checked = lab.run("musterd", "--check-config", *(f"--eureka.client.tls.{flag}" for flag in flags))
        assert checked.returncode == 0
        assert (f"only the first 32 certificates or keys in {store}" in checked.stderr) == warned


@pytest.mark.java
def test_each_key_of_a_store_from_keytool_is_served_by_its_alias(lab):
    store = lab.directory / "keys.p12"
    keys = {"rsa": ["RSA", "-keysize", "2048"], "p256": ["EC", "-keysize", "256"], "p384": ["EC", "-keysize", "384"]}
    for alias, kind in keys.items():
        subject = ["-alias", alias, "-dname", f"CN={alias}", "-ext", "san=ip:127.0.0.1"]
        run_tool("keytool", "-genkeypair", "-keyalg", *kind, *subject, "-keystore", store, "-storepass", STORE_PASSWORD)
    run_tool(
        "openssl",
        "pkcs12",
        "-in",
        store,
        "-nokeys",
        "-passin",
        f"pass:{STORE_PASSWORD}",
        "-out",
        lab.directory / "all.pem",
    )
    flags = [f"--server.ssl.key-store={store}", f"--server.ssl.key-store-password={STORE_PASSWORD}"]
    for alias in keys:
        node = lab.node(*flags, f"--server.ssl.key-alias={alias.upper()}", start=False)
        node.client.tls = ssl.create_default_context(cafile=lab.directory / "all.pem")
        node.start()
        with node.client.connect() as connection:
            assert connection.getpeercert()["subject"] == ((("commonName", alias),),)
    wrong = lab.run("musterd", "--check-config", *flags, "--server.ssl.key-alias=p256", "--server.ssl.key-password=no")
    assert "wrong password for the key" in wrong.stdout


@pytest.mark.java
def test_the_spring_client_works_over_mutual_tls_with_a_password(lab, authority, identity):
    node = unstarted(
        lab, authority, MUTUAL, *user_flags("app", "write"), tls=identity, presenting=identity, login=ADMIN
    )
    node.start()
    node.client.register(instance("BILLING", port=8081)).expect(204)
    url = logged_in(node, "app").url("/eureka/")
    service = services.spring(lab, url, "orders", trust=authority, identity=authority.issue("orders"))
    service.wait_started()
    eventually(lambda: service.discover("BILLING") == {"127.0.0.1:8081"})
    registered = eventually(lambda: node.client.lookup(service.instance))["leaseInfo"]["lastRenewalTimestamp"]
    eventually(lambda: node.client.lookup(service.instance)["leaseInfo"]["lastRenewalTimestamp"] > registered + 1000)
    service.leave()
    assert not node.client.lists(service.instance)


@pytest.mark.java
def test_a_java_peer_replicates_both_ways_over_https_with_passwords(lab, identity):
    node = lab.node(*user_flags("link", "peer"), tls=identity, login=ADMIN, start=False)
    java = lab.java(tls=identity, login=("eureka", "java-word"), start=False)
    node.peers, java.peers = [java.service_url], [logged_in(node, "link").url("/eureka/")]
    node.flags += ["--muster.startup.max-wait=1s"]
    node.start()
    java.start()
    java.client.using(login=None).get("/eureka/apps").expect(401)
    eventually(lambda: [(peer["kind"], peer["state"]) for peer in peers_of(node)] == [("eureka", "up")])
    assert_replicates(node, java)
    orders = assert_replicates(java, node)
    java.client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: node.client.status_of(orders) == "OUT_OF_SERVICE")
    node.flags.pop()
    node.restart()
    assert node.client.lists(orders)


def test_the_cluster_in_the_manual_works_as_written(lab):
    """Only its ports are replaced."""
    text = (ROOT / "docs/security.md").read_text().partition("## A secured cluster")[2]
    ports = {str(8761 + number): lab.port() for number in range(3)}
    text = re.sub("|".join(ports), lambda port: str(ports[port[0]]), text)
    prepare, settings, start, register, check = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    home = lab.subdirectory("manual")

    def shell(script):
        options = {"cwd": home, "env": child_environment(), "timeout": TIMEOUT, "text": True}
        return subprocess.check_output(["sh", "-ec", script], **options)

    shell(prepare)
    (home / "application.yml").write_text(settings)
    nodes = [
        lab.adopt(Process(lab.subdirectory("node"), [*program_command("musterd", lab.variant), *line.split()[1:-1]]))
        for line in start.splitlines()
    ]
    for node in nodes:
        node.launch(cwd=home)
    for node in nodes:
        eventually(lambda each=node: each.log().count("is up (muster)") >= 2)
        assert "WARN" not in "".join(line for line in node.log().splitlines() if "peer" not in line)
    shell(register)
    eventually(lambda: "orders-1" in shell(f"{check.strip()} || true"))
    with pytest.raises(subprocess.CalledProcessError):
        shell(register.replace("ORDERS", "BILLING"))
    with pytest.raises(subprocess.CalledProcessError):
        shell(re.sub(r"--(cert|key) \S+", "", check))
