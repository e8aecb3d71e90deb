"""`run`, `rerun` and `compare` of a folder's script."""

import json
import os
import re
import signal
import subprocess

import pytest
import yaml
from support.client import Client
from support.folder import PROJECT, Folder
from support.manifests import FOREVER, env, job
from support.processes import BINARY, read_until, tools


def test_a_script_runs_with_its_modules_and_data(api: Client, folder: Folder) -> None:
    folder.write(PROJECT)
    done = folder("run", "train.py", "--lr", "1", "--depth=2", "--amp")
    (view,) = api.jobs()
    assert done.stdout.startswith("read some points\nstep=1 val_loss=9.0\nstep=2 val_loss=4.5\nstep=3 val_loss=3.0\n")
    assert done.stdout.splitlines()[-1].startswith(f"{view['name']}: Succeeded after ")
    assert view["parameters"] == {"lr": "1", "depth": "2", "amp": "true"}
    assert [point["value"] for point in api.curve(view["name"], "val_loss")] == ["9.0", "4.5", "3.0"]
    assert folder.artifacts(view["name"]) == {"model.pt": "1.0 2 True"}
    assert "model.pt" in done.stderr
    assert "python train.py --lr 1 --depth=2 --amp" in folder("describe", view["name"]).stdout
    assert "val_loss=3.0" in folder("get", "jobs").stdout


def test_it_exits_with_the_scripts_status_and_names_the_cause(folder: Folder) -> None:
    folder.write({"exits.py": "raise SystemExit(7)", "raises.py": "{}['width']"})
    folder("run", "exits.py", status=7)
    assert "KeyError: 'width'" in folder("run", "raises.py", status=1).stdout.splitlines()[-1]


def test_the_programs_words_reach_it_as_they_are(folder: Folder) -> None:
    words = ["--name", "x", "--detach", "-f", "--help", "--", "$(HOME)", "$$", "a b", "", "'", "é"]
    folder.write({"echo.py": "import json, sys; print(json.dumps(sys.argv[1:]))"})
    for start in (["echo.py"], ["--", "python", "echo.py"], [folder.path / "echo.py"]):
        assert json.loads(folder("run", *start, *words).stdout.splitlines()[0]) == words


def test_a_job_has_the_callers_environment_which_stays_out_of_the_log(api: Client, folder: Folder) -> None:
    script = 'echo "$FROM_SHELL $GIVEN $NAMED $TRAINLEDGER_LAUNCH_DIR"; test "$MY_TOKEN" = "$1"'
    folder.write({"show.sh": script})
    flags = ("--name", "show", "--env", "GIVEN=$(a)=b", "-e", "NAMED")
    done = folder("run", *flags, "show.sh", "old", FROM_SHELL="one", NAMED="two", MY_TOKEN="old")
    assert done.stdout.startswith(f"one $(a)=b two {folder.path}\n")
    assert "FROM_SHELL" not in json.dumps(api.events(stream=api.job("show")["uid"]))

    # A rerun has that environment again, but today's credentials.
    assert folder("rerun", "show", FROM_SHELL="other").stdout.startswith("one $(a)=b two ")
    folder("rerun", "show", MY_TOKEN="renewed", status=1)


def test_a_job_has_the_callers_limits(api: Client, folder: Folder) -> None:
    show = "umask; ulimit -n; nice; nproc"
    shell = f'umask 027; ulimit -Sn 300; exec nice -n 19 taskset -c {min(os.sched_getaffinity(0))} "$@"'
    command = ["sh", "-c", shell, "sh", BINARY, "run", "-n", api.namespace, "--", "sh", "-c", show]
    output = subprocess.check_output(command, env=folder.cli.env, cwd=folder.path, text=True)
    assert output.split()[:4] == ["0027", "300", "19", "1"]


def test_a_dry_run_prints_a_train_job_that_can_be_applied(api: Client, folder: Folder) -> None:
    folder.write(PROJECT)
    flags = ("--dry-run", "--name", "dry", "--gpus", 2, "--image", "mine:1")
    printed = folder("run", *flags, "train.py", "--lr", "2").stdout
    assert yaml.safe_load(printed)["spec"]["trainer"] == {
        "command": ["python", "train.py"],
        "args": ["--lr", "2"],
        "image": "mine:1",
        "resourcesPerNode": {"limits": {"nvidia.com/gpu": "2"}},
    }
    assert api.jobs() == []
    assert "no such snapshot" in api.cli("apply", "-f", "-", stdin=printed, status=2).stderr
    folder("apply", "-f", "-", stdin=printed)
    assert api.ended("dry")["progress"]["metrics"]["val_loss"] == "3.0"


def test_several_nodes_of_a_torch_script_meet(api: Client, folder: Folder) -> None:
    script = """\
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
torch.save(total, "own.pt")
open(os.path.join(os.environ["TRAINLEDGER_OUTPUT_DIR"], f"rank{dist.get_rank()}"), "w").write(str(total.item()))
dist.barrier()
dist.destroy_process_group()
"""
    folder.write({"train.py": script, ".gitignore": "own.pt", "own.pt": "mine"})
    folder("run", "--name", "two", "--nodes", 2, "train.py", PATH=f"{tools('torch')}:{os.defpath}")
    artifacts = folder.artifacts("two")
    assert set(artifacts) == {"own.pt", "node-0-1/own.pt", "rank0", "rank1"}
    assert (artifacts["rank1"], api.job("two")["runtime"]) == ("2.0", "torch-distributed")
    assert (folder.path / "own.pt").read_text() == "mine"


def test_detach_prints_the_name_and_ctrl_c_stops_a_job(api: Client, folder: Folder) -> None:
    name = folder("run", "--detach", "--", "true").stdout.strip()
    api.ended(name)

    script = f"echo began; {FOREVER}"
    with folder.cli.start("run", "-n", api.namespace, "--name", "long", "--", "sh", "-c", script) as running:
        read_until(running.stdout.fileno(), "began")
        assert "has not finished" in folder("run", "--name", "long", "--", "true", status=1).stderr
        running.send_signal(signal.SIGINT)
        assert (running.communicate()[0].count("Stopped"), running.returncode) == (1, 1)
    assert (api.job("long")["reason"], api.job("long")["deleted"]) == ("Stopped", False)

    api.resume("long")
    api.running("long")
    api.suspend("long")
    assert api.job("long")["reason"] == "Suspended"
    folder("stop", "long")
    folder("run", "--name", "long", "--", "true")
    assert [view["deleted"] for view in api.jobs(name="long")] == [True, False]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a script"),
        (["absent.py"], "no such script"),
        (["../outside.py"], "not a file in this folder"),
        (["model.txt"], "not executable"),
        (["--nodes", "0", "train.py"], "--nodes"),
        (["--lr", "1", "train.py"], "no such script|not expected"),
        (["--env", "NOT_SET_ANYWHERE", "train.py"], "neither NAME=VALUE"),
        (["--name", "Bad_Name", "train.py"], "metadata.name"),
        (["--runtime", "plian", "train.py"], 'did you mean "plain"'),
        (["--cpus", "1", "train.py"], "--filename"),
    ],
)
def test_bad_usage_is_named_and_starts_nothing(api: Client, folder: Folder, words: list[str], message: str) -> None:
    folder.write({"train.py": "", "model.txt": "", "../outside.py": ""})
    assert re.search(message, folder("run", *words, status=2).stderr)
    assert api.jobs() == []


def test_a_rerun_has_the_old_code_and_takes_overrides(api: Client, folder: Folder) -> None:
    folder.write(PROJECT)
    folder("run", "--name", "first", "train.py", "--lr", "1", "--amp")
    api.delete("first")
    folder.write({"model.py": "raise SystemExit('the new code')", "data/points.txt": "newer points"})

    done = api.cli("rerun", "first", "--depth", "3", "--lr=2", "--name", "again")
    assert done.stdout.startswith("read newer points\nstep=1 val_loss=15.0\n")
    assert folder.artifacts("again") == {"model.pt": "2.0 3 True"}
    assert folder.artifacts("first") == {"model.pt": "1.0 1 True"}

    changes = {"parameters": {"amp": "false", "depth": "4"}}
    (made,) = api.request("POST", api.path("again", "/rerun"), json=changes).json()["items"]
    assert api.ended(made["name"])["parameters"] == {"lr": "2", "depth": "4"}
    assert yaml.safe_load(api.cli("rerun", "--dry-run", "first", "--", "--gpus", "2").stdout)["spec"]["trainer"][
        "args"
    ] == ["train.py", "--lr", "1", "--amp", "--gpus", "2"]


def test_a_manifests_job_can_be_rerun_with_its_secrets(api: Client) -> None:
    api.run(job("plain", '[ "$HF_TOKEN" = hunter2 ] && echo "got $X"', env=env(HF_TOKEN="hunter2", X="1")))
    assert api.cli("rerun", "plain", "--env", "X=2").stdout.startswith("got 2\n")
    assert "hunter2" not in api.cli("rerun", "plain", "--dry-run").stdout
    assert "shell script" in api.cli("rerun", "plain", "--lr", "1", status=2).stderr
    for body in ({"nodes": "two"}, {"surprise": 1}, {"env": {"A": 1}}, []):
        api.request("POST", api.path("plain", "/rerun"), json=body, status=422)
    api.request("POST", api.path("plain", "/rerun"), json={"name": "plain"}, status=409)


def test_get_gives_a_manifest_to_edit_and_apply(api: Client) -> None:
    api.run(job("one", "echo loss=1", env=env(HF_TOKEN="hunter2")))
    printed = api.cli("get", "one", "-o", "yaml").stdout
    assert yaml.safe_load(printed)["status"]["phase"] == "Succeeded"
    edited = printed.replace("name: one", "name: two").replace("loss=1", "loss=2")
    assert "put them back" in api.cli("apply", "-f", "-", stdin=edited, status=2).stderr
    api.cli("apply", "-f", "-", stdin=edited.replace("***", "hunter2"))
    assert api.ended("two")["progress"]["metrics"] == {"loss": "2"}
    assert "unchanged" in api.cli("apply", "-f", "-", stdin=printed.replace("***", "hunter2")).stdout


def test_compare_shows_only_what_differs(folder: Folder) -> None:
    folder.write(PROJECT)
    folder("run", "--name", "a", "--env", "SAME=1", "train.py", "--lr", "1", "--depth", "2")
    folder.write({"model.py": PROJECT["model.py"].replace("3 *", "6 *")})
    flags = ("--image", "other:2", "--env", "SAME=1", "--env", "NEW=yes", "--env", "HF_TOKEN=hunter2")
    folder("run", "--name", "b", *flags, "train.py", "--lr", "2", "--depth", "2")

    table, diff = folder("compare", "a", "b").stdout.split("\nCode, from a to b:\n")
    rows = {words[0]: words[1:] for words in map(str.split, table.splitlines()[1:])}
    assert (rows["val_loss"], rows["lr"], rows["NEW"]) == (["3.0", "8.0"], ["1", "2"], ["-", "yes"])
    assert (rows["image"][1], rows["HF_TOKEN"]) == ("other:2", ["-", "***"])
    assert not rows.keys() & {"depth", "SAME", "runtime", "command"}
    assert "-    return 3 * (lr + depth)\n+    return 6 * (lr + depth)\n" in diff
    assert "train.py" not in diff
    assert "are the same" in folder("compare", "a", "a").stdout
    assert "not found" in folder("compare", "a", "c", status=1).stderr


def test_notes_and_tags_outlast_the_job(api: Client) -> None:
    for name in ("a", "b"):
        api.run(job(name, "true"))
    api.delete("a")
    route = api.path("a", "/notes")
    api.request("PUT", route, json={"notes": "<b>best</b>", "tags": ["keep", "v 2", "keep"]})
    api.request("PUT", route, json={"tags": ["keep", "new"]})
    assert (api.job("a")["notes"], api.job("a")["tags"]) == ("<b>best</b>", ["keep", "new"])
    assert [[view["name"] for view in api.jobs(tag=tag)] for tag in ("keep", "v 2")] == [["a"], []]
    assert api.jobs(tag="keep", name="b") == []
    for body in ({}, {"notes": "x" * 4097}, {"tags": [""]}, {"tags": "keep"}, {"note": "x"}):
        api.request("PUT", route, json=body, status=422)
    api.request("PUT", route, json={"notes": "", "tags": []})
    assert not api.job("a").keys() & {"notes", "tags"}
