"""Learning curves on which no constant of ours is tuned. Tuning on one makes it worthless: move it to trainings.py."""

import math
from collections.abc import Iterator

import numpy as np
from problems import CURVE_STEPS, Choices, Range, Space, Values, whole
from trainings import Training

DIVERGED = 10.0


def capped(loss: float) -> float:
    return float(loss) if loss < DIVERGED else DIVERGED


def warm_cosine(step: int, warmup: float) -> float:
    return min(step / (warmup + 1), 1) * (1 + math.cos(math.pi * (step - 1) / CURVE_STEPS)) / 2


def _spirals() -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(1)
    radii, signs = chance.uniform(0.1, 1, 768), chance.choice([-1.0, 1.0], 768)
    angles = 7 * radii + (signs > 0) * math.pi + chance.normal(0, 0.45, 768)
    return np.column_stack([2 * radii * np.cos(angles), 2 * radii * np.sin(angles), np.ones(768)]), signs


POINTS, SIGNS = _spirals()


def spirals(values: Values, chance: np.random.Generator) -> Iterator[float]:
    """Really trains two ReLU layers by AdamW, with warm-up and cosine decay, and gives the validation cross-entropy."""
    width = int(values["width"])
    # The layers are views of one vector, so that the optimizer takes few calls.
    weights = chance.normal(0, values["gain"] * math.sqrt(2 / width), width * (width + 4))
    first, second, last = np.split(weights, [3 * width, (3 + width) * width])
    first, second = first.reshape(3, width), second.reshape(width, width)
    first *= math.sqrt(width / 3)
    mean, square, updates = np.zeros_like(weights), np.zeros_like(weights), 0
    for step in range(1, CURVE_STEPS + 1):
        rate = values["rate"] * warm_cosine(step, values["warmup"])
        for rows in chance.integers(512, size=(2, 32)):
            points, signs = POINTS[rows], SIGNS[rows]
            lower = np.maximum(points @ first, 0)
            upper = np.maximum(lower @ second, 0)
            error = signs * (np.tanh(signs * (upper @ last) / 2) - 1) / 64
            back = error[:, None] * last * (upper > 0)
            slopes = (points.T @ (back @ second.T * (lower > 0)), lower.T @ back, error @ upper)
            slope = np.concatenate(slopes, axis=None)
            updates += 1
            mean += (1 - values["beta1"]) * (slope - mean)
            square += 0.01 * (slope * slope - square)
            unbiased = math.sqrt(1 - 0.99**updates) / (1 - values["beta1"] ** updates)
            weights *= 1 - rate * values["decay"]
            weights -= rate * unbiased * mean / (np.sqrt(square) + 1e-8)
        scores = np.maximum(np.maximum(POINTS[512:] @ first, 0) @ second, 0) @ last
        yield capped(np.logaddexp(0, -SIGNS[512:] * scores).mean())


SPIRALS_SPACE: Space = {
    "rate": Range(1e-4, 0.5, log=True),
    "warmup": whole(0, 20),
    "beta1": Range(0.5, 0.99),
    "decay": Range(1e-4, 1, log=True),
    "gain": Range(0.1, 3, log=True),
    "width": whole(4, 32, log=True),
}


def _ratings() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chance = np.random.default_rng(2)
    strengths = np.array([0.8, 0.5, 0.35, 0.25, 0.15])
    ratings = chance.normal(size=(60, 5)) * strengths @ chance.normal(size=(5, 40)) + chance.normal(0, 0.25, (60, 40))
    lots = chance.random((60, 40))
    return ratings, (lots < 0.35).astype(float), (lots > 0.7).astype(float)


RATINGS, SEEN, HIDDEN = _ratings()


def recommender(values: Values, chance: np.random.Generator) -> Iterator[float]:
    """Really factorises a table of ratings, and gives the error on hidden ones. It starts flat, and may overfit."""
    factors = chance.normal(0, values["scale"], (100, int(values["rank"])))
    users, items, speed = factors[:60], factors[60:], np.zeros_like(factors)
    error = users @ items.T - RATINGS
    for _ in range(CURVE_STEPS):
        with np.errstate(all="ignore"):
            for _ in range(2):
                error *= SEEN
                speed *= values["momentum"]
                speed += np.concatenate([error @ items, error.T @ users]) + values["penalty"] * factors
                factors -= values["rate"] * speed
                error = users @ items.T - RATINGS
            loss = np.sqrt(np.vdot(error * HIDDEN, error) / HIDDEN.sum())
        yield capped(loss)


RECOMMENDER_SPACE: Space = {
    "rate": Range(1e-4, 0.3, log=True),
    "momentum": Choices((0, 0.5, 0.9, 0.97)),
    "penalty": Range(1e-3, 10, log=True),
    "scale": Range(1e-4, 1, log=True),
    "rank": whole(1, 24, log=True),
}


def pretraining(values: Values, chance: np.random.Generator) -> Iterator[float]:
    """A scaling law at fixed compute. Small models lead at first, and a high rate is noisy until it decays."""
    size = values["depth"] * (values["width"] / 256) ** 2
    heat = values["rate"] / (2e-3 * (values["batch"] / 128) ** 0.5 * (256 / values["width"]) ** 0.5)
    floor = 1.7 + 1.6 * size**-0.3 + 0.03 * math.log(values["width"] / values["depth"] / 48) ** 2
    floor += 0.01 * math.log(values["decay"] * values["rate"] / 2e-4) ** 2
    pace = 12 * size**-0.6 / (1 + values["batch"] / 512)
    progress = spike = 0.0
    for step in range(1, CURVE_STEPS + 1):
        now = heat * warm_cosine(step, values["warmup"])
        progress += pace * now / (1 + now)
        limit = 4 * (1 - 0.7 * math.exp(-step / 5))
        spike = 0.7 * spike + (chance.exponential(1) if chance.random() < (now / limit) ** 4 else 0)
        if spike > 3:
            floor = DIVERGED
        yield capped(floor + 5 * (1 + progress) ** -0.45 + 0.12 * now**0.7 + spike + chance.normal(0, 0.008))


PRETRAINING_SPACE: Space = {
    "rate": Range(1e-5, 3e-2, log=True),
    "warmup": whole(0, 15),
    "decay": Range(1e-3, 1, log=True),
    "batch": Choices((32, 64, 128, 256, 512)),
    "width": Range(128, 1536, step=64, integer=True),
    "depth": whole(2, 24),
}


def fine_tuning(values: Values, chance: np.random.Generator) -> Iterator[float]:
    """An error rate on 2,000 examples, so noisy and with ties. Regularising slows it, but prevents a late rise."""
    best_rate, handicap = ((3e-2, 0.01), (3e-4, 0), (1e-4, 0.005))[int(values["optimizer"])]
    heat = values["rate"] / best_rate
    free = 1 - values["frozen"] / 12
    restraint = 2 * values["dropout"] + values["augment"] + 0.15 * math.log10(values["decay"] / 1e-6)
    floor = 0.06 + handicap + 0.12 * (1 - free) ** 2 + 0.02 * (restraint - 1) ** 2 + 0.06 * values["dropout"] ** 2
    floor += 0.08 * free * math.log10(1 + heat / 3) ** 2 + 0.3 * (values["smoothing"] - 0.1) ** 2
    pace = 0.5 * heat**0.7 * (0.3 + free) / (1 + restraint) * chance.lognormal(0, 0.15)
    for step in range(1, CURVE_STEPS + 1):
        overfit = 0.04 * free * math.exp(-1.5 * restraint) * math.log1p((pace * step / 15) ** 2)
        error = min(floor + (0.9 - floor) / (1 + pace * step) ** 1.3 + overfit, 0.9)
        yield chance.binomial(2000, error) / 2000


FINE_TUNING_SPACE: Space = {
    "optimizer": Choices((0, 1, 2)),
    "rate": Range(1e-6, 0.1, log=True),
    "frozen": whole(0, 11),
    "dropout": Range(0, 0.6),
    "augment": Range(0, 1),
    "decay": Range(1e-6, 0.1, log=True),
    "smoothing": Range(0, 0.3),
}

HELD_OUT_TRAININGS = (
    Training("Spirals, trained by AdamW", SPIRALS_SPACE, spirals),
    Training("A trained recommender", RECOMMENDER_SPACE, recommender),
    Training("Simulated pretraining", PRETRAINING_SPACE, pretraining),
    Training("Simulated fine-tuning", FINE_TUNING_SPACE, fine_tuning),
)
