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


def kubeflow_program(name: str) -> list[object]:
    """The command that runs a file of this directory with Kubeflow's clients."""
    tools = subprocess.check_output([ROOT / "scripts/environment", "kubeflow"], text=True).strip()
    # Isolated, because modules of this directory would shadow the clients' imports.
    return [f"{tools}/python", "-I", Path(__file__).with_name(name)]
