"""Trials as a pandas DataFrame."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .views import Study, Trial

if TYPE_CHECKING:
    import pandas

_TIMES = ["createdAt", "startedAt", "finishedAt"]
_FIELDS = ["number", "name", "phase", "reason", "objective", "diverged", "durationSeconds", *_TIMES]


def trials_frame(study: Study, trials: Sequence[Trial]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("a DataFrame needs pandas, which comes with the extra trainledger[pandas]") from error
    types = {parameter["name"]: parameter["type"] for parameter in study["parameters"]}
    metrics = sorted({name for trial in trials for name in trial["metrics"]})
    columns = [*_FIELDS, *(f"parameters.{name}" for name in types), *(f"metrics.{name}" for name in metrics)]
    frame = pandas.DataFrame([_row(trial, types) for trial in trials], columns=columns)
    for column in _TIMES:
        frame[column] = pandas.to_datetime(frame[column], utc=True, format="ISO8601")
    return frame.astype({"objective": float, "durationSeconds": float}).set_index("number")


def _row(trial: Trial, types: Mapping[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = dict(trial)
    for name, text in trial["parameters"].items():
        row[f"parameters.{name}"] = _READERS.get(types[name], str)(text)
    for name, values in trial["metrics"].items():
        row[f"metrics.{name}"] = _number(values["atObjective"] or "nan")
    return row


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_READERS: dict[str, Callable[[str], object]] = {"int": int, "double": float, "discrete": _number}
