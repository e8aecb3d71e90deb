"""What was acknowledged stays, through kills, a full disk and a lost database. Damage is found and named."""

import os
import random
import resource
import secrets
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.client import direct_session
from support.history import at_rest, events_of, history, run_jobs, run_study
from support.isolation import isolated, mounted
from support.load import Load, attempt, insist, marked, marks_in, try_apply
from support.manifests import config_map, job, program, to_yaml, until_exists
from support.processes import eventually, is_alive, lines_of
from support.service import Service
from support.stores import Postgres, Store, sql
from support.studies import Studies, column, experiment, in_order

pytest_plugins = ["support.stores"]

KILLS = int(os.environ.get("TRAINLEDGER_TEST_KILLS", "6"))
RANKS = range(2)


def test_kills_under_load_lose_and_double_nothing(
    serve: Callable[..., Service], either_store: Store, postgres: Postgres, tmp_path: Path
) -> None:
    service, dice = serve("--cpus", 64, store=either_store), random.Random(KILLS)
    api, short_runs, trial_runs = service.api, tmp_path / "short-runs", tmp_path / "trial-runs"
    trials = range(KILLS // 2)
    api.apply(
        job("steady", program("steady_reporter.py", tmp_path), numNodes=len(RANKS)),
        experiment(f"echo $x >>{trial_runs}; sleep 0.3; echo loss=$x", **in_order(*trials)),
    )
    for rank in RANKS:
        eventually((tmp_path / f"acknowledged-{rank}").exists)

    with closing(Load(service)) as load:
        for kill in range(KILLS):
            if kill == KILLS // 2 and isinstance(either_store, str):
                load.await_writes(10)
                with postgres.crashed():
                    time.sleep(0.2)
                load.await_writes(10)
            insist(service, job(f"short-{kill}", f"echo {kill} >>{short_runs}"))
            # Skewed to short delays, so that the new job is caught at each of its steps.
            time.sleep(0.4 * dice.random() ** 2)
            service.kill()
            service.start()
        load.await_writes(10)

    for rank in RANKS:
        (tmp_path / f"stop-{rank}").touch()
    for name in ("steady", *(f"short-{kill}" for kill in range(KILLS))):
        assert len(api.ended(name)["attempts"]) == 1
    Studies(api).ended()
    assert sorted(map(int, lines_of(short_runs))) == list(range(KILLS))
    assert list(map(int, lines_of(trial_runs))) == column(Studies(api).trials(limit=1000), "objective") == list(trials)
    assert sorted(lines_of(tmp_path / "runs")) == [f"node-{rank}" for rank in RANKS]
    reports = 0
    for rank in RANKS:
        stored = column(api.curve("steady", f"rank{rank}", source="report"), "value")
        acknowledged = lines_of(tmp_path / f"acknowledged-{rank}")
        assert len(stored) == len(set(stored))
        assert set(acknowledged) <= set(stored)
        reports += len(acknowledged)
    events = api.events()
    load.check(events)
    service.verify()
    print(f"{KILLS} kills: {len(events)} events, {len(load.acknowledged)} applies and {reports} reports acknowledged")


def stored_body(store: Path, position: int) -> bytes:
    with closing(sqlite3.connect(store)) as database:
        (body,) = database.execute("SELECT body FROM events WHERE position = ?", (position,)).fetchone()
    assert isinstance(body, bytes), "a body this long is stored compressed"
    return body


def flipped(body: bytes) -> bytes:
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 0x20]) + body[middle + 1 :]


def test_a_changed_byte_is_reported_with_its_position(serve: Callable[..., Service], either_store: Store) -> None:
    service = serve(store=either_store)
    service.api.apply(marked("sound"))
    service.api.apply(marked("later"))
    position = dict(marks_in(service.api.events()))["sound"]
    complaint = f"the event at position {position} does not match its checksum"

    damage, repair = "replace(body, 'sound', 'sounD')", "replace(body, 'sounD', 'sound')"
    if isinstance(either_store, Path):
        body = stored_body(either_store, position)
        damage, repair = f"X'{flipped(body).hex()}'", f"X'{body.hex()}'"
    sql(either_store, f"UPDATE events SET body = {damage} WHERE position = {position}")
    try:
        for command in ("verify", "export"):
            assert complaint in service.cli(command, "--store", either_store, status=1).stderr
        assert complaint in service.api.get("/api/v1/events", status=500)["message"]
    finally:
        sql(either_store, f"UPDATE events SET body = {repair} WHERE position = {position}")
    service.verify()


def test_a_flipped_bit_in_the_file_is_reported_with_its_position(service: Service, tmp_path: Path) -> None:
    service.api.apply(marked("sound"))
    service.api.apply(marked("later"))
    position = dict(marks_in(service.api.events()))["sound"]
    service.stop()
    damaged = tmp_path / "damaged.db"
    body = stored_body(Path(service.store), position)
    damaged.write_bytes(Path(service.store).read_bytes().replace(body, flipped(body)))
    assert f"the event at position {position} " in service.cli("verify", "--store", damaged, status=1).stderr


@pytest.mark.parametrize("damage", ["substr({0}, 1, 40)", "''"], ids=["cut short", "empty"])
def test_a_damaged_row_is_served_from_the_log_and_reported(
    serve: Callable[..., Service], either_store: Store, damage: str
) -> None:
    service = serve(store=either_store)
    run_jobs(service.api)
    run_study(service.api)
    # Long enough for its timeline to be stored.
    long = service.api.run(job("long", "yes loss=1 | head -n 3000"))
    at_rest(service.api)
    told, good, study = history(service.api), service.api.job("good"), Studies(service.api).listed()[0]
    service.stop()
    for table, name, which in (
        ("jobs", "view", "name = 'good'"),
        ("timeline", "entries", f"stream = (SELECT id FROM streams WHERE uid = '{long['uid']}')"),
        ("studies", "view", "name = 'tune'"),
        ("trials", "view", "number = 2"),
    ):
        sql(either_store, f"UPDATE {table} SET {name} = {damage.format(name)} WHERE {which}")

    service.start()
    assert service.api.job("good") == good
    assert history(service.api) == told
    complaints = service.cli("verify", "--store", either_store, status=1).stderr
    for uid in (good["uid"], long["uid"], study["uid"]):
        assert uid in complaints
        assert uid in service.log.read_text()
    service.api.run(job("later", "true"))


def sit_out(service: Service, outage: AbstractContextManager[object], directory: Path) -> None:
    """A trial ends during the outage. Its successor must wait, and then all must go on without a restart."""
    api, runs, gate = service.api, directory / "runs", directory / "gate"
    api.apply(experiment(f"echo $$ >>{runs}; {until_exists(gate)}; echo loss=$x", **in_order(1, 2)))
    (first,) = eventually(lambda: lines_of(runs))
    with outage:
        gate.touch()
        eventually(lambda: not is_alive(int(first)))
        for _ in range(10):
            api.apply(job("refused", f"echo refused >>{runs}"), status=503)
            time.sleep(0.1)
        api.request("GET", "/readyz", status=503)
        api.request("GET", "/healthz")
        assert lines_of(runs) == [first]

    eventually(lambda: attempt(service, "GET", "/api/v1/studies"))
    Studies(api).ended()
    api.request("GET", "/readyz")
    assert column(Studies(api).trials(), "objective") == [1, 2]
    assert len(lines_of(runs)) == 2
    assert api.jobs(name="refused") == []
    service.verify()


def test_a_full_disk_stops_effects_and_loses_nothing(service: Service, tmp_path: Path) -> None:
    acknowledged: list[str] = []

    @contextmanager
    def full_disk() -> Iterator[None]:
        _, most = usual = resource.prlimit(service.pid, resource.RLIMIT_FSIZE)
        # Not a multiple of the page size, so that the last write is torn.
        room = Path(f"{service.store}-wal").stat().st_size + 500_001
        resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (room, most))
        try:
            while try_apply(service, marked(mark := str(len(acknowledged)), padding=20_000)):
                acknowledged.append(mark)
            # What is left could still take a small commit.
            resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (0, most))
            assert list(dict(marks_in(service.api.events()))) == acknowledged
            yield
        finally:
            resource.prlimit(service.pid, resource.RLIMIT_FSIZE, usual)

    sit_out(service, full_disk(), tmp_path)
    service.kill()
    assert list(dict(marks_in(events_of(service.export())))) == acknowledged != []


def test_a_lost_database_stops_effects_and_loses_nothing(
    serve: Callable[..., Service], postgres: Postgres, tmp_path: Path
) -> None:
    service = serve(store=postgres.new_schema())

    @contextmanager
    def lost_database() -> Iterator[None]:
        service.api.apply(marked("last"))
        with postgres.crashed():
            service.api.get("/api/v1/jobs", status=503)
            service.cli("serve", "--listen", "127.0.0.1:0", "--store", service.store, status=1)
            yield

    sit_out(service, lost_database(), tmp_path)
    assert list(dict(marks_in(service.api.events()))) == ["last"]
    assert str(urlsplit(postgres.url).password) not in service.log.read_text()


@isolated
def test_a_database_with_a_full_disk_loses_nothing(tmp_path: Path) -> None:
    disk = tmp_path / "disk"
    disk.mkdir()
    acknowledged: list[str] = []

    @contextmanager
    def full_disk() -> Iterator[None]:
        with (disk / "ballast").open("wb", buffering=0) as ballast, pytest.raises(OSError, match="No space left"):
            while True:
                ballast.write(bytes(1 << 20))
        # Room for a few more writes, so that some are acknowledged at the very edge.
        os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - (1 << 20))
        yield
        (disk / "ballast").unlink()

    def write_until_refused() -> str:
        """Gives the refusal. The padding is random, or it would be compressed away."""
        while True:
            manifest = config_map("large", mark=f"large-{len(acknowledged)}", padding=secrets.token_hex(50_000))
            with direct_session() as session:
                headers = {"Authorization": f"Bearer {service.token}"}
                answer = session.post(f"{service.url}/api/v1/apply", to_yaml(manifest), headers=headers)
            if not answer.ok:
                assert answer.status_code == 503, answer.text
                return str(answer.json()["message"])
            acknowledged.append(manifest["data"]["mark"])

    @contextmanager
    def no_room_for_the_write_ahead_log() -> Iterator[None]:
        with full_disk():
            # Each switch takes a new file, and without one PostgreSQL stops.
            with suppress(subprocess.CalledProcessError):
                while True:
                    sql(server.url, "SELECT pg_logical_emit_message(true, 'filler', ''); SELECT pg_switch_wal()")
            eventually(lambda: not (server.directory / "data/postmaster.pid").exists())
            assert "PANIC" in (server.directory / "log").read_text()
            yield
        server.start()

    with mounted(disk, "-t", "tmpfs", "-o", "size=96m", "disk"):
        # Its log is kept off that disk, to tell why it stopped.
        (disk / "postgres").mkdir()
        (disk / "postgres/log").symlink_to(tmp_path / "postgres.log")
        server = Postgres(disk / "postgres")
        service = Service(tmp_path / "service", store=server.url)
        service.start()
        with closing(service):
            with closing(Load(service)) as load:
                load.await_writes(20)
                with full_disk():
                    assert "No space left on device" in write_until_refused()
                load.await_writes(20)
                sit_out(service, no_room_for_the_write_ahead_log(), tmp_path)
                load.await_writes(20)
            events = service.api.events()
            load.check(events)
            assert [mark for mark, _ in marks_in(events) if mark.startswith("large-")] == acknowledged != []
            service.verify()
