"""report(), for use inside a job. It needs only the standard library, since train() ships this file to the pods."""

from __future__ import annotations

import http.client
import itertools
import json
import os
import ssl
import sys
import threading
import time
import unicodedata
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any, NamedTuple
from urllib.parse import urlsplit

_REQUEST_SECONDS = 5
_RETRY_SECONDS = 0.5
_PATIENCE_AT_EXIT_SECONDS = 30
_MAX_BACKLOG = 10_000
# The protocol's limits.
_MAX_METRICS = 256
_MAX_NAME_BYTES = 64
_MAX_PATH_BYTES = 1024

_Sample = dict[str, float]


class _Report(NamedTuple):
    sample: _Sample
    checkpoint: str | None
    time: str
    # Lets the service count it once, however often it is posted or printed.
    id: str


def report(
    metrics: Mapping[str, Any] | None = None,
    /,
    *,
    step: int | None = None,
    total_steps: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **more: Any,
) -> None:
    """Records metrics of the job that this process belongs to: `report(loss=0.3, step=40, total_steps=100)`.

    A value is anything that float() takes, such as a tensor of one element. It never raises. When it returns, the
    report is durable, unless the service is away; then it is delivered later, in order. Where there is no service to
    post to, it is printed as a line of JSON.

    `checkpoint` is the path or URL of one that has been written in full. A job that recovers gets the newest in
    TRAINLEDGER_CHECKPOINT.
    """
    try:
        given = {"step": step, "total_steps": total_steps, **(metrics or {}), **more}
        sample, path = _numbers(given), _checkpoint_path(checkpoint)
        if sample or path:
            _reporter.deliver(sample, path)
    except Exception as error:
        _warn(f"a report was dropped: {error!r}")


def _numbers(given: Mapping[str, Any]) -> _Sample:
    sample: _Sample = {}
    for name, value in given.items():
        if value is None:
            continue
        if not isinstance(name, str) or not 0 < len(name.encode(errors="replace")) <= _MAX_NAME_BYTES:
            _warn(f"the metric {name!r} is left out: a name is text of 1 to {_MAX_NAME_BYTES} bytes")
        elif len(sample) == _MAX_METRICS:
            _warn(f"only the first {_MAX_METRICS} metrics of a report are kept")
        else:
            try:
                number = float(value)
                is_count = name in ("step", "total_steps") or type(value) is int
                sample[name] = int(number) if is_count and abs(number) < 2**53 else number
            except Exception:
                _warn(f"the metric {name!r} is left out: this {type(value).__name__} is not one number")
    return sample


def _checkpoint_path(given: Any) -> str | None:
    if given is None:
        return None
    try:
        path = os.fsdecode(given)
    except Exception:
        _warn(f"the checkpoint is left out: this {type(given).__name__} is not a path")
        return None
    # Bytes that are not UTF-8 have become surrogates, which are of the category Cs.
    if any(unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs") for character in path):
        _warn("the checkpoint is left out: a path is UTF-8 text on one line, without control characters")
        return None
    if not 0 < len(path.encode()) <= _MAX_PATH_BYTES:
        _warn(f"the checkpoint is left out: a path has 1 to {_MAX_PATH_BYTES} bytes")
        return None
    return path


class _Reporter:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # A signal handler may report, too.
        self._backlog: deque[_Report] = deque()
        self._retrying = False
        self._sender = os.urandom(8).hex()  # Not from `random`, which every rank may have seeded alike.
        self._numbers = itertools.count(1)

    def deliver(self, sample: _Sample, checkpoint: str | None) -> None:
        now = datetime.now(timezone.utc).isoformat()  # noqa: UP017, since an image's Python may be older than ours.
        with self._lock:
            new = _Report(sample, checkpoint, now, f"{self._sender}/{next(self._numbers)}")
            if not os.environ.get("KUBEFLOW_TRAINER_SERVER_URL"):
                _print(new)
                return
            if not self._retrying and _settle(new):
                return
            self._backlog.append(new)
            if len(self._backlog) > _MAX_BACKLOG:
                _print(self._backlog.popleft())
            if self._retrying:
                return
            self._retrying = True
        if not threading.main_thread().is_alive():
            self._retry()  # Python is exiting, and would not wait for a new thread.
            return
        try:
            # No daemon: Python waits for it at exit, even in a multiprocessing child, where atexit does not run.
            threading.Thread(target=self._retry, name="trainledger-report", daemon=False).start()
        except RuntimeError:
            self._give_up()

    def _retry(self) -> None:
        deadline = time.monotonic() + _PATIENCE_AT_EXIT_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if not self._backlog:
                    self._retrying = False
                    return
                oldest = self._backlog.popleft()
            settled = _settle(oldest)
            if not settled:
                self._backlog.appendleft(oldest)
                time.sleep(_RETRY_SECONDS)
            if settled or threading.main_thread().is_alive():
                deadline = time.monotonic() + _PATIENCE_AT_EXIT_SECONDS
        self._give_up()

    def _give_up(self) -> None:
        with self._lock:
            while self._backlog:
                _print(self._backlog.popleft())
            self._retrying = False


def _settle(report: _Report) -> bool:
    """False if it is worth another try. What is refused for good is printed instead."""
    try:
        status, answer = _post(report)
    except (FileNotFoundError, PermissionError, KeyError, ValueError, http.client.InvalidURL) as error:
        _warn(f"reports are printed, since they cannot be posted: {error!r}")
        _print(report)
        return True
    except (OSError, http.client.HTTPException) as error:
        _warn(f"reports are kept until the service answers: {error}")
        return False
    if status == 429 or status >= 500:
        _warn(f"reports are kept until the service takes them: {status} {answer}")
        return False
    if status == 422 and report.checkpoint and "checkpoint" in answer:
        # Only the service knows what looks like a secret. Such a path is not printed either.
        _warn("the checkpoint is left out: the service refused its path, which may hold a secret")
        return not report.sample or _settle(report._replace(checkpoint=None))
    if status != 200:
        _warn(f"a report is printed, since the service refused it: {status} {answer}")
        _print(report)
    return True


def _post(report: _Report) -> tuple[int, str]:
    url = urlsplit(os.environ["KUBEFLOW_TRAINER_SERVER_URL"])
    with open(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]) as file:
        headers = {"Authorization": f"Bearer {file.read().strip()}", "Content-Type": "application/json"}
    metrics = [{"name": name, "value": repr(value)} for name, value in report.sample.items()]
    status = {"lastUpdatedTime": report.time, **({"metrics": metrics} if metrics else {})}
    checkpoint = {"checkpoint": report.checkpoint} if report.checkpoint else {}
    body = json.dumps({"reportId": report.id, "trainerStatus": status, **checkpoint})
    connection: http.client.HTTPConnection
    if url.scheme == "https":
        trust = ssl.create_default_context(cafile=os.environ.get("KUBEFLOW_TRAINER_SERVER_CA_CERT"))
        connection = http.client.HTTPSConnection(url.netloc, timeout=_REQUEST_SECONDS, context=trust)
    elif url.scheme == "http":
        connection = http.client.HTTPConnection(url.netloc, timeout=_REQUEST_SECONDS)
    else:
        raise ValueError("KUBEFLOW_TRAINER_SERVER_URL is no HTTP URL")
    try:
        connection.request("POST", url.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")[:300]
    finally:
        connection.close()


def _print(report: _Report) -> None:
    with suppress(Exception):
        checkpoint = {"reportedCheckpoint": report.checkpoint} if report.checkpoint else {}
        line = json.dumps({**report.sample, **checkpoint, "reportId": report.id})
        # The carriage return ends whatever a progress bar has left on the line.
        sys.stdout.write(f"\r{line}\n")
        sys.stdout.flush()


def _warn(message: str) -> None:
    """Once for each message. Not through `warnings`, which a filter can turn into exceptions."""
    if message not in _warned:
        _warned.add(message)
        with suppress(Exception):
            print(f"trainledger: {message}", file=sys.stderr, flush=True)


def _forget_parent() -> None:
    global _reporter
    _reporter = _Reporter()


_warned: set[str] = set()
_reporter = _Reporter()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
