"""Runs a local service for as long as a Python process uses it or it has work. local.py starts this program."""

import fcntl
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .errors import TrainledgerError
from .local import service_directory
from .transport import Transport, state_directory

_PAUSE_SECONDS = 1
_RECENT_JOBS = 100


def has_work(service: Transport) -> bool:
    """What is stuck before it starts waits for a user, and so is no work."""
    if service.get("/api/v1/jobs", {"phase": "Running", "limit": 1})["items"]:
        return True
    for path, phase in (("jobs", "Pending"), ("studies", "Pending"), ("studies", "Running")):
        if any(not view["stuck"] for view in service.items(f"/api/v1/{path}", {"phase": phase})):
            return True
    # The pods of a job that has just ended may still have to be killed.
    recent = service.get("/api/v1/jobs", {"order": "newest", "limit": _RECENT_JOBS})["items"]
    return any(pod["phase"] == "Running" for job in recent for pod in job["pods"])


def keep(process: subprocess.Popen[str], service: Transport, directory: Path) -> None:
    with (directory / "users.lock").open() as users:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_PAUSE_SECONDS)
                return
            with suppress(BlockingIOError, TrainledgerError):
                # Held until the service has gone, so that a new user waits and then starts another.
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not has_work(service):
                    process.terminate()
                    process.wait()
                    return
            fcntl.flock(users, fcntl.LOCK_UN)


def main(binary: str, store: str) -> None:
    # The caller reaps the parent at once, and is left with no child.
    if os.fork():
        os._exit(0)
    directory = service_directory(Path(store))
    # The service takes the user's token file, which the command line and other processes know too.
    os.environ.pop("TRAINLEDGER_TOKEN", None)
    # A manifest's `python` is then the caller's, even if its environment was never activated.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    process = subprocess.Popen(
        [binary, "serve", "--store", store, "--listen", "127.0.0.1:0"],
        stdout=subprocess.PIPE,
        text=True,
    )
    assert process.stdout
    url = process.stdout.readline().strip()
    if not url:
        sys.exit(f"{binary} exited with status {process.wait()}")
    token_file = state_directory() / "token"
    service = {"pid": process.pid, "url": url, "tokenFile": str(token_file)}
    (directory / "service.json").write_text(json.dumps(service))
    print(url, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    keep(process, Transport(url, token_file=token_file), directory)
