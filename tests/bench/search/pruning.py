"""The pruners, beside no pruning and beside Optuna's."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import optuna
from problems import CURVE_PROBLEM, CURVE_STEPS, TRIALS, learning_curve
from report import is_lower, print_header, print_row, standing, verdict
from runs import Runs
from studies import OptunaStudy, Study, our_study, tpe
from trainings import Training

RUNGS = [1, 3, 9, 27]
STEP_BUDGET = 40 * CURVE_STEPS


@dataclass(frozen=True)
class Budgeted:
    """A study's best final loss after TRIALS trials, and after half the steps that those take unpruned."""

    loss: float
    share_of_steps: float
    loss_at_half: float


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


def compare_pruners(runs: Runs) -> bool:
    pruners = {"": [], "median": median_marks(), "asha": RUNGS, f"hyperband max_resource {CURVE_STEPS}": RUNGS}
    print_header("Sampler", "Pruner", f"Loss after {TRIALS} trials", "Their share of steps", "Loss at half the steps")

    def cell(losses: list[float], unpruned: list[float]) -> str:
        return f"{median(losses):.3f}" + (" (worse)" if is_lower(unpruned, losses) else "")

    met = True
    for sampler in ("random", "tpe"):
        unpruned: list[float] = []
        for pruner, marks in pruners.items():
            ends = [train(runs.driver, sampler, pruner, marks, seed) for seed in runs.seeds]
            losses, at_half = [end.loss for end in ends], [end.loss_at_half for end in ends]
            unpruned = unpruned or losses
            share = mean(end.share_of_steps for end in ends)
            print_row([sampler, pruner or "none", cell(losses, unpruned), f"{share:.2f}", cell(at_half, unpruned)])
            met &= pruner != "asha" or not is_lower(unpruned, at_half)
    return verdict(met, "with half the steps, asha is not significantly worse than no pruning with all of them")


def loss_within_budget(study: Study, training: Training, marks: list[int], seed: int) -> float:
    least, spent, number = math.inf, 0, 0
    while spent + CURVE_STEPS <= STEP_BUDGET:
        number += 1
        curve = []
        for value in training.curve(study.draw(number), np.random.default_rng([seed, number])):
            curve.append(value)
            if len(curve) in marks and study.is_pruned(number, curve):
                break
        else:
            study.complete(number, curve[-1])
            least = min(least, curve[-1])
        spent += len(curve)
    return least


PEERS = {
    "Optuna halving": (optuna.pruners.SuccessiveHalvingPruner(1, 3), RUNGS),
    "Optuna Hyperband": (optuna.pruners.HyperbandPruner(1, CURVE_STEPS, 3), RUNGS),
    "Optuna median": (optuna.pruners.MedianPruner(), [1, 2, 3, *median_marks()]),
    "Optuna unpruned": (optuna.pruners.NopPruner(), []),
}


def our_loss(driver: Path, training: Training, pruner: str, seed: int) -> float:
    with our_study(driver, training.space, "tpe", seed, pruner) as study:
        return loss_within_budget(study, training, RUNGS if pruner else [], seed)


def optuna_loss(training: Training, peer: str, seed: int) -> float:
    pruner, marks = PEERS[peer]
    return loss_within_budget(OptunaStudy(training.space, tpe(seed), seed, deepcopy(pruner)), training, marks, seed)


def compare_pairs(runs: Runs, trainings: Sequence[Training]) -> bool:
    print_header(f"Median loss within {STEP_BUDGET} steps", "asha", "No pruner", *PEERS)
    claims = []
    for training in trainings:
        pruned, unpruned = (runs.ours(partial(our_loss, runs.driver, training, pruner)) for pruner in ("asha", ""))
        theirs = [runs.theirs(f"{training.name}, {peer}", partial(optuna_loss, training, peer)) for peer in PEERS]
        print_row([training.name, *map(median, (pruned, unpruned, *theirs))])
        best = min(theirs, key=median)
        claims += [
            (is_lower(pruned, unpruned), f"{training.name}: asha is {standing(pruned, unpruned)} no pruner"),
            (not is_lower(best, pruned), f"{training.name}: asha is {standing(pruned, best)} Optuna's best"),
        ]
    met = [verdict(*claim) for claim in claims]
    return all(met)
