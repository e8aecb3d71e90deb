"""Prints what a Trainer logs in a form that a study reads. The Trainer's own lines round the values."""

import json
from collections.abc import Mapping
from numbers import Real
from typing import Any

from transformers import TrainerCallback


class PrintMetrics(TrainerCallback):  # type: ignore[misc]
    """As JSON, or as the Python dictionary that the filter of KatibClient.tune() expects."""

    def __init__(self, form: str) -> None:
        self.write = json.dumps if form == "json" else repr
        self.evaluated_at: int | None = None

    def on_log(self, args: Any, state: Any, control: Any, logs: Mapping[str, Any], **kwargs: Any) -> None:
        if state.is_world_process_zero:
            numbers = {name: float(value) for name, value in logs.items() if isinstance(value, Real)}
            print(self.write({"step": state.global_step, "max_steps": state.max_steps} | numbers), flush=True)

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.evaluated_at = state.global_step
