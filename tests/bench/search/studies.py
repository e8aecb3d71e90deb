"""One study in our search library or in Optuna, behind the same calls."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

import optuna
from problems import Choices, Range, Space, Values


class Study(Protocol):
    draw_seconds: list[float]

    def draw(self, number: int) -> Values: ...

    def complete(self, number: int, *losses: float) -> None: ...

    def is_pruned(self, number: int, curve: list[float]) -> bool: ...


class OurStudy:
    def __init__(self, commands: IO[str], answers: IO[str]) -> None:
        self.commands = commands
        self.answers = answers
        self.draw_seconds: list[float] = []

    def send(self, *words: object) -> None:
        print(*words, file=self.commands)

    def ask(self, *words: object) -> list[str]:
        self.send(*words)
        self.commands.flush()
        answer = self.answers.readline().split()
        if not answer:
            raise RuntimeError(f"the driver did not answer {words}")
        return answer

    def draw(self, number: int) -> Values:
        seconds, *pairs = self.ask("draw", number)
        self.draw_seconds.append(float(seconds))
        return dict(zip(pairs[::2], map(float, pairs[1::2]), strict=True))

    def complete(self, number: int, *losses: float) -> None:
        self.send("complete", number, *losses)

    def is_pruned(self, number: int, curve: list[float]) -> bool:
        return self.ask("mark", number, len(curve), curve[-1], min(curve), sum(curve) / len(curve)) == ["1"]

    def parent(self, number: int) -> int:
        """The trial whose checkpoint this one starts from, or 0."""
        return int(self.ask("parent", number)[0])


@contextmanager
def our_study(driver: Path, space: Space, sampler: str, seed: int, pruner: str = "") -> Iterator[OurStudy]:
    with subprocess.Popen([driver.resolve()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        study = OurStudy(process.stdin, process.stdout)
        for name, axis in space.items():
            if isinstance(axis, Choices):
                study.send("choices", name, *axis.values)
            else:
                study.send("range", name, axis.low, axis.high, axis.step, int(axis.integer), int(axis.log))
        study.send("sampler", sampler)
        study.send("pruner", pruner)
        study.send("start", seed)
        yield study


def distribution_of(axis: Range | Choices) -> optuna.distributions.BaseDistribution:
    if isinstance(axis, Choices):
        return optuna.distributions.CategoricalDistribution(axis.values)
    if axis.integer:
        return optuna.distributions.IntDistribution(int(axis.low), int(axis.high), log=axis.log, step=int(axis.step))
    return optuna.distributions.FloatDistribution(axis.low, axis.high, log=axis.log, step=axis.step or None)


def tpe(seed: int, multivariate: bool = True) -> optuna.samplers.BaseSampler:
    return optuna.samplers.TPESampler(seed=seed, multivariate=multivariate)


class OptunaStudy:
    """It is kept in memory. Its name, which decides Hyperband's brackets, is the seed."""

    def __init__(
        self,
        space: Space,
        sampler: optuna.samplers.BaseSampler,
        seed: int,
        pruner: optuna.pruners.BasePruner | None = None,
        objectives: int = 1,
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.study = optuna.create_study(
            study_name=str(seed),
            sampler=sampler,
            directions=["minimize"] * objectives,
            pruner=pruner,
        )
        self.distributions = {name: distribution_of(axis) for name, axis in space.items()}
        self.draw_seconds: list[float] = []

    def draw(self, number: int) -> Values:
        start = time.perf_counter()
        self.trial = trial = self.study.ask(self.distributions)
        self.draw_seconds.append(time.perf_counter() - start)
        assert trial.number == number - 1
        return dict(trial.params)

    def complete(self, number: int, *losses: float) -> None:
        self.study.tell(number - 1, losses)

    def is_pruned(self, number: int, curve: list[float]) -> bool:
        self.trial.report(curve[-1], len(curve))
        if pruned := self.trial.should_prune():
            self.study.tell(number - 1, state=optuna.trial.TrialState.PRUNED)
        return bool(pruned)
