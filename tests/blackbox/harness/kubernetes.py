"""Kubernetes' own API server, etcd and controllers on loopback. There is no kubelet: `start_pod` stands in for it."""

import base64
import json
import secrets
import shlex
from pathlib import Path
from typing import Any

from . import image
from .cache import run_tool
from .conda import conda_program
from .lab import Lab
from .node import Node
from .paths import ROOT
from .ports import LOOPBACK
from .process import Process, child_environment

Resource = dict[str, Any]

NAMESPACE = "shop"
CONTROLLERS = "deployment,disruption,replicaset,serviceaccount,statefulset"
START_TIMEOUT = 240.0


class ControlPlane:
    """Commands run in `directory`, which has the checkout's `conf`, and in a namespace at the restricted level."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.directory = lab.subdirectory("kubernetes")
        (self.directory / "conf").symlink_to(ROOT / "conf")
        path = f"{conda_program('kubectl', 'kubernetes').parent}:{child_environment()['PATH']}"
        self._env = {"PATH": path, "HOME": str(self.directory), "KUBECONFIG": str(self.directory / "kubeconfig")}
        api_server = self._start_api_server(self._start_etcd())
        api_server.wait_until(lambda: self.run("kubectl get --raw /readyz || true") == "ok", START_TIMEOUT)
        self.run(f"""kubectl create namespace {NAMESPACE}
                     kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted""")
        options = [f"--kubeconfig={self._env['KUBECONFIG']}", "--leader-elect=false", "--secure-port=0"]
        controllers = self._start("kube-controller-manager", *options, f"--controllers={CONTROLLERS}")
        controllers.wait_until(lambda: self.get("serviceaccounts")["items"], START_TIMEOUT)

    def run(self, script: str) -> str:
        """Returns what a shell script printed; it must succeed."""
        return run_tool("sh", "-ec", script, cwd=self.directory, env=self._env)

    def send(self, command: str, document: Resource) -> str:
        """Runs a command of kubectl's on one resource."""
        return self.run(f"printf %s {shlex.quote(json.dumps(document))} | kubectl {command} --filename -")

    def get(self, what: str) -> Resource:
        return json.loads(self.run(f"kubectl get {what} --output json"))

    def pods(self) -> dict[str, Resource]:
        return {pod["metadata"]["name"]: pod for pod in self.get("pods")["items"]}

    def secret(self, name: str) -> dict[str, str]:
        return {key: base64.b64decode(value).decode() for key, value in self.get(f"secret {name}")["data"].items()}

    def start_pod(self, pod: Resource, address: str, port: int, *flags: str, **options: Any) -> Node:
        """Runs it in the image. Only its address, port and resolver differ from a real pod's."""
        (container,) = pod["spec"]["containers"]
        env = {variable["name"]: self._value(variable) for variable in container["env"]}
        env |= {"LOCALDOMAIN": "cluster.test", "RES_OPTIONS": "ndots:5"}
        sources = {volume["name"]: self._volume(volume) for volume in pod["spec"]["volumes"]}
        volumes = {mount["mountPath"]: sources[mount["name"]] for mount in container["volumeMounts"]}
        # These are all that the user could write to in a root file system that is not read-only.
        volumes |= {path: self.lab.subdirectory("closed") for path in ("/tmp", "/var/tmp", "/run/lock")}
        command = [*image.container(self.lab, volumes, env), *image.entrypoint()]
        flags = (*container["args"], f"--server.address={address}", f"--server.port={port}", *flags)
        node = image.ContainerNode(self.lab.subdirectory("pod"), command, port, flags, bare=True, **options)
        node.client.host = address
        self.lab.adopt(node).launch()
        return node

    def _value(self, variable: Resource) -> str:
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secret(name)[key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}:
                return NAMESPACE
        return variable["value"]

    def _volume(self, volume: Resource) -> Path:
        match volume:
            case {"configMap": {"name": name}}:
                files = self.get(f"configmap {name}")["data"]
            case {"secret": {"secretName": name}}:
                files = self.secret(name)
            case _:
                return image.volume(self.lab)
        directory = self.lab.subdirectory(volume["name"])
        for name, text in files.items():
            (directory / name).write_text(text)
        return directory

    def _start(self, program: str, *flags: str) -> Process:
        process = Process(self.lab.subdirectory(program), [conda_program(program, "kubernetes"), *flags])
        self.lab.adopt(process).launch()
        self.lab.callback(lambda: process.running and process.kill())  # an orderly stop can take a minute
        return process

    def _start_etcd(self) -> str:
        clients, peers = (f"http://{LOOPBACK}:{self.lab.port()}" for _ in range(2))
        urls = [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}"]
        self._start("etcd", *urls, f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}")
        return clients

    def _start_api_server(self, etcd: str) -> Process:
        port, token, identity = self.lab.port(), secrets.token_hex(16), self.lab.authority().issue()
        (self.directory / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        self.run(f"""kubectl config set-cluster test --server=https://{LOOPBACK}:{port}
                     kubectl config set-cluster test --certificate-authority={identity.authority.certificate}
                     kubectl config set-credentials admin --token={token}
                     kubectl config set-context test --cluster=test --user=admin --namespace={NAMESPACE}
                     kubectl config use-context test""")
        return self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",  # the others refuse a loopback address
            "--service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC",
            f"--token-auth-file={self.directory / 'tokens'}",
            f"--tls-cert-file={identity.certificate}",
            f"--tls-private-key-file={identity.key}",
            f"--service-account-issuer=https://{LOOPBACK}:{port}",
            f"--service-account-key-file={identity.certificate}",
            f"--service-account-signing-key-file={identity.key}",
        )
