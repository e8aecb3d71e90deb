"""Katib's collectors that need a sidecar: TensorFlowEvent, PrometheusMetric, Push and Custom."""

from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import View
from support.legacy import pytorch_job
from support.manifests import Manifest, container, env, program
from support.processes import tools
from support.studies import Studies, batch_job, column, experiment, in_order, train_job

X = "${trialParameters.x}"


def collector(kind: str, custom: Manifest | None = None, **source: Manifest) -> Manifest:
    chosen = {"kind": kind} | ({"customCollector": custom} if custom else {})
    return {"metricsCollectorSpec": {"collector": chosen} | ({"source": source} if source else {})}


def in_environment(name: str, *command: object) -> list[str]:
    return [str(tools(name) / "python"), *program(*map(str, command))[1:]]


def extremes(trial: View, metric: str = "loss") -> list[float]:
    return [float(trial["metrics"][metric][key]) for key in ("min", "max", "latest")]


def test_event_files_are_read(studies: Studies) -> None:
    command = in_environment("trainers", "write_scalars.py", "tensorboardx", "/events/train", X)
    spec = collector("TensorFlowEvent", fileSystemPath={"kind": "Directory", "path": "/events"})
    objective = {"additionalMetricNames": ["eval/accuracy"]}
    studies.run(experiment(train_job(command), **in_order(10, 20), parallel=2, spec=spec, objective=objective))
    first, second = studies.trials()
    assert (extremes(first), extremes(second)) == ([2, 10, 2], [4, 20, 4])
    assert extremes(first, "eval/accuracy") == pytest.approx([0.1, 0.5, 0.5])


def test_each_trials_own_gauge_is_scraped_from_its_first_value(studies: Studies) -> None:
    # The last value is served twice, since a scrape begins only once the one before it is printed.
    command = program("serve_gauge.py", "--port", 9400, 0, 9, X, 5, 5)
    trial = batch_job("", command=command, ports=[{"containerPort": 9400}])
    spec = collector("PrometheusMetric", httpGet={"port": 9400, "path": "/stats"})
    studies.run(experiment(trial, **in_order(1, 2), parallel=2, spec=spec))
    assert [extremes(trial) for trial in studies.trials()] == [[1, 9, 5], [2, 9, 5]]
    assert all(list(trial["metrics"]) == ["loss"] for trial in studies.trials())


def as_batch_job(command: list[str]) -> Manifest:
    return batch_job("", command=command)


@pytest.mark.parametrize("shape", [as_batch_job, train_job])
def test_katibs_client_pushes_to_its_own_trial(studies: Studies, shape: Callable[..., Manifest]) -> None:
    trial = shape(in_environment("kubeflow", "push_to_katib.py", 9, X, 5))
    studies.run(experiment(trial, **in_order(1, 2), parallel=2, spec=collector("Push")))
    trials = studies.trials()
    assert column(trials, "objective") == [1, 2]
    assert [extremes(trial) for trial in trials] == [[1, 9, 5], [2, 9, 5]]


def test_every_replica_may_push_and_the_primary_one_counts(studies: Studies, tmp_path: Path) -> None:
    push, pushed = " ".join(in_environment("kubeflow", "push_to_katib.py")), tmp_path / "pushed"
    script = f"if [ $RANK = 0 ]; then {push} --from {pushed}; else {push} 0 && echo $x >x && mv x {pushed}; fi"
    trial = pytorch_job(script, restart="Never", env=env(x=X))
    del trial["metadata"]
    manifest = experiment(trial, **in_order(3), spec=collector("Push"), template={"primaryContainerName": "pytorch"})
    assert extremes(studies.run(manifest)["best"]) == [3, 3, 3]


def test_a_custom_collector_shares_the_trials_volume_and_pushes(studies: Studies) -> None:
    command = in_environment("kubeflow", "push_to_katib.py", "--from", "/shared/losses")
    custom = container(
        "reader", command=command, env=env(KATIB_TRIAL_NAME={"fieldRef": {"fieldPath": "metadata.name"}})
    )
    spec = collector("Custom", custom, fileSystemPath={"kind": "File", "path": "/shared/losses"})
    script = "echo loss=0; echo 9 $x >/shared/partial; mv /shared/partial /shared/losses"
    assert extremes(studies.run(experiment(script, **in_order(4), shape=batch_job, spec=spec))["best"]) == [4, 9, 4]


def test_a_trial_that_pushes_nothing_has_no_objective(studies: Studies) -> None:
    studies.run(experiment("echo loss=$x", spec=collector("Push")), phase="Failed")
    assert column(studies.trials(), "reason") == ["MetricsUnavailable"]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (collector("Sidecar"), "collector.kind"),
        (collector("Custom"), "collector.customCollector"),
        (collector("TensorFlowEvent", fileSystemPath={"kind": "File", "path": "/a/b"}), "source.fileSystemPath"),
        (collector("PrometheusMetric", httpGet={"port": 70000}), "source.httpGet.port"),
        (collector("PrometheusMetric", httpGet={"path": "metrics"}), "source.httpGet.path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_collector_is_refused_by_field(studies: Studies, spec: Manifest, field: str) -> None:
    (cause,) = studies.api.apply(experiment(spec=spec), status=422)["details"]["causes"]
    assert cause["field"] == f"spec.metricsCollectorSpec.{field}"


def test_a_custom_collector_is_refused_for_train_jobs(studies: Studies) -> None:
    refusal = studies.api.apply(experiment(spec=collector("Custom", container("reader"))), status=422)
    assert "Push" in refusal["message"]
