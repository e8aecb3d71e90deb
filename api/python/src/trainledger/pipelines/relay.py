"""Copies a job's output into the step's."""

import re
import threading
import time
from collections import Counter
from contextlib import suppress

from ..client import Client
from ..errors import ApiError, Gone, Unavailable, Unreachable
from ..views import Job

_RECONNECT_SECONDS = 1
_SOURCE = re.compile(r"\[[a-z0-9./-]+\] ")


def say(line: str) -> None:
    # A reader that has gone must not keep the step from stopping its job.
    with suppress(OSError):
        print(line + "\n", end="", flush=True)


class Relay:
    def __init__(self, client: Client, job: Job) -> None:
        self._client = client
        self._job = job
        self._relayed: Counter[tuple[int, str]] = Counter()
        self._last_line_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def drain(self, patience: float) -> None:
        """Waits for the end of the output, or for `patience` seconds without a line."""
        began = time.monotonic()
        while self._thread.is_alive() and time.monotonic() - max(began, self._last_line_at) < patience:
            self._thread.join(0.1)

    def _run(self) -> None:
        while True:
            try:
                with suppress(Gone):  # A pod that replaces this one will have output again.
                    self._follow()
                if self._client.job(self._job)["phase"] in ("Succeeded", "Failed"):
                    return
            except (Unreachable, Unavailable):
                pass
            except ApiError as error:
                say(f"trainledger: the job's output cannot be relayed: {error}")
                return
            time.sleep(_RECONNECT_SECONDS)

    def _follow(self) -> None:
        """Each connection begins at the start of the last attempt, so what was relayed is counted and passed over."""
        attempt = max(1, len(self._client.job(self._job)["attempts"]))
        seen: Counter[tuple[int, str]] = Counter()
        for line in self._client.follow_logs(self._job):
            prefix = _SOURCE.match(line) if line.startswith(f"[{self._job['name']}-") else None
            # A pod's name is its own in any attempt.
            source = (0, prefix[0]) if prefix else (attempt, "")
            seen[source] += 1
            if seen[source] > self._relayed[source]:
                self._relayed[source] += 1
                self._last_line_at = time.monotonic()
                say(line)
