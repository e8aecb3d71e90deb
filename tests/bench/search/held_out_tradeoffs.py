"""Problems with two losses, on which no constant of ours is tuned."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from problems import Choices, Range, Space, Values, branin, whole

Losses = tuple[float, float]


@dataclass(frozen=True)
class Tradeoff:
    """Hypervolume is measured from `reference`, as a share of the box between that and `ideal`."""

    name: str
    space: Space
    losses: Callable[[Values], Losses]
    ideal: Losses
    reference: Losses


def branin_currin(values: Values) -> Losses:
    x, y = values["x"], values["y"]
    ratio = (2300 * x**3 + 1900 * x**2 + 2092 * x + 60) / (100 * x**3 + 500 * x**2 + 4 * x + 20)
    return branin([15 * x - 5, 15 * y]) + 10 / (8 * math.pi), (1 - math.exp(-0.5 / y) if y else 1) * ratio


def truss(values: Values) -> Losses:
    """The volume of four bars, and how far their joint moves under a load."""
    a, b, c, d = (values[name] for name in "abcd")
    root = math.sqrt(2)
    return 200 * (2 * a + root * b + math.sqrt(c) + d), 0.02 * (1 / a + root / b - root / c + 1 / d)


def wfg4(values: Values) -> Losses:
    """Two parameters give the place on a concave front and four the distance from it, each with many local minima."""
    offsets = [abs(y - 0.35) / (0.7 if y <= 0.35 else -1.3) for y in (values[f"x{index}"] for index in range(6))]
    shifted = [(1 + math.cos(122 * math.pi * (0.5 - offset)) + 40 * offset**2) / 12 for offset in offsets]
    angle, distance = math.pi / 4 * sum(shifted[:2]), sum(shifted[2:]) / 4
    return distance + 2 * math.sin(angle), distance + 4 * math.cos(angle)


def _examples() -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(3)
    inputs = chance.normal(size=(900, 12))
    mixed = inputs @ (chance.normal(size=(12, 4)) * 0.7 ** np.arange(12)[:, None])
    return inputs, np.sign(np.sin(mixed).sum(axis=1) + chance.normal(0, 0.1, 900))


INPUTS, LABELS = _examples()
DIRECTIONS = np.random.default_rng(4).normal(size=(13, 128))
ACTIVATIONS = (np.cos, np.tanh, lambda sums: np.maximum(sums, 0))


def classifier(values: Values) -> Losses:
    """Really fits a ridge classifier on random features. Gives its error rate, and the log of its multiplications."""
    inputs, width = int(values["inputs"]), int(values["width"])
    sums = values["scale"] * (INPUTS[:, :inputs] @ DIRECTIONS[:inputs, :width]) + DIRECTIONS[-1, :width]
    train, test = np.split(ACTIVATIONS[int(values["activation"])](sums), [400])
    weights = np.linalg.solve(train.T @ train + values["ridge"] * np.eye(width), train.T @ LABELS[:400])
    return float(np.mean(np.sign(test @ weights) != LABELS[400:])), math.log10(width * (inputs + 1))


CLASSIFIER_SPACE: Space = {
    "inputs": whole(1, 12),
    "width": whole(2, 128, log=True),
    "scale": Range(0.02, 5, log=True),
    "ridge": Range(1e-5, 100, log=True),
    "activation": Choices((0, 1, 2)),
}
THIN, THICK = Range(1, 3), Range(1.415, 3)

HELD_OUT_TRADEOFFS = (
    Tradeoff("A trained classifier's error and cost 5", CLASSIFIER_SPACE, classifier, (0, 0.6), (0.5, 3.3)),
    Tradeoff("Branin-Currin 2", {"x": Range(0, 1), "y": Range(0, 1)}, branin_currin, (0, 1), (18, 6)),
    Tradeoff("Four-bar truss 4", {"a": THIN, "b": THICK, "c": THICK, "d": THIN}, truss, (1237, 0.0027), (3050, 0.044)),
    Tradeoff("WFG4 6", {f"x{index}": Range(0, 1) for index in range(6)}, wfg4, (0, 0), (3, 5)),
)
