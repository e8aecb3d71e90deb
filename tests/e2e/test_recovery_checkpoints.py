"""Which checkpoint `trainledger parse` finds in the lines of common trainers."""

import json

import pytest
from support.processes import Cli

FOUND = {
    "Transformers": (
        """[INFO|trainer.py:3993] 2026-05-01 10:00:00,123 >> Saving model checkpoint to out/checkpoint-500
        Configuration saved in out/checkpoint-500/config.json
        Model weights saved in out/checkpoint-500/model.safetensors
        Deleting older checkpoint [out/checkpoint-100] due to args.save_total_limit""",
        "out/checkpoint-500",
        500,
    ),
    "Lightning": (
        "Epoch 2, global step 150: 'val_loss' reached 0.3 (best 0.3), saving model to '/a b/step=150.ckpt' as top 1",
        "/a b/step=150.ckpt",
        150,
    ),
    "Keras": ("Epoch 3: saving model to training/cp-0003.weights.h5", "training/cp-0003.weights.h5", None),
    "TensorFlow": ("INFO:tensorflow:Saving checkpoints for 1000 into /m/model.ckpt.", "/m/model.ckpt", 1000),
    "DeepSpeed": (
        "[logging.py:96:log_dist] [Rank 0] Saving model checkpoint: out/global_step100/mp_rank_00_model_states.pt",
        "out/global_step100/mp_rank_00_model_states.pt",
        100,
    ),
    "Megatron": (
        """saving checkpoint at iteration    1000 to /ckpt/gpt in torch_dist format
        successfully saved checkpoint from iteration    1000 to /ckpt/gpt [ t 1/1, p 1/1 ]""",
        "/ckpt/gpt",
        1000,
    ),
    "torchtune": (
        """Model checkpoint of size 9.25 GiB saved to /out/epoch_0/model.safetensors
        Saving checkpoint took 12.30 secs""",
        "/out/epoch_0/model.safetensors",
        None,
    ),
    "Accelerate": (
        """INFO - accelerate.accelerator - Saving current state to out/step_500
        INFO - accelerate.checkpointing - Optimizer state saved in out/step_500/optimizer.bin""",
        "out/step_500",
        500,
    ),
    "Orbax": ("INFO:absl:Finished saving checkpoint to `gs://bucket/run/100`.", "gs://bucket/run/100", 100),
    "nanoGPT": ("saving checkpoint to out-shakespeare-char", "out-shakespeare-char", None),
    "a count of saves": ("step=900 loss=0.5\nSaving current state to out/checkpoint_3", "out/checkpoint_3", 900),
    "the latest step": ("step=40 loss=0.5\nEpoch 4 | Training snapshot saved at snapshot.pt", "snapshot.pt", 40),
}

NONE = [
    "Saved checkpoint in 3.5s",
    "Checkpoint saved at 10:42:07",
    "Saving checkpoint at 2026-05-01T10:00:00",
    "Saved model 3/10",
    "Saving model state to disk",
    "Finished saving checkpoint (finalized tmp dir) to `/ckpt/100.orbax-checkpoint-tmp-0/state`.",
    "Restoring states from the checkpoint path at /logs/last.ckpt",
    "INFO:absl:[process=0] Started async saving checkpoint to /ckpt/100.",
    "Error saving checkpoint to /ckpt/100",
]


@pytest.mark.parametrize(("output", "path", "step"), FOUND.values(), ids=FOUND.keys())
def test_a_checkpoint_is_found(cli: Cli, output: str, path: str, step: int | None) -> None:
    found = json.loads(cli("parse", "-", "-o", "json", stdin=output + "\n").stdout)
    assert found["checkpoint"] == {"path": path, "step": step}
    assert f"Checkpoint: {path}" in cli("parse", "-", stdin=output + "\n").stdout


@pytest.mark.parametrize("line", NONE)
def test_other_talk_of_checkpoints_gives_none(cli: Cli, line: str) -> None:
    assert "checkpoint" not in json.loads(cli("parse", "-", "-o", "json", stdin=line + "\n").stdout)


@pytest.mark.parametrize(
    "line",
    ["Resuming training from checkpoint with epoch 2 and global step 20", "Continuing training from global step 20"],
)
def test_the_bar_counts_on_after_a_line_that_tells_of_resuming(cli: Cli, line: str) -> None:
    """Otherwise no later checkpoint that is only announced would count."""
    bars = "".join(
        f"{step * 100 // 40}%|###   | {step}/40 [00:01<00:02, 9.5it/s]\n{{'loss': '2.4'}}\n" for step in (24, 28)
    )
    assert json.loads(cli("parse", "-", "-o", "json", stdin=f"{line}\n{bars}").stdout)["step"] == 28
