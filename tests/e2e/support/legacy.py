"""Builds the jobs of kubeflow.org, and reads their status."""

from collections.abc import Callable
from typing import Any

from .client import Client, View
from .manifests import Manifest, container, sh
from .processes import eventually


def _replicas(name: str, command: str | list[str], count: int, restart: str | None, fields: Manifest) -> Manifest:
    main = container(name, command=sh(command) if isinstance(command, str) else command, **fields)
    return {"replicas": count, "template": {"spec": {"containers": [main]}}} | (
        {"restartPolicy": restart} if restart else {}
    )


def _job(kind: str, name: str, policy: Manifest | None, spec: Manifest) -> Manifest:
    spec = spec | ({"runPolicy": policy} if policy else {})
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def pytorch_job(
    command: str | list[str] = "true",
    *,
    name: str = "train",
    master: bool = True,
    workers: int = 1,
    restart: str | None = None,
    policy: Manifest | None = None,
    spec: Manifest | None = None,
    **container_fields: Any,
) -> Manifest:
    """Every replica runs `command`, which may be a shell script."""
    counts = {"Master": int(master), "Worker": workers}
    replicas = {key: _replicas("pytorch", command, n, restart, container_fields) for key, n in counts.items() if n}
    return _job("PyTorchJob", name, policy, {"pytorchReplicaSpecs": replicas} | (spec or {}))


def jax_job(
    command: str | list[str] = "true",
    *,
    name: str = "train",
    workers: int = 2,
    restart: str | None = None,
    policy: Manifest | None = None,
    **container_fields: Any,
) -> Manifest:
    replicas = {"Worker": _replicas("jax", command, workers, restart, container_fields)}
    return _job("JAXJob", name, policy, {"jaxReplicaSpecs": replicas})


def _builder(kind: str, key: str, main: str, version: str = "v1", **usual: int) -> Callable[..., Manifest]:
    def build(
        command: str | list[str] = "true",
        *,
        name: str = "train",
        replicas: dict[str, int] = usual,
        restart: str | None = None,
        policy: Manifest | None = None,
        spec: Manifest | None = None,
        **container_fields: Any,
    ) -> Manifest:
        specs = {role: _replicas(main, command, n, restart, container_fields) for role, n in replicas.items()}
        return _job(kind, name, policy, {key: specs} | (spec or {})) | {"apiVersion": f"kubeflow.org/{version}"}

    return build


tf_job = _builder("TFJob", "tfReplicaSpecs", "tensorflow", Worker=2)
xgboost_job = _builder("XGBoostJob", "xgbReplicaSpecs", "xgboost", Master=1, Worker=2)
paddle_job = _builder("PaddleJob", "paddleReplicaSpecs", "paddle", Worker=2)
mpi_job_v1 = _builder("MPIJob", "mpiReplicaSpecs", "mpi", Launcher=1, Worker=2)
mpi_job = _builder("MPIJob", "mpiReplicaSpecs", "mpi", "v2beta1", Launcher=1, Worker=2)


def replicas_of(manifest: Manifest) -> Any:
    return next(value for key, value in manifest["spec"].items() if key.endswith("ReplicaSpecs"))


def pod_of(manifest: Manifest, role: str) -> Any:
    return replicas_of(manifest)[role]["template"]["spec"]


def conditions(status: View) -> list[tuple[str, str, str]]:
    return [(item["type"], item["status"], item["reason"]) for item in status.get("conditions", [])]


def counts(status: View) -> View:
    statuses = status.get("replicaStatuses", {})
    return {key: {name: n for name, n in counted.items() if name != "selector"} for key, counted in statuses.items()}


def status_when(api: Client, holds: Callable[[View], object], name: str = "train") -> View:
    return eventually(lambda: api.desired(name)["job"].get("status", {}), holds)


def status_in(api: Client, state: str, name: str = "train") -> View:
    """The status, once this is its last condition: the one that kubectl shows."""
    return status_when(api, lambda status: [item[:2] for item in conditions(status)[-1:]] == [(state, "True")], name)
