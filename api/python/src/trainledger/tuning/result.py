"""A study that tune() made, and what came of it."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from ..client import Client, Target, job_of
from ..errors import Conflict, Gone, NotFound, StudyFailed, TrainledgerError
from ..llm.layout import SAVED, adapter_directory, trial_directory
from ..views import Artifact, Identity, Study, Trial
from .labels import value_of
from .plan import companion_name

_SAVING_SECONDS = 60


class NoResult(TrainledgerError):
    """The study has no best trial, or the trial no adapter."""


class StudyFailedWithoutResult(StudyFailed, NoResult):
    """Can be caught as either."""


class Tuning:
    """`Tuning(name)` gives an earlier study. `study` is as of the last wait or refresh."""

    def __init__(self, study: Target, client: Client | None = None) -> None:
        self.client = client or Client()
        self.study: Study = self.client.study(study)
        self.name = self.study["name"]

    def __repr__(self) -> str:
        caveat = f"; {self.best_caveat}" if self.best_caveat else ""
        return f"<Tuning {self.name}: {self.study['phase']}, {self.study['counts']['total']} trials{caveat}>"

    def refresh(self) -> Self:
        self.study = self.client.study(self.study)
        return self

    def wait(self, *, timeout: float | None = None, progress: bool | None = None) -> Self:
        """Raises StudyFailed, which says why the first trial failed. With no best trial, it is a NoResult too."""
        self.study = self.client.wait(self.study, timeout=timeout, progress=progress, check=False)
        if self.study["phase"] == "Failed":
            error = (StudyFailed if self.study["best"] else StudyFailedWithoutResult)(self.study)
            if failure := self._first_failure():
                error.add_note(failure)
            raise error
        if self.study["best"] is None:
            raise self._no_best()
        if self.best_caveat:
            logging.getLogger("trainledger").warning("trainledger: study %s: %s", self.name, self.best_caveat)
        return self

    def trials(self) -> list[Trial]:
        return self.client.trials(self.study)

    @property
    def best(self) -> Trial:
        if (best := self.study["best"]) is None:
            raise self._no_best()
        return best

    @property
    def best_caveat(self) -> str | None:
        """Says so if the best trial was pruned, was stopped or diverged, which means that no other gave a result."""
        return self.study.get("bestCaveat")

    @property
    def best_parameters(self) -> dict[str, Any]:
        return self.parameters(self.best)

    def parameters(self, trial: Trial) -> dict[str, Any]:
        """The trial's parameters as values instead of text."""
        floats = {item["name"] for item in self.study["parameters"] if item["type"] == "double"}
        return {name: float(text) if name in floats else value_of(text) for name, text in trial["parameters"].items()}

    def extend(self, trials: int) -> Self:
        """Adds that many trials, and does not wait for them."""
        self.study = self.client.extend(self.study, trials)
        return self

    def artifacts(self, trial: Trial | None = None) -> list[Artifact]:
        """The files that the best trial saved, or another; on a cluster, their addresses."""
        return self.client.artifacts(self._saved(trial or self.best))

    def download(
        self, path: str | os.PathLike[str] = "", to: str | os.PathLike[str] = ".", *, trial: Trial | None = None
    ) -> Path:
        """Copies what the best trial saved, or another, as Client.download() does."""
        return self.client.download(self._saved(trial or self.best), path, to)

    def adapter(self, trial: Trial | None = None, *, volume: str | os.PathLike[str] | None = None) -> Path:
        """The folder of the best trial's adapter, or of another's. On a cluster, say where its volume is mounted."""
        trial = trial or self.best
        name = trial["name"]
        self._let_save(trial)
        if volume is not None:
            path = adapter_directory(trial_directory(Path(volume) / self.name, name))
        elif not self.client.is_local:
            inside = adapter_directory(trial_directory(Path(self.name), name))
            raise NoResult(f"the adapter is {inside} on the study's volume; mount that, and give its path as volume=")
        else:
            try:
                output = self.client.logs(name, rank=0, tail=200)
            except Gone as error:
                raise NoResult(f"the output that names the adapter of trial {name} is gone: {error}") from None
            lines = [line for line in output.splitlines() if SAVED in line]
            if not lines:
                raise NoResult(f"trial {name} has saved no adapter")
            path = Path(lines[-1].partition(SAVED)[2])
        if not path.is_dir():
            raise NoResult(f"there is no adapter in {path}")
        return path

    def load_best(self, *, volume: str | os.PathLike[str] | None = None, **options: Any) -> tuple[Any, Any]:
        """The model with the best trial's adapter, and its tokenizer. `options` go to `from_pretrained`."""
        path = self.adapter(volume=volume)
        from ..llm.adapter import load_adapter

        fetched = path.parents[2] / "model"
        return load_adapter(path, fetched if fetched.is_dir() else None, **options)

    def delete(self) -> None:
        """Deletes the study and the Secret, ConfigMap and volume made for it, adapters included. Its history stays."""
        self.client.delete(self.study)
        name, namespace = companion_name(self.name), self.study["namespace"]
        for kind in ("Secret", "ConfigMap", "PersistentVolumeClaim"):
            with suppress(NotFound):
                self._delete_once_unused({"kind": kind, "namespace": namespace, "name": name, "uid": ""})

    def _delete_once_unused(self, companion: Identity) -> None:
        """A local claim cannot be deleted until the trials that were cut short have ended."""
        deadline = time.monotonic() + _SAVING_SECONDS
        while time.monotonic() < deadline:
            with suppress(Conflict):
                return self.client.delete(companion)
            time.sleep(0.2)
        self.client.delete(companion)

    def _saved(self, trial: Trial) -> Identity:
        self._let_save(trial)
        return job_of(self.study, trial)

    def _let_save(self, trial: Trial) -> None:
        """A trial that is cut short has its phase before its pods have saved their files and ended."""
        if not trial["job"] or not (trial["phase"] in ("Pruned", "Killed") or trial["diverged"]):
            return
        name = trial["name"]
        deadline = time.monotonic() + _SAVING_SECONDS
        while time.monotonic() < deadline and not all(pod["finishedAt"] for pod in self.client.job(name)["pods"]):
            time.sleep(0.2)

    def _no_best(self) -> NoResult:
        return NoResult(f"no trial of study {self.name} has an objective. {self._first_failure()}".strip())

    def _first_failure(self) -> str:
        for trial in self.client.trials(self.study, phase="Failed"):
            failure = self.client.job(trial["name"])["failure"] if trial["job"] else None
            output = (failure or {}).get("lastOutput")
            told = f"Trial {trial['name']} failed ({trial['reason']}): {trial['message']}"
            return told + (f"\nIts last output:\n{output.rstrip()}" if output else "")
        return ""
