"""A proxy in front of a service, under a prefix.

It can forward the token itself, as a sign-in proxy does, and answer in the service's place.
"""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from e2e.support.client import direct_session
from e2e.support.processes import PATIENCE
from e2e.support.service import Service

PREFIX = "/ledger"
PASSED_ON = ("Content-Type", "Content-Security-Policy")


class Gate(ThreadingHTTPServer):
    def __init__(self, service: Service) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service = service
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.forwards_token = False
        # A path that contains the key is answered with the status.
        self.refusals: dict[str, int] = {}
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Gate

    def do_GET(self) -> None:
        gate, path = self.server, self.path.removeprefix(PREFIX)
        headers = {name: self.headers[name] for name in ("Accept", "Authorization") if name in self.headers}
        if gate.forwards_token:
            headers["X-Forwarded-Access-Token"] = gate.service.token
        for part, status in gate.refusals.items():
            if part in path:
                return self._answer(status, {"Location": "/sign-in"} if status == 302 else {}, b"<h1>A proxy</h1>")
        with direct_session() as session:
            response = session.get(gate.service.url + path, headers=headers, timeout=PATIENCE)
        passed = {name: response.headers[name] for name in PASSED_ON if name in response.headers}
        self._answer(response.status_code, passed, response.content)

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
