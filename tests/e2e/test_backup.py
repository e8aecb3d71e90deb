"""Backups of a store that is in use, and their way back."""

import stat
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.history import at_rest, events_of, history, run_jobs, run_study
from support.load import Load, marks_in
from support.manifests import job, write
from support.processes import Cli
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
    damaged.write_bytes(backup.read_bytes().replace(b'"0.25"', b'"0.35"'))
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
