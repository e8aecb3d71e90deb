"""Hatchling's hooks for the platform wheel: the package of api/python, with the binary beside it."""

import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class PackageMetadata(MetadataHookInterface):
    """The version, the dependencies and the rest stand once, in the package's own file."""

    def update(self, metadata: dict[str, Any]) -> None:
        metadata.update(tomllib.loads(Path(self.root, "api/python/pyproject.toml").read_text())["project"])


class Binary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            sys.exit("The trainledger command runs only on Linux. The Python package alone is in api/python.")
        given = os.environ.get("TRAINLEDGER_WHEEL_BINARY")
        binary = Path(given) if given else build(Path(self.root))
        self._staging = tempfile.TemporaryDirectory()
        prefix = Path(self._staging.name)
        command = [sys.executable, str(Path(self.root, "deploy/wheel/bundle.py")), str(binary), str(prefix)]
        bundled = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if bundled.returncode:
            sys.exit(f"Cannot put {binary} into the wheel.")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{bundled.stdout.strip()}"
        build_data["shared_scripts"] = {str(prefix / "bin/trainledger"): "trainledger"}
        build_data["shared_data"] = {str(prefix / "lib"): "lib"}
        build_data["extra_metadata"] = {str(prefix / "notices"): "notices"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()


def build(root: Path) -> Path:
    """Builds in build/, as make does, but leaves its options as they are and installs no system package."""
    defaults = {"CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0)))}
    env = defaults | dict(os.environ) | {"CCACHE_BASEDIR": str(root), "CCACHE_NOHASHDIR": "true"}
    configure = ["cmake", "-G", "Ninja", "-S", ".", "-B", "build", *shlex.split(env.get("CMAKE_ARGS", ""))]
    try:
        subprocess.run(configure, cwd=root, env=env, check=True)
        subprocess.run(["cmake", "--build", "build", "--target", "trainledger"], cwd=root, env=env, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        advice = subprocess.check_output(["bash", "scripts/packages", "--list", "build"], cwd=root, text=True)
        sys.exit(f"Cannot build trainledger: {error}\n{advice}")
    return root / "build/bin/trainledger"
