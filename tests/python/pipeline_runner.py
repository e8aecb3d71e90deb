"""Runs a pipeline of one launcher step under kfp.local, in a process of its own."""

import json
import subprocess
from pathlib import Path

from e2e.support.processes import is_alive

from . import scripts

_PROGRAM = """
    import json, os
    from kfp import dsl, local
    from trainledger.pipelines import launcher

    inputs, retries, runs = json.loads(os.environ["STEP"])
    launch = launcher(install=False)

    @dsl.component(base_image="python:3.12-slim", install_kfp_package=False)
    def show(name: str, namespace: str, metrics: dict):
        import json
        print("OUTPUTS", json.dumps({"name": name, "namespace": namespace, "metrics": metrics}))

    @dsl.pipeline
    def training():
        outputs = launch(**inputs).set_retry(retries).outputs
        show(name=outputs["job_name"], namespace=outputs["job_namespace"], metrics=outputs["metrics"])

    local.init(local.SubprocessRunner(use_venv=False), enable_caching=True)
    for _ in range(runs):
        training()
"""


class Run:
    def __init__(self, directory: Path, inputs: dict, retries: int = 0, runs: int = 1, **variables: str) -> None:
        self.process: subprocess.Popen[str] = scripts.start(
            directory, _PROGRAM, STEP=json.dumps([inputs, retries, runs]), TMPDIR=str(directory), **variables
        )
        self.lines: list[str] = []

    def read_until(self, line: str) -> None:
        """Until a line that starts so. KFP also prints the step's inputs, but never at the start of a line."""
        while not self.lines or not self.lines[-1].startswith(line):
            read = self.process.stdout.readline()
            assert read, "\n".join(self.lines)
            self.lines.append(read.strip())

    def step_pid(self) -> int:
        """That of the process which the runner started, as a kubelet would."""
        files = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        (pid,) = (int(word) for file in files for word in file.read_text().split())
        assert is_alive(pid)
        return pid

    def finish(self, status: int = 0) -> str:
        self.lines += [line.strip() for line in self.process.stdout]
        assert self.process.wait() == status, "\n".join(self.lines)
        return "\n".join(self.lines)

    def outputs(self) -> list[dict]:
        return [json.loads(line.removeprefix("OUTPUTS ")) for line in self.lines if line.startswith("OUTPUTS ")]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.process.stdin.close()
