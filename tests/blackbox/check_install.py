"""The package, the image and a fresh clone work on clean systems. Slow, and needs root: `make check-install`."""

import shutil
import subprocess

import pytest

from harness import ROOT, Client, Node, Process, eventually, image, instance, services
from harness.cache import run_tool
from harness.clean_system import CleanSystem

pytestmark = [pytest.mark.release, pytest.mark.java]

OWN_SUITE = run_tool("sh", "-c", '. /etc/os-release; echo "$VERSION_CODENAME"').strip()
BUILD_TIMEOUT = 1200
SECURED = """
server:
  address: 127.0.0.1
  port: {port}
  ssl: {{certificate: node.crt, certificate-private-key: node.key, trust-certificate: ca.crt}}
muster.users.admin: {{role: admin, password-file: password}}
eureka.client.service-url.defaultZone: {peers}
"""


def show_the_main_job(lab, clients):
    """A Spring service registers on one node, is discovered through another, and leaves all when it is killed."""
    orders = services.spring(lab, clients[0].url("/eureka/"), "orders")
    shop = services.spring(lab, clients[1].url("/eureka/"), "shop")
    orders.wait_started()
    eventually(lambda: shop.discover("orders") == {orders.address})
    orders.kill()
    eventually(lambda: not any(client.lists(orders.instance) for client in clients))
    eventually(lambda: shop.discover("orders") == set())


@pytest.fixture
def packaged(lab):
    system = CleanSystem(lab, OWN_SUITE)
    (package,) = (ROOT / "build/deb").glob("muster_*.deb")
    shutil.copy(package, system.root / "muster.deb")
    return system


def test_the_package_brings_all_that_it_needs(lab, packaged):
    packaged.install("/muster.deb")
    nodes = [
        lab.adopt(
            Node(lab.subdirectory("node"), packaged.command("musterd"), lab.port(), [f"--muster.state-dir=/tmp/{name}"])
        )
        for name in "abc"
    ]
    show_the_main_job(lab, [node.client for node in lab.join(*nodes)])
    assert "SHOP" in packaged.run(f"musterctl --server {nodes[2].service_url} apps")


def test_the_image_serves_as_its_own_user_and_keeps_its_state_in_the_volume(lab):
    volumes = [image.volume(lab) for _ in range(3)]
    containers = [image.container(lab, {"/var/lib/muster": volume}, {}) for volume in volumes]
    commands = [[*container, *image.entrypoint()] for container in containers]
    nodes = [lab.adopt(image.ContainerNode(lab.subdirectory("node"), command, lab.port())) for command in commands]
    show_the_main_job(lab, [node.client for node in lab.join(*nodes)])
    assert "SHOP" in run_tool(*containers[2], "musterctl", "--server", nodes[2].service_url, "apps")

    kept = instance(lease=3600)
    nodes[0].client.register(kept).expect(204)
    for node in nodes:
        node.stop()
    nodes[0].start()
    assert nodes[0].client.lists(kept)
    assert {file.stat().st_uid for file in volumes[0].iterdir()} == {10001}


def main_process(system):
    return system.run("systemctl show --value --property=MainPID muster").strip()


def secure_the_service(lab, system, port, identity, peer):
    """TLS, a hashed password, a peer by name and the state directory, so that the unit's confinement meets them all."""
    etc = system.root / "etc/muster"
    shutil.copy(identity.certificate, etc / "node.crt")
    shutil.copy(identity.key, etc / "node.key")
    shutil.copy(identity.authority.certificate, etc / "ca.crt")
    hashed = run_tool("perl", "-e", r"print crypt('word', '$2b$04$' . 'saltsaltsaltsaltsaltsa')")
    (etc / "password").write_text("{bcrypt}" + hashed)
    peers = peer.service_url.replace("127.0.0.1", "localhost")
    (etc / "application.yml").write_text(SECURED.format(port=port, peers=peers))
    system.run("chgrp muster /etc/muster/*; chmod 640 /etc/muster/*")
    client = Client(port, login=("admin", "word"), tls=identity.authority.context())
    lab.callback(client.close)
    return client


def test_the_unit_runs_reloads_recovers_and_upgrades_under_systemd(lab, packaged):
    identity = lab.authority().issue()
    peer = lab.node(tls=identity)
    packaged.install("systemd", "/muster.deb")
    client = secure_the_service(lab, packaged, lab.port(), identity, peer)
    packaged.boot()
    assert packaged.run("systemctl is-active muster") == "active\n"
    first = main_process(packaged)
    assert "Seccomp:\t2" in packaged.run(f"cat /proc/{first}/status")
    assert packaged.run(f"stat --format=%U /proc/{first}") == "muster\n"

    orders = instance(lease=3600)
    client.register(orders).expect(204)
    eventually(lambda: peer.client.lists(orders))
    peer.stop()
    assert "process_resident_memory_bytes" in client.get("/metrics", None).text

    configuration = packaged.root / "etc/muster/application.yml"
    secured = configuration.read_text()
    configuration.write_text(secured + "muster.anonymous-role: nobody\n")
    packaged.run("! systemctl reload muster")
    configuration.write_text(secured + "muster.anonymous-role: read\n")
    packaged.run("systemctl reload muster")
    eventually(lambda: client.using(login=None).get("/eureka/apps").status == 200)
    assert main_process(packaged) == first

    packaged.run(f"kill -STOP {first}")
    eventually(lambda: main_process(packaged) not in (first, "0"), 150, interval=1)
    eventually(lambda: client.lists(orders))

    edited, before_upgrade = configuration.read_text(), main_process(packaged)
    packaged.run("""dpkg-deb --raw-extract /muster.deb /next; sed -i 's/^Version: .*/&.1/' /next/DEBIAN/control
                    dpkg-deb --build /next /next.deb; dpkg --install /next.deb""")
    assert main_process(packaged) not in (before_upgrade, "0")
    assert configuration.read_text() == edited
    eventually(lambda: client.lists(orders))

    packaged.run("dpkg --purge muster; test ! -e /usr/bin/musterd; test ! -e /var/lib/private/muster")


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_a_clone_runs_a_cluster_for_a_user_with_sudo(lab, suite):
    system = CleanSystem(lab, suite)
    system.install("git", "sudo")
    run_tool("git", "clone", "--quiet", "--no-local", "--bare", ROOT, system.root / "srv/muster.git")
    system.run(
        "useradd --create-home user; chown -R user /srv/muster.git; echo 'user ALL=NOPASSWD: ALL' >>/etc/sudoers"
    )

    ports = [lab.port() for _ in range(3)]
    script = f"git clone file:///srv/muster.git; cd muster; exec scripts/run --cluster={','.join(map(str, ports))}"
    run = lab.adopt(Process(lab.subdirectory("run"), system.contained("user", script)))
    run.launch(stdin=subprocess.DEVNULL)
    clients = [Client(port) for port in ports]
    for client in clients:
        lab.callback(client.close)
        run.wait_until(client.listing, BUILD_TIMEOUT)
    show_the_main_job(lab, clients)
