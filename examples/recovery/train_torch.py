"""Trains with DistributedDataParallel, and after a restart goes on to the very same weights.

That takes three things: the optimizer's state is saved with the model, each batch follows from its step alone, and a
checkpoint has its name only once it is whole.
"""

import argparse
import hashlib
import os
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported any later, it keeps gloo's threads, which may abort the process at its exit.
from torch import nn

FEATURES = 16
WIDTH = 64
BATCH_ROWS = 128
STEPS_PER_LINE = 10


def train_step(step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> float:
    """One update; the backward pass averages the gradients across ranks. Returns this rank's loss."""
    torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs = torch.randn(BATCH_ROWS, FEATURES)
    loss = nn.functional.mse_loss(model(inputs), torch.sin(inputs[:, :4]).sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def save(directory: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    path = directory / f"step-{step}.pt"
    partial = path.with_suffix(".partial")
    directory.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        torch.save({"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    print(f"Checkpoint saved at {path}", flush=True)  # This line is all that trainledger needs.


def resume(model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Returns the number of steps that are done."""
    path = os.environ.get("TRAINLEDGER_CHECKPOINT")
    if not path:
        return 0
    saved = torch.load(path)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    print(f"Resuming from {path}", flush=True)
    return int(saved["step"])


def train(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step in range(resume(model, optimizer) + 1, options.steps + 1):
        loss = train_step(step, model, optimizer)
        if dist.get_rank() == 0 and step % STEPS_PER_LINE == 0:
            print(f"step={step} total_steps={options.steps} loss={loss:.6g}", flush=True)
        if dist.get_rank() == 0 and step % options.save_every == 0:
            save(options.checkpoints, step, model, optimizer)

    own_copy = nn.utils.parameters_to_vector(model.parameters()).detach().numpy().tobytes()
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, required=True, help="a directory that all ranks share")
    parser.add_argument("--steps", type=int, default=5000, help="number of updates (default: %(default)s)")
    parser.add_argument("--save-every", type=int, default=500, help="steps per checkpoint (default: %(default)s)")
    options = parser.parse_args()

    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    train(options)  # The model is freed when this returns, before its process group.
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
