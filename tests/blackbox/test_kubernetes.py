"""conf/kubernetes: the manifests against the schema, and their own settings on real processes."""

import kubernetes_validate
import pytest
import yaml

from harness import ROOT, eventually, instance
from harness.dnsmasq import ADDRESSES, Dnsmasq, address_records
from harness.state import peer_states

FILES = sorted((ROOT / "conf/kubernetes").iterdir())
RESOURCES = [each for file in FILES for each in yaml.safe_load_all(file.read_text())]
NAMESPACE = "shop"
SECRET = {"peer": "0a1b", "services": "0123", "admin": "4e5f"}


def resource(kind, name="muster"):
    return next(each for each in RESOURCES if (each["kind"], each["metadata"]["name"]) == (kind, name))


STATEFUL_SET = resource("StatefulSet")["spec"]
POD = STATEFUL_SET["template"]
(CONTAINER,) = POD["spec"]["containers"]
MOUNTS = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}
SETTINGS = resource("ConfigMap", POD["spec"]["volumes"][0]["configMap"]["name"])["data"]


@pytest.mark.parametrize("version", ["1.25", "1.37"])
def test_the_manifests_follow_the_schema(version):
    assert {kubernetes_validate.validate(each, version, strict=True) for each in RESOURCES} == {version}
    misspelt = resource("StatefulSet") | {"spec": STATEFUL_SET | {"replica": 3}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_the_manifests_agree_with_each_other_and_with_the_image():
    headless, clients = resource("Service", STATEFUL_SET["serviceName"])["spec"], resource("Service")["spec"]
    budget = resource("PodDisruptionBudget")["spec"]
    selectors = [each["selector"] for each in (headless, clients)]
    selectors += [each["selector"]["matchLabels"] for each in (STATEFUL_SET, budget)]
    assert selectors == [POD["metadata"]["labels"]] * 4
    assert (headless["clusterIP"], headless["publishNotReadyAddresses"]) == ("None", True)

    (port,) = CONTAINER["ports"]
    targets = {each["ports"][0]["targetPort"] for each in (headless, clients)}
    targets |= {CONTAINER[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "liveness", "readiness")}
    assert targets == {port["name"]}
    settings = yaml.safe_load(SETTINGS["application.yml"])
    assert settings["server.port"] == port["containerPort"]
    (claim,) = STATEFUL_SET["volumeClaimTemplates"]
    assert settings["muster"]["state-dir"].startswith(MOUNTS[claim["metadata"]["name"]] + "/")

    user = POD["spec"]["securityContext"]
    assert f"\nUSER {user['runAsUser']}:{user['runAsGroup']}\n" in (ROOT / "conf/Containerfile").read_text()


def value_of(source):
    if "secretKeyRef" in source:
        return SECRET[source["secretKeyRef"]["key"]]
    return {"metadata.namespace": NAMESPACE}[source["fieldRef"]["fieldPath"]]


def start_pod(lab, dns, address, port):
    """Only what a pod has to itself is changed: its address, port, resolver and the places of its volumes."""

    def relocated(text):
        for name, path in MOUNTS.items():
            text = text.replace(path, name)
        return text

    env = {variable["name"]: value_of(variable["valueFrom"]) for variable in CONTAINER["env"]}
    env |= {"LOCALDOMAIN": f"{NAMESPACE}.svc.cluster.test svc.cluster.test cluster.test", "RES_OPTIONS": "ndots:5"}
    flags = [*map(relocated, CONTAINER["args"]), f"--server.address={address}", f"--server.port={port}", dns.flag]
    files = {f"settings/{name}": relocated(text) for name, text in SETTINGS.items()}
    node = lab.node(*flags, port=port, env=env, files=files, login=("admin", SECRET["admin"]), bare=True, start=False)
    (node.directory / "state").mkdir()
    node.client.host = address
    node.launch()
    return node


def passes(node, probe):
    kubelet = node.client.using(login=None)
    status = kubelet.get(CONTAINER[probe]["httpGet"]["path"]).status
    kubelet.close()
    return status == 200


@pytest.mark.external
def test_the_manifests_settings_grow_from_two_nodes_to_three_with_no_restart(lab):
    dns, port = Dnsmasq(lab), lab.port()
    name = f"{STATEFUL_SET['serviceName']}.{NAMESPACE}.svc.cluster.test"
    dns.serve(*address_records(name, ADDRESSES[:2]))
    nodes = [start_pod(lab, dns, address, port) for address in ADDRESSES[:2]]
    eventually(lambda: all(passes(node, "readinessProbe") for node in nodes))
    before, after = instance(), instance()
    assert nodes[0].client.using(login=None).register(before).status == 401
    nodes[0].client.using(login=("services", SECRET["services"])).register(before).expect(204)
    eventually(lambda: nodes[1].client.lists(before))

    dns.serve()
    nodes.append(start_pod(lab, dns, ADDRESSES[2], port))
    eventually(lambda: passes(nodes[2], "startupProbe") and passes(nodes[2], "livenessProbe"))
    assert not passes(nodes[2], "readinessProbe")
    dns.serve(*address_records(name, ADDRESSES))
    eventually(lambda: passes(nodes[2], "readinessProbe"))
    assert nodes[2].client.lists(before)

    eventually(lambda: all(list(peer_states(node).values()) == ["up", "up"] for node in nodes))
    nodes[2].client.register(after).expect(204)
    nodes[0].client.cancel(before).expect(200)
    eventually(lambda: all(list(node.client.instances()) == [after["instanceId"]] for node in nodes))
    assert not any("unknown key" in node.log() or SECRET["peer"] + "@" in node.log() for node in nodes)
