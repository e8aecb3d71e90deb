"""Jobs that ask for a GPU a pod, and survive a failed pod."""

from functools import partial
from typing import Any

from cluster import legacy_jobs, studies, workload
from cluster.kube import Kube, Object, path_of

from .queues import GPU

ONE_GPU = {"limits": {GPU: "1"}}
CONTAINER = {"command": ["true"], "resources": ONE_GPU}
RESTARTS_JOBS = "restarts-jobs"


def runtimes() -> list[Object]:
    usual = workload.runtime()
    usual["spec"]["mlPolicy"]["torch"] = {}
    usual["spec"]["template"]["spec"]["failurePolicy"] = {"maxRestarts": 1}

    helper = workload.replicated_job("helper")
    del helper["template"]["metadata"]
    helper["template"]["spec"]["template"]["spec"]["containers"][0]["command"] = ["true"]
    by_job = workload.runtime(RESTARTS_JOBS, [workload.replicated_job(), helper])
    rules = [
        {"name": "whole", "action": "RestartJobSet", "onJobFailureReasons": ["PodFailurePolicy"]},
        {"name": "single", "action": "RestartJob"},
    ]
    by_job["spec"]["template"]["spec"]["failurePolicy"] = {"maxRestarts": 9, "rules": rules}
    fatal = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    helper["template"]["spec"]["podFailurePolicy"] = {"rules": [fatal]}
    return [usual, by_job]


def train_job(namespace: str, name: str = "train", ranks: int = 2, **spec: Any) -> Object:
    return workload.train_job(namespace, name, ranks, trainer={"command": ["true"]}, **spec)


def legacy_job(kind: str, namespace: str, name: str = "train") -> Object:
    return legacy_jobs.manifest(kind, namespace, name, workers=1, restart="OnFailure", container=CONTAINER)


def elastic_job(namespace: str) -> Object:
    return legacy_jobs.elastic(namespace, most=4, container=CONTAINER)


def mpi_operator_job(namespace: str) -> Object:
    return legacy_job("MPIJob", namespace) | legacy_jobs.V2BETA1


# Each has two pods.
KINDS = {"TrainJob": train_job, "PyTorchJob": partial(legacy_job, "PyTorchJob")}
EVERY_KIND = KINDS | {kind: partial(legacy_job, kind) for kind in legacy_jobs.OTHER_KINDS}
EVERY_KIND["MPIJob-v2beta1"] = mpi_operator_job
RESIZABLE = {"TrainJob": train_job, "PyTorchJob": elastic_job}


def trial(kind: str) -> Object:
    """A template of one pod, whose loss is its parameter."""
    job = studies.TEMPLATES[kind](*studies.PRINT_LOSS)
    if kind == "TrainJob":
        job["spec"]["trainer"]["resourcesPerNode"] = ONE_GPU
    else:
        job["spec"]["backoffLimit"] = 1
        job["spec"]["template"]["spec"]["containers"][0]["resources"] = ONE_GPU
    return job


def dry_run(kube: Kube, obj: Object) -> Object:
    return kube.call("POST", path_of(obj, named=False), obj, dryRun="All")


def leftovers(kube: Kube, namespace: str) -> list[tuple[str, str]]:
    kinds = ("Trial", "TrainJob", *legacy_jobs.EVERY_KIND, "Workload", "JobSet", "Job", "Pod", "Service")
    return [(kind, item["metadata"]["name"]) for kind in kinds for item in kube.items(kind, namespace)]
