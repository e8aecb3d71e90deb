"""Clients that ask for the log and never read the answer."""

import json
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from .manifests import config_map
from .processes import PATIENCE, eventually
from .service import Service

STREAM = "/api/v1/events?after=0&follow=true"
_PAST_HEADERS = 1024


def fill(service: Service, events: int, size: int) -> None:
    """Adds that many events, each of about `size` bytes."""
    batch = max(1, min(200, 500_000 // size))
    for first in range(0, events, batch):
        numbers = range(min(batch, events - first))
        manifests = (config_map(f"filler-{number}", text=secrets.token_hex(size // 2)) for number in numbers)
        # Python takes far longer to write this much as YAML.
        service.api.request("POST", "/api/v1/apply", data="\n---\n".join(map(json.dumps, manifests)))


@contextmanager
def stalled(service: Service, count: int, path: str = STREAM) -> Iterator[list[socket.socket]]:
    url = urlsplit(service.url)
    request = f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {service.token}\r\n\r\n"
    with ExitStack() as stack:
        readers = [stack.enter_context(socket.socket()) for _ in range(count)]
        for reader in readers:
            reader.settimeout(PATIENCE)
            # As on Ethernet. With loopback's segments the kernel would take megabytes off the service's hands.
            reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
            reader.connect((url.hostname, url.port))
        for reader in readers:
            reader.sendall(request.encode())
        yield readers


def await_body(reader: socket.socket) -> None:
    """Waits until the service has begun to send it, and takes none of it."""
    start = eventually(lambda: reader.recv(_PAST_HEADERS, socket.MSG_PEEK), lambda seen: len(seen) == _PAST_HEADERS)
    assert start.startswith(b"HTTP/1.1 200 "), start
