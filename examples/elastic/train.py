"""Trains under torchrun on a number of nodes that may change, and neither loses nor repeats a step when it does.

Each step's batch follows from the step alone and is divided among the ranks that there are. On SIGTERM the ranks agree
on a last step and save it, and whoever starts next goes on from there.
"""

import argparse
import hashlib
import signal
import sys
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported any later, it keeps gloo's threads, which may abort the process at its exit.
from torch import nn

FEATURES = 16
WIDTH = 64
BATCH_ROWS = 240  # Two, three or four ranks get equal shares.
STEPS_PER_CHECKPOINT = 100


def train_step(step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> float:
    """One update; the backward pass averages the gradients across ranks. Returns this rank's loss."""
    torch.manual_seed(step)
    inputs = torch.randn(BATCH_ROWS, FEATURES)[dist.get_rank() :: dist.get_world_size()]
    loss = nn.functional.mse_loss(model(inputs), torch.sin(inputs[:, :4]).sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def save(path: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    partial = path.with_suffix(".partial")
    torch.save({"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, partial)
    partial.replace(path)


def resume(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Returns the number of steps that are done."""
    if not path.exists():
        return 0
    saved = torch.load(path)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    return int(saved["step"])


def on_any_rank(holds: bool) -> bool:
    votes = torch.tensor(int(holds))
    dist.all_reduce(votes)
    return bool(votes)


def train(options: argparse.Namespace, terminated: threading.Event) -> bool:
    """Returns whether the training is complete."""
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    checkpoint = options.checkpoints / "latest.pt"
    for step in range(resume(checkpoint, model, optimizer) + 1, options.steps + 1):
        loss = train_step(step, model, optimizer)
        stopping = on_any_rank(terminated.is_set())
        if dist.get_rank() == 0:
            print(f"step={step} total_steps={options.steps} loss={loss:.6g} ranks={dist.get_world_size()}", flush=True)
            if stopping or step % STEPS_PER_CHECKPOINT == 0:
                save(checkpoint, step, model, optimizer)
        if stopping:
            return False
        if on_any_rank((options.checkpoints / "finish").exists()):
            break
        time.sleep(options.pause)

    own_copy = nn.utils.parameters_to_vector(model.parameters()).detach().numpy().tobytes()
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--checkpoints", type=Path, required=True, help="a shared directory; a file `finish` in it ends the training"
    )
    parser.add_argument("--steps", type=int, default=2000, help="number of updates (default: %(default)s)")
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between steps, to leave time for a resize")
    options = parser.parse_args()

    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    complete = train(options, terminated)  # The model is freed when this returns, before its process group.
    dist.barrier()
    dist.destroy_process_group()
    sys.exit(0 if complete else 128 + signal.SIGTERM)  # One Worker's success would end an elastic job.


if __name__ == "__main__":
    main()
