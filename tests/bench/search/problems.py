"""What the samplers and pruners are measured on. Every function's least value is 0, so a loss is a regret."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

TRIALS = 100

Values = Mapping[str, float]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    step: float = 0
    integer: bool = False
    log: bool = False


@dataclass(frozen=True)
class Choices:
    """The samplers do not know that these are numbers."""

    values: tuple[float, ...]


Space = Mapping[str, Range | Choices]


@dataclass(frozen=True)
class Problem:
    name: str
    space: Space
    loss: Callable[[Values], float]


def branin(x: Sequence[float]) -> float:
    valley = x[1] - 5.1 / (4 * math.pi**2) * x[0] ** 2 + 5 / math.pi * x[0] - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * (math.cos(x[0]) + 1)


def hartmann6(x: Sequence[float]) -> float:
    wells = (
        (1.0, (10, 3, 17, 3.5, 1.7, 8), (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886)),
        (1.2, (0.05, 10, 17, 0.1, 8, 14), (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991)),
        (3.0, (3, 3.5, 1.7, 10, 17, 8), (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650)),
        (3.2, (17, 8, 0.05, 10, 0.1, 14), (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381)),
    )
    return 3.32237 - sum(
        depth * math.exp(-sum(a * (v - p) ** 2 for a, v, p in zip(sharpness, x, centre, strict=True)))
        for depth, sharpness, centre in wells
    )


def rosenbrock(x: Sequence[float]) -> float:
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


def rastrigin(x: Sequence[float]) -> float:
    return sum(v * v + 10 - 10 * math.cos(2 * math.pi * v) for v in x)


def ackley(x: Sequence[float]) -> float:
    funnel = math.exp(-0.2 * math.sqrt(sum(v * v for v in x) / len(x)))
    return 20 + math.e - 20 * funnel - math.exp(sum(math.cos(2 * math.pi * v) for v in x) / len(x))


def styblinski_tang(x: Sequence[float]) -> float:
    return sum((v**4 - 16 * v * v + 5 * v) / 2 + 39.16617 for v in x)


def levy(x: Sequence[float]) -> float:
    w = [1 + (v - 1) / 4 for v in x]
    middle = sum((v - 1) ** 2 * (1 + 10 * math.sin(math.pi * v + 1) ** 2) for v in w[:-1])
    return math.sin(math.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)


def griewank(x: Sequence[float]) -> float:
    return 1 + sum(v * v for v in x) / 4000 - math.prod(math.cos(v / math.sqrt(i)) for i, v in enumerate(x, 1))


def sphere_of_logs(x: Sequence[float]) -> float:
    return sum(math.log(v / best) ** 2 for v, best in zip(x, (3e-4, 0.02, 48, 3, 1), strict=True))


def problem(name: str, function: Callable[[Sequence[float]], float], axes: Sequence[Range | Choices]) -> Problem:
    space = {f"x{index}": axis for index, axis in enumerate(axes)}
    return Problem(f"{name} {len(axes)}", space, lambda values: function([values[key] for key in space]))


def whole(low: int, high: int, log: bool = False) -> Range:
    return Range(low, high, step=1, integer=True, log=log)


# No optimum is at the middle of its range, where CMA-ES starts.
PROBLEMS = (
    problem("Branin", branin, [Range(-5, 10), Range(0, 15)]),
    problem("Rastrigin", rastrigin, [Range(-3, 7)] * 3),
    problem("Rosenbrock", rosenbrock, [Range(-5, 10)] * 4),
    problem("Styblinski-Tang", styblinski_tang, [Range(-5, 5)] * 5),
    problem("Hartmann", hartmann6, [Range(0, 1)] * 6),
    problem("Ackley", ackley, [Range(-15, 35)] * 10),
    problem(
        "Mixed log sphere",
        sphere_of_logs,
        [
            Range(1e-6, 1, log=True),
            Range(1e-5, 1, log=True),
            whole(4, 1024, log=True),
            whole(1, 12),
            Choices((2, 0.2, 1, 8)),
        ],
    ),
    problem("Mixed Levy", levy, [Range(-5, 15)] * 2 + [whole(-5, 15)] * 2 + [Choices((6, -4, 1, 10, -1))] * 2),
    problem(
        "Mixed Griewank",
        griewank,
        [Range(-300, 600)] * 3 + [Range(-300, 600, step=25)] * 3 + [Choices((300, 0, -150))] * 2,
    ),
    problem("Mixed Rosenbrock", rosenbrock, [Range(-2, 2), Choices((-1, 2, 1, 0)), whole(-3, 3), Range(-2, 2)]),
)

CURVE_STEPS = 81
CURVE_PROBLEM = next(item for item in PROBLEMS if item.name == "Hartmann 6")


def learning_curve(values: Values, seed: int) -> list[float]:
    """A noisy power law that falls towards the problem's loss. Its pace is unrelated to that loss, so curves cross."""
    chance = random.Random(f"{seed} {sorted(values.items())}")
    floor = CURVE_PROBLEM.loss(values)
    pace = chance.uniform(0.4, 1.2)
    return [floor + (4 - floor) * (1 + step) ** -pace + chance.gauss(0, 0.03) for step in range(1, CURVE_STEPS + 1)]
