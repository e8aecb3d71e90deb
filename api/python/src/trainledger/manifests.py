"""Builds the manifests of jobs, and the body of an apply."""

import functools
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Manifest = Mapping[str, Any]
Manifests = Manifest | str | os.PathLike[str] | Iterable[Manifest | str | os.PathLike[str]]


def files_of(manifests: Manifests) -> Iterator[dict[str, str]]:
    """Text of one line is a path, unless it is a JSON object."""
    if isinstance(manifests, Mapping):
        yield {"name": "manifest", "content": json.dumps(dict(manifests), ensure_ascii=False)}
    elif isinstance(manifests, str) and ("\n" in manifests or manifests.lstrip().startswith("{")):
        yield {"name": "text", "content": manifests}
    elif isinstance(manifests, str | os.PathLike):
        path = Path(manifests)
        if path.is_dir():
            yield from files_of(sorted(file for file in path.iterdir() if file.suffix in (".yaml", ".yml", ".json")))
        else:
            yield {"name": str(path), "content": path.read_text(encoding="utf-8")}
    elif isinstance(manifests, Iterable) and not isinstance(manifests, bytes):
        for item in manifests:
            yield from files_of(item)
    else:
        raise TypeError(f"a manifest is a dictionary, YAML text or a path, not {type(manifests).__name__}")


def env_list(env: Mapping[str, object] | None) -> list[dict[str, Any]]:
    """A value that is a mapping is a `valueFrom`. Any other is text, in which `$(NAME)` means nothing."""
    return [
        {"name": name, "valueFrom": dict(value)}
        if isinstance(value, Mapping)
        else {"name": name, "value": str(value).replace("$", "$$")}
        for name, value in (env or {}).items()
    ]


def resource_requirements(resources: Mapping[str, Any] | None) -> dict[str, Any]:
    """Kubernetes's form as it is; a flat one such as {"cpu": 2, "gpu": 1} as both requests and limits."""
    if not resources or resources.keys() & {"requests", "limits"}:
        return dict(resources or {})
    amounts = {"nvidia.com/gpu" if name == "gpu" else name: str(amount) for name, amount in resources.items()}
    return {"requests": amounts, "limits": amounts}


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def new_name(words: str, fallback: str) -> str:
    """A name for a job or study, of what is allowed of the words and six random characters."""
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower()).lstrip("0123456789-")[:24].rstrip("-")
    return f"{stem or fallback}-{secrets.token_hex(3)}"


def train_job(
    name: str,
    runtime: str,
    *,
    command: Sequence[str] = (),
    args: Sequence[str] = (),
    image: str | None = None,
    num_nodes: int | None = None,
    processes_per_node: int | None = None,
    env: Mapping[str, object] | None = None,
    resources: Mapping[str, Any] | None = None,
    labels: Mapping[str, str] | None = None,
    recovery: bool | None = None,
    output_claim: str | None = None,
) -> dict[str, Any]:
    annotations = without_empty(
        {
            "trainledger/recovery": None if recovery is None else str(recovery).lower(),
            "trainledger/output-claim": output_claim,
        }
    )
    trainer = {
        "image": image,
        "command": list(command),
        "args": list(args),
        "numNodes": num_nodes,
        "numProcPerNode": processes_per_node,
        "env": env_list(env),
        "resourcesPerNode": resource_requirements(resources),
    }
    return {
        "apiVersion": "trainer.kubeflow.org/v1alpha1",
        "kind": "TrainJob",
        "metadata": without_empty({"name": name, "labels": dict(labels or {}), "annotations": annotations}),
        "spec": {"runtimeRef": {"name": runtime}, "trainer": without_empty(trainer)},
    }
