"""Trains one small network with MultiWorkerMirroredStrategy, each worker on its own generated data."""

import argparse
import hashlib
from typing import Any

import tensorflow as tf

FEATURES = 8
WIDTH = 32
BATCH_ROWS = 128


def generate_batch(step: Any, worker: Any) -> tuple[Any, Any]:
    inputs = tf.random.stateless_normal((BATCH_ROWS, FEATURES), seed=tf.stack([step, worker]))
    return inputs, tf.reduce_sum(tf.sin(inputs[:, :4]), axis=1, keepdims=True)


def train(strategy: Any, options: argparse.Namespace) -> None:
    with strategy.scope():  # Every worker starts from the values that worker 0 draws.
        hidden = tf.Variable(tf.random.normal((FEATURES, WIDTH), stddev=0.3))
        output = tf.Variable(tf.random.normal((WIDTH, 1), stddev=0.1))
    weights = [hidden, output]

    def mean_loss_and_gradients(step: Any) -> Any:
        context = tf.distribute.get_replica_context()
        inputs, targets = generate_batch(step, context.replica_id_in_sync_group)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.tanh(inputs @ hidden) @ output - targets))
        return context.all_reduce("MEAN", [loss, *tape.gradient(loss, weights)])

    def update(step: Any) -> Any:
        loss, *gradients = strategy.experimental_local_results(strategy.run(mean_loss_and_gradients, (step,)))[0]
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.assign_sub(options.learning_rate * gradient)
        return loss

    train_step = tf.function(update)
    for step in range(1, options.steps + 1):
        loss = float(train_step(tf.constant(step)))
        if strategy.cluster_resolver.task_id == 0:
            print(f"step={step} total_steps={options.steps} loss={loss:.6g}", flush=True)

    own_copy = b"".join(weight.numpy().tobytes() for weight in weights)
    print(f"weights_sha256: {hashlib.sha256(own_copy).hexdigest()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="number of updates (default: %(default)s)")
    parser.add_argument("--learning-rate", type=float, default=0.05, help="step size (default: %(default)s)")
    options = parser.parse_args()

    strategy = tf.distribute.MultiWorkerMirroredStrategy()  # It finds the other workers in TF_CONFIG.
    print(f"world_size={strategy.num_replicas_in_sync}", flush=True)
    train(strategy, options)


if __name__ == "__main__":
    main()
