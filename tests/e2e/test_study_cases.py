"""Faults that people have met in other tuners."""

import itertools
import re
from pathlib import Path

import pytest
from support.client import Client
from support.manifests import until_exists
from support.processes import eventually, lines_of
from support.studies import (
    KINDS,
    TRIAL_NAME,
    Build,
    Studies,
    choices,
    column,
    csv_rows,
    experiment,
    in_order,
    span,
    values_of,
)

pytestmark = pytest.mark.parametrize("build", KINDS)


@pytest.mark.parametrize("order", [("0.5", "nan", "0.7"), ("nan", "0.5", "0.7")])
def test_a_number_that_is_not_one_never_wins(studies: Studies, build: Build, order: tuple[str, ...]) -> None:
    study = studies.run(build(**in_order(*order)))
    trials = dict(zip(order, studies.trials(), strict=True))

    assert (study["best"]["name"], study["best"]["objective"]) == (trials["0.5"]["name"], 0.5)
    assert (trials["nan"]["objective"], trials["nan"]["reason"]) == (None, "MetricsUnavailable")
    assert "finite" in trials["nan"]["message"]
    assert trials["0.7"]["phase"] == "Succeeded"


def test_numbers_are_read_at_their_full_value(studies: Studies, build: Build) -> None:
    studies.run(build("echo $x", **in_order("loss=-2.5e-05", "loss=3E-1", "loss=4.1e+30", "loss=5.e-3"), parallel=4))
    expected = [-2.5e-05, 0.3, 4.1e30, 0.005]
    assert column(studies.trials(), "objective") == expected
    assert [float(row["objective"]) for row in csv_rows(studies.csv())] == expected


def test_a_long_curve_is_stored_whole(api: Client, studies: Studies, build: Build) -> None:
    best = studies.run(build("seq 100000 -1 1 | sed s/^/loss=/"))["best"]
    assert (best["phase"], best["objective"]) == ("Succeeded", 1)
    # Checking so many points against the schema would take longer than all the rest.
    query = {"uid": best["job"], "metric": "loss"}
    (series,) = api.request("GET", api.path(best["name"], "/metrics"), params=query, checked=False).json()["series"]
    assert [float(point["value"]) for point in series["points"]] == list(range(100_000, 0, -1))


def test_every_view_has_the_same_best(api: Client, studies: Studies, build: Build) -> None:
    script = "case $x in A) echo loss=0.95; echo loss=0.80;; B) echo loss=0.85; echo loss=0.90;; esac"
    study = studies.run(build(script, **in_order("A", "B"), direction="maximize", strategy="latest"))
    name = studies.trials()[1]["name"]

    assert (study["best"]["name"], study["best"]["objective"]) == (name, 0.9)
    assert studies.listed()[0]["best"] == studies.trials(sort="objective")[0] == study["best"]
    rows = csv_rows(studies.csv(sort="objective"))
    assert [(row["parameters.x"], float(row["objective"])) for row in rows] == [("B", 0.9), ("A", 0.8)]

    status, assignment = studies.status(), [{"name": "x", "value": "B"}]
    if build is experiment:
        optimal = status["currentOptimalTrial"]
        assert (optimal["bestTrialName"], optimal["parameterAssignments"]) == (name, assignment)
        assert [float(metric["latest"]) for metric in optimal["observation"]["metrics"]] == [0.9]
    else:
        assert status["result"] == {"trainJobName": name, "parameters": assignment}

    scraped = api.request("GET", "/metrics").text
    for series, label in (("study_best_objective", 'metric="loss"'), ("trial_objective", f'trial="{name}"')):
        pattern = rf'^trainledger_{series}\{{(?=.*{label}).*namespace="{api.namespace}".* (\S+)$'
        assert [float(value) for value in re.findall(pattern, scraped, re.MULTILINE)] == [0.9]


@pytest.mark.parametrize("parallel", [1, 4])
def test_no_assignment_is_tried_twice(studies: Studies, build: Build, tmp_path: Path, parallel: int) -> None:
    space = [choices("a", *range(3)), choices("b", *range(4)), choices("c", *range(5))]
    script = f"echo $a$b$c >>{tmp_path}/runs; echo loss=$((a + b + c))"
    # With few random trials first it is the model, which favours what it knows, that must not repeat itself.
    options = {"sampler": "tpe", "sampler_settings": "n_startup_trials=2"}
    studies.run(build(script, space, trials=10, parallel=parallel, **options))
    runs = lines_of(tmp_path / "runs")
    assert len(runs) == len(set(runs)) == 10


@pytest.mark.parametrize("budget", [6, 10])
def test_a_grid_runs_each_point_once_and_ends(studies: Studies, build: Build, tmp_path: Path, budget: int) -> None:
    space = [choices("a", *"123"), choices("b", *"xy")]
    grid = {"algorithm": {"algorithmName": "grid"}} if build is experiment else {"searchAlgorithm": {"grid": {}}}
    study = studies.run(
        build(f"echo $a$b >>{tmp_path}/runs; echo loss=$a", space, trials=budget, parallel=2, spec=grid)
    )

    assert sorted(lines_of(tmp_path / "runs")) == [a + b for a, b in itertools.product("123", "xy")]
    assert study["counts"]["succeeded"] == study["counts"]["total"] == 6
    reasons = {
        "Experiment": {6: "ExperimentMaxTrialsReached", 10: "ExperimentSuggestionEndReached"},
        "OptimizationJob": {6: "OptimizationJobCompleted", 10: "SearchSpaceExhausted"},
    }
    assert study["reason"] == reasons[study["kind"]][budget]


def test_a_deleted_trial_is_made_again(api: Client, studies: Studies, build: Build, tmp_path: Path) -> None:
    runs, gate = tmp_path / "runs", tmp_path / "gate"
    script = f"echo {TRIAL_NAME} $x >>{runs}; {until_exists(gate)}; echo loss=$x"
    api.apply(build(script, trials=5, parallel=3, max_failed_trials=1))
    oldest = studies.running(3)[0]
    eventually(lambda: len(lines_of(runs)) == 3)
    api.delete(oldest["name"])
    eventually(lambda: len(lines_of(runs)) == 4)
    gate.touch()

    assert studies.ended()["counts"]["succeeded"] == 5
    trials = studies.trials()
    assert column(trials, "runs") == [2, 1, 1, 1, 1]
    assert sorted(lines_of(runs)) == sorted(f"{one['name']} {one['parameters']['x']}" for one in [oldest, *trials])
    assert column(api.jobs(name=oldest["name"]), "uid") == [oldest["job"], trials[0]["job"]]


def test_only_a_log_space_must_be_positive(api: Client, studies: Studies, build: Build) -> None:
    refusal = api.apply(build(space=[span("x", 0, 1, distribution="logUniform")]), status=422)
    assert "positive" in refusal["message"]
    assert refusal["details"]["causes"][0]["field"].startswith("spec.parameters[0]")
    assert studies.listed() == []

    # Sobol's first four points fall on both sides of the middle.
    study = studies.run(build(space=[span("x", -1, 1)], trials=4, parallel=4, sampler="sobol"))
    values = [float(value) for value in values_of(studies.trials())]
    assert -1 <= min(values) < 0 < max(values) <= 1
    assert study["best"]["objective"] == min(values)
