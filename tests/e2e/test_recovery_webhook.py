"""Notifications, as a webhook on loopback receives them."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.client import View
from support.manifests import FOREVER, job
from support.processes import Cli, eventually
from support.recovery import EVICT, annotated, in_attempt, recovering
from support.service import Service

# Whoever knows a chat service's path may post there.
TARGET = "/hooks/unguessable?channel=private"
PRINTED = "the-words-of-a-pod"


class Webhook(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}{TARGET}"
        self.status: int | None = 200  # None holds the request until `release` is set, and never answers it.
        self.release = threading.Event()
        self.received: list[tuple[int | None, View]] = []
        self.requests: set[tuple[str, str]] = set()

    def answered(self, status: int | None, count: int = 1) -> list[View]:
        """Waits for so many notifications that got this answer."""
        return eventually(
            lambda: [body for answer, body in self.received if answer == status], lambda found: len(found) >= count
        )


class Receiver(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.requests.add((self.path, self.headers["Content-Type"]))
        self.server.received.append((status, body))
        if status is None:
            self.server.release.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def jobs_in(notifications: list[View]) -> list[str]:
    return [notification["job"]["name"] for notification in notifications]


def fail(service: Service, name: str) -> None:
    service.api.run(job(name, "exit 1"), phase="Failed")


def test_each_kind_of_news_is_posted_without_what_a_pod_printed(
    serve: Callable[..., Service], webhook: Webhook
) -> None:
    service = serve("--notify-url", webhook.url)
    api, traceback = service.api, "echo 'Traceback (most recent call last):'; echo"
    api.run(job("fine", "true"))
    api.apply(job("deleted", FOREVER))
    api.running("deleted")
    api.delete("deleted")
    broken = api.run(job("broken", f"{traceback} ValueError: {PRINTED}; exit 1"), phase="Failed")
    assert PRINTED in broken["message"]
    fault = f"{traceback} RuntimeError: CUDA error: uncorrectable ECC error encountered {PRINTED}; exit 1"
    api.run(recovering(job("given-up", fault), recovery_limit=1), phase="Failed")
    api.run(recovering(job("evicted", in_attempt(1, EVICT))))
    api.run(annotated(job("diverged", f"echo step=1 loss=nan; {FOREVER}"), stop_on="diverged"), phase="Failed")
    api.apply(annotated(job("silent", f"echo loss=1; {FOREVER}"), stall_after="1s"))
    api.until("silent", lambda view: view["stuck"])
    service.cli("nodes", "quarantine", "gpu-7", "--reason", "<!channel> & a fan")

    *of_jobs, of_node = notifications = webhook.answered(200, 7)
    assert [(item["type"], item["job"]["name"]) for item in of_jobs] == [
        ("failure", "broken"),
        ("recovery", "given-up"),
        ("failure", "given-up"),
        ("recovery", "evicted"),
        ("failure", "diverged"),
        ("stall", "silent"),
    ]
    assert of_jobs[0]["job"] == {field: broken[field] for field in ("kind", "namespace", "name", "uid", "study")}
    assert of_jobs[0]["text"] == f"failure of TrainJob default/broken: {of_jobs[0]['message']}"
    assert (of_node["type"], of_node["node"]) == ("quarantine", {"name": "gpu-7", "until": None})
    assert of_node["text"] == "quarantine of node gpu-7: &lt;!channel&gt; &amp; a fan"
    assert PRINTED not in json.dumps(notifications)
    times = {event["position"]: event["time"] for event in api.events()}
    assert all(times[item["id"]] == item["time"] for item in notifications)
    assert webhook.requests == {(TARGET, "application/json")}


@pytest.mark.parametrize("status", [500, 307])
def test_a_notification_is_posted_until_it_is_taken(
    serve: Callable[..., Service], webhook: Webhook, status: int
) -> None:
    webhook.status = status
    service = serve(TRAINLEDGER_NOTIFY_URL=webhook.url)
    fail(service, "first")
    fail(service, "second")
    webhook.answered(status, 2)
    webhook.status = 200
    taken = webhook.answered(200, 2)
    assert jobs_in(taken) == ["first", "second"]
    assert all(refused == taken[0] for refused in webhook.answered(status))
    assert webhook.requests == {(TARGET, "application/json")}
    assert f"answers with status {status}" in service.log.read_text()
    assert "unguessable" not in service.log.read_text() + service.export()


def test_one_that_will_never_be_taken_holds_up_no_other(serve: Callable[..., Service], webhook: Webhook) -> None:
    webhook.status = 400
    service = serve("--notify-url", webhook.url)
    fail(service, "first")
    (refused,) = webhook.answered(400)
    webhook.status = 200
    fail(service, "second")
    assert jobs_in(webhook.answered(200)) == ["second"]
    assert f"refuses notification {refused['id']} with status 400" in service.log.read_text()
    assert "unguessable" not in service.log.read_text()


def test_a_notification_outlives_a_kill_of_the_service(serve: Callable[..., Service], webhook: Webhook) -> None:
    earlier = serve()
    fail(earlier, "before-the-address")
    earlier.stop()
    webhook.status = None
    service = serve("--notify-url", webhook.url, store=earlier.store)
    fail(service, "first")
    unanswered = webhook.answered(None)[0]
    fail(service, "second")
    service.kill()
    webhook.status = 200
    service.start()
    taken = webhook.answered(200, 2)
    assert (jobs_in(taken), taken[0]) == (["first", "second"], unanswered)


def test_an_address_that_is_down_holds_up_no_other(serve: Callable[..., Service], webhook: Webhook) -> None:
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        service = serve(
            "--notify-url", f"http://127.0.0.1:{down.getsockname()[1]}{TARGET}", "--notify-url", webhook.url
        )
        fail(service, "first")
        assert jobs_in(webhook.answered(200)) == ["first"]
        assert "unguessable" not in eventually(service.log.read_text, lambda log: "notifications wait" in log)


@pytest.mark.parametrize(
    "url", ["127.0.0.1/unguessable", "ftp://127.0.0.1/unguessable", "http://me@127.0.0.1/unguessable"]
)
def test_a_bad_address_is_refused_and_not_repeated(cli: Cli, tmp_path: Path, url: str) -> None:
    refusal = cli("serve", "--listen", "127.0.0.1:0", "--store", tmp_path / "ledger.db", "--notify-url", url, status=2)
    assert "--notify-url: must be an http or https URL" in refusal.stderr and "unguessable" not in refusal.stderr
