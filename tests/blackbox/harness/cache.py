"""Builds a third-party tool once, however many tests, workers or checkouts ask for it."""

import fcntl
import hashlib
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .paths import CACHE


def built(name: str, build: Callable[[Path], object], sources: Path) -> Path:
    """A directory in which `build` has run to its end, on a copy of `sources`. Changed sources are built anew."""
    directory = CACHE / f"{name}-{_digest(sources)}"
    finished = directory / ".finished"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(directory, ignore_errors=True)
            shutil.copytree(sources, directory)
            build(directory)
            finished.touch()
    return directory


def run_tool(*command: str | Path, **options: Any) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def _digest(sources: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in sources.rglob("*") if path.is_file()):
        digest.update(bytes(path.relative_to(sources)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]
