"""What musterd writes to stderr."""

import fcntl
import json
import os
import pty
import select
import signal
import socket
import time
import tty
from contextlib import suppress
from datetime import datetime

import pytest

from harness import eventually, instance
from harness.churn import churn
from harness.ports import is_listening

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
        "author": "deploy",
        "authorAddress": "127.0.0.1",
        "node": node.client.get_json("/muster/v1/cluster")["node"]["name"],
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


def terminal():
    reader, writer = pty.openpty()
    tty.setraw(writer)
    return reader, writer


def non_blocking_pipe():
    reader, writer = small_pipe()
    os.set_blocking(writer, False)
    return reader, writer


class UnreadLog:
    """A node whose stderr is read only when the test says so."""

    def __init__(self, lab, make_stderr):
        self._reader, writer = make_stderr()
        self._text = b""
        os.set_blocking(self._reader, False)
        lab.callback(os.close, self._reader)
        self.node = lab.node(JSON_LOG, start=False)
        self.node.launch(stderr=writer)
        os.close(writer)
        self.node.wait_ready()

    def register(self, count):
        """Each gives a line of over 4 KB. Returns the ids."""
        ids = [f"{number:01024}" for number in range(count)]
        for each in ids:
            self.node.client.register(instance("A" * 1024, each, vipAddress=None, secureVipAddress=None)).expect(204)
        return ids

    def read_until(self, words):
        def has_read_them():
            with suppress(OSError):
                while select.select([self._reader], [], [], 0.02)[0] and (piece := os.read(self._reader, 1 << 20)):
                    self._text += piece
            return words.encode() in self._text and self._text.endswith(b"\n")

        eventually(has_read_them, interval=0)
        return records(self._text.decode())


@pytest.mark.threaded
@pytest.mark.parametrize("make_stderr", [terminal, small_pipe, small_socket, non_blocking_pipe])
def test_a_log_that_nobody_reads_stops_nothing_and_reports_its_gap(lab, make_stderr):
    log = UnreadLog(lab, make_stderr)
    ids = log.register(400)

    *before, notice = log.read_until("lines were dropped")
    written = [record["id"] for record in before if "id" in record]
    assert written == ids[: len(written)]
    assert len(written) > 200
    assert notice["message"].startswith(f"{len(ids) - len(written)} lines were dropped")
    log.node.client.register(instance("ORDERS", "heard")).expect(204)
    assert log.read_until("heard")[-2] == notice


@pytest.mark.parametrize("make_stderr", [terminal, small_pipe])
def test_a_log_that_nobody_reads_does_not_prevent_a_stop(lab, make_stderr):
    log = UnreadLog(lab, make_stderr)
    log.register(50)
    log.node.stop()


def test_a_stop_writes_the_lines_that_are_still_queued(lab):
    log = UnreadLog(lab, small_pipe)
    ids = log.register(50)
    log.node.client.close()
    log.node.send_signal(signal.SIGTERM)
    eventually(lambda: not is_listening(log.node.port), interval=0.005)
    assert [record["id"] for record in log.read_until("stopping") if "id" in record] == ids
    assert log.node.wait_for_exit() == 0
