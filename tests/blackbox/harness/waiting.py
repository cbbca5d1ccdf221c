"""Waits for conditions, so that no test has to sleep and hope."""

import inspect
import math
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can be generous to a busy machine.
TIMEOUT = 30.0


def eventually(condition: Callable[[], T], timeout: float = TIMEOUT, interval: float = 0.05) -> T:
    """Returns the first true result. A failed assertion or connection inside `condition` means "not yet".

    The time counts from the end of the first try, which may itself wait for a program to start.
    """
    __tracebackhide__ = True
    deadline = math.inf
    while True:
        expired = time.monotonic() > deadline
        try:
            if result := condition():
                return result
        except (AssertionError, OSError, HTTPException) as error:
            result = error
        if expired:
            raise AssertionError(f"not within {timeout} s: {_describe(condition)}\nlast result: {result!r}")
        deadline = min(deadline, time.monotonic() + timeout)
        time.sleep(interval)


def throughout(condition: Callable[[], object], seconds: float, interval: float = 0.05) -> None:
    """Fails as soon as `condition` is false. It is checked at least once after `seconds` have passed."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        if not (result := condition()):
            raise AssertionError(f"{result!r} after {elapsed:.1f} of {seconds} s: {_describe(condition)}")
        if elapsed >= seconds:
            return
        time.sleep(interval)


def _describe(condition: Callable[[], object]) -> str:
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
