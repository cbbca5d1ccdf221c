"""Seeded registrations, from the ordinary to the absurd."""

import os
import random
import re
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from .answers import Call
from .instances import Instance, instance
from .paths import ROOT

#: What real clients send.
SAMPLES = sorted((ROOT / "tests/data/traffic/registrations").iterdir())

#: Pieces of text that Java, too, can carry in an id,
TAME = [*"abcXYZ019-._~:@ $&'\"<>=,!*()#?%+éß中😀", "__", "_-", "&amp;", "]]>", "${a}"]
#: in a metadata key,
KEYS = [piece for piece in TAME if piece != ":"] + [*"/\\;{}[]|"]
#: and in a value.
VALUES = [*KEYS, *":\t\n\r\x7f\x85\u2028\ufeff\ufffd"]
ANYTHING = [*VALUES, *"\x01\x1b\ufffe\uffff\U0010ffff", "//", "..", "%2F", "/status", "/metadata", "@class", "xmlns"]


def sample_call(sample: Path) -> Call:
    app = re.search(r'(?:"app": ?"|<app>)(\w+)', sample.read_text())[1]
    return Call(
        "POST", f"/eureka/apps/{app}", sample.read_bytes(), {"Content-Type": f"application/{sample.suffix[1:]}"}
    )


def seeded_random() -> random.Random:
    """MUSTER_TEST_SEED tries another stream."""
    seed = int(os.environ.get("MUSTER_TEST_SEED", "1"))
    print(f"MUSTER_TEST_SEED={seed}")
    return random.Random(seed)


def text(rng: random.Random, pieces: Sequence[str], least: int = 0) -> str:
    return "".join(rng.choices(pieces, k=rng.randint(least, 5)))


def pairs(rng: random.Random, keys: Sequence[str], values: Sequence[str], least: int = 1) -> dict[str, str]:
    return {text(rng, keys, least): text(rng, values) for _ in range(rng.randint(0, 3))}


def furnished(rng: random.Random, app: str, instance_id: str, pieces: Sequence[str]) -> Instance:
    """A document with any choice of the optional fields, in the types that clients give them."""

    def loose(value: object) -> object:
        return rng.choice([value, str(value).lower()])

    urls = ["homePageUrl", "statusPageUrl", "healthCheckUrl", "secureHealthCheckUrl"]
    optional = {name: text(rng, pieces) for name in [*urls, "sid", "appGroupName", "asgName"]} | {
        "port": {"$": loose(rng.randint(0, 65535)), "@enabled": loose(rng.random() < 0.5)},
        "securePort": {"$": loose(rng.randint(0, 65535)), "@enabled": loose(rng.random() < 0.5)},
        "countryId": loose(rng.randint(0, 3)),
        "leaseInfo": {"renewalIntervalInSecs": loose(rng.choice([0, 60])), "durationInSecs": loose(600)},
        "isCoordinatingDiscoveryServer": loose(rng.random() < 0.5),
        "vipAddress": rng.choice(["shop", "stock"]),
        "secureVipAddress": rng.choice(["shop", "stock"]),
        "newField": text(rng, pieces),
    }
    document = {name: value for name, value in instance(app, instance_id).items() if name not in optional}
    document |= {name: rng.choice([value, value, None]) for name, value in optional.items() if rng.random() < 0.7}
    if rng.random() < 0.2:
        metadata = {"instance-id": "i-0a1", "availability-zone": "test-1a", "ami-id": text(rng, pieces)}
        document["dataCenterInfo"] = {"@class": "com.netflix.appinfo.AmazonInfo", "name": "Amazon"}
        document["dataCenterInfo"]["metadata"] = metadata
    return document


def as_xml(name: str, value: object) -> str:
    """The XML twin of a JSON member whose keys are XML names. Nulls are left out."""
    if not isinstance(value, dict):
        return "" if value is None else f"<{name}>{_xml_text(value)}</{name}>"
    attributes = "".join(f' {key[1:]}="{_xml_text(item)}"' for key, item in value.items() if key.startswith("@"))
    children = "".join(as_xml(key, item) for key, item in value.items() if key[0] not in "@$")
    return f"<{name}{attributes}>{_xml_text(value.get('$', ''))}{children}</{name}>"


def _xml_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else escape(str(value), {"\r": "&#xd;"})
