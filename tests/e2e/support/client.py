"""A user of a service, in one namespace."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import requests

from .manifests import Manifest, to_yaml
from .openapi import check_response
from .processes import PATIENCE, Cli, eventually

View = dict[str, Any]


class Endpoint(Protocol):
    url: str
    token: str
    cli: Cli


def has_ended(job: View) -> bool:
    return job["phase"] in ("Succeeded", "Failed") and all(pod["finishedAt"] for pod in job["pods"])


def direct_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # No proxy, and no .netrc.
    return session


class Client:
    def __init__(self, service: Endpoint, namespace: str = "default", *, authority: Path | None = None) -> None:
        self.service = service
        self.namespace = namespace
        self.authority = authority

    def request(
        self,
        method: str,
        path: str,
        *,
        status: int = 200,
        token: str | None = None,
        headers: dict[str, str] | None = None,
        checked: bool = True,
        **options: Any,
    ) -> requests.Response:
        """Checks the status, and the answer against the OpenAPI document. An empty `token` sends none."""
        token = self.service.token if token is None else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        with direct_session() as session:
            session.verify = str(self.authority) if self.authority else True
            response = session.request(method, self.service.url + path, headers=headers, timeout=PATIENCE, **options)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text[:2000]}"
        if checked:
            check_response(response)
        return response

    def get(self, path: str, *, status: int = 200, **query: Any) -> Any:
        return self.request("GET", path, status=status, params=query).json()

    def cli(self, command: str, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.service.cli(command, "-n", self.namespace, *arguments, **options)

    def path(self, name: str, suffix: str = "") -> str:
        return f"/api/v1/namespaces/{self.namespace}/jobs/{name}{suffix}"

    def report_path(self, name: str) -> str:
        return f"/apis/trainer.kubeflow.org/v1alpha1/namespaces/{self.namespace}/trainjobs/{name}/status"

    def apply(self, *manifests: Manifest, status: int = 200, **query: Any) -> Any:
        query = {"namespace": self.namespace} | query
        return self.request("POST", "/api/v1/apply", status=status, params=query, data=to_yaml(*manifests)).json()

    def run(self, *manifests: Manifest, phase: str = "Succeeded") -> View:
        """Applies the manifests, and waits for the end of the last one, a job."""
        self.apply(*manifests)
        return self.ended(manifests[-1]["metadata"]["name"], phase)

    def suspend(self, name: str) -> None:
        self.request("POST", self.path(name, "/suspend"))

    def resume(self, name: str) -> None:
        self.request("POST", self.path(name, "/resume"))

    def delete(self, name: str) -> None:
        self.request("DELETE", self.path(name))

    def job(self, name: str, **query: Any) -> Any:
        return self.get(self.path(name), **query)

    def jobs(self, **query: Any) -> Any:
        query.setdefault("namespace", self.namespace)
        return self.get("/api/v1/jobs", **query)["items"]

    def desired(self, name: str, **query: Any) -> Any:
        return self.get(self.path(name, "/desired"), **query)

    def timeline(self, name: str, **query: Any) -> list[str]:
        """The reasons, in order."""
        return [item["reason"] for item in self.get(self.path(name, "/timeline"), **query)["items"]]

    def curve(self, name: str, metric: str, source: str = "node-0-0", **query: Any) -> list[View]:
        all_series = self.get(self.path(name, "/metrics"), metric=metric, **query)["series"]
        return [point for series in all_series if series["source"] == source for point in series["points"]]

    def logs(self, name: str, **query: Any) -> str:
        return self.request("GET", self.path(name, "/logs"), params=query).text

    def events(self, after: int = 0, **query: Any) -> list[View]:
        events: list[View] = []
        while (page := self.get("/api/v1/events", after=after, **query))["items"]:
            events += page["items"]
            after = page["position"]
        return events

    def until(self, name: str, holds: Callable[[View], object]) -> View:
        """Gives up at once on a job that has ended otherwise."""
        job: View = eventually(lambda: self.job(name), lambda job: holds(job) or has_ended(job))
        assert holds(job), f"{job['phase']} ({job['reason']}): {job['message']}\n{self.logs(name, tail=40)}"
        return job

    def running(self, name: str) -> View:
        return self.until(name, lambda job: job["phase"] == "Running")

    def ended(self, name: str, phase: str = "Succeeded") -> View:
        """Waits for the job's pods, too."""
        return self.until(name, lambda job: has_ended(job) and job["phase"] == phase)

    def printed(self, name: str, text: str, times: int = 1) -> None:
        eventually(lambda: self.logs(name), lambda output: output.count(text) >= times)

    def settled(self, name: str) -> View:
        """Waits for the last event that a job causes by itself: its final status."""
        eventually(lambda: self.job(name), has_ended)
        eventually(lambda: self.desired(name), _has_nothing_left_to_do)
        view: View = self.job(name)
        return view

    def delete_all(self) -> None:
        """Leaves no process behind. A client whose namespace is empty clears them all."""
        # Studies go first, since they would make a deleted trial again.
        for study in self.get("/api/v1/studies", namespace=self.namespace, deleted="false")["items"]:
            self.request("DELETE", f"/api/v1/namespaces/{study['namespace']}/studies/{study['name']}")
        for job in eventually(lambda: self.jobs(deleted="false"), lambda jobs: not any(job["study"] for job in jobs)):
            Client(self.service, job["namespace"], authority=self.authority).delete(job["name"])
        eventually(lambda: [job for job in self.jobs() if not has_ended(job)], lambda left: not left)


def _has_nothing_left_to_do(view: View) -> bool:
    return bool(view["jobSetDeleted"] or view["job"].get("status") == view["desiredStatus"])
