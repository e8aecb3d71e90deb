"""Jobs of kubeflow.org. The tests play JobSet's controller, or a stock operator, and everything below."""

import copy
from typing import Any, NamedTuple

from . import workload
from .kube import Kube, Object, owned_by, resource
from .manage_jobs import Job
from .waiting import eventually


class Shape(NamedTuple):
    replica_map: str
    container: str
    # The replica that `manifest` puts before the Workers.
    leader: str = ""


SHAPES = {
    "PyTorchJob": Shape("pytorchReplicaSpecs", "pytorch", "Master"),
    "JAXJob": Shape("jaxReplicaSpecs", "jax"),
    "TFJob": Shape("tfReplicaSpecs", "tensorflow", "Chief"),
    "XGBoostJob": Shape("xgbReplicaSpecs", "xgboost", "Master"),
    "PaddleJob": Shape("paddleReplicaSpecs", "paddle", "Master"),
    "MPIJob": Shape("mpiReplicaSpecs", "mpi", "Launcher"),
}
EVERY_KIND = tuple(SHAPES)
# What all kinds share is tested on the first two.
KINDS, OTHER_KINDS = EVERY_KIND[:2], EVERY_KIND[2:]
MANAGED, OTHERS_MANAGED = (tuple(f"{kind.lower()}s" for kind in kinds) for kinds in (KINDS, OTHER_KINDS))
V2BETA1 = {"apiVersion": "kubeflow.org/v2beta1"}
LABEL = "training.kubeflow.org/"


def framework(kind: str) -> str:
    """Also the name of the main container."""
    return SHAPES[kind].container


def manifest(
    kind: str,
    namespace: str,
    name: str = "train",
    workers: int = 2,
    restart: str = "Never",
    container: Object | None = None,
    **run_policy: Any,
) -> Object:
    """All but a JAXJob have one replica beside their Workers."""
    shape = SHAPES[kind]
    main = {"name": framework(kind), "image": workload.IMAGE} | (container or {})
    replica = {"replicas": 1, "restartPolicy": restart, "template": {"spec": {"containers": [main]}}}
    replicas = {shape.leader: copy.deepcopy(replica)} if shape.leader else {}
    spec = {shape.replica_map: replicas | {"Worker": replica | {"replicas": workers}}}
    return resource(kind, name, namespace, spec=spec | ({"runPolicy": run_policy} if run_policy else {}))


def replica_specs(job: Object) -> Object:
    return job["spec"][SHAPES[job["kind"]].replica_map]


def elastic(namespace: str, name: str = "train", least: int = 2, most: int = 3, **options: Any) -> Object:
    """A PyTorchJob of Workers alone."""
    job = manifest("PyTorchJob", namespace, name, **options)
    del replica_specs(job)["Master"]
    job["spec"]["elasticPolicy"] = {"minReplicas": least, "maxReplicas": most}
    return job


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
        # A launcher that waits for its Workers comes after them in the JobSet.
        slots = sorted(workload.job_slots(job_set), key=lambda slot: slot[0] != "launcher")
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
        if key == "Launcher":
            del labels["replica-index"]
            return self._place(key, "-launcher", labels, self.train_job, node)
        return self._place(key, f"-{key.lower()}-{index}", labels, self.train_job, node)

    def _pod_spec(self, key: str) -> Object:
        # With no kubelet to confirm it, only an immediate deletion ever ends.
        ending = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
        return replica_specs(self.train_job)[key]["template"]["spec"] | ending

    def _place(self, key: str, suffix: str, labels: dict[str, str], owner: Object, node: str) -> Object:
        metadata = {"labels": {LABEL + name: text for name, text in labels.items()}, "ownerReferences": owned_by(owner)}
        spec = self._pod_spec(key) | {"nodeName": node}
        return self.kube.create(self.child("Pod", suffix, metadata=metadata, spec=spec))


class MpiOperatorJob(StockJob):
    """One that mpi-operator has started. Its pods have a role in place of a type, and a batch Job owns the launcher."""

    def _create_pod(self, key: str, index: int, node: str, first: bool) -> Object:
        labels = {"job-name": self.name, "operator-name": "mpi-operator", "job-role": key.lower()}
        if key == "Worker":
            return self._place(key, f"-worker-{index}", labels | {"replica-index": str(index)}, self.train_job, node)
        metadata = {"labels": {"app": self.name}, "ownerReferences": owned_by(self.train_job)}
        spec = {"managedBy": "example.com/tests", "template": {"spec": self._pod_spec(key)}}
        launcher = self.kube.create(self.child("Job", "-launcher", metadata=metadata, spec=spec))
        return self._place(key, "-launcher-x7k2p", labels, launcher, node)
