"""Usage: steady_reporter.py DIRECTORY. Prints and reports numbered samples until DIRECTORY/stop-RANK exists.

It notes in DIRECTORY that it ran, which reports were acknowledged and how many steps it made.
"""

import http.client
import json
import os
import sys
import time
import urllib.request
from pathlib import Path

directory = Path(sys.argv[1])
rank = os.environ["JOB_COMPLETION_INDEX"]
token = Path(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text()


def note(file: str, value: object) -> None:
    with (directory / file).open("a") as notes:
        notes.write(f"{value}\n")


def report(step: int) -> bool:
    """Never repeated, so a report that is stored twice is the service's doing."""
    status = {"metrics": [{"name": f"rank{rank}", "value": str(step)}], "lastUpdatedTime": "2026-01-02T03:04:05Z"}
    request = urllib.request.Request(
        os.environ["KUBEFLOW_TRAINER_SERVER_URL"],
        data=json.dumps({"trainerStatus": status}).encode(),
        headers={"Authorization": f"Bearer {token}"},
    )
    try:
        urllib.request.urlopen(request, timeout=30).close()
    except (OSError, http.client.HTTPException):
        return False
    return True


note("runs", f"node-{rank}")
step = 0
while not (directory / f"stop-{rank}").exists():
    step += 1
    print(f"step={step} loss={1 / step}", flush=True)
    if report(step):
        note(f"acknowledged-{rank}", step)
    time.sleep(0.02)
note(f"steps-{rank}", step)
