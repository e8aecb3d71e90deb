"""How a trial's output and reports become its objective."""

from pathlib import Path

import pytest
from support.manifests import Manifest
from support.studies import KINDS, Build, Studies, batch_job, csv_rows, experiment, optimization_job, report, settings

CURVE = "for value in 3 1 5 2; do echo loss=$value recall=0.$value; done"


def collected(kind: str, *filters: str, **file: str) -> Manifest:
    source = ({"filter": {"metricsFormat": list(filters)}} if filters else {}) | (
        {"fileSystemPath": {"kind": "File"} | file} if file else {}
    )
    return {"metricsCollectorSpec": {"collector": {"kind": kind}} | ({"source": source} if source else {})}


@pytest.mark.parametrize(
    ("build", "options", "objective"),
    [
        (experiment, {}, 1),
        (experiment, {"direction": "maximize"}, 5),
        (experiment, {"objective": {"metricStrategies": settings(loss="latest")}}, 2),
        (optimization_job, {}, 2),
        (optimization_job, {"strategy": "min"}, 1),
        (optimization_job, {"strategy": "max", "direction": "maximize"}, 5),
    ],
)
def test_the_strategy_picks_the_value(studies: Studies, build: Build, options: Manifest, objective: int) -> None:
    best = studies.run(build(CURVE, **options))["best"]
    assert best["objective"] == objective
    seen = {key: float(value) for key, value in best["metrics"]["loss"].items()}
    assert seen == {"min": 1, "max": 5, "latest": 2, "atObjective": objective}
    (row,) = csv_rows(studies.csv())
    assert (float(row["metrics.loss"]), row["metrics.recall"]) == (objective, f"0.{objective}")


def test_katibs_observation_has_the_declared_metrics(studies: Studies) -> None:
    studies.run(experiment(f"{CURVE}; echo other=1", objective={"additionalMetricNames": ["recall", "absent"]}))
    observed = studies.status()["currentOptimalTrial"]["observation"]["metrics"]
    assert {metric["name"]: (metric["min"], metric["max"], metric["latest"]) for metric in observed} == {
        "loss": ("1", "5", "2"),
        "recall": ("0.1", "0.5", "0.2"),
        "absent": ("unavailable",) * 3,
    }


@pytest.mark.parametrize(
    "script",
    [
        "echo 'epoch 3: accuracy=0.9, loss = 0.25'",
        "echo 2026-01-02T03:04:05Z loss=0.25",
        "echo eval/loss=0.25",
        "echo loss=0.25 >&2",
        "printf loss=0.25",
        """echo '{"loss": "0.25", "timestamp": 1767323045.5}'""",
        """echo '{"loss": 0.25}'""",
    ],
)
def test_forms_of_output(studies: Studies, script: str) -> None:
    assert studies.run(experiment(script, shape=batch_job))["best"]["objective"] == 0.25


@pytest.mark.parametrize("value", ["0.25", "'0.25'"])
def test_a_filter_replaces_the_usual_form(studies: Studies, value: str) -> None:
    # KatibClient.tune() sends this one for the dictionaries that transformers prints, lately with quoted values.
    pattern = r"'([\w|-]+)'\s*:\s*([+-]?\d*(\.\d+)?([Ee][+-]?\d+)?)"
    script = f"echo loss=0.01; echo \"{{'epoch': 1.0, 'loss': {value}}}\""
    assert studies.run(experiment(script, spec=collected("StdOut", pattern)))["best"]["objective"] == 0.25


def test_every_filter_and_every_match_counts(studies: Studies) -> None:
    spec = collected("StdOut", r"(\w+) is (\d+)", r"(\w+):(\d+)")
    best = studies.run(experiment("echo loss is 4, loss is 2; echo loss:9", spec=spec))["best"]
    seen = {key: float(value) for key, value in best["metrics"]["loss"].items()}
    assert seen == {"min": 2, "max": 9, "latest": 9, "atObjective": 2}


@pytest.mark.parametrize(("form", "line"), [("TEXT", "loss=0.25"), ("JSON", '{"loss": "0.25"}')])
def test_the_file_collector(studies: Studies, tmp_path: Path, form: str, line: str) -> None:
    file = tmp_path / "not-made-yet/metrics.log"
    manifest = experiment(f"echo '{line}' >>{file}", spec=collected("File", path=str(file), format=form))
    assert studies.run(manifest)["best"]["objective"] == 0.25


@pytest.mark.parametrize("build", KINDS)
def test_reports_alone_are_enough(studies: Studies, build: Build) -> None:
    best = studies.run(build(report(loss="$x")))["best"]
    assert best["objective"] == float(best["parameters"]["x"])


@pytest.mark.parametrize(("build", "spec"), [(experiment, {}), (experiment, collected("None")), (optimization_job, {})])
def test_a_report_beats_printed_text(studies: Studies, build: Build, spec: Manifest) -> None:
    script = f"echo loss=1; {report(loss='2')}; echo loss=1"
    assert studies.run(build(script, spec=spec, strategy="latest"))["best"]["objective"] == 2


@pytest.mark.parametrize("build", KINDS)
def test_a_missing_objective_says_which_names_were_seen(studies: Studies, build: Build) -> None:
    assert studies.run(build("echo val_loss=0.5 accuracy=0.9"), phase="Failed")["best"] is None
    (trial,) = studies.trials()
    assert (trial["phase"], trial["reason"], trial["objective"]) == ("Failed", "MetricsUnavailable", None)
    assert "val_loss" in trial["message"]
    assert "accuracy" in trial["message"]


def test_a_name_with_an_equals_sign_is_read(studies: Studies) -> None:
    manifest = experiment("echo 'recall@[k=5]=0.25'", objective={"objectiveMetricName": "recall@[k=5]"})
    assert studies.run(manifest)["best"]["objective"] == 0.25
