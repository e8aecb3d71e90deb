"""Plays the Trainer, JobSet and Job controllers, the scheduler and the kubelet, one step at a time."""

import copy
import datetime
import secrets
from typing import Any

from .kube import Kube, Object, owned_by, resource

RUNTIME = "test-runtime"
IMAGE = "example.com/node:1"
INDEX = "batch.kubernetes.io/job-completion-index"
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


def timestamp(ago: float = 0) -> str:
    return (datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind: str, status: str, reason: str, message: str = "", ago: float = 0) -> Object:
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": timestamp(ago)}


def replicated_job(name: str = "node", step: str = "trainer") -> Object:
    pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": IMAGE}]}
    job = {"metadata": {"labels": {STEP: step}}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}}
    return {"name": name, "groupName": "default", "replicas": 1, "template": job}


def runtime(name: str = RUNTIME, jobs: list[Object] | None = None) -> Object:
    spec = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": jobs or [replicated_job()]}}}
    return resource("ClusterTrainingRuntime", name, spec=spec)


def train_job(namespace: str, name: str, ranks: int = 2, gpus: int = 1, **spec: Any) -> Object:
    trainer = {"numNodes": ranks, "resourcesPerNode": {"limits": {"nvidia.com/gpu": str(gpus)}}}
    trainer |= spec.pop("trainer", {})
    return resource("TrainJob", name, namespace, spec={"runtimeRef": {"name": RUNTIME}, "trainer": trainer, **spec})


def stock_job_set(job: Object) -> Object:
    """What Kubeflow's controller makes of a TrainJob of `runtime()`."""
    trainer, node = job["spec"]["trainer"], replicated_job()
    spec = node["template"]["spec"]
    spec |= {"completionMode": "Indexed", "completions": trainer["numNodes"], "parallelism": trainer["numNodes"]}
    spec["template"]["spec"]["containers"][0]["resources"] = copy.deepcopy(trainer["resourcesPerNode"])
    return resource(
        "JobSet",
        job["metadata"]["name"],
        job["metadata"]["namespace"],
        metadata={"ownerReferences": owned_by(job)},
        spec={
            "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
            "replicatedJobs": [node],
            "startupPolicy": {"startupPolicyOrder": "AnyOrder"},
            "successPolicy": {"operator": "All"},
            "suspend": job["spec"].get("suspend", False),
        },
    )


def headless_service(job_set: Object) -> Object:
    name, namespace = job_set["metadata"]["name"], job_set["metadata"]["namespace"]
    selector = {"jobset.sigs.k8s.io/jobset-name": name}
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": selector}
    return resource("Service", name, namespace, metadata={"ownerReferences": owned_by(job_set)}, spec=spec)


def job_slots(job_set: Object) -> list[tuple[str, int]]:
    """The replicated job and the index of each of its Jobs, in the order of their global index."""
    entries = job_set["spec"]["replicatedJobs"]
    return [(entry["name"], index) for entry in entries for index in range(entry.get("replicas", 1))]


def create_job(
    kube: Kube, job_set: Object, replicated: str = "node", index: int = 0, attempt: int = 0, real: bool = False
) -> Object:
    """A Job of the JobSet. Unless `real`, the cluster's Job controller leaves it to `create_pod`."""
    owner = job_set["metadata"]
    (entry,) = (entry for entry in job_set["spec"]["replicatedJobs"] if entry["name"] == replicated)
    marks = {
        "jobset.sigs.k8s.io/jobset-name": owner["name"],
        "jobset.sigs.k8s.io/jobset-uid": owner["uid"],
        "jobset.sigs.k8s.io/replicatedjob-name": replicated,
        "jobset.sigs.k8s.io/replicatedjob-replicas": str(entry.get("replicas", 1)),
        "jobset.sigs.k8s.io/job-index": str(index),
        "jobset.sigs.k8s.io/job-global-index": str(job_slots(job_set).index((replicated, index))),
        "jobset.sigs.k8s.io/restart-attempt": str(attempt),
    }
    spec = {"completionMode": "Indexed", "completions": 1, "parallelism": 1} | copy.deepcopy(entry["template"]["spec"])
    metadata = spec["template"].setdefault("metadata", {})
    for field in ("labels", "annotations"):
        metadata[field] = metadata.get(field, {}) | marks
    # With no kubelet to confirm it, only an immediate deletion ever ends.
    spec["template"]["spec"] |= {"subdomain": owner["name"], "terminationGracePeriodSeconds": 0}
    spec["template"]["spec"].setdefault("restartPolicy", "OnFailure")
    if not real:
        spec["managedBy"] = "example.com/tests"
    labels = entry["template"].get("metadata", {}).get("labels", {}) | marks
    metadata = {"labels": labels, "annotations": marks, "ownerReferences": owned_by(job_set)}
    name = f"{owner['name']}-{replicated}-{index}"
    return kube.create(resource("Job", name, owner["namespace"], metadata=metadata, spec=spec))


def create_pod(kube: Kube, job: Object, index: int, node: str = "", **spec: Any) -> Object:
    template = copy.deepcopy(job["spec"]["template"])
    hostname = f"{job['metadata']['name']}-{index}"
    metadata = {field: template["metadata"][field] | {INDEX: str(index)} for field in ("labels", "annotations")}
    metadata["ownerReferences"] = owned_by(job)
    spec = template["spec"] | {"hostname": hostname, "nodeName": node} | spec
    name = f"{hostname}-{secrets.token_hex(3)[:5]}"
    return kube.create(resource("Pod", name, job["metadata"]["namespace"], metadata=metadata, spec=spec))


def set_container(kube: Kube, pod: Object, phase: str, state: Object, status: Object | None = None, **more: Any):
    """`more` goes into the first container's status, `status` into the pod's."""
    container, ready = pod["spec"]["containers"][0], "running" in state
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    entry = identity | {"ready": ready, "restartCount": 0, "state": state} | more
    fields = {"phase": phase, "containerStatuses": [entry]} | (status or {})
    placed = fields.get("startTime") or pod["status"].get("startTime") or pod["metadata"]["creationTimestamp"]
    scheduled = condition("PodScheduled", "True", "") | {"lastTransitionTime": placed}
    fields["conditions"] = [scheduled, condition("Ready", str(ready), ""), *fields.get("conditions", [])]
    pod.update(kube.set_status(pod, **fields))


def run_pod(kube: Kube, pod: Object, ago: float = 0) -> None:
    set_container(kube, pod, "Running", {"running": {"startedAt": timestamp(ago)}}, {"startTime": timestamp(ago)})


def end_pod(kube: Kube, pod: Object, code: int = 0, reason: str = "", ago: float = 0, **status: Any) -> None:
    ended = {
        "exitCode": code,
        "reason": reason or ("Error" if code else "Completed"),
        "startedAt": pod["status"].get("startTime", timestamp(ago)),
        "finishedAt": timestamp(ago),
    }
    set_container(kube, pod, "Failed" if code else "Succeeded", {"terminated": ended}, status)


def end_job_set(kube: Kube, job_set: Object, succeeded: bool) -> Object:
    """Gives the condition that it set."""
    if succeeded:
        ended = condition("Completed", "True", "AllJobsCompleted", "jobset completed successfully")
    else:
        ended = condition("Failed", "True", "FailedJobs", "jobset failed due to one or more job failures")
    counts = [
        {"name": entry["name"], "active": 0, "ready": 0, "suspended": 0}
        | {"succeeded": int(succeeded), "failed": int(not succeeded)}
        for entry in job_set["spec"]["replicatedJobs"]
    ]
    kube.set_status(job_set, conditions=[ended], terminalState=ended["type"], replicatedJobsStatus=counts)
    return ended


def warn(kube: Kube, about: Object, reason: str, message: str, ago: float = 0) -> Object:
    metadata = about["metadata"]
    involved = {key: about[key] for key in ("apiVersion", "kind")}
    involved |= {key: metadata[key] for key in ("name", "namespace", "uid")}
    event = resource("Event", f"{metadata['name']}.{secrets.token_hex(8)}", metadata["namespace"], type="Warning")
    times = {"firstTimestamp": timestamp(ago), "lastTimestamp": timestamp(ago), "count": 1}
    return kube.create(event | times | {"involvedObject": involved, "reason": reason, "message": message})


class Training:
    """One TrainJob under the stock controllers. `pod` replaces fields of each pod's spec."""

    def __init__(
        self,
        kube: Kube,
        namespace: str,
        name: str = "train",
        ranks: int = 2,
        annotations: dict[str, str] | None = None,
        pod: Object | None = None,
        **spec: Any,
    ):
        self.kube, self.namespace, self.name, self.ranks = kube, namespace, name, ranks
        self._pod = pod or {}
        manifest = train_job(namespace, name, ranks, **spec)
        manifest["metadata"]["annotations"] = annotations or {}
        self.train_job = kube.create(manifest)
        self.uid: str = self.train_job["metadata"]["uid"]
        self.key = (namespace, name)
        self.job_set: Object = {}
        self.job: Object = {}
        self.pods: list[Object] = []

    def create_job_set(self, service: bool = True) -> "Training":
        self.job_set = self.kube.create(stock_job_set(self.train_job))
        if service:
            self.kube.create(headless_service(self.job_set))
        return self

    def create_pods(self, nodes: list[str], attempt: int = 0) -> "Training":
        """Ranks take `nodes` in turn; a node of "" leaves the pod unscheduled."""
        if not self.job_set:
            self.create_job_set()
        self.job = create_job(self.kube, self.job_set, attempt=attempt)
        self.pods = [
            create_pod(self.kube, self.job, rank, nodes[rank % len(nodes)], **self._pod) for rank in range(self.ranks)
        ]
        return self

    def run(self, nodes: list[str], attempt: int = 0, ago: float = 0) -> "Training":
        for pod in self.create_pods(nodes, attempt).pods:
            run_pod(self.kube, pod, ago)
        counts = {"name": "node", "active": 1, "ready": 1, "succeeded": 0, "failed": 0, "suspended": 0}
        self.kube.set_status(self.job_set, replicatedJobsStatus=[counts], restarts=attempt)
        self.kube.set_status(self.train_job, jobsStatus=[counts])
        return self

    def succeed(self) -> None:
        for pod in self.pods:
            end_pod(self.kube, pod)
        self.finish(succeeded=True)

    def fail(self, rank: int = 0, code: int = 1, reason: str = "", **status: Any) -> None:
        end_pod(self.kube, self.pods[rank], code, reason, **status)
        self.finish(succeeded=False)

    def finish(self, succeeded: bool) -> None:
        ended = end_job_set(self.kube, self.job_set, succeeded)
        self.kube.set_status(self.train_job, conditions=[ended | {"type": "Complete" if succeeded else "Failed"}])

    def remove_pods(self) -> None:
        for obj in [self.job, *self.pods]:
            if obj:
                self.kube.delete(obj)

    def delete(self) -> None:
        """Does the garbage collector's work too, so that the name is free on return."""
        self.kube.delete(self.train_job)
        if self.job_set:
            self.kube.delete(self.job_set)
            self.kube.delete(headless_service(self.job_set))
        self.remove_pods()
