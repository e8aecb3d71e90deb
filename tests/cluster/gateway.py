"""Stands between the service and the API server, to record requests, refuse them, and cut, hold or repeat watches."""

import contextlib
import http.client
import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from .certificates import Authority
from .control_plane import ControlPlane


@dataclass
class Request:
    at: float
    path: str
    query: dict[str, str]
    token: str
    status: int = 0
    expired: bool = False  # The API server answered this watch with a 410 event.

    @property
    def is_watch(self) -> bool:
        return self.query.get("watch") in ("true", "1")


Refusal = tuple[int, dict[str, str]]


class Gateway:
    """`host` is a loopback address. Its certificate is from `authority`, or else from the cluster's."""

    def __init__(self, plane: ControlPlane, host: str = "127.0.0.1", authority: Authority | None = None):
        self.plane = plane
        self.requests: list[Request] = []
        self.refuse: Callable[[Request], Refusal | None] = lambda _: None
        self.holds: Callable[[Request], bool] = lambda _: False  # Whose answers wait.
        self.repeats_events = False
        self.shortens: Callable[[Request], bool] = lambda _: False  # Whose watches end after a second.
        self._upstreams: set[socket.socket] = set()
        self._trust = ssl.create_default_context(cafile=plane.authority.certificate)
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    super().handle()

            def do_GET(self) -> None:
                gateway._answer(self)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        self._server = Server((host, 0), Handler)
        context = (authority or plane.authority).server("gateway", host).server_context()
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self._server.server_port
        self.url = f"https://[{host}]:{self.port}" if ":" in host else f"https://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def kubeconfig(self, directory: Path, token: str) -> Path:
        return self.plane.kubeconfig(directory / "gateway.kubeconfig", {"token": token}, {"server": self.url})

    def cut(self) -> None:
        for upstream in list(self._upstreams):
            with contextlib.suppress(OSError):
                upstream.shutdown(socket.SHUT_RDWR)

    def go_dark(self) -> None:
        self.refuse = lambda _: (503, {})
        self.cut()

    def recover(self) -> None:
        self.refuse = lambda _: None
        self.holds = lambda _: False

    def close(self) -> None:
        self.recover()
        self.go_dark()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, client: BaseHTTPRequestHandler) -> None:
        url = urlsplit(client.path)
        token = client.headers.get("Authorization", "").removeprefix("Bearer ")
        request = Request(time.monotonic(), url.path, dict(parse_qsl(url.query)), token)
        body = client.rfile.read(int(client.headers.get("Content-Length", 0)))
        self.requests.append(request)

        upstream = http.client.HTTPSConnection("127.0.0.1", self.plane.port, context=self._trust)
        upstream.connect()
        # Known before the verdict, so that no request slips between a change of rule and a cut.
        self._upstreams.add(connection := upstream.sock)
        try:
            if refusal := self.refuse(request):
                request.status = refusal[0]
                return send_refusal(client, *refusal)
            target = client.path
            if self.shortens(request):
                target = re.sub(r"timeoutSeconds=\d+", "timeoutSeconds=1", target)
            upstream.request(client.command, target, body or None, dict(client.headers))
            self._relay(upstream.getresponse(), client, request)
        finally:
            self._upstreams.discard(connection)
            upstream.close()

    def _relay(self, response: http.client.HTTPResponse, client: BaseHTTPRequestHandler, request: Request) -> None:
        twice = self.repeats_events and request.is_watch
        request.status = response.status
        client.send_response(response.status)
        for name in ("Content-Type", "Content-Encoding", "Retry-After"):
            if value := response.getheader(name):
                client.send_header(name, value)
        client.send_header("Transfer-Encoding", "chunked")
        client.end_headers()
        while chunk := 2 * response.readline() if twice else response.read1(65536):
            while self.holds(request):
                time.sleep(0.05)
            request.expired |= b'"code":410' in chunk
            client.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        client.wfile.write(b"0\r\n\r\n")


def send_refusal(client: BaseHTTPRequestHandler, status: int, headers: dict[str, str]) -> None:
    body = json.dumps({"kind": "Status", "status": "Failure", "code": status, "message": "refused by the test"})
    client.send_response(status)
    for name, value in (headers | {"Content-Type": "application/json", "Content-Length": str(len(body))}).items():
        client.send_header(name, value)
    client.end_headers()
    client.wfile.write(body.encode())
