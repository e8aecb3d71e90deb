"""Which trial is best when some diverge, are pruned or are stopped."""

import pytest
from support.client import Client
from support.manifests import FOREVER
from support.processes import eventually
from support.studies import KINDS, Build, Studies, column, experiment, in_order

# A value of x is the trial's losses.
CURVE = "for loss in $(echo $x | tr _ ' '); do echo loss=$loss; done"
DIVERGES = "0.6_0.2_nan_nan"


def test_a_trial_that_diverged_neither_wins_nor_meets_the_goal(studies: Studies) -> None:
    study = studies.run(experiment(CURVE, **in_order(DIVERGES, "0.7_0.5"), objective={"goal": 0.3}))
    assert (study["best"]["objective"], study["reason"]) == (0.5, "ExperimentMaxTrialsReached")
    assert study["bestCaveat"] is None
    finished, diverged = studies.trials(sort="objective")
    assert (diverged["phase"], diverged["reason"], diverged["objective"]) == ("Failed", "Diverged", 0.2)
    assert (finished["diverged"], diverged["diverged"]) == (False, True)
    assert "NaN" in diverged["message"]


def test_a_lone_trial_that_diverged_keeps_its_lowest_but_has_no_latest(api: Client, studies: Studies) -> None:
    api.apply(experiment(CURVE, **in_order(DIVERGES)))
    study = studies.until(lambda study: study["finishedAt"])
    assert study["best"]["objective"] == 0.2
    assert "diverged" in study["bestCaveat"]
    latest = experiment(CURVE, **in_order(DIVERGES), name="latest", strategy="latest")
    assert studies.run(latest, phase="Failed")["best"] is None


@pytest.mark.parametrize("build", KINDS)
def test_a_stopped_trial_is_best_only_until_another_finishes(api: Client, studies: Studies, build: Build) -> None:
    api.apply(build(f"echo loss=$x; [ $x = 2 ] || {FOREVER}", **in_order(1, 2)))
    (first,) = studies.running()
    api.until(first["name"], lambda job: job["progress"]["samples"])
    studies.stop(first)
    study = studies.ended()
    assert (study["best"]["objective"], study["bestCaveat"]) == (2, None)
    assert column(studies.trials(sort="objective"), "objective") == [2, 1]

    views = (studies.get(at=item["position"]) for item in studies.get("/timeline")["items"])
    earlier = next(view for view in views if view["best"])
    assert earlier["best"]["objective"] == 1
    assert "stopped" in earlier["bestCaveat"]


def test_a_pruned_trial_does_not_win_and_one_of_nans_says_so(studies: Studies) -> None:
    script = f"{CURVE}; case $x in 5_*) ;; *) {FOREVER};; esac"
    pruning = {"pruner": "asha", "pruner_settings": "min_resource=2,reduction_factor=2"}
    # The second is worse at the rung, and has the lowest value before it.
    studies.api.apply(experiment(script, **in_order("5_4_3", "1_9", "nan_nan"), **pruning))
    assert studies.ended()["best"]["objective"] == 3
    _, pruned, not_a_number = studies.trials()
    assert (pruned["phase"], pruned["objective"]) == ("Pruned", 1)
    assert (not_a_number["phase"], not_a_number["objective"], not_a_number["diverged"]) == ("Pruned", None, True)
    assert "NaN" in not_a_number["message"]


def test_unfinished_trials_can_come_first_with_their_value_so_far(api: Client, studies: Studies) -> None:
    api.apply(experiment(f"echo loss=$x; [ $x != 3 ] || {FOREVER}", **in_order(2, 1, 3)))
    studies.until(lambda study: (study["counts"]["succeeded"], study["counts"]["running"]) == (2, 1))
    trials = eventually(
        lambda: studies.trials(sort="objective", unfinished="first", limit=2),
        lambda trials: trials[0]["progress"]["samples"],
    )
    assert column(trials, "number") == [3, 2]
    assert trials[0]["progress"]["metrics"] == {"loss": "3"}
