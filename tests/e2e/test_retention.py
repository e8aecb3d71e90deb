"""Pruning whole jobs, and erasing a job's output."""

import json
import secrets
from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client, View
from support.history import at_rest, events_of, history, run_jobs, run_study, usage
from support.manifests import FOREVER, config_map, env, job
from support.processes import Cli, eventually
from support.prometheus import scrape
from support.service import Service
from support.stores import KINDS, NewStore, Store, dump
from support.studies import Studies, column, experiment

pytest_plugins = ["support.stores"]

# The command, which stays in the log, must not spell it out.
CANARY, PRINT_CANARY = "canary-4711", "echo canary-$((4700 + 11))"


def names(api: Client) -> list[str]:
    return sorted(column(api.jobs(), "name"))


def prunings(api: Client) -> list[View]:
    return [event["body"] for event in api.events(stream="store") if event["type"] == "log.pruned"]


def test_age_prunes_only_what_was_deleted_and_usage_keeps_it(
    serve: Callable[..., Service], either_store: Store, new_store: NewStore, cli: Cli, tmp_path: Path
) -> None:
    data = ("--data-dir", tmp_path / "data")
    keeper = serve(*data, store=either_store)
    run_jobs(keeper.api)
    run_study(keeper.api)
    at_rest(keeper.api)
    gone, before, hours = keeper.api.job("gone"), keeper.api.events(), usage(keeper.api)
    others = [name for name in names(keeper.api) if name != "gone"]
    pods = set((tmp_path / "data/pods").iterdir())
    keeper.stop()

    service = serve(*data, "--retain-for", "1s", store=either_store)
    api = service.api
    (pruning,) = eventually(lambda: prunings(api))
    assert pruning["streams"] == [{"uid": gone["uid"], "kind": "TrainJob", "namespace": "default"}]
    holes = [position for first, last in pruning["holes"] for position in range(first, last + 1)]
    assert holes == [event["position"] for event in before if event["stream"] == gone["uid"]]
    kept = [event for event in before if event["stream"] != gone["uid"]]
    assert events_of(service.export())[: len(kept)] == kept
    assert names(api) == others
    api.get(api.path("gone"), status=404)
    eventually(lambda: pods - set((tmp_path / "data/pods").iterdir()), lambda removed: len(removed) == 1)
    assert usage(api) == hours

    Studies(api).delete()
    eventually(lambda: (names(api), Studies(api).listed()), lambda left: left == (["bad", "good"], []))
    assert usage(api) == hours
    service.verify()
    for kind in KINDS:
        store = new_store(kind)
        cli("import", "--store", store, stdin=service.export())
        moved = serve(store=store)
        assert history(moved.api) == history(api)
        moved.verify()


def test_size_prunes_the_oldest_first_and_never_a_live_job(
    serve: Callable[..., Service], either_store: Store, tmp_path: Path
) -> None:
    data = ("--data-dir", tmp_path / "data")
    keeper = serve(*data, store=either_store)
    keeper.api.apply(job("live", FOREVER))
    keeper.api.running("live")
    for name in ("kept", "oldest", "older", "old"):
        # Random, or it would be compressed away. These four then make up nearly all of the store.
        padding = {f"PADDING_{number}": secrets.token_urlsafe(20_000) for number in range(8)}
        keeper.api.run(job(name, "true", env=env(**padding)))
        keeper.api.settled(name)
        if name != "kept":
            keeper.api.delete(name)
    limit = int(scrape(keeper.api).value("store_used_bytes") * 2.6 / 4)
    keeper.stop()

    service = serve(*data, "--retain-size", limit, store=either_store)
    eventually(lambda: scrape(service.api).value("store_used_bytes"), lambda used: used <= limit)
    assert names(service.api) == ["kept", "live", "old"]
    assert service.api.job("live")["phase"] == "Running"
    service.verify()


def test_size_is_that_of_the_store_and_a_limit_out_of_reach_is_told(
    serve: Callable[..., Service], either_store: Store
) -> None:
    keeper = serve(store=either_store)
    run_jobs(keeper.api)
    at_rest(keeper.api)
    sizes = scrape(keeper.api)
    limit = int(1.5 * sizes.value("log_size_bytes"))
    assert 2 * limit < sizes.value("store_size_bytes")
    keeper.stop()

    service = serve("--retain-size", limit, store=either_store)
    eventually(lambda: names(service.api), lambda left: left == ["bad", "good"])
    eventually(service.log.read_text, lambda log: "larger than --retain-size" in log)
    service.verify()


def test_an_old_cursor_is_told_and_only_recorded_holes_are_accepted(
    serve: Callable[..., Service], either_store: Store, cli: Cli, tmp_path: Path
) -> None:
    service = serve("--retain-for", "1s", store=either_store)
    api = service.api
    kept = api.run(job("kept", "true"))
    api.run(job("gone", "true"))
    api.delete("gone")
    (pruning,) = eventually(lambda: prunings(api))
    horizon = pruning["holes"][-1][1]
    api.apply(config_map("later"))
    events = events_of(service.export())

    for query in ({"after": 1}, {"after": horizon - 1}, {"after": 1, "follow": "true"}):
        assert "pruned" in api.get("/api/v1/events", status=410, **query)["message"]
    assert api.events() == events
    assert api.events(after=horizon) == [event for event in events if event["position"] > horizon]
    assert api.events(after=1, pruned="skip", limit=3) == events[1:]
    assert api.events(after=1, stream=kept["uid"]) == [event for event in events if event["stream"] == kept["uid"]]

    for lacking in ("log.pruned", "job.pinned"):
        log = "".join(json.dumps(event) + "\n" for event in events if event["type"] != lacking)
        cli("import", "--store", tmp_path / "gaps.db", stdin=log, status=2)


def test_the_deleted_jobs_of_a_study_that_is_kept_stay(serve: Callable[..., Service]) -> None:
    api = serve("--retain-for", "1s").api
    Studies(api).run(experiment(template={"retain": False}))
    (trial,) = eventually(lambda: api.jobs(deleted="true"))
    api.run(job("later", "true"))
    api.delete("later")
    eventually(lambda: prunings(api))
    assert names(api) == [trial["name"]]


@pytest.mark.parametrize(
    "flag", [("--retain-for", "soon"), ("--retain-for", "90"), ("--retain-size", "lots"), ("--retain-size", "-1")]
)
def test_a_bad_limit_is_refused(cli: Cli, flag: tuple[str, str]) -> None:
    assert flag[0] in cli("serve", "--listen", "127.0.0.1:0", "=".join(flag), status=2).stderr


def test_erased_output_is_nowhere_and_the_erasure_is_logged(
    serve: Callable[..., Service], either_store: Store, tmp_path: Path
) -> None:
    def holders() -> list[Store]:
        files = [file for file in tmp_path.rglob("*") if file.is_file() and CANARY.encode() in file.read_bytes()]
        return [*files, *([either_store] if isinstance(either_store, str) and CANARY in dump(either_store) else [])]

    service = serve(store=either_store)
    api = service.api
    api.run(job("other", "echo stays; exit 1"), phase="Failed")
    api.apply(job("leaky", f"echo loss=0.5; {PRINT_CANARY}; exit 7", numNodes=2))
    before = api.settled("leaky")
    assert CANARY in before["failure"]["lastOutput"]
    assert len(holders()) >= 2

    api.cli("logs", "leaky", "--erase")
    assert holders() == []
    (erasure,) = (event for event in api.events() if event["type"] == "output.erased")
    assert (erasure["stream"], erasure["actor"]) == (before["uid"], "local")
    for _ in ("as it runs", "after a restart"):
        told = [history(api), api.events(), api.logs("leaky"), api.job("leaky", at=before["position"])]
        assert CANARY not in json.dumps(told) + service.export()
        assert api.job("leaky")["failure"]["exitCode"] == 7
        assert api.logs("other") == "stays\n"
        service.verify()
        service.restart()
    assert "0.5" in json.dumps(api.get(api.path("leaky", "/metrics")))


def test_only_an_ended_job_is_erased_and_only_with_the_token(api: Client) -> None:
    api.apply(job("train", f"echo hello; {FOREVER}"))
    api.printed("train", "hello")
    path = api.path("train", "/logs")
    api.request("DELETE", path, status=409)
    api.delete("train")
    uid = api.ended("train", "Failed")["uid"]
    api.request("DELETE", path, token="", status=401)
    api.request("DELETE", path, params={"uid": "another"}, status=404)
    assert api.logs("train") == "hello\n"
    for _ in ("once", "again"):
        assert api.request("DELETE", path, params={"uid": uid}).json()["position"] >= api.job("train")["position"]
    assert "hello" not in api.logs("train")
