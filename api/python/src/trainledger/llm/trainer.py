"""Fine-tunes a language model with LoRA, alone or under torchrun, and saves the adapter on the study's volume."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers
from peft import get_peft_model
from transformers.integrations import KubeflowCallback

from . import command_line
from .adapter import MODEL_CLASSES, save_adapter
from .errors import BadInput, exit_on_bad_input
from .initializer import initialize, is_folder
from .layout import SAVED, adapter_directory, trial_directory
from .printing import PrintMetrics
from .settings import lora_config, training_arguments
from .sources import model_name
from .splits import load_splits
from .tasks import CausalLanguageModelling, SequenceClassification

Task = CausalLanguageModelling | SequenceClassification


class _Terminated(BaseException):
    pass


def fine_tune(flags: argparse.Namespace) -> None:
    transformers.logging.disable_progress_bar()
    trial = os.environ.get("KATIB_TRIAL_NAME")
    output = trial_directory(flags.model_dir.parent, trial) if trial else None
    peft_task = command_line.TASKS[flags.transformer_type]
    # Before the fetch, so that a wrong field is told at once.
    lora = lora_config(flags.lora_config, peft_task, strict=flags.strict)
    arguments = training_arguments(flags.training_parameters, output, strict=flags.strict)
    initialize(flags)

    folder = Path(flags.model_uri) if is_folder(flags.model_uri) else flags.model_dir
    if not (folder / "config.json").is_file():
        raise BadInput(f"there is no model in {folder}: it lacks config.json")
    labels = [flags.label_column] if peft_task == "SEQ_CLS" else []
    train, evaluation = load_splits(flags.dataset_dir, flags.text_column, labels, flags.eval_fraction)
    task = _task(flags, folder, [split for split in (train, evaluation) if split is not None])

    transformers.set_seed(arguments.seed)  # The adapter and a new head start from random weights.
    lora.revision = flags.model_provider_parameters.get("revision")
    model = _adapted_model(folder, task, lora)
    printer = PrintMetrics(flags.metrics_format)
    trainer = transformers.Trainer(
        model, arguments, train_dataset=train, eval_dataset=evaluation, callbacks=[printer], **task.trainer_options()
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.remove_callback(KubeflowCallback)  # It would post each value again, and without its step.

    def save() -> None:
        if trainer.is_world_process_zero():
            directory = adapter_directory(Path(arguments.output_dir).absolute())
            save_adapter(directory, model, task.tokenizer, model_name(flags.model_uri), task.model_options())
            print(f"{SAVED}{directory}", flush=True)

    if trainer.is_world_process_zero():
        print(f"Training on {len(train)} examples in {arguments.world_size} process(es)", flush=True)
    signal.signal(signal.SIGTERM, _terminate)
    try:
        trainer.train()
        stale = printer.evaluated_at != trainer.state.global_step or arguments.load_best_model_at_end
        if evaluation is not None and stale:
            trainer.evaluate()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except _Terminated:
        save()  # A pruned trial can still be the best.
        _exit_now(128 + signal.SIGTERM)
    save()
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        _exit_now(0)


def _exit_now(status: int) -> NoReturn:
    """Freeing a process group can deadlock: it holds the GIL and joins Gloo's threads, which may be waiting for it."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _terminate(number: int, frame: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # torchrun passes on a second one.
    raise _Terminated


def _task(flags: argparse.Namespace, folder: Path, splits: list[Any]) -> Task:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    positions = getattr(transformers.AutoConfig.from_pretrained(folder), "max_position_embeddings", flags.max_length)
    max_length = min(flags.max_length, tokenizer.model_max_length, positions)
    if flags.transformer_type == "AutoModelForCausalLM":
        return CausalLanguageModelling(tokenizer, flags.text_column, max_length)
    return SequenceClassification(
        tokenizer, flags.text_column, max_length, flags.label_column, flags.num_labels, splits
    )


def _adapted_model(folder: Path, task: Task, lora: Any) -> Any:
    base, loading = MODEL_CLASSES[task.peft_task].from_pretrained(
        folder, output_loading_info=True, **task.model_options()
    )
    if task.peft_task == "SEQ_CLS":
        # Else Trainer expects the model to divide its loss among processes and accumulated steps, and none does.
        base.accepts_loss_kwargs = False
    # Layers that the checkpoint lacks are random, and would be other ones when the adapter is loaded.
    if new := {key.rpartition(".")[0] for key in loading["missing_keys"]}:
        lora.modules_to_save = sorted(new.union(lora.modules_to_save or ()))
    try:
        return get_peft_model(base, lora)
    except ValueError as error:
        raise BadInput(f"LoraConfig: {error}") from error


if __name__ == "__main__":
    with exit_on_bad_input():
        fine_tune(command_line.parse())
