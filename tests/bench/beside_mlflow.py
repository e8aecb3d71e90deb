"""Times logging a metric and reading curves for a chart, here and in MLflow's local store.

Run it as `PYTHONPATH=api/python/src "$(scripts/environment mlflow)/python" -m tests.bench.beside_mlflow`.
"""

import argparse
import importlib
import math
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from trainledger import Client, flush, report
from trainledger.views import Job

CHART_POINTS = 1000
READS = 3
PACED_CALLS = 500
LONE_CALLS = 5


def loss(step: int) -> float:
    return 1 / (1 + step / 1000) + math.sin(step) / 100


def time_logging(log: Callable[[int], object], make_durable: Callable[[], object], calls: int) -> dict[str, float]:
    """In microseconds a metric. Between paced calls the thread computes for 1 ms, as in a fast training loop."""
    log(0)
    make_durable()
    start = time.perf_counter()
    for step in range(1, calls + 1):
        log(step)
    returned = time.perf_counter()
    make_durable()
    durable = time.perf_counter()
    paced = []
    for step in range(calls + 1, calls + 1 + PACED_CALLS):
        before = time.perf_counter()
        log(step)
        after = time.perf_counter()
        paced.append(after - before)
        while time.perf_counter() < after + 0.001:
            pass
    make_durable()
    lone = []
    for step in range(calls + 1 + PACED_CALLS, calls + 1 + PACED_CALLS + LONE_CALLS):
        before = time.perf_counter()
        log(step)
        make_durable()
        lone.append(time.perf_counter() - before)
    return {
        "call": 1e6 * (returned - start) / calls,
        "durable": 1e6 * (durable - start) / calls,
        "paced": 1e6 * statistics.median(paced),
        "lone": 1e6 * statistics.median(lone),
    }


def check(what: str, found: int, least: int) -> None:
    if found < least:
        raise SystemExit(f"{what}: {found} points, and there should be {least}")


def log_here(client: Client, calls: int) -> dict[str, float]:
    job = client.wait(client.train(lambda: time_logging(lambda step: report(loss=loss(step), step=step), flush, calls)))
    check("trainledger's log", len(client.curves(job)["loss"]), calls + PACED_CALLS)
    return {name: float(value) for name, value in job["progress"]["metrics"].items()}


def log_in_mlflow(mlflow: Any, calls: int, *, synchronous: bool) -> dict[str, float]:
    pending: list[Any] = []

    def log(step: int) -> None:
        pending.append(mlflow.log_metric("loss", loss(step), step=step, synchronous=synchronous))

    def make_durable() -> None:
        while pending:
            if operation := pending.pop():
                operation.wait()

    with mlflow.start_run() as run:
        times = time_logging(log, make_durable, calls)
    check("MLflow's log", len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "loss")), calls + PACED_CALLS)
    return times


def fill_here(client: Client, runs: int, points: int) -> list[Job]:
    def train() -> None:
        for step in range(points):
            report(loss=loss(step), step=step)

    jobs = [client.wait(client.train(train), progress=False) for _ in range(runs)]
    check("trainledger's run", min(job["progress"]["samples"] for job in jobs), points)
    return jobs


def fill_mlflow(mlflow: Any, database: Path, runs: int, points: int) -> list[str]:
    """By SQL, with the rows that log_metric() writes, since filling is not what is timed."""
    ids = [mlflow.MlflowClient().create_run("0").info.run_id for _ in range(runs)]
    start = int(time.time() * 1000)
    with closing(sqlite3.connect(database)) as connection:
        for number, run in enumerate(ids):
            with connection:
                connection.executemany(
                    "INSERT INTO metrics(key, value, timestamp, step, is_nan, run_uuid) VALUES('loss', ?, ?, ?, 0, ?)",
                    ((loss(step), start + number * points + step, step, run) for step in range(points)),
                )
    return ids


def time_reading(who: str, read: Callable[[], int], least: int) -> list[float]:
    """In milliseconds."""
    times = []
    for _ in range(READS):
        start = time.perf_counter()
        check(f"{who}'s chart", read(), least)
        times.append(1000 * (time.perf_counter() - start))
    return times


def row(title: str, unit: str, ours: float, theirs: Sequence[float]) -> None:
    cells = " | ".join(f"{value:,.0f} {unit} ({value / ours:,.1f} times)" for value in theirs)
    print(f"| {title} | {ours:,.1f} {unit} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--points", type=int, default=100_000)
    flags = parser.parse_args()
    os.environ.setdefault("TRAINLEDGER_BIN", str(Path(__file__).parents[2] / "build/bin/trainledger"))
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    mlflow = importlib.import_module("mlflow")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        database = Path(folder, "mlflow.db")
        mlflow.set_tracking_uri(f"sqlite:///{database}")
        with Client(store=Path(folder, "ledger.db")) as client:
            print(f"| Logging | trainledger | MLflow {mlflow.__version__} | With synchronous=False |")
            ours = log_here(client, flags.calls)
            theirs = [log_in_mlflow(mlflow, flags.calls, synchronous=choice) for choice in (True, False)]
            for name, title in {
                "call": f"A call, of {flags.calls:,} in a row",
                "paced": "A call after 1 ms of computing",
                "durable": f"A metric, until all {flags.calls:,} are durable",
                "lone": "A lone metric, until it is durable",
            }.items():
                row(title, "µs", ours[name], [times[name] for times in theirs])

            jobs = fill_here(client, flags.runs, flags.points)
            ids = fill_mlflow(mlflow, database, flags.runs, flags.points)
            store = mlflow.MlflowClient()._tracking_client.store
            least = flags.runs * min(flags.points, CHART_POINTS) // 4
            here = time_reading(
                "trainledger",
                lambda: sum(len(client.curves(job, "loss", points=CHART_POINTS)["loss"]) for job in jobs),
                least,
            )
            # What MLflow's own page asks its server for, here with no server in between.
            there = time_reading(
                "MLflow",
                lambda: len(store.get_metric_history_bulk_interval(ids, "loss", CHART_POINTS, None, None)),
                least,
            )
            print(f"| {flags.runs} curves of {flags.points:,} points | trainledger | MLflow |")
            row("The first read", "ms", here[0], [there[0]])
            row("The best later read", "ms", min(here[1:]), [min(there[1:])])


if __name__ == "__main__":
    main()
