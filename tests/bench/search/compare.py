"""Measures the samplers beside Optuna's TPE and the pruners on simulated curves. Exits 1 if a target is missed."""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import numpy as np
import optuna
from problems import CURVE_PROBLEM, CURVE_STEPS, PROBLEMS, Problem, learning_curve
from scipy.stats import mannwhitneyu
from studies import OptunaStudy, Study, our_study
from trainings import TRAININGS, Training

TRIALS = 100
SEEDS = 20
RUNGS = [1, 3, 9, 27]
STEP_BUDGET = 40 * CURVE_STEPS
SIGNIFICANCE = 0.05
MODEL_BASED = ("tpe", "gp", "cmaes")
PEERS = {"Optuna multivariate": True, "Optuna independent": False}
TIMED = next(problem for problem in PROBLEMS if problem.name == "Ackley 10")


@dataclass(frozen=True)
class Budgeted:
    """A study's best final loss after TRIALS trials, and after half the steps that those take unpruned."""

    loss: float
    share_of_steps: float
    loss_at_half: float


def least_loss(study: Study, problem: Problem, trials: int = TRIALS) -> float:
    losses = []
    for number in range(1, trials + 1):
        losses.append(problem.loss(study.draw(number)))
        study.complete(number, losses[-1])
    return min(losses)


def our_regrets(driver: Path, problem: Problem, sampler: str, seeds: range) -> list[float]:
    regrets = []
    for seed in seeds:
        with our_study(driver, problem.space, sampler, seed) as study:
            regrets.append(least_loss(study, problem))
    return regrets


def optuna_regrets(cache: Path | None, problem: Problem, multivariate: bool, seeds: range) -> list[float]:
    key = f"{optuna.__version__} {problem.name} {multivariate} {seeds}"
    known: dict[str, list[float]] = json.loads(cache.read_text()) if cache and cache.exists() else {}
    if key not in known:
        known[key] = [least_loss(OptunaStudy(problem.space, multivariate, seed), problem) for seed in seeds]
        if cache:
            cache.write_text(json.dumps(known))
    return known[key]


def is_lower(these: list[float], those: list[float]) -> bool:
    return bool(mannwhitneyu(these, those, alternative="less").pvalue < SIGNIFICANCE)


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print("|---" * len(names) + "|")


def verdict(met: bool, claim: str) -> bool:
    print("met:" if met else "MISSED:", claim)
    return met


def compare_regrets(driver: Path, seeds: range, cache: Path | None) -> bool:
    samplers = ("random", "sobol", *MODEL_BASED)
    print_header("Median regret", *samplers, *PEERS)
    results = {}
    for problem in PROBLEMS:
        regrets = {sampler: our_regrets(driver, problem, sampler, seeds) for sampler in samplers}
        regrets |= {peer: optuna_regrets(cache, problem, multivariate, seeds) for peer, multivariate in PEERS.items()}
        results[problem.name] = regrets
        print_row([problem.name, *map(median, regrets.values())])

    def wins(winner: str, loser: str) -> list[str]:
        return [name for name, regrets in results.items() if is_lower(regrets[winner], regrets[loser])]

    met = True
    for peer in PEERS:
        worse = wins(peer, "tpe")
        claim = f"tpe is better than {peer} on {wins('tpe', peer)} and worse on {worse}"
        met &= verdict(len(worse) <= len(PROBLEMS) / 8, claim)
    for sampler in MODEL_BASED:
        others = [name for name in results if name not in wins(sampler, "random")]
        met &= verdict(not others, f"{sampler} beats random on all functions" + (f" but {others}" if others else ""))
    return met


def compare_speed(driver: Path, seeds: range) -> bool:
    def milliseconds(study: Study, trials: int) -> float:
        least_loss(study, TIMED, trials + 50)
        return 1000 * mean(study.draw_seconds[trials:])

    def ours(sampler: str, trials: int) -> float:
        with our_study(driver, TIMED.space, sampler, seeds[0]) as study:
            return milliseconds(study, trials)

    print_header("Milliseconds a draw", "After 1,000 trials", "After 15,000")
    for sampler in ("random", "sobol", *MODEL_BASED):
        print_row([sampler, ours(sampler, 1000), ours(sampler, 15_000)])
    # In turns, so that a change in the machine's load falls on both.
    pairs = [(milliseconds(OptunaStudy(TIMED.space, True, seed), 1000), ours("tpe", 1000)) for seed in seeds[:3]]
    print_row(["Optuna multivariate", median(peer for peer, _ in pairs), ""])
    ratio = median(peer / tpe for peer, tpe in pairs)
    return verdict(ratio >= 20, f"a tpe draw after 1,000 trials is {ratio:.0f} times as fast as Optuna's")


def median_marks() -> list[int]:
    marks = [4]
    while (following := max(marks[-1] + 1, int(marks[-1] * 1.1))) < CURVE_STEPS:
        marks.append(following)
    return marks


def train(driver: Path, sampler: str, pruner: str, marks: list[int], seed: int) -> Budgeted:
    finals: list[tuple[int, int, float]] = []  # A complete trial's number, the steps up to its end, and its loss.
    spent = [0]
    half = TRIALS * CURVE_STEPS / 2
    with our_study(driver, CURVE_PROBLEM.space, sampler, seed, pruner) as study:
        while (number := len(spent)) <= TRIALS or spent[-1] < half:
            curve = learning_curve(study.draw(number), seed)
            stop = next((mark for mark in marks if study.is_pruned(number, curve[:mark])), None)
            spent.append(spent[-1] + (stop or CURVE_STEPS))
            if stop is None:
                study.complete(number, curve[-1])
                finals.append((number, spent[-1], curve[-1]))
    return Budgeted(
        loss=min(loss for number, _, loss in finals if number <= TRIALS),
        share_of_steps=spent[TRIALS] / (TRIALS * CURVE_STEPS),
        loss_at_half=min(loss for _, steps, loss in finals if steps <= half),
    )


def compare_pruners(driver: Path, seeds: range) -> bool:
    pruners = {"": [], "median": median_marks(), "asha": RUNGS, f"hyperband max_resource {CURVE_STEPS}": RUNGS}
    print_header("Sampler", "Pruner", f"Loss after {TRIALS} trials", "Their share of steps", "Loss at half the steps")

    def cell(losses: list[float], unpruned: list[float]) -> str:
        return f"{median(losses):.3f}" + (" (worse)" if is_lower(unpruned, losses) else "")

    met = True
    for sampler in ("random", "tpe"):
        unpruned: list[float] = []
        for pruner, marks in pruners.items():
            runs = [train(driver, sampler, pruner, marks, seed) for seed in seeds]
            losses, at_half = [run.loss for run in runs], [run.loss_at_half for run in runs]
            unpruned = unpruned or losses
            share = mean(run.share_of_steps for run in runs)
            print_row([sampler, pruner or "none", cell(losses, unpruned), f"{share:.2f}", cell(at_half, unpruned)])
            met &= pruner != "asha" or not is_lower(unpruned, at_half)
    return verdict(met, "with half the steps, asha is not significantly worse than no pruning with all of them")


def loss_within_budget(study: Study, training: Training, marks: list[int], seed: int) -> float:
    least, spent, number = math.inf, 0, 0
    while spent + CURVE_STEPS <= STEP_BUDGET:
        number += 1
        curve = training.curve(study.draw(number), np.random.default_rng([seed, number]))
        stop = next((mark for mark in marks if study.is_pruned(number, curve[:mark])), None)
        spent += stop or CURVE_STEPS
        if stop is None:
            study.complete(number, curve[-1])
            least = min(least, curve[-1])
    return least


def compare_pairs(driver: Path, seeds: range) -> bool:
    peers = {
        "Optuna halving": (optuna.pruners.SuccessiveHalvingPruner(1, 3), RUNGS),
        "Optuna Hyperband": (optuna.pruners.HyperbandPruner(1, CURVE_STEPS, 3), RUNGS),
        "Optuna median": (optuna.pruners.MedianPruner(), [1, 2, 3, *median_marks()]),
    }

    def ours(training: Training, pruner: str, seed: int) -> float:
        with our_study(driver, training.space, "tpe", seed, pruner) as study:
            return loss_within_budget(study, training, RUNGS if pruner else [], seed)

    print_header(f"Median loss within {STEP_BUDGET} steps", "asha", "No pruner", *peers)
    claims = []
    for training in TRAININGS:
        pruned, unpruned = ([ours(training, pruner, seed) for seed in seeds] for pruner in ("asha", ""))
        theirs = [
            [
                loss_within_budget(OptunaStudy(training.space, True, seed, deepcopy(pruner)), training, marks, seed)
                for seed in seeds
            ]
            for pruner, marks in peers.values()
        ]
        print_row([training.name, *map(median, (pruned, unpruned, *theirs))])
        best = min(theirs, key=median)
        claims += [
            (is_lower(pruned, unpruned), f"{training.name}: asha is better than no pruner"),
            (
                not is_lower(best, pruned),
                f"{training.name}: asha is {'better' if is_lower(pruned, best) else 'no worse'} than Optuna's best",
            ),
        ]
    met = [verdict(*claim) for claim in claims]
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, help="the search_driver program")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a file that keeps Optuna's regrets between runs")
    parser.add_argument("--only", choices=("regret", "speed", "pruning", "pairs"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    seeds = range(arguments.first_seed, arguments.first_seed + SEEDS)
    parts: dict[str, Callable[[], bool]] = {
        "regret": lambda: compare_regrets(arguments.driver, seeds, arguments.cache),
        "speed": lambda: compare_speed(arguments.driver, seeds),
        "pruning": lambda: compare_pruners(arguments.driver, seeds),
        "pairs": lambda: compare_pairs(arguments.driver, seeds),
    }
    print(f"Optuna {optuna.__version__}, {TRIALS} trials, seeds {seeds[0]} to {seeds[-1]}")
    met = [run() for name, run in parts.items() if arguments.only in (None, name)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
