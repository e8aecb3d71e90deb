"""Saves a trial's adapter with all that is needed to use it, and loads it."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from peft import PeftConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

MODEL_CLASSES = {"CAUSAL_LM": AutoModelForCausalLM, "SEQ_CLS": AutoModelForSequenceClassification}

# How the base model was loaded; for a classifier, its labels.
_MODEL_OPTIONS = "model_options.json"


def save_adapter(directory: Path, model: Any, tokenizer: Any, base: str, model_options: Mapping[str, Any]) -> None:
    """`base` is the model's name for whoever loads the adapter, who may not see the volume."""
    partial = directory.with_name(directory.name + ".partial")
    model.active_peft_config.base_model_name_or_path = base
    # With "auto", PEFT would ask the hub whether the vocabulary has changed.
    model.save_pretrained(str(partial), save_embedding_layers=False)
    tokenizer.save_pretrained(str(partial))
    (partial / _MODEL_OPTIONS).write_text(json.dumps(model_options))
    for file in partial.iterdir():
        file.chmod(file.stat().st_mode | 0o044)  # Weights are written for their owner alone, who is the pod's user.
    shutil.rmtree(directory, ignore_errors=True)
    partial.rename(directory)


def load_adapter(
    directory: str | os.PathLike[str], base: str | os.PathLike[str] | None = None, **options: Any
) -> tuple[Any, Any]:
    """The model with the adapter, and its tokenizer. `options` go to the base model's `from_pretrained`."""
    path = Path(directory)
    saved = json.loads((path / _MODEL_OPTIONS).read_text())
    if "id2label" in saved:
        saved["id2label"] = {int(index): name for index, name in saved["id2label"].items()}
    config = PeftConfig.from_pretrained(str(path))
    if base is None:
        base, saved["revision"] = config.base_model_name_or_path, config.revision
    model = MODEL_CLASSES[config.task_type].from_pretrained(base, **(saved | options))
    return PeftModel.from_pretrained(model, str(path)), AutoTokenizer.from_pretrained(path)
