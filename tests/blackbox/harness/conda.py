"""The programs that scripts/install-packages takes from conda-forge."""

from pathlib import Path

from .paths import CACHE


def conda_program(name: str, directory: str = "conda") -> Path:
    path = CACHE / directory / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{name} is missing: run `scripts/install-packages clients roots`")
    return path
