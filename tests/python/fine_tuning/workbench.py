"""One process of the `llm` environment for many tests, since importing its libraries takes seconds."""

import functools
import json
import os
import subprocess
from pathlib import Path

from .corpus import WORDS
from .stores import Hub

ROOT = Path(__file__).resolve().parents[3]


@functools.cache
def llm_python() -> str:
    return subprocess.check_output([ROOT / "scripts/environment", "llm"], text=True).strip() + "/python"


def variables(home: Path) -> dict[str, str]:
    """For whatever runs the libraries: the package of the checkout, and none of the user's credentials or caches."""
    return {
        "PYTHONPATH": str(ROOT / "api/python/src"),
        "OMP_NUM_THREADS": "1",
        "HF_HOME": str(home / "huggingface"),
        "HF_TOKEN": "",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


class Refused(Exception):
    """What the task raised, or the message that it exited with."""


class Workbench:
    """`call(name, ...)` runs a function of tasks.py. Its hub has the tiny model, as `acme/tiny`."""

    def __init__(self, directory: Path) -> None:
        self.hub = Hub()
        self.model = directory / "tiny"
        self._process = subprocess.Popen(
            [llm_python(), "-P", Path(__file__).with_name("tasks.py")],
            cwd=directory,
            env=os.environ | variables(directory) | {"HF_ENDPOINT": self.hub.url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.call("make_model", self.model, WORDS)
        self.hub.files |= {f"acme/tiny/{file.name}": file.read_bytes() for file in self.model.iterdir()}

    def call(self, name: str, *arguments: object):
        print(json.dumps([name, *arguments], default=str), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self.hub.close()
