"""The job that a launcher step's inputs describe."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from ..manifests import env_list, resource_requirements, train_job, without_empty

RUN_LABEL = "trainledger/pipeline-run"
TASK_LABEL = "trainledger/pipeline-task"

# A step that is killed outright cannot stop its job, so the job has a deadline of its own, a little later.
_DEADLINE_MARGIN_SECONDS = 60
_NOT_SET = -1
_VERSIONS = {"PyTorchJob": "v1", "TrainJob": "v1alpha1"}
_POLICY_INPUTS = {
    "clean_pod_policy": "cleanPodPolicy",
    "active_deadline_seconds": "activeDeadlineSeconds",
    "backoff_limit": "backoffLimit",
    "ttl_seconds_after_finished": "ttlSecondsAfterFinished",
}
_POD_INPUTS = ("image", "command", "args", "env", "resources", "volumes", "volume_mounts")

Inputs = Mapping[str, Any]


def timeout_seconds(inputs: Inputs) -> int:
    name = "job_timeout_minutes" if inputs["job_timeout_seconds"] == _NOT_SET else "job_timeout_seconds"
    if inputs[name] <= 0:
        raise ValueError(f"{name} must be above 0, not {inputs[name]}")
    return int(inputs[name] * (60 if name == "job_timeout_minutes" else 1))


def job_manifest(given: Inputs) -> dict[str, Any]:
    inputs = _with_whole_numbers(dict(given))
    for name in ("processes_per_node", *_POLICY_INPUTS):
        if inputs[name] == _NOT_SET:
            inputs[name] = None
    kind = inputs["kind"]
    if kind not in _VERSIONS:
        raise ValueError(f"kind must be PyTorchJob or TrainJob, not {kind!r}")
    if inputs["version"] not in ("", _VERSIONS[kind]):
        raise ValueError(f"the version of a {kind} is {_VERSIONS[kind]}, not {inputs['version']!r}")
    if inputs["worker_replicas"] < 1:
        raise ValueError(f"worker_replicas counts all pods and must be at least 1, not {inputs['worker_replicas']}")
    for name in ("run_id", "task_name"):
        # Every run would then take the first one's job for its own.
        if not inputs[name] or "{{$" in inputs[name]:
            raise ValueError(f"Kubeflow Pipelines did not fill in {name}: it is {inputs[name]!r}")
    for name in ("command", "args"):
        inputs[name] = [str(word) for word in inputs[name] or ()]

    manifest = _pytorch_job(inputs) if kind == "PyTorchJob" else _train_job(inputs)
    labels = {name: str(value) for name, value in (inputs["labels"] or {}).items()}
    # The iterations of a ParallelFor share a task name, and differ in their inputs.
    identity = json.dumps([inputs["run_id"], inputs["task_name"], labels, manifest], sort_keys=True)
    manifest["metadata"] = {
        "name": f"{inputs['name']}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}",
        "labels": labels | {RUN_LABEL: _label_value(inputs["run_id"]), TASK_LABEL: _label_value(inputs["task_name"])},
    }
    return manifest


def _pytorch_job(inputs: Inputs) -> dict[str, Any]:
    if inputs["runtime"]:
        raise ValueError("runtime is for a TrainJob; a PyTorchJob has none")
    policy = {"cleanPodPolicy": "Running"} | _run_policy(inputs)
    if inputs["master_spec"] or inputs["worker_spec"]:
        clashing = [name for name in _POD_INPUTS if inputs[name]] + ["worker_replicas"] * (
            inputs["worker_replicas"] > 1
        )
        if clashing:
            raise ValueError(f"master_spec and worker_spec describe whole pods; put {', '.join(clashing)} in them")
        replicas = without_empty({"Master": inputs["master_spec"], "Worker": inputs["worker_spec"]})
    else:
        replicas = _replicas(inputs, restarts="backoffLimit" in policy)
    spec = {
        "pytorchReplicaSpecs": replicas,
        "runPolicy": policy,
        "nprocPerNode": str(inputs["processes_per_node"] or ""),
    }
    return {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": without_empty(spec)}


def _replicas(inputs: Inputs, restarts: bool) -> dict[str, Any]:
    if not inputs["image"]:
        raise ValueError("a PyTorchJob needs an image, or a master_spec or worker_spec")
    container = {
        "name": "pytorch",
        "image": inputs["image"],
        "command": inputs["command"],
        "args": inputs["args"],
        "env": env_list(inputs["env"]),
        "resources": resource_requirements(inputs["resources"]),
        "volumeMounts": inputs["volume_mounts"],
    }
    replica = {
        # The kind's default would restart a failing program without end, and the step would never hear of it.
        "restartPolicy": "OnFailure" if restarts else "Never",
        "template": {
            # A mesh's sidecar would keep the pod from ending.
            "metadata": {"annotations": {"sidecar.istio.io/inject": "false"}},
            "spec": without_empty({"containers": [without_empty(container)], "volumes": inputs["volumes"]}),
        },
    }
    counts = {"Master": 1, "Worker": inputs["worker_replicas"] - 1}
    return {role: replica | {"replicas": count} for role, count in counts.items() if count}


def _train_job(inputs: Inputs) -> dict[str, Any]:
    policy = _run_policy(inputs)
    foreign = sorted(policy.keys() - {"activeDeadlineSeconds", "suspend", "managedBy"})
    if foreign := foreign + [name for name in ("master_spec", "worker_spec") if inputs[name]]:
        raise ValueError(f"a TrainJob has no {', '.join(foreign)}; its runtime decides that")
    manifest = train_job(
        inputs["name"],
        inputs["runtime"] or "torch-distributed",
        command=inputs["command"],
        args=inputs["args"],
        image=inputs["image"],
        num_nodes=inputs["worker_replicas"],
        processes_per_node=inputs["processes_per_node"],
        env=inputs["env"],
        resources=inputs["resources"],
    )
    manifest["spec"] |= policy
    if inputs["volumes"] or inputs["volume_mounts"]:
        container = without_empty({"name": "node", "volumeMounts": inputs["volume_mounts"]})
        pod = without_empty({"containers": [container], "volumes": inputs["volumes"]})
        job = {"name": "node", "template": {"spec": {"template": {"spec": pod}}}}
        patch = {"template": {"spec": {"replicatedJobs": [job]}}}
        manifest["spec"]["runtimePatches"] = [{"manager": "trainledger/launcher", "trainingRuntimeSpec": patch}]
    return manifest


def _run_policy(inputs: Inputs) -> dict[str, Any]:
    backstop = {"activeDeadlineSeconds": timeout_seconds(inputs) + _DEADLINE_MARGIN_SECONDS}
    named = without_empty({field: inputs[name] for name, field in _POLICY_INPUTS.items()})
    return backstop | without_empty(inputs["run_policy"] or {}) | named


def _with_whole_numbers(value: Any) -> Any:
    """KFP passes every number in a list or dictionary as a float."""
    if isinstance(value, dict):
        return {name: _with_whole_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", text)[:63].strip("-._")
