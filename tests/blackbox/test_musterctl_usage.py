"""musterctl's arguments and help, and the man pages and completion, which must agree with its tables."""

import re
import shlex
import subprocess

import pytest

from harness import ROOT
from harness.musterctl import Musterctl
from harness.process import child_environment

OPTION = re.compile(r"^  (?:-., )?(--[a-z-]+(?: [A-Z][^a-z\s]*(?= |$))?)(?= |$)", re.MULTILINE)
ANNOUNCE = ["announce", "--app", "a", "--port", "80"]


@pytest.fixture(scope="module")
def ctl(module_lab):
    return Musterctl(module_lab)


@pytest.fixture(scope="module")
def overview(ctl):
    return ctl("--help")


@pytest.fixture(scope="module")
def helps(ctl, overview):
    """Each command's help, by its name and operands."""
    listed = re.search(r"Commands:\n(.*?)\n\n", overview, re.DOTALL)[1]
    synopses = [re.split(r"  +", line.strip())[0] for line in listed.splitlines()]
    return {synopsis: ctl(*name_of(synopsis), "--help") for synopsis in synopses}


def name_of(synopsis):
    return [word for word in synopsis.split() if word.isalpha() and word.islower()]


def manual(name):
    """The page as `man` shows it, by section."""
    command = ["man", "--warnings=w", "--local-file", ROOT / "docs/man" / name]
    result = subprocess.run(command, env=child_environment({"MANWIDTH": "80"}), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return sections(result.stdout, "")


def sections(text, indent):
    _, *parts = re.split(rf"^{indent}(\S.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described_options(text):
    return OPTION.findall(re.sub(r"(?m)(?<=\n\n) {5}|\A {5}", "", text))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "a command is missing"),
        (["list"], "there is no command 'list'"),
        (["http://u:secret@host", "apps"], "put --server before it"),
        (["drain", "orders"], "drain takes APP ID"),
        (["drain", "orders", ""], "an argument of drain is empty"),
        (["show", "a", "\udcff"], "is not UTF-8"),
        (["wait", "--up", "0", "orders\r"], "Unix line ends"),
        ([*ANNOUNCE, "--metadata", "zone=a\r"], "Unix line ends"),
        (["apps", "--up", "1"], "apps takes no --up"),
        (["apps", "--password=secret"], "--password-file or $MUSTER_PASSWORD"),
        (["apps", "-u", "me:secret"], "--user takes a name alone"),
        (["apps", "-u", "me"], "--user needs a password"),
        (["apps", "--server"], "--server needs URL"),
        (["apps", "-s", "me:secret@host:8761"], "is not made of URLs like http://"),
        (["apps", "--cacert", "absent.pem"], "cannot read absent.pem"),
        (["guard", "off"], "guard takes the word release"),
        (["instances", "--status", "gone"], "'gone' is not UP, DOWN"),
        (["instances", *(f"--column={key}" for key in "abcde")], "--column may be given 4 times"),
        (["metadata", "a", "b"], "metadata takes APP ID K=V..."),
        (["metadata", "a", "b", "k=1", "weight"], "musterctl: metadata takes KEY=VALUE"),
        (["metadata", "a", "b", "k=1", "k=2"], "names 'k' twice"),
        (["wait", "a", "--up", "1,000"], "--up: '1,000' is not a whole number"),
        (["wait", "a", "--timeout", "1.5m"], "--timeout: '1.5m' is not a duration"),
        (["compare", "old", "new"], "the first argument is not made of URLs"),
        (["announce", "--app", "a"], "announce needs --port"),
        ([*ANNOUNCE, "--port", "65536"], "is not from 1 to 65535"),
        ([*ANNOUNCE, "--app", "a\r"], "invisible character (U+000D)"),
        ([*ANNOUNCE, "--host", "http://a"], "--host takes a host's name"),
        ([*ANNOUNCE, "--ip", "1.2.3"], "is not an IPv4 or IPv6 address"),
        ([*ANNOUNCE, "--metadata", "zone"], "--metadata takes KEY=VALUE"),
        ([*ANNOUNCE, "--interval", "30"], "--interval: '30' is not from 1s"),
        ([*ANNOUNCE, "--health", "/health"], "--health is not a URL"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(ctl, arguments, message):
    complaint = ctl.refusal(*arguments, status=2)
    assert message in complaint
    assert "--help" in complaint
    assert "secret" not in complaint


def test_help_fits_a_terminal_and_its_examples_parse(ctl, overview, helps):
    assert len(helps) >= 17
    for text in [overview, *helps.values()]:
        assert max(map(len, text.splitlines())) <= 80, text
    for synopsis, text in helps.items():
        example = shlex.split(re.search(r"Examples:\n  musterctl (.*)", text)[1].partition(" > ")[0])
        assert synopsis.split()[0] in example
        # Files are read after the arguments, and before any server is asked.
        assert "cannot read absent.pem" in ctl.refusal(*example, "--cacert", "absent.pem", status=2)


def test_the_man_page_has_every_command_option_and_variable(overview, helps):
    page = manual("musterctl.1")
    commands = {synopsis: described_options(text) for synopsis, text in sections(page["COMMANDS"], "   ").items()}
    assert commands == {synopsis: OPTION.findall(text) for synopsis, text in helps.items()}
    assert described_options(page["OPTIONS"]) == OPTION.findall(overview)
    assert set(re.findall(r"\$\w+", page["OPTIONS"])) == set(re.findall(r"\$\w+", overview))


def test_the_daemons_man_page_has_its_modes_and_real_settings(lab):
    page, help_text = manual("musterd.8"), lab.run("musterd", "--help").stdout
    modes = re.compile(r"--[a-z-]+")
    assert set(modes.findall(page["OPTIONS"])) == set(modes.findall(help_text.partition("--help\n")[0])) | {"--help"}
    settings = re.findall(r"(?m)^ {7}(\w+\.\S+)$", page["SETTINGS"])
    assert len(settings) == 8
    for name in settings:
        assert f"--{name.removesuffix('.defaultZone')}" in help_text


def test_completion_offers_every_command_and_option(ctl, overview, helps):
    def offered(*words):
        return [
            line.split("\t")[0]
            for line in ctl.lab.run("musterctl", "--complete", *words, env=ctl.env).stdout.splitlines()
        ]

    assert offered("--user", "me", "") == list(dict.fromkeys(synopsis.split()[0] for synopsis in helps))
    for synopsis, text in helps.items():
        *first, last = name_of(synopsis)
        assert last in offered(*first, "")
        options = [option.split()[0] for option in OPTION.findall(overview + text)]
        assert offered(*first, last, "--") == [each for each in options if (last, each) != ("compare", "--server")]
