"""Kills the service at each of its writes: once before the write lands, and once after but before the answer."""

import base64
import json
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .kube import Object, resource
from .manage_jobs import try_create
from .manage_service import Manager
from .waiting import eventually


def step_of(request: Object) -> tuple[str, ...]:
    """Equal for a write and its repetitions."""
    kind, obj = request["kind"]["kind"], request.get("object") or {}
    if kind == "Event":
        return (request["operation"], kind, obj["reason"])
    conditions = [item["reason"] for item in obj.get("status", {}).get("conditions", [])]
    return (request["operation"], kind, request.get("name", ""), str(obj.get("spec", {}).get("suspend")), *conditions)


class Tripwire:
    """An admission hook that freezes the service. `survive` does the killing, and starts it again."""

    def __init__(self, manager: Manager, temporary: Callable[[Object], Object]):
        self.manager = manager
        self.kills: Counter[tuple[str, ...]] = Counter()
        self._called = False
        self._frozen = False
        self._lock = threading.Lock()
        tripwire = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request = review.pop("request")
                review["response"] = {"uid": request["uid"], "allowed": tripwire._admit(request)}
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(review).encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        context = manager.plane.authority.server("tripwire").server_context()
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._register(temporary)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._frozen:
            self.manager.kill()

    def survive(self, done: Callable[[], object]) -> None:
        def settled() -> bool:
            if self._frozen:
                self._restart()
                return False
            return bool(done()) and not self._frozen

        eventually(settled, timeout=180)

    def _restart(self) -> None:
        # A closed connection would cancel the write that was let through.
        time.sleep(0.3)
        with self._lock:
            self.manager.kill()
            self.manager.start(ready=False)
            self._frozen = False

    def _admit(self, request: Object) -> bool:
        self._called = True
        if request["userInfo"]["username"] != self.manager.account.username:
            return True
        with self._lock:
            step = step_of(request)
            if self._frozen:
                return False
            if self.kills[step] == 2:
                return True
            self.manager.process.send_signal(signal.SIGSTOP)
            # On a busy machine some of its threads would run on long enough to read the answer.
            os.waitid(os.P_PID, self.manager.process.pid, os.WSTOPPED)
            self.kills[step] += 1
            self._frozen = True
            return self.kills[step] == 2

    def _register(self, temporary: Callable[[Object], Object]) -> None:
        (namespace,), plane = self.manager.namespaces, self.manager.plane
        everything = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "scope": "Namespaced"}
        hook = {
            "name": "tripwire.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._server.server_port}",
                "caBundle": base64.b64encode(plane.authority.certificate.read_bytes()).decode(),
            },
            "rules": [everything | {"operations": ["CREATE", "UPDATE", "DELETE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        }
        temporary(resource("ValidatingWebhookConfiguration", namespace, webhooks=[hook]))
        eventually(lambda: try_create(plane.admin, resource("ConfigMap", "probe", namespace)).ok and self._called)
