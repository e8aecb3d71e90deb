"""Who may do what."""

import re
import stat
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import pytest
from support.client import Client
from support.manifests import config_map, job, to_yaml
from support.service import Service


@pytest.mark.parametrize("token", ["", "wrong"])
def test_every_write_needs_the_token(api: Client, token: str) -> None:
    api.apply(config_map("settings"), job("train", "true", spec={"suspend": True}))
    for method, path in [
        ("POST", f"/api/v1/apply?namespace={api.namespace}"),
        ("POST", "/api/v1/apply?dryRun=true"),
        ("POST", api.path("train", "/suspend")),
        ("POST", api.path("train", "/resume")),
        ("POST", api.report_path("train")),
        ("DELETE", api.path("train")),
        ("DELETE", f"/api/v1/resources/ConfigMap/settings?namespace={api.namespace}"),
    ]:
        response = api.request(method, path, token=token, data=to_yaml(job("intruder", "true")), status=401)
        assert response.headers["WWW-Authenticate"] == 'Bearer realm="trainledger"'
    assert [(view["name"], view["phase"], view["deleted"]) for view in api.jobs()] == [("train", "Suspended", False)]


def test_reads_are_open_on_loopback(api: Client) -> None:
    api.run(job("train", "echo hello"))
    for path in ("/api/v1/jobs?limit=1", "/api/v1/events?limit=1", "/metrics", api.path("train", "/logs")):
        assert api.request("GET", path, token="").content


@pytest.mark.parametrize("host", ["attacker.example", "localhost.attacker.example", "127.0.0.1.attacker.example:80"])
def test_a_foreign_host_header_is_refused(api: Client, host: str) -> None:
    assert "Host" in api.request("GET", "/api/v1/jobs", headers={"Host": host}, status=403).json()["message"]


@pytest.mark.parametrize("origin", ["https://attacker.example", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused_even_with_the_token(api: Client, origin: str) -> None:
    for method, path in (("GET", "/api/v1/jobs"), ("POST", f"/api/v1/apply?namespace={api.namespace}")):
        response = api.request(method, path, headers={"Origin": origin}, data=to_yaml(job("a", "true")), status=403)
        assert "Access-Control-Allow-Origin" not in response.headers
    assert api.jobs() == []


def test_its_own_names_are_accepted(api: Client) -> None:
    for name in ("localhost", "127.0.0.1", "[::1]"):
        host = f"{name}:{urlsplit(api.service.url).port}"
        assert api.request("GET", "/", headers={"Host": host, "Origin": f"http://{host}"}).json()["paths"]


def test_the_token_is_kept_private_and_survives_a_restart(service: Service) -> None:
    token = service.token
    assert len(token) >= 32
    for file in (service.token_file, service.store):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    service.restart()
    assert service.token == token
    assert service.api.run(job("train", "true"))["submitter"] == "local"


def test_a_token_from_the_environment_is_the_only_one(serve: Callable[..., Service]) -> None:
    service, manifest = serve(TRAINLEDGER_TOKEN="chosen"), to_yaml(config_map("settings"))
    assert not service.token_file.exists()
    service.cli("apply", "-f", "-", stdin=manifest)
    service.cli("apply", "-f", "-", "--token", "chosen", stdin=manifest, TRAINLEDGER_TOKEN="other")
    assert "token" in service.cli("apply", "-f", "-", stdin=manifest, TRAINLEDGER_TOKEN="other", status=1).stderr


def test_the_session_names_the_caller(api: Client) -> None:
    assert api.get("/api/v1/session") == {"user": "local", "realm": "trainledger"}
    assert api.request("GET", "/api/v1/session", token="").json() == {"user": None, "realm": "trainledger"}


def test_a_proxy_may_forward_the_token(api: Client) -> None:
    def forwarding(token: str, method: str, path: str, status: int = 200) -> Any:
        headers, body = {"X-Forwarded-Access-Token": token}, to_yaml(job("train", "true")) if method == "POST" else None
        return api.request(method, path, token="", headers=headers, data=body, status=status).json()

    apply = f"/api/v1/apply?namespace={api.namespace}"
    forwarding("wrong", "POST", apply, status=401)
    assert api.jobs() == []
    forwarding(api.service.token, "POST", apply)
    assert api.job("train")["submitter"] == forwarding(api.service.token, "GET", "/api/v1/session")["user"] == "local"


def test_the_page_needs_no_token_and_allows_nothing_from_outside(api: Client) -> None:
    page = api.request("GET", "/", token="", headers={"Accept": "text/html,*/*"})
    files = re.findall(r'(?:src|href)="/?(ui/[^"]+)"', page.text)
    assert files
    for response in (page, *(api.request("GET", f"/{file}", token="") for file in files)):
        assert response.headers["Content-Security-Policy"].startswith("default-src 'self';")
    api.get("/ui/nothing.js", status=404)
