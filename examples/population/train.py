"""Descends a noisy bowl for a few steps, going on from a checkpoint if there is one.

A high rate gets near the bottom quickly, and only a low one then settles there, so the best rate changes over time.
"""

import argparse
import json
import random
from pathlib import Path

DIMENSIONS = 50
STEPS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learning-rate", type=float, required=True)
    parser.add_argument("--checkpoints", type=Path, required=True, help="the study's suggestion_trial_dir")
    options = parser.parse_args()

    checkpoint = options.checkpoints / "state.json"
    done, weights = json.loads(checkpoint.read_text()) if checkpoint.exists() else (0, [10.0] * DIMENSIONS)
    for step in range(done + 1, done + STEPS + 1):
        noise = random.Random(step)
        weights = [weight - options.learning_rate * (weight + noise.gauss(0, 1)) for weight in weights]
    checkpoint.write_text(json.dumps([step, weights]))
    print(f"step={step} loss={sum(weight**2 for weight in weights) / DIMENSIONS:.6g}")


if __name__ == "__main__":
    main()
