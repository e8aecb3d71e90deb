"""The service that a client starts by itself."""

import json
import os
import signal
from pathlib import Path

import pytest
from e2e.support.manifests import job, until_exists
from e2e.support.processes import BINARY, Cli, environment, eventually, is_alive
from trainledger import Client, LocalServiceError

from . import scripts

HOLD = """
    import sys
    from trainledger import Client
    client = Client()
    print(client.server)
    sys.stdin.read()
    print([job["name"] for job in client.jobs()])
"""


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    yield
    for pid in services(tmp_path):
        if is_alive(pid):
            os.kill(pid, signal.SIGTERM)


def services(folder: Path) -> list[int]:
    return [json.loads(file.read_text())["pid"] for file in folder.rglob("service.json")]


def wait_for_the_end(folder: Path) -> None:
    (pid,) = services(folder)
    eventually(lambda: not is_alive(pid))


def test_processes_that_start_together_share_one_service_until_the_last_is_gone(tmp_path):
    first, second, third = (scripts.start(tmp_path, HOLD, name=f"{name}.py") for name in "abc")
    (url,) = {process.stdout.readline().strip() for process in (first, second, third)}
    scripts.finish(first)
    with Client() as client:
        assert client.server == url
        client.wait(client.apply(job("shared", "true"))[0])
    assert scripts.finish(second) == "['shared']\n"
    third.kill()
    scripts.finish(third, -signal.SIGKILL)
    wait_for_the_end(tmp_path)
    with Client() as later:
        assert later.job("shared")["phase"] == "Succeeded"


def test_an_open_client_keeps_an_idle_service_and_a_closed_one_does_not(tmp_path):
    with Client(store=tmp_path / "kept/ledger.db") as kept:
        # Another service that is let go later has had the same time to end.
        Client(store=tmp_path / "released/ledger.db").close()
        wait_for_the_end(tmp_path / "released")
        assert kept.jobs() == []


def test_work_goes_on_after_the_process_that_started_it(tmp_path):
    scripts.run(
        tmp_path,
        """
        import pathlib, time
        from trainledger import Client, report
        def late(gate):
            while not gate.exists():
                time.sleep(0.05)
            report(loss=0.5)
        Client().train(late, {"gate": pathlib.Path("go").absolute()}, name="late")
        """,
    )
    (pid,) = services(tmp_path / "state")
    Client(store=tmp_path / "idle/ledger.db").close()
    wait_for_the_end(tmp_path / "idle")
    assert is_alive(pid)
    (tmp_path / "go").touch()
    wait_for_the_end(tmp_path / "state")
    with Client() as client:
        assert client.job("late")["phase"] == "Succeeded"
        assert [point.source for point in client.curves("late")["loss"]] == ["report"]


def test_a_killed_service_is_started_again_and_finds_its_job(tmp_path):
    with Client() as client:
        client.apply(job("survivor", until_exists(tmp_path / "go")))
        eventually(lambda: client.job("survivor")["phase"] == "Running")
        os.kill(services(tmp_path)[0], signal.SIGKILL)
        wait_for_the_end(tmp_path)
        (tmp_path / "go").touch()
        with Client() as other:
            assert other.wait("survivor")["phase"] == "Succeeded"


def test_all_directories_share_a_history_and_each_job_has_its_callers_surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINLEDGER_TOKEN", "meant-for-another-service")
    monkeypatch.setenv("NOT_TEXT", "\udcff")
    with Client() as first:
        assert first.store == tmp_path / "state/trainledger/ledger.db"
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            (tmp_path / name / "train.py").write_text(f"import os, pytest; print({name!r}, os.environ['CALLER'])")
            monkeypatch.chdir(tmp_path / name)
            monkeypatch.setenv("CALLER", name)
            with Client() as client:
                client.apply(job(name, ["python", "$(TRAINLEDGER_LAUNCH_DIR)/train.py"]))
                assert client.logs(client.wait(name)) == f"{name} {name}\n"
        listed = Cli(environment(tmp_path / "state"))("get", "jobs").stdout
        assert [line.split()[0] for line in sorted(listed.splitlines()[1:])] == ["one", "two"]


def test_a_service_that_was_started_by_hand_is_used(own_service, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(own_service.token_file.parents[1]))
    with Client(store=own_service.store) as client:
        assert (client.server, client.jobs()) == (own_service.url, [])


def test_a_server_that_is_named_is_not_given_the_environment(client, monkeypatch):
    monkeypatch.setenv("CALLER", "private")
    assert client.logs(client.wait(client.apply(job("asks", "echo ${CALLER:-unset}"))[0])) == "unset\n"


def test_the_program_comes_from_the_variable_or_beside_python_or_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINLEDGER_BIN", str(tmp_path / "missing"))
    with pytest.raises(LocalServiceError, match=r"TRAINLEDGER_BIN is .*missing.*not an executable"):
        Client()
    monkeypatch.delenv("TRAINLEDGER_BIN")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path / "bin"))
    with pytest.raises(LocalServiceError, match=r"TRAINLEDGER_SERVER.*no trainledger program"):
        Client()
    (tmp_path / "trainledger").write_text("#!/bin/sh\necho the one on the path >&2; exit 1")
    (tmp_path / "trainledger").chmod(0o700)
    with pytest.raises(LocalServiceError, match="the one on the path"):
        Client()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/trainledger").symlink_to(BINARY)
    with Client() as client:
        assert client.jobs() == []


def test_a_service_that_cannot_start_says_why(tmp_path):
    (tmp_path / "notes.txt").write_text("These words are no store.\n" * 100)
    with pytest.raises(LocalServiceError, match=r"did not start: .*not a database"):
        Client(store=tmp_path / "notes.txt")
    (tmp_path / "file").touch()
    with pytest.raises(LocalServiceError, match="cannot keep a store"):
        Client(store=tmp_path / "file/ledger.db")
