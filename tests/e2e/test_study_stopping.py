"""How soon the pods of a trial stop once it is pruned."""

import shlex
from pathlib import Path

from support.manifests import Manifest, env, program, replicated_job, runtime, until_exists
from support.processes import PATIENCE, eventually, tools
from support.studies import Studies, column, experiment, in_order, train_job

# No wait outlasts this.
PATIENT = {"terminationGracePeriodSeconds": PATIENCE + 10}


def run_until_pruned(studies: Studies, script: str, policy: Manifest | None = None) -> None:
    """The second trial runs `script`, and cannot match the first."""
    custom = runtime(replicated_job(pod=PATIENT), policy=policy)
    script = f"[ $x = good ] && echo loss=0 && exit; {script}"
    trial = train_job(script, runtime=custom, env=env(x="${trialParameters.x}"))
    pruning = {"pruner": "median", "pruner_settings": "min_trials_required=1,start_step=1"}
    studies.api.apply(custom, experiment(trial, **in_order("good", "bad"), **pruning))
    studies.ended()
    assert column(studies.trials(), "phase") == ["Succeeded", "Pruned"]
    eventually(lambda: studies.api.job(studies.trials()[1]["name"])["pods"][0]["finishedAt"])


def test_a_jax_trial_that_trains_on_is_killed(studies: Studies) -> None:
    command = shlex.join([str(tools("jax") / "python"), *program("train_on_in_jax.py")[1:]])
    run_until_pruned(studies, f"exec {command}", {"jax": {}})
    output = studies.api.logs(studies.trials()[1]["name"])
    assert "step=" in output.partition("SIGTERM")[2]


def test_a_trial_that_is_stopped_by_hand_and_trains_on_is_killed_too(studies: Studies) -> None:
    custom = runtime(replicated_job(pod=PATIENT))
    script = "trap '' TERM; while sleep 0.1; do echo loss=$x; done"
    studies.api.apply(custom, experiment(train_job(script, runtime=custom, env=env(x="${trialParameters.x}"))))
    (trial,) = studies.running()
    studies.api.printed(trial["name"], "loss=")
    studies.stop(trial)
    (pod,) = eventually(lambda: studies.api.job(trial["name"])["pods"], lambda pods: pods[0]["finishedAt"])
    assert pod["exitCode"] == 137


def test_a_trial_that_only_saves_keeps_its_grace_period(studies: Studies, tmp_path: Path) -> None:
    saved = tmp_path / "saved"
    # It outlasts the two seconds after which one that trained on would be killed.
    run_until_pruned(studies, f"trap 'sleep 4; touch {saved}; exit' TERM; echo loss=1; {until_exists(saved)}")
    assert saved.exists()
