"""HTTP to one service: credentials, paging, and refusals as exceptions."""

import ipaddress
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from . import errors

_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 20
_ERRORS: dict[int, type[errors.ApiError]] = {
    400: errors.BadRequest,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    410: errors.Gone,
    422: errors.Invalid,
    429: errors.Unavailable,
    502: errors.Unavailable,
    503: errors.Unavailable,
    504: errors.Unavailable,
}


def state_directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "trainledger"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_confidential(url: str) -> bool:
    return is_loopback(url) or urlsplit(url).scheme == "https"


class Transport:
    def __init__(
        self,
        url: str,
        token: str | None = None,
        token_file: Path | None = None,
        certificate_authority: Path | None = None,
        kubernetes_token: Callable[[], str] | None = None,
    ) -> None:
        """`kubernetes_token` is called whenever the service asks for one, which it also does once one has expired."""
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"the server must be a URL such as http://127.0.0.1:8080, not {url!r}")
        if token and not (token.isascii() and token.strip().isprintable()):
            raise ValueError("the token has characters that cannot be sent in a header")
        self.url = url.rstrip("/")
        self._token = token
        self._token_file = token_file
        self._kubernetes_token = kubernetes_token
        self._verify = str(certificate_authority) if certificate_authority else True
        self._session = requests.Session()
        # A proxy cannot reach this machine's loopback, and must not see its token.
        self._session.trust_env = not is_loopback(url)
        self._session.auth = self._authorize

    def close(self) -> None:
        self._session.close()

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        body: Mapping[str, object] | None = None,
        content_type: str = "application/json",
        stream: bool = False,
    ) -> requests.Response:
        """Parameters that are None are left out."""
        parameters = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in (query or {}).items()
            if value is not None
        }

        def attempt() -> requests.Response:
            return self._session.request(
                method,
                self.url + path,
                params=parameters,
                data=None if body is None else json.dumps(body).encode(),
                headers={} if body is None else {"Content-Type": content_type},
                stream=stream,
                verify=self._verify,
                allow_redirects=False,
                # A job may be silent for hours.
                timeout=(_TIMEOUT_SECONDS, None) if stream else _TIMEOUT_SECONDS,
            )

        try:
            response = attempt()
            challenge = response.headers.get("WWW-Authenticate", "")
            if response.status_code == 401 and "kubernetes" in challenge and self._kubernetes_token:
                response.close()
                self._token = self._kubernetes_token()
                response = attempt()
            if response.status_code != 200:
                raise _refusal(response)
        except requests.RequestException as error:
            raise errors.Unreachable(f"no answer from {self.url}: {_root_cause(error)}") from error
        return response

    def get(self, path: str, query: Mapping[str, object] | None = None) -> Any:
        response = self.request("GET", path, query)
        try:
            return response.json()
        except ValueError:
            raise errors.ApiError(f"{self.url} is no trainledger service: its answer is not JSON", 200) from None

    def items(self, path: str, query: Mapping[str, object]) -> Iterator[Any]:
        """Those of every page."""
        after = None
        while True:
            page = self.get(path, {**query, "continue": after})
            yield from page["items"]
            if not (after := page["continue"]):
                return

    def chunks(self, path: str, query: Mapping[str, object]) -> Iterator[str]:
        """Text as it arrives."""
        return self._pieces(path, query, None, decode=True)

    def blocks(self, path: str, query: Mapping[str, object]) -> Iterator[bytes]:
        return self._pieces(path, query, _BLOCK_BYTES, decode=False)

    def _pieces(self, path: str, query: Mapping[str, object], size: int | None, *, decode: bool) -> Iterator[Any]:
        with self.request("GET", path, query, stream=True) as response:
            try:
                yield from response.iter_content(size, decode_unicode=decode)
            except requests.RequestException as error:
                raise errors.Unreachable(f"{self.url} broke off its answer: {_root_cause(error)}") from error

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # The file is read each time, since a kubelet renews a service account's token in place.
        if token := self._token or (self._token_file and self._token_file.read_text()):
            request.headers["Authorization"] = f"Bearer {token.strip()}"
        return request


def _refusal(response: requests.Response) -> errors.ApiError:
    kind = _ERRORS.get(response.status_code, errors.ApiError)
    try:
        status = response.json()
        return kind(status["message"], response.status_code, status.get("details", {}).get("causes", ()))
    except (ValueError, KeyError, TypeError):
        # A proxy's answer, or another program's.
        return kind(f"{response.url} answered {response.status_code}: {response.text[:200]}", response.status_code)


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
