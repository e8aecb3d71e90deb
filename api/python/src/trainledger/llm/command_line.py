"""The trainer's flags: those that KatibClient.tune() gives its trials, the initializer's, and our own."""

import argparse
from collections.abc import Sequence

from ..tuning.labels import value_of
from . import initializer
from .flags import count_or_none, json_object

TASKS = {"AutoModelForCausalLM": "CAUSAL_LM", "AutoModelForSequenceClassification": "SEQ_CLS"}


def parse(words: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "trainledger.llm.trainer", description="Fine-tunes a language model with LoRA.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--model_uri", required=True, help="a name on the hub, or the absolute path of a folder")
    add("--transformer_type", required=True, choices=list(TASKS))
    add("--num_labels", type=count_or_none)
    add("--training_parameters", type=json_object, default={}, metavar="JSON", help="fields of TrainingArguments")
    add("--lora_config", type=json_object, default={}, metavar="JSON", help="fields of LoraConfig")
    add("--training_field", type=_field, action="append", default=[], metavar="NAME=VALUE", help="one more field")
    add("--lora_field", type=_field, action="append", default=[], metavar="NAME=VALUE", help="one more field")
    add("--strict", action="store_true", help="refuse unknown fields instead of ignoring them")
    add("--text_column", default="text")
    add("--label_column", default="label")
    add("--max_length", type=int, default=512, help="tokens after which an example is cut off")
    add("--eval_fraction", type=float, default=0.1, help="held out if the data set has no split for evaluation")
    add("--metrics_format", choices=["python", "json"], default="python")
    initializer.add_flags(parser)
    flags = parser.parse_args(words)
    flags.training_parameters = flags.training_parameters | dict(flags.training_field)
    flags.lora_config = flags.lora_config | dict(flags.lora_field)
    return flags


def _field(text: str) -> tuple[str, object]:
    name, equals, label = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value_of(label)
