"""Population-based training, beside fixed learning rates."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from held_out_schedule import RATES, TEST, VALIDATION, Network
from report import is_lower, print_header, print_row, standing, verdict
from runs import Runs
from studies import our_study

MEMBERS = 20
GENERATIONS = 40
SAMPLER = f"pbt suggestion_trial_dir /checkpoints n_population {MEMBERS} truncation_threshold 0.2"
GRID = [float(rate) for rate in np.geomspace(RATES.low, RATES.high, 31)]

Schedule = Callable[[float, int], float]


def fixed(rate: float, _generation: int) -> float:
    return rate


def cosine(rate: float, generation: int) -> float:
    return rate * (1 + math.cos(math.pi * generation / GENERATIONS)) / 2


def error_of_chosen(networks: Iterable[Network]) -> float:
    """The choice is made on other examples than it is judged on, so that a lucky one gains nothing."""
    return min(networks, key=lambda network: network.error(VALIDATION)).error(TEST)


def trained(schedule: Schedule, rate: float, chance: np.random.Generator) -> Network:
    network = Network.fresh(chance)
    for generation in range(GENERATIONS):
        network = network.trained(schedule(rate, generation), chance)
    return network


def best_of(schedule: Schedule, rates: list[float], seed: int) -> float:
    return error_of_chosen(
        trained(schedule, rate, np.random.default_rng([seed, number])) for number, rate in enumerate(rates, 1)
    )


def random_search(driver: Path, seed: int) -> float:
    with our_study(driver, {"rate": RATES}, "random", seed) as study:
        return best_of(fixed, [study.draw(number)["rate"] for number in range(1, MEMBERS + 1)], seed)


def population(driver: Path, seed: int) -> float:
    checkpoints: dict[int, Network] = {}
    with our_study(driver, {"rate": RATES}, SAMPLER, seed) as study:
        for number in range(1, MEMBERS * GENERATIONS + 1):
            rate, parent = study.draw(number)["rate"], study.parent(number)
            chance = np.random.default_rng([seed, number])
            checkpoints[number] = (checkpoints[parent] if parent else Network.fresh(chance)).trained(rate, chance)
            study.complete(number, checkpoints[number].error(VALIDATION))
    return error_of_chosen(list(checkpoints.values())[-MEMBERS:])


def compare_population(runs: Runs) -> bool:
    def best_on_grid(schedule: Schedule, grid: list[float]) -> tuple[float, list[float]]:
        errors = {rate: runs.ours(partial(best_of, schedule, [rate])) for rate in grid}
        return min(errors.items(), key=lambda item: median(item[1]))

    rate, at_rate = best_on_grid(fixed, GRID)
    peak, from_peak = best_on_grid(cosine, GRID[-10:])
    ours = runs.ours(partial(population, runs.driver))
    rivals = {
        f"the best fixed rate, {rate:.3g}": at_rate,
        f"the best of {MEMBERS} runs at that rate": runs.ours(partial(best_of, fixed, [rate] * MEMBERS)),
        f"random search over {MEMBERS} fixed rates": runs.ours(partial(random_search, runs.driver)),
    }
    by_hand = f"the best cosine schedule, from {peak:.3g}"
    print_header("Test error", "Median", "Lower quartile", "Upper quartile")
    for name, errors in {"pbt": ours, **rivals, by_hand: from_peak}.items():
        lower, middle, upper = quantiles(errors)
        print_row([name, middle, lower, upper])
    print(f"pbt is {standing(ours, from_peak)} {by_hand}")
    met = [
        verdict(is_lower(ours, errors), f"pbt is {standing(ours, errors)} {name}") for name, errors in rivals.items()
    ]
    return all(met)
