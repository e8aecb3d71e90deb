"""Packs the binary under test into the platform wheel, and installs it as a user would."""

import functools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from e2e.support.processes import BINARY, PATIENCE, ROOT, eventually, is_alive

# Where patchelf is.
TOOLS = Path(sys.executable).parent


def run(*command: object, cwd: Path, env: Mapping[str, object] | None = None, status: int = 0) -> str:
    """Its output, or what it complains of if it is to fail. `env` adds to ours."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    variables = inherited | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def pip(*arguments: object, python: Path | str = sys.executable, **options) -> str:
    return run(sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", *arguments, **options)


@functools.cache
def platform_wheel(session_folder: Path) -> Path:
    """Packed once for all tests, with no compiling."""
    folder = session_folder / "platform-wheel"
    folder.mkdir()
    env = {"TRAINLEDGER_WHEEL_BINARY": BINARY, "PATH": f"{TOOLS}:{os.environ['PATH']}"}
    pip("wheel", "--no-deps", "--no-build-isolation", ROOT, cwd=folder, env=env)
    (built,) = folder.glob("trainledger-*.whl")
    return built


def commit_all(folder: Path) -> None:
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        run(*git, *arguments, cwd=folder)


def stop_service(state_home: Path) -> None:
    """Spares the wait for a service that was started on demand to stop by itself."""
    with suppress(FileNotFoundError, ProcessLookupError):
        pid = json.loads((state_home / "trainledger/ledger.db.d/service.json").read_text())["pid"]
        os.kill(pid, signal.SIGTERM)
        eventually(lambda: not is_alive(pid))
