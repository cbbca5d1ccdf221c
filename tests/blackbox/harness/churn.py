"""Makes many changes quickly."""

from .client import Client
from .instances import instance

LOG_CAPACITY = 16384


def churn(client: Client, changes: int) -> None:
    """Overrides one instance of BUSY again and again, in batches as from a Java peer."""
    client.register(instance("BUSY", "busy")).expect(204)
    tasks = [
        {"appName": "BUSY", "id": "busy", "action": "StatusUpdate", "status": status} for status in ("DOWN", "UP") * 512
    ]
    for _ in range(0, changes, len(tasks)):
        client.request("POST", "/eureka/peerreplication/batch/", {"replicationList": tasks}).expect(200)
