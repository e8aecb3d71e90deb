"""The commands for studies, and `run`."""

import json
import os
import pty
import signal
import termios
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.manifests import FOREVER, job, until_exists, write
from support.processes import PATIENCE, Cli, eventually, is_alive, lines_of, read_until
from support.studies import KINDS, Build, Studies, column, csv_rows, experiment, in_order, optimization_job

FAILS_AT_7 = "echo loss=$x; [ $x != 7 ]"


def names_in(output: str, names: list[str]) -> list[str]:
    """The names that are a cell of a table, from top to bottom."""
    return [word for word in output.split() if word in names]


def test_apply_get_and_delete(api: Client, studies: Studies, tmp_path: Path) -> None:
    file = write(tmp_path / "studies.yaml", experiment(name="katib"), optimization_job())
    assert api.cli("apply", "-f", file).stdout == "experiment/katib created\noptimizationjob/tune created\n"
    assert api.cli("wait", "study", "tune").stdout.startswith("tune: Succeeded")
    api.cli("wait", "experiment/katib")
    studies.status()

    for kind, names in (("studies", ["katib", "tune"]), ("experiments", ["katib"]), ("optimizationjobs", ["tune"])):
        header, *rows = api.cli("get", kind).stdout.splitlines()
        assert header.split()[0] == "NAME"
        assert sorted(row.split()[0] for row in rows if "Succeeded" in row) == names
    assert json.loads(api.cli("get", "study", "tune", "-o", "json").stdout) == studies.get()

    assert api.cli("delete", "study", "tune").stdout == "study/tune deleted\n"
    assert api.cli("delete", "-f", file, "--ignore-not-found").stdout == "experiment/katib deleted\n"
    assert api.cli("get", "studies").stdout == ""
    assert "katib" in api.cli("get", "studies", "--deleted").stdout


def test_the_kind_tells_two_studies_of_one_name_apart(api: Client, studies: Studies) -> None:
    api.apply(experiment(FOREVER))
    api.apply(optimization_job(FOREVER))
    assert json.loads(api.cli("get", "experiment", "tune", "-o", "json").stdout)["kind"] == "Experiment"
    api.cli("delete", "experiment", "tune")
    api.cli("delete", "experiment", "tune", status=1)
    assert column(studies.listed(deleted="false"), "kind") == ["OptimizationJob"]


def test_trials_and_describe(api: Client, studies: Studies) -> None:
    studies.run(experiment(FAILS_AT_7, **in_order(30, 7, 4), parallel=3))
    trials = studies.trials()
    first, failed, best = names = column(trials, "name")

    assert names_in(api.cli("trials", "tune", "--sort", "number").stdout, names) == names
    assert names_in(api.cli("trials", "tune", "--sort", "objective").stdout, names) == [best, first, failed]
    assert names_in(
        api.cli("trials", "tune", "--sort", "objective", "--order", "desc", "--limit", 1).stdout, names
    ) == [first]
    assert names_in(api.cli("trials", "tune", "--phase", "Failed").stdout, names) == [failed]
    assert json.loads(api.cli("trials", "tune", "-o", "json").stdout)["items"] == trials
    assert yaml.safe_load(api.cli("trials", "tune", "-o", "yaml").stdout)["items"] == trials
    assert csv_rows(api.cli("trials", "tune", "-o", "csv").stdout) == csv_rows(studies.csv())
    assert json.loads(api.cli("trials", "tune", "--importance", "-o", "json").stdout) == studies.get("/importance")

    described = api.cli("describe", "study", "tune").stdout
    assert ["Phase:", "Succeeded"] in [line.split() for line in described.splitlines()]
    for expected in ("ExperimentMaxTrialsReached", "loss", best):
        assert expected in described


def test_wait_and_stop(api: Client, studies: Studies) -> None:
    api.apply(optimization_job("exit 3", name="bad"), optimization_job(f"echo loss=1; {FOREVER}"))
    assert "TrialFailed" in api.cli("wait", "study/bad", status=1).stdout
    assert "timed out" in api.cli("wait", "study", "tune", "--timeout", "200ms", status=1).stderr
    (trial,) = studies.running()
    api.until(trial["name"], lambda job: job["progress"]["samples"])
    assert trial["name"] in api.cli("trials", "tune", "--stop", trial["name"]).stdout
    api.cli("wait", "study", "tune")
    assert api.cli("trials", "tune", "--stop", trial["name"], status=1).stderr


@pytest.mark.parametrize("command", ["get study", "describe study", "wait study", "delete study", "trials"])
def test_a_missing_study_exits_1(api: Client, command: str) -> None:
    done = api.cli(*command.split(), "nobody", status=1)
    assert done.stdout == ""
    assert f"{api.namespace}/nobody was not found" in done.stderr


@pytest.mark.parametrize("arguments", ["", "tune --order up", "tune -o xml", "tune --limit 0", "tune --sort luck"])
def test_bad_usage_of_trials_exits_2(api: Client, arguments: str) -> None:
    api.apply(optimization_job(FOREVER))
    done = api.cli("trials", *arguments.split(), status=2)
    assert (done.stdout, bool(done.stderr)) == ("", True)


@pytest.mark.parametrize("build", KINDS)
def test_run_ends_with_the_table_and_the_best(cli: Cli, build: Build, tmp_path: Path) -> None:
    file = write(tmp_path / "all.yaml", job("alone", "true"), build(**in_order(0.75, 0.25), parallel=2))
    done = cli("run", "-f", file, "--store", tmp_path / "run.db")
    (study,) = json.loads(cli("replay", "-", stdin=cli("export", "--store", tmp_path / "run.db").stdout).stdout)[
        "studies"
    ]

    for expected in ("alone: Succeeded", "tune: Succeeded", "x=0.25", *column(study["trials"], "name")):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("build", KINDS)
def test_run_exits_1_without_a_best_trial(cli: Cli, build: Build, tmp_path: Path) -> None:
    assert "accuracy" in cli("run", "-f", write(tmp_path / "study.yaml", build("echo accuracy=1")), status=1).stdout


def test_run_redraws_a_table_of_trials_on_a_terminal(cli: Cli, tmp_path: Path) -> None:
    gate = tmp_path / "gate"
    manifest = optimization_job(
        f"echo loss=0.125; {until_exists(gate)}; echo loss=$x", **in_order(0.75, 0.5), parallel=2
    )
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    process = cli.start("run", "-f", write(tmp_path / "study.yaml", manifest), stderr=terminal, TERM="xterm")
    try:
        shown = read_until(screen, "0.125")
        gate.touch()
        shown += read_until(screen, "Succeeded")
        for expected in ("\x1b[", "tune-", "Running", "0.75"):
            assert expected in shown
        assert "tune: Succeeded" in process.communicate(timeout=PATIENCE)[0]
    finally:
        gate.touch()
        process.kill()
        os.close(screen)
        os.close(terminal)


def test_an_interrupt_of_run_stops_the_trials(cli: Cli, tmp_path: Path) -> None:
    manifest = experiment(f"echo $$ >>{tmp_path}/pids; {until_exists(tmp_path / 'gate')}", trials=9, parallel=2)
    process = cli.start("run", "-f", write(tmp_path / "study.yaml", manifest))
    try:
        eventually(lambda: len(lines_of(tmp_path / "pids")) == 2)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=PATIENCE)
        assert process.returncode == 1
        assert [is_alive(int(pid)) for pid in lines_of(tmp_path / "pids")] == [False, False]
    finally:
        (tmp_path / "gate").touch()
        process.kill()
