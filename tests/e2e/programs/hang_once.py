"""Takes three steps and saves a checkpoint. In the first attempt each rank then hangs, in a function of its own."""

import os
import time


def wait_for_peer() -> None:
    time.sleep(600)


def read_batch() -> None:
    time.sleep(600)


if os.environ["TRAINLEDGER_ATTEMPT"] == "1":
    for step in (1, 2, 3):
        print(f"step={step} loss={1 / step:.2f}")
    print("Checkpoint saved at saved/step-3")
    read_batch() if os.environ["JOB_COMPLETION_INDEX"] == "1" else wait_for_peer()
