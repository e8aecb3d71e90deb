"""A researcher's folder, and the commands that are run in it."""

import ast
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from .client import Client
from .processes import Cli

# Reads a sibling module and ignored data, prints a curve, and saves a model.
PROJECT = {
    "train.py": """\
import argparse
from pathlib import Path

from model import loss

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--depth", type=int, default=1)
parser.add_argument("--amp", action="store_true")
options = parser.parse_args()
print("read", Path("data/points.txt").read_text())
for step in range(1, 4):
    print(f"step={step} val_loss={loss(options.lr, options.depth) / step}")
Path("model.pt").write_text(f"{options.lr} {options.depth} {options.amp}")
""",
    "model.py": "def loss(lr, depth):\n    return 3 * (lr + depth)\n",
    "data/points.txt": "some points",
    ".gitignore": "data/\n*.pt\n",
}

# Prints each path below its working directory, with an @ if it is a link or lacks the time of a snapshot's files.
LISTING = """\
import os
for top, directories, files in os.walk(b"."):
    for name in directories + files:
        path = os.path.join(top, name)[2:]
        if not name.startswith(b".trainledger-") and (os.path.islink(path) or name in files):
            print("has", ascii(os.fsdecode(path) + "@" * (os.lstat(path).st_mtime != 946684800)))
"""


def write_files(directory: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def with_python(env: dict[str, str]) -> dict[str, str]:
    """With this Python first on PATH, and neither the user's GPUs nor their settings for git."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return env | {
        "CUDA_VISIBLE_DEVICES": "",
        "PATH": path,
        "HOME": env["XDG_STATE_HOME"],
        "XDG_CONFIG_HOME": env["XDG_STATE_HOME"],
    }


class Folder:
    def __init__(self, api: Client, path: Path) -> None:
        path.mkdir()
        self.api, self.path = api, path
        self.cli = Cli(with_python(api.service.cli.env), path)

    def __call__(self, command: str, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.cli(command, "-n", self.api.namespace, *arguments, **options)

    def write(self, files: dict[str, str]) -> None:
        write_files(self.path, files)

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=self.cli.env, text=True).strip()

    def artifacts(self, name: str) -> dict[str, str]:
        """The content of each, by its path."""
        listed = self.api.get(self.api.path(name, "/artifacts"))["items"]
        route = self.api.path(name, "/artifact")
        return {item["path"]: self.api.request("GET", route, params={"path": item["path"]}).text for item in listed}

    def seen_by_a_job(self) -> set[str]:
        output = self("run", "--", "python", "-c", LISTING).stdout
        return {ast.literal_eval(line[4:]) for line in output.splitlines() if line.startswith("has ")}
