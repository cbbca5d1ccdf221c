"""A seeded stream of requests to all of Eureka's routes, for two servers to answer."""

import dataclasses
import itertools
import random
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from . import oddities
from .answers import Call
from .client import Client, instance_path
from .instances import Instance, instance

STEPS = 900
JSON, XML = "application/json", "application/xml"
ACCEPTS = [None, "*/*", XML, JSON, JSON, "application/json, application/*+json", "application/json;charset=UTF-8"]
ACCEPTS += ["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "application/*", "text/plain"]


class Stream:
    """Random requests. It looks at Java's registry only to steer clear of the departures."""

    def __init__(self, rng: random.Random, java: Client) -> None:
        self.rng, self.java = rng, java
        self.dirty = itertools.count(1_700_000_000_000, 10)
        apps = itertools.cycle(["orders", "BILLING", "Café & co"])
        self.names = [{"app": next(apps), "instanceId": f"{n}{oddities.text(rng, oddities.TAME)}"} for n in range(12)]

    def __iter__(self) -> Iterator[Call]:
        yield from self.every_listing()
        writes = [self.register, self.register, self.heartbeat, self.override, self.restore, self.annotate, self.cancel]
        writes.append(self.batch)
        for _ in range(STEPS):
            name = self.rng.choice(self.names)
            kind = self.rng.choice([*writes, *[self.read] * 7, self.mistake])
            if call := kind(name, self.java.lookup(name)):
                yield self.respelt(call)
        yield from self.samples()
        yield from self.every_listing()
        yield from mistakes()

    def every_listing(self) -> Iterator[Call]:
        paths = ["apps", "apps/delta", "apps/ORDERS", "vips/shop", "svips/stock", "vips/nothing"]
        for path, accept, form, coding in itertools.product(paths, [JSON, XML], ["full", "compact"], ["", "gzip"]):
            yield Call("GET", f"/eureka/{path}", None, {"Accept": accept, "X-Eureka-Accept": form} | gzip_if(coding))

    def respelt(self, call: Call) -> Call:
        path, mark, query = call.path.removeprefix("/eureka").partition("?")
        path = self.rng.choice(["/eureka", "/eureka", "/eureka/v2", "/eureka/v2%20", "//eureka"]) + path
        path = self.rng.choice([path, path + "/", path.replace("%3A", ":").replace("%2B", "+")])
        return dataclasses.replace(call, path=path + mark + query)

    def register(self, name: Instance, held: Instance | None) -> Call:
        document = oddities.furnished(self.rng, name["app"], name["instanceId"], oddities.VALUES)
        stale = held and held["actionType"] == "ADDED" and self.rng.random() < 0.2
        document["lastDirtyTimestamp"] = self.rng.choice([int, str])(1 if stale else next(self.dirty))
        document["status"] = self.rng.choice(["UP", "UP", "DOWN", "STARTING", None])
        if document["status"] == "DOWN" and not held:  # it may have been cancelled just now
            document["status"] = "STARTING"
        if stale:
            document["leaseInfo"] = held["leaseInfo"]
        path = f"/eureka/apps/{quote(name['app'])}"
        if self.rng.random() < 0.3:
            document |= {"appGroupName": "GROUP", "metadata": {"build__id": oddities.text(self.rng, oddities.VALUES)}}
            return Call("POST", path, oddities.as_xml("instance", document), {"Content-Type": XML})
        document["metadata"] = oddities.pairs(self.rng, oddities.KEYS, oddities.VALUES) | self.rng.choice(
            [{}, {}, {"weight": 5, "canary": True, "ratio": 1.5, "none": None}]
        )
        return Call("POST", path, {"instance": document})

    def heartbeat(self, name: Instance, held: Instance | None) -> Call:
        dirty = int(held["lastDirtyTimestamp"]) if held else 1
        query = self.rng.choice([{}, {"status": "UP", "lastDirtyTimestamp": dirty + self.rng.choice([-1, 0, 0, 1])}])
        headers = self.rng.choice([{}, {"Accept": JSON}]) | self.rng.choice(
            [{}, {"x-netflix-discovery-replication": "true"}]
        )
        return Call("PUT", f"{instance_path(name)}?{urlencode(query)}", self.rng.choice(["", {}]), headers)

    def override(self, name: Instance, held: Instance | None) -> Call | None:
        value = self.rng.choice(["OUT_OF_SERVICE", "OUT_OF_SERVICE", "UP", "DOWN"])
        if not held or held["status"] != value:
            return Call("PUT", f"{instance_path(name)}/status?value={value}", "")

    def restore(self, name: Instance, held: Instance | None) -> Call | None:
        value = "UP" if held and held["leaseInfo"]["serviceUpTimestamp"] else "DOWN"
        if not held or held["overriddenStatus"] != "UNKNOWN":
            return Call("DELETE", f"{instance_path(name)}/status?value={value}")

    def annotate(self, name: Instance, held: Instance | None) -> Call:
        entries = oddities.pairs(self.rng, oddities.KEYS, oddities.VALUES)
        return Call("PUT", f"{instance_path(name)}/metadata?{urlencode(entries)}", "")

    def cancel(self, name: Instance, held: Instance | None) -> Call:
        return Call("DELETE", instance_path(name))

    def batch(self, name: Instance, held: Instance | None) -> Call:
        dirty = int(held["lastDirtyTimestamp"]) if held else 1
        item = {"appName": name["app"].upper(), "id": name["instanceId"], "status": "UP", "action": "Heartbeat"}
        items = [item | {"lastDirtyTimestamp": dirty + step} for step in (-1, 0, 1)]
        return Call("POST", "/eureka/peerreplication/batch", {"replicationList": items}, {"Accept": JSON})

    def read(self, name: Instance, held: Instance | None) -> Call:
        listings = ["apps", "apps?regions=elsewhere", "apps/delta", f"apps/{quote(name['app'])}"]
        listings += [f"{kind}/{vip}" for kind in ("vips", "svips") for vip in ("shop", "SHOP")]
        singles = [instance_path(name), f"/eureka/instances/{quote(name['instanceId'], safe='')}"]
        path = self.rng.choice([*(f"/eureka/{listing}" for listing in listings), *singles * 2])
        accept = self.rng.choice(ACCEPTS)
        headers = ({"Accept": accept} if accept else {}) | gzip_if(self.rng.choice(["", "gzip", "gzip, deflate", "br"]))
        headers |= self.rng.choice([{}, {}, {"X-Eureka-Accept": "COMPACT"}, {"Content-Type": JSON}])
        return Call("HEAD" if self.rng.random() < 0.05 else "GET", path, None, headers)

    def mistake(self, name: Instance, held: Instance | None) -> Call:
        return self.rng.choice(list(mistakes()))

    def samples(self) -> Iterator[Call]:
        for sample in oddities.SAMPLES:
            if sample.stem not in ("node-old-sample", "php-sample"):  # looser-input
                call = oddities.sample_call(sample)
                yield dataclasses.replace(call, body=call.body.replace(b"ns:key", b"ns.key"))  # xml-names


def gzip_if(coding: str) -> dict[str, str]:
    return {"Accept-Encoding": coding} if coding else {}


def mistakes() -> Iterator[Call]:
    path = "/eureka/apps/ORDERS"
    data_center = instance()["dataCenterInfo"]
    for change in [
        {"instanceId": None, "hostName": None},
        {"hostName": None},
        {"hostName": ""},
        {"ipAddr": None},
        {"app": None},
        {"app": ""},
        {"app": "other"},
        {"dataCenterInfo": None},
        {"dataCenterInfo": {"@class": data_center["@class"]}},
        {"dataCenterInfo": data_center | {"name": "Moon"}},
        {"port": {"$": 1, "@enabled": "true", "extra": 1}},
    ]:
        document = {name: value for name, value in (instance("ORDERS", "bad") | change).items() if value is not None}
        yield Call("POST", path, {"instance": document}, {"Accept": JSON})
        yield Call("POST", path, {"instance": document})
        if "port" not in change:
            yield Call("POST", path, oddities.as_xml("instance", document), {"Content-Type": XML})
    for body, media_type in itertools.product(["{", "<instance>", '{"other":{}}', "[]"], [JSON, XML, "text/plain"]):
        yield Call("POST", path, body, {"Content-Type": media_type})
    yield Call("POST", path, "{}", {"Content-Type": f"{JSON};charset=UTF-16"})
    yield Call("POST", "/eureka/peerreplication/batch", {"replicationList": []}, {"Accept": JSON})
    for method, route in [
        ("GET", "nothing"),
        ("GET", "Apps"),
        ("GET", "v1/apps"),
        ("GET", "apps/NOTHING"),
        ("GET", "vips"),
        ("GET", "serverinfo/statusoverrides"),
        ("POST", "apps"),
        ("DELETE", "apps"),
        ("DELETE", "apps/ORDERS"),
        ("POST", "apps/ORDERS/nobody"),
        ("GET", "peerreplication/batch"),
    ]:
        yield Call(method, f"/eureka/{route}")
