"""Usage: fail_one_rank.py RANK SCRIPT. Runs an example's training script, whose fifth step raises in that rank."""

import os
import runpy
import sys
from typing import Any

rank, script = sys.argv[1:]
main = runpy.run_path(script)["main"]
real_step = main.__globals__["train_step"]


def broken_step(step: int, *arguments: Any) -> Any:
    if step == 5 and os.environ["JOB_COMPLETION_INDEX"] == rank:
        raise ValueError("the batch is broken")
    return real_step(step, *arguments)


main.__globals__["train_step"] = broken_step
sys.argv = [script]
main()
