"""The files of ordinary Eureka servers start a node that behaves as their owners expect."""

import contextlib
import re
import subprocess

import pytest

from harness import ROOT, Client, Process, eventually, instance
from harness.paths import program_command
from harness.state import peer_states

LONE_SERVER = """
eureka:
  client: {{registerWithEureka: false, fetchRegistry: false, serviceUrl.defaultZone: "{url}"}}
muster.startup.max-wait: 1h
"""
BY_OWN_NAME = "http://${eureka.instance.hostname}:${server.port}"


@pytest.mark.parametrize(
    ("url", "flags", "options"),
    [
        (f"{BY_OWN_NAME}/eureka/", ["--eureka.instance.hostname=127.0.0.1"], {"login": ("admin", "secret")}),
        (f"{BY_OWN_NAME}/eureka/", ["--eureka.instance.hostname=localhost"], {"context_path": "/registry"}),
        (BY_OWN_NAME, ["--eureka.instance.hostname=localhost"], {}),
        ("http://admin:old@localhost:${server.port}/eureka", [], {"login": ("admin", "secret")}),
    ],
    ids=["no login", "no context path", "no path", "no host name"],
)
def test_a_lone_server_waits_for_nobody_although_its_own_url_does_not_work(lab, url, flags, options):
    node = lab.node(*flags, files={"application.yml": LONE_SERVER.format(url=url)}, **options)
    assert peer_states(node) == {}
    assert "WARN" not in node.log()


def test_a_lone_server_starts_with_an_at_sign_in_the_password_of_its_own_url(lab):
    file = LONE_SERVER.format(url="http://ann:hush@hush@localhost:${server.port}/eureka/")
    node = lab.node(files={"application.yml": file}, login=("ann", "hush@hush"))
    assert peer_states(node) == {}
    assert "hush" not in node.log()


def test_a_bare_bcrypt_hash_is_never_the_password(lab):
    hashed = "$2a$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"
    node = lab.node(files={"application.properties": f"spring.security.user.password={hashed}"})
    logins = {word: node.client.using(login=("user", word)) for word in ("secret", hashed)}
    assert {word: client.get("/eureka/apps").status for word, client in logins.items()} == {"secret": 200, hashed: 401}


def test_the_management_port_can_be_plain_beside_https_and_stays_so_after_a_reload(lab):
    authority, port = lab.authority(), lab.port()
    flags = [f"--management.server.port={port}", "--management.server.ssl.enabled=false"]
    identity = authority.issue()
    flags += [
        f"--server.ssl.certificate={identity.certificate}",
        f"--server.ssl.certificate-private-key={identity.key}",
    ]
    node = lab.node(*flags, "--spring.application.name=registry", start=False)
    node.client.tls = authority.context()
    node.start()
    node.reload()
    node.wait_for_log("reloaded")
    with contextlib.closing(Client(port)) as plain:
        plain.get("/actuator/health").expect(200)
    (own,) = node.client.instances().values()
    assert (own["homePageUrl"].split(":")[0], own["healthCheckUrl"].split(":")[0]) == ("https", "http")


def test_a_registration_above_the_limit_of_a_batch_replicates(lab):
    first, second = lab.cluster(2, "--muster.limits.registration=256KB", "--muster.limits.peer-batch=16KB")
    large = instance(metadata={f"key{n}": "x" * 1000 for n in range(200)})
    first.client.register(large).expect(204)
    eventually(lambda: second.client.lists(large))


def test_the_same_host_name_on_another_port_is_a_peer(lab):
    other = lab.node()
    other.client.register(orders := instance()).expect(204)
    assert lab.node("--eureka.instance.hostname=127.0.0.1", peers=[other.service_url]).client.lists(orders)


def test_an_old_name_of_the_actuators_port_leads_to_the_present_one(lab):
    checked = lab.run("musterd", "--check-config", "--management.port=9761")
    assert re.search(r"warning: .*management\.port: not applied: .*management\.server\.port", checked.stdout)


def test_the_variables_of_musterctl_draw_no_warning_from_the_daemon(lab):
    variables = dict.fromkeys(re.findall(r"MUSTER_[A-Z_]+", (ROOT / "docs/musterctl.md").read_text()), "x")
    assert "MUSTER_SERVER" in variables
    checked = lab.run("musterd", "--check-config", env=variables)
    assert (checked.returncode, "warning" in checked.stdout) == (0, False)


def test_a_small_healthy_registry_is_never_guarded(lab):
    client = lab.node("--muster.eviction.interval=10ms").client

    def guard():
        state = client.get_json("/muster/v1/cluster")["guard"]
        return state["leases"], state["late"], state["holding"]

    for count in range(10):
        eventually(lambda count=count: guard() == (count, 0, False))
        client.register(instance()).expect(204)


@pytest.mark.parametrize(("flags", "warned"), [([], True), (["--spring.security.user.password=secret"], False)])
def test_listening_on_every_interface_without_a_login_draws_a_warning(lab, flags, warned):
    """In a network namespace of its own, so that nobody can reach it."""
    unshare = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("this machine allows no network namespace")
    node = lab.adopt(Process(lab.subdirectory("node"), [*unshare, *program_command("musterd", lab.variant), *flags]))
    node.write("application.yml", "server.port: 8761\n")
    node.launch()
    node.wait_for_log("is serving HTTP")
    node.stop()
    assert ("WARN  no credentials are set" in node.log()) == warned
