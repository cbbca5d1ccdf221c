"""Two processes that use one id are warned of, and one that restarts or moves is not."""

from harness import eventually, instance


def conflicts(node):
    (line,) = [line for line in node.client.get("/metrics").text.splitlines() if line.startswith("muster_id_conflicts")]
    return int(line.split()[1])


def test_processes_that_keep_replacing_each_other_are_named_on_every_node(lab):
    nodes = lab.cluster(2)
    twins = [instance("ORDERS", "same", hostName=f"web-{number}", port=8080 + number) for number in range(2)]
    for turn in range(5):
        assert conflicts(nodes[0]) == 0
        twin = twins[turn % 2]
        nodes[turn % 2].client.register(twin).expect(204)
        eventually(
            lambda twin=twin: all((n.client.lookup(twin) or {}).get("hostName") == twin["hostName"] for n in nodes)
        )
    for node in nodes:
        assert conflicts(node) == 1
        node.wait_for_log(r"WARN .*ORDERS/same .*web-1:8081.* web-0:8080")


def test_a_process_that_has_lost_its_place_and_goes_on_renewing_is_noticed(node):
    older, newer = (instance("ORDERS", "same", hostName=f"web-{n}", lastDirtyTimestamp=str(n)) for n in (1, 2))
    for document in (older, newer):
        node.client.register(document).expect(204)
    for _ in range(3):
        assert conflicts(node) == 0
        for document in (older, newer):
            node.client.heartbeat(document, lastDirtyTimestamp=document["lastDirtyTimestamp"]).expect(200)
    assert conflicts(node) == 1
    node.wait_for_log(r"WARN .*ORDERS/same .*web-2:8080 .* is listed")


def test_one_process_is_no_conflict(node):
    for turn in range(10):
        restarted = instance("ORDERS", "restarts", status=("STARTING", "UP")[turn % 2])
        moved = instance("ORDERS", "moves", ipAddr=f"192.0.2.{turn}")
        alternates = instance("ORDERS", "cancels", port=8080 + turn % 2)
        for document in (restarted, moved, alternates):
            node.client.register(document).expect(204)
        node.client.cancel(alternates).expect(200)
        node.client.heartbeat(restarted, lastDirtyTimestamp=1).expect(200)  # A client with a wrong idea of its time.
    assert conflicts(node) == 0
