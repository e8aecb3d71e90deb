"""The TrainingArguments and the LoraConfig of a trial."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from transformers import TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from .errors import BadInput
from .fields import fields_for

# Names in transformers 4, which Katib's client pins. warmup_steps now takes a ratio too.
_RENAMED = {"evaluation_strategy": "eval_strategy", "warmup_ratio": "warmup_steps", "no_cuda": "use_cpu"}
# These describe the machine or the library of whoever wrote the JSON.
_OF_THE_CLIENT = ("local_rank", "peft_version", "runtime_config")


def training_arguments(given: Mapping[str, Any], output: Path | None, *, strict: bool) -> TrainingArguments:
    given = {name: value for name, value in given.items() if name not in _OF_THE_CLIENT and not _is_masked(value)}
    for old, new in _RENAMED.items():
        if (value := given.pop(old, None)) and given.get(new) in (None, 0, "no"):
            given[new] = value
    fields = fields_for(TrainingArguments, given, strict=strict)
    if not fields.get("fsdp"):
        fields.pop("fsdp", None)
        fields.pop("fsdp_config", None)
    if not strict and isinstance(fields.get("report_to"), list):
        # Transformers 4 lists whatever is installed beside the client.
        fields["report_to"] = [name for name in fields["report_to"] if name in get_available_reporting_integrations()]
    if not torch.accelerator.is_available():
        fields["use_cpu"] = True  # Without it, several processes would each train alone.
    if output:
        fields["output_dir"] = str(output)
    fields.setdefault("ddp_find_unused_parameters", False)
    # Examples stay text until they are collated, and PEFT's wrapper hides the name of the labels.
    fields |= {"disable_tqdm": True, "remove_unused_columns": False, "label_names": ["labels"]}
    return _build(TrainingArguments, fields)


def lora_config(given: Mapping[str, Any], task_type: str, *, strict: bool) -> LoraConfig:
    given = {name: value for name, value in given.items() if name not in _OF_THE_CLIENT}
    fields = fields_for(LoraConfig, given, strict=strict)
    if fields.setdefault("task_type", task_type) != task_type:
        raise BadInput(f"the LoraConfig's task_type is {fields['task_type']}, but the model's task is {task_type}")
    return _build(LoraConfig, fields | {"inference_mode": False})


def _is_masked(value: object) -> bool:
    """TrainingArguments.to_dict() writes `<HUB_TOKEN>` for a token, even for none."""
    return isinstance(value, str) and re.fullmatch(r"<[A-Z_]+_TOKEN>", value) is not None


def _build(cls: Any, fields: Mapping[str, Any]) -> Any:
    try:
        return cls(**fields)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{cls.__name__}: {error}") from error
