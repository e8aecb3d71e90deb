"""What differs between causal language modelling and sequence classification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import datasets
import numpy
import torch

from .errors import BadInput

Rows = Sequence[Mapping[str, Any]]


@dataclass
class CausalLanguageModelling:
    """Each row is one example, ended by the end-of-text token."""

    tokenizer: Any
    text_column: str
    max_length: int

    peft_task = "CAUSAL_LM"

    def model_options(self) -> dict[str, Any]:
        return {}

    def trainer_options(self) -> dict[str, Any]:
        return {"data_collator": self.collate}

    def collate(self, rows: Rows) -> Any:
        texts = [row[self.text_column] + (self.tokenizer.eos_token or "") for row in rows]
        batch = _encode(self.tokenizer, texts, self.max_length)
        # By the mask and not by the token, since padding is often the end-of-text token, which must be learnt.
        batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        return batch


class SequenceClassification:
    peft_task = "SEQ_CLS"

    def __init__(
        self,
        tokenizer: Any,
        text_column: str,
        max_length: int,
        label_column: str,
        num_labels: int | None,
        splits: Sequence[Any],
    ) -> None:
        self.tokenizer, self.text_column, self.max_length = tokenizer, text_column, max_length
        self.label_column = label_column
        self.names, self.class_of = _classes(splits, label_column, num_labels)

    def model_options(self) -> dict[str, Any]:
        return {
            "id2label": dict(enumerate(self.names)),
            "label2id": {name: index for index, name in enumerate(self.names)},
            "pad_token_id": self.tokenizer.pad_token_id,
            "problem_type": "single_label_classification",
            # A model that already classifies something else gets a new head.
            "ignore_mismatched_sizes": True,
        }

    def trainer_options(self) -> dict[str, Any]:
        return {
            "data_collator": self.collate,
            "preprocess_logits_for_metrics": _predictions,
            "compute_metrics": lambda evaluation: scores(evaluation.predictions, evaluation.label_ids),
        }

    def collate(self, rows: Rows) -> Any:
        batch = _encode(self.tokenizer, [row[self.text_column] for row in rows], self.max_length)
        batch["labels"] = torch.tensor([self.class_of[row[self.label_column]] for row in rows])
        return batch


def scores(predicted: Any, wanted: Any) -> dict[str, float]:
    """F1 is the mean over the classes that occur or are predicted."""
    right = predicted == wanted
    f1 = [
        2 * (right & (wanted == label)).sum() / ((predicted == label).sum() + (wanted == label).sum())
        for label in numpy.union1d(predicted, wanted)
    ]
    return {"accuracy": float(right.mean()), "f1": float(numpy.mean(f1))}


def _predictions(logits: Any, labels: Any) -> Any:
    return (logits[0] if isinstance(logits, tuple) else logits).argmax(-1)


def _encode(tokenizer: Any, texts: list[str], max_length: int) -> Any:
    return tokenizer(texts, padding=True, truncation=True, max_length=max_length, return_tensors="pt")


def _classes(splits: Sequence[Any], column: str, count: int | None) -> tuple[list[str], dict[Any, int]]:
    """The names of the classes, and the class of each value in the column."""
    values = {value for split in splits for value in split[column]}
    feature = splits[0].features[column]
    if all(isinstance(value, str | bool) for value in values):
        class_of = {value: index for index, value in enumerate(sorted(values))}
        names = [str(value) for value in class_of]
    elif all(isinstance(value, int) and value >= 0 for value in values):
        class_of = {value: value for value in values}
        names = feature.names if isinstance(feature, datasets.ClassLabel) else list(map(str, range(max(values) + 1)))
    else:
        raise BadInput(f"every row needs a name or a whole number from 0 in the column {column!r}")
    if count is not None and count < len(names):
        raise BadInput(f"num_labels is {count}, but the column {column!r} has {len(names)} classes")
    names = [*names, *map(str, range(len(names), count or 0))]
    if len(names) < 2:
        raise BadInput(f"the column {column!r} has only one class")
    return names, class_of
