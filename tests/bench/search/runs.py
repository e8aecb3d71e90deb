"""Repeats a measurement for each seed."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import optuna


@dataclass(frozen=True)
class Runs:
    driver: Path
    seeds: range
    cache: Path | None

    def ours(self, measure: Callable[[int], float]) -> list[float]:
        return [measure(seed) for seed in self.seeds]

    def theirs(self, name: str, measure: Callable[[int], float]) -> list[float]:
        """Optuna's results depend only on the problem and the seed, so they may be kept."""
        key = f"{optuna.__version__} {name} {self.seeds}"
        known: dict[str, list[float]] = json.loads(self.cache.read_text()) if self.cache and self.cache.exists() else {}
        if key not in known:
            known[key] = [measure(seed) for seed in self.seeds]
            if self.cache:
                self.cache.write_text(json.dumps(known))
        return known[key]
