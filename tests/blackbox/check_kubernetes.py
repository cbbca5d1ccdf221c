"""The manifests on a real API server, and their pods in the image. Slow, and needs root: `make check-install`."""

import copy
import functools
import json
import re
import shutil
import ssl
import textwrap

import pytest
import yaml

from harness import ROOT, Client, eventually, instance
from harness.consumers import manual_file
from harness.dnsmasq import ADDRESSES, Dnsmasq, address_records
from harness.kubernetes import NAMESPACE, ControlPlane
from harness.recipes import code_block
from harness.state import peer_states

PAGE = (ROOT / "docs/kubernetes.md").read_text()
NAMES = ["muster-0", "muster-1", "muster-2"]
PROBES = ("startup", "liveness", "readiness")
READY = """'{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}'"""


def from_page(start):
    """The indented block that starts with these words."""
    (block,) = re.findall(rf"(?m)^\n(    {re.escape(start)}.*\n(?:    .*\n)*)", PAGE)
    return textwrap.dedent(block)


@pytest.fixture
def cluster(lab):
    cluster = ControlPlane(lab)
    cluster.run(from_page("kubectl create secret generic muster "))
    eventually(lambda: list(cluster.pods()) == NAMES, 120)
    return cluster


def test_the_restricted_level_admits_our_pods_and_no_looser_one_and_one_is_evicted_at_a_time(cluster):
    looser = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "looser"}}
    looser["spec"] = copy.deepcopy(cluster.pods()["muster-0"]["spec"])
    cluster.send("create --dry-run=server", looser)
    del looser["spec"]["containers"][0]["securityContext"]["capabilities"]
    with pytest.raises(RuntimeError, match=r'violates PodSecurity "restricted:latest": unrestricted capabilities'):
        cluster.send("create", looser)

    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        cluster.send(f"create --raw /api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction", eviction)

    cluster.run(f"kubectl patch pod {' '.join(NAMES)} --subresource=status --patch {READY}")
    eventually(lambda: cluster.get("poddisruptionbudget muster")["status"]["disruptionsAllowed"] == 1)
    evict("muster-0")
    with pytest.raises(RuntimeError, match="disruption budget"):
        evict("muster-1")

    cluster.send("apply --validate=strict", yaml.safe_load(code_block("yaml")))
    eventually(lambda: sum(name.startswith("orders-") for name in cluster.pods()) == 2)


def switch_to_tls(cluster, identity):
    shutil.copy(identity.certificate, cluster.directory / "tls.crt")
    shutil.copy(identity.key, cluster.directory / "tls.key")
    shutil.copy(identity.authority.certificate, cluster.directory / "ca.crt")
    (cluster.directory / "muster-tls.yaml").write_text(manual_file("muster-tls.yaml"))
    cluster.run(from_page("kubectl create secret generic muster-tls "))
    eventually(lambda: [len(pod["spec"]["volumes"]) for pod in cluster.pods().values()] == [3, 3, 3], 120)

    patched = cluster.get("statefulset muster")["spec"]["template"]["spec"]["containers"][0]
    cluster.run("kubectl apply --filename conf/kubernetes")
    assert cluster.get("statefulset muster")["spec"]["template"]["spec"]["containers"][0] == patched


def require_certificates(cluster):
    settings = ["SERVER_SSL_CLIENT_AUTH=need", "MANAGEMENT_SERVER_PORT=8762", "MANAGEMENT_SERVER_SSL_ENABLED=false"]
    probes = {f"{kind}Probe": {"httpGet": {"port": 8762, "scheme": "HTTP"}} for kind in PROBES}
    patch = {"spec": {"template": {"spec": {"containers": [{"name": "muster", **probes}]}}}}
    cluster.run(f"""kubectl set env statefulset muster {" ".join(settings)}
                    kubectl patch statefulset muster --patch '{json.dumps(patch)}'""")
    eventually(
        lambda: (
            (seen := cluster.get("statefulset muster"))["status"]["observedGeneration"]
            == seen["metadata"]["generation"]
        )
    )
    cluster.run("kubectl delete pods --all")
    eventually(lambda: list(cluster.pods()) == NAMES)


def passes_probes(pod, node, ports):
    """As the kubelet asks: with no login or certificate, and without checking the node's."""
    (container,) = pod["spec"]["containers"]
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE

    def status(probe):
        kubelet = Client(ports[probe["port"]], node.client.host, tls=unchecked if probe["scheme"] == "HTTPS" else None)
        return kubelet.get(probe["path"], headers={"Connection": "close"}).status

    return {status(container[f"{kind}Probe"]["httpGet"]) for kind in PROBES} == {200}


@pytest.mark.parametrize("mode", ["plain", "tls", "mutual"])
def test_the_pods_find_each_other_and_pass_their_probes(lab, cluster, mode):
    identity, ports = None, {"http": lab.port(), 8762: lab.port()}
    if mode != "plain":
        names = from_page("subjectAltName=").strip().partition("=")[2].replace("NAMESPACE", NAMESPACE)
        identity = lab.authority().issue(names=names)
        switch_to_tls(cluster, identity)
    if mode == "mutual":
        require_certificates(cluster)

    dns, passwords = Dnsmasq(lab), cluster.secret("muster")
    dns.serve(*address_records(f"muster-peers.{NAMESPACE}.svc.cluster.test", ADDRESSES))
    nodes = []
    for pod, address in zip(cluster.pods().values(), ADDRESSES, strict=True):
        own = [dns.flag]
        if mode == "mutual":
            own += [f"--management.server.address={address}", f"--management.server.port={ports[8762]}"]
        nodes.append(cluster.start_pod(pod, address, ports["http"], *own, login=("admin", passwords["admin"])))
        if identity:
            nodes[-1].client.tls = identity.authority.context(identity if mode == "mutual" else None)
            nodes[-1].client.tls.check_hostname = False  # the test calls addresses; the peers check the name
    for node in nodes:
        node.wait_until(functools.partial(passes_probes, pod, node, ports), 120)
    eventually(lambda: all(list(peer_states(node).values()) == ["up", "up"] for node in nodes))

    orders = instance()
    nodes[0].client.using(login=("services", passwords["services"])).register(orders).expect(204)
    eventually(lambda: all(node.client.lists(orders) for node in nodes))
    assert not any("ERROR" in node.log() or "unknown key" in node.log() for node in nodes)
