"""An export folds to the bytes that the service serves."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.manifests import FOREVER, job, replicated_job, runtime, with_job
from support.processes import Cli
from support.service import Service


@pytest.fixture(scope="module")
def recorded(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """A service whose jobs ended in different ways, and whose log no longer grows."""
    service = Service(tmp_path_factory.mktemp("recorded"))
    service.start()
    api = service.api
    try:
        api.apply(
            job("good", "echo step=1 total_steps=2 loss=nan; echo step=2 total_steps=2 loss=1e-3", numNodes=2),
            job("bad", r"printf 'gr\303\274n \377\n'; exit 3"),
            job("dropped", FOREVER),
            *with_job(runtime(replicated_job(script="exit 1"), failurePolicy={"maxRestarts": 1}), "retried"),
        )
        api.running("dropped")
        report = {"trainerStatus": {"progressPercentage": 40, "lastUpdatedTime": "2026-01-02T03:04:05Z"}}
        api.request("POST", api.report_path("dropped"), json=report)
        api.suspend("dropped")
        api.until("dropped", lambda view: view["pods"][0]["finishedAt"])
        api.resume("dropped")
        api.running("dropped")
        api.delete("dropped")
        for name in ("good", "bad", "dropped", "retried"):
            api.settled(name)
        yield service
    finally:
        service.close()


def as_replay(views: list[str]) -> str:
    return '{"jobs":[' + ",".join(views) + '],"studies":[]}\n'


def served(api: Client, name: str, **query: object) -> str:
    return api.request("GET", api.path(name), params=query).content.decode()


def served_state(api: Client) -> str:
    return as_replay([served(api, view["name"]) for view in api.jobs()])


def test_whole_log_every_time(recorded: Service, cli: Cli) -> None:
    export, state = recorded.export(), served_state(recorded.api)
    assert len(json.loads(state)["jobs"]) == 4
    for zone in ("UTC", "UTC", "Asia/Kathmandu"):
        assert cli("replay", "-", "-o", "json", stdin=export, TZ=zone).stdout == state
    assert yaml.safe_load(cli("replay", "-", "-o", "yaml", stdin=export).stdout) == json.loads(state)
    assert recorded.api.jobs() == json.loads(state)["jobs"]


@pytest.mark.parametrize("name", ["good", "bad", "dropped", "retried"])
def test_one_stream_alone(recorded: Service, cli: Cli, name: str) -> None:
    uid = recorded.api.job(name)["uid"]
    export = recorded.export("--stream", uid)
    assert {json.loads(line)["stream"] for line in export.splitlines()} == {uid}
    assert cli("replay", "-", stdin=export).stdout == as_replay([served(recorded.api, name)])


def test_until_agrees_with_at_for_every_position(recorded: Service, cli: Cli) -> None:
    export = recorded.export()
    events = [json.loads(line) for line in export.splitlines()]
    assert [event["position"] for event in events] == list(range(1, len(events) + 1))
    names = {view["uid"]: view["name"] for view in recorded.api.jobs()}
    for position in range(1, len(events) + 1):
        begun = {event["stream"] for event in events[:position]}
        views = [served(recorded.api, name, at=position) for uid, name in names.items() if uid in begun]
        assert cli("replay", "-", "--until", position, stdin=export).stdout == as_replay(views)


def test_at_a_time_is_at_the_last_position_of_that_time(recorded: Service) -> None:
    api = recorded.api
    last_positions = {event["time"]: event["position"] for event in api.events(stream=api.job("retried")["uid"])}
    assert len(last_positions) > 2
    for time, position in last_positions.items():
        assert served(api, "retried", at=time) == served(api, "retried", at=position)


def test_import_gives_the_same_log_and_history(
    recorded: Service, cli: Cli, serve: Callable[..., Service], tmp_path: Path
) -> None:
    export, store = recorded.export(), tmp_path / "copy.db"
    assert f"imported {export.count(chr(10))} events" in cli("import", "--store", store, stdin=export).stdout
    copy = serve(store=store)
    copy.verify()
    assert copy.export() == export
    assert served_state(copy.api) == served_state(recorded.api)
    for view in recorded.api.jobs():
        for suffix in ("/timeline", "/metrics", "/desired"):
            path = copy.api.path(view["name"], suffix)
            assert copy.api.request("GET", path).content == recorded.api.request("GET", path).content
    # Output files stay behind, but the log has a failed pod's tail.
    assert copy.api.logs("bad") == "grün \ufffd\n"


def test_a_restart_changes_nothing_and_writes_nothing(recorded: Service) -> None:
    export, state = recorded.export(), served_state(recorded.api)
    recorded.restart()
    assert served_state(recorded.api) == state
    assert recorded.export() == export


def test_export_says_that_it_is_not_masked(recorded: Service) -> None:
    assert "not masked" in recorded.cli("export", "--store", recorded.store).stderr
    assert "no stream" in recorded.cli("export", "--store", recorded.store, "--stream", "nobody", status=1).stderr


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        pytest.param(lambda lines: [*lines[:4], lines[4][:40]], "ends in the middle", id="cut"),
        pytest.param(lambda lines: [*lines[:4], lines[3]], "does not follow", id="repeated"),
        pytest.param(lambda lines: [*lines[:4], "garbage"], "expected a JSON object", id="garbage"),
        pytest.param(
            lambda lines: [*lines[:4], json.dumps(json.loads(lines[4]) | {"version": 99})], "newer release", id="newer"
        ),
    ],
)
def test_a_spoilt_export_is_refused_with_its_line(
    recorded: Service, cli: Cli, tmp_path: Path, spoil: Callable[[list[str]], list[str]], complaint: str
) -> None:
    file = tmp_path / "log.jsonl"
    file.write_text("\n".join(spoil(recorded.export().splitlines())))
    for command in (["replay", file], ["import", file, "--store", tmp_path / "new.db"]):
        done = cli(*command, status=2)
        assert f"{file}:5: " in done.stderr
        assert complaint in done.stderr
        assert done.stdout == ""
    assert not list(tmp_path.glob("new.db*"))


def test_the_empty_file_that_a_failed_export_leaves_is_refused(cli: Cli, tmp_path: Path) -> None:
    for command in (["replay", "-"], ["import", "--store", tmp_path / "new.db"]):
        assert "no events" in cli(*command, status=2).stderr


def test_import_refuses_a_gap_and_an_existing_store(recorded: Service, cli: Cli, tmp_path: Path) -> None:
    lines, store = recorded.export().splitlines(keepends=True), tmp_path / "new.db"
    assert "does not follow" in cli("import", "--store", store, stdin="".join(lines[:3] + lines[4:]), status=2).stderr
    cli("import", "--store", store, stdin="".join(lines))
    before = store.read_bytes()
    assert "exists already" in cli("import", "--store", store, stdin="".join(lines[:3]), status=1).stderr
    assert store.read_bytes() == before
