"""PostgreSQL as the store, and moving a history between the two stores."""

import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.certificates import self_signed
from support.history import at_rest, events_of, history, run_jobs, run_study
from support.isolation import ADDRESS, isolated
from support.load import await_readiness, insist, marked, marks_in
from support.manifests import config_map, env, job, until_exists, write
from support.processes import Cli, eventually, lines_of
from support.service import Service
from support.stores import NewStore, Postgres, Store, dump, postgres_server, sql
from support.studies import Studies, column

pytest_plugins = ["support.stores"]

SERVE = ("serve", "--listen", "127.0.0.1:0")


def test_jobs_and_a_study_run_and_outlast_a_restart(serve: Callable[..., Service], postgres: Postgres) -> None:
    service = serve(store=postgres.new_schema())
    api = service.api
    run_jobs(api)
    run_study(api)
    at_rest(api)
    assert [point["value"] for point in api.curve("good", "loss")] == ["0.5", "0.25"]
    assert api.logs("bad") == "out of luck\n"
    assert column(Studies(api).trials(sort="objective"), "objective") == [1, 2, 3]
    assert column(api.jobs(phase="Failed"), "name") == ["bad"]
    assert column(api.jobs(labelSelector="team=vision"), "name") == ["good"]
    before = history(api)
    service.restart()
    assert history(api) == before
    service.verify()
    assert len(list(service.directory.glob("state/trainledger/postgres-*/pods"))) == 1


def test_run_takes_a_database_unless_a_service_leads_it(
    serve: Callable[..., Service], postgres: Postgres, cli: Cli, tmp_path: Path
) -> None:
    url = postgres.new_schema()
    cli("run", "-f", write(tmp_path / "first.yaml", job("first", "true")), "--store", url)
    service = serve(store=url)
    insist(service, marked("leading"))
    refused = cli("run", "-f", write(tmp_path / "second.yaml", job("second", "true")), "--store", url, status=1)
    assert re.search("leader|in use", refused.stderr)
    assert [(view["name"], view["phase"]) for view in service.api.jobs()] == [("first", "Succeeded")]


def test_verify_full_takes_only_the_right_authority_and_name(cli: Cli, tmp_path: Path) -> None:
    with postgres_server("--tls") as server:
        url = f"{server.url}?sslmode=verify-full&sslrootcert={server.directory}/server.crt"
        service = Service(tmp_path / "service", store=url)
        service.start()
        try:
            service.api.run(job("train", "true"))
            service.verify()
        finally:
            service.close()
        for wrong, complaint in [
            (f"{server.url}?sslmode=disable", "no encryption"),
            (f"{server.url}?sslmode=verify-full&sslrootcert=/etc/ssl/certs/ca-certificates.crt", "verify failed"),
            (url.replace("127.0.0.1", "localhost") + "&hostaddr=127.0.0.1", "does not match host name"),
        ]:
            assert complaint in cli(*SERVE, "--store", wrong, status=1).stderr


@isolated
def test_a_server_off_loopback_is_verified_unless_the_url_says_otherwise(cli: Cli, tmp_path: Path) -> None:
    def verify(url: str, status: int = 0, **variables: str) -> str:
        return cli("verify", "--store", url, status=status, **({"HOME": str(tmp_path)} | variables)).stderr

    with postgres_server() as server:
        cli("run", "-f", write(tmp_path / "job.yaml", job("train", "true")), "--store", server.url)
        url = server.url.replace("127.0.0.1", ADDRESS)
        with server.crashed():
            (server.directory / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
            (server.directory / "data/postgresql.auto.conf").write_text("listen_addresses = '*'\n")
        assert "sslmode" in verify(url, status=1)
        verify(f"{url}?sslmode=disable")
        verify(url, PGSSLMODE="prefer")

        certificate, _ = self_signed(server.directory / "data/server", ADDRESS)
        with server.crashed(), (server.directory / "data/postgresql.auto.conf").open("a") as settings:
            settings.write("ssl = on\n")
        assert "verify failed" in verify(url, status=1)
        verify(f"{url}?sslmode=require")
        verify(f"{url}?sslrootcert={certificate}")
        verify(url, SSL_CERT_FILE=str(certificate))
        misnamed = f"{server.url.replace('127.0.0.1', 'localhost')}?hostaddr={ADDRESS}&sslrootcert={certificate}"
        assert "does not match host name" in verify(misnamed, status=1)
        (tmp_path / ".postgresql").mkdir()
        shutil.copy(certificate, tmp_path / ".postgresql/root.crt")
        verify(url)


def test_of_two_hosts_the_primary_is_taken_also_after_a_failover(tmp_path: Path) -> None:
    with postgres_server() as primary, primary.standby() as standby:
        assert sql(standby.url, "SELECT pg_is_in_recovery()") == "t"
        service = Service(tmp_path, store=primary.url.replace("@", f"@127.0.0.1:{urlsplit(standby.url).port},"))
        service.start()
        with closing(service):
            insist(service, marked("before"))
            written = sql(primary.url, "SELECT pg_current_wal_lsn()")
            eventually(lambda: sql(standby.url, f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == "t")
            primary.stop()
            service.api.apply(marked("refused"), status=503)
            sql(standby.url, "SELECT pg_promote()")
            promoted_at = sql(standby.url, "SELECT clock_timestamp()")
            insist(service, marked("after"))
            assert list(dict(marks_in(service.api.events()))) == ["before", "after"]
            # A failover can fit between two renewals, and until the next the service is ready on the old lease.
            eventually(lambda: sql(standby.url, f"SELECT renewed > '{promoted_at}' FROM leader") == "t")
            await_readiness(service)
            service.verify()


def test_services_that_start_at_once_migrate_once(serve: Callable[..., Service], postgres: Postgres) -> None:
    url = postgres.new_schema()
    with ThreadPoolExecutor(4) as pool:
        services = list(pool.map(lambda _: serve(store=url, TRAINLEDGER_TOKEN="shared"), range(4)))
    for number, service in enumerate(services):
        insist(service, marked(str(number)))
    assert column(events_of(services[0].export()), "type").count("store.created") == 1
    services[0].verify()


def test_two_schemas_of_one_database_are_two_stores(
    serve: Callable[..., Service], postgres: Postgres, tmp_path: Path
) -> None:
    one_user = {"XDG_STATE_HOME": str(tmp_path / "state"), "TRAINLEDGER_TOKEN": "shared"}
    services = {name: serve(store=postgres.new_schema(), **one_user) for name in ("one", "two")}
    for name, service in services.items():
        service.api.run(job(name, "true"))
    assert [column(service.api.jobs(), "name") for service in services.values()] == [["one"], ["two"]]
    assert sql(postgres.url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == "0"
    # In one directory they would share their Secrets and claims.
    assert len(list(tmp_path.glob("state/trainledger/postgres-*"))) == 2


def test_a_newer_format_is_refused_and_left_alone(postgres: Postgres, cli: Cli, tmp_path: Path) -> None:
    url = postgres.new_schema()
    cli("run", "-f", write(tmp_path / "job.yaml", job("train", "true")), "--store", url)
    sql(url, "UPDATE trainledger_format SET version = 999")
    before = dump(url)
    for command in (SERVE, ["verify"], ["export"], ["backup", tmp_path / "backup.db"]):
        assert "newer release" in cli(*command, "--store", url, status=1).stderr
    assert dump(url) == before


@pytest.mark.parametrize("command", ["verify", "export"])
def test_reading_makes_no_tables(postgres: Postgres, cli: Cli, command: str) -> None:
    url = postgres.new_schema()
    assert "no store" in cli(command, "--store", url, status=2).stderr
    assert "CREATE TABLE" not in dump(url)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://trainledger:canary@{server}/postgres",
        "postgres://trainledger@{server}/postgres?password=canary",
        "postgresql://trainledger:canary@{server}/postgres?no_such_option=1",
        "postgresql://trainledger:canary%zz@{server}/postgres",
        "postgresql://trainledger:canary@[{server}/postgres",
    ],
)
def test_no_message_shows_the_password(postgres: Postgres, cli: Cli, url: str) -> None:
    for command in (SERVE, ["verify"]):
        process = cli.start(*command, "--store", url.format(server=f"127.0.0.1:{urlsplit(postgres.url).port}"))
        output = "".join(process.communicate())
        assert process.returncode in (1, 2)
        assert output
        assert "canary" not in output


def test_the_password_may_come_from_the_environment(serve: Callable[..., Service], postgres: Postgres) -> None:
    url = postgres.new_schema()
    password = str(urlsplit(url).password)
    service = serve(store=url.replace(f":{password}", ""), PGPASSWORD=password)
    service.api.run(job("train", "true"))
    assert password not in service.log.read_text() + service.export()


@pytest.mark.parametrize("in_url", [True, False], ids=["password in the URL", "password in the environment"])
def test_pods_inherit_nothing_that_opens_the_store(
    serve: Callable[..., Service], postgres: Postgres, tmp_path: Path, in_url: bool
) -> None:
    whole, password = postgres.new_schema(), str(urlsplit(postgres.url).password)
    url = whole if in_url else whole.replace(f":{password}", "")
    withheld = {"PGUSER": "trainledger", "STORE": url, "OTHER_SCHEMA": postgres.url, "DB_PASSWORD": password}
    withheld |= {} if in_url else {"PGPASSWORD": password}
    api = serve(store=url, PG_LEARNING_RATE="0.1", **withheld).api
    api.run(job("train", f"env >{tmp_path / 'seen'}", env=env(PGDATABASE="the-jobs-own")))
    seen = lines_of(tmp_path / "seen")
    assert [line for line in seen if line.partition("=")[0] in withheld or password in line] == []
    assert {"PG_LEARNING_RATE=0.1", "PGDATABASE=the-jobs-own"} <= set(seen)


def test_odd_text_is_kept_as_it_is(serve: Callable[..., Service], either_store: Store, tmp_path: Path) -> None:
    service = serve(store=either_store)
    api = service.api
    odd = "tab \t quotes ' \" $1 {a,b} \\x00 \\u0000 \\. \r\n\u2028 é 🙂"
    api.apply(config_map("odd", text=odd))
    api.apply(job("train", rf"{until_exists(tmp_path / 'gate')}; printf 'a\000b \377 \\N'; exit 1"))
    api.running("train")
    metrics = [{"name": name, "value": "1"} for name in ("a\0b", "a\0c", "a\1\1b", odd)]
    status = {"trainerStatus": {"lastUpdatedTime": "2026-01-02T03:04:05Z", "metrics": metrics}}
    api.request("POST", api.report_path("train"), json=status)
    (tmp_path / "gate").touch()
    failure = api.ended("train", "Failed")["failure"]
    assert column(api.get(api.path("train", "/metrics"))["series"], "name") == sorted(column(metrics, "name"))
    assert failure["lastOutput"] == "a\0b \ufffd \\N"
    assert odd in [event["body"].get("object", {}).get("data", {}).get("text") for event in api.events()]
    for text in ("a\1b", "'", "%", "é"):
        assert api.jobs(name=text) == api.jobs(node=text) == api.events(stream=text) == []
    service.restart()
    assert api.job("train")["failure"] == failure
    service.verify()


def test_export_and_import_move_a_history_there_and_back(
    service: Service, serve: Callable[..., Service], new_store: NewStore, cli: Cli
) -> None:
    run_jobs(service.api)
    run_study(service.api)
    at_rest(service.api)
    told = history(service.api)
    service.stop()
    log = service.export()
    for kind in ("postgres", "sqlite"):
        store = new_store(kind)
        cli("import", "--store", store, stdin=log)
        assert cli("export", "--store", store).stdout == log
        moved = serve(store=store)
        assert history(moved.api) == told
        moved.verify()
        log = moved.export()


def test_an_import_is_all_or_nothing_and_only_into_an_empty_database(
    service: Service, postgres: Postgres, cli: Cli
) -> None:
    service.api.run(job("train", "true"))
    log, url = service.export(), postgres.new_schema()
    lines = log.splitlines(keepends=True)
    cli("import", "--store", url, stdin="".join(lines[:-2] + lines[-1:]), status=2)
    cli("import", "--store", url, stdin=log)
    assert re.search("already|not empty", cli("import", "--store", url, stdin=log, status=1).stderr)
    assert cli("export", "--store", url).stdout == log
