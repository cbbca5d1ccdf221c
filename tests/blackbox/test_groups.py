"""Auto-scaling groups: `PUT asg/{name}/status`."""

from urllib.parse import quote

import pytest

from harness import eventually, instance

GROUP = "orders v2/é"


def switch(client, value, group=GROUP):
    return client.request("PUT", f"/eureka/asg/{quote(group, safe='')}/status?value={value}", b"")


def test_a_disabled_group_withdraws_only_its_members_that_would_be_up(client):
    up, down, pinned = (instance(asgName=GROUP, status=status) for status in ("UP", "DOWN", "UP"))
    other, late = instance(asgName="another"), instance(asgName=GROUP)
    for each in (up, down, pinned, other):
        client.register(each).expect(204)
    client.set_override(pinned, "UP").expect(200)

    def statuses():
        return [client.status_of(each) for each in (up, late, down, pinned, other)]

    switch(client, "disabled").expect(200)
    client.register(late).expect(204)
    client.heartbeat(up, status="UP").expect(200)
    assert statuses() == ["OUT_OF_SERVICE", "OUT_OF_SERVICE", "DOWN", "UP", "UP"]
    assert client.instances(path="/eureka/apps/delta")[up["instanceId"]]["status"] == "OUT_OF_SERVICE"
    assert client.listing("/eureka/apps/delta")["apps__hashcode"] == "DOWN_1_OUT_OF_SERVICE_2_UP_2_"

    for bad in ("", "OUT_OF_SERVICE"):
        assert "ENABLED or DISABLED" in switch(client, bad).expect(400).text
    assert "longer than" in switch(client, "DISABLED", "x" * 5000).expect(400).text
    switch(client, "ENABLED").expect(200)
    assert statuses() == ["UP", "UP", "DOWN", "UP", "UP"]


@pytest.mark.threaded
def test_the_status_is_replicated_and_reaches_a_node_that_restarts(lab):
    first, second = lab.cluster(2, "--muster.peers.probe-interval=1h")
    member = instance(asgName=GROUP)
    first.client.register(member).expect(204)
    switch(first.client, "DISABLED").expect(200)
    eventually(lambda: second.client.status_of(member) == "OUT_OF_SERVICE")
    second.restart()
    assert second.client.status_of(member) == "OUT_OF_SERVICE"
    switch(second.client, "ENABLED").expect(200)
    eventually(lambda: first.client.status_of(member) == "UP")


def test_switching_a_group_takes_the_right_to_operate(lab):
    node = lab.node("--muster.users.app.role=write", "--muster.users.app.password=p", login=("admin", "q"))
    assert switch(node.client.using(login=("app", "p")), "DISABLED").status == 403
    switch(node.client, "DISABLED", "orders-v2").expect(200)
    node.wait_for_log("the auto-scaling group orders-v2 was disabled from 127.0.0.1 as admin")


def test_a_disabled_group_survives_a_crash(lab):
    node = lab.node("--muster.state-dir=state")
    switch(node.client, "DISABLED").expect(200)
    node.kill()
    node.start()
    member = instance(asgName=GROUP)
    node.client.register(member).expect(204)
    assert node.client.status_of(member) == "OUT_OF_SERVICE"
