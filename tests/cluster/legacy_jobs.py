"""PyTorchJobs and JAXJobs. The tests play JobSet's controller, or the stock v1 operator, and everything below."""

import copy
from typing import Any

from . import workload
from .kube import Kube, Object, owned_by, resource
from .manage_jobs import Job
from .waiting import eventually

KINDS = ("PyTorchJob", "JAXJob")
MANAGED = ("pytorchjobs", "jaxjobs")
LABEL = "training.kubeflow.org/"


def framework(kind: str) -> str:
    """Also the name of the main container."""
    return kind.removesuffix("Job").lower()


def manifest(
    kind: str,
    namespace: str,
    name: str = "train",
    workers: int = 2,
    restart: str = "Never",
    container: Object | None = None,
    **run_policy: Any,
) -> Object:
    """A PyTorchJob has a Master too."""
    main = {"name": framework(kind), "image": workload.IMAGE} | (container or {})
    replica = {"replicas": 1, "restartPolicy": restart, "template": {"spec": {"containers": [main]}}}
    replicas = {"Master": copy.deepcopy(replica)} if kind == "PyTorchJob" else {}
    spec = {f"{framework(kind)}ReplicaSpecs": replicas | {"Worker": replica | {"replicas": workers}}}
    return resource(kind, name, namespace, spec=spec | ({"runPolicy": run_policy} if run_policy else {}))


def replica_specs(job: Object) -> Object:
    return job["spec"][f"{framework(job['kind'])}ReplicaSpecs"]


class LegacyJob(Job):
    """One whose controller is the service. `pods` and `batch_jobs` are in the order of their ranks."""

    def __init__(self, kube: Kube, job: Object):
        super().__init__(kube, job)
        self.kind: str = job["kind"]
        self.batch_jobs: list[Object] = []

    @classmethod
    def create(cls, kube: Kube, kind: str, namespace: str, name: str = "train", **options: Any) -> "LegacyJob":
        return cls(kube, kube.create(manifest(kind, namespace, name, **options)))

    def create_jobs(self, real: bool = False) -> "LegacyJob":
        job_set = self.job_set()
        self.kube.apply(workload.headless_service(job_set))
        slots = workload.job_slots(job_set)
        self.batch_jobs = [workload.create_job(self.kube, job_set, *slot, real=real) for slot in slots]
        return self

    def create_pods(self, node: str) -> "LegacyJob":
        self.create_jobs()
        self.pods = [workload.create_pod(self.kube, job, 0, node) for job in self.batch_jobs]
        return self

    def run(self, node: str) -> "LegacyJob":
        for pod in self.create_pods(node).pods:
            workload.run_pod(self.kube, pod)
        return self

    def stop_pods(self) -> None:
        """What follows the JobSet's suspension."""
        self.job_set(suspended=True)
        for obj in [*self.batch_jobs, *self.pods]:
            self.kube.delete(obj)

    def wait_state(self, state: str) -> Object:
        """The condition that kubectl shows, which is the last."""
        found = eventually(
            lambda: self.status().get("conditions", []),
            lambda items: [(item["type"], item["status"]) for item in items[-1:]] == [(state, "True")],
        )
        return found[-1]

    def wait_counts(self, **expected: dict[str, int]) -> None:
        def counts() -> Object:
            statuses = self.status().get("replicaStatuses", {})
            return {
                key: {name: n for name, n in status.items() if name != "selector"} for key, status in statuses.items()
            }

        eventually(counts, lambda found: found == expected)


class StockJob(LegacyJob):
    """One that the stock operator has started: a running pod for each replica, and no JobSet."""

    def __init__(self, kube: Kube, job: Object, node: str):
        super().__init__(kube, kube.create(job))
        slots = [(key, index) for key, spec in replica_specs(job).items() for index in range(spec["replicas"])]
        self.pods = [self._create_pod(*slot, node, first=slot == slots[0]) for slot in slots]
        for pod in self.pods:
            workload.run_pod(kube, pod)
        self._history = [workload.condition("Created", "True", f"{self.kind}Created")]
        running = workload.condition("Running", "True", f"{self.kind}Running")
        counts = {key: {"active": spec["replicas"]} for key, spec in replica_specs(job).items()}
        kube.set_status(
            self.train_job, conditions=[*self._history, running], replicaStatuses=counts, startTime=workload.timestamp()
        )

    def conclude(self, ending: str, message: str) -> None:
        ended = workload.condition(ending, "True", self.kind + ending, message)
        self.kube.set_status(self.train_job, conditions=[*self._history, ended], completionTime=workload.timestamp())

    def _create_pod(self, key: str, index: int, node: str, first: bool) -> Object:
        labels = {
            "job-name": self.name,
            "operator-name": f"{self.kind.lower()}-controller",
            "replica-type": key.lower(),
            "replica-index": str(index),
        } | ({"job-role": "master"} if first else {})
        metadata = {
            "labels": {LABEL + name: value for name, value in labels.items()},
            "ownerReferences": owned_by(self.train_job),
        }
        # With no kubelet to confirm it, only an immediate deletion ever ends.
        placed = {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
        spec = replica_specs(self.train_job)[key]["template"]["spec"] | placed
        return self.kube.create(self.child("Pod", f"-{key.lower()}-{index}", metadata=metadata, spec=spec))
