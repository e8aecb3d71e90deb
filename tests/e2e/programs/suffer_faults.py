"""Usage: suffer_faults.py FAULTS SCRIPT [ARGUMENT...]. Runs an example's training script, with a fault in each attempt.

FAULTS is a list such as kill:1:70,freeze:0:170, which gives the rank and the step. The process signals itself or its
own supervisor, so the fault comes at that very step however busy the machine is.
"""

import os
import runpy
import signal
import sys
import time
from pathlib import Path
from typing import Any


def own_supervisor() -> int:
    pid = os.getpid()
    while Path(f"/proc/{pid}/comm").read_text() != "tl-supervisor\n":
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    return pid


FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "evict": lambda: os.kill(own_supervisor(), signal.SIGTERM),
}

faults, *sys.argv = sys.argv[1:]
due = dict(enumerate(faults.split(","), start=1)).get(int(os.environ["TRAINLEDGER_ATTEMPT"]), "::")
fault, rank, at = due.split(":")
main = runpy.run_path(sys.argv[0])["main"]
real_step = main.__globals__["train_step"]


def troubled_step(step: int, *arguments: Any) -> Any:
    if str(step) == at and os.environ["JOB_COMPLETION_INDEX"] == rank:
        FAULTS[fault]()
        time.sleep(600)
    return real_step(step, *arguments)


main.__globals__["train_step"] = troubled_step
main()
