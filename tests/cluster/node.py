"""A stand-in for the kubelets' log endpoint: one port serves every Node."""

import datetime
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from .certificates import Authority
from .kube import Kube, Object, resource
from .workload import condition

Line = tuple[datetime.datetime, str]


class Nodes:
    def __init__(self, kube: Kube, authority: Authority):
        self.kube = kube
        self.requests: list[tuple[str, dict[str, str]]] = []
        self._lines: defaultdict[str, list[Line]] = defaultdict(list)
        self._previous: dict[str, list[Line]] = {}
        self._cuts: defaultdict[str, int] = defaultdict(int)
        self._ended: set[str] = set()
        self._closed = False
        self._changed = threading.Condition()
        nodes = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                nodes._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        context = authority.server("kubelet").server_context()
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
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

    def write(self, pod: Object, *lines: str, at: datetime.datetime | None = None, container: int = 0) -> None:
        """Output of one of the pod's containers. Lines written together share one timestamp."""
        at = at or datetime.datetime.now(datetime.UTC)
        with self._changed:
            self._lines[self._key(pod, container)] += [(at, line) for line in lines]
            self._changed.notify_all()

    def cut(self, pod: Object) -> None:
        """Ends the streams that are open now, as a kubelet that restarts does."""
        with self._changed:
            self._cuts[self._key(pod)] += 1
            self._changed.notify_all()

    def end(self, pod: Object) -> None:
        """Its containers have exited: following one ends after the last line."""
        with self._changed:
            self._ended.update(self._key(pod, index) for index in range(len(pod["spec"]["containers"])))
            self._changed.notify_all()

    def restart(self, pod: Object) -> None:
        """What was written so far is now the previous container's."""
        with self._changed:
            self._previous[self._key(pod)] = self._lines.pop(self._key(pod), [])
            self.cut(pod)

    @staticmethod
    def _key(pod: Object, container: int = 0) -> str:
        metadata, name = pod["metadata"], pod["spec"]["containers"][container]["name"]
        return f"/containerLogs/{metadata['namespace']}/{metadata['name']}/{name}"

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        url = urlsplit(request.path)
        key, query = url.path, dict(parse_qsl(url.query))
        previous = query.get("previous") == "true"
        with self._changed:
            self.requests.append((key, query))
            lines = self._previous.get(key) if previous else self._lines[key]
            cuts = self._cuts[key]
        if lines is None:
            request.send_error(400, "previous terminated container not found")
            return
        request.send_response(200)
        request.end_headers()
        sent = max(0, len(lines) - int(query.get("tailLines", len(lines))))
        room = int(query.get("limitBytes", 1 << 62))

        def over() -> bool:
            following = query.get("follow") == "true" and not previous
            return not following or self._closed or key in self._ended or self._cuts[key] != cuts

        def has_news() -> bool:
            return len(lines) > sent or over()

        last = False
        while room and not last:
            with self._changed:
                self._changed.wait_for(has_news)
                fresh, sent, last = lines[sent:], len(lines), over()
            data = formatted(fresh, query)[:room]
            room -= len(data)
            try:
                request.wfile.write(data)
            except OSError:
                return


def formatted(lines: list[Line], query: dict[str, str]) -> bytes:
    if "sinceTime" in query:
        since = datetime.datetime.fromisoformat(query["sinceTime"])
        lines = [(at, text) for at, text in lines if at >= since]
    prefix = "%Y-%m-%dT%H:%M:%S.%f000Z " if query.get("timestamps") == "true" else ""
    return "".join(f"{at.strftime(prefix)}{text}\n" for at, text in lines).encode()
