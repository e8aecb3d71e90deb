"""What the REST API answers with. These are plain dictionaries; api/openapi.yaml describes each field."""

from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

Phase = Literal["Pending", "Running", "Suspended", "Succeeded", "Failed"]
TrialPhase = Literal["Pending", "Running", "Succeeded", "Failed", "Pruned", "Killed"]

STUDY_KINDS = ("Experiment", "OptimizationJob")


class Identity(TypedDict):
    """Names one object, even after another has taken its name."""

    kind: str
    namespace: str
    name: str
    uid: str


class Applied(Identity):
    action: Literal["created", "configured", "unchanged"]


class Progress(TypedDict):
    percentage: int | None
    estimatedRemainingSeconds: int | None
    step: int | None
    metrics: dict[str, str]
    diverged: str | None
    slowSince: NotRequired[str]
    samples: int
    updatedAt: str | None


class _Run(Identity):
    labels: dict[str, str]
    submitter: str | None
    managed: bool
    phase: Phase
    reason: str
    message: str
    since: str | None
    stuck: bool
    deleted: bool
    deletedAt: str | None
    createdAt: str
    startedAt: str | None
    finishedAt: str | None
    position: int


class Job(_Run):
    runtime: str
    culprit: dict[str, Any] | None
    failure: dict[str, Any] | None
    warnings: list[str]
    progress: Progress
    restarts: int
    runSeconds: float
    gpuHours: float
    gpuHoursLost: float
    gpusHeld: int
    goodput: NotRequired[dict[str, Any]]
    checkpoint: NotRequired[dict[str, Any]]
    recovery: NotRequired[dict[str, Any]]
    attempts: list[dict[str, Any]]
    pods: list[dict[str, Any]]
    study: dict[str, str] | None
    parameters: NotRequired[dict[str, str]]
    code: NotRequired[str]
    notes: NotRequired[str]
    tags: NotRequired[list[str]]


class Artifact(TypedDict):
    """A file that a job wrote. Without `bytes` only its address is known, and it cannot be downloaded."""

    path: str
    address: str
    bytes: NotRequired[int]
    modifiedAt: NotRequired[str]


class Trial(TypedDict):
    number: int
    name: str
    phase: TrialPhase
    reason: str
    message: str
    parameters: dict[str, str]
    objective: float | None
    diverged: bool
    metrics: dict[str, dict[str, str | None]]
    job: str | None
    runs: int
    origin: str
    marks: list[dict[str, float | None]]
    createdAt: str
    startedAt: str | None
    finishedAt: str | None
    durationSeconds: float | None
    progress: NotRequired[Progress]
    parent: NotRequired[str]
    onFront: NotRequired[bool]


class Study(_Run):
    objective: dict[str, Any]
    otherObjectives: NotRequired[list[dict[str, Any]]]
    sampler: str
    pruner: str | None
    parameters: list[dict[str, Any]]
    maxTrials: int | None
    parallelTrials: int
    maxFailedTrials: int | None
    warmStart: str | None
    counts: dict[str, int]
    best: Trial | None
    bestCaveat: str | None


class TimelineEntry(TypedDict):
    position: int
    time: str
    type: Literal["Normal", "Warning"]
    reason: str
    message: str


class Point(NamedTuple):
    """One sample of a curve."""

    step: int | None
    value: float
    time: str
    attempt: int
    source: str
