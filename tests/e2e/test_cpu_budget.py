"""Jobs share the CPUs that --cpus gives."""

from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client
from support.manifests import Manifest, job, until_exists
from support.service import Service


@pytest.fixture
def api(serve: Callable[..., Service]) -> Client:
    return serve("--cpus", 2).api


def gated(directory: Path, name: str, cpu: str, nodes: int = 1) -> Manifest:
    return job(name, until_exists(directory / name), numNodes=nodes, resourcesPerNode={"requests": {"cpu": cpu}})


def assert_waits(api: Client, name: str) -> None:
    view = api.until(name, lambda view: view["reason"] == "Unschedulable" or view["startedAt"])
    assert (view["phase"], view["stuck"]) == ("Pending", True)
    assert "CPU budget of 2" in view["message"]
    assert not any(pod["node"] for pod in view["pods"])


def test_a_job_beyond_the_budget_waits_with_all_its_pods(api: Client, tmp_path: Path) -> None:
    api.apply(gated(tmp_path, "first", "500m", nodes=2), gated(tmp_path, "second", "500m"))
    api.running("first")
    api.running("second")
    api.apply(gated(tmp_path, "third", "500m", nodes=2))
    assert_waits(api, "third")
    assert "Unschedulable" in api.cli("get", "third").stdout

    (tmp_path / "second").touch()
    assert not api.running("third")["stuck"]
    assert api.job("first")["phase"] == "Running"


def test_a_job_larger_than_the_budget_runs_alone_in_its_turn(api: Client, tmp_path: Path) -> None:
    api.apply(gated(tmp_path, "before", "1"))
    api.running("before")
    for name, cpu in (("large", "8"), ("after", "100m")):
        api.apply(gated(tmp_path, name, cpu))
        assert_waits(api, name)

    (tmp_path / "before").touch()
    api.running("large")
    assert_waits(api, "after")
    (tmp_path / "large").touch()
    api.running("after")


@pytest.mark.parametrize("action", [Client.suspend, Client.delete])
def test_a_stopped_job_gives_back_its_cpus(api: Client, tmp_path: Path, action: Callable[[Client, str], None]) -> None:
    api.apply(gated(tmp_path, "first", "2"))
    api.running("first")
    api.apply(gated(tmp_path, "second", "2"))
    assert_waits(api, "second")
    action(api, "first")
    api.running("second")
