"""The image of conf/Containerfile, which `python -m harness.image` builds with buildah. Needs root."""

import json
import os
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path

from .cache import run_tool
from .clean_system import bootstrapped
from .lab import Lab
from .node import Node
from .paths import ROOT

STORE = ROOT / "build/image"
# vfs and chroot need nothing of the kernel, so this works inside another container too.
BUILDAH = ["buildah", f"--root={STORE}/root", f"--runroot={STORE}/run", "--storage-driver=vfs"]


class ContainerNode(Node):
    def stop(self) -> None:
        """buildah answers SIGTERM by killing its program, so the signal goes to musterd itself."""
        pid = self.pid
        while children := "".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")).split():
            pid = int(children[0])
        os.kill(pid, signal.SIGTERM)
        assert self.wait_for_exit() == 0, self.log_tail(20)


def container(lab: Lab, volumes: Mapping[str, Path], env: Mapping[str, str]) -> list[str]:
    """The words that run a program in a new container, as the image's user and on this machine's network."""
    name = run_tool(*BUILDAH, "from", "--pull-never", "localhost/muster").strip()
    lab.callback(run_tool, *BUILDAH, "rm", name)
    mounts = [f"--volume={source}:{target}" for target, source in volumes.items()]
    variables = [f"--env={variable}={value}" for variable, value in env.items()]
    return [*BUILDAH, "run", "--isolation=chroot", "--cap-drop=all", *mounts, *variables, name]


def entrypoint() -> list[str]:
    """`buildah run` does not apply it by itself."""
    return json.loads(run_tool(*BUILDAH, "inspect", "--type=image", "muster"))["OCIv1"]["config"]["Entrypoint"]


def volume(lab: Lab) -> Path:
    """An empty directory that the image's user may write to."""
    path = lab.subdirectory("volume")
    path.chmod(0o777)
    return path


def build() -> None:
    """A bootstrapped Debian 12 stands in for the base image, so that no image is pulled."""
    shutil.rmtree(STORE, ignore_errors=True)
    base = run_tool(*BUILDAH, "from", "scratch").strip()
    run_tool(*BUILDAH, "add", base, bootstrapped("bookworm"), "/")
    run_tool(*BUILDAH, "commit", "--rm", base, "docker.io/library/debian:12-slim")
    options = ["--isolation=chroot", "--pull-never", "--file=conf/Containerfile", "--tag=muster"]
    run_tool(*BUILDAH, "build", *options, ".", cwd=ROOT)


if __name__ == "__main__":
    build()
