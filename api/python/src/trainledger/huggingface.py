"""Reports what a Hugging Face Trainer logs and saves: `Trainer(..., callbacks=[ReportCallback()])`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import CallbackHandler

from .reporting import report


class ReportCallback(TrainerCallback):  # type: ignore[misc]
    """Reports, from the first process, each checkpoint and every logged number in full, evaluation included."""

    def on_init_end(self, *args: Any, **kwargs: Any) -> None:
        _displace_kubeflow_callback()

    def on_train_begin(self, *args: Any, **kwargs: Any) -> None:
        _displace_kubeflow_callback()  # For one that came through Trainer.add_callback().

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

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        directory = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        # Trainer.hyperparameter_search() saves elsewhere, and tells no callback where.
        if state.is_world_process_zero and os.path.isdir(directory):
            report(checkpoint=directory, step=state.global_step, total_steps=state.max_steps or None)


def _displace_kubeflow_callback() -> None:
    """Inside a job, Transformers 5 adds a reporter that repeats old values without their step, and has no switch.

    A callback is not given its Trainer's list of callbacks, so that is found among the callers.
    """
    for caller in inspect.stack(context=0):
        if isinstance(handler := caller.frame.f_locals.get("self"), CallbackHandler):
            handler.callbacks = [other for other in handler.callbacks if type(other).__name__ != "KubeflowCallback"]
            return
