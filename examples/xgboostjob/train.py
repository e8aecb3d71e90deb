"""Grows one set of trees with XGBoost, each rank on its own generated rows."""

import argparse
import hashlib
import os
import socket

import numpy as np
import xgboost
from xgboost import collective
from xgboost.tracker import RabitTracker

FEATURES = 8
ROWS = 2000


def train(rounds: int) -> None:
    inputs = np.random.default_rng(collective.get_rank()).normal(size=(ROWS, FEATURES))
    rows = xgboost.DMatrix(inputs, label=np.sin(inputs[:, :4]).sum(axis=1), nthread=1)
    booster = xgboost.Booster({"max_depth": 4, "eta": 0.1, "nthread": 1}, [rows])
    for step in range(1, rounds + 1):
        booster.update(rows, step - 1)
        loss = float(booster.eval(rows).rpartition(":")[2])  # Over all ranks' rows, so every rank must ask.
        if collective.get_rank() == 0:
            print(f"step={step} total_steps={rounds} loss={loss:.6g}", flush=True)
    print(f"weights_sha256: {hashlib.sha256(booster.save_raw()).hexdigest()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100, help="number of trees (default: %(default)s)")
    options = parser.parse_args()

    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    tracker = None
    if rank == 0:  # The Master trains too, and runs the tracker through which the ranks find each other.
        tracker = RabitTracker(world_size, socket.gethostbyname(host), port, sortby="task")
        tracker.start()
    with collective.CommunicatorContext(dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=f"{rank:04}"):
        print(f"world_size={collective.get_world_size()}", flush=True)
        train(options.rounds)
    if tracker:
        tracker.wait_for()  # The job ends with the Master, so it waits for the others.


if __name__ == "__main__":
    main()
