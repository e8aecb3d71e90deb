"""What a function or a language model adds to a study."""

from dataclasses import dataclass, field
from typing import Any

from .spaces import Space


@dataclass(frozen=True)
class Setting:
    """What a plan depends on."""

    study: str
    objective: str
    python: str
    local: bool
    pruned: bool
    workers: int
    processes: int
    parallel_trials: int
    torchrun: bool


@dataclass
class Plan:
    command: list[str]
    spaces: dict[str, Space]
    # Entries of the trainer's `env`, which may hold placeholders.
    env: list[dict[str, Any]] = field(default_factory=list)
    # By the name of their variable.
    secrets: dict[str, str] = field(default_factory=dict)
    # Volumes' sources by their mount path.
    mounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Applied before the study.
    objects: list[dict[str, Any]] = field(default_factory=list)


def companion_name(study: str) -> str:
    """Of a study's Secret, claim and ConfigMap. An apply overwrites, so it is not one that a user would pick."""
    return f"{study}-tune"


def companion(kind: str, study: str, **fields: object) -> dict[str, Any]:
    metadata = {"name": companion_name(study), "labels": {"trainledger/study": study}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata} | fields
