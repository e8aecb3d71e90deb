"""Backups of a store that is in use, and their way back."""

import sqlite3
import stat
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.history import at_rest, events_of, history, run_jobs, run_study
from support.load import Load, marks_in
from support.manifests import job, until_exists, write
from support.processes import Cli, eventually, lines_of
from support.service import Service
from support.stores import KINDS, NewStore, Store

pytest_plugins = ["support.stores"]


@pytest.fixture
def backup(cli: Cli, tmp_path: Path) -> Path:
    cli("run", "-f", write(tmp_path / "job.yaml", job("train", "echo loss=0.25")), "--store", tmp_path / "ledger.db")
    cli("backup", tmp_path / "backup.db", "--store", tmp_path / "ledger.db")
    return tmp_path / "backup.db"


def test_a_backup_under_load_is_one_moment_and_restores_to_either_store(
    serve: Callable[..., Service], either_store: Store, new_store: NewStore, cli: Cli, tmp_path: Path
) -> None:
    service, file = serve(store=either_store), tmp_path / "backup.db"
    run_jobs(service.api)
    run_study(service.api)
    at_rest(service.api)
    with closing(Load(service)) as load:
        load.await_writes(20)
        before = set(load.acknowledged)
        cli("backup", file, "--store", either_store)
        load.await_writes(20)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(tmp_path.glob("*backup.db*")) == [file]

    log = cli("export", "--store", file).stdout
    assert service.export().startswith(log)
    assert before <= dict(marks_in(events_of(log))).keys()
    for kind in KINDS:
        store = new_store(kind)
        cli("restore", file, "--store", store)
        assert cli("export", "--store", store).stdout == log
        restored = serve(store=store)
        assert history(restored.api) == history(service.api)
        restored.api.run(job("later", "true"))
        restored.verify()


def test_nothing_is_overwritten(backup: Path, either_store: Store, cli: Cli, tmp_path: Path) -> None:
    cli("run", "-f", write(tmp_path / "other.yaml", job("other", "true")), "--store", either_store)
    file, log = backup.read_bytes(), cli("export", "--store", either_store).stdout
    assert str(backup) in cli("backup", backup, "--store", either_store, status=1).stderr
    cli("restore", backup, "--store", either_store, status=1)
    assert (backup.read_bytes(), cli("export", "--store", either_store).stdout) == (file, log)


def test_a_damaged_backup_restores_nothing(backup: Path, either_store: Store, cli: Cli, tmp_path: Path) -> None:
    damaged = tmp_path / "damaged.db"
    damaged.write_bytes(backup.read_bytes())
    with closing(sqlite3.connect(damaged)) as database, database:
        (frame,) = database.execute("SELECT events FROM frames").fetchone()
        database.execute("UPDATE frames SET events = ?", (frame[:-1] + bytes([frame[-1] ^ 1]),))
    assert "checksum" in cli("restore", damaged, "--store", either_store, status=1).stderr
    cli("backup", tmp_path / "copy.db", "--store", damaged, status=1)
    assert not list(tmp_path.glob("*copy.db*"))
    cli("restore", backup, "--store", either_store)
    assert cli("verify", "--store", either_store).stdout.endswith(" 1 jobs\n")


def test_a_restored_store_has_the_output(
    backup: Path, new_store: NewStore, serve: Callable[..., Service], cli: Cli, tmp_path: Path
) -> None:
    for kind, flags in (("sqlite", []), ("postgres", ["--data-dir", tmp_path / "data"])):
        store = new_store(kind)
        cli("restore", backup, "--store", store, *flags)
        assert serve(*flags, store=store).api.logs("train") == "loss=0.25\n"


@pytest.mark.parametrize("way", ["opened", "imported", *(f"restored to {kind}" for kind in KINDS)])
def test_what_was_unfinished_in_a_copy_does_not_run_again_unasked(
    serve: Callable[..., Service], new_store: NewStore, cli: Cli, tmp_path: Path, way: str
) -> None:
    original, runs, backup = serve("--cpus", 1), tmp_path / "runs", tmp_path / "backup.db"
    names, wait = ["running", "waiting"], until_exists(tmp_path / "gate")
    for name in names:
        original.api.apply(job(name, f"echo {name} >>{runs}; {wait}", resourcesPerNode={"requests": {"cpu": 1}}))
        original.api.running("running")
    original.api.until("waiting", lambda view: view["pods"])
    cli("backup", backup, "--store", original.store)
    log = original.export()
    (tmp_path / "gate").touch()
    for name in names:
        original.api.ended(name)

    store: Store = backup
    if way == "imported":
        cli("import", "--store", store := new_store("sqlite"), stdin=log)
    elif way != "opened":
        cli("restore", backup, "--store", store := new_store(way.split()[-1]))
    copy = serve(store=store)
    api = copy.api
    # A whole other job gives them every chance to start.
    api.run(job("later", "true"))
    assert lines_of(runs) == names
    for name in names:
        view = api.until(name, lambda view: all(pod["finishedAt"] for pod in view["pods"]))
        assert view["phase"] == "Suspended"
        assert "restore" in [event.get("actor") for event in api.events(stream=view["uid"])]

    for name in names:
        api.resume(name)
        api.ended(name)
    assert lines_of(runs) == names * 2
    copy.verify()


def test_a_job_whose_pods_still_run_goes_on_in_a_store_restored_in_place(service: Service, tmp_path: Path) -> None:
    api, runs = service.api, tmp_path / "runs"
    api.apply(job("train", f"echo ran >>{runs}; {until_exists(tmp_path / 'gate')}"))
    api.running("train")
    eventually(lambda: lines_of(runs))
    service.cli("backup", tmp_path / "backup.db", "--store", service.store)
    service.stop()
    Path(service.store).unlink()

    service.cli("restore", tmp_path / "backup.db", "--store", service.store)
    service.start()
    api.run(job("later", "true"))
    assert api.job("train")["phase"] == "Running"
    (tmp_path / "gate").touch()
    assert len(api.ended("train")["attempts"]) == 1
    assert lines_of(runs) == ["ran"]
