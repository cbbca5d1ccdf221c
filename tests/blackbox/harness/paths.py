"""Where the checkout, its builds and the fetched tools are."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("MUSTER_TEST_CACHE") or ROOT / "build/cache").resolve()


def program_command(name: str, variant: str) -> list[str]:
    """The words that start musterd or musterctl of one build."""
    path = ROOT / "build" / ("" if variant == "release" else variant) / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built: run `make VARIANT={variant}`")
    # ThreadSanitizer cannot map its shadow memory under the address randomisation of recent kernels.
    return ["setarch", "-R", str(path)] if variant == "tsan" else [str(path)]


def debian_program(package: str, name: str) -> str:
    """The machine's own, or the one that scripts/install-packages unpacked."""
    path = shutil.which(
        name, path=f"{os.environ['PATH']}:/usr/sbin:{CACHE}/{package}/usr/bin:{CACHE}/{package}/usr/sbin"
    )
    if not path:
        raise FileNotFoundError(f"{name} is missing: run `scripts/install-packages clients bench`")
    return path
