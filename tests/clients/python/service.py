"""A service on py-eureka-client, driven as ../README.md describes."""

import asyncio
import sys

from py_eureka_client.eureka_client import EurekaClient


async def serve(url: str, app: str, port: str, lease: str) -> None:
    client = EurekaClient(
        eureka_server=url,
        app_name=app,
        instance_host="127.0.0.1",
        instance_ip="127.0.0.1",
        instance_port=int(port),
        renewal_interval_in_secs=1,
        duration_in_secs=int(lease),
    )
    await client.start()
    for line in sys.stdin:
        instances = client.applications.get_application(line.strip().upper()).up_instances
        print("found", " ".join(f"{each.hostName}:{each.port.port}" for each in instances), flush=True)
    await client.stop()


asyncio.run(serve(*sys.argv[1:]))
