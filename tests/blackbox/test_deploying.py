"""The recipes of docs/deploying.md: with real Spring traffic, and when things go wrong."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import kubernetes_validate
import pytest
import yaml

from harness import eventually, instance, traffic
from harness.musterctl import vacant_url
from harness.paths import program_command
from harness.polling import Poller
from harness.recipes import Kubernetes, Systemd, code_block

RECIPES = [Systemd, Kubernetes]


def timings(interval, cache):
    return f"--eureka.client.registry-fetch-interval-seconds={interval}", f"--muster.callers.cache-allowance={cache}s"


def urls_of(nodes):
    return [node.service_url for node in nodes]


@pytest.mark.java
def test_a_rolling_restart_fails_no_request(lab):
    interval, cache = 3, 4
    nodes = lab.cluster(3, *timings(interval, cache))
    urls = urls_of(nodes)
    systemd = Systemd(lab, urls, "app1")
    services = [traffic.Orders(lab, urls[0], systemd), traffic.Orders(lab, urls[1], Kubernetes(lab, urls, "orders-2"))]
    scaled = timings(interval, cache)[0], f"--spring.cloud.loadbalancer.cache.ttl={cache}s"
    # The hooks ask the first node, which has no caller of its own.
    callers = [traffic.caller(lab, urls[1], *scaled), traffic.gateway(lab, urls[2], *scaled)]
    requests = traffic.Traffic(lab, callers, services)

    for service in services:
        safe_at = service.wait_until_safe()
        reach = nodes[0].client.get_json(f"/muster/v1/instances/ORDERS/{service.recipe.instance_id}/reach")
        assert (reach["safe"], reach["reason"]) == (True, None)
        service.stop()
        assert requests.last_reached(service) < safe_at
        service.begin()
        systemd.wait_until_up()
    requests.wait_reaching(services[-1])
    assert requests.failures() == []

    # Without the wait, the same traffic shows failures through both callers.
    nodes[0].client.set_override(services[-1].instance, "OUT_OF_SERVICE").expect(200)
    services[-1].kill()
    eventually(lambda: {call.caller for call in requests.failures()} == {each.name for each in callers})


def registered(recipe, nodes, lease=90):
    orders = instance("ORDERS", recipe.instance_id, lease=lease)
    nodes[0].client.register(orders).expect(204)
    eventually(lambda: all(node.client.lists(orders) for node in nodes))
    return orders


@pytest.mark.parametrize("kind", RECIPES)
def test_a_hook_outlasts_dead_nodes_and_returns_only_when_it_is_safe(lab, kind):
    cache = 7  # longer than one request of the hook
    first, second = nodes = lab.cluster(2, *timings(1, cache), login=("admin", "secret"))
    recipe = kind(lab, [vacant_url(lab), *urls_of(nodes)], "app1")
    orders = registered(recipe, nodes)
    began = time.monotonic()
    with ThreadPoolExecutor() as pool:
        hook = pool.submit(recipe.before_stop)
        eventually(lambda: second.client.status_of(orders) == "OUT_OF_SERVICE")
        first.kill()
        result = hook.result()
    assert result.returncode == 0, result.stderr
    assert time.monotonic() - began > cache
    assert "secret" not in result.stdout + result.stderr


@pytest.mark.parametrize("evicted", [False, True])
@pytest.mark.parametrize("kind", RECIPES)
def test_a_new_process_does_not_inherit_the_drain_of_a_killed_one(lab, kind, evicted):
    nodes = lab.cluster(2)
    recipe = kind(lab, [vacant_url(lab), *urls_of(nodes)], "app1")
    orders = registered(recipe, nodes, lease=3 if evicted else 90)
    nodes[0].client.set_override(orders, "OUT_OF_SERVICE").expect(200)
    eventually(lambda: {node.client.status_of(orders) for node in nodes} == {None if evicted else "OUT_OF_SERVICE"})

    recipe.at_start()
    assert not nodes[0].client.lists(orders)
    nodes[1].client.register(instance("ORDERS", recipe.instance_id)).expect(204)
    eventually(lambda: [node.client.status_of(orders) for node in nodes] == ["UP", "UP"])


@pytest.mark.parametrize("kind", RECIPES)
def test_a_service_starts_while_no_node_answers(lab, kind):
    kind(lab, [vacant_url(lab)], "app1").at_start()


def test_systemd_does_not_wait_for_a_process_that_has_crashed(lab, node):
    recipe = Systemd(lab, [node.service_url], "app1")
    orders = registered(recipe, [node])
    assert recipe.before_stop(crashed=True).returncode == 0
    assert node.client.status_of(orders) == "UP"


def test_the_pre_stop_hook_gives_up_in_time_and_names_the_caller(lab, node):
    recipe = Kubernetes(lab, [node.service_url], "orders-1")
    recipe.env["DRAIN_SECONDS"] = "2"
    registered(recipe, [node])
    Poller(node.client, "for/shop/").settle()
    result = recipe.before_stop()
    assert result.returncode == 1
    assert '"safe":false' in result.stderr
    assert '"name":"shop"' in result.stderr.lower()


def test_systemd_understands_the_unit(lab):
    (musterctl,) = program_command("musterctl", lab.variant)[-1:]
    unit = lab.directory / "orders.service"
    unit.write_text(code_block("ini").replace("=-musterctl", f'=-"{musterctl}"') + "ExecStart=/bin/true\n")
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "orders.service" not in result.stderr


def test_the_deployment_follows_the_schema_and_its_grace_period_covers_the_hook(lab):
    deployment = yaml.safe_load(code_block("yaml"))
    assert kubernetes_validate.validate(deployment, "1.37", strict=True) == "1.37"
    hook = int(Kubernetes(lab, [], "orders-1").env["DRAIN_SECONDS"]) + 15
    assert deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] >= hook + 30
