"""musterctl's tables, JSON and terminal output."""

import json
import re
import subprocess
import time

import pytest

from harness import eventually, instance
from harness.musterctl import Musterctl, rows
from harness.paths import program_command
from harness.process import child_environment

HOSTILE = "a\x1b[2J\x9b1m\u202e\n\x7fz"
ESCAPED = r"a\u001b[2J\u009b1m\u202e\u000a\u007fz"


@pytest.fixture(scope="module")
def ctl(module_lab):
    node = module_lab.node()
    secure = {"port": 80, "securePort": {"$": 8443, "@enabled": "true"}}
    tls_only = instance("BILLING", "billing/1 ü", hostName="::1", status="DOWN", lease=900, **secure)
    tls_only["port"]["@enabled"] = "false"
    for document in [
        instance("ORDERS", "orders-1", lease=900, metadata={"zone": "a", "build&v": "2=1"}, homePageUrl="http://h/"),
        instance("ORDERS", "orders-2", lease=900, port=8081, metadata={"zone": "b"}),
        instance("注文", "注文-1", lease=900),
        instance("ODD", HOSTILE, lease=900, metadata={HOSTILE: HOSTILE}),
        tls_only,
    ]:
        node.client.register(document).expect(204)
    node.client.set_override(instance("ORDERS", "orders-2"), "OUT_OF_SERVICE").expect(200)
    return Musterctl(module_lab, node)


def test_apps_are_aligned_by_display_width(ctl):
    assert ctl("apps") == (
        "APP      INSTANCES  UP  DOWN  STARTING  OUT_OF_SERVICE  UNKNOWN\n"
        "BILLING  1          -   1     -         -               -\n"
        "ODD      1          1   -     -         -               -\n"
        "ORDERS   2          1   -     -         1               -\n"
        "注文     1          1   -     -         -               -\n"
    )
    assert ctl.json("apps")["apps"][2] == {"name": "ORDERS", "instances": 2, "statuses": {"OUT_OF_SERVICE": 1, "UP": 1}}


def test_instances_show_status_and_address(ctl):
    table = {row["ID"]: row for row in rows(ctl("instances"))}
    assert [table["orders-2"][title] for title in ("STATUS", "ADDRESS", "ZONE")] == [
        "OUT_OF_SERVICE",
        "127.0.0.1:8081",
        "b",
    ]
    assert table["billing/1 ü"]["ADDRESS"] == "https://[::1]:8443"
    assert re.fullmatch(r"\d\w+ ago", table["orders-1"]["HEARTBEAT"])


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        (["orders"], ["orders-1", "orders-2"]),
        (["--status", "down"], ["billing/1 ü"]),
        (["orders", "--zone=b"], ["orders-2"]),
        (["--metadata", "build&v=2=1", "--metadata", "zone=a"], ["orders-1"]),
        (["--search", "注"], ["注文-1"]),
        (["nothing"], []),
    ],
)
def test_instances_are_filtered(ctl, filters, ids):
    assert [each["id"] for each in ctl.json("instances", *filters)["instances"]] == ids


def test_show_describes_one_instance(ctl):
    facts = [tuple(re.split(r"  +", line)) for line in ctl("show", "orders", "orders-1").splitlines()]
    wanted = {("Status", "UP"), ("Port", "8080"), ("Lease", "15m"), ("Home page", "http://h/"), ("Metadata", "zone=a")}
    assert wanted <= set(facts)
    assert re.search(r"Reported +UP\nOverride +OUT_OF_SERVICE\n", ctl("show", "orders", "orders-2"))
    assert ctl.json("show", "billing", "billing/1 ü")["securePort"] == 8443
    assert r"no instance 'x\u001b' of 'orders'" in ctl.refusal("show", "orders", "x\x1b")


@pytest.mark.parametrize(
    "command", [["instances"], ["history"], ["show", "odd", HOSTILE], ["--json", "instances"], ["export"]]
)
def test_control_characters_never_reach_the_output(ctl, command):
    output = ctl(*command)
    assert not set(output) & set("\x1b\x9b\u202e\x7f")
    if output.startswith("{"):
        assert json.dumps(HOSTILE) in json.dumps(json.loads(output))
    else:
        assert ESCAPED in output


def test_tasks_and_an_empty_peer_list(ctl):
    assert {row["TASK"]: row["EVERY"] for row in rows(ctl("tasks"))}["eviction"] == "1s"
    assert "peer-refresh" in [task["name"] for task in ctl.json("tasks")["tasks"]]
    alone = ctl.run("peers")
    assert (alone.stdout, alone.stderr) == ("", "musterctl: the node has no peers\n")
    assert ctl.json("peers") == {"peers": []}


def test_colour_and_progress_appear_only_on_a_terminal(ctl):
    assert "\x1b[32mUP\x1b[0m" in ctl.on_terminal("instances", "orders")
    assert "\x1b" not in Musterctl(ctl.lab, env=ctl.env | {"NO_COLOR": "1"}).on_terminal("instances", "orders")
    wait = ["wait", "orders", "--up", "2", "--timeout", "2s"]
    assert re.match(r"\[\ds of 2s\] 'orders' has 1 UP of 2 registered\r.*\rmusterctl: waited", ctl.on_terminal(*wait))


def test_a_narrow_terminal_loses_a_spare_column_and_is_told(ctl):
    *table, note = re.sub(r"\x1b\[\d+m", "", ctl.on_terminal("instances", "orders", columns=55)).splitlines()
    assert table[0].split() == ["APP", "ID", "STATUS", "ZONE", "HEARTBEAT"]
    assert max(map(len, table)) <= 55
    assert "no room for ADDRESS" in note
    assert "ADDRESS" in ctl.on_terminal("instances", "orders", columns=20).splitlines()[0]


def test_only_a_terminal_leaves_out_todays_date(ctl):
    at_noon = Musterctl(ctl.lab, env=ctl.env | {"TZ": f"NOON{time.gmtime().tm_hour - 12:+}"})
    assert re.match(r"1[123]:\d\d:\d\d  ", at_noon.on_terminal("history").splitlines()[1])
    assert re.match(r"\d{4}-\d\d-\d\d 1[123]:", at_noon("history").splitlines()[1])


def test_history_tells_who_changed_what_and_why_an_instance_left(lab):
    node = lab.node(login=("alice", "secret"))
    ctl, silent = Musterctl(lab, node), instance("ORDERS", "orders-1", lease=3)
    node.client.register(instance("ORDERS", "other")).expect(204)
    node.client.register(silent).expect(204)
    node.client.set_override(silent, "DOWN").expect(200)
    eventually(lambda: node.client.get_json("/muster/v1/history")["events"][0]["type"] == "evicted")
    evicted, *earlier = rows(ctl("history", "orders", "orders-1"))
    assert (evicted["EVENT"], evicted["BY"]) == ("evicted", "sweep")
    assert re.fullmatch(r"no heartbeat for \d+s", evicted["CAUSE"])
    assert [(row["STATUS"], row["BY"], row["CAUSE"]) for row in earlier] == [
        ("DOWN", "alice@127.0.0.1", "override"),
        ("UP", "alice@127.0.0.1", "registration"),
    ]
    newest = ctl.run("--json", "history", "--limit", "2")
    assert [event["type"] for event in json.loads(newest.stdout)["events"]] == ["evicted", "updated"]
    assert "--limit shows more" in newest.stderr


def test_output_that_cannot_be_written_is_a_failure(ctl):
    command = [*program_command("musterctl", ctl.lab.variant), "export"]
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, env=child_environment(ctl.env), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "musterctl: cannot write the output: No space left on device\n")


def test_the_guard_is_shown_and_released(lab):
    node = lab.node("--muster.guard.min-late=1")
    ctl = Musterctl(lab, node)
    assert "is not holding" in ctl("guard")
    assert "was not holding" in ctl("guard", "release")
    silent = instance(lease=3)
    node.client.register(silent).expect(204)
    eventually(lambda: node.client.get_json("/muster/v1/cluster")["guard"]["holding"])
    assert re.search(r"is holding.*\nLate leases: 1 of 1\.\nIt lets go by \d{4}-.*guard release", ctl("guard"))
    assert ctl.json("guard")["late"] == 1
    assert ctl.json("guard", "release") == {"server": node.service_url, "released": True}
    eventually(lambda: not node.client.lists(silent))
