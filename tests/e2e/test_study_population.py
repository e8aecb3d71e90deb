"""Population-based training: who goes on from whom, and with which checkpoint."""

import json
from collections.abc import Callable

import pytest
from support.manifests import Manifest
from support.service import Service
from support.studies import KINDS, Build, Studies, batch_job, column, experiment, span

PBT = {"sampler": "pbt", "sampler_settings": "suggestion_trial_dir=/checkpoints,n_population=3"}
# The checkpoint is the list of the values that it was trained with.
SCRIPT = "echo $x >>/checkpoints/history; echo history $(cat /checkpoints/history); echo loss=$x"


def of_batch_jobs(script: str, space: list[Manifest], **options: object) -> Manifest:
    return experiment(script, space, shape=batch_job, **options)


@pytest.mark.parametrize("build", [*KINDS, of_batch_jobs])
def test_each_trial_trains_on_from_its_parents_checkpoint(studies: Studies, build: Build) -> None:
    studies.run(build(SCRIPT, [span("x", 1, 100)], trials=9, parallel=3, seed=1, **PBT))
    trials = studies.trials()
    assert not any("parent" in trial for trial in trials[:3])
    histories = {None: []}
    for trial in trials:
        histories[trial["name"]] = [*histories[trial.get("parent")], trial["parameters"]["x"]]
        assert studies.api.logs(trial["name"]).splitlines()[0].split() == ["history", *histories[trial["name"]]]

    for earlier, later in ((trials[:3], trials[3:6]), (trials[3:6], trials[6:])):
        best, _, worst = sorted(earlier, key=lambda trial: trial["objective"])
        for member, heir in zip(earlier, later, strict=True):
            assert heir["parent"] == (best if member is worst else member)["name"]
            assert (heir["parameters"] == (best if member is worst else member)["parameters"]) == (member is not worst)


def test_a_failed_member_goes_on_from_one_that_succeeded(studies: Studies) -> None:
    first = json.dumps([{"x": x} for x in ("50", "1", "60")])
    script = f"{SCRIPT}; [ $x != 1 -a $x != 1.0 ]"
    studies.run(experiment(script, [span("x", 1, 100)], trials=6, parallel=3, first_trials=first, **PBT))
    trials = studies.trials()
    assert column(trials[:3], "phase") == ["Succeeded", "Failed", "Succeeded"]
    assert column(trials[3:], "parent") == [trials[index]["name"] for index in (0, 0, 2)]


def test_the_example_gets_further_than_any_one_trial_can(serve: Callable[..., Service]) -> None:
    studies = Studies(serve().api)
    studies.api.cli("apply", "-f", "examples/population/experiment.yaml")
    best = studies.ended(name="population")["best"]
    trials = studies.trials("population")
    assert best["parent"]
    assert best["objective"] < min(trial["objective"] for trial in trials if "parent" not in trial) / 10


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sampler_settings": "n_population=3"}, "suggestion_trial_dir"),
        ({"sampler_settings": "suggestion_trial_dir=checkpoints,n_population=3"}, "absolute path"),
        ({"sampler_settings": "suggestion_trial_dir=/checkpoints,n_population=1"}, "n_population"),
        ({"pruner": "median"}, "no pruner"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused(studies: Studies, options: Manifest, words: str) -> None:
    assert words in studies.api.apply(experiment(**PBT | options), status=422)["message"]
