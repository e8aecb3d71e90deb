"""A real Prometheus, and the text that it scrapes."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from .client import Client, direct_session
from .processes import PATIENCE, ROOT, eventually

RULES = ROOT / "dashboards/alerts.yaml"
PREFIX = "trainledger_"


def promtool(*arguments: object, stdin: str = "") -> None:
    done = subprocess.run(["promtool", *map(str, arguments)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@dataclass
class Sample:
    name: str
    labels: dict[str, str]
    value: float


class Scrape:
    """Names are without the prefix. A label that is absent counts as empty, as in Prometheus."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [_sample(line) for line in text.split("\n") if line and not line.startswith("#")]

    def find(self, name: str, /, **labels: str) -> list[Sample]:
        named = (sample for sample in self.samples if sample.name == name)
        return [sample for sample in named if all(sample.labels.get(key, "") == labels[key] for key in labels)]

    def value(self, name: str, /, **labels: str) -> float:
        found = self.find(name, **labels)
        assert len(found) == 1, f"{name} {labels}: {found}"
        return found[0].value

    def by(self, label: str, name: str, /, **labels: str) -> dict[str, float]:
        """The sum for each value of `label`."""
        sums: dict[str, float] = {}
        for sample in self.find(name, **labels):
            key = sample.labels.get(label, "")
            sums[key] = sums.get(key, 0) + sample.value
        return sums


def scrape(api: Client) -> Scrape:
    """Every scrape is put before promtool."""
    text = api.request("GET", "/metrics").text
    promtool("check", "metrics", stdin=text)
    return Scrape(text)


def _sample(line: str) -> Sample:
    found = re.fullmatch(PREFIX + r"(\w+)(?:\{(.*)\})? (\S+)", line)
    assert found, line
    pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', found[2] or "")
    labels = {key: re.sub(r"\\(.)", lambda code: "\n" if code[1] == "n" else code[1], text) for key, text in pairs}
    return Sample(found[1], labels, float(found[3]))


class Prometheus:
    def __init__(self, url: str) -> None:
        self.url = url
        self.started = time.time()

    def get(self, path: str, **query: Any) -> Any:
        with direct_session() as session:
            response = session.get(f"{self.url}/api/v1/{path}", params=query, timeout=PATIENCE)
        assert response.ok and "warnings" not in response.json(), f"{query}: {response.text}"
        return response.json()["data"]

    def instant(self, expression: str) -> list[Any]:
        return list(self.get("query", query=expression)["result"])

    def range(self, expression: str) -> list[Any]:
        window = {"start": self.started, "end": time.time(), "step": "250ms"}
        return list(self.get("query_range", query=expression, **window)["result"])

    def label_values(self, selector: str, label: str) -> list[str]:
        return list(self.get(f"label/{label}/values", **{"match[]": selector}))

    def await_scrape(self) -> None:
        """Returns once every target has been scraped after this call."""
        now = time.time()
        eventually(lambda: self.instant(f"min(timestamp(up)) > {now} and min(up) == 1"))


@contextmanager
def scraping(url: str, token: str, directory: Path, **settings: Any) -> Iterator[Prometheus]:
    """Scrapes the service twice, as two replicas, with the labels that the Prometheus Operator gives a target."""
    replicas = [
        {"targets": [urlsplit(url).netloc], "labels": {"namespace": "system", "pod": pod, "instance": pod}}
        for pod in ("replica-a", "replica-b")
    ]
    job = {"job_name": "trainledger", "static_configs": replicas, "authorization": {"credentials": token}}
    # A scrape may take no longer than its interval.
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)]}
    (directory / "prometheus.yaml").write_text(yaml.safe_dump(config | {"scrape_configs": [job | settings]}))
    log = directory / "prometheus.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [
                "prometheus",
                "--config.file=prometheus.yaml",
                "--storage.tsdb.path=tsdb",
                "--web.listen-address=127.0.0.1:0",
            ],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        text = eventually(log.read_text, lambda text: "Server is ready" in text or process.poll() is not None)
        address = re.search(r'msg="Listening on".* address=(\S+)', text)
        assert address and process.poll() is None, text
        yield Prometheus(f"http://{address[1]}")
    finally:
        process.kill()
        process.wait()
