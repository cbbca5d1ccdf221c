"""How the dashboard's files are served. dashboard/ has what they do in a browser."""

from harness import ROOT

TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}


def test_each_file_is_served_as_written_and_only_once(client):
    files = [file for file in (ROOT / "src/dashboard/assets").iterdir() if file.suffix in TYPES]
    assert {file.suffix for file in files} == set(TYPES)
    tags = set()
    for file in files:
        reply = client.get(f"/assets/{file.name}").expect(200)
        assert (reply.body, reply.headers["Content-Type"]) == (file.read_bytes(), TYPES[file.suffix])
        assert (reply.headers["Cache-Control"], reply.headers["X-Content-Type-Options"]) == ("no-cache", "nosniff")
        client.get(f"/assets/{file.name}", headers={"If-None-Match": reply.headers["ETag"]}).expect(304)
        tags.add(reply.headers["ETag"])
    assert len(tags) == len(files)
    for name in ["index.html", "nothing.js", "main", "..%2Fdashboard.c"]:
        client.get(f"/assets/{name}").expect(404)


def test_the_dashboard_can_be_moved_or_switched_off(lab):
    moved = lab.node("--eureka.dashboard.path=/ops/board/").client
    moved.get("/").expect(404)
    assert 'data-root="./../../"' in moved.get("/ops/board").expect(200).text
    moved.get("/ops/board/assets/main.js").expect(200)
    without = lab.node("--eureka.dashboard.enabled=false").client
    without.get("/").expect(404)
    without.get("/assets/main.js").expect(404)


def test_the_page_asks_for_a_login_when_there_are_users(lab):
    client = lab.node(login=("ops", "secret")).client
    client.get("/").expect(200)
    assert client.using(login=None).get("/").expect(401).headers["WWW-Authenticate"].startswith("Basic")
