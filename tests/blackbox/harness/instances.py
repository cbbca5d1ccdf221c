"""Instance documents, as a client registers them."""

import itertools
from typing import Any

from .ports import LOOPBACK

Instance = dict[str, Any]

_serial = itertools.count(1)


def instance(
    app: str = "ORDERS",
    instance_id: str | None = None,
    *,
    port: int = 8080,
    lease: int = 90,
    renewal: int | None = None,
    **fields: Any,
) -> Instance:
    """A valid document, with a new id unless given one. `fields` add or replace members; None removes one.

    The renewal interval defaults to a third of the lease, so the shortest lease that holds as asked is 3 s.
    """
    document = {
        "instanceId": instance_id or f"{app.lower()}-{next(_serial)}",
        "app": app,
        "hostName": LOOPBACK,
        "ipAddr": LOOPBACK,
        "status": "UP",
        "port": {"$": port, "@enabled": "true"},
        "securePort": {"$": 443, "@enabled": "false"},
        "vipAddress": app.lower(),
        "secureVipAddress": app.lower(),
        "dataCenterInfo": {"@class": "com.netflix.appinfo.InstanceInfo$DefaultDataCenterInfo", "name": "MyOwn"},
        "leaseInfo": {"renewalIntervalInSecs": renewal or max(1, lease // 3), "durationInSecs": lease},
    }
    return {name: value for name, value in (document | fields).items() if value is not None}


def id_of(document: Instance) -> str:
    return document.get("instanceId") or document["hostName"]
