"""Stand-ins on loopback for the Hugging Face hub and for S3, which the real client libraries talk to."""

import hashlib
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

COMMIT = "c0ffee" + "0" * 34


class Store:
    """`files` are by "REPOSITORY/FILE" or "BUCKET/KEY". Only a request that names one of `credentials` is served."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.credentials: set[str] = set()
        self.downloads: Counter[str] = Counter()
        store = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                url = urlsplit(self.path)
                if any(credential in self.headers.get("Authorization", "") for credential in store.credentials):
                    status, body, headers = store.answer(self.command, unquote(url.path), parse_qs(url.query))
                else:
                    status, body, headers = 401, b"", {}
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_HEAD = do_GET

            def log_message(self, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method: str, path: str, query: dict[str, list[str]]) -> tuple[int, bytes, dict]:
        raise NotImplementedError

    def file(self, method: str, name: str) -> tuple[int, bytes, dict]:
        if name not in self.files:
            return 404, b"", {"X-Error-Code": "EntryNotFound"}
        self.downloads[name] += method == "GET"
        return 200, self.files[name], {"ETag": f'"{self.digest(name)}"', "X-Repo-Commit": COMMIT}

    def digest(self, name: str) -> str:
        return hashlib.sha1(self.files[name]).hexdigest()

    def within(self, folder: str) -> list[str]:
        return sorted(name.removeprefix(f"{folder}/") for name in self.files if name.startswith(f"{folder}/"))


class Hub(Store):
    def answer(self, method, path, query):
        if found := re.fullmatch(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/\w+/(.+)", path):
            return self.file(method, f"{found[1]}/{found[2]}")
        found = re.fullmatch(r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/(tree|revision)/\w+(/.*)?)?", path)
        if not found or not (names := self.within(found[1])):
            return 404, b"", {"X-Error-Code": "RepoNotFound"}
        repository, route, folder = found.groups()
        if folder:
            return 404, b"", {"X-Error-Code": "EntryNotFound"}
        if route == "tree":
            whole = {name: f"{repository}/{name}" for name in names}
            body = [
                {"type": "file", "path": name, "size": len(self.files[key]), "oid": self.digest(key)}
                for name, key in whole.items()
            ]
        else:
            body = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": name} for name in names]}
        return 200, json.dumps(body).encode(), {"Content-Type": "application/json"}


class ObjectStore(Store):
    def answer(self, method, path, query):
        bucket, _, key = path.lstrip("/").partition("/")
        if key:
            return self.file(method, f"{bucket}/{key}")
        keys = [key for key in self.within(bucket) if key.startswith(query.get("prefix", [""])[0])]
        listed = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys)
        return 200, f"<ListBucketResult><IsTruncated>false</IsTruncated>{listed}</ListBucketResult>".encode(), {}
