"""The stores in tests/fixtures, and how the next one is made: see the README there."""

import gzip
import json
import sqlite3
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

from .client import Client, View
from .history import at_rest, run_jobs, run_study, usage
from .legacy import pytorch_job
from .manifests import job
from .processes import ROOT, eventually
from .service import Service
from .stores import dump, postgres_server, sql
from .studies import Studies

FIXTURES = ROOT / "tests/fixtures"
# No machine has this origin, so a fixture behaves alike wherever it is opened.
ORIGIN = "machine fixture"


def set_origin(store: Path, origin: str) -> None:
    body = json.dumps({"origin": origin}, separators=(",", ":"))
    with closing(sqlite3.connect(store)) as database:
        first = "SELECT position, time, 'store', type, version, actor FROM events WHERE position = 1"
        checksum = zlib.crc32("".join(f"{value}\n" for value in (*database.execute(first).fetchone(), body)).encode())
        database.execute("UPDATE events SET body = ?, checksum = ? WHERE position = 1", (body, checksum))
        database.execute("UPDATE resources SET object = ? WHERE key = 'Store//'", (body,))
        database.commit()
        database.execute("VACUUM")


def _pick(view: View | None, fields: str) -> View | None:
    return view and {field: view[field] for field in fields.split()}


def job_facts(api: Client) -> Any:
    """Here and below, only what no release may change: no wording, and no field that came later."""
    return [
        {
            "job": _pick(view, "name uid labels phase reason deleted createdAt startedAt finishedAt position"),
            "failure": _pick(view["failure"], "exitCode lastOutput"),
            "pods": [_pick(pod, "name phase") for pod in view["pods"]],
            "timeline": api.timeline(view["name"]),
            "loss": [_pick(point, "step value") for point in api.curve(view["name"], "loss")],
        }
        for view in api.jobs()
    ]


def study_facts(api: Client) -> Any:
    return [
        {
            "study": _pick(view, "name uid phase reason deleted"),
            "trials": [_pick(trial, "name phase parameters objective") for trial in Studies(api).trials(view["name"])],
        }
        for view in Studies(api).listed()
    ]


def usage_facts(api: Client) -> Any:
    return {row["key"]["job"]: row["cpu"]["total"] for row in usage(api)["items"]}


FACTS = {"jobs": job_facts, "studies": study_facts, "usage": usage_facts}


def save(service: Service, facts: View, directory: Path) -> None:
    set_origin(Path(service.store), ORIGIN)
    directory.mkdir()
    (directory / "expected.json").write_text(json.dumps(facts, indent=1) + "\n")
    (directory / "ledger.db.gz").write_bytes(gzip.compress(Path(service.store).read_bytes(), mtime=0))
    (directory / "log.jsonl").write_text(service.export())


def record(directory: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, postgres_server() as postgres:
        service = Service(Path(scratch), "--retain-for", "1s", "--cpus", 8)
        service.start()
        try:
            api = service.api
            run_jobs(api)
            run_study(api)
            api.run(pytorch_job("echo step=1 loss=0.75", name="legacy"))
            api.run(job("long", "seq 3000 | sed 's/.*/step=& accuracy=0.&/'"))
            api.run(job("erased", "echo private; exit 1"), phase="Failed")
            api.request("DELETE", api.path("erased", "/logs"))
            eventually(lambda: not api.jobs(name="gone"))
            at_rest(api)
            facts = {name: read(api) for name, read in FACTS.items()}
        finally:
            service.stop()
        save(service, facts, directory)
        sql(postgres.url, "CREATE SCHEMA fixture")
        url = postgres.url_of("fixture")
        service.cli("restore", service.store, "--store", url)
        (directory / f"postgres-{sql(url, 'SELECT version FROM trainledger_format')}.sql").write_text(dump(url))


if __name__ == "__main__":
    record(FIXTURES / sys.argv[1])
