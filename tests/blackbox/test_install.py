"""`make install` and `make uninstall`, and the script that holds the layering."""

import shutil
import subprocess

import pytest

from harness import ROOT
from harness.cache import run_tool

pytestmark = pytest.mark.release


def make(target, destination, *settings):
    run_tool("make", "--directory", ROOT, "VARIANT=release", target, f"DESTDIR={destination}", *settings)


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_an_installation_works_where_it_was_put_and_leaves_only_its_configuration(tmp_path):
    staging = tmp_path / "staging area"
    configuration = staging / "etc/muster/application.yml"
    make("install", staging, "PREFIX=/opt/muster")
    prefix = staging / "opt/muster"
    assert files_in(prefix) >= {
        "bin/musterctl",
        "share/man/man1/musterctl.1",
        "share/man/man8/musterd.8",
        "share/bash-completion/completions/musterctl",
        "share/zsh/site-functions/_musterctl",
        "share/fish/vendor_completions.d/musterctl.fish",
        "share/muster/alerts.yml",
        "share/muster/spring-live.properties",
    }
    assert "\nExecStart=/opt/muster/bin/musterd " in (prefix / "lib/systemd/system/muster.service").read_text()
    run_tool(prefix / "bin/musterd", "--config", configuration, "--check-config")

    configuration.write_text("server.port: 9000\n")
    make("install", staging, "PREFIX=/opt/muster")
    make("uninstall", staging, "PREFIX=/opt/muster")
    assert files_in(staging) == {"etc/muster/application.yml"}
    assert configuration.read_text() == "server.port: 9000\n"


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("src/wire/new.c", '#include "muster/view/view.h"', "wire may not include view"),
        ("src/view/new.c", '#include "muster/store/store.h"', "view may not include store"),
        ("src/api/new.c", '#include "../http/loop.h"', "private header"),
        ("src/http/new.c", '#include "muster/config/settings.h"', "only the programs read settings"),
        ("src/registry/new.c", "struct moment now = clock_now();", "reads no clock"),
        ("src/misc/new.c", "", "no row"),
    ],
)
def test_the_layering_check_refuses(tmp_path, file, line, complaint):
    for name in ("src", "include"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(line + "\n")
    result = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr
