"""Writes the log that an observer of a cluster would have kept. Times are milliseconds since the epoch."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from .manifests import API_VERSION, replicated_job
from .service import Service

Body = dict[str, Any]

MINUTE = 60_000
HOUR = 60 * MINUTE
GIB = 1 << 30
STALL_AFTER = 15 * MINUTE
EPOCH = datetime.fromtimestamp(0, UTC)


def rfc3339(time: int) -> str:
    return (EPOCH + timedelta(milliseconds=time)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def milliseconds(time: str) -> int:
    return (datetime.fromisoformat(time) - EPOCH) // timedelta(milliseconds=1)


@contextmanager
def served(log: str, directory: Path, *arguments: object) -> Iterator[Service]:
    """A service whose store was imported from this text."""
    service = Service(directory, *arguments)
    (directory / "log.jsonl").write_text(log)
    service.cli("import", directory / "log.jsonl", "--store", service.store)
    service.start()
    try:
        yield service
    finally:
        service.close()


class Log:
    """Events may be added in any order. Its origin is not this machine, so a service only reads it."""

    def __init__(self) -> None:
        self._events: list[tuple[int, Body]] = []

    def add(self, time: int, stream: str, kind: str, body: Body, actor: str = "") -> None:
        event = {"stream": stream, "type": kind, "version": 1, "body": body}
        self._events.append((time, event | ({"actor": actor} if actor else {})))

    def new_uid(self) -> str:
        """Each is used in an event before the next is asked for."""
        return str(uuid.uuid5(uuid.NAMESPACE_OID, str(len(self._events))))

    def text(self) -> str:
        start = min(time for time, _ in self._events)
        head = Log()
        head.add(start, "store", "store.created", {"origin": "cluster scripted"})
        head.add(start, "settings", "settings.changed", {"stallAfter": STALL_AFTER})
        events = sorted(head._events + self._events, key=lambda item: item[0])
        return "".join(
            json.dumps(event | {"position": position, "time": rfc3339(time)}) + "\n"
            for position, (time, event) in enumerate(events, start=1)
        )


@dataclass
class Job:
    """A TrainJob with its JobSet and pods. The resources are those of one pod."""

    log: Log
    namespace: str
    name: str
    created: int
    ranks: int = 1
    gpus: int = 0
    gpu_type: str = ""
    cpu_millis: int = 1000
    memory_bytes: int = GIB
    runtime: str = "torch"
    submitter: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._pods: list[Body] = []
        self._restarts = 0
        self._reported = 0
        self._spec: Body = {"runtimeRef": {"name": self.runtime, "kind": "ClusterTrainingRuntime"}}
        self.uid = self.log.new_uid()
        self._train_job(self.created, actor=self.submitter)
        self._add(self.created, "job.pinned", {"settings": {"stallAfter": STALL_AFTER}})
        self._job_set_uid = self.log.new_uid()
        self._job_set(self.created)

    def create_pods(self, first: int, apart: int = 0) -> None:
        self._pods = []
        for rank in range(self.ranks):
            time = first + rank * apart
            uid = self.log.new_uid()
            pod = {"uid": uid, "name": f"{self.name}-node-0-{rank}-{uid[:5]}", "index": rank, "createdAt": time}
            pod |= {"jobSet": self._job_set_uid, "replicatedJob": "node", "restart": self._restarts}
            pod |= {"cpuMillis": self.cpu_millis, "memoryBytes": self.memory_bytes}
            if self.gpus:
                pod |= {"gpus": self.gpus, "gpuResource": "nvidia.com/gpu"}
            self._pods.append(pod)
            self._pod(time, pod, "Pending", {})

    def schedule(self, time: int, *ranks: int) -> None:
        """Here and below, no `ranks` means all whose pods have not ended."""
        if not self._live():
            self.create_pods(time)
        for pod in self._live(*ranks):
            pod |= {"node": f"node-{pod['index']}", "scheduledAt": time}
            self._pod(time, pod, "Pending", {})

    def start(self, time: int, *ranks: int) -> None:
        for pod in self._live(*ranks):
            self._pod(time, pod, "Running", {"runningSince": time})

    def run(self, scheduled: int, started: int) -> None:
        self.schedule(scheduled)
        self.start(started)

    def report(self, time: int, percentage: int, **metrics: object) -> None:
        values = [{"name": name, "value": str(value)} for name, value in metrics.items()]
        status = {"progressPercentage": percentage, "metrics": values, "lastUpdatedTime": rfc3339(time)}
        self._add(time, "progress.reported", {"trainerStatus": status})
        self._reported = time

    def stall(self) -> None:
        """Nothing follows the last report for long enough."""
        due = self._reported + STALL_AFTER
        self._add(due, "timer.fired", {"name": "stall", "at": due})

    def exit(self, time: int, *ranks: int, code: int = 0, seen: int = 0) -> None:
        for pod in self._live(*ranks):
            self._pod(seen or time, pod, "Failed" if code else "Succeeded", _exit(pod, time, code))

    def stop(self, asked: int, gone: int) -> None:
        for pod in self._live():
            pod["deletingAt"] = asked
            self._pod(asked, pod, pod["phase"], pod["containers"][0])
            self._pod(gone, pod, "Failed", _exit(pod, gone, 143), "object.deleted")

    def restart(self, time: int) -> None:
        self._restarts += 1
        self._job_set(time)

    def suspend(self, time: int, suspended: bool = True) -> None:
        self._spec = self._spec | {"suspend": suspended}
        self._train_job(time)
        self._job_set(time)

    def finish(self, time: int, succeeded: bool = True) -> None:
        note = {"reason": "AllJobsCompleted" if succeeded else "FailedJobs", "message": "scripted"}
        condition = note | {"type": "Complete" if succeeded else "Failed", "status": "True"}
        self._train_job(time, {"conditions": [condition | {"lastTransitionTime": rfc3339(time)}]})
        self._add(time, "job.finished", {"succeeded": succeeded, "note": note | {"since": time}, "fromJobSet": True})

    def succeed(self, time: int) -> None:
        self.exit(time)
        self.finish(time)

    def delete(self, time: int) -> None:
        """Before it has finished."""
        self._train_job(time, kind="object.deleted")
        self._add(time, "job.finished", {"note": {"reason": "Deleted", "message": "scripted", "since": time}})

    def miss(self, since: int, until: int) -> None:
        self._add(until, "observation.missed", {"from": since, "to": until})

    def _live(self, *ranks: int) -> list[Body]:
        live = [pod for pod in self._pods if pod["phase"] in ("Pending", "Running")]
        return [pod for pod in live if not ranks or pod["index"] in ranks]

    def _add(self, time: int, kind: str, body: Body, actor: str = "") -> None:
        self.log.add(time, self.uid, kind, body, actor)

    def _metadata(self, uid: str) -> Body:
        return {"name": self.name, "namespace": self.namespace, "uid": uid, "creationTimestamp": rfc3339(self.created)}

    def _train_job(self, time: int, status: Body | None = None, kind: str = "object.observed", actor: str = "") -> None:
        metadata = self._metadata(self.uid) | {"labels": self.labels}
        seen = {"apiVersion": API_VERSION, "kind": "TrainJob", "metadata": metadata, "spec": self._spec}
        seen |= {"status": status} if status else {}
        self._add(time, kind, {"kind": "TrainJob", "name": self.name, "uid": self.uid, "object": seen}, actor)

    def _job_set(self, time: int) -> None:
        pod = {"nodeSelector": {"nvidia.com/gpu.product": self.gpu_type}} if self.gpu_type else {}
        node = replicated_job(batch={"completions": self.ranks, "parallelism": self.ranks}, pod=pod) | {"replicas": 1}
        seen = {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": self._metadata(self._job_set_uid),
            "spec": {"replicatedJobs": [node], "suspend": self._spec.get("suspend", False)},
            "status": {"restarts": self._restarts},
        }
        self._add(
            time, "object.observed", {"kind": "JobSet", "name": self.name, "uid": self._job_set_uid, "object": seen}
        )

    def _pod(self, time: int, pod: Body, phase: str, container: Body, kind: str = "object.observed") -> None:
        pod |= {"phase": phase, "containers": [{"name": "node", "image": "unused"} | container]}
        self._add(time, kind, {"kind": "Pod", "name": pod["name"], "uid": pod["uid"], "object": dict(pod)})


def _exit(pod: Body, time: int, code: int) -> Body:
    started = pod["containers"][0].get("runningSince", 0)
    return {
        "exit": {"code": code, "reason": "Error" if code else "Completed", "startedAt": started, "finishedAt": time}
    }
