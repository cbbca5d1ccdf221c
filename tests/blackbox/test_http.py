"""What RFC 9110 asks of the real routes, byte by byte."""

import http.client

import pytest

from harness import instance


def exchange(client, line, *headers):
    """The status, the headers, and every byte after them."""
    with client.connect() as connection, connection.makefile("rb") as reply:
        connection.sendall("\r\n".join([f"{line} HTTP/1.1", "Host: x", "Connection: close", *headers, "", ""]).encode())
        return int(reply.readline().split()[1]), http.client.parse_headers(reply), reply.read()


@pytest.mark.parametrize(
    ("path", "accept"),
    [("/muster/v1/watch", "text/event-stream"), ("/eureka/apps", "application/json"), ("/metrics", "text/plain")],
)
def test_no_byte_follows_the_headers_after_head(client, path, accept):
    status, headers, rest = exchange(client, f"HEAD {path}", f"Accept: {accept}")
    assert (status, rest) == (200, b"")
    assert headers["Content-Type"].startswith(accept)
    assert headers["Content-Length"] != "0"


def test_several_lines_of_a_list_header_are_one_list(client):
    lines = ["Accept: text/html", "Accept-Encoding: br", "Accept: application/json", "Accept-Encoding: gzip"]
    status, headers, _ = exchange(client, "GET /eureka/apps", *lines)
    assert (status, headers["Content-Type"], headers["Content-Encoding"]) == (200, "application/json", "gzip")
    known = ['If-None-Match: "other"', f"If-None-Match: {headers['ETag']}"]
    assert exchange(client, "GET /eureka/apps", *lines, *known)[0] == 304


@pytest.mark.parametrize("path", ["/eureka/apps", "/eureka/apps/delta", "/eureka/apps/ORDERS", "/"])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_304_states_the_length_of_its_200(client, path, encoding):
    client.register(instance("ORDERS")).expect(204)
    _, first, body = exchange(client, f"GET {path}", f"Accept-Encoding: {encoding}")
    status, second, rest = exchange(
        client, f"GET {path}", f"Accept-Encoding: {encoding}", f"If-None-Match: {first['ETag']}"
    )
    assert (status, second["Content-Length"], rest) == (304, str(len(body)), b"")


def test_a_204_states_no_length(client):
    assert "Content-Length" not in client.register(instance()).expect(204).headers
