"""Manifests of studies whose loss is their parameter x, and what their controller writes."""

import json
from typing import Any

from . import workload
from .kube import Kube, Object, resource
from .waiting import eventually

ALL_KINDS = ("trainjobs", "experiments", "optimizationjobs")
EXPERIMENT_LABEL = "katib.kubeflow.org/experiment"
TRIAL_LABEL = "katib.kubeflow.org/trial"
X = "${trialParameters.x}"
PRINT_LOSS = ("echo", f"loss={X}")


def batch_job(*command: str) -> Object:
    pod = {"restartPolicy": "Never", "containers": [{"name": "node", "image": workload.IMAGE, "command": command}]}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": {"spec": pod}}}


def train_job(*command: str) -> Object:
    spec = {"runtimeRef": {"name": workload.RUNTIME}, "trainer": {"command": command}}
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "spec": spec}


TEMPLATES = {"Job": batch_job, "TrainJob": train_job}


def in_order(*values: int) -> Object:
    """Metadata that makes these the first values of x."""
    return {"annotations": {"trainledger/first-trials": json.dumps([{"x": str(value)} for value in values])}}


def experiment(
    namespace: str,
    name: str = "tune",
    job: Object | None = None,
    retain: bool = True,
    metadata: Object | None = None,
    **spec: Any,
) -> Object:
    """By default one trial, a batch Job."""
    template = {"primaryContainerName": "node", "trialParameters": [{"name": "x", "reference": "x"}], "retain": retain}
    usual = {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "algorithm": {"algorithmName": "random"},
        "maxTrialCount": 1,
        "parallelTrialCount": 1,
        "parameters": [{"name": "x", "parameterType": "int", "feasibleSpace": {"min": "1", "max": "9"}}],
        "trialTemplate": template | {"trialSpec": job or batch_job(*PRINT_LOSS)},
    }
    return resource("Experiment", name, namespace, metadata=metadata or {}, spec=usual | spec)


def experiment_from_config_map(namespace: str, name: str, place: str, config_map: str, **spec: Any) -> Object:
    """Its template is the TrainJob under the key job.yaml of that ConfigMap, in the namespace `place`."""
    study = experiment(namespace, name, **spec)
    template = study["spec"]["trialTemplate"]
    del template["trialSpec"]
    template["configMap"] = {"configMapName": config_map, "configMapNamespace": place, "templatePath": "job.yaml"}
    for field, kind in (("successCondition", "Complete"), ("failureCondition", "Failed")):
        template[field] = f'status.conditions.#(type=="{kind}")#|#(status=="True")#'
    return study


def optimization_job(namespace: str, name: str = "optimize", command: tuple[str, ...] = ("true",), **spec: Any):
    usual = {
        "objectives": [{"metric": "loss"}],
        "parameters": [{"name": "x", "searchSpace": {"categorical": {"choices": ["1", "2", "3"]}}}],
        "trainJobTemplate": {"spec": train_job(*command)["spec"]},
    }
    return resource("OptimizationJob", name, namespace, spec=usual | spec)


def key_of(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["namespace"], obj["metadata"]["name"]


def conditions(obj: Object) -> list[tuple[str, str, str]]:
    return [(item["type"], item["status"], item["reason"]) for item in obj.get("status", {}).get("conditions", [])]


def wait_end(kube: Kube, obj: Object, kind: str = "Succeeded", reason: str = "ExperimentMaxTrialsReached") -> Object:
    """The object, once that is its last condition."""
    return eventually(lambda: kube.get(obj), lambda now: conditions(now)[-1:] == [(kind, "True", reason)])


def trial_objects(kube: Kube, study: Object) -> dict[str, Object]:
    """By the value of x, which no two share."""
    namespace, name = key_of(study)
    trials = kube.items("Trial", namespace, labelSelector=f"{EXPERIMENT_LABEL}={name}")
    by_value = {trial["spec"]["parameterAssignments"][0]["value"]: trial for trial in trials}
    assert len(by_value) == len(trials)
    return by_value


def outcomes(trials: list[Object]) -> list[tuple[str, str, float | None]]:
    """Of trials as the REST API gives them."""
    return [(trial["parameters"]["x"], trial["phase"], trial["objective"]) for trial in trials]
