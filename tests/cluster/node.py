"""A stand-in for the kubelets' log endpoint: one port serves every Node."""

import contextlib
import datetime
import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import requests

from .certificates import Authority
from .kube import Kube, Object, resource
from .workload import condition

Query = dict[str, str]


@dataclass(frozen=True)
class Entry:
    """A line, or a part of one, as a container runtime records it."""

    at: datetime.datetime
    text: str
    starts_line: bool


@dataclass
class Log:
    """One container's. Each has its own condition, so that a write wakes only its own followers."""

    entries: list[Entry] = field(default_factory=list)
    previous: list[Entry] | None = None
    asked: list[Query] = field(default_factory=list)
    cuts: int = 0
    ended: bool = False  # By `Nodes.end`, which may come before the pod's status says so.
    stopped: bool = False  # By the pod's status, or because the pod is gone.
    changed: threading.Condition = field(default_factory=threading.Condition)


class Nodes:
    """A `container` is a name; the default is the pod's first."""

    def __init__(self, kube: Kube, authority: Authority):
        self.kube = kube
        self._logs: defaultdict[str, Log] = defaultdict(Log)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        nodes = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with contextlib.suppress(OSError):
                    super().handle()

            def do_GET(self) -> None:
                nodes._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 1024

        self._server = Server(("127.0.0.1", 0), Handler)
        context = authority.server("kubelet").server_context()
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        threading.Thread(target=self._watch_pods, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for log in self._logs.values():
                with log.changed:
                    log.changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def add(self, name: str) -> str:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
            "conditions": [condition("Ready", "True", "KubeletReady")],
        }
        self.kube.create(resource("Node", name, status=status))
        return name

    def write(self, pod: Object, *lines: str, at: datetime.datetime | None = None, container: str = "") -> None:
        """Lines written together share one timestamp."""
        self.append(pod, *(f"{line}\n" for line in lines), at=at, container=container)

    def append(self, pod: Object, *parts: str, at: datetime.datetime | None = None, container: str = "") -> None:
        """A part that does not end in a newline leaves its line open."""
        at, log = at or datetime.datetime.now(datetime.UTC), self._log_of(pod, container)
        with log.changed:
            for part in parts:
                log.entries.append(Entry(at, part, not log.entries or log.entries[-1].text.endswith("\n")))
            log.changed.notify_all()

    def asked(self, pod: Object, container: str = "") -> list[Query]:
        """Each request for its output so far."""
        return list(self._log_of(pod, container).asked)

    def cut(self, pod: Object) -> None:
        """Ends the streams that are open now, as a kubelet that restarts does."""
        log = self._log_of(pod)
        with log.changed:
            log.cuts += 1
            log.changed.notify_all()

    def end(self, pod: Object) -> None:
        """Its containers have exited: following one ends after the last line."""
        for log in self._logs_of(pod).values():
            with log.changed:
                log.ended = True
                log.changed.notify_all()

    def restart(self, pod: Object) -> None:
        """What was written so far is now the previous container's."""
        log = self._log_of(pod)
        with log.changed:
            log.previous, log.entries = log.entries, []
            log.cuts += 1
            log.changed.notify_all()

    def _log_at(self, path: str) -> Log:
        with self._lock:
            return self._logs[path]

    def _log_of(self, pod: Object, container: str = "") -> Log:
        metadata, name = pod["metadata"], container or pod["spec"]["containers"][0]["name"]
        return self._log_at(f"/containerLogs/{metadata['namespace']}/{metadata['name']}/{name}")

    def _logs_of(self, pod: Object) -> dict[str, Log]:
        containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        return {container["name"]: self._log_of(pod, container["name"]) for container in containers}

    def _watch_pods(self) -> None:
        """Tests end a container by writing its pod's status, and some stop the API server."""
        url = f"{self.kube.url}/api/v1/pods?watch=true&fieldSelector=spec.nodeName!="
        while not self._closed.wait(0.2):
            with contextlib.suppress(requests.RequestException), self.kube.session.get(url, stream=True) as response:
                response.raise_for_status()
                for event in map(json.loads, response.iter_lines(chunk_size=None)):
                    if event["type"] != "ERROR":
                        self._note(event["object"], gone=event["type"] == "DELETED")

    def _note(self, pod: Object, gone: bool) -> None:
        status = pod["status"]
        containers = status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
        exited = {container["name"] for container in containers if "terminated" in container["state"]}
        for name, log in self._logs_of(pod).items():
            with log.changed:
                log.stopped = gone or name in exited or status["phase"] in ("Succeeded", "Failed")
                log.changed.notify_all()

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        url = urlsplit(request.path)
        log, query = self._log_at(url.path), dict(parse_qsl(url.query))
        previous = query.get("previous") == "true"
        following = query.get("follow") == "true" and not previous
        with log.changed:
            log.asked.append(query)
            entries, cuts = log.previous if previous else log.entries, log.cuts
            count = len(entries or [])
        if entries is None:
            request.send_error(400, "previous terminated container not found")
            return
        request.send_response(200)
        request.end_headers()
        sent = max(0, count - int(query.get("tailLines", count)))
        room = int(query.get("limitBytes", 1 << 62))

        def over() -> bool:
            return not following or self._closed.is_set() or log.ended or log.stopped or log.cuts != cuts

        def has_news() -> bool:
            return len(entries) > sent or over()

        last = False
        while room and not last:
            with log.changed:
                log.changed.wait_for(has_news)
                fresh, sent, last = entries[sent:], len(entries), over()
            data = formatted(fresh, query)[:room]
            room -= len(data)
            request.wfile.write(data)


def formatted(entries: list[Entry], query: Query) -> bytes:
    if "sinceTime" in query:
        since = datetime.datetime.fromisoformat(query["sinceTime"])
        entries = [entry for entry in entries if entry.at >= since]
    prefix = "%Y-%m-%dT%H:%M:%S.%f000Z " if query.get("timestamps") == "true" else ""
    return "".join(entry.at.strftime(prefix if entry.starts_line else "") + entry.text for entry in entries).encode()
