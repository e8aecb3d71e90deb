"""Fits one linear model under mpirun, each rank on its own generated data."""

import argparse
import hashlib
import random
from array import array

from mpi4py import MPI

TRUTH = (1.5, -2.0, 0.5, 3.0)
BATCH_ROWS = 32


def loss_and_gradient(weights: "array[float]", generator: random.Random) -> "array[float]":
    """Both in one buffer, so that one reduction serves them."""
    sums = array("d", [0.0] * (1 + len(weights)))
    for _ in range(BATCH_ROWS):
        inputs = [generator.gauss(0, 1) for _ in weights]
        error = sum((w - t) * x for w, t, x in zip(weights, TRUTH, inputs, strict=True)) + generator.gauss(0, 0.1)
        for index, term in enumerate([error, *(2 * x for x in inputs)]):
            sums[index] += error * term / BATCH_ROWS
    return sums


def say(line: str) -> None:
    """In one write, since mpirun joins the ranks' output as it comes."""
    print(line + "\n", end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="number of updates (default: %(default)s)")
    parser.add_argument("--learning-rate", type=float, default=0.02, help="step size (default: %(default)s)")
    options = parser.parse_args()

    world = MPI.COMM_WORLD
    say(f"world_size={world.size}")
    generator = random.Random(world.rank)
    weights = array("d", [0.0] * len(TRUTH))
    for step in range(1, options.steps + 1):
        sums = loss_and_gradient(weights, generator)
        world.Allreduce(MPI.IN_PLACE, sums)
        loss, *gradient = (total / world.size for total in sums)
        for index, slope in enumerate(gradient):
            weights[index] -= options.learning_rate * slope
        if world.rank == 0:
            say(f"step={step} total_steps={options.steps} loss={loss:.6g}")
    say(f"weights_sha256: {hashlib.sha256(weights).hexdigest()}")


if __name__ == "__main__":
    main()
