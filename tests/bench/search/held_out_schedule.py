"""A network that SGD trains on noisy targets: a low rate is too slow at first, and a high one too noisy at last."""

from dataclasses import dataclass

import numpy as np
from problems import Range

RATES = Range(1e-3, 1, log=True)
UPDATES = 25
BATCH = 8
WIDTH = 16
NOISE = 0.5


def _examples() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chance = np.random.default_rng(5)
    inputs = chance.normal(size=(22_512, 6))
    truth = np.tanh(inputs @ chance.normal(size=(6, 4)) * 0.6) @ np.array([1.0, -1.0, 0.8, -0.8])
    return inputs, truth, truth + chance.normal(0, NOISE, len(truth))


INPUTS, TRUTH, TARGETS = _examples()
TRAIN, VALIDATION, TEST = 20_000, slice(20_000, 20_512), slice(20_512, None)


@dataclass(frozen=True)
class Network:
    hidden: np.ndarray
    output: np.ndarray

    @staticmethod
    def fresh(chance: np.random.Generator) -> "Network":
        return Network(chance.normal(0, 0.2, (6, WIDTH)), chance.normal(0, 0.1, WIDTH))

    def trained(self, rate: float, chance: np.random.Generator) -> "Network":
        """A copy, after one trial's updates."""
        hidden, output = self.hidden.copy(), self.output.copy()
        rows = chance.integers(TRAIN, size=(UPDATES, BATCH))
        with np.errstate(all="ignore"):
            for inputs, targets in zip(INPUTS[rows], TARGETS[rows], strict=True):
                units = np.tanh(inputs @ hidden)
                error = (units @ output - targets) * (rate / BATCH)
                hidden -= inputs.T @ (error[:, None] * output * (1 - units * units))
                output -= error @ units
        return Network(hidden, output)

    def error(self, rows: slice) -> float:
        """The mean square, against targets without noise. It is capped, since a network may diverge."""
        with np.errstate(all="ignore"):
            error = float(np.mean((np.tanh(INPUTS[rows] @ self.hidden) @ self.output - TRUTH[rows]) ** 2))
        return error if error < 100 else 100
