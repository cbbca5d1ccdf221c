"""What musterd writes to stderr."""

import fcntl
import json
import os
import socket
import time
from datetime import datetime

import pytest

from harness import eventually, instance
from harness.churn import churn

JSON_LOG = "--muster.log.format=json"
CHANGES_IN_TEN_SECONDS = 1000


def records(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_every_line_of_a_run_is_json(lab):
    node = lab.node(JSON_LOG, "--no.such.setting=1")
    node.client.request("POST", "/eureka/apps/ORDERS", b'{"\xff', {"Content-Type": "application/json"}).expect(400)
    node.reload()
    node.wait_for_log("reloaded")
    node.stop()

    logged = records(node.log())
    assert {tuple(record) for record in logged} == {("time", "level", "message")}
    warnings = " ".join(record["message"] for record in logged if record["level"] == "WARN")
    assert "no.such.setting" in warnings
    assert "refused a registration of ORDERS" in warnings
    assert logged[-1]["message"] == "stopping"
    assert datetime.fromisoformat(logged[-1]["time"]).timestamp() == pytest.approx(time.time(), abs=60)


def test_a_failed_start_is_told_in_json(lab, node):
    result = lab.run("musterd", JSON_LOG, "--server.address=127.0.0.1", f"--server.port={node.port}")
    record = records(result.stderr)[-1]
    assert record["level"] == "ERROR"
    assert str(node.port) in record["message"]


def test_a_change_has_fields_that_users_text_cannot_forge(lab):
    node = lab.node(JSON_LOG, login=("deploy", "s3cret"))
    orders = instance("ORDERS", 'é"\\\n{"level":"ERROR"}\x1b[2J')
    node.client.register(orders).expect(204)
    node.client.set_override(orders, "OUT_OF_SERVICE").expect(200)

    record = records(node.log())[-1]
    assert record.pop("message").endswith(" got an override (OUT_OF_SERVICE) from 127.0.0.1 as deploy")
    assert record | {"time": None} == {
        "time": None,
        "level": "INFO",
        "type": "updated",
        "cause": "override",
        "app": "ORDERS",
        "id": orders["instanceId"],
        "status": "OUT_OF_SERVICE",
        "origin": "client",
        "address": "127.0.0.1",
        "user": "deploy",
    }
    assert "s3cret" not in node.log()


def test_the_longest_names_leave_room_for_the_source(node):
    app, name = "A" * 1024, "é" * 512
    node.client.register(instance(app, name, vipAddress=None, secureVipAddress=None)).expect(204)
    assert f"{app}/{name} registered (UP) from 127.0.0.1\n" in node.log()


def test_level_and_format_are_reloaded(lab):
    node = lab.node(files={"application.yml": "logging.level.root: WARN\n"})
    node.client.register(instance()).expect(204)
    assert node.log() == ""
    node.write("application.yml", "muster.log.format: json\n")
    node.reload()
    node.wait_for_log("reloaded")
    node.client.register(instance("ORDERS", "heard")).expect(204)
    assert [record.get("id") for record in records(node.log())] == [None, "heard"]


def test_a_flood_of_one_kind_is_limited_and_hides_no_other(node):
    churn(node.client, 3 * CHANGES_IN_TEN_SECONDS)
    node.client.cancel(instance("BUSY", "busy")).expect(200)
    # The flood may fall into two periods.
    assert CHANGES_IN_TEN_SECONDS <= node.log().count("got an override") <= 2 * CHANGES_IN_TEN_SECONDS
    assert "BUSY/busy was cancelled" in node.log()


def small_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 8192)
    return reader, writer


def small_socket():
    reader, writer = socket.socketpair()
    writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    return reader.detach(), writer.detach()


@pytest.mark.parametrize("channel", [small_pipe, small_socket])
def test_a_log_that_nobody_reads_stops_nothing_and_owns_up_to_what_it_lost(lab, channel):
    reader, writer = channel()
    os.set_blocking(reader, False)
    lab.callback(os.close, reader)
    node = lab.node(JSON_LOG, start=False)
    node.launch(stderr=writer)
    os.close(writer)
    node.wait_ready()
    for _ in range(100):
        node.client.register(instance()).expect(204)

    logged = records(os.read(reader, 1 << 20).decode())
    written = sum("app" in record for record in logged)
    node.client.register(instance("ORDERS", "heard")).expect(204)
    notice, change = records(eventually(lambda: os.read(reader, 1 << 20)).decode())
    assert notice["message"].startswith(f"{100 - written} lines were dropped")
    assert change["id"] == "heard"
