"""The service that a Client starts when it is given none.

All Python processes that use one store share one service. Each holds a shared lock on `users.lock`, which the kernel
releases however the process ends. A keeper (keeper.py) stops the service once nobody holds it and nothing runs.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from .errors import LocalServiceError
from .transport import state_directory

# The keeper finds the package wherever the caller did, with no variable that jobs would inherit.
_KEEPER = "import sys; sys.path[:] = sys.argv[3:]; from trainledger.keeper import main; main(*sys.argv[1:3])"


def default_store() -> Path:
    """One for each working directory, since that is where a service's jobs look for files."""
    here = Path.cwd()
    digest = hashlib.sha256(os.fsencode(here)).hexdigest()[:12]
    return state_directory() / "python" / f"{here.name[:40]}-{digest}" / "ledger.db"


def service_directory(store: Path) -> Path:
    return store.with_name(store.name + ".service")


def find_binary() -> str:
    given = os.environ.get("TRAINLEDGER_BIN")
    if found := shutil.which(given or "trainledger"):
        return os.path.abspath(found)
    if given:
        raise LocalServiceError(f"TRAINLEDGER_BIN is {given!r}, which is not an executable file")
    raise LocalServiceError(
        "no server was given, and there is no trainledger program to start one: put it on PATH, "
        "set TRAINLEDGER_BIN to it, or set TRAINLEDGER_SERVER to the URL of a running service"
    )


class LocalService:
    """A hold on the service of a store, which is started if need be."""

    def __init__(self, store: Path) -> None:
        self.store = store.expanduser().resolve()
        self._directory = service_directory(self.store)
        try:
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._hold = os.open(self._directory / "users.lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise LocalServiceError(f"cannot keep a store at {self.store}: {error}") from error
        try:
            fcntl.flock(self._hold, fcntl.LOCK_SH)
            with (self._directory / "start.lock").open("w") as starting:
                fcntl.flock(starting, fcntl.LOCK_EX)
                service = self._running() or self._start()
            self.url: str = service["url"]
            self.token_file = Path(service["tokenFile"])
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        os.close(self._hold)

    def _running(self) -> Any:
        try:
            service = json.loads((self._directory / "service.json").read_text())
            arguments = Path(f"/proc/{service['pid']}/cmdline").read_bytes().split(b"\0")
        except (OSError, ValueError):
            return None
        # The process id may have been given to another program since.
        return service if os.fsencode(self.store) in arguments else None

    def _start(self) -> Any:
        command = [sys.executable, "-P", "-c", _KEEPER, find_binary(), str(self.store), *map(str, sys.path)]
        log = self._directory / "serve.log"
        with log.open("w") as errors:
            # In a session of its own, so that Ctrl-C in a terminal or notebook does not reach it.
            started = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
            )
        if started.stdout and (service := self._running()):
            return service
        raise LocalServiceError(f"the local service did not start: {log.read_text(errors='replace').strip()}")
