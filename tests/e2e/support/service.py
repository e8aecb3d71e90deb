"""A `trainledger serve` process with a directory of its own."""

import re
import select
import signal
import subprocess
from pathlib import Path

from .client import Client
from .processes import PATIENCE, Cli, environment


class Service:
    def __init__(
        self,
        directory: Path,
        *arguments: object,
        store: Path | str | None = None,
        listen: str = "127.0.0.1:0",
        authority: Path | None = None,
        **variables: str,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.store = store or directory / "ledger.db"
        self.log = directory / "serve.log"
        self.token_file = directory / "state/trainledger/token"
        self.cli = Cli(environment(directory / "state", **variables))
        self.api = Client(self, authority=authority)
        self.url = ""
        self.token = ""
        self._arguments = ("--listen", listen, *arguments)
        self._process: subprocess.Popen[str] | None = None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def start(self) -> None:
        assert self._process is None
        with self.log.open("a") as log:
            self._process = process = self.cli.start(
                "serve", "--store", self.store, *self._arguments, stderr=log.fileno()
            )
        assert process.stdout
        with process.stdout as output:
            self.url = output.readline().strip() if select.select([output], [], [], PATIENCE)[0] else ""
        if not self.url:
            self.kill()
            raise AssertionError(f"the service did not start:\n{self.log.read_text()}")
        self.cli.env["TRAINLEDGER_SERVER"] = self.url
        self.token = self.cli.env.get("TRAINLEDGER_TOKEN") or self.token_file.read_text().strip()

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def stop(self) -> None:
        assert self._end(signal.SIGTERM) == 0, self.log.read_text()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Pods outlive the service, so it is brought back if need be to end them."""
        crashed = self._process is not None and self._process.poll() is not None
        if crashed:
            self.kill()
        if self._process is None:
            self.start()
        try:
            everywhere = Client(self, namespace="", authority=self.api.authority)
            if "read-only" not in everywhere.request("GET", "/readyz").text:
                everywhere.delete_all()
        finally:
            self.stop()
        assert not crashed, f"the service ended by itself:\n{self.log.read_text()}"

    def peak_memory(self) -> int:
        """In bytes."""
        return self._memory("VmHWM")

    def reset_peak_memory(self) -> int:
        """To what is resident now, which it gives."""
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")
        return self._memory("VmRSS")

    def export(self, *arguments: object) -> str:
        return self.cli("export", "--store", self.store, *arguments).stdout

    def verify(self) -> None:
        assert self.cli("verify", "--store", self.store).stdout.startswith("ok: ")

    def _memory(self, field: str) -> int:
        found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        assert found
        return int(found[1]) << 10

    def _end(self, number: signal.Signals) -> int:
        process, self._process = self._process, None
        assert process
        process.send_signal(number)
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()
