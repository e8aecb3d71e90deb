"""A proxy in front of a service, under a prefix.

It adds the token for a browser that has its cookie, as a sign-in proxy does, and can answer in the service's place.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from e2e.support.client import direct_session
from e2e.support.processes import PATIENCE
from e2e.support.service import Service
from playwright.sync_api import Page

PREFIX = "/ledger"
COOKIE, SESSION = "gate", "signed-in"
# These are about one connection, or are written anew.
NOT_PASSED_ON = {"connection", "content-encoding", "content-length", "cookie", "date", "transfer-encoding"}


class Passage(NamedTuple):
    method: str
    path: str
    signed_in: bool
    status: int


class Gate(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, service: Service) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service = service
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        # A path that contains the key is answered with the status.
        self.refusals: dict[str, int] = {}
        self.passages: list[Passage] = []
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def sign_in(self, page: Page) -> None:
        page.context.add_cookies([{"name": COOKIE, "value": SESSION, "url": f"{self.url}/", "httpOnly": True}])


@contextmanager
def gate_before(service: Service, page: Page) -> Iterator[Gate]:
    with Gate(service) as gate:
        try:
            yield gate
        finally:
            # An open page would go on asking a proxy that is gone.
            page.close()
            gate.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Gate

    def _forward(self) -> None:
        gate, path = self.server, self.path.removeprefix(PREFIX)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() not in NOT_PASSED_ON}
        signed_in = f"{COOKIE}={SESSION}" in self.headers.get("Cookie", "")
        if signed_in:
            headers["X-Forwarded-Access-Token"] = gate.service.token
        for part, status in gate.refusals.items():
            if part in path:
                return self._answer(status, {"Location": "/sign-in"} if status == 302 else {}, b"<h1>A proxy</h1>")
        with direct_session() as session:
            answer = session.request(
                self.command, gate.service.url + path, headers=headers, data=body, timeout=PATIENCE
            )
        gate.passages.append(Passage(self.command, path, signed_in, answer.status_code))
        passed = {name: value for name, value in answer.headers.items() if name.lower() not in NOT_PASSED_ON}
        self._answer(answer.status_code, passed, answer.content)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = _forward

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
