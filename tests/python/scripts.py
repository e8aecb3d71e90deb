"""Runs Python programs that import the package from the checkout."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from e2e.support.processes import PATIENCE, ROOT

SOURCE = ROOT / "api/python/src"


def start(directory: Path, text: str, *, name: str = "script.py", **variables: str) -> subprocess.Popen[str]:
    """Its standard error goes to its output."""
    (directory / name).write_text(textwrap.dedent(text))
    return subprocess.Popen(
        [sys.executable, "-u", name],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(SOURCE)} | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process: subprocess.Popen[str], status: int = 0) -> str:
    try:
        output, _ = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def run(directory: Path, text: str, *, status: int = 0, **variables: str) -> str:
    return finish(start(directory, text, **variables), status)
