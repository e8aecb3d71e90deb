"""What reporting writes to the process's output. Neither function raises."""

from __future__ import annotations

import json
import sys
from contextlib import suppress

from .record import Report

_warned: set[str] = set()


def print_report(report: Report) -> None:
    """Once, however many threads give up on it."""
    if report.is_printed:
        return
    checkpoint = {"reportedCheckpoint": report.checkpoint} if report.checkpoint else {}
    with suppress(Exception):
        line = json.dumps({**report.sample, **checkpoint, "reportId": report.id})
        # The carriage return ends whatever a progress bar has left on the line.
        sys.stdout.write(f"\r{line}\n")
        sys.stdout.flush()
        report.is_printed = True


def warn(message: str) -> None:
    """Once for each message. Not through `warnings`, which a filter can turn into exceptions."""
    if message not in _warned:
        _warned.add(message)
        with suppress(Exception):
            sys.stderr.write(f"trainledger: {message}\n")
            sys.stderr.flush()
