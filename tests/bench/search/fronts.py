"""The hypervolume that a study with two objectives reaches, beside Optuna's TPE and NSGA-II."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import optuna
from held_out_tradeoffs import HELD_OUT_TRADEOFFS, Losses, Tradeoff
from problems import TRIALS
from report import is_lower, print_header, print_row, standing, verdict
from runs import Runs
from studies import OptunaStudy, Study, our_study, tpe

PEERS: dict[str, Callable[[int], optuna.samplers.BaseSampler]] = {
    "Optuna multivariate": tpe,
    "Optuna independent": partial(tpe, multivariate=False),
    "NSGA-II of 50": lambda seed: optuna.samplers.NSGAIISampler(seed=seed),
    # The default population has only two generations in so few trials.
    "NSGA-II of 15": lambda seed: optuna.samplers.NSGAIISampler(seed=seed, population_size=15),
}


def hypervolume(points: list[Losses], reference: Losses) -> float:
    volume, ceiling = 0.0, reference[1]
    for first, second in sorted(points):
        if first < reference[0] and second < ceiling:
            volume += (reference[0] - first) * (ceiling - second)
            ceiling = second
    return volume


def share_covered(study: Study, tradeoff: Tradeoff) -> float:
    points = []
    for number in range(1, TRIALS + 1):
        points.append(tradeoff.losses(study.draw(number)))
        study.complete(number, *points[-1])
    return hypervolume(points, tradeoff.reference) / hypervolume([tradeoff.ideal], tradeoff.reference)


def our_share(driver: Path, tradeoff: Tradeoff, sampler: str, seed: int) -> float:
    with our_study(driver, tradeoff.space, sampler, seed) as study:
        return share_covered(study, tradeoff)


def optuna_share(tradeoff: Tradeoff, peer: str, seed: int) -> float:
    return share_covered(OptunaStudy(tradeoff.space, PEERS[peer](seed), seed, objectives=2), tradeoff)


def compare_fronts(runs: Runs) -> bool:
    print_header("Median hypervolume", "tpe", "random", *PEERS)
    claims = []
    for tradeoff in HELD_OUT_TRADEOFFS:
        shares = {name: runs.ours(partial(our_share, runs.driver, tradeoff, name)) for name in ("tpe", "random")}
        for peer in PEERS:
            shares[peer] = runs.theirs(f"{tradeoff.name}, {peer}", partial(optuna_share, tradeoff, peer))
        print_row([tradeoff.name, *map(median, shares.values())])
        missed = {name: [1 - share for share in each] for name, each in shares.items()}
        standings = ", ".join(f"{standing(missed['tpe'], missed[peer])} {peer}" for peer in PEERS)
        met = not any(is_lower(missed[peer], missed["tpe"]) for peer in PEERS)
        claims.append((met, f"{tradeoff.name}: tpe is {standings}"))
    verdicts = [verdict(*claim) for claim in claims]
    return all(verdicts)
