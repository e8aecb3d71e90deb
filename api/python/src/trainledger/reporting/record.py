"""One report, from the call until it is delivered."""

from __future__ import annotations

import time


class Report:
    __slots__ = ("checkpoint", "id", "is_printed", "is_settled", "sample", "time")

    def __init__(self, sample: dict[str, float], checkpoint: str | None, report_id: str) -> None:
        self.sample = sample
        self.checkpoint = checkpoint
        self.time = time.time()
        # Lets the service count it once, however often it is posted or printed.
        self.id = report_id
        self.is_printed = False
        self.is_settled = False
