"""Where a trial's files are in a study's folder, beside `model` and `dataset`."""

from pathlib import Path

# Begins the line of output that ends with the adapter's path.
SAVED = "Saved the adapter in "


def trial_directory(study: Path, trial: str) -> Path:
    return study / "trials" / trial


def adapter_directory(trial: Path) -> Path:
    return trial / "adapter"
