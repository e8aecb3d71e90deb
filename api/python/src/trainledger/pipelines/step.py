"""What a launcher step does: start or find its job, follow it, and leave nothing running."""

import math
import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..client import Client
from ..errors import JobFailed, NotFound, TrainledgerError, Unavailable, Unreachable
from ..transport import is_loopback
from ..views import Job
from .job_manifest import job_manifest, timeout_seconds
from .relay import Relay, say

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PAUSE_SECONDS = 0.5
# Below the 30 s that Kubernetes leaves a pod after SIGTERM.
_STOP_SECONDS = 20
_DRAIN_SECONDS = 30
_DRAIN_AFTER_STOP_SECONDS = 2

T = TypeVar("T")


class Interrupted(Exception):
    def __init__(self, why: str, status: int = 1) -> None:
        super().__init__(why)
        self.status = status


def main(inputs: Mapping[str, Any]) -> tuple[str, str, dict[str, float | str]]:
    try:
        job = Step(connect(inputs), job_manifest(inputs), timeout_seconds(inputs), inputs["delete_after_done"]).run()
    except (Interrupted, TrainledgerError, ValueError, OSError) as error:
        say(f"trainledger: error: {error}")
        raise SystemExit(error.status if isinstance(error, Interrupted) else 1) from None
    metrics = {name: _json_value(text) for name, text in job["progress"]["metrics"].items()}
    for name, value in metrics.items():
        if isinstance(value, float):
            inputs["summary"].log_metric(name, value)
    return job["name"], job["namespace"], metrics


def connect(inputs: Mapping[str, Any]) -> Client:
    server = inputs["server"] or os.environ.get("TRAINLEDGER_SERVER")
    if not server:
        raise ValueError("give the step the service's URL, as `server` or in TRAINLEDGER_SERVER")
    namespace, token_file = inputs["namespace"], inputs["token_file"]
    # A service on loopback is a local one, even if the pipeline is run in a notebook's pod.
    if not is_loopback(server) and SERVICE_ACCOUNT.is_dir():
        namespace = namespace or (SERVICE_ACCOUNT / "namespace").read_text().strip()
        if not token_file and not os.environ.get("TRAINLEDGER_TOKEN"):
            token_file = SERVICE_ACCOUNT / "token"
    return Client(
        server,
        namespace=namespace or "default",
        token_file=token_file,
        certificate_authority=inputs["certificate_authority"],
    )


class Step:
    def __init__(self, client: Client, manifest: dict[str, Any], timeout: int, delete_after_done: bool) -> None:
        self._client = client
        self._manifest = manifest
        self._name: str = manifest["metadata"]["name"]
        self._title = f"{manifest['kind']} {client.namespace}/{self._name}"
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._delete_after_done = delete_after_done
        self._parent = os.getppid()
        self._signals: list[int] = []
        self._state = "not yet created"

    def run(self) -> Job:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.append(number))
        relay = None
        try:
            job = self._start()
            relay = Relay(self._client, job)
            job = self._follow(job)
        except (Interrupted, TrainledgerError) as error:
            if relay or isinstance(error, Interrupted):
                self._delete()
            if relay:
                relay.drain(_DRAIN_AFTER_STOP_SECONDS)
            raise
        # Deleting takes a cluster's logs away.
        relay.drain(_DRAIN_SECONDS)
        with suppress(Unreachable, Unavailable):
            job = self._client.job(job)  # The last lines may have held metrics.
        if self._delete_after_done and not job["deleted"]:
            self._delete()
        if job["phase"] == "Failed":
            raise JobFailed(job)
        return job

    def _start(self) -> Job:
        """An earlier try's job is taken over, unless it failed or was stopped: a retry then trains again."""
        job = self._find()  # Not patiently: a wrong URL should fail now, not at the timeout.
        if job and (job["phase"] == "Succeeded" or (job["phase"] != "Failed" and not job["deleted"])):
            say(f"trainledger: re-attached to {self._title}")
            return job
        if job and not job["deleted"]:
            say(f"trainledger: replacing {self._title}, which failed ({job['reason']}): {job['message']}")
            self._patiently(lambda: self._client.delete(self._client.job(self._name)))
        while job and not (job["deleted"] and job["phase"] in ("Succeeded", "Failed")):
            self._pause()
            job = self._patiently(self._find)
        (applied,) = self._patiently(lambda: self._client.apply(self._manifest))
        say(f"trainledger: created {self._title}")
        return self._patiently(lambda: self._client.job(applied))

    def _find(self) -> Job | None:
        try:
            return self._client.job(self._name)
        except NotFound:
            return None

    def _follow(self, first: Job) -> Job:
        job = first
        while True:
            self._note(f"{job['phase']} ({job['reason']}): {job['message']}" if job["stuck"] else job["phase"])
            if job["phase"] in ("Succeeded", "Failed"):
                return job
            self._pause()
            job = self._patiently(lambda: self._client.job(first))

    def _note(self, state: str) -> None:
        if state != self._state:
            self._state = state
            say(f"trainledger: {self._title} is {state}")

    def _patiently(self, request: Callable[[], T]) -> T:
        """The job outlives an outage of the service, and so does the step."""
        while True:
            try:
                return request()
            except (Unreachable, Unavailable) as error:
                self._note(f"out of sight: {error}")
                self._pause()

    def _pause(self) -> None:
        time.sleep(_PAUSE_SECONDS)
        if self._signals:
            number = self._signals[0]
            raise Interrupted(f"the step was cancelled by {signal.Signals(number).name}", 128 + number)
        # kfp.local's runner passes no signal on.
        if os.getppid() != self._parent:
            raise Interrupted("the step was cancelled: its runner has gone")
        if time.monotonic() > self._deadline:
            raise Interrupted(f"timed out after {self._timeout} s; {self._title} was {self._state}")

    def _delete(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        while True:
            try:
                with suppress(NotFound):
                    self._client.delete(self._client.job(self._name))
                    say(f"trainledger: deleted {self._title}; its history stays")
                return
            except TrainledgerError as error:
                if not isinstance(error, Unreachable | Unavailable) or time.monotonic() > deadline:
                    say(f"trainledger: {self._title} could not be deleted: {error}")
                    return
                time.sleep(_PAUSE_SECONDS)


def _json_value(text: str) -> float | str:
    """JSON has no NaN or infinity, so those stay text."""
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    return text
