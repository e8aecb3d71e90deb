"""Trials that fine-tune a language model with our trainer."""

import os
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..manifests import without_empty
from .configs import fields_of
from .datasets import Dataset, is_hub_name, provide
from .labels import inert_json
from .plan import Plan, Setting
from .spaces import placeholder, separate
from .volume import MOUNT, Volume

_MODEL_CLASSES = {"causal-lm": "AutoModelForCausalLM", "classification": "AutoModelForSequenceClassification"}


@dataclass(frozen=True)
class LanguageModel:
    """A model to fine-tune with LoRA: its name on the Hugging Face hub, or its folder.

    `training` is a TrainingArguments and `lora` a LoraConfig, or a dictionary of its fields; any field may be a search
    space. `token` is for the hub.
    """

    model: str | os.PathLike[str]
    dataset: Dataset
    _: KW_ONLY
    training: object = field(default=None, repr=False)
    lora: object = None
    task: Literal["causal-lm", "classification"] = "causal-lm"
    revision: str | None = None
    token: str | None = field(default=None, repr=False)
    text_column: str = "text"
    label_column: str = "label"
    num_labels: int | None = None
    max_length: int = 512
    eval_fraction: float = 0.1
    volume: Volume = field(default_factory=Volume)

    def __post_init__(self) -> None:
        if self.task not in _MODEL_CLASSES:
            raise ValueError(f"task must be {' or '.join(map(repr, _MODEL_CLASSES))}, not {self.task!r}")
        if type(self.max_length) is not int or self.max_length < 2:
            raise ValueError(f"max_length must be a whole number of at least 2, not {self.max_length!r}")
        if not 0 <= self.eval_fraction < 1:
            raise ValueError(f"eval_fraction must be at least 0 and below 1, not {self.eval_fraction!r}")
        if self.num_labels is not None and self.task != "classification":
            raise ValueError("num_labels needs task='classification'")


def language_model_plan(target: LanguageModel, setting: Setting) -> Plan:
    if setting.objective in ("eval_accuracy", "eval_f1") and target.task != "classification":
        raise ValueError(f"the objective {setting.objective} needs task='classification'")
    training, training_spaces = separate(_with_defaults(fields_of(target.training, "training"), setting))
    lora, lora_spaces = separate(fields_of(target.lora, "lora"))
    if both := training_spaces.keys() & lora_spaces.keys():
        raise ValueError(f"{min(both)} is searched in both training and lora")
    if training.get("push_to_hub"):
        raise ValueError("push_to_hub would have all trials write to one repository; push what load_best() gives")
    plan = Plan([], training_spaces | lora_spaces)
    if token := _token(target.token, training.pop("hub_token", None)):
        plan.secrets["HF_TOKEN"] = token
    target.volume.add_to(plan, setting)
    if setting.processes > 1 and not setting.local:
        plan.mounts["/dev/shm"] = {"emptyDir": {"medium": "Memory"}}  # NCCL needs more than a container's 64 MB.
    provider, data = provide(target.dataset, plan, setting)
    model = _model_uri(target.model, setting)
    flags = {
        "model_uri": model,
        "transformer_type": _MODEL_CLASSES[target.task],
        "model_provider": "hf",
        "model_provider_parameters": inert_json(without_empty({"model_uri": model, "revision": target.revision})),
        "dataset_provider": provider,
        "dataset_provider_parameters": inert_json(data),
        "model_dir": f"{MOUNT}/{setting.study}/model",
        "dataset_dir": f"{MOUNT}/{setting.study}/dataset",
        "training_parameters": _as_json(training, "training"),
        "lora_config": _as_json(lora, "lora"),
        "text_column": target.text_column,
        "label_column": target.label_column,
        "num_labels": target.num_labels,
        "max_length": target.max_length,
        "eval_fraction": target.eval_fraction,
        "metrics_format": "json",
    }
    launcher = ["-m", "torch.distributed.run"] if setting.workers * setting.processes > 1 else []
    plan.command = [
        setting.python,
        *launcher,
        *("-m", "trainledger.llm.trainer", "--strict"),
        *(f"--{name}={value}".replace("$", "$$") for name, value in flags.items()),
        *(f"--training_field={name}={placeholder(name)}" for name in training_spaces),
        *(f"--lora_field={name}={placeholder(name)}" for name in lora_spaces),
    ]
    if setting.local and "OMP_NUM_THREADS" not in os.environ:
        # Each process would otherwise start a thread for every core.
        share = (os.cpu_count() or 1) // (setting.parallel_trials * setting.workers * setting.processes)
        plan.env.append({"name": "OMP_NUM_THREADS", "value": str(max(1, share))})
    return plan


def _with_defaults(training: dict[str, object], setting: Setting) -> dict[str, object]:
    """Fractions of the run, so that a short one has a curve too, and a pruner has something to look at."""
    defaults: dict[str, object] = {"logging_steps": 0.01}
    if not any(name.startswith("save_") or name == "load_best_model_at_end" for name in training):
        defaults["save_strategy"] = "no"
    if setting.pruned and setting.objective.startswith("eval_"):
        defaults |= {"eval_strategy": "steps", "eval_steps": 0.1}
    return defaults | training


def _token(given: str | None, in_training: object) -> str | None:
    if given and in_training and given != in_training:
        raise ValueError("token and the training's hub_token differ; a trial has one token for the hub")
    return given or (str(in_training) if in_training else None)


def _model_uri(model: str | os.PathLike[str], setting: Setting) -> str:
    path = Path(model).expanduser()
    if not setting.local and path.is_absolute():
        return str(path)  # In the image, or on the volume.
    if (path / "config.json").is_file():
        if not setting.local:
            raise ValueError(f"the model's folder {path} cannot be sent to a cluster; name a model on the hub")
        return str(path.absolute())
    if isinstance(model, str) and is_hub_name(model):
        return model.removeprefix("hf://")
    raise FileNotFoundError(f"{model} is neither a name on the hub nor a folder with a config.json")


def _as_json(fields: dict[str, Any], name: str) -> str:
    for key, value in fields.items():
        try:
            inert_json(value)
        except (TypeError, ValueError):
            raise TypeError(f"{name}'s {key} must be a search space or a value that JSON can hold") from None
    return inert_json(fields)
