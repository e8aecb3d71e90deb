"""Search spaces."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .labels import label_of


@dataclass(frozen=True)
class Range:
    type: type[int] | type[float]
    low: float
    high: float
    step: float | None
    log: bool

    def parameter(self) -> dict[str, Any]:
        bounds = {"min": self.low, "max": self.high, "step": self.step}
        space = {name: repr(self.type(value)) for name, value in bounds.items() if value is not None}
        return {
            "parameterType": "int" if self.type is int else "double",
            "feasibleSpace": space | {"distribution": "logUniform" if self.log else "uniform"},
        }


@dataclass(frozen=True)
class Choice:
    by_label: Mapping[str, object]

    def parameter(self) -> dict[str, Any]:
        return {"parameterType": "categorical", "feasibleSpace": {"list": list(self.by_label)}}


Space = Range | Choice


def uniform(low: float, high: float, *, step: float | None = None) -> Range:
    """A float from `low` to `high`; with `step`, one of `low`, `low + step` and so on."""
    return _range("uniform", float, low, high, step, log=False)


def loguniform(low: float, high: float) -> Range:
    """A float from `low` to `high`, each order of magnitude as likely as any other."""
    return _range("loguniform", float, low, high, None, log=True)


def integer(low: int, high: int, *, step: int | None = None, log: bool = False) -> Range:
    """A whole number from `low` to `high`, both included."""
    return _range("integer", int, low, high, step, log=log)


def choice(values: Iterable[object]) -> Choice:
    """One of the values, which may be anything that JSON can hold."""
    if isinstance(values, str | bytes | Mapping | set | frozenset):
        raise TypeError(f"choice() takes a list of values, not a {type(values).__name__}")
    by_label: dict[str, object] = {}
    for value in values:
        try:
            label = label_of(value)
        except (TypeError, ValueError):
            raise TypeError(f"choice() takes values that JSON can hold, not {value!r}") from None
        if label in by_label:
            raise ValueError(f"choice() was given {value!r} twice")
        by_label[label] = value
    if not by_label:
        raise ValueError("choice() needs at least one value")
    return Choice(by_label)


def separate(values: Mapping[str, object]) -> tuple[dict[str, object], dict[str, Space]]:
    """Those that are fixed, and those that are searched."""
    spaces: dict[str, Space] = {name: value for name, value in values.items() if isinstance(value, Space)}
    fixed = {name: value for name, value in values.items() if name not in spaces}
    for name, value in fixed.items():
        if _holds_space(value):
            raise TypeError(f"{name} has a search space inside it; only a whole value can be searched")
    return fixed, spaces


def placeholder(name: str) -> str:
    return f"${{trialParameters.{name}}}"


def _holds_space(value: object) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    return isinstance(value, Space) or (isinstance(value, list | tuple) and any(map(_holds_space, value)))


def _range(
    helper: str, kind: type[int] | type[float], low: float, high: float, step: float | None, *, log: bool
) -> Range:
    wanted, noun = (Integral, "whole") if kind is int else (Real, "finite")
    for value in (low, high) if step is None else (low, high, step):
        if isinstance(value, bool) or not isinstance(value, wanted) or not math.isfinite(value):
            raise TypeError(f"{helper}() takes {noun} numbers, not {value!r}")
    if low >= high:
        raise ValueError(f"{helper}() needs low < high, not {low} and {high}")
    if log and low <= 0:
        raise ValueError(f"{helper}() needs low > 0 on a logarithmic scale, not {low}")
    if step is not None and step <= 0:
        raise ValueError(f"{helper}() needs step > 0, not {step}")
    return Range(kind, low, high, step, log)
