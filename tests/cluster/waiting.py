"""Polling, with deadlines meant for a busy machine."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
SANITIZED = "TRAINLEDGER_SANITIZED" in os.environ
# Every deadline is this many times as long for a binary that is instrumented and not optimised.
SLOWNESS = 3 if SANITIZED else 1


def eventually(probe: Callable[[], T], holds: Callable[[T], object] = bool, timeout: float = 45) -> T:
    """The first result of `probe` for which `holds` is true. A failed assertion in either means "not yet"."""
    timeout *= SLOWNESS
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = probe()
            if holds(last):
                return last
            problem = repr(last)
        except AssertionError as error:
            problem = str(error)
        if time.monotonic() > deadline:
            raise AssertionError(f"still not so after {timeout} s; last saw: {problem[:6000]}")
        time.sleep(0.1)
