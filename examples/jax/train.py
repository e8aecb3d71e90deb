"""Trains one small MLP across the processes of a JAX TrainJob, each on its own shard of generated data."""

import argparse
import hashlib
import http.client
import json
import os
import ssl
import sys
import time
import urllib.request
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

FEATURES = 16
SHARD_ROWS = 16384
BATCH_ROWS = 256
LOSS_LINES = 100
PROGRESS_REPORTS = 20

Weights = list[tuple[jax.Array, jax.Array]]
Rows = tuple[jax.Array, jax.Array]


def join_processes() -> None:
    jax.config.update("jax_platforms", "cpu")
    # This service would swallow SIGTERM, and a job that is stopped would train on until it is killed.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX finds JAX_COORDINATOR_ADDRESS itself, but reads neither of the other two variables.
    jax.distributed.initialize(
        num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
        process_id=int(os.environ["JAX_PROCESS_ID"]),
        cluster_detection_method="deactivate",
    )


def generate_rows(seed: int, count: int) -> Rows:
    """Noisy samples of one fixed function; the seed picks the samples."""
    directions = np.random.default_rng(0).normal(scale=0.3, size=(FEATURES, 4))
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(count, FEATURES))
    targets = np.sin(inputs @ directions).sum(axis=1) + random.normal(scale=0.05, size=count)
    return inputs.astype(np.float32), targets.astype(np.float32)


def initial_weights(width: int) -> Weights:
    random = np.random.default_rng(1)
    return [
        (random.normal(scale=rows**-0.5, size=(rows, columns)).astype(np.float32), np.zeros(columns, np.float32))
        for rows, columns in pairwise((FEATURES, width, width, 1))
    ]


def mean_squared_error(weights: Weights, rows: Rows) -> jax.Array:
    values, targets = rows
    for matrix, bias in weights[:-1]:
        values = jax.nn.gelu(values @ matrix + bias)
    matrix, bias = weights[-1]
    return jnp.mean(((values @ matrix + bias)[:, 0] - targets) ** 2)


def descend(weights: Weights, batch: Rows, learning_rate: float) -> tuple[Weights, jax.Array]:
    # The batch spans all processes, so the gradient of its mean is their average: JAX inserts the all-reduce.
    loss, gradients = jax.value_and_grad(mean_squared_error)(weights, batch)
    return jax.tree.map(lambda weight, gradient: weight - learning_rate * gradient, weights, gradients), loss


compiled_descend = jax.jit(descend)
compiled_error = jax.jit(mean_squared_error)


def train_step(step: int, weights: Weights, shard: Rows, learning_rate: float) -> tuple[Weights, float]:
    """One update, from a batch to which every process gives rows of its shard."""
    picked = np.random.default_rng(step).integers(SHARD_ROWS, size=BATCH_ROWS)
    by_process = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), jax.P("data"))
    inputs, targets = (jax.make_array_from_process_local_data(by_process, column[picked]) for column in shard)
    weights, loss = compiled_descend(weights, (inputs, targets), learning_rate)
    return weights, float(loss)


def report_progress(fraction: float, elapsed_seconds: float, eval_loss: float) -> None:
    """Posts Kubeflow's trainer status, if the job was given a place for it. Training goes on whatever happens."""
    url = os.environ.get("KUBEFLOW_TRAINER_SERVER_URL")
    if not url:
        return
    status = {
        "progressPercentage": int(100 * fraction),
        "estimatedRemainingSeconds": round(elapsed_seconds * (1 - fraction) / fraction),
        "metrics": [{"name": "eval_loss", "value": f"{eval_loss:.6g}"}],
        "lastUpdatedTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    try:
        # Read each time, since a cluster rotates the token.
        token = Path(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text().strip()
        context = None
        if url.startswith("https:"):
            context = ssl.create_default_context(cafile=os.environ["KUBEFLOW_TRAINER_SERVER_CA_CERT"])
        request = urllib.request.Request(
            url,
            data=json.dumps({"trainerStatus": status}).encode(),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        )
        urllib.request.urlopen(request, timeout=2, context=context).close()
    except (OSError, KeyError, ValueError, http.client.HTTPException) as error:
        print(f"progress was not reported: {error}", file=sys.stderr)


def is_due(step: int, steps: int, times: int) -> bool:
    """True on about `times` evenly spaced steps, and on the last."""
    return step % max(1, steps // times) == 0 or step == steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="number of updates (default: %(default)s)")
    parser.add_argument("--learning-rate", type=float, default=0.03, help="step size (default: %(default)s)")
    parser.add_argument("--width", type=int, default=128, help="units in a hidden layer (default: %(default)s)")
    options = parser.parse_args()

    join_processes()
    print(f"process_count={jax.process_count()}", flush=True)

    rank = jax.process_index()
    held_out = generate_rows(seed=2, count=2048)
    shard = generate_rows(seed=3 + rank, count=SHARD_ROWS)
    weights = initial_weights(options.width)
    started = time.monotonic()
    for step in range(1, options.steps + 1):
        weights, loss = train_step(step, weights, shard, options.learning_rate)
        if rank != 0:
            continue
        if step == 1 or is_due(step, options.steps, LOSS_LINES):
            print(f"step={step} loss={loss:.6g}", flush=True)
        if is_due(step, options.steps, PROGRESS_REPORTS):
            # On a local copy, since a computation on the shared weights would need every rank to take part.
            eval_loss = float(compiled_error(jax.device_get(weights), held_out))
            print(f"step={step} eval_loss={eval_loss:.6g}", flush=True)
            report_progress(step / options.steps, time.monotonic() - started, eval_loss)

    own_copy = b"".join(array.tobytes() for array in jax.tree.leaves(jax.device_get(weights)))
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)


if __name__ == "__main__":
    main()
