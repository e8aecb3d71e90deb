"""Studies with several objectives, and parameters that count only under a condition."""

import json

import pytest
from support.manifests import Manifest
from support.studies import (
    KINDS,
    Build,
    Studies,
    choices,
    column,
    csv_rows,
    experiment,
    in_order,
    optimization_job,
    span,
    values_of,
)

# Each value of x is a loss and a speed.
SCRIPT = "echo loss=${x%-*} speed=${x#*-}"
POINTS = in_order("1-1", "2-5", "3-4", "4-9", "5-9")
BOTH = [{"metric": "loss", "direction": "Minimize"}, {"metric": "speed", "direction": "Maximize"}]


@pytest.mark.parametrize(
    "manifest",
    [
        experiment(SCRIPT, **POINTS, parallel=5, objectives="speed=maximize"),
        optimization_job(SCRIPT, **POINTS, parallel=5, spec={"objectives": BOTH}),
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_the_front_holds_the_trials_that_none_beats_in_both(studies: Studies, manifest: Manifest) -> None:
    study = studies.run(manifest)
    assert [(other["metric"], other["direction"]) for other in study["otherObjectives"]] == [("speed", "maximize")]
    assert study["best"]["parameters"] == {"x": "1-1"}
    assert column(studies.trials(), "onFront") == [True, True, False, True, False]
    assert values_of(studies.trials(front="true")) == ["1-1", "2-5", "4-9"]
    rows = csv_rows(studies.api.cli("trials", "tune", "--front", "-o", "csv").stdout)
    assert sorted(row["parameters.x"] for row in rows) == ["1-1", "2-5", "4-9"]


SPACE = [choices("optimizer", "adam", "sgd"), choices("momentum", "0.5", "0.9")]
ONLY_FOR_SGD = json.dumps({"momentum": {"optimizer": ["sgd"]}})


@pytest.mark.parametrize("build", KINDS)
def test_a_grid_varies_a_parameter_only_where_it_counts(studies: Studies, build: Build) -> None:
    study = studies.run(build("echo loss=$momentum", SPACE, trials=4, sampler="grid", conditions=ONLY_FOR_SGD))
    assert study["parameters"][1]["activeWhen"] == {"optimizer": ["sgd"]}
    found = sorted(((trial["parameters"], trial["objective"]) for trial in studies.trials()), key=str)
    assert found == [
        ({"momentum": "0.5", "optimizer": "sgd"}, 0.5),
        ({"momentum": "0.9", "optimizer": "sgd"}, 0.9),
        ({"optimizer": "adam"}, 0.5),
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"objectives": "speed=up"}, "metric=maximize"),
        ({"objectives": "loss=maximize"}, "twice"),
        ({"objectives": "a=minimize,b=minimize,c=minimize,d=minimize"}, "4 objectives"),
        ({"objectives": "speed=maximize", "sampler": "gp"}, "one objective"),
        ({"objectives": "speed=maximize", "pruner": "median"}, "one objective"),
        ({"conditions": "momentum"}, "JSON"),
        ({"conditions": '{"decay": {"optimizer": ["sgd"]}}'}, "not a parameter"),
        ({"conditions": '{"optimizer": {"momentum": ["0.5"]}}'}, "listed before"),
        ({"conditions": '{"momentum": {"optimizer": ["sdg"]}}'}, "no choice"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused(studies: Studies, options: Manifest, words: str) -> None:
    assert words in studies.api.apply(experiment(space=[*SPACE, span("x", 0, 1)], **options), status=422)["message"]
