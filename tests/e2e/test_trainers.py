"""Real frameworks, with no change for trainledger: their curves, their event files and their exceptions."""

import csv
import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pytest
from support.client import Client
from support.manifests import env, job, program, replicated_job, runtime, until_exists, with_job
from support.processes import PATIENCE, ROOT, Cli, eventually, read_until, tools
from support.service import Service

EVENT_FILES = "node-0-0/tensorboard"
(TENSORFLOW_FILE,) = (ROOT / "tests/fixtures/tensorboard").glob("events.*")

# What write_scalars.py writes at steps 1 to 5, as the shortest texts of 32-bit floats. The loss depends on its SCALE.
LOSSES = {1: ["1", "0.5", "0.33333334", "0.25", "0.2"], 2: ["2", "1", "0.6666667", "0.5", "0.4"]}
ACCURACIES = ["0.1", "0.2", "0.3", "0.4", "0.5"]

Points = list[tuple[int, str]]


def python(name: str, *arguments: object, environment: str = "trainers") -> list[str]:
    """The command for one of tests/e2e/programs, with the Python of a tool environment."""
    return [str(tools(environment) / "python"), *program(name, *arguments)[1:]]


def rounded(values: Iterable[float], digits: str) -> list[float]:
    return [float(format(value, digits)) for value in values]


def without_repeats(values: Iterable[float]) -> list[float]:
    """A bar's value that is redrawn unchanged counts once."""
    return [value for value, _ in groupby(values)]


@dataclass
class Training:
    """A job that has ended."""

    api: Client
    name: str
    directory: Path

    def recorded(self, file: str = "recorded.json") -> Any:
        return json.loads((self.directory / file).read_text())

    def csv_column(self, metric: str) -> dict[int, float]:
        with (self.directory / "csv/metrics.csv").open() as file:
            return {int(row["step"]): float(row[metric]) for row in csv.DictReader(file) if row[metric]}

    def values(self, metric: str, source: str = "node-0-0") -> list[float]:
        return [float(point["value"]) for point in self.api.curve(self.name, metric, source)]

    def steps(self, metric: str, source: str = "node-0-0") -> list[int | None]:
        return [point.get("step") for point in self.api.curve(self.name, metric, source)]

    def drawn(self) -> set[str]:
        """The names of the curves in its output, apart from those of progress."""
        all_series = self.api.get(self.api.path(self.name, "/metrics"))["series"]
        names = {series["name"] for series in all_series if series["source"] != EVENT_FILES and series["points"][1:]}
        return names - {"progressPercentage", "epoch"}


@pytest.fixture(scope="module")
def trainings(shared_service: Service, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Training]]:
    """Starts them all at once, since each spends most of its time on imports."""
    api = Client(shared_service, "trainers")
    interpreter, script = python("train_with_tqdm.py")
    jobs: dict[str, dict[str, Any]] = {
        "transformers": {"command": python("train_transformers.py", environment="llm")},
        "lightning-tqdm": {"command": python("train_lightning.py", "tqdm")},
        "lightning-default": {"command": python("train_lightning.py", "default")},
        "keras": {"command": python("train_keras.py")},
        "xgboost": {"command": python("train_xgboost.py")},
        # This module is torchrun, whose script belongs to an environment without tqdm.
        "tqdm": {
            "command": [interpreter, "-m", "torch.distributed.run", script],
            "runtime": "torch-distributed",
            "numProcPerNode": 2,
        },
    }
    started = {}
    for name, options in jobs.items():
        directory = tmp_path_factory.mktemp(name)
        variables = env(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", KERAS_BACKEND="torch", KERAS_HOME=str(directory))
        api.apply(job(name, workingDir=str(directory), env=variables, **options))
        started[name] = Training(api, name, directory)
    yield started
    api.delete_all()


def finished(trainings: dict[str, Training], name: str) -> Training:
    trainings[name].api.ended(name)
    return trainings[name]


def test_xgboost(trainings: dict[str, Training]) -> None:
    training = finished(trainings, "xgboost")
    recorded = {
        f"{data}-{metric}": values
        for data, metrics in training.recorded().items()
        for metric, values in metrics.items()
    }
    assert training.drawn() == set(recorded)
    for metric, values in recorded.items():
        assert training.values(metric) == rounded(values, ".5f"), metric
        assert training.steps(metric) == list(range(20)), metric


def test_keras(trainings: dict[str, Training]) -> None:
    training = finished(trainings, "keras")
    history = {metric: rounded(values, ".4f") for metric, values in training.recorded().items()}
    assert training.drawn() == set(history) == {"loss", "accuracy", "val_loss", "val_accuracy"}
    epochs = training.api.logs("keras").split("Epoch ")[1:]
    for metric in ("loss", "accuracy"):
        assert training.values(f"val_{metric}") == history[f"val_{metric}"]
        # History has the end of each epoch. The bar also shows the mean so far, as often as the clock lets it.
        shown = {
            32 * epoch + int(batch): float(value)
            for epoch, output in enumerate(epochs)
            for batch, value in re.findall(rf"(\d+)/32.*? - {metric}: ([\d.]+)", output)
        }
        assert list(zip(training.steps(metric), training.values(metric), strict=True)) == list(shown.items())
        assert [shown[32 * epoch] for epoch in range(1, 6)] == history[metric]


def test_lightning_with_tqdm(trainings: dict[str, Training]) -> None:
    training = finished(trainings, "lightning-tqdm")
    assert training.drawn() == {"train_loss", "val_loss"}
    for metric, count in (("train_loss", 24), ("val_loss", 3)):
        recorded = training.csv_column(metric)
        assert len(recorded) == count
        assert training.values(metric) == without_repeats(rounded(recorded.values(), ".3g")), metric


def test_lightning_with_rich_has_its_curves_from_the_event_file(trainings: dict[str, Training]) -> None:
    """Rich is the default bar where it is installed. Without a terminal it prints only its last frame."""
    training = finished(trainings, "lightning-default")
    assert training.drawn() == set()
    for metric, count in (("train_loss", 24), ("val_loss", 3)):
        recorded = training.csv_column(metric)
        assert len(recorded) == count
        assert training.steps(metric, EVENT_FILES) == list(recorded)
        assert training.values(metric, EVENT_FILES) == pytest.approx(list(recorded.values()), rel=2**-24)


def test_tqdm_in_two_processes_of_torchrun(trainings: dict[str, Training]) -> None:
    training = finished(trainings, "tqdm")
    assert training.drawn() == {"loss"}
    for rank in (0, 1):
        recorded = training.recorded(f"recorded-{rank}.json")
        assert len(recorded) == 30
        assert training.values("loss", f"node-0-{rank}") == without_repeats(rounded(recorded, ".3g")), rank


def test_transformers(trainings: dict[str, Training]) -> None:
    training = finished(trainings, "transformers")
    history = training.recorded()
    counts = {"loss": 12, "grad_norm": 12, "learning_rate": 12, "eval_loss": 3, "eval_accuracy": 3}
    assert set(counts) <= training.drawn() <= {name for entry in history for name in entry}
    for metric, count in counts.items():
        recorded = {entry["step"]: entry[metric] for entry in history if metric in entry}
        assert len(recorded) == count
        assert training.values(metric) == rounded(recorded.values(), ".4g"), metric
        assert training.steps(metric) == list(recorded), metric


def written(scale: int, steps: int = 5) -> dict[str, Points]:
    return {
        "loss": list(enumerate(LOSSES[scale][:steps], 1)),
        "eval/accuracy": list(enumerate(ACCURACIES[:steps], 1)),
    }


def event_curves(api: Client, name: str) -> dict[str, Points]:
    return {
        series["name"]: [(point["step"], point["value"]) for point in series["points"]]
        for series in api.get(api.path(name, "/metrics"))["series"]
        if series["source"] == EVENT_FILES
    }


def wait_for_three_steps(api: Client, name: str, scale: int) -> None:
    seen = eventually(lambda: event_curves(api, name), lambda curves: sum(map(len, curves.values())) >= 6)
    assert seen == written(scale, steps=3)


@pytest.mark.parametrize("library", ["torch", "tensorboardx"])
def test_an_event_file_is_followed_while_the_job_runs(api: Client, library: str, tmp_path: Path) -> None:
    api.apply(job("train", python("write_scalars.py", library, "runs/first", 1, tmp_path / "gate")))
    wait_for_three_steps(api, "train", 1)
    (tmp_path / "gate").touch()
    assert api.ended("train")["progress"]["step"] == 5
    assert event_curves(api, "train") == written(1)


@pytest.mark.parametrize("kind", ["emptyDir", "persistentVolumeClaim", "hostPath"])
def test_an_event_file_is_found_on_a_volume(api: Client, kind: str, tmp_path: Path) -> None:
    source = {"emptyDir": {}, "persistentVolumeClaim": {"claimName": "logs"}, "hostPath": {"path": str(tmp_path)}}
    node = replicated_job(
        command=python("write_scalars.py", "tensorboardx", "/mnt/logs/first", 1),
        volumeMounts=[{"name": "logs", "mountPath": "/mnt/logs"}],
        pod={"volumes": [{"name": "logs", kind: source[kind]}]},
    )
    api.run(*with_job(runtime(node)))
    assert event_curves(api, "train") == written(1)


@pytest.mark.parametrize("library", ["torch", "tensorboardx"])
def test_jobs_that_share_a_directory_get_only_their_own_event_files(api: Client, library: str, tmp_path: Path) -> None:
    def writer(name: str, scale: int, *gate: Path) -> list[str]:
        # tensorboardX names a file by the host and the second alone, so two writers in one directory would collide.
        return python("write_scalars.py", library, "runs" if library == "torch" else f"runs/{name}", scale, *gate)

    shared, gate = str(tmp_path), tmp_path / "gate"
    shutil.copy(TENSORFLOW_FILE, tmp_path)
    api.run(job("earlier", writer("earlier", 2), workingDir=shared))
    api.apply(
        job("one", writer("one", 1, gate), workingDir=shared),
        job("two", writer("two", 2, gate), workingDir=shared),
        job("idle", until_exists(gate), workingDir=shared),
    )
    wait_for_three_steps(api, "one", 1)
    wait_for_three_steps(api, "two", 2)
    gate.touch()
    for name, expected in {"one": written(1), "two": written(2), "idle": {}, "earlier": written(2)}.items():
        api.ended(name)
        assert event_curves(api, name) == expected, name


def test_a_restart_of_the_service_leaves_no_gap_or_repeat_in_an_event_file(service: Service, tmp_path: Path) -> None:
    service.api.apply(job("train", python("write_scalars.py", "torch", "runs", 1, tmp_path / "gate")))
    wait_for_three_steps(service.api, "train", 1)
    service.stop()
    (tmp_path / "gate").touch()
    service.start()
    service.api.ended("train")
    assert event_curves(service.api, "train") == written(1)


def test_an_event_file_of_tensorflow_is_parsed(cli: Cli) -> None:
    parsed = json.loads(cli("parse", TENSORFLOW_FILE, "-o", "json").stdout)
    curves = {
        curve["name"]: [(point["step"], point["value"]) for point in curve["points"]] for curve in parsed["curves"]
    }
    assert curves == written(1)
    assert parsed["step"] == 5


def test_the_sidecar_prints_what_this_host_writes_until_it_is_stopped(cli: Cli, tmp_path: Path) -> None:
    logs, gate = tmp_path / "logs", tmp_path / "gate"
    subprocess.run(python("write_scalars.py", "tensorboardx", logs / "earlier", 2), check=True)
    began = time.time()
    with (
        cli.start("tensorboard", logs) as sidecar,
        subprocess.Popen(python("write_scalars.py", "torch", logs / "now", 1, gate)) as writer,
    ):
        try:
            assert sidecar.stdout
            output = read_until(sidecar.stdout.fileno(), '"step":3')
            shutil.copy(TENSORFLOW_FILE, logs / f"events.out.tfevents.{time.time():.0f}.another-pod.1.0.v2")
            gate.touch()
            assert writer.wait(PATIENCE) == 0
            sidecar.terminate()
            rest, errors = sidecar.communicate(timeout=PATIENCE)
        finally:
            writer.kill()
            sidecar.kill()
    assert sidecar.returncode == 0, errors

    curves: dict[str, Points] = {}
    for line in (output + rest).splitlines():
        sample = json.loads(line, parse_float=str, parse_int=str)
        step = int(sample.pop("step"))
        assert began <= float(sample.pop("timestamp")) <= time.time()
        for name, value in sample.items():
            curves.setdefault(name, []).append((step, value))
    assert curves == written(1)


@pytest.mark.parametrize("rank", [0, 1])
def test_an_exception_in_one_jax_process_ends_the_job(api: Client, rank: int) -> None:
    """Left alone, JAX would wait five minutes for the other process, which is longer than a test waits."""
    command = python("raise_in_jax.py", rank, environment="jax")
    view = api.run(job("broken", command, runtime="jax-distributed", numNodes=2), phase="Failed")

    line = Path(command[1]).read_text().splitlines().index('        raise ValueError("boom")') + 1
    assert re.search(rf"ValueError: boom \((\S*/)?raise_in_jax\.py:{line}\)", view["message"]), view["message"]
    assert (view["failure"]["rank"], view["failure"]["class"], view["culprit"]["rank"]) == (rank, "code", rank)
