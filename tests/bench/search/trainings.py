"""Learning curves on which our constants are tuned. Each has CURVE_STEPS values, and ends lower if better."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from problems import CURVE_STEPS, PROBLEMS, Choices, Range, Space, Values, whole

STEPS = np.arange(1, CURVE_STEPS + 1)
LEVY, ACKLEY = (next(item for item in PROBLEMS if item.name == name) for name in ("Mixed Levy 6", "Ackley 10"))


@dataclass(frozen=True)
class Training:
    name: str
    space: Space
    curve: Callable[[Values, np.random.Generator], Iterable[float]]


def noisy_hyperbola(values: Values, chance: np.random.Generator) -> list[float]:
    floor = math.log1p(LEVY.loss(values))
    curve = (floor + 6 / (1 + STEPS * chance.uniform(0.5, 1.5))) * chance.lognormal(0, 0.03, CURVE_STEPS)
    return [float(value) for value in curve]


def late_drop(values: Values, chance: np.random.Generator) -> list[float]:
    """A third of the way down comes only when a schedule lowers the rate, at a step that one parameter sets."""
    floor, drop_at = ACKLEY.loss(values) / 5, 10 + (values["x0"] + 15)
    curve = floor + 3 * STEPS**-0.8 + 1.5 / (1 + np.exp((STEPS - drop_at) / 2)) + chance.normal(0, 0.02, CURVE_STEPS)
    return [float(value) for value in curve]


def _regression() -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(0)
    inputs = chance.normal(size=(768, 8))
    return inputs, np.sin(inputs @ chance.normal(size=(8, 3)) / 2).sum(axis=1) + chance.normal(0, 0.1, 768)


INPUTS, TARGETS = _regression()


def network(values: Values, chance: np.random.Generator) -> list[float]:
    """Really trains one hidden layer by SGD with momentum, four batches a step, and gives its validation error."""
    width, size = int(values["width"]), int(values["batch"])
    weights = [chance.normal(0, values["scale"], (8, width)), chance.normal(0, width**-0.5, width)]
    speeds = [np.zeros_like(layer) for layer in weights]
    curve = []
    with np.errstate(all="ignore"):
        for batches in chance.integers(512, size=(CURVE_STEPS, 4, size)):
            for rows in batches:
                hidden = np.tanh(INPUTS[rows] @ weights[0])
                error = (hidden @ weights[1] - TARGETS[rows]) / size
                slopes = (INPUTS[rows].T @ (np.outer(error, weights[1]) * (1 - hidden**2)), hidden.T @ error)
                for layer, speed, slope in zip(weights, speeds, slopes, strict=True):
                    speed *= values["momentum"]
                    speed += slope + values["decay"] * layer
                    layer -= values["rate"] * speed
            loss = float(np.mean((np.tanh(INPUTS[512:] @ weights[0]) @ weights[1] - TARGETS[512:]) ** 2))
            curve.append(loss if loss < 100 else 100)
    return curve


NETWORK_SPACE: Space = {
    "rate": Range(1e-4, 1, log=True),
    "momentum": Range(0, 0.99),
    "decay": Range(1e-6, 0.1, log=True),
    "scale": Range(0.01, 3, log=True),
    "width": whole(4, 64, log=True),
    "batch": Choices((8, 16, 32, 64)),
}

TRAININGS = (
    Training("A network trained by SGD", NETWORK_SPACE, network),
    Training("Noisy hyperbola over Mixed Levy 6", LEVY.space, noisy_hyperbola),
    Training("Late drop over Ackley 10", ACKLEY.space, late_drop),
)
