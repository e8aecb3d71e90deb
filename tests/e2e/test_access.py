"""Who may do what."""

import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pytest
from support.client import Client
from support.manifests import config_map, job, to_yaml
from support.openapi import SPEC
from support.processes import Cli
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


@pytest.mark.parametrize("token", ["", "wrong"])
def test_every_read_needs_the_token_but_for_health_and_the_page(api: Client, token: str) -> None:
    api.run(job("train", "echo hello"))
    reads = {path for path, route in SPEC["paths"].items() if "get" in route}
    for path in sorted(reads - {"/", "/ui/{file}", "/healthz", "/readyz", "/metrics"}):
        api.request(
            "GET",
            path.format(namespace=api.namespace, name="train", trial="none", digest="none"),
            token=token,
            status=401,
        )
    for path in ("/healthz", "/readyz"):
        assert api.request("GET", path, token=token).text == "ok\n"


def test_metrics_need_no_token_on_loopback(api: Client) -> None:
    assert "trainledger_events_total" in api.request("GET", "/metrics", token="").text


@pytest.mark.parametrize("chosen", ["", "a+b/c=&d#e"])
def test_serve_prints_its_url_and_then_a_link_with_the_token(cli: Cli, tmp_path: Path, chosen: str) -> None:
    with cli.start("serve", "--listen", "127.0.0.1:0", TRAINLEDGER_TOKEN=chosen) as process:
        assert process.stdout
        url = process.stdout.readline().strip()
        process.terminate()
        link, log = process.stdout.read(), process.communicate()[1]
    token = chosen or (tmp_path / "state/trainledger/token").read_text().strip()
    assert unquote(link) == f"{url}/#token={token}\n"
    assert token not in log


def test_the_cli_reads_with_the_kept_token_and_another_user_cannot(api: Client, cli: Cli) -> None:
    api.run(job("train", "echo hello"))
    assert api.cli("logs", "train").stdout == "hello\n"
    refused = cli("logs", "train", "-n", api.namespace, "--server", api.service.url, status=1)
    assert (refused.stdout, "token" in refused.stderr) == ("", True)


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
    assert api.get("/api/v1/session").items() >= {"user": "local", "realm": "trainledger", "onDemand": False}.items()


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
