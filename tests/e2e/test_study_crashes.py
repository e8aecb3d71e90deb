"""The service dies in the middle of a study. The trials' own records say what ran."""

import random
import time
from pathlib import Path

import pytest
from support.manifests import FOREVER, Manifest, until_exists
from support.processes import eventually, is_alive, lines_of
from support.service import Service
from support.studies import Build, Studies, batch_job, column, experiment, in_order, optimization_job, values_of

TRIALS = 7


@pytest.mark.parametrize(("build", "options"), [(optimization_job, {}), (experiment, {"shape": batch_job})])
def test_kills_lose_and_repeat_no_trial(service: Service, tmp_path: Path, build: Build, options: Manifest) -> None:
    studies, dice, runs, turns = Studies(service.api), random.Random(1), tmp_path / "runs", tmp_path / "turns"
    # A trial ends when it can take a turn, and the test hands out one before each pair of kills.
    turns.mkdir()
    script = f"echo $x >>{runs}; until rmdir {turns}/* 2>/dev/null; do sleep 0.01; done; echo loss=$x"
    tpe = {"sampler": "tpe", "sampler_settings": "n_startup_trials=3"}
    service.api.apply(build(script, trials=TRIALS, parallel=2, **tpe, **options))
    served = set()
    for turn in range(TRIALS):
        served |= {(trial["name"], trial["parameters"]["x"]) for trial in studies.trials()}
        (turns / str(turn)).mkdir()
        for _ in range(2):
            time.sleep(0.08 * dice.random() ** 2)
            service.kill()
            service.start()
        eventually(lambda: not any(turns.iterdir()))

    assert studies.ended()["counts"]["succeeded"] == TRIALS
    trials = studies.trials()
    assert sorted(lines_of(runs)) == sorted(set(values_of(trials)))
    assert column(trials, "objective") == [float(value) for value in values_of(trials)]
    assert served <= {(trial["name"], trial["parameters"]["x"]) for trial in trials}
    assert sorted(column(service.api.jobs(), "uid")) == sorted(column(trials, "job"))
    service.verify()


def test_a_trial_that_fell_behind_unseen_is_pruned(service: Service, tmp_path: Path) -> None:
    studies, gate, pid = Studies(service.api), tmp_path / "gate", tmp_path / "pid"
    poor = f"echo $$ >{pid}; {until_exists(gate)}; echo loss=$x; touch {tmp_path}/printed; {FOREVER}"
    service.api.apply(
        optimization_job(f"if [ $x = 9 ]; then {poor}; fi; echo loss=$x", **in_order(3, 2, 1, 9), pruner="asha")
    )
    eventually(lambda: lines_of(pid))
    service.kill()
    gate.touch()
    eventually((tmp_path / "printed").exists)
    service.start()

    studies.ended()
    assert column(studies.trials(), "phase") == ["Succeeded"] * 3 + ["Pruned"]
    eventually(lambda: not is_alive(int(pid.read_text())))
    pruned = studies.trials()[-1]["name"]
    changes = [event["body"] for event in service.api.events() if event["type"] == "trial.changed"]
    assert [body["state"] for body in changes if body["name"] == pruned and "state" in body] == ["Running"]
