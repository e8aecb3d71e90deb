"""A pytest plugin: a PostgreSQL server, and empty stores of both kinds."""

import itertools
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from .processes import ROOT

Store = Path | str
NewStore = Callable[[str], Store]

KINDS = ("sqlite", "postgres")
_numbers = itertools.count(1)


class Postgres:
    def __init__(self, directory: Path, *options: str) -> None:
        self.directory = directory
        self.url = self._run("start", *options)

    def new_schema(self) -> str:
        """Its URL. A database would be hundreds of files more for each crash recovery to sync."""
        name = f"store_{next(_numbers)}"
        sql(self.url, f"CREATE SCHEMA {name}")
        return self.url_of(name)

    def url_of(self, schema: str) -> str:
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def start(self) -> None:
        """Does nothing to one that runs."""
        self._run("start")

    def stop(self) -> None:
        """Without a checkpoint, so that the next start is a crash recovery."""
        self._run("stop", "immediate")

    @contextmanager
    def crashed(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def standby(self) -> Iterator["Postgres"]:
        """A server that streams this one's changes, and answers reads."""
        with tempfile.TemporaryDirectory(prefix="trainledger-standby-") as name:
            directory, owner = Path(name), self.directory.stat()
            copy = ["pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname", self.url]
            subprocess.run([*copy, "--pgdata", directory / "data"], check=True)
            shutil.copy(self.directory / "password", directory)
            subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", directory], check=True)
            server = Postgres(directory)
            try:
                yield server
            finally:
                server.stop()

    def _run(self, verb: str, *options: str) -> str:
        command = [str(ROOT / "tests/postgres-server"), verb, str(self.directory), *options]
        return subprocess.check_output(command, text=True).strip()


@contextmanager
def postgres_server(*options: str) -> Iterator[Postgres]:
    # Not under pytest's directory, which the postgres user cannot enter.
    with tempfile.TemporaryDirectory(prefix="trainledger-postgres-") as directory:
        server = Postgres(Path(directory), *options)
        try:
            yield server
        finally:
            server.stop()


def sql(store: Store, script: str) -> str:
    """From PostgreSQL, gives the rows."""
    if isinstance(store, Path):
        with closing(sqlite3.connect(store, timeout=60)) as database:
            database.executescript(script)
        return ""
    command = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", store]
    return subprocess.check_output(command, input=script, text=True).strip()


def dump(url: str) -> str:
    """The schema's tables, without comments and psql's own commands, which differ from run to run."""
    command = ["pg_dump", "--no-owner", "--inserts", "--schema", sql(url, "SELECT current_schema()"), url]
    lines = subprocess.check_output(command, text=True).split("\n")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\")))


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with postgres_server() as server:
        yield server


@pytest.fixture
def new_store(postgres: Postgres, tmp_path: Path) -> NewStore:
    """Takes one of KINDS."""
    return lambda kind: postgres.new_schema() if kind == "postgres" else tmp_path / f"store-{next(_numbers)}.db"


@pytest.fixture(params=KINDS)
def either_store(request: pytest.FixtureRequest, new_store: NewStore) -> Store:
    return new_store(request.param)
