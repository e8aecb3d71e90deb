"""A running `trainledger serve`, and its clients."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

import requests

from . import processes
from .accounts import Account
from .kube import Object
from .paths import BINARY
from .waiting import eventually


def run_cli(
    home: Path, *arguments: object, env: dict[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, env), cwd=cwd, capture_output=True, text=True, timeout=120, check=False
    )


def environment(home: Path, extra: dict[str, str] | None) -> dict[str, str]:
    """Inherits no kubeconfig, token or proxy, so that nothing can reach a cluster other than the test's."""
    kept = {key: value for key, value in os.environ.items() if key == "PATH" or key.endswith("SAN_OPTIONS")}
    return kept | {"HOME": str(home)} | (extra or {})


class Service:
    """`flags` and `env` may be changed between `stop` and `start`; the store is kept. Requests carry `token`."""

    def __init__(
        self,
        directory: Path,
        flags: list[object],
        token: str,
        account: Account | None = None,
        env: dict[str, str] | None = None,
    ):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self.flags, self.token, self.account, self.env = directory, flags, token, account, env
        self.store = directory / "store" / "ledger.db"
        self.store.parent.mkdir(exist_ok=True)
        self.url = ""
        self.process: subprocess.Popen | None = None
        self._session = requests.Session()
        self._session.trust_env = False

    def start(self, ready: bool = True) -> "Service":
        command = [BINARY, "serve", "--store", self.store, "--listen", "127.0.0.1:0", *map(str, self.flags)]
        announced = self.directory / "stdout"
        with announced.open("wb") as out, (self.directory / "stderr").open("ab") as err:
            self.process = subprocess.Popen(
                command, env=environment(self.directory, self.env), stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

        def address() -> str:
            self._check_alive()
            return announced.read_text()

        self.url = eventually(address, lambda text: "\n" in text).split()[0]
        if ready:
            self.wait_ready()
        return self

    def wait_ready(self) -> str:
        """The body of /readyz."""
        return eventually(lambda: self.get("/readyz", token=""), timeout=90).text

    def stop(self) -> int | None:
        process, self.process = self.process, None
        return processes.stop(process) if process else None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process = None

    def log(self) -> str:
        return (self.directory / "stderr").read_text(errors="replace")

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    def request(self, method: str, path: str, token: str | None = None, **options: Any) -> requests.Response:
        """A `token` of "" sends none."""
        self._check_alive()
        token = self.token if token is None else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | options.pop("headers", {})
        return self._session.request(method, self.url + path, headers=headers, **{"timeout": 60, **options})

    def get(self, path: str, token: str | None = None, **query: Any) -> requests.Response:
        response = self.request("GET", path, token, params=query)
        assert response.ok, f"GET {path}: {response.status_code} {response.text[:2000]}"
        return response

    def metric(self, name: str) -> float:
        """Of a series without labels."""
        return float(re.search(rf"^trainledger_{name} (\S+)$", self.get("/metrics").text, re.MULTILINE)[1])

    def jobs(self, token: str | None = None, **query: Any) -> list[Object]:
        return self.get("/api/v1/jobs", token, **{"limit": 500, **query}).json()["items"]

    def job(self, namespace: str, name: str, route: str = "", token: str | None = None, **query: Any) -> Object:
        return self.get(f"/api/v1/namespaces/{namespace}/jobs/{name}{route}", token, **query).json()

    def wait_job(self, namespace: str, name: str, /, **expected: Any) -> Object:
        """The newest job of that name, once it has those values."""
        return eventually(
            lambda: self.job(namespace, name), lambda job: all(job.get(key) == value for key, value in expected.items())
        )

    def timeline(self, namespace: str, name: str, **query: Any) -> list[Object]:
        return self.job(namespace, name, "/timeline", **query)["items"]

    def studies(self, token: str | None = None, **query: Any) -> list[Object]:
        return self.get("/api/v1/studies", token, **query).json()["items"]

    def study(self, namespace: str, name: str, route: str = "", token: str | None = None, **query: Any) -> Object:
        return self.get(f"/api/v1/namespaces/{namespace}/studies/{name}{route}", token, **query).json()

    def wait_study(self, namespace: str, name: str, /, **expected: Any) -> Object:
        return eventually(lambda: self.study(namespace, name), lambda study: expected.items() <= study.items())

    def trials(self, namespace: str, name: str, **query: Any) -> list[Object]:
        return self.study(namespace, name, "/trials", **query)["items"]

    def events(self, token: str | None = None, **query: Any) -> list[Object]:
        return self.get("/api/v1/events", token, limit=10_000, **query).json()["items"]

    def export(self) -> str:
        done = run_cli(self.directory, "export", "--store", self.store)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def verify(self) -> None:
        """What is stored must follow from the log."""
        done = run_cli(self.directory, "verify", "--store", self.store)
        assert done.returncode == 0, done.stderr

    def cli(self, *arguments: object, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
        """With `env` given, the command gets no token of ours."""
        credentials = {"TRAINLEDGER_TOKEN": self.token} if env is None else env
        return run_cli(self.directory, *arguments, env={"TRAINLEDGER_SERVER": self.url, **credentials})

    def _check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"trainledger exited with {self.process.returncode}:\n{self.log()[-3000:]}")
