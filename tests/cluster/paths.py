"""Where the things under test, and the tools, are."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TRAINLEDGER_BIN", ROOT / "build/bin/trainledger"))
# Optional, beside the checkout: recorded watch streams and the upstream projects' own CRDs.
SHARED = ROOT.parent / "shared"


@functools.cache
def tool(name: str) -> Path:
    """A Kubernetes program. One that is missing is an error, never a skip."""
    found = subprocess.run([ROOT / "scripts/environment", "kubernetes"], stdout=subprocess.PIPE, text=True, check=True)
    return (Path(found.stdout.strip()) / name).resolve(strict=True)


def tool_environment(name: str) -> str:
    """The bin directory of one that scripts/environment makes."""
    return subprocess.check_output([ROOT / "scripts/environment", name], text=True).strip()


def kubeflow_program(name: str) -> list[object]:
    """The command that runs a file of this directory with Kubeflow's clients."""
    # Isolated, because modules of this directory would shadow the clients' imports.
    return [f"{tool_environment('kubeflow')}/python", "-I", Path(__file__).with_name(name)]
