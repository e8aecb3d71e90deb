"""Reports what a Hugging Face Trainer logs: `Trainer(..., callbacks=[ReportCallback()])`."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from .reporting import report


class ReportCallback(TrainerCallback):  # type: ignore[misc]
    """Reports every logged number in full, from the first process: losses, evaluation metrics and the summary."""

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if state.is_world_process_zero:
            numbers = {name: value for name, value in (logs or {}).items() if isinstance(value, Real)}
            # An evaluation without training has no steps to count towards.
            report(numbers, step=state.global_step, total_steps=state.max_steps or None)
