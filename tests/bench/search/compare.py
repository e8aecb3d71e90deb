"""Measures the samplers and pruners, mostly beside Optuna's. Exits 1 if a target is missed."""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import optuna
from fronts import compare_fronts
from held_out_trainings import HELD_OUT_TRAININGS
from population import compare_population
from pruning import compare_pairs, compare_pruners
from runs import Runs
from sampling import compare_regrets, compare_speed
from trainings import TRAININGS

SEEDS = 20
PARTS: dict[str, Callable[[Runs], bool]] = {
    "regret": compare_regrets,
    "speed": compare_speed,
    "pruning": compare_pruners,
    "tuned-pairs": partial(compare_pairs, trainings=TRAININGS),
    "pairs": partial(compare_pairs, trainings=HELD_OUT_TRAININGS),
    "fronts": compare_fronts,
    "population": compare_population,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, help="the search_driver program")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a file that keeps Optuna's results while no problem changes")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    runs = Runs(arguments.driver, range(arguments.first_seed, arguments.first_seed + SEEDS), arguments.cache)
    print(f"Optuna {optuna.__version__}, seeds {runs.seeds[0]} to {runs.seeds[-1]}")
    met = [PARTS[name](runs) for name in arguments.only]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
