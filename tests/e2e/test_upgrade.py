"""Every format that was ever released still opens, and a new reducer restarts nothing."""

import gzip
import itertools
import json
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.formats import FACTS, FIXTURES, set_origin
from support.history import at_rest, events_of, history, run_jobs
from support.load import insist
from support.manifests import job, until_exists
from support.processes import BINARY, ROOT, Cli, eventually, lines_of
from support.service import Service
from support.stores import Postgres, Store, dump, sql
from support.studies import Studies, experiment, in_order

pytest_plugins = ["support.stores"]

FORMATS = sorted(path.name for path in FIXTURES.glob("format-*"))
DUMPS = sorted(str(path.relative_to(FIXTURES)) for path in FIXTURES.glob("*/postgres-*.sql"))


def unpack(name: str, directory: Path) -> Path:
    store = directory / "old.db"
    store.write_bytes(gzip.decompress((FIXTURES / name / "ledger.db.gz").read_bytes()))
    return store


def shows_its_history(service: Service, fixture: Path, added: tuple[str, ...] = ()) -> None:
    """`added` are the types of the events that must follow the fixture's."""
    expected = json.loads((fixture / "expected.json").read_text())
    assert {part: FACTS[part](service.api) for part in expected} == expected
    log, old = events_of(service.export()), events_of((fixture / "log.jsonl").read_text())
    assert (log[: len(old)], tuple(event["type"] for event in log[len(old) :])) == (old, added)
    service.verify()


def test_every_format_has_a_fixture() -> None:
    def versions(store: str) -> range:
        return range(1, len(list(ROOT.glob(f"migrations/{store}/*.sql"))) + 1)

    assert {f"format-{version}" for version in versions("sqlite")} <= set(FORMATS)
    assert {f"postgres-{version}" for version in versions("postgres")} == {Path(name).stem for name in DUMPS}


@pytest.mark.parametrize("name", FORMATS)
def test_an_old_store_opens(serve: Callable[..., Service], cli: Cli, tmp_path: Path, name: str) -> None:
    store = unpack(name, tmp_path)
    before = store.read_bytes()
    assert cli("verify", "--store", store).stdout.startswith("ok: ")
    assert events_of(cli("export", "--store", store).stdout) == events_of((FIXTURES / name / "log.jsonl").read_text())
    assert store.read_bytes() == before
    shows_its_history(serve(store=store), FIXTURES / name)


@pytest.mark.parametrize("name", FORMATS)
def test_an_old_log_imports(serve: Callable[..., Service], cli: Cli, either_store: Store, name: str) -> None:
    cli("import", FIXTURES / name / "log.jsonl", "--store", either_store)
    shows_its_history(serve(store=either_store), FIXTURES / name)


@pytest.mark.parametrize("name", FORMATS)
def test_an_old_backup_restores(
    serve: Callable[..., Service], cli: Cli, either_store: Store, tmp_path: Path, name: str
) -> None:
    data = ("--data-dir", tmp_path / "data")
    cli("restore", unpack(name, tmp_path), "--store", either_store, *data)
    service = serve(*data, store=either_store)
    # A restored store is this machine's, and every fixture's settings list fewer kinds of job than it runs.
    shows_its_history(service, FIXTURES / name, ("settings.changed",))
    service.api.run(job("later", "true"))


@pytest.mark.parametrize("name", DUMPS)
def test_an_old_database_opens(serve: Callable[..., Service], postgres: Postgres, name: str) -> None:
    sql(postgres.url, "DROP SCHEMA IF EXISTS fixture CASCADE;\n" + (FIXTURES / name).read_text())
    shows_its_history(serve(store=postgres.url_of("fixture")), (FIXTURES / name).parent)


@pytest.mark.parametrize("name", FORMATS)
def test_an_old_store_goes_on_where_it_belongs(
    service: Service, serve: Callable[..., Service], tmp_path: Path, name: str
) -> None:
    store = unpack(name, tmp_path)
    set_origin(store, service.api.events()[0]["body"]["origin"])
    upgraded = serve(store=store)
    Studies(upgraded.api).run(experiment(name="later"))
    old = json.loads((FIXTURES / name / "expected.json").read_text())["jobs"]
    assert FACTS["jobs"](upgraded.api)[:-1] == old
    upgraded.verify()


@pytest.mark.parametrize("name", DUMPS)
def test_an_old_database_is_read_without_a_migration(cli: Cli, postgres: Postgres, name: str) -> None:
    sql(postgres.url, "DROP SCHEMA IF EXISTS fixture CASCADE;\n" + (FIXTURES / name).read_text())
    url = postgres.url_of("fixture")
    before = dump(url)
    assert cli("verify", "--store", url).stdout.startswith("ok: ")
    assert events_of(cli("export", "--store", url).stdout) == events_of(
        (FIXTURES / name).with_name("log.jsonl").read_text()
    )
    assert dump(url) == before


def fails_to_open(cli: Cli, store: Path, limit: int) -> bool:
    """With no file allowed past `limit` bytes. The process is killed whether it gets that far or not."""
    command = ["prlimit", f"--fsize={limit}", BINARY, "serve", "--listen", "127.0.0.1:0", "--store", store]
    with subprocess.Popen(command, env=cli.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout
        url = process.stdout.readline()
        process.kill()
    return not url


@pytest.mark.parametrize("name", ["format-1", "format-3"])
def test_an_upgrade_that_is_cut_off_at_any_write_loses_nothing(
    serve: Callable[..., Service], cli: Cli, tmp_path: Path, name: str
) -> None:
    """The limit tears a write to the write-ahead log, as a kill at that moment would."""
    log, formats = events_of((FIXTURES / name / "log.jsonl").read_text()), []
    for limit in itertools.count(40_000, 30_000):
        (directory := tmp_path / str(limit)).mkdir()
        store = unpack(name, directory)
        if not fails_to_open(cli, store, limit):
            break
        with closing(sqlite3.connect(store)) as database:
            formats.append(database.execute("PRAGMA user_version").fetchone()[0])
        assert events_of(cli("export", "--store", store).stdout) == log
        service = serve(store=store)
        shows_its_history(service, FIXTURES / name)
        service.stop()
    assert min(formats) <= 3 < max(formats), "cuts must fall both in the migration and in the rebuild after it"


def test_a_kill_in_the_migration_of_a_database_loses_nothing(
    serve: Callable[..., Service], cli: Cli, postgres: Postgres
) -> None:
    sql(postgres.url, "DROP SCHEMA IF EXISTS fixture CASCADE;\n" + (FIXTURES / "format-3/postgres-1.sql").read_text())
    url = postgres.url_of("fixture")
    before = dump(url)
    # The migration has rewritten the events by the time that it needs this table.
    with subprocess.Popen(["psql", "--no-psqlrc", "--quiet", url], stdin=subprocess.PIPE, text=True) as holder:
        assert holder.stdin
        print("BEGIN; LOCK routes IN ACCESS SHARE MODE;", file=holder.stdin, flush=True)
        locks = "SELECT count(*) FROM pg_locks WHERE relation = 'routes'::regclass"
        eventually(lambda: sql(url, locks) == "1")
        process = cli.start("serve", "--listen", "127.0.0.1:0", "--store", url)
        try:
            eventually(lambda: sql(url, locks + " AND NOT granted") == "1")
        finally:
            process.kill()
            process.communicate()
    assert dump(url) == before
    shows_its_history(serve(store=url), FIXTURES / "format-3")


def test_another_reducers_tables_are_rebuilt_and_no_job_restarts(
    serve: Callable[..., Service], either_store: Store, tmp_path: Path
) -> None:
    service = serve("--cpus", 64, store=either_store)
    api, runs, wait = service.api, tmp_path / "runs", until_exists(tmp_path / "gate")
    run_jobs(api)
    at_rest(api)
    api.apply(
        job("train", f"echo train >>{runs}; {wait}"),
        experiment(f"echo $x >>{runs}; {wait}; echo loss=$x", **in_order(1, 2)),
    )
    eventually(lambda: len(lines_of(runs)) == 2)
    running = api.running("train")
    # Enough for a snapshot.
    for percentage in range(300):
        status = {"lastUpdatedTime": "2026-01-02T03:04:05Z", "progressPercentage": percentage // 3}
        api.request("POST", api.report_path("train"), json={"trainerStatus": status}, checked=False)
    ended = {path: told for path, told in history(api).items() if "/good/" in path or "/bad/" in path}
    service.stop()

    sql(
        either_store,
        """UPDATE cursors SET value = '1' WHERE name IN ('tables', 'tallies');
           UPDATE snapshots SET reducer_version = 1;
           UPDATE jobs SET phase = 'Strange', view = '{}';
           DELETE FROM timeline;
           DELETE FROM curves;""",
    )
    checked = service.cli("verify", "--store", either_store)
    assert "tables" in checked.stdout + checked.stderr
    service.start()
    insist(service, job("later", "true"))
    assert "rebuilding the tables" in service.log.read_text()
    assert history(api).items() >= ended.items()
    assert (api.job("train")["pods"], len(api.curve("train", "progressPercentage", "report"))) == (running["pods"], 300)
    service.verify()

    (tmp_path / "gate").touch()
    assert len(api.ended("train")["attempts"]) == 1
    Studies(api).ended()
    assert sorted(lines_of(runs)) == ["1", "2", "train"]
