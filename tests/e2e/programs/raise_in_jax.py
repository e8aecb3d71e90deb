"""Usage: raise_in_jax.py RANK. That rank raises, while the other waits for it in a collective operation."""

import os
import sys

import jax
from jax.experimental import multihost_utils


def train_step(step: int) -> None:
    if step == 3 and jax.process_index() == int(sys.argv[1]):
        raise ValueError("boom")
    multihost_utils.process_allgather(step)


jax.distributed.initialize(
    num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
    process_id=int(os.environ["JAX_PROCESS_ID"]),
    cluster_detection_method="deactivate",
)
for step in range(10):
    train_step(step)
