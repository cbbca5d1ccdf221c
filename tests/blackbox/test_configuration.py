"""A Eureka server's own configuration, on a running node."""

import re
import socket
from urllib.parse import urljoin

import pytest

from harness import ROOT, Client, eventually, instance
from harness.state import peer_states

PROBES = "--management.endpoint.health.probes.add-additional-paths=true"


def statuses(client, *paths):
    return [client.get(path).status for path in paths]


def test_a_context_path_moves_every_route_and_peers_follow(lab):
    first, second = lab.cluster(2, PROBES, context_path="/tools/registry")
    orders = instance()
    first.client.register(orders).expect(204)
    eventually(lambda: second.client.lists(orders))
    paths = ["/eureka/apps", "/eureka/v2/apps", "/muster/v1/cluster", "/metrics", "/actuator/health", "/readyz"]
    bare = first.client.using(context_path="")
    assert set(statuses(first.client, *paths)) == {200}
    assert set(statuses(bare, *paths, "/tools/registryx/eureka/apps")) == {404}


def test_the_management_port_takes_the_actuator_without_the_context_path(lab):
    port = lab.port()
    flags = [f"--management.server.port={port}", "--management.endpoints.web.base-path=/manage/", PROBES]
    node = lab.node(*flags, "--spring.application.name=registry", context_path="/registry")
    management = Client(port)
    lab.callback(management.close)
    actuator = [f"/manage/{name}" for name in ("health", "health/liveness", "health/readiness", "info", "prometheus")]
    assert set(statuses(management, *actuator)) == {200}
    assert set(statuses(management, "/actuator/health", "/registry/eureka/apps", "/eureka/apps", "/livez")) == {404}
    assert set(statuses(node.client, *actuator, "/actuator/health")) == {404}
    assert statuses(node.client, "/livez", "/readyz") == [200, 200]

    (own,) = node.client.instances("registry").values()
    assert own["healthCheckUrl"].endswith(f":{port}/manage/health")
    assert own["homePageUrl"].endswith(f":{node.port}/registry/")
    assert own["metadata"]["management.port"] == str(port)


@pytest.mark.parametrize(
    ("flag", "served"),
    [
        ("--management.endpoints.web.base-path=/", ["/health"]),
        ("--management.server.port={port}", ["/actuator/health"]),
        ("--management.server.port=-1", []),
    ],
)
def test_the_actuator_can_move_to_the_root_stay_or_go(lab, flag, served):
    port = lab.port()
    client = lab.node(flag.format(port=port), port=port).client
    assert [path for path in ("/health", "/actuator/health", "/livez") if client.get(path).status == 200] == served


def test_the_actuators_index_links_to_routes_that_have_moved(lab):
    port = lab.port()
    moves = ["server.base-path=/m", "endpoints.web.path-mapping.health=ping", "endpoints.web.path-mapping.info=/a/b"]
    flags = [f"--management.{setting}" for setting in (f"server.port={port}", *moves)]
    node = lab.node(*flags, "--spring.application.name=registry")
    management = Client(port)
    lab.callback(management.close)
    paths = {"self": "", "health": "/ping", "health-path": "/ping/{*path}", "info": "/a/b", "prometheus": "/prometheus"}
    assert management.get_json("/m/actuator")["_links"] == {
        name: {"href": f"http://127.0.0.1:{port}/m/actuator{path}", "templated": "{" in path}
        for name, path in paths.items()
    }
    served = [f"/m/actuator/{path}" for path in ("ping", "ping/readiness", "a/b", "prometheus")]
    assert set(statuses(management, *served)) == {200}
    assert set(statuses(management, "/actuator/health", "/m/actuator/health", "/m/actuator/info")) == {404}
    odd_host = management.get("/m/actuator", headers={"Host": "<b>"})
    assert odd_host.json()["_links"]["health"]["href"] == "/m/actuator/ping"
    (own,) = node.client.instances("registry").values()
    assert own["healthCheckUrl"].endswith(f":{port}/m/actuator/ping")


def test_an_actuator_at_the_root_leaves_the_dashboard_its_page(lab):
    client = lab.node("--management.endpoints.web.base-path=/").client
    assert client.get("/").expect(200).headers["Content-Type"].startswith("text/html")


@pytest.mark.parametrize("path", ["/board/lastn", "/board/lastn/"])
def test_javas_page_of_recent_events_leads_to_the_history(lab, path):
    location = lab.node("--eureka.dashboard.path=/board").client.get(path).expect(302).headers["Location"]
    assert urljoin(f"http://a{path}", location) == "http://a/board/#/history"


def test_probes_need_no_login_and_only_readiness_waits_for_the_first_copy(lab):
    peer = lab.node(start=False)
    node = lab.node(PROBES, "--muster.startup.max-wait=1h", peers=[peer.service_url], login=("a", "b"), start=False)
    node.start(ready=False)
    probe = node.client.using(login=None)
    lab.callback(probe.close)
    assert statuses(probe, "/livez", "/actuator/health", "/readyz", "/actuator/info") == [200, 200, 503, 401]
    peer.start()
    eventually(lambda: probe.get_json("/readyz") == {"status": "UP"})


def test_info_shows_the_settings_nested_and_as_text(lab):
    file = "spring.application.name: registry\ninfo:\n  app: {name: '${spring.application.name}', note: '\"<é>'}\n"
    info = lab.node("--info.team=core", files={"application.yml": file}).client.get_json("/actuator/info")
    assert re.fullmatch(r"\d+\.\d+\.\d+", info.pop("muster")["version"])
    assert info == {"app": {"name": "registry", "note": '"<é>'}, "team": "core"}


def test_the_log_level_applies_at_the_start_and_on_a_reload(lab):
    node = lab.node(files={"application.yml": "logging.level.ROOT: WARN\nmisspelt: 1"})
    node.client.register(instance("ORDERS", "quiet")).expect(204)
    assert re.findall(r" (DEBUG|INFO|WARN) ", node.log()) == ["WARN"]
    node.write("application.yml", "logging.level.root: info")
    node.reload()
    node.wait_for_log("reloaded")
    node.client.register(instance("ORDERS", "loud")).expect(204)
    node.wait_for_log("INFO .*loud")
    assert "quiet" not in node.log()


def test_the_peers_are_every_zone_of_this_region_and_no_other(lab):
    nodes = a, b, far = [lab.node(start=False) for _ in range(3)]
    file = f"""
eureka.client:
  region: eu
  availabilityZones: {{eu: 'a,b', us: far}}
  serviceUrl: {{a: '{a.service_url}', b: '{b.service_url.removesuffix("/")}', far: '{far.service_url}'}}
"""
    for node in (a, b):
        node.write("application.yml", file)
        node.launch()
    eventually(lambda: [peer_states(node) for node in nodes[:2]] == [{b.service_url: "up"}, {a.service_url: "up"}])
    assert re.search("WARN.*the zone far is not among those in use", a.log())


def test_my_url_is_never_called(lab):
    own = f"http://127.0.0.1:{lab.port()}/eureka"
    node = lab.node(f"--eureka.server.my-url={own}", peers=[own.replace("//", "//user:word@") + "/"])
    assert peer_states(node) == {}
    node.wait_for_log("there are no peers")


def test_a_named_node_lists_itself_on_its_peers_until_it_stops(lab):
    file = """
spring.application.name: eureka-server
eureka.instance: {hostname: a.example.test, ip-address: 192.0.2.1, metadata-map.zone: a}
"""
    named = lab.node(files={"application.yml": file}, start=False)
    shy = lab.node("--eureka.client.register-with-eureka=false", files={"application.yml": file}, start=False)
    lab.join(named, shy, lab.node(start=False))
    (own,) = eventually(lambda: shy.client.instances()).values()
    home = f"http://a.example.test:{named.port}/"
    expected = {
        "instanceId": f"a.example.test:eureka-server:{named.port}",
        "app": "EUREKA-SERVER",
        "ipAddr": "192.0.2.1",
        "status": "UP",
        "vipAddress": "eureka-server",
        "port": {"$": named.port, "@enabled": "true"},
        "statusPageUrl": home + "actuator/info",
        "metadata": {"zone": "a", "management.port": str(named.port)},
    }
    assert {name: own[name] for name in expected} == expected
    named.stop()
    eventually(lambda: shy.client.instances() == {})


def test_the_nodes_own_listing_comes_back_after_a_removal(lab):
    own = "--eureka.instance."
    flags = [f"{own}prefer-ip-address=true", f"{own}ip-address=2001:db8::1", f"{own}instance-id=self"]
    node = lab.node("--spring.application.name=registry", f"{own}lease-renewal-interval-in-seconds=1", *flags)
    listed = node.client.instances()["self"]
    assert (listed["hostName"], listed["homePageUrl"]) == ("2001:db8::1", f"http://[2001:db8::1]:{node.port}/")
    node.client.cancel(listed).expect(200)
    eventually(lambda: node.client.lists(listed))


def test_checking_gives_each_key_one_of_three_verdicts_and_binds_nothing(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (lab.directory / "application.yml").write_text(f"""\
server: {{address: 127.0.0.1, port: {taken.getsockname()[1]}}}
eureka:
  server:
    use-read-only-response-cache: false
    enable-self-preservaton: false
  client.serviceUrl.defaultZone: http://peer:hush@127.0.0.1:{taken.getsockname()[1]}/eureka/
""")
        checked = lab.run("musterd", "--check-config")
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()
    assert checked.returncode == 0
    assert {
        "application.yml:1: server.port: used",
        "application.yml:4: eureka.server.use-read-only-response-cache: not needed: every read shows the latest change",
        "warning: application.yml:5: eureka.server.enable-self-preservaton: unknown key, ignored; "
        "the nearest is eureka.server.enable-self-preservation",
    } <= set(checked.stdout.splitlines())
    assert "hush" not in checked.stdout


@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("muster.users.ann:\n  role: read\n  password: '{bcrypt}hush'", "3: muster.users.ann.password: user ann"),
        ("server.ssl:\n  key-store: junk\n  key-store-password: hush", "2: server.ssl.key-store: "),
        ("eureka.client.tls:\n  enabled: true\n  trust-store: junk", "3: eureka.client.tls.trust-store: "),
    ],
)
def test_a_bad_hash_or_store_is_told_with_its_line_and_key(lab, text, blamed):
    (lab.directory / "application.yml").write_text(text)
    (lab.directory / "junk").write_text("no store")
    checked = lab.run("musterd", "--check-config")
    *verdicts, problem, conclusion = checked.stdout.splitlines()
    assert problem.startswith(f"error: application.yml:{blamed}")
    assert (checked.returncode, conclusion) == (2, "The configuration is not valid.")
    assert verdicts[-1].endswith(": used")
    assert "hush" not in checked.stdout


def test_deltas_can_be_refused(lab):
    client = lab.node("--eureka.server.disableDelta=true").client
    assert statuses(client, "/eureka/apps/delta", "/eureka/apps") == [403, 200]


def test_the_sample_cluster_replicates(lab):
    nodes = [lab.node(f"--spring.profiles.active={name}", bare=True, start=False) for name in "abc"]
    sample = (ROOT / "conf/cluster.yml").read_text()
    for node in nodes:
        node.write("application.yml", re.sub(r"876(\d)", lambda port: str(nodes[int(port[1]) - 1].port), sample))
        node.launch()
    for node in nodes:
        node.wait_ready()
    orders = instance()
    nodes[0].client.register(orders).expect(204)
    eventually(lambda: all(node.client.lists(orders) for node in nodes))
    assert peer_states(nodes[0]).keys() == {node.service_url for node in nodes[1:]}
