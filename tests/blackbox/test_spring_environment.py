"""Muster reads a set-up as Spring Boot's own code does, and has a verdict on every key that Spring's jars describe.

`make compare-spring` runs many more seeds.
"""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import ROOT
from harness.java import java_command
from harness.process import child_environment
from spring_setups import METADATA, TYPES, Generator

pytestmark = pytest.mark.java

FIRST_SEED = int(os.environ.get("MUSTER_TEST_FROM", "1"))
SEEDS = int(os.environ.get("MUSTER_TEST_SEEDS", "150"))
# Boot alone. Spring Cloud would look up the machine's names.
JARS = re.compile(r"(spring-(boot|core|context|beans|aop|expression)|snakeyaml|commons-logging|gson)-\d")
# Spring refuses to take a value from a document that is not in force, which Muster passes over; and its stack overflows
# on two sibling documents that both have a placeholder in an import.
MAY_START = re.compile("InactiveConfigDataAccessException|StackOverflowError")


def server_jars():
    return sorted((Path(java_command("secured-server")[-1]).parent / "lib").glob("*.jar"))


@pytest.fixture
def spring(lab):
    """Gives Spring's answer to a set-up whose files are in the lab's directory."""
    class_path = ":".join(str(jar) for jar in server_jars() if JARS.match(jar.name))
    command = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path]
    command += ["--add-opens=java.base/java.util=ALL-UNNAMED", str(ROOT / "tests/spring/SpringEnvironment.java")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=lab.directory, env=child_environment(), **pipes) as jvm:

        def ask(setup):
            request = {"arguments": setup.arguments, "variables": setup.variables, "options": setup.options}
            print(json.dumps({**request, "types": TYPES}), file=jvm.stdin, flush=True)
            return json.loads(jvm.stdout.readline())

        yield ask


def lay_out(directory, files):
    for old in directory.iterdir():
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


def ask_muster(lab, setup):
    options = " ".join(f"'-D{name}={value}'" for name, value in setup.options.items())
    result = lab.run(
        "musterd", "--print-config", *setup.arguments, env=setup.variables | {"JAVA_TOOL_OPTIONS": options}
    )
    if result.returncode != 0:
        return {"refusal": result.stderr}
    given = re.findall(r"^# (?!default$).*\n(.*?)=(.*)$", result.stdout, re.MULTILINE)
    return {"values": {key: value for key, value in given if key in TYPES or key.startswith(METADATA)}}


def difference(ours, theirs):
    if "values" in ours and "values" in theirs:
        keys = ours["values"].keys() | theirs["values"].keys()
        pairs = {key: (ours["values"].get(key, ""), theirs["values"].get(key, "")) for key in sorted(keys)}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    if "refusal" in theirs and ("refusal" in ours or MAY_START.search(theirs["refusal"])):
        return None
    return ours.get("refusal", "starts"), theirs.get("refusal", "starts")


def test_seeded_set_ups_give_springs_values(lab, spring):
    differences, started = [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        setup = Generator(seed).setup()
        lay_out(lab.directory, setup.files)
        theirs = spring(setup)
        started += "values" in theirs
        if found := difference(ask_muster(lab, setup), theirs):
            differences.append(f"seed {seed}, as (Muster, Spring): {found}")
    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:20])
    assert started >= SEEDS // 2, "Spring refuses most set-ups, so few values were compared"


def described_keys():
    """Each key of the configuration metadata. A map gets a key below it."""
    keys = set()
    for jar in server_jars():
        with zipfile.ZipFile(jar) as archive:
            for name in archive.namelist():
                if name.endswith("spring-configuration-metadata.json"):
                    for key in json.loads(archive.read(name)).get("properties", []):
                        keys.add(key["name"] + (".some" if "Map<" in key.get("type", "") else ""))
    return sorted(keys)


@pytest.mark.parametrize("as_variables", [False, True])
def test_every_key_that_the_jars_describe_has_a_verdict(lab, as_variables):
    # The keys that choose files and profiles would end the load early. The seeded set-ups cover them.
    keys = [key for key in described_keys() if not key.startswith(("spring.config.", "spring.profiles."))]
    assert {key.split(".")[0] for key in keys} >= {"server", "management", "spring", "eureka"}
    names = [key.replace(".", "_").replace("-", "").upper() for key in keys] if as_variables else keys
    without = []
    for start in range(0, len(names), 400):
        batch = names[start : start + 400]
        given = {"env": dict.fromkeys(batch, "1")} if as_variables else {}
        flags = [] if as_variables else [f"--{name}=1" for name in batch]
        report = lab.run("musterd", "--check-config", *flags, **given).stdout
        without += [name for name in batch if f": {name}: " not in report or f": {name}: unknown key" in report]
    assert without == []
