"""Which trials are run, and which are stopped early."""

import json
from pathlib import Path

import pytest
from support.client import Client, has_ended
from support.manifests import FOREVER, Manifest
from support.processes import eventually, is_alive, lines_of
from support.studies import (
    KINDS,
    Build,
    Studies,
    batch_job,
    choices,
    column,
    experiment,
    in_order,
    optimization_job,
    report,
    settings,
    span,
    values_of,
)

MIXED = [
    span("x", -1, 1),
    span("rate", 1e-4, 0.1, distribution="logUniform"),
    span("layers", 1, 10, "int", step=4),
    span("dropout", 0.1, 0.4, step=0.1),
    span("shift", 2, 3, distribution="normal"),
    choices("optimizer", "sgd", "adam"),
    choices("batch", 16, 32, 64, type="discrete"),
]


def flat_curve(say: str = "echo loss=$x", doomed: str = "10") -> str:
    """The doomed trial ends only if it is stopped."""
    return f"for step in 1 2 3 4; do {say}; done; case $x in {doomed}) {FOREVER};; esac"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("random", {}),
        ("sobol", {}),
        ("tpe", {"n_startup_trials": 2, "gamma": 0.3, "prior_weight": 1, "n_EI_candidates": 12}),
        ("multivariate-tpe", {"n_startup_trials": 2, "n_ei_candidates": 12}),
        ("bayesianoptimization", {"n_initial_points": 2, "base_estimator": "GP", "acq_func": "EI"}),
        ("cmaes", {"sigma": 0.3, "restart_strategy": "ipop"}),
    ],
)
def test_every_sampler_keeps_to_the_space(studies: Studies, name: str, values: Manifest) -> None:
    spec = {"algorithm": {"algorithmName": name, "algorithmSettings": settings(**values)}}
    assert studies.run(experiment(space=MIXED, trials=6, parallel=2, spec=spec))["counts"]["succeeded"] == 6
    trials = studies.trials()

    assert len({json.dumps(trial["parameters"]) for trial in trials}) == 6
    for parameter, low, high in (("x", -1, 1), ("rate", 1e-4, 0.1), ("shift", 2, 3)):
        assert all(low <= float(value) <= high for value in values_of(trials, parameter))
    assert set(values_of(trials, "layers")) <= {"1", "5", "9"}
    assert set(values_of(trials, "dropout")) <= {"0.1", "0.2", "0.3", "0.4"}
    assert set(values_of(trials, "optimizer")) <= {"sgd", "adam"}
    assert set(values_of(trials, "batch")) <= {"16", "32", "64"}


def test_a_seed_gives_the_same_trials_however_it_is_set(studies: Studies) -> None:
    katib = {"algorithm": {"algorithmName": "random", "algorithmSettings": settings(random_state=7)}}
    manifests = {
        "annotated": optimization_job(seed=7),
        "field": optimization_job(spec={"searchAlgorithm": {"random": {"seed": 7}}}),
        "setting": experiment(spec=katib),
        "overridden": experiment(spec=katib, seed=8),
        "unseeded": experiment(),
        "unseeded-too": experiment(),
    }
    for name, manifest in manifests.items():
        manifest["metadata"]["name"] = name
    studies.api.apply(*manifests.values())
    drawn = [studies.ended(name=name)["best"]["parameters"]["x"] for name in manifests]
    assert drawn[0] == drawn[1] == drawn[2]
    assert len(set(drawn)) == 4


@pytest.mark.parametrize("sampler", ["random", "tpe", "gp"])
def test_an_exhausted_space_ends_the_study(studies: Studies, sampler: str) -> None:
    study = studies.run(optimization_job(space=[span("x", 1, 3, "int")], trials=9, parallel=2, sampler=sampler))
    assert (study["reason"], sorted(values_of(studies.trials()))) == ("SearchSpaceExhausted", ["1", "2", "3"])


def test_katibs_hyperband_gives_the_best_more_of_the_resource(studies: Studies) -> None:
    algorithm = {"algorithmName": "hyperband", "algorithmSettings": settings(r_l=4, eta=2, resource_name="epochs")}
    space = [span("x", 0, 1), span("epochs", 1, 4, "int")]
    studies.run(experiment(space=space, trials=10, seed=1, spec={"algorithm": algorithm}))
    rungs: dict[int, list[float]] = {1: [], 2: [], 4: []}
    promotions = 0
    for trial in studies.trials():
        epochs, loss = int(trial["parameters"]["epochs"]), trial["objective"]
        below = sorted(rungs.get(epochs // 2, []))
        if loss in below:
            assert below.index(loss) < len(below) // 2
            promotions += 1
        rungs[epochs].append(loss)
    assert promotions >= 2


@pytest.mark.parametrize("build", KINDS)
def test_chosen_assignments_come_first_and_are_not_repeated(studies: Studies, build: Build) -> None:
    studies.run(build(space=[span("x", 1, 4, "int")], trials=4, parallel=2, first_trials='[{"x": 3}, {"x": "1"}]'))
    trials = studies.trials()
    assert column(trials, "origin") == ["first", "first", "sampler", "sampler"]
    assert (values_of(trials[:2]), sorted(values_of(trials[2:]))) == (["3", "1"], ["2", "4"])


def test_a_warm_start_learns_from_a_deleted_study(api: Client, studies: Studies) -> None:
    earlier = studies.run(experiment(name="earlier", trials=16, parallel=8, sampler="sobol", seed=1))
    studies.delete("earlier")
    other_metric = experiment(objective={"objectiveMetricName": "accuracy"}, warm_start="earlier")
    assert "accuracy" in api.apply(other_metric, status=422)["message"]

    study = studies.run(optimization_job(trials=4, sampler="gp", seed=1, warm_start="earlier"))
    assert (study["warmStart"], study["counts"]["total"]) == (earlier["uid"], 4)
    # The loss is x. With no history these four would be spread over the range.
    assert max(column(studies.trials(), "objective")) < 0.25


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_median_stop_takes_the_median_not_the_mean(studies: Studies, direction: str) -> None:
    script = flat_curve("echo loss=$x" if direction == "minimize" else "echo loss=-$x")
    spec = {"earlyStopping": {"algorithmName": "medianstop"}}
    studies.run(experiment(script, **in_order(1, 2, 100, 10, 1.5), direction=direction, spec=spec))
    trials = studies.trials()

    assert column(trials, "phase") == ["Succeeded"] * 3 + ["Pruned", "Succeeded"]
    assert (trials[3]["reason"], abs(trials[3]["objective"])) == ("Pruned", 10)
    assert column(trials[3]["marks"], "at") == [4]
    status = studies.status()
    assert (status["trialsEarlyStopped"], status["earlyStoppedTrialList"]) == (1, [trials[3]["name"]])


@pytest.mark.parametrize(
    ("say", "unit", "marks"),
    [
        ("echo loss=$x", "min_resource=2", [2, 4]),
        (report(loss="$x"), "min_resource=2", [2, 4]),
        ("echo step=${step}00 loss=$x", "min_resource=200,unit=steps", [200, 400]),
    ],
    ids=["output", "reports", "steps"],
)
def test_asha_stops_a_trial_that_is_behind(studies: Studies, say: str, unit: str, marks: list[int]) -> None:
    options = {"pruner": "asha", "pruner_settings": f"{unit},reduction_factor=2"}
    study = studies.run(optimization_job(flat_curve(say), **in_order(3, 2, 10, 1), **options))
    assert column(studies.trials(), "phase") == ["Succeeded", "Succeeded", "Pruned", "Succeeded"]
    assert column(study["best"]["marks"], "at") == marks


def test_hyperband_stops_trials_that_are_behind(studies: Studies) -> None:
    options = {"pruner": "hyperband", "pruner_settings": "max_resource=4,reduction_factor=2"}
    # One bracket lets its trials run to the end, so a poor trial cannot wait to be stopped.
    script = "for step in 1 2 3 4; do echo loss=$x; sleep 0.1; done"
    study = studies.run(optimization_job(script, **in_order(*range(1, 10)), parallel=3, seed=1, **options))
    assert study["counts"]["pruned"] > 0
    assert (study["best"]["objective"], study["counts"]["failed"]) == (1, 0)


@pytest.mark.parametrize(
    ("build", "options", "kept"),
    [
        (optimization_job, {}, True),
        (experiment, {}, False),
        (experiment, {"template": {"retain": True}}, True),
        (experiment, {"template": {"retain": True}, "shape": batch_job}, True),
    ],
)
def test_stopping_one_trial(
    api: Client, studies: Studies, tmp_path: Path, build: Build, options: Manifest, kept: bool
) -> None:
    script = f"echo loss=$x; [ $x = 2 ] || {{ echo $$ >{tmp_path}/pid; {FOREVER}; }}"
    api.apply(build(script, **in_order(1, 2), max_failed_trials=1, **options))
    (trial,) = eventually(studies.trials, lambda trials: trials and trials[0].get("progress", {}).get("samples"))
    (pid,) = eventually(lambda: lines_of(tmp_path / "pid"))
    api.request("POST", studies.path(f"/trials/{trial['name']}/stop"), token="", status=401)
    studies.stop(trial)

    assert studies.ended()["best"]["objective"] == 2
    stopped = studies.get(f"/trials/{trial['name']}")
    assert (stopped["phase"], stopped["reason"], stopped["objective"]) == ("Pruned", "Stopped", 1)
    eventually(lambda: not is_alive(int(pid)))
    if kept:
        assert api.until(trial["name"], lambda job: job["phase"] == "Suspended")["reason"] == "Stopped"
    else:
        assert eventually(lambda: api.job(trial["name"]), has_ended)["deleted"]
    for finished in studies.trials():
        studies.stop(finished, status=409)
    studies.stop({"name": "nobody"}, status=404)
