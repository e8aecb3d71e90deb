"""`sweep` makes a study of an unmodified script, and trials share a machine's GPUs."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.folder import PROJECT, Folder
from support.manifests import FOREVER, job, until_exists
from support.processes import eventually, tools
from support.service import Service
from support.studies import Studies


def test_a_sweep_and_its_best_trial(api: Client, studies: Studies, folder: Folder) -> None:
    folder.write(PROJECT | {"model.pt": "the user's"})
    spaces = ("--lr", "log(1e-4,1e-1)", "--depth=2,4,8", "--amp")
    done = folder("sweep", "--name", "tune", "train.py", *spaces, "--minimize", "val_loss", "--trials", 4)
    trials = studies.trials(sort="objective")
    assert len(trials) == 4
    for trial in trials:
        lr, depth = float(trial["parameters"]["lr"]), int(trial["parameters"]["depth"])
        assert (1e-4 <= lr <= 1e-1, trial["objective"]) == (True, pytest.approx(lr + depth))
        assert api.job(trial["name"])["parameters"] == trial["parameters"] | {"amp": "true"}
        assert folder.artifacts(trial["name"]) == {"model.pt": f"{lr} {depth} True"}
        assert f"[trial {trial['number']}] read some points\n" in done.stdout
    assert trials[0]["name"] in done.stdout.splitlines()[-1]
    assert (folder.path / "model.pt").read_text() == "the user's"

    assert folder("compare", "tune").stdout.split()[:2] == [trial["name"] for trial in trials[:2]]

    folder.write({"model.py": "raise SystemExit(3)"})
    folder("rerun", "tune", "--name", "best")
    assert (folder.artifacts("best"), api.job("best")["study"]) == (folder.artifacts(trials[0]["name"]), None)
    assert studies.get()["counts"]["total"] == 4

    names = [line.split()[0] for line in folder("get", "jobs").stdout.splitlines()]
    assert names == ["NAME", "study/tune", "best"]
    assert len(folder("get", "jobs", "--trials").stdout.splitlines()) == 7


def test_lists_are_tried_in_every_combination_with_their_words_intact(studies: Studies, folder: Folder) -> None:
    folder.write({"echo.py": "import sys; print(f'score={len(sys.argv[2]) * int(sys.argv[3][2:])}')"})
    words = ("--text", "a b;$c 'x,d\\,e", "n=1,2", "--layers", "[1,2]")
    folder("sweep", "--name", "tune", "--quiet", "--maximize", "score", "--", "python", "echo.py", *words)
    assert sorted(trial["objective"] for trial in studies.trials()) == [3, 6, 9, 18]
    assert studies.get()["best"]["parameters"] == {"text": "a b;$c 'x", "n": "2"}


def test_tensorboard_gives_curves_in_a_linked_directory_and_a_trials_objective(
    api: Client, studies: Studies, folder: Folder
) -> None:
    script = """\
import sys, tensorboardX
writer = tensorboardX.SummaryWriter("runs")
for step in (1, 2):
    writer.add_scalar("val_loss", float(sys.argv[2]) / step, step)
writer.close()
"""
    folder.write({"train.py": script, ".gitignore": "runs/", "runs/earlier": ""})
    path = f"{tools('trainers')}:{os.defpath}"
    folder("run", "--name", "one", "train.py", "--x", "8", PATH=path)
    assert float(api.job("one")["progress"]["metrics"]["val_loss"]) == 4
    folder("sweep", "--name", "tune", "train.py", "--x", "2,4", "--minimize", "val_loss", PATH=path)
    assert sorted(trial["objective"] for trial in studies.trials()) == [1, 2]
    assert "all 2 combinations" in folder("extend", "tune", "--trials", 1, status=1).stderr


def test_a_broken_script_ends_the_sweep_with_its_cause(folder: Folder) -> None:
    folder.write({"train.py": "import absent_module"})
    done = folder("sweep", "train.py", "--x", "1,2,3,4,5,6", "--minimize", "loss", status=1)
    assert "No module named 'absent_module'" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--lr", "1,2"], "--minimize"),
        (["--lr", "1", "--minimize", "loss"], "nothing to search"),
        (["--lr", "log(1)", "--minimize", "loss"], "two numbers"),
        (["--lr", "log(0,1)", "--minimize", "loss"], "min"),
        (["--lr", "1,2", "--minimize", "a", "--maximize", "b"], "excludes"),
    ],
)
def test_a_bad_sweep_is_named(studies: Studies, folder: Folder, words: list[str], message: str) -> None:
    folder.write({"train.py": ""})
    assert message in folder("sweep", "train.py", *words, status=2).stderr
    assert studies.listed() == []


def test_our_flags_before_the_script_leave_its_own_alone(folder: Folder) -> None:
    folder.write({"train.py": ""})
    words = ("--dry-run", "--trials", 2, "train.py", "--trials", 7, "--n", "int(1,9)", "--minimize", "loss")
    spec = yaml.safe_load(folder("sweep", *words).stdout)["spec"]
    arguments = spec["trialTemplate"]["trialSpec"]["spec"]["trainer"]["args"]
    assert (spec["maxTrialCount"], arguments) == (2, ["--trials", "7", "--n", "${trialParameters.p0}"])


def on_gpus(name: str, count: int, **trainer: object) -> dict:
    script = f'echo "[$CUDA_VISIBLE_DEVICES]"; {FOREVER}'
    return job(name, script, resourcesPerNode={"limits": {"nvidia.com/gpu": count}}, **trainer)


def devices_of(api: Client, name: str, rank: int = 0) -> str:
    api.running(name)
    return eventually(lambda: api.logs(name, rank=rank)).strip()


def test_four_trials_take_the_four_gpus_that_the_caller_sees(
    api: Client, studies: Studies, folder: Folder, tmp_path: Path
) -> None:
    folder.write({"hold.sh": f'echo "[$CUDA_VISIBLE_DEVICES]"; {until_exists(tmp_path / "gate")}; echo loss=$2'})
    words = ("--name", "tune", "--detach", "hold.sh", "--x", "1,2,3,4,5", "--minimize", "loss")
    folder("sweep", *words, CUDA_VISIBLE_DEVICES="2,3,5,GPU-ab")
    assert {devices_of(api, trial["name"]) for trial in studies.running(4)} == {"[2]", "[3]", "[5]", "[GPU-ab]"}
    (tmp_path / "gate").touch()
    assert studies.ended()["counts"]["succeeded"] == 5


def test_jobs_wait_their_turn_for_gpus_across_a_restart(serve: Callable[..., Service]) -> None:
    service = serve("--gpus", 4, CUDA_VISIBLE_DEVICES="0,1,2,3,4")
    api = service.api
    assert not any(
        "GPU" in warning for warning in api.apply(on_gpus("one", 1), on_gpus("pair", 1, numNodes=2))["warnings"]
    )
    assert [devices_of(api, *pod) for pod in (("one", 0), ("pair", 0), ("pair", 1))] == ["[0]", "[1]", "[2]"]
    service.restart()

    api.apply(on_gpus("two", 2), on_gpus("later", 1), on_gpus("all", 9))
    for name in ("two", "later", "all"):
        assert "Insufficient gpu" in api.until(name, lambda view: view["stuck"])["message"]
    api.run(job("none", "true"))
    api.delete("one")
    assert devices_of(api, "two") == "[0,3]"
    api.delete("pair")
    assert devices_of(api, "later") in ("[1]", "[2]")
    for name in ("two", "later"):
        api.delete(name)
    assert devices_of(api, "all") == "[0,1,2,3]"


def test_without_gpus_a_job_runs_and_is_told(serve: Callable[..., Service]) -> None:
    api = serve("--gpus", 0).api
    assert any("no GPU was found" in warning for warning in api.apply(on_gpus("one", 1))["warnings"])
    api.running("one")
