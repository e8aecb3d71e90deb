"""Trains across JAX processes, and after a restart goes on to the very same weights.

That takes three things: the momentum is saved with the weights, each batch follows from its step alone, and a
checkpoint has its name only once it is whole.
"""

import argparse
import hashlib
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

FEATURES = 16
WIDTH = 64
BATCH_ROWS = 128
STEPS_PER_LINE = 10

Arrays = list[jax.Array]
State = tuple[Arrays, Arrays]  # The weights, and the momentum of each.


def join_processes() -> None:
    jax.config.update("jax_platforms", "cpu")
    # This service would swallow SIGTERM, and each restart would wait for the whole grace period.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
        process_id=int(os.environ["JAX_PROCESS_ID"]),
        cluster_detection_method="deactivate",
    )


def mean_squared_error(weights: Arrays, inputs: jax.Array) -> jax.Array:
    hidden, output = weights
    return jnp.mean((jax.nn.gelu(inputs @ hidden) @ output - jnp.sin(inputs[:, :4]).sum(axis=1)) ** 2)


def descend(state: State, inputs: jax.Array) -> tuple[State, jax.Array]:
    weights, momentum = state
    loss, gradients = jax.value_and_grad(mean_squared_error)(weights, inputs)
    momentum = jax.tree.map(lambda past, gradient: 0.9 * past + gradient, momentum, gradients)
    return (jax.tree.map(lambda weight, change: weight - 0.01 * change, weights, momentum), momentum), loss


compiled_descend = jax.jit(descend)


def train_step(step: int, state: State) -> tuple[State, float]:
    """One update, from a batch to which every process gives rows."""
    rows = np.random.default_rng([step, jax.process_index()]).standard_normal((BATCH_ROWS, FEATURES), np.float32)
    rows[:, -1] = 1  # Its weights are the biases.
    by_process = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), jax.P("data"))
    state, loss = compiled_descend(state, jax.make_array_from_process_local_data(by_process, rows))
    return state, float(loss)


def save(directory: Path, step: int, state: State) -> None:
    path = directory / f"step-{step}.npz"
    partial = path.with_suffix(".partial")
    weights, momentum = jax.device_get(state)
    directory.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        np.savez(file, *weights, *momentum, step=step)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    print(f"Checkpoint saved at {path}", flush=True)  # This line is all that trainledger needs.


def resume() -> tuple[int, State]:
    """Returns the number of steps that are done, and the state after them."""
    path = os.environ.get("TRAINLEDGER_CHECKPOINT")
    if not path:
        random = np.random.default_rng(0)
        weights = [0.2 * random.standard_normal(shape, np.float32) for shape in ((FEATURES, WIDTH), WIDTH)]
        return 0, (weights, jax.tree.map(np.zeros_like, weights))
    print(f"Resuming from {path}", flush=True)
    with np.load(path) as saved:
        return int(saved["step"]), ([saved["arr_0"], saved["arr_1"]], [saved["arr_2"], saved["arr_3"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, required=True, help="a directory that all ranks share")
    parser.add_argument("--steps", type=int, default=5000, help="number of updates (default: %(default)s)")
    parser.add_argument("--save-every", type=int, default=500, help="steps per checkpoint (default: %(default)s)")
    options = parser.parse_args()

    join_processes()
    done, state = resume()
    for step in range(done + 1, options.steps + 1):
        state, loss = train_step(step, state)
        if jax.process_index() == 0 and step % STEPS_PER_LINE == 0:
            print(f"step={step} total_steps={options.steps} loss={loss:.6g}", flush=True)
        if jax.process_index() == 0 and step % options.save_every == 0:
            save(options.checkpoints, step, state)

    own_copy = b"".join(array.tobytes() for array in jax.device_get(state[0]))
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)


if __name__ == "__main__":
    main()
