"""Tables in Markdown, and the test behind "better" and "worse"."""

from collections.abc import Iterable

from scipy.stats import mannwhitneyu

SIGNIFICANCE = 0.05


def is_lower(these: list[float], those: list[float]) -> bool:
    return bool(mannwhitneyu(these, those, alternative="less").pvalue < SIGNIFICANCE)


def standing(these: list[float], those: list[float]) -> str:
    """How these losses compare with those."""
    return "better than" if is_lower(these, those) else "worse than" if is_lower(those, these) else "level with"


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print("|---" * len(names) + "|")


def verdict(met: bool, claim: str) -> bool:
    print("met:" if met else "MISSED:", claim)
    return met
