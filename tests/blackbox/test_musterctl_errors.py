"""What a script learns from a command that fails, and the warning of a time without a unit."""

import json

import pytest

from harness import instance
from harness.musterctl import Musterctl, Page, vacant_url

ASKING = ["apps", "instances", "show a b", "callers", "peers", "tasks", "history", "watch", "drain a b", "restore a b"]
ASKING += ["remove a b", "metadata a b k=v", "guard", "guard release", "wait a --timeout 0", "export"]
ASKING += ["status", "rule list", "rule set a --app a --drain", "rule remove a"]


def kind_of(ctl, *arguments, status=1, **options):
    result = ctl.run(*arguments, "--json", status=status, **options)
    error = json.loads(result.stdout)
    assert set(error) == {"error", "kind"}
    assert f"musterctl: {error['error']}\n" in result.stderr
    return error["kind"]


@pytest.mark.parametrize("command", ASKING)
def test_no_server_is_unreachable(lab, command):
    assert kind_of(Musterctl(lab), *command.split()) == "unreachable"


def test_each_cause_has_its_kind(lab, node):
    ctl = Musterctl(lab, node)
    node.client.register(instance("ORDERS", "o1")).expect(204)
    assert kind_of(ctl, "show", "orders", "o2") == kind_of(ctl, "drain", "orders", "o2") == "not-found"
    assert kind_of(ctl, "rule", "set", "all", "--app", "orders", "--drain") == "refused"
    assert kind_of(ctl, "import", "absent.json") == kind_of(ctl, "rule", "remove", "absent") == "not-found"
    assert kind_of(ctl, "import", ".") == kind_of(ctl, "import", "-", input="<xml/>") == "refused"
    assert kind_of(ctl, "wait", "orders", "--up", "2", "--timeout", "0") == "timed-out"
    assert kind_of(ctl, "compare", node.service_url, vacant_url(lab)) == "unreachable"
    assert kind_of(ctl, "drain", "--no-such-option", status=2) == kind_of(ctl, "drain", "a", status=2) == "usage"


@pytest.mark.parametrize(("status", "kind"), [(401, "refused"), (404, "refused"), (503, "unreachable")])
def test_a_wrong_server_is_never_taken_for_a_missing_instance(lab, status, kind):
    assert kind_of(Musterctl(lab, Page(lab, status).url), "show", "orders", "o1") == kind


def test_a_bare_number_is_warned_of_and_still_means_milliseconds(lab, node):
    ctl = Musterctl(lab, node)
    complaint = ctl.refusal("wait", "orders", "--timeout", "60")
    assert "--timeout 60 means 60 milliseconds; write 60s" in complaint
    assert "waited 60ms" in complaint
    for time in ["60ms", "0", "PT0S"]:
        assert "milliseconds" not in ctl.refusal("wait", "orders", "--timeout", time)
    assert "; a bare number is milliseconds" in ctl.refusal("apps", "--request-timeout", "5", status=2)
