"""tune(), which makes a Katib Experiment of a function or a language model."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

from ..client import Client
from ..manifests import name_of, new_name, without_empty
from ..views import Study
from .direction import default_direction
from .function import function_plan
from .labels import inert_json, label_of
from .language_model import LanguageModel, language_model_plan
from .naming import CALL_LABEL, call_digest, name_for
from .plan import Plan, Setting, companion
from .result import Tuning
from .trial_job import trial_job


def tune(
    target: Callable[..., object] | LanguageModel,
    parameters: Mapping[str, object] | None = None,
    *,
    objective: str | None = None,
    direction: Literal["minimize", "maximize"] | None = None,
    strategy: Literal["latest", "min", "max"] = "latest",
    metrics: Sequence[str] = (),
    algorithm: str = "tpe",
    algorithm_settings: Mapping[str, object] | None = None,
    pruner: str | None = None,
    pruner_settings: Mapping[str, object] | None = None,
    seed: int | None = None,
    first_trials: Sequence[Mapping[str, object]] = (),
    max_trials: int = 10,
    parallel_trials: int = 1,
    max_failed_trials: int | None = None,
    goal: float | None = None,
    trial_deadline_seconds: int | None = None,
    workers: int = 1,
    processes_per_worker: int = 1,
    resources: Mapping[str, Any] | None = None,
    runtime: str | None = None,
    image: str | None = None,
    env: Mapping[str, object] | None = None,
    secrets: Mapping[str, str] | None = None,
    output_claim: str | None = None,
    name: str | None = None,
    client: Client | None = None,
    wait: bool = True,
) -> Tuning:
    """Searches for the values that give the best objective, and waits for the end unless `wait` is off.

    A function is called as `target(**parameters)`, with a value in the place of each search space. It returns the
    objective, reports it or prints it. A LanguageModel has its search spaces in its own `training` and `lora`.

    `objective` is by default `loss` for a function and `eval_loss` for a language model; `metrics` names more for the
    Experiment's status. Without a `direction` it is minimized, but a name such as `accuracy` raises a ValueError.
    `resources` are those of one worker. `secrets` become variables by way of a Secret.

    With the `name` of an earlier study, the same call goes on with it, and a changed one makes `name-2` and so on.
    """
    is_model = isinstance(target, LanguageModel)
    if is_model and parameters is not None:
        raise TypeError("a LanguageModel has its search spaces in its training and lora, and takes no parameters")
    if not is_model and not callable(target):
        raise TypeError(f"tune() takes a function or a LanguageModel, not {target!r:.60}")
    _check_counts(
        max_trials=max_trials,
        parallel_trials=parallel_trials,
        workers=workers,
        processes_per_worker=processes_per_worker,
    )
    if pruner_settings and not pruner:
        raise ValueError("pruner_settings need a pruner")
    objective = objective or ("eval_loss" if is_model else "loss")
    way = direction or default_direction(objective)

    client = client or Client()
    if is_model and not image and not runtime and not client.is_local:
        raise ValueError("on a cluster, give the image that was built from deploy/trainer, or a runtime that has it")
    distributed = processes_per_worker > 1 or (is_model and workers > 1)
    runtime = runtime or ("torch-distributed" if distributed else "plain")
    setting = Setting(
        study=name or _new_name(target),
        objective=objective,
        python=client.python,
        local=client.is_local,
        pruned=pruner is not None,
        workers=workers,
        processes=processes_per_worker,
        parallel_trials=min(parallel_trials, max_trials),
        torchrun=distributed or client.uses_torchrun(runtime),
    )

    def planned(setting: Setting) -> tuple[Plan, dict[str, Any]]:
        if isinstance(target, LanguageModel):
            plan = language_model_plan(target, setting)
        else:
            plan = function_plan(target, parameters or {}, setting)
        if not plan.spaces:
            raise ValueError(
                "there is nothing to search: give uniform(), loguniform(), integer() or choice() for a value"
            )
        plan.secrets |= secrets or {}

        job = trial_job(
            plan,
            setting,
            runtime=runtime,
            image=image,
            env=env or {},
            resources=resources,
            deadline_seconds=trial_deadline_seconds,
            output_claim=output_claim,
        )
        spec = {
            "objective": _objective(objective, way, strategy, goal, metrics),
            "algorithm": _algorithm(algorithm, algorithm_settings),
            "earlyStopping": _algorithm(pruner, pruner_settings) if pruner else None,
            "maxTrialCount": max_trials,
            "parallelTrialCount": setting.parallel_trials,
            "maxFailedTrialCount": max_failed_trials,
            # So that a second call with a higher max_trials goes on.
            "resumePolicy": "LongRunning",
            "parameters": [{"name": key} | space.parameter() for key, space in plan.spaces.items()],
            "trialTemplate": {
                "primaryContainerName": "node",
                "retain": True,  # On a cluster, a trial's output goes with its pods.
                "trialParameters": [{"name": key, "reference": key} for key in plan.spaces],
                "trialSpec": job,
            },
        }
        return plan, without_empty(spec)

    plan, spec = planned(setting)
    annotations = _annotations(seed, first_trials)
    digest = call_digest(annotations, spec)
    chosen, earlier = name_for(client, name, digest) if name else (setting.study, None)
    if earlier and _has_enough(earlier, max_trials):
        tuning = Tuning(earlier, client)
        return tuning.wait() if wait else tuning
    if chosen != setting.study:
        setting = replace(setting, study=chosen)
        plan, spec = planned(setting)  # Its Secret and its volume are named after it.
    experiment = {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Experiment",
        "metadata": {"name": setting.study, "labels": {CALL_LABEL: digest}, "annotations": annotations},
        "spec": spec,
    }
    with _without_needless_warnings(image):
        applied = client.apply([*_companions(plan, setting), experiment])
    tuning = Tuning(next(item for item in applied if item["kind"] == "Experiment"), client)
    return tuning.wait() if wait else tuning


@contextmanager
def _without_needless_warnings(image: str | None) -> Iterator[None]:
    """A local service warns of the runtime's image and of our volumes, though the caller has named neither."""

    def is_needed(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        return "volume trainledger-" not in text and (image is not None or "images are not pulled" not in text)

    logger = logging.getLogger("trainledger")
    logger.addFilter(is_needed)
    try:
        yield
    finally:
        logger.removeFilter(is_needed)


def _has_enough(study: Study, max_trials: int) -> bool:
    """Then it takes no new counts. One that was extended may have more trials than the call asks for."""
    is_as_asked_and_running = study["maxTrials"] == max_trials and not study["finishedAt"]
    return study["counts"]["total"] >= max_trials and not is_as_asked_and_running


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")


def _new_name(target: object) -> str:
    given = str(target.model).rstrip("/").rpartition("/")[2] if isinstance(target, LanguageModel) else None
    return new_name(given or name_of(target), "tune")


def _objective(name: str, direction: str, strategy: str, goal: float | None, more: Sequence[str]) -> dict[str, Any]:
    if isinstance(more, str):
        raise TypeError("metrics must be a list of names")
    objective = {
        "type": direction,
        "objectiveMetricName": name,
        "goal": goal,
        "additionalMetricNames": [metric for metric in more if metric != name],
        "metricStrategies": [{"name": name, "value": strategy}],
    }
    return without_empty(objective)


def _algorithm(name: str, settings: Mapping[str, object] | None) -> dict[str, Any]:
    listed = [{"name": key, "value": str(value)} for key, value in (settings or {}).items()]
    return without_empty({"algorithmName": name, "algorithmSettings": listed})


def _annotations(seed: int | None, first_trials: Sequence[Mapping[str, object]]) -> dict[str, str]:
    first = [{name: label_of(value) for name, value in trial.items()} for trial in first_trials]
    return without_empty(
        {
            "trainledger/seed": None if seed is None else str(seed),
            "trainledger/first-trials": inert_json(first) if first else None,
        }
    )


def _companions(plan: Plan, setting: Setting) -> list[dict[str, Any]]:
    secret = [companion("Secret", setting.study, stringData=plan.secrets)] if plan.secrets else []
    return [*secret, *plan.objects]
