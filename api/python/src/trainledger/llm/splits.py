"""Picks the examples to train on and those to evaluate on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import numpy

from .errors import BadInput

_EVALUATION_SPLITS = ("validation", "eval", "test")


def load_splits(directory: Path, text_column: str, columns: Sequence[str], eval_fraction: float) -> tuple[Any, Any]:
    """The second is None if there is no split for it and `eval_fraction` is 0. Nothing is written to the volume."""
    if not directory.is_dir():
        raise BadInput(f"there is no data set in {directory}; the storage initializer must run first")
    loaded = datasets.load_from_disk(str(directory))
    splits = dict(loaded) if isinstance(loaded, datasets.DatasetDict) else {"train": loaded}
    if len(splits) == 1:
        splits = {"train": next(iter(splits.values()))}
    if "train" not in splits:
        raise BadInput(f"the data set has no split named train, only {', '.join(splits)}")

    def usable(name: str) -> Any:
        split = splits[name]
        for column in (text_column, *columns):
            if column not in split.column_names:
                raise BadInput(f"the data set has no column {column!r}, only {', '.join(split.column_names)}")
        if getattr(split.features[text_column], "dtype", None) not in ("string", "large_string"):
            raise BadInput(f"the column {text_column!r} does not hold text")
        rows = split.filter(lambda text: bool(text and text.strip()), input_columns=text_column, keep_in_memory=True)
        if len(rows) == 0:
            raise BadInput(f"the data set's {name} split has no text")
        return rows

    train = usable("train")
    for name in _EVALUATION_SPLITS:
        if name in splits:
            return train, usable(name)
    if eval_fraction == 0:
        return train, None
    if len(train) < 2:
        raise BadInput("the data set has one example, so none can be held out for evaluation")
    held_out = min(max(1, round(len(train) * eval_fraction)), len(train) - 1)
    # The seed is not the trial's: all trials must be judged on the same examples.
    order = numpy.random.default_rng(0).permutation(len(train))
    return train.select(order[held_out:], keep_in_memory=True), train.select(order[:held_out], keep_in_memory=True)
