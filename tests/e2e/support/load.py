"""Clients that keep a service busy through its faults, and remember what it told them."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests

from .client import Endpoint, View, direct_session
from .manifests import Manifest, config_map, to_yaml
from .processes import PATIENCE, eventually


def attempt(service: Endpoint, method: str, path: str, **options: Any) -> Any:
    """The answer, or None if the service or its store is away."""
    headers = {"Authorization": f"Bearer {service.token}"}
    try:
        with direct_session() as session:
            response = session.request(method, service.url + path, headers=headers, timeout=PATIENCE, **options)
    except requests.Timeout:
        raise
    except requests.RequestException:
        return None
    assert response.status_code in (200, 503), f"{method} {path}: {response.status_code} {response.text}"
    return response.json() if response.ok else None


def try_apply(service: Endpoint, *manifests: Manifest) -> Any:
    return attempt(service, "POST", "/api/v1/apply", data=to_yaml(*manifests))


def insist(service: Endpoint, *manifests: Manifest) -> Any:
    return eventually(lambda: try_apply(service, *manifests))


def await_readiness(service: Endpoint) -> None:
    """After an outage, writes may work a moment before the service says so."""
    with direct_session() as session:
        eventually(lambda: session.get(f"{service.url}/readyz", timeout=PATIENCE).ok)


def marked(mark: str, padding: int = 0, name: str = "marks") -> Manifest:
    """Applying this makes exactly one event."""
    return config_map(name, mark=mark, padding="x" * padding)


def marks_in(events: list[View]) -> list[tuple[str, int]]:
    """With their positions."""
    applied = ((event["body"]["object"], event["position"]) for event in events if event["type"] == "resource.observed")
    return [(obj["data"]["mark"], position) for obj, position in applied if "mark" in obj.get("data", {})]


class Load:
    """Writers that never repeat a request, so that a double is the service's doing, and a reader of the log."""

    def __init__(self, service: Endpoint, writers: int = 3) -> None:
        self.acknowledged: dict[str, int] = {}
        self.served: list[View] = []
        self._service = service
        self._done = threading.Event()
        self._pool = ThreadPoolExecutor(writers + 1)
        self._clients = [self._pool.submit(self._read), *(self._pool.submit(self._write, n) for n in range(writers))]

    def close(self) -> None:
        """Raises what a client raised."""
        self._done.set()
        self._pool.shutdown()
        self._clients_are_well()

    def await_writes(self, count: int = 1) -> None:
        goal = len(self.acknowledged) + count
        eventually(lambda: self._clients_are_well() and len(self.acknowledged) >= goal)

    def check(self, events: list[View]) -> None:
        marks = marks_in(events)
        assert [mark for mark, times in Counter(mark for mark, _ in marks).items() if times > 1] == []
        stored = dict(marks)
        assert self.acknowledged.keys() - stored.keys() == set()
        assert [mark for mark, position in self.acknowledged.items() if stored[mark] > position] == []
        assert events[: len(self.served)] == self.served

    def _clients_are_well(self) -> bool:
        for client in self._clients:
            if client.done():
                client.result()
        return True

    def _repeat(self, step: Callable[[int], None], pause: float) -> None:
        number = 0
        while not self._done.wait(pause):
            step(number := number + 1)

    def _write(self, writer: int) -> None:
        def step(number: int) -> None:
            mark = f"{writer}-{number}"
            if answer := try_apply(self._service, marked(mark, name=f"writer-{writer}")):
                self.acknowledged[mark] = answer["position"]

        self._repeat(step, 0.005)

    def _read(self) -> None:
        def step(_: int) -> None:
            if page := attempt(self._service, "GET", "/api/v1/events", params={"after": len(self.served)}):
                self.served += page["items"]

        self._repeat(step, 0.02)
