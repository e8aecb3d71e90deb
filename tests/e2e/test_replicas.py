"""Two services on one machine and one database."""

import os
import signal
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.load import Load, insist, marked, marks_in
from support.manifests import job, until_exists
from support.processes import eventually, lines_of
from support.prometheus import Scrape, scrape
from support.service import Service
from support.stores import Postgres
from support.studies import Studies, column, experiment, in_order

pytest_plugins = ["support.stores"]

Pair = tuple[Service, Service]


def leads(service: Service) -> bool:
    return Scrape(service.api.request("GET", "/metrics").text).value("leader") == 1


def epoch(service: Service) -> float:
    return scrape(service.api).value("leader_epoch")


@pytest.fixture
def pair(postgres: Postgres, serve: Callable[..., Service], tmp_path: Path) -> Pair:
    """The leader and the follower."""
    arguments = ("--data-dir", tmp_path / "data", "--cpus", 64)
    leader = serve(*arguments, store=postgres.new_schema(), TRAINLEDGER_TOKEN="shared")
    eventually(lambda: leads(leader))
    return leader, serve(*arguments, store=leader.store, TRAINLEDGER_TOKEN="shared")


def test_a_follower_reads_and_forwards_writes(pair: Pair, tmp_path: Path) -> None:
    leader, follower = pair
    api = follower.api
    assert "following the leader" in api.request("GET", "/readyz").text
    position = api.apply(job("train", f"echo loss=0.5; {until_exists(tmp_path / 'gate')}"))["position"]
    assert api.job("train", at=position)["submitter"] == "local"
    api.printed("train", "loss=0.5")
    api.suspend("train")
    api.until("train", lambda view: view["phase"] == "Suspended")
    api.resume("train")
    (tmp_path / "gate").touch()
    api.cli("wait", "train")

    api.request("DELETE", api.path("train"), token="wrong", status=401)
    api.request("POST", api.path("train", "/suspend"), status=409)
    assert api.apply(job("bad", "true", numNodes=-1), status=422)["details"]["causes"]
    assert api.settled("train") == leader.api.job("train")
    assert api.events() == leader.api.events()
    assert (leads(leader), leads(follower)) == (True, False)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_the_follower_takes_over_and_runs_nothing_again(pair: Pair, tmp_path: Path, ending: str) -> None:
    leader, follower = pair
    runs, wait = tmp_path / "runs", until_exists(tmp_path / "gate")
    study = experiment(f"echo $x >>{runs}; {wait}; echo loss=$x", **in_order(1, 2))
    leader.api.apply(job("train", f"echo train >>{runs}; {wait}"), study)
    eventually(lambda: len(lines_of(runs)) == 2)
    first_epoch = epoch(leader)
    with closing(Load(follower)) as load:
        load.await_writes(10)
        getattr(leader, ending)()
        eventually(lambda: leads(follower))
        load.await_writes(10)
    assert epoch(follower) > first_epoch

    leader.start()
    (tmp_path / "gate").touch()
    leader.api.ended("train")
    Studies(leader.api).ended()
    assert (leads(leader), leads(follower)) == (False, True)
    assert sorted(lines_of(runs)) == ["1", "2", "train"]
    assert column(Studies(follower.api).trials(), "objective") == [1, 2]
    load.check(follower.api.events())
    follower.verify()


def test_a_frozen_leader_is_deposed_and_comes_back_as_a_follower(pair: Pair, tmp_path: Path) -> None:
    leader, follower = pair
    runs = tmp_path / "runs"
    with closing(Load(leader)) as load:
        load.await_writes(10)
        leader.api.apply(job("early", f"echo early >>{runs}"))
        os.kill(leader.pid, signal.SIGSTOP)
        try:
            eventually(lambda: leads(follower))
            follower.api.run(job("late", f"echo late >>{runs}"))
        finally:
            os.kill(leader.pid, signal.SIGCONT)
        load.await_writes(10)
    eventually(leader.log.read_text, lambda log: "no longer the leader" in log)
    assert (leads(leader), leads(follower)) == (False, True)
    leader.api.ended("early")
    assert sorted(lines_of(runs)) == ["early", "late"]
    load.check(follower.api.events())

    follower.kill()
    insist(leader, marked("again"))
    assert "again" in dict(marks_in(leader.api.events()))
    leader.verify()


def test_after_a_crash_of_the_database_one_of_them_leads(pair: Pair, postgres: Postgres) -> None:
    with closing(Load(pair[1])) as load:
        load.await_writes(10)
        with postgres.crashed():
            for service in pair:
                service.api.apply(marked("refused"), status=503)
        load.await_writes(10)
    eventually(lambda: sorted(map(leads, pair)), lambda leading: leading == [False, True])
    load.check(pair[0].api.events())
    pair[0].verify()
