"""`trainledger run`, on a terminal and off it."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from support.client import Client
from support.manifests import config_map, job, until_exists, write
from support.processes import PATIENCE, Cli, eventually, is_alive, lines_of, read_until

Start = Callable[..., subprocess.Popen[str]]


@pytest.fixture
def start(cli: Cli, tmp_path: Path) -> Iterator[Start]:
    """Runs a job that goes half the way, and the rest once the file `gate` exists."""
    gate = tmp_path / "gate"
    script = (
        f"echo $$ >>{tmp_path}/pids; echo step=1 total_steps=10 loss=0.9; {until_exists(tmp_path / 'half')}; "
        f"echo step=5 total_steps=10 loss=0.5; {until_exists(gate)}; echo step=10 total_steps=10 loss=0.1"
    )
    manifest = write(tmp_path / "job.yaml", job("train", script))
    started: list[subprocess.Popen[str]] = []

    def start_run(**options: Any) -> subprocess.Popen[str]:
        started.append(cli.start("run", "-f", manifest, "--store", tmp_path / "run.db", **options))
        return started[-1]

    yield start_run
    (tmp_path / "half").touch()
    gate.touch()
    for process in started:
        process.kill()
        process.wait()


def recorded_jobs(cli: Cli, store: Path) -> Any:
    return json.loads(cli("replay", "-", stdin=cli("export", "--store", store).stdout).stdout)["jobs"]


def test_a_terminal_gets_a_bar_that_is_redrawn(start: Start, tmp_path: Path) -> None:
    screen, terminal = pty.openpty()
    try:
        termios.tcsetwinsize(terminal, (24, 100))
        process = start(stderr=terminal, TERM="xterm")
        assert "[##..................]  " in read_until(screen, "loss=0.9")
        (tmp_path / "half").touch()
        shown = read_until(screen, "loss=0.5")
        assert re.search(r"\x1b\[1A\rtrain  Running  \[#{10}\.{10}] +50%  ETA \S+  step 5  loss=0.5", shown)
        (tmp_path / "gate").touch()
        read_until(screen, f"[{'#' * 20}]  100%")
        assert process.communicate(timeout=PATIENCE)[0].startswith("train: Succeeded")
        assert process.returncode == 0
    finally:
        os.close(screen)
        os.close(terminal)


def test_a_pipe_gets_plain_lines(start: Start, tmp_path: Path) -> None:
    process = start()
    assert process.stderr
    (tmp_path / "half").touch()
    shown = read_until(process.stderr.fileno(), "loss=0.5\n")
    (tmp_path / "gate").touch()
    result, rest = process.communicate(timeout=PATIENCE)

    assert re.search(r"^train  Running +50%.*step 5  loss=0.5$", shown, re.MULTILINE)
    assert not {"\x1b", "\r", "#"} & set(shown + rest)
    assert re.fullmatch(r"train: Succeeded after \S+ \(loss=0.1\)\n", result)
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_pods_and_exits_1(start: Start, cli: Cli, tmp_path: Path, number: int) -> None:
    process = start()
    (pid,) = eventually(lambda: lines_of(tmp_path / "pids"))
    process.send_signal(number)
    assert "stopping" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert not is_alive(int(pid))
    assert [(view["phase"], view["reason"]) for view in recorded_jobs(cli, tmp_path / "run.db")] == [
        ("Failed", "Deleted")
    ]


def test_its_service_is_read_with_the_users_token_only(start: Start, cli: Cli, tmp_path: Path) -> None:
    start()
    eventually(lambda: lines_of(tmp_path / "pids"))
    url = f"http://127.0.0.1:{(tmp_path / 'run.db.d/last-port').read_text()}"
    Client(SimpleNamespace(url=url, token="", cli=cli)).get("/api/v1/jobs", status=401)
    assert "train" in cli("get", "jobs", "--server", url).stdout


def test_a_killed_run_is_taken_up_by_the_next(start: Start, tmp_path: Path) -> None:
    first = start()
    eventually(lambda: lines_of(tmp_path / "pids"))
    first.kill()
    first.wait()
    second = start()
    assert second.stderr
    read_until(second.stderr.fileno(), "loss=0.9")
    (tmp_path / "half").touch()
    (tmp_path / "gate").touch()
    assert second.communicate(timeout=PATIENCE)[0].startswith("train: Succeeded")
    assert len(lines_of(tmp_path / "pids")) == 1


def test_one_failed_job_exits_1_with_its_last_output(cli: Cli, tmp_path: Path) -> None:
    file = write(tmp_path / "jobs.yaml", job("good", "true"), job("bad", "echo no such shard; exit 3"))
    output = cli("run", "-f", file, status=1).stdout
    for expected in ("good: Succeeded", "bad: Failed", "exit code 3", "no such shard"):
        assert expected in output
    store = tmp_path / "state/trainledger/ledger.db"
    assert [view["phase"] for view in recorded_jobs(cli, store)] == ["Succeeded", "Failed"]


def test_running_again_in_one_store_keeps_both_histories(cli: Cli, tmp_path: Path) -> None:
    file, store = write(tmp_path / "job.yaml", job("train", "true")), tmp_path / "run.db"
    for _ in range(2):
        cli("run", "-f", file, "--store", store)
    views = recorded_jobs(cli, store)
    assert [(view["phase"], view["deleted"]) for view in views] == [("Succeeded", True), ("Succeeded", False)]


def test_what_would_never_end_is_refused(cli: Cli, tmp_path: Path) -> None:
    for manifest, complaint in (
        (job("train", "true", spec={"suspend": True}), "suspend"),
        (config_map("a"), "no job or study"),
    ):
        assert complaint in cli("run", "-f", write(tmp_path / "job.yaml", manifest), status=2).stderr
    assert not (tmp_path / "state").exists()
