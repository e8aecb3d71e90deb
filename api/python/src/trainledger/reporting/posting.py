"""Posts reports in Kubeflow Trainer's progress protocol, in batches where the server takes them."""

from __future__ import annotations

import http.client
import json
import math
import os
import ssl
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import lru_cache
from urllib.parse import urlsplit

from .printing import print_report, warn
from .record import Report

MAX_BATCH_REPORTS = 1000
_MAX_BATCH_BYTES = 1_000_000
_REQUEST_SECONDS = 5
_UTC = timezone.utc  # noqa: UP017, since an image's Python may be older than ours.
_PASSING_ERRORS = (OSError, http.client.HTTPException)
_LASTING_ERRORS = (FileNotFoundError, PermissionError, ValueError, http.client.InvalidURL)

_quoted = lru_cache(maxsize=4096)(json.dumps)


class Poster:
    def __init__(self) -> None:
        self._to_post_singly = 0.0

    def settle(self, reports: Sequence[Report]) -> int:
        """Delivers the first few, or prints what is refused for good. Gives their number: 0 is worth another try."""
        try:
            if len(reports) > 1 and not self._to_post_singly and (accepted := self._post_batch(reports)):
                return accepted
            _post_one(reports[0])
            self._to_post_singly = max(0, self._to_post_singly - 1)
            return 1
        except Exception as error:
            if isinstance(error, _PASSING_ERRORS) and not isinstance(error, _LASTING_ERRORS):
                warn(f"reports are kept until the service takes them: {error}")
                return 0
            warn(f"reports are printed, since they cannot be posted: {error!r}")
            for report in reports:
                print_report(report)
            return len(reports)

    def _post_batch(self, reports: Sequence[Report]) -> int:
        bodies, size = [], 0
        for body in map(_body, reports):
            size += len(body) + 1
            if size > _MAX_BATCH_BYTES:
                break
            bodies.append(body)
        status, answer = _post('{"reports":[' + ",".join(bodies) + "]}")
        if status == 200 and _is_acceptance(answer):
            return len(bodies)
        # A server that knows no batches may take one for an empty report. A refusal may be due to a single report.
        self._to_post_singly = math.inf if status == 200 else len(bodies)
        return 0


def _is_acceptance(answer: str) -> bool:
    try:
        return bool(json.loads(answer)["accepted"])
    except (ValueError, KeyError, TypeError):
        return False


def _post_one(report: Report) -> None:
    status, answer = _post(_body(report))
    if status == 422 and report.checkpoint and "checkpoint" in answer:
        # Only the service knows what looks like a secret. Such a path is not printed either.
        warn("the checkpoint is left out: the service refused its path, which may hold a secret")
        report.checkpoint = None
        if report.sample:
            _post_one(report)
    elif status != 200:
        warn(f"a report is printed, since the service refused it: {status} {answer}")
        print_report(report)


def _body(report: Report) -> str:
    """Written by hand, since the time that this takes is taken from the training's thread."""
    metrics = ",".join([f'{{"name":{_quoted(name)},"value":"{value!r}"}}' for name, value in report.sample.items()])
    status = f'"lastUpdatedTime":"{datetime.fromtimestamp(report.time, _UTC).isoformat()}"'
    if metrics:
        status += f',"metrics":[{metrics}]'
    checkpoint = f',"checkpoint":{json.dumps(report.checkpoint)}' if report.checkpoint else ""
    return f'{{"reportId":"{report.id}","trainerStatus":{{{status}}}{checkpoint}}}'


def _post(body: str) -> tuple[int, str]:
    """A service that is busy raises, as one that is away does."""
    url = urlsplit(os.environ["KUBEFLOW_TRAINER_SERVER_URL"])
    with open(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]) as file:
        headers = {"Authorization": f"Bearer {file.read().strip()}", "Content-Type": "application/json"}
    connection: http.client.HTTPConnection
    if url.scheme == "https":
        trust = ssl.create_default_context(cafile=os.environ.get("KUBEFLOW_TRAINER_SERVER_CA_CERT"))
        connection = http.client.HTTPSConnection(url.netloc, timeout=_REQUEST_SECONDS, context=trust)
    elif url.scheme == "http":
        connection = http.client.HTTPConnection(url.netloc, timeout=_REQUEST_SECONDS)
    else:
        raise ValueError("KUBEFLOW_TRAINER_SERVER_URL is no HTTP URL")
    try:
        connection.request("POST", url.path, body.encode(), headers)
        response = connection.getresponse()
        status, answer = response.status, response.read().decode(errors="replace")[:300]
    finally:
        connection.close()
    if status == 429 or status >= 500:
        raise http.client.HTTPException(f"{status} {answer}")
    return status, answer
