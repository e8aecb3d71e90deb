"""Stores that must not be written to."""

import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.isolation import isolated, mounted
from support.manifests import job, write
from support.processes import Cli, environment
from support.service import Service


@pytest.fixture(scope="module")
def sound_store(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    directory = tmp_path_factory.mktemp("sound")
    manifest = write(directory / "job.yaml", job("train", "yes loss=0.25 | head -n 3000"))
    Cli(environment(directory))("run", "-f", manifest, "--store", directory / "ledger.db")
    return (directory / "ledger.db").read_bytes()


@pytest.fixture
def store(sound_store: bytes, tmp_path: Path) -> Path:
    path = tmp_path / "ledger.db"
    path.write_bytes(sound_store)
    return path


def execute(statement: str) -> Callable[[Path], None]:
    def change(store: Path) -> None:
        with closing(sqlite3.connect(store)) as database:
            database.executescript(statement)

    return change


def rewrite(change: Callable[[bytes], bytes]) -> Callable[[Path], object]:
    return lambda store: store.write_bytes(change(store.read_bytes()))


def test_the_store_file_alone_is_whole_after_a_clean_exit(cli: Cli, store: Path) -> None:
    assert cli("verify", "--store", store).stdout.endswith(" events, 1 jobs\n")


def test_a_second_writer_is_refused(service: Service, cli: Cli, tmp_path: Path) -> None:
    files = [service.store, Path(f"{service.store}-wal")]
    before = [file.read_bytes() for file in files]
    link = tmp_path / "link.db"
    link.symlink_to(service.store)
    manifest = write(tmp_path / "job.yaml", job("intruder", "true"))
    for path in (service.store, link):
        for command in (["serve", "--listen", "127.0.0.1:0"], ["run", "-f", manifest]):
            assert "in use by another" in cli(*command, "--store", path, status=1).stderr
    assert [file.read_bytes() for file in files] == before

    service.api.run(job("train", "true"))
    assert [view["name"] for view in service.api.jobs()] == ["train"]


@pytest.mark.parametrize(
    ("spoil", "status", "complaint"),
    [
        pytest.param(execute("PRAGMA user_version = 999"), 1, "newer release", id="newer format"),
        pytest.param(execute("PRAGMA application_id = 1"), 2, "not a trainledger store", id="another database"),
        pytest.param(rewrite(lambda data: data.replace(b'"origin"', b'"origiN"')), 1, "checksum", id="changed byte"),
        pytest.param(execute("UPDATE frames SET events = substr(events, 1, 99)"), 1, "checksum", id="cut frame"),
        pytest.param(execute("DELETE FROM events WHERE position = 2"), 1, "position 2 is missing", id="hole"),
        pytest.param(execute("DELETE FROM frames; DELETE FROM frame_blocks"), 1, "should end at", id="lost tail"),
        pytest.param(execute("DROP TABLE events"), 1, "damaged", id="lost table"),
        pytest.param(rewrite(lambda data: data[: len(data) // 2]), 1, "damaged", id="cut in half"),
        pytest.param(rewrite(lambda data: data[:4096] + b"\xaa" * 8192 + data[12288:]), 1, "damaged", id="bad pages"),
        pytest.param(rewrite(lambda data: b"my notes\n" * 200), 1, "not a database", id="text"),
    ],
)
def test_a_bad_store_is_refused_and_left_alone(
    cli: Cli, store: Path, spoil: Callable[[Path], object], status: int, complaint: str
) -> None:
    spoil(store)
    before = store.read_bytes()
    for command in (["verify"], ["serve", "--listen", "127.0.0.1:0"]):
        done = cli(*command, "--store", store, status=status)
        assert str(store) in done.stderr
        assert complaint in done.stderr
        assert store.read_bytes() == before


def test_a_newer_release_that_crashed_keeps_its_write_ahead_log(cli: Cli, store: Path) -> None:
    crashed = store.with_name("crashed.db")
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 999")
        files = {Path(f"{crashed}{suffix}"): Path(f"{store}{suffix}").read_bytes() for suffix in ("", "-wal")}
    for file, content in files.items():
        file.write_bytes(content)
    assert "newer release" in cli("serve", "--listen", "127.0.0.1:0", "--store", crashed, status=1).stderr
    assert {file: file.read_bytes() for file in files} == files


@pytest.mark.parametrize(
    ("statement", "part"),
    [
        ("UPDATE jobs SET phase = 'Failed'", "state"),
        ("DELETE FROM timeline", "timeline"),
        ("DELETE FROM curves WHERE level = 1", "curves"),
        ("UPDATE snapshots SET state = '{}'", "snapshots"),
    ],
)
def test_verify_finds_a_wrong_table_and_the_log_rebuilds_it(cli: Cli, store: Path, statement: str, part: str) -> None:
    execute(statement)(store)
    assert f"the stored {part} differs" in cli("verify", "--store", store, status=1).stderr
    rebuilt = store.with_name("rebuilt.db")
    cli("import", "--store", rebuilt, stdin=cli("export", "--store", store).stdout)
    assert cli("verify", "--store", rebuilt).stdout.startswith("ok: ")


@pytest.mark.parametrize("command", ["verify", "export"])
def test_reading_makes_no_store(cli: Cli, tmp_path: Path, command: str) -> None:
    assert "no store" in cli(command, "--store", tmp_path / "typo.db", status=2).stderr
    assert not list(tmp_path.glob("typo.db*"))


def test_a_store_of_another_origin_is_read_only(
    service: Service, serve: Callable[..., Service], cli: Cli, tmp_path: Path
) -> None:
    trace = tmp_path / "ran"
    service.api.run(job("train", f"touch {trace}"))
    trace.unlink()
    events = [json.loads(line) for line in service.export().splitlines()]
    events[0]["body"]["origin"] = "cluster elsewhere"
    # Cut where the job is about to start, which its own machine would go on with.
    del events[[event["type"] for event in events].index("job.pinned") + 1 :]
    cli("import", "--store", tmp_path / "foreign.db", stdin="\n".join(map(json.dumps, events)))

    foreign = serve(store=tmp_path / "foreign.db")
    api = foreign.api
    assert api.job("train")["phase"] == "Pending"
    assert "cluster elsewhere" in api.apply(job("other", "true"), status=403)["message"]
    api.request("POST", api.path("train", "/suspend"), status=403)
    api.request("POST", api.report_path("train"), json={}, status=403)
    assert "read-only" in api.cli("delete", "train", status=1).stderr
    foreign.stop()
    assert [json.loads(line) for line in foreign.export().splitlines()] == events
    assert not trace.exists()


@isolated
def test_under_a_new_machine_id_a_store_is_writable_if_its_directory_came_along(
    serve: Callable[..., Service], cli: Cli, tmp_path: Path
) -> None:
    machine_id = tmp_path / "machine-id"
    machine_id.write_text("1" * 32)
    with mounted(Path("/etc/machine-id"), "--bind", machine_id):
        service = serve()
        service.api.run(job("first", "true"))
        service.stop()
        alone = shutil.copy(service.store, tmp_path / "alone.db")

        machine_id.write_text("2" * 32)
        service.start()
        service.api.run(job("second", "true"))
        service.stop()
        # As an earlier release left it.
        Path(f"{service.store}.d/origin").unlink()
        machine_id.write_text("3" * 32)
        service.start()
        service.api.run(job("third", "true"))
        service.verify()

        foreign = serve(store=alone)
        for _ in ("at first", "with the directory that it has made since"):
            assert "read-only" in foreign.api.apply(job("refused", "true"), status=403)["message"]
            foreign.restart()
        cli("restore", alone, "--store", tmp_path / "restored.db")
        restored = serve(store=tmp_path / "restored.db")
        restored.api.run(job("later", "true"))
        assert [view["name"] for view in restored.api.jobs()] == ["first", "later"]
        restored.verify()
