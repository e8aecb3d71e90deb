"""Builds small manifests, and the shell scripts that their pods run."""

import shlex
import sys
from pathlib import Path
from typing import Any

import yaml

Manifest = dict[str, Any]

API_VERSION = "trainer.kubeflow.org/v1alpha1"
ROLE_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
FOREVER = "exec sleep 600"


def sh(script: str) -> list[str]:
    # In a container's command, $$ stands for one $.
    return ["sh", "-c", script.replace("$$", "$$$$")]


def program(name: str, *arguments: object) -> list[str]:
    """The command for one of tests/e2e/programs."""
    return [sys.executable, str(Path(__file__).resolve().parents[1] / "programs" / name), *map(str, arguments)]


def until_exists(path: Path) -> str:
    """Holds a pod until the test makes this file, so that no test depends on how long anything takes."""
    return f"until [ -e {shlex.quote(str(path))} ]; do sleep 0.05; done"


def env(**values: str | Manifest) -> list[Manifest]:
    return [{"name": name, "value" if isinstance(value, str) else "valueFrom": value} for name, value in values.items()]


def job(
    name: str,
    command: str | list[str] | None = None,
    *,
    runtime: str | Manifest = "plain",
    labels: dict[str, str] | None = None,
    spec: Manifest | None = None,
    **trainer: Any,
) -> Manifest:
    """A TrainJob. `command` may be a shell script, and `runtime` the name of a built-in one."""
    if command is not None:
        trainer["command"] = sh(command) if isinstance(command, str) else command
    if isinstance(runtime, str):
        reference = {"name": runtime}
    else:
        reference = {"name": runtime["metadata"]["name"], "kind": runtime["kind"]}
    return {
        "apiVersion": API_VERSION,
        "kind": "TrainJob",
        "metadata": {"name": name} | ({"labels": labels} if labels else {}),
        "spec": {"runtimeRef": reference} | ({"trainer": trainer} if trainer else {}) | (spec or {}),
    }


def container(name: str, script: str = "true", **fields: Any) -> Manifest:
    return {"name": name, "image": "unused", "command": sh(script)} | fields


def replicated_job(
    name: str = "node",
    script: str = "true",
    *,
    after: dict[str, str] | None = None,
    batch: Manifest | None = None,
    pod: Manifest | None = None,
    **container_fields: Any,
) -> Manifest:
    """One that fails with its first pod, unless `batch` and `pod` say otherwise. Its name gives its role."""
    role = "trainer" if name == "node" else name if name.endswith("-initializer") else None
    pod_spec = {"restartPolicy": "Never", "containers": [container(name, script, **container_fields)]} | (pod or {})
    template = {"spec": {"backoffLimit": 0, "template": {"spec": pod_spec}} | (batch or {})}
    return {"name": name, "template": template | ({"metadata": {"labels": {ROLE_LABEL: role}}} if role else {})} | (
        {"dependsOn": [{"name": other, "status": status} for other, status in after.items()]} if after else {}
    )


def runtime(*jobs: Manifest, name: str = "custom", policy: Manifest | None = None, **job_set: Any) -> Manifest:
    return {
        "apiVersion": API_VERSION,
        "kind": "TrainingRuntime",
        "metadata": {"name": name},
        "spec": {"mlPolicy": policy or {}, "template": {"spec": {"replicatedJobs": list(jobs)} | job_set}},
    }


def with_job(custom: Manifest, name: str = "train", **options: Any) -> tuple[Manifest, Manifest]:
    """A runtime, and a job that uses it."""
    return custom, job(name, runtime=custom, **options)


def config_map(name: str, /, **data: str) -> Manifest:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(name: str, /, **data: str) -> Manifest:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def to_yaml(*manifests: Manifest) -> str:
    return yaml.safe_dump_all(manifests, sort_keys=False)


def write(path: Path, *manifests: Manifest) -> Path:
    path.write_text(to_yaml(*manifests))
    return path
