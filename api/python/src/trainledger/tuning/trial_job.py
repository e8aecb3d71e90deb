"""The TrainJob that each trial is made from."""

import shlex
from collections.abc import Mapping
from typing import Any

from ..manifests import env_list, train_job, without_empty
from .plan import Plan, Setting, companion_name

# Linux takes 128 KiB for one argument, and an Experiment's command is one argument of a shell.
MAX_COMMAND_BYTES = 125_000


def trial_job(
    plan: Plan,
    setting: Setting,
    *,
    runtime: str,
    image: str | None,
    env: Mapping[str, object],
    resources: Mapping[str, Any] | None,
    deadline_seconds: int | None,
    output_claim: str | None,
) -> dict[str, Any]:
    script = "exec " + shlex.join(plan.command)
    if len(script.encode()) > MAX_COMMAND_BYTES:
        raise ValueError(
            f"a trial's command takes {len(script.encode())} bytes, and at most {MAX_COMMAND_BYTES} fit; "
            "let the trial read its data from a file"
        )
    if both := env.keys() & plan.secrets.keys():
        raise ValueError(f"{min(both)} is given both as a secret and in env")
    secret = companion_name(setting.study)
    references = {name: {"secretKeyRef": {"name": secret, "key": name}} for name in plan.secrets}
    job = train_job(
        "",
        runtime,
        command=["sh", "-c", script],
        image=image,
        num_nodes=setting.workers,
        processes_per_node=setting.processes if setting.torchrun else None,
        resources=resources,
        output_claim=output_claim,
    )
    job = without_empty(job)
    variables = [item for item in plan.env if item["name"] not in env] + env_list({**env, **references})
    job["spec"]["trainer"] |= without_empty({"env": variables})
    job["spec"] |= without_empty({"activeDeadlineSeconds": deadline_seconds, "runtimePatches": _mounting(plan.mounts)})
    return job


def _mounting(mounts: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    if not mounts:
        return []
    names = {path: path.rpartition("/")[2] for path in mounts}
    pod = {
        "volumes": [{"name": names[path], **source} for path, source in mounts.items()],
        "containers": [{"name": "node", "volumeMounts": [{"name": names[path], "mountPath": path} for path in mounts]}],
    }
    replicated = {"name": "node", "template": {"spec": {"template": {"spec": pod}}}}
    patch = {"template": {"spec": {"replicatedJobs": [replicated]}}}
    return [{"manager": "trainledger/tune", "trainingRuntimeSpec": patch}]
