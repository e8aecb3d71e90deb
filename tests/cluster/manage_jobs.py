"""TrainJobs whose controller is the service. The tests play JobSet's controller and everything below it."""

from typing import Any

import requests

from . import workload
from .kube import Kube, Object, path_of, resource
from .waiting import eventually

VOLCANO = "scheduling.volcano.sh/v1beta1"


def add_runtime(
    kube: Kube, namespace: str, name: str, policy: Object | None = None, gang: str = "", **job_set: Any
) -> Object:
    """A TrainingRuntime; the result is a job's `runtimeRef`."""
    spec = {
        "mlPolicy": {"numNodes": 1} | (policy or {}),
        "template": {"spec": {"replicatedJobs": [workload.replicated_job()]} | job_set},
    }
    if "mpi" in spec["mlPolicy"]:
        launcher = workload.replicated_job() | {"name": "launcher"}
        del launcher["template"]["metadata"]
        spec["template"]["spec"]["replicatedJobs"].append(launcher)
    if gang:
        spec["podGroupPolicy"] = {gang: {}}
    kube.create(resource("TrainingRuntime", name, namespace, spec=spec))
    return {"kind": "TrainingRuntime", "name": name}


def pod_patch(manager: str = "kueue.x-k8s.io/manager", job: str = "node", **pod: Any) -> Object:
    replicated = {"name": job, "template": {"spec": {"template": {"spec": pod}}}}
    return {"manager": manager, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [replicated]}}}}


def pod_spec(job_set: Object) -> Object:
    return job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]


def refusal(response: requests.Response) -> str:
    assert response.status_code in (400, 403, 422), f"{response.status_code} {response.text}"
    return response.json()["message"]


def try_create(kube: Kube, obj: Object) -> requests.Response:
    return kube.request("POST", path_of(obj, named=False), obj, dryRun="All")


def try_patch(kube: Kube, obj: Object, **spec: Any) -> requests.Response:
    return kube.request("PATCH", path_of(obj), {"spec": spec}, "application/merge-patch+json", dryRun="All")


class Job:
    def __init__(self, kube: Kube, train_job: Object):
        self.kube, self.train_job = kube, train_job
        self.key = self.namespace, self.name = train_job["metadata"]["namespace"], train_job["metadata"]["name"]
        self.batch_job: Object = {}
        self.pods: list[Object] = []

    @classmethod
    def create(cls, kube: Kube, namespace: str, name: str = "train", **spec: Any) -> "Job":
        return cls(kube, kube.create(workload.train_job(namespace, name, **spec)))

    def child(self, kind: str, suffix: str = "", **fields: Any) -> Object:
        """A reference to an object named after the job."""
        return resource(kind, self.name + suffix, self.namespace, **fields)

    def wait_child(self, kind: str, suffix: str = "", **fields: Any) -> Object:
        return eventually(lambda: self.kube.get(self.child(kind, suffix, **fields)), timeout=90)

    def job_set(self, suspended: bool = False) -> Object:
        return eventually(
            lambda: self.kube.get(self.child("JobSet")),
            lambda job_set: job_set["spec"].get("suspend", False) == suspended,
            timeout=90,
        )

    def status(self) -> Object:
        return self.kube.get(self.train_job).get("status", {})

    def conditions(self) -> dict[str, tuple[str, str]]:
        return {item["type"]: (item["status"], item["reason"]) for item in self.status().get("conditions", [])}

    def wait_condition(self, kind: str, reason: str, status: str = "True") -> Object:
        eventually(self.conditions, lambda found: found.get(kind) == (status, reason))
        return next(item for item in self.status()["conditions"] if item["type"] == kind)

    def wait_running(self) -> None:
        """As Kubeflow's client understands it: no conditions."""
        eventually(self.status, lambda status: status.get("jobsStatus", [{}])[0].get("ready"))
        eventually(self.conditions, lambda found: not found)

    def wait_event(self, reason: str) -> Object:
        selector = f"involvedObject.uid={self.train_job['metadata']['uid']},reason={reason}"
        return eventually(lambda: self.kube.items("Event", self.namespace, fieldSelector=selector))[0]

    def change(self, **spec: Any) -> Object:
        return self.kube.patch(self.train_job, {"spec": spec})

    def create_pods(self, node: str, service: bool = True) -> "Job":
        job_set = self.job_set()
        if service:
            self.kube.apply(workload.headless_service(job_set))
        self.batch_job = workload.create_job(self.kube, job_set)
        ranks = range(self.batch_job["spec"]["completions"])
        self.pods = [workload.create_pod(self.kube, self.batch_job, rank, node) for rank in ranks]
        self._count(active=1)
        return self

    def run(self, node: str, service: bool = True) -> "Job":
        for pod in self.create_pods(node, service).pods:
            workload.run_pod(self.kube, pod)
        self._count(active=1, ready=1)
        return self

    def stop_pods(self) -> None:
        """What follows the JobSet's suspension."""
        self.job_set(suspended=True)
        for obj in [self.batch_job, *self.pods]:
            self.kube.delete(obj)
        self._count(suspended=1)

    def finish(self, succeeded: bool = True) -> Object:
        for pod in self.pods:
            workload.end_pod(self.kube, pod, 0 if succeeded else 1)
        return workload.end_job_set(self.kube, self.job_set(), succeeded)

    def fail_to_pull(self) -> None:
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{workload.IMAGE}"'}
        workload.set_container(self.kube, self.pods[0], "Pending", {"waiting": waiting})

    def _count(self, **counts: int) -> None:
        none = {"name": "node", "active": 0, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0}
        self.kube.set_status(self.child("JobSet"), replicatedJobsStatus=[none | counts])


def let_it_act(kube: Kube, namespace: str, name: str = "later") -> None:
    """Takes a new job through two round trips, so that what the service meant to do before has been done."""
    job = Job.create(kube, namespace, name)
    job.finish()
    job.wait_condition("Complete", "AllJobsCompleted")
