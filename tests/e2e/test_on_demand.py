"""One local history, with a service that comes and goes by itself. Each test has a network of its own."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from support.client import direct_session
from support.folder import with_python, write_files
from support.isolation import isolated
from support.manifests import job, to_yaml, until_exists
from support.processes import Cli, environment, eventually, is_alive, read_until
from support.service import Service


def cli_in(tmp_path: Path, name: str) -> Cli:
    (tmp_path / name).mkdir()
    return Cli(with_python(environment(tmp_path / "state")), tmp_path / name)


def service_pid(tmp_path: Path) -> int:
    return json.loads((tmp_path / "state/trainledger/ledger.db.d/service.json").read_text())["pid"]


def names(cli: Cli) -> list[str]:
    return sorted(view["name"] for view in json.loads(cli("get", "jobs", "-o", "json").stdout)["items"])


@isolated
def test_all_runs_land_in_one_history(tmp_path: Path) -> None:
    here, there = cli_in(tmp_path, "here"), cli_in(tmp_path, "there")
    at_once = [here.start("run", "--name", f"a{n}", "--", "sh", "-c", "echo $WHO", WHO=f"is {n}") for n in range(3)]
    assert [process.communicate()[0].splitlines()[0] for process in at_once] == ["is 0", "is 1", "is 2"]
    write_files(there.directory, {"job.yaml": to_yaml(job("b", "echo $WHO in $TRAINLEDGER_LAUNCH_DIR"))})
    there("run", "-f", "job.yaml", "--recovery", WHO="other", TRAINLEDGER_TOKEN="not the service's")
    assert here("logs", "b").stdout == f"other in {there.directory}\n"
    assert "Recovery:" in here("describe", "b").stdout

    # It stays for a detached job, then stops, and comes back with the history.
    here("run", "--name", "c", "--detach", "--", "sh", "-c", "sleep 4; echo loss=1")
    pid = service_pid(tmp_path)
    eventually(lambda: not is_alive(pid))
    assert '"samples.recorded"' in here("export").stdout
    assert names(there) == ["a0", "a1", "a2", "b", "c"]

    # `serve` takes the store over from an idle one, and is then the one that clients find.
    with here.start("serve", "--listen", "127.0.0.1:0") as serving:
        url = serving.stdout.readline()
        assert (there("start").stdout, service_pid(tmp_path)) == (url, serving.pid)
        there("run", "--name", "d", "--", "true")
        serving.terminate()


@isolated
def test_a_followed_run_outlasts_its_service(tmp_path: Path) -> None:
    cli = cli_in(tmp_path, "here")
    script = f"echo before; {until_exists(tmp_path / 'gate')}; echo after"
    with cli.start("run", "--name", "a", "--", "sh", "-c", script) as running:
        assert read_until(running.stdout.fileno(), "before\n") == "before\n"
        os.kill(service_pid(tmp_path), signal.SIGKILL)
        (tmp_path / "gate").touch()
        assert running.communicate()[0].startswith("after\na: Succeeded")
    assert running.returncode == 0


@isolated
def test_ui_opens_the_page_and_keeps_the_token_off_command_lines(tmp_path: Path) -> None:
    cli, browser = cli_in(tmp_path, "here"), tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >{tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/opened\n')
    browser.chmod(0o755)
    with cli.start("ui", BROWSER=str(browser)) as ui, direct_session() as session:
        link = ui.stdout.readline().strip()
        url, token = link.split("#token=")
        assert session.get(url + "api/v1/session", headers={"Authorization": f"Bearer {token}"}).json()["onDemand"]
        eventually((tmp_path / "opened").exists)
        page = Path((tmp_path / "opened").read_text().strip())
        assert (link in page.read_text(), page.stat().st_mode & 0o77) == (True, 0)
        assert "started on demand" in cli("serve", "--listen", "127.0.0.1:0", status=1).stderr
        ui.send_signal(signal.SIGINT)
    assert ui.returncode == 0


@isolated
def test_port_8080_is_used_only_for_this_users_service(tmp_path: Path) -> None:
    cli, tokens = cli_in(tmp_path, "here"), []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            tokens.append(self.headers["Authorization"])
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 8080), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever).start()
        cli("run", "--name", "local", "--", "true")
        stranger.shutdown()
    assert tokens == [None]

    service = Service(tmp_path / "other", listen="127.0.0.1:8080")
    service.start()
    service.api.run(job("served", "true"))
    assert names(cli) == ["local"]
    assert names(Cli(environment(tmp_path / "other/state"))) == ["served"]
    service.close()
