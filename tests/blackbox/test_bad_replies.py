"""A peer or region that answers with megabytes of junk is refused early, and does not hold up a stop."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import eventually, instance

JUNK_BYTES = 15_000_000
GAVE_UP = r"gave up after (\d+) items that cannot be read"
HEADER = {"protocol": 1, "ready": True, "clock": 1, "node": "00000000000000aa", "digest": "0000000000000001"}


def junk(item):
    return ",".join([item] * (JUNK_BYTES // (len(item) + 1)))


def listing(instances):
    return f'{{"applications":{{"application":[{{"name":"ORDERS","instance":[{instances}]}}]}}}}'


def muster_replies(records):
    return {
        "hello": json.dumps(HEADER),
        "digests": json.dumps(HEADER | {"digests": "0000000000000001" + "0" * 16 * 255}),
        "records": json.dumps(HEADER | {"done": 1})[:-1] + f',"records":[{records}]}}',
    }


def serve(lab, replies):
    """A mock that answers by the last segment of the path, and else with 404. Returns its service URL."""

    replies = {"batch": '{"responseList":[]}'} | replies

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = replies.get(self.path.partition("?")[0].rstrip("/").rpartition("/")[2], "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    server = lab.enter_context(ThreadingHTTPServer(("127.0.0.1", lab.port()), Handler))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    lab.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/eureka/"


def assert_gives_up_and_stops(node):
    node.start(ready=False)
    assert int(node.wait_for_log(GAVE_UP)[1]) < 2000
    node.stop()


@pytest.mark.parametrize("item", ["0", "{}"])
def test_junk_records_from_a_muster_peer(lab, item):
    assert_gives_up_and_stops(lab.node(peers=[serve(lab, muster_replies(junk(item)))], start=False))


def test_a_junk_listing_from_a_java_peer(lab):
    assert_gives_up_and_stops(lab.node(peers=[serve(lab, {"apps": listing(junk("{}"))})], start=False))


def test_a_junk_listing_from_a_region(lab):
    url = serve(lab, {"apps": listing(junk("{}"))})
    assert_gives_up_and_stops(lab.node(f"--eureka.server.remote-region-urls-with-name.west={url}", start=False))


def test_junk_records_in_a_request_are_refused(client):
    node_id = client.get_json("/eureka/peerreplication/muster/hello")["node"]
    body = json.dumps(HEADER | {"to": node_id, "records": [0] * 100_000})
    reply = client.request("POST", "/eureka/peerreplication/muster/changes", body, {"Content-Type": "application/json"})
    assert "items that cannot be read" in reply.expect(413).text


def test_bad_instances_among_good_ones_hold_up_none(lab):
    first, last = instance("ORDERS", "first"), instance("ORDERS", "last")
    url = serve(lab, {"apps": listing(",".join([json.dumps(first), *["{}"] * 500, json.dumps(last)]))})
    node = lab.node(peers=[url])
    eventually(lambda: node.client.lists(first) and node.client.lists(last))
