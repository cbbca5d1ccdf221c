"""The programs that scripts/install-packages takes from conda-forge."""

from pathlib import Path

from .paths import CACHE


def conda_program(name: str) -> Path:
    path = CACHE / "conda/bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{name} is missing: run `scripts/install-packages clients`")
    return path
