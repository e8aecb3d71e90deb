"""Mistakes of the user, which end a program with one line instead of a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    pass


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        sys.exit(f"error: {error}")
