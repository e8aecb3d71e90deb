"""Runs the binary, and waits for things to happen."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("TRAINLEDGER_BIN", ROOT / "build/bin/trainledger")).absolute()

SANITIZED = "TRAINLEDGER_SANITIZED" in os.environ
# Only a hang should reach this, however busy the machine is. A sanitizer's build is tens of times slower.
PATIENCE = 270 if SANITIZED else 90

T = TypeVar("T")


def eventually(look: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
    """The first result of `look` for which `holds` is true."""
    deadline = time.monotonic() + PATIENCE
    while not holds(seen := look()):
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s; last seen: {seen!r:.4000}"
        time.sleep(0.05)
    return seen


def moment(written: str) -> datetime:
    """A time on a whole second has no fraction, so as text it would sort after the rest of that second."""
    return datetime.fromisoformat(written)


def environment(state_home: Path, **variables: str) -> dict[str, str]:
    """Ours, without the settings and the state of the user's own trainledger."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TRAINLEDGER_")}
    return inherited | {"XDG_STATE_HOME": str(state_home)} | variables


def tools(name: str) -> Path:
    """The bin directory of one of the environments that scripts/environment makes."""
    return Path(subprocess.check_output([ROOT / "scripts/environment", name], text=True).strip())


def path_with(name: str) -> str:
    return f"{tools(name)}:{os.environ['PATH']}"


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def lines_of(path: Path) -> list[str]:
    """The whole lines of a file that a pod may not have written yet."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


def read_until(descriptor: int, text: str) -> str:
    seen = b""

    def read_more() -> bytes:
        nonlocal seen
        if select.select([descriptor], [], [], 0)[0]:
            seen += os.read(descriptor, 65536)
        return seen

    return eventually(read_more, lambda seen: text.encode() in seen).decode()


class Cli:
    """The binary, in one environment."""

    def __init__(self, env: Mapping[str, str], directory: Path = ROOT) -> None:
        self.env = dict(env)
        self.directory = directory

    def __call__(
        self, *arguments: object, status: int = 0, stdin: str = "", **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, and checks its exit status."""
        done = subprocess.run(
            [BINARY, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            env=self.env | variables,
            cwd=self.directory,
            timeout=2 * PATIENCE,
        )
        assert done.returncode == status, f"{arguments} exited {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr}"
        return done

    def start(self, *arguments: object, stderr: int = subprocess.PIPE, **variables: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [BINARY, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env=self.env | variables,
            cwd=self.directory,
        )
