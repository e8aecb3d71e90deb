"""The samplers' regret and speed, beside Optuna's TPE."""

from functools import partial
from pathlib import Path
from statistics import mean, median

from problems import PROBLEMS, TRIALS, Problem
from report import is_lower, print_header, print_row, verdict
from runs import Runs
from studies import OptunaStudy, Study, our_study, tpe

MODEL_BASED = ("tpe", "gp", "cmaes")
PEERS = {"Optuna multivariate": True, "Optuna independent": False}
TIMED = next(problem for problem in PROBLEMS if problem.name == "Ackley 10")


def least_loss(study: Study, problem: Problem, trials: int = TRIALS) -> float:
    losses = []
    for number in range(1, trials + 1):
        losses.append(problem.loss(study.draw(number)))
        study.complete(number, losses[-1])
    return min(losses)


def our_regret(driver: Path, problem: Problem, sampler: str, seed: int) -> float:
    with our_study(driver, problem.space, sampler, seed) as study:
        return least_loss(study, problem)


def optuna_regret(problem: Problem, multivariate: bool, seed: int) -> float:
    return least_loss(OptunaStudy(problem.space, tpe(seed, multivariate), seed), problem)


def compare_regrets(runs: Runs) -> bool:
    samplers = ("random", "sobol", *MODEL_BASED)
    print_header("Median regret", *samplers, *PEERS)
    results = {}
    for problem in PROBLEMS:
        regrets = {sampler: runs.ours(partial(our_regret, runs.driver, problem, sampler)) for sampler in samplers}
        for peer, multivariate in PEERS.items():
            regrets[peer] = runs.theirs(f"{problem.name}, {peer}", partial(optuna_regret, problem, multivariate))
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


def compare_speed(runs: Runs) -> bool:
    def milliseconds(study: Study, trials: int) -> float:
        least_loss(study, TIMED, trials + 50)
        return 1000 * mean(study.draw_seconds[trials:])

    def ours(sampler: str, trials: int) -> float:
        with our_study(runs.driver, TIMED.space, sampler, runs.seeds[0]) as study:
            return milliseconds(study, trials)

    print_header("Milliseconds a draw", "After 1,000 trials", "After 15,000")
    for sampler in ("random", "sobol", *MODEL_BASED):
        print_row([sampler, ours(sampler, 1000), ours(sampler, 15_000)])
    # In turns, so that a change in the machine's load falls on both.
    pairs = [
        (milliseconds(OptunaStudy(TIMED.space, tpe(seed), seed), 1000), ours("tpe", 1000)) for seed in runs.seeds[:3]
    ]
    print_row(["Optuna multivariate", median(peer for peer, _ in pairs), ""])
    ratio = median(peer / own for peer, own in pairs)
    return verdict(ratio >= 20, f"a tpe draw after 1,000 trials is {ratio:.0f} times as fast as Optuna's")
