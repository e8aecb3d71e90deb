"""The progress bar of a wait."""

import sys
from typing import cast

from tqdm.auto import tqdm

from .views import STUDY_KINDS, Job, Study

_METRICS_SHOWN = 4


class Bar:
    def __init__(self, name: str, shown: bool | None) -> None:
        """If `shown` is None, it shows in a terminal or a notebook."""
        if shown is None:
            shown = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(
            desc=name,
            total=100,
            disable=not shown,
            bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}",
        )

    def show(self, view: Job | Study) -> None:
        is_study = view["kind"] in STUDY_KINDS
        percentage, notes = _of_study(cast(Study, view)) if is_study else _of_job(cast(Job, view))
        self._bar.n = 100 if view["phase"] == "Succeeded" else percentage
        state = f"{view['reason']}: {view['message']}" if view["stuck"] else view["phase"]
        self._bar.set_postfix_str(", ".join([state, *notes]))

    def close(self) -> None:
        self._bar.close()


def _of_job(job: Job) -> tuple[float, list[str]]:
    progress = job["progress"]
    metrics = progress["metrics"]
    # Settings such as a batch size are among the metrics, and must not crowd out the losses.
    shown = sorted(metrics, key=lambda name: "loss" not in name.lower())[:_METRICS_SHOWN]
    notes = [f"{name}={_short(value)}" for name, value in metrics.items() if name in shown]
    if job["phase"] == "Running" and (remaining := progress["estimatedRemainingSeconds"]):
        notes.insert(0, f"{tqdm.format_interval(remaining)} left")
    return progress["percentage"] or 0, notes


def _short(value: str) -> str:
    try:
        return f"{float(value):.5g}"
    except ValueError:
        return value


def _of_study(study: Study) -> tuple[float, list[str]]:
    counts, planned = study["counts"], study["maxTrials"]
    finished = counts["total"] - counts["pending"] - counts["running"]
    notes = [f"{finished}/{planned or '?'} trials"]
    if study["best"] and (best := study["best"]["objective"]) is not None:
        notes.append(f"best {study['objective']['metric']}={best:.5g}")
    return min(100, 100 * finished / planned) if planned else 0, notes
