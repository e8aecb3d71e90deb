"""Trains one small MLP with DistributedDataParallel under torchrun, each rank on its own generated data."""

import argparse
import hashlib

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported any later, it keeps gloo's threads, which may abort the process at its exit.
from torch import nn

FEATURES = 16
WIDTH = 128
BATCH_ROWS = 256
LOSS_LINES = 100

DIRECTIONS = 0.3 * torch.randn(FEATURES, 4, generator=torch.Generator().manual_seed(0))


def generate_batch() -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy samples of one fixed function."""
    inputs = torch.randn(BATCH_ROWS, FEATURES)
    return inputs, torch.sin(inputs @ DIRECTIONS).sum(dim=1, keepdim=True) + 0.05 * torch.randn(BATCH_ROWS, 1)


def train_step(step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> float:
    """One update; the backward pass averages the gradients across ranks. Returns this rank's loss."""
    torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs, targets = generate_batch()
    loss = nn.functional.mse_loss(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def train(options: argparse.Namespace) -> None:
    torch.manual_seed(1)
    layers = nn.Linear(FEATURES, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=options.learning_rate)
    steps_per_line = max(1, options.steps // LOSS_LINES)
    for step in range(1, options.steps + 1):
        loss = train_step(step, model, optimizer)
        if dist.get_rank() == 0 and (step % steps_per_line == 0 or step in (1, options.steps)):
            print(f"step={step} total_steps={options.steps} loss={loss:.6g}", flush=True)

    own_copy = nn.utils.parameters_to_vector(model.parameters()).detach().numpy().tobytes()
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="number of updates (default: %(default)s)")
    parser.add_argument("--learning-rate", type=float, default=0.03, help="step size (default: %(default)s)")
    options = parser.parse_args()

    # Ranks may share a machine, and a model this small gains nothing from threads.
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    print(f"world_size={dist.get_world_size()}", flush=True)
    train(options)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
