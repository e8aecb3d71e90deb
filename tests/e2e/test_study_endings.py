"""A study ends with a reason, or says what it waits for."""

from pathlib import Path

import pytest
from support.client import Client
from support.manifests import FOREVER, env, replicated_job, runtime, secret, until_exists
from support.processes import eventually, is_alive, lines_of, moment
from support.studies import (
    KINDS,
    Build,
    Studies,
    batch_job,
    column,
    experiment,
    in_order,
    optimization_job,
    train_job,
    values_of,
)

# A value of x says what the trial does.
BY_VALUE = "case $x in crash*) exit 3;; silent*) ;; *) echo loss=$x;; esac"
# A pod whose supervisor is gone counts as lost to infrastructure.
GET_LOST = f"kill -9 $PPID; {FOREVER}"


def last_condition(studies: Studies) -> tuple[str, str, str]:
    condition = studies.status()["conditions"][-1]
    return condition["type"], condition["status"], condition["reason"]


@pytest.mark.parametrize(("direction", "values"), [("minimize", (3, 2, 1)), ("maximize", (1, 2, 3))])
def test_meeting_the_goal_ends_a_study(studies: Studies, direction: str, values: tuple[int, ...]) -> None:
    katib = studies.run(experiment(**in_order(*values), direction=direction, objective={"goal": 2}, name="katib"))
    study = studies.run(optimization_job(**in_order(*values), direction=direction, goal=2))
    assert (katib["reason"], study["reason"]) == ("ExperimentGoalReached", "GoalReached")
    assert [(view["counts"]["total"], view["best"]["objective"]) for view in (katib, study)] == [(2, 2)] * 2
    assert last_condition(studies) == ("Complete", "True", "GoalReached")


def test_trials_that_run_at_the_end_are_still_recorded(studies: Studies, tmp_path: Path) -> None:
    script = f"[ $x = 2 ] || {until_exists(tmp_path / 'gate')}; echo loss=$x"
    studies.run(experiment(script, **in_order(1, 2), parallel=2, objective={"goal": 2}))
    (tmp_path / "gate").touch()
    assert eventually(studies.get, lambda study: study["counts"]["succeeded"] == 2)["best"]["objective"] == 1


def test_katibs_status_counts_and_names_the_trials(studies: Studies) -> None:
    study = studies.run(experiment(BY_VALUE, **in_order(2, "crash", "silent", 1), parallel=2))
    names, status = column(studies.trials(), "name"), studies.status()

    none = dict.fromkeys(("pending", "running", "pruned", "killed"), 0)
    assert study["counts"] == none | {"total": 4, "succeeded": 2, "failed": 2}
    counters = {key: value for key, value in status.items() if isinstance(value, int)}
    assert counters == {"trials": 4, "trialsSucceeded": 2, "trialsFailed": 1, "trialMetricsUnavailable": 1}
    assert {key: sorted(value) for key, value in status.items() if key.endswith("TrialList")} == {
        "succeededTrialList": sorted([names[0], names[3]]),
        "failedTrialList": [names[1]],
        "metricsUnavailableTrialList": [names[2]],
    }
    conditions = [(condition["type"], condition["status"]) for condition in status["conditions"]]
    assert conditions == [("Created", "True"), ("Running", "False"), ("Succeeded", "True")]
    assert status["startTime"] <= status["completionTime"]


def test_an_experiment_whose_trials_all_crash_has_failed(api: Client, studies: Studies) -> None:
    study = studies.run(experiment("exit 3", trials=2), phase="Failed")
    assert (study["reason"], study["best"]) == ("ExperimentFailed", None)
    api.cli("wait", "study", "tune", status=1)
    assert "currentOptimalTrial" not in studies.status()
    assert column(studies.trials(), "reason") == ["Error"] * 2
    assert "exit code 3" in studies.trials()[0]["message"]


def test_a_failure_budget_of_zero_ends_an_experiment_at_its_first_failure(studies: Studies) -> None:
    manifest = experiment(BY_VALUE, **in_order("crash", 1), spec={"maxFailedTrialCount": 0})
    assert studies.run(manifest, phase="Failed")["counts"]["total"] == 1
    assert last_condition(studies) == ("Failed", "True", "ExperimentFailed")


@pytest.mark.parametrize(("value", "reason"), [("crash", "TrialFailed"), ("silent", "ObjectiveMetricMissing")])
def test_what_fails_an_optimization_job(studies: Studies, value: str, reason: str) -> None:
    study = studies.run(optimization_job(BY_VALUE, **in_order(1, value, 2)), phase="Failed")
    assert (study["reason"], study["counts"]["total"]) == (reason, 2)
    assert last_condition(studies) == ("Failed", "True", reason)


def test_an_optimization_job_may_be_given_a_failure_budget(studies: Studies) -> None:
    study = studies.run(optimization_job(BY_VALUE, **in_order("crash", 1), max_failed_trials=2))
    assert (study["reason"], study["best"]["objective"]) == ("OptimizationJobCompleted", 1)


def test_a_higher_budget_resumes_an_experiment(api: Client, studies: Studies) -> None:
    resumable = {"resumePolicy": "LongRunning"}
    uid = studies.run(experiment(trials=2, spec=resumable))["uid"]
    before = studies.trials()
    assert "maxTrialCount" in api.apply(experiment(trials=2, parallel=2, spec=resumable), status=422)["message"]

    api.apply(experiment(trials=4, spec=resumable))
    study = eventually(studies.get, lambda study: (study["phase"], study["counts"]["succeeded"]) == ("Succeeded", 4))
    assert (study["uid"], studies.trials()[:2]) == (uid, before)
    assert len(set(values_of(studies.trials()))) == 4
    assert last_condition(studies) == ("Succeeded", "True", "ExperimentMaxTrialsReached")


@pytest.mark.parametrize("build", [experiment, optimization_job])
def test_a_finished_study_takes_more_trials_unplanned(api: Client, studies: Studies, build: Build) -> None:
    uid, before = studies.run(build(trials=2))["uid"], studies.trials()
    api.cli("extend", "tune", "--trials", 3)
    study = eventually(studies.get, lambda study: (study["phase"], study["counts"]["succeeded"]) == ("Succeeded", 5))
    assert (study["uid"], studies.trials()[:2]) == (uid, before)
    assert "5/5 finished" in api.cli("wait", "tune").stdout
    assert "Objective:" in api.cli("describe", "tune").stdout


def test_a_study_that_reached_its_goal_takes_no_more(api: Client, studies: Studies) -> None:
    options = {"spec": {"resumePolicy": "LongRunning"}, "objective": {"goal": 2}}
    studies.run(experiment(**options))
    assert "running all its trials" in api.apply(experiment(trials=3, **options), status=422)["message"]


def test_parallelism_can_change_and_no_trial_is_cut_short(api: Client, studies: Studies, tmp_path: Path) -> None:
    script = f"{until_exists(tmp_path / 'gate')}; echo loss=$x"
    for parallel in (1, 3):
        api.apply(experiment(script, trials=5, parallel=parallel))
        assert len(studies.running(parallel)) == studies.get()["counts"]["total"]
    api.apply(experiment(script, trials=5, parallel=1))
    (tmp_path / "gate").touch()

    assert studies.ended()["counts"]["succeeded"] == 5
    trials = studies.trials()
    assert column(trials, "runs") == [1] * 5
    assert max(map(moment, column(trials[:3], "finishedAt"))) <= moment(trials[3]["createdAt"])
    assert moment(trials[3]["finishedAt"]) <= moment(trials[4]["createdAt"])


@pytest.mark.parametrize(
    ("build", "options"), [(experiment, {}), (experiment, {"shape": batch_job}), (optimization_job, {})]
)
def test_a_lost_trial_runs_again_and_forgets_its_first_run(
    studies: Studies, tmp_path: Path, build: Build, options: dict[str, Build]
) -> None:
    runs = tmp_path / "runs"
    script = f"echo $x >>{runs}; if mkdir {tmp_path}/once; then echo loss=-1; {GET_LOST}; fi; echo loss=$x"
    best = studies.run(build(script, max_failed_trials=1, strategy="min", **options))["best"]
    assert (best["runs"], best["objective"]) == (2, float(best["parameters"]["x"]))
    assert lines_of(runs) == [best["parameters"]["x"]] * 2


@pytest.mark.parametrize(("options", "runs"), [({}, 4), ({"max_reruns": 0}, 1)])
def test_reruns_are_bounded(studies: Studies, tmp_path: Path, options: dict[str, int], runs: int) -> None:
    studies.run(optimization_job(f"echo $x >>{tmp_path}/runs; {GET_LOST}", **options), phase="Failed")
    (trial,) = studies.trials()
    assert (trial["reason"], trial["runs"], len(lines_of(tmp_path / "runs"))) == ("TooManyReruns", runs, runs)


def test_a_study_whose_trials_are_all_stuck_says_why(api: Client, studies: Studies) -> None:
    variables = env(KEY={"secretKeyRef": {"name": "late", "key": "key"}})
    api.apply(experiment(train_job("echo loss=${trialParameters.x}", env=variables), trials=2, parallel=2))
    blocked = studies.until(lambda study: study["stuck"])
    assert blocked["reason"] == "CreateContainerConfigError"
    assert "late" in blocked["message"]
    api.apply(secret("late", key="value"))
    assert studies.ended()["counts"]["succeeded"] == 2


def test_a_study_whose_runtime_is_deleted_waits_for_it(api: Client, studies: Studies, tmp_path: Path) -> None:
    custom = runtime(replicated_job())
    template = train_job(until_exists(tmp_path / "gate") + "; echo loss=${trialParameters.x}", runtime=custom)
    api.apply(custom, experiment(template, trials=2, max_failed_trials=1))
    studies.running()
    api.cli("delete", "trainingruntime", "custom")
    (tmp_path / "gate").touch()
    blocked = studies.until(lambda study: study["stuck"])
    assert blocked["reason"] == "FailedCreate"
    assert '"custom" was not found' in blocked["message"]
    api.apply(custom)
    assert studies.ended()["counts"]["succeeded"] == 2


@pytest.mark.parametrize("build", KINDS)
def test_deleting_a_study_stops_its_trials(api: Client, studies: Studies, build: Build, tmp_path: Path) -> None:
    api.apply(build(f"echo $$ >>{tmp_path}/pids; {FOREVER}", trials=5, parallel=2))
    pids = eventually(lambda: lines_of(tmp_path / "pids"), lambda pids: len(pids) == 2)
    studies.delete()
    eventually(lambda: not any(is_alive(int(pid)) for pid in pids))

    study = eventually(studies.get, lambda study: study["counts"]["running"] == 0)
    assert (study["phase"], study["reason"], study["deleted"]) == ("Failed", "Deleted", True)
    assert [(trial["phase"], trial["reason"]) for trial in studies.trials()] == [("Killed", "Deleted")] * 2
    assert (study["counts"]["killed"], study["counts"]["pruned"]) == (2, 0)
    assert column(api.jobs(), "deleted") == [True] * 2
