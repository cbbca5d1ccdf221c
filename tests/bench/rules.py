"""What a large rule costs those whom it does not concern."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from rig import Load, Rig
from table import Row

FLEET = 50_000
ROUNDS = 3
SECONDS = 6
PATH = "/muster/v1/rules/all"
# Every instance of the fleet has this entry.
RULE = {"match": {"metadata": {"management.port": "8080"}}, "status": "OUT_OF_SERVICE", "metadata": {"weight": "1"}}


def rules(rig: Rig) -> Iterator[Row]:
    node = rig.muster()
    rig.prepare(node, fill=FLEET)
    answers = []

    def heartbeats() -> Load:
        return rig.load(node, live=FLEET, heartbeats=FLEET / 30, seconds=SECONDS)

    def heartbeats_while_it_comes_and_goes() -> Load:
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(heartbeats)
            while not load.done():
                started = time.monotonic()
                assert node.client.request("PUT", f"{PATH}?force=true", RULE).expect(200).json()["matched"] == FLEET
                answers.append(time.monotonic() - started)
                node.client.request("DELETE", PATH).expect(204)
        return load.result()

    quiet, busy = zip(*((heartbeats(), heartbeats_while_it_comes_and_goes()) for _ in range(ROUNDS)), strict=True)
    yield Row(f"A rule on {FLEET:,} instances, until it is served and stored", " s", answers)
    for name, field, most in [("p99", "p99_ms", 5), ("at worst", "max_ms", None)]:
        own, other = ([load.kinds["heartbeat"][field] for load in loads] for loads in (busy, quiet))
        yield Row(f"… heartbeat {name} while it is set and removed without a pause", " ms", own, "no rule", other, most)
    yield Row("… errors", "", [load.total("errors") for load in busy], most=0)
