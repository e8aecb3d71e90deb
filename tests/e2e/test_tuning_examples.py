"""The examples tune the JAX model for real, through a kill -9."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from support.processes import Cli, eventually, lines_of, moment, tools
from support.service import Service
from support.studies import Studies, column


@pytest.mark.parametrize("example", ["optimizationjob", "experiment"])
def test_example(cli: Cli, serve: Callable[..., Service], tmp_path: Path, example: str) -> None:
    # Each trial's process notes its own start here, where the service has no say.
    starts, python, store = tmp_path / "starts", tmp_path / "python", tmp_path / "run.db"
    python.write_text(f'#!/bin/sh\necho "$HOSTNAME $2 $3" >>{starts}\nexec {tools("jax")}/python "$@"\n')
    python.chmod(0o755)
    command, path = (
        ("run", "-f", f"examples/tuning/{example}.yaml", "--store", store),
        f"{tmp_path}:{os.environ['PATH']}",
    )

    first = cli.start(*command, stderr=subprocess.DEVNULL, PATH=path)
    try:
        eventually(lambda: len(lines_of(starts)) >= 4 or first.poll() is not None)
    finally:
        first.kill()
        first.communicate()
    assert 4 <= len(lines_of(starts)) < 8
    output = cli(*command, PATH=path).stdout

    service = serve(store=store)
    service.verify()
    (study,) = Studies(service.api).listed()
    trials = Studies(service.api).trials(study["name"])
    assert sorted(lines_of(starts)) == sorted(
        "{}-node-0-0 --learning-rate={learning_rate} --width={width}".format(trial["name"], **trial["parameters"])
        for trial in trials
    )
    assert (study["phase"], len(trials)) == ("Succeeded", 8)
    assert set(column(trials, "phase")) == {"Succeeded", "Pruned"}
    spans = [(moment(trial["startedAt"]), moment(trial["finishedAt"])) for trial in trials]
    assert max(sum(began <= start < ended for began, ended in spans) for start, _ in spans) == 2, trials

    best = study["best"]
    assert best["name"] in output
    assert best["objective"] == min(column(trials, "objective")) < 0.15
    assert max(column(trials, "objective")) > 2 * best["objective"]
    steps = [service.api.job(trial["name"])["progress"]["step"] for trial in trials if trial["phase"] == "Pruned"]
    assert min(steps) < 1000
