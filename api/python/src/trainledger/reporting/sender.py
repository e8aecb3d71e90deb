"""The queue of a process's reports, and the thread that delivers them.

A signal handler may report or drain between any two steps of a call, so nothing waits for a lock. Callers only append
to the queue, and only the thread removes from it.
"""

from __future__ import annotations

import itertools
import math
import os
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from .posting import MAX_BATCH_REPORTS, Poster
from .printing import print_report, warn
from .record import Report

_MAX_QUEUED = 100_000
# The thread looks by itself, since waking it would cost a call more than all else that it does.
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.001


class Sender:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child leaves its parent's reports to the parent, and has lost the thread."""
        self._queue: list[Report] = []
        self._name = os.urandom(8).hex()  # Not from `random`, which every rank may have seeded alike.
        self._numbers = itertools.count(1)
        self._poster = Poster()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._starting = threading.Lock()  # Held for good once there is a thread, and never waited for.
        self._has_given_up = False
        self._answered_at = 0.0

    def add(self, sample: dict[str, float], checkpoint: str | None) -> None:
        """Waits only while the queue is full."""
        report = self._numbered(sample, checkpoint)
        if not self._starting.locked() and not self._start():
            if not self._poster.settle([report]):
                print_report(report)
            return
        self._queue.append(report)
        if checkpoint:
            self._bell.put(None)
        while len(self._queue) > _MAX_QUEUED:
            time.sleep(_POLL_SECONDS)

    def print_instead(self, sample: dict[str, float], checkpoint: str | None) -> None:
        print_report(self._numbered(sample, checkpoint))

    def drain(self, patience: float, limit: float = math.inf) -> None:
        """Waits for what is queued now, and prints it after `patience` seconds without an answer or `limit` in all."""
        queued = self._queue[:]
        if not queued:
            return
        self._bell.put(None)
        started = time.monotonic()
        while not queued[-1].is_settled:
            now = time.monotonic()
            if self._has_given_up or now - max(started, self._answered_at) >= patience or now - started >= limit:
                self._has_given_up = True
                for report in queued:
                    if not report.is_settled:
                        print_report(report)
                return
            time.sleep(_POLL_SECONDS)

    def _numbered(self, sample: dict[str, float], checkpoint: str | None) -> Report:
        return Report(sample, checkpoint, f"{self._name}/{next(self._numbers)}")

    def _start(self) -> bool:
        """False if Python is exiting, or the process may have no more threads."""
        if self._starting.acquire(blocking=False):
            try:
                threading.Thread(target=self._work, name="trainledger-report", daemon=True).start()
            except RuntimeError:
                self._starting.release()
                return False
        return True

    def _work(self) -> None:
        while True:
            # What comes during a request gathers for the next, unless there is a whole batch already.
            if len(self._queue) < MAX_BATCH_REPORTS:
                with suppress(Empty):
                    self._bell.get(timeout=_GATHER_SECONDS)
            due = len(self._queue)
            while due > 0:
                due -= self._settle_oldest()

    def _settle_oldest(self) -> int:
        count = self._poster.settle(self._queue[:MAX_BATCH_REPORTS])
        if count:
            self._answered_at, self._has_given_up = time.monotonic(), False
        elif len(self._queue) >= _MAX_QUEUED:
            # Training must not wait for a service that is away.
            warn(f"the oldest reports are printed, since {_MAX_QUEUED} wait for the service")
            count = _MAX_QUEUED // 2
            for report in self._queue[:count]:
                print_report(report)
        else:
            time.sleep(_RETRY_SECONDS)
        for report in self._queue[:count]:
            report.is_settled = True
        del self._queue[:count]
        return count
