"""In its first attempt, 32 processes hang 91 calls deep. Their stacks are more than a pipe holds."""

import os
import time


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    time.sleep(600)


for step in range(1, 4):
    print(f"step={step} loss=0.5", flush=True)
if os.environ["TRAINLEDGER_ATTEMPT"] == "1":
    for _ in range(5):
        os.fork()
    descend(90)
