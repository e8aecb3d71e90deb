"""No token crosses a network in the clear."""

import select
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests
from support.certificates import self_signed
from support.client import Client
from support.isolation import ADDRESS, ADDRESS_6, isolated
from support.load import insist, marked, marks_in
from support.manifests import env, job
from support.processes import ROOT, eventually
from support.service import Service
from support.stores import Postgres

pytest_plugins = ["support.stores"]


def reached_at(service: Service, origin: str, authority: Path | None = None) -> Client:
    """A client that comes to the service's port by another scheme or address."""
    url = f"{origin}:{urlsplit(service.url).port}"
    return Client(SimpleNamespace(url=url, token=service.token, cli=service.cli), authority=authority)


@isolated
def test_a_wildcard_address_takes_plain_http_only_from_loopback(serve: Callable[..., Service], tmp_path: Path) -> None:
    authority = tmp_path / "data/tls/ca.crt"
    flags = ("--data-dir", tmp_path / "data")
    for listen, hosts in (
        ("0.0.0.0:0", [ADDRESS]),
        ("[::]:0", [ADDRESS, f"[{ADDRESS_6}]"]),
        (":0", [f"[{ADDRESS_6}]"]),
    ):
        service = serve(*flags, listen=listen)
        assert service.url.startswith("http://127.0.0.1:")
        for host in hosts:
            outsider = reached_at(service, f"http://{host}")
            assert "https" in outsider.apply(marked("in the clear"), status=400)["message"]
            outsider.request("GET", "/healthz", status=400)
        for host in ("localhost", "127.0.0.1"):
            reached_at(service, f"https://{host}", authority).apply(marked(host))
        assert list(dict(marks_in(service.api.events()))) == ["localhost", "127.0.0.1"]
        service.api.request("GET", "/metrics", token="", status=401)
        service.stop()

    behind_a_mesh = serve("--plain-http", listen="0.0.0.0:0")
    assert reached_at(behind_a_mesh, f"http://{ADDRESS}").jobs() == []


@isolated
def test_on_an_outside_address_users_and_pods_speak_tls(serve: Callable[..., Service], tmp_path: Path) -> None:
    report = [sys.executable, "-c", "import trainledger; trainledger.report(loss=0.5)"]
    for number, host in enumerate((ADDRESS, f"[{ADDRESS_6}]")):
        data = tmp_path / f"data-{number}"
        authority = data / "tls/ca.crt"
        service = serve("--data-dir", data, listen=f"{host}:0", authority=authority)
        assert service.url.startswith(f"https://{host}:")
        service.api.run(job("train", report, env=env(PYTHONPATH=str(ROOT / "api/python/src"))))
        assert [point["value"] for point in service.api.curve("train", "loss", source="report")] == ["0.5"]

        listing = ("get", "jobs", "--token", service.token)
        assert "train" in service.cli(*listing, "--certificate-authority", authority).stdout
        assert "certificate" in service.cli(*listing, status=1).stderr
        reached_at(service, f"http://{host}").get("/api/v1/jobs", status=400)


def test_a_given_certificate_is_served_even_on_loopback(serve: Callable[..., Service], tmp_path: Path) -> None:
    certificate, key = self_signed(tmp_path / "own", "127.0.0.1")
    service = serve("--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate, authority=certificate)
    assert reached_at(service, "https://127.0.0.1", certificate).run(job("train", "true"))["phase"] == "Succeeded"
    with pytest.raises(requests.exceptions.SSLError):
        reached_at(service, "https://127.0.0.1").jobs()


@contextmanager
def recording_relay(upstream: Callable[[], tuple[str, int]]) -> Iterator[tuple[int, bytearray]]:
    """Its port at ADDRESS, and all that has passed through it."""
    passed = bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError), socket.create_connection(upstream()) as other:
                peers = {self.request: other, other: self.request}
                while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                    passed.extend(data)
                    peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer((ADDRESS, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1], passed
        finally:
            server.shutdown()


@isolated
def test_replicas_forward_writes_over_tls(serve: Callable[..., Service], postgres: Postgres, tmp_path: Path) -> None:
    store, token = postgres.new_schema(), "token-of-both-replicas"

    def replica(name: str, advertised: str) -> Service:
        # Each makes an authority of its own.
        flags = ("--data-dir", tmp_path / name, "--advertise", advertised)
        return serve(*flags, store=store, listen="[::]:0", TRAINLEDGER_TOKEN=token)

    with recording_relay(lambda: (ADDRESS, urlsplit(first.url).port or 0)) as (port, passed):
        first = replica("first", f"http://{ADDRESS}:{port}")
        insist(first, marked("leading"))
        second = replica("second", f"http://{ADDRESS}:1")
        second.api.apply(marked("forwarded"))
        assert passed
        assert token.encode() not in passed and b"forwarded" not in passed
        second.stop()

        for name, address in (("four", ADDRESS), ("six", ADDRESS_6)):
            first.stop()
            leader = replica(name, address)
            insist(leader, marked(f"{name} leads"))
            first.start()
            assert "following the leader" in first.api.request("GET", "/readyz").text
            first.api.apply(marked(f"sent to {name}"))
            leader.stop()
    marks = ["leading", "forwarded", "four leads", "sent to four", "six leads", "sent to six"]
    eventually(lambda: list(dict(marks_in(first.api.events()))), lambda seen: seen == marks)
