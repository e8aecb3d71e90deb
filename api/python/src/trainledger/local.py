"""The service that a Client uses when it is given none.

`trainledger start` finds or starts it. One that was started so stops once it has no work and nobody holds a shared lock
on `users.lock`, which the kernel releases however a process ends.
"""

import fcntl
import os
import resource
import sys
from pathlib import Path

from .errors import LocalServiceError
from .program import ProgramFailed, output_of
from .transport import state_directory


class LocalService:
    """A hold on the service of a store, by default of the one that the command line uses too."""

    def __init__(self, store: Path | None) -> None:
        self.store = (store or state_directory() / "ledger.db").expanduser().resolve()
        directory = self.store.with_name(self.store.name + ".d")
        try:
            directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            directory.mkdir(mode=0o700, exist_ok=True)
            self._hold = os.open(directory / "users.lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise LocalServiceError(f"cannot keep a store at {self.store}: {error}") from error
        try:
            fcntl.flock(self._hold, fcntl.LOCK_SH)
            self.url = self._start()
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        os.close(self._hold)

    @staticmethod
    def launch() -> dict[str, object]:
        """What this process's jobs inherit, whoever started the service."""
        # A manifest's `python` is then the caller's, even if its environment was never activated.
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        variables = {**os.environ, "PATH": path}
        return {
            "directory": os.getcwd(),
            "environment": {name: value for name, value in variables.items() if _is_text(name + value)},
            "limits": {
                # os.umask() reads it only by changing it, which other threads would notice.
                "umask": int(Path("/proc/self/status").read_bytes().partition(b"\nUmask:")[2].split()[0], 8),
                "niceness": os.nice(0),
                "openFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
                "cpus": sorted(os.sched_getaffinity(0)),
            },
        }

    def _start(self) -> str:
        # The service takes the user's token file, which the command line and other processes know too.
        environment = {name: value for name, value in os.environ.items() if name != "TRAINLEDGER_TOKEN"}
        try:
            return output_of("start", "--store", str(self.store), environment=environment)
        except ProgramFailed as error:
            raise LocalServiceError(
                f"neither a server nor TRAINLEDGER_SERVER was given, and the local service did not start: {error}"
            ) from None


def _is_text(text: str) -> bool:
    """Bytes that are not UTF-8 have become surrogates, which JSON cannot carry."""
    return not any("\ud800" <= character <= "\udfff" for character in text)
