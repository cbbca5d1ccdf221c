"""How time and memory grow when one request is ten times as large. Linear growth is a ratio of at most ten."""

from collections.abc import Callable, Iterator

from harness import Client, Node, instance, instance_path
from rig import Rig, cpu_seconds
from table import Row

ROUNDS = 5
REQUESTS = 20
#: Ten, and room for caches and sorting. Quadratic growth would give a hundred.
MOST = 15
SUBJECT = instance("ORDERS", "subject")

Work = Callable[[Client, int], None]


def json_metadata(client: Client, size: int) -> None:
    client.register({**SUBJECT, "metadata": {f"key-{number}": "value" for number in range(size)}}).expect(204)
    client.get("/eureka/apps", "application/xml").expect(200)


def xml_metadata(client: Client, size: int) -> None:
    keys = "".join(f"<key-{number}>value</key-{number}>" for number in range(size))
    body = (
        "<instance><app>ORDERS</app><hostName>h</hostName><ipAddr>127.0.0.1</ipAddr>"
        f"<dataCenterInfo><name>MyOwn</name></dataCenterInfo><metadata>{keys}</metadata></instance>"
    )
    client.request("POST", "/eureka/apps/ORDERS", body, {"Content-Type": "application/xml"}).expect(204)
    client.get("/eureka/apps").expect(200)


def batch(client: Client, size: int) -> None:
    items = [
        {"action": "Register", "appName": "ORDERS", "id": str(number), "instanceInfo": instance("ORDERS", str(number))}
        for number in range(size)
    ]
    reply = client.request("POST", "/eureka/peerreplication/batch/", {"replicationList": items}).expect(200)
    assert reply.json()["responseList"] == [{"statusCode": 200}] * size


def arguments(size: int, prefix: str = "") -> str:
    return "&".join(f"{prefix}{number:x}=v" for number in range(size))


def metadata_query(client: Client, size: int) -> None:
    client.register(SUBJECT).expect(204)
    client.request("PUT", f"{instance_path(SUBJECT)}/metadata?{arguments(size, 'k')}", b"").expect(200)


def heartbeat_query(client: Client, size: int) -> None:
    client.request("PUT", f"{instance_path(SUBJECT)}?{arguments(size)}", b"").expect(200)


def measure(node: Node, work: Work, size: int) -> tuple[float, float]:
    """CPU milliseconds for each request, and the rise of peak memory in MB."""
    node.client.register(SUBJECT).expect(204)
    cpu, memory = cpu_seconds([node]), node.rss(peak=True)
    for _ in range(REQUESTS):
        work(node.client, size)
    return (cpu_seconds([node]) - cpu) / REQUESTS * 1e3, (node.rss(peak=True) - memory) / 1e6


def sample(rig: Rig, work: Work, size: int) -> tuple[float, float]:
    node = rig.muster(durable=False)
    result = measure(node, work, size)
    node.close()
    return result


def growth(rig: Rig) -> Iterator[Row]:
    for name, work, size in [
        ("metadata keys in JSON", json_metadata, 2_000),
        ("metadata keys in XML", xml_metadata, 2_000),
        ("batch items", batch, 250),
        ("query arguments that set metadata", metadata_query, 200),
        ("query arguments on a heartbeat", heartbeat_query, 200),
    ]:
        rounds = [(*sample(rig, work, size), *sample(rig, work, 10 * size)) for _ in range(ROUNDS)]
        cpu, memory, large_cpu, large_memory = zip(*rounds, strict=True)
        yield Row(f"CPU for {10 * size:,} {name}", " ms", large_cpu, f"{size:,}", cpu, MOST, relative=True)
        bound = MOST if min(memory) > 0 else None
        yield Row("… and the rise in peak RSS", " MB", large_memory, f"{size:,}", memory, bound, relative=True)
