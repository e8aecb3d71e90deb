"""Changing the number of a job's nodes while it runs."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client, View
from support.legacy import pytorch_job, status_in, tf_job
from support.manifests import FOREVER, Manifest, job, until_exists
from support.processes import eventually, lines_of, path_with
from support.service import Service


def elastic(script: str, nodes: int) -> Manifest:
    spec = {"elasticPolicy": {"minReplicas": 2, "maxReplicas": 3}}
    return pytorch_job(script, master=False, workers=nodes, restart="Never", policy={"backoffLimit": 0}, spec=spec)


def train_job(script: str, nodes: int) -> Manifest:
    return job("train", script, runtime="torch-distributed", numNodes=nodes)


def live_pods(view: View) -> int:
    return sum(not pod["finishedAt"] for pod in view["pods"])


def test_torchrun_goes_from_two_nodes_to_three_to_two_and_loses_no_step(serve: Callable[..., Service]) -> None:
    service = serve(PATH=path_with("torch"))
    api, name = service.api, "elastic-demo"
    api.cli("apply", "-f", "examples/elastic/pytorchjob.yaml")
    api.until(name, lambda _: "ranks=2" in api.logs(name))
    for attempts, nodes in ((2, 3), (3, 2)):
        api.cli("scale", name, "--nodes", nodes)
        api.until(name, lambda view, n=attempts: len(view["attempts"]) == n)
        api.until(name, lambda _, n=nodes: f"ranks={n}" in api.logs(name))
    Path(f"{service.store}.d/claims/default/elastic-checkpoints/finish").touch()

    view = api.ended(name)
    assert (len(view["attempts"]), view["restarts"], view["failure"]) == (3, 0, None)
    outputs = [api.logs(name, attempt=attempt["number"]) for attempt in view["attempts"]]
    # The rendezvous gives out the ranks, so the lines of an attempt may come from several pods.
    by_attempt = [sorted((int(s), int(n)) for s, n in re.findall(r"step=(\d+) .* ranks=(\d)", o)) for o in outputs]
    steps = [step for step, _ in itertools.chain(*by_attempt)]
    assert steps == list(range(1, len(steps) + 1))
    assert [lines[-1][1] for lines in by_attempt] == [2, 3, 2]
    first, second = re.findall(r"weights_sha256: (\w+)", outputs[-1])
    assert first == second


@pytest.mark.parametrize("build", [elastic, train_job])
def test_applying_a_new_size_stops_every_pod_gently_and_spends_no_restart(
    api: Client, tmp_path: Path, build: Callable[[str, int], Manifest]
) -> None:
    gate, events = tmp_path / "gate", tmp_path / "events"
    script = f"trap 'echo stop >>{events}; exit 1' TERM; echo start >>{events}; {until_exists(gate)}"
    expected: list[str] = []
    for before, nodes in itertools.pairwise((0, 2, 3, 2)):
        api.apply(build(script, nodes))
        expected += ["stop"] * before + ["start"] * nodes
        count = len(expected)
        assert eventually(lambda: lines_of(events), lambda lines, n=count: len(lines) >= n) == expected
        assert live_pods(api.running("train")) == nodes
    gate.touch()
    view = api.ended("train")
    assert [attempt["cause"] for attempt in view["attempts"]] == ["Created", "Recreated", "Recreated"]
    assert (view["restarts"], view["failure"]) == (0, None)


def test_the_new_pods_know_the_new_size(api: Client) -> None:
    api.apply(train_job(f"echo node $PET_NODE_RANK of $PET_NNODES; {FOREVER}", 1))
    api.printed("train", "node 0 of 1")
    api.cli("scale", "train", "--nodes", 2)
    api.printed("train", "of 2", times=2)
    assert [api.logs("train", rank=rank) for rank in (0, 1)] == ["node 0 of 2\n", "node 1 of 2\n"]
    assert api.desired("train")["job"]["spec"]["trainer"]["numNodes"] == 2


def test_a_suspended_job_resumes_at_its_new_size(api: Client) -> None:
    api.apply(elastic(FOREVER, 2))
    api.running("train")
    api.suspend("train")
    api.until("train", lambda view: not live_pods(view))
    api.cli("scale", "train", "--nodes", 3)
    status_in(api, "Suspended")
    api.resume("train")
    assert api.until("train", lambda view: view["phase"] == "Running" and live_pods(view) == 3)["restarts"] == 0


def test_a_resize_outlasts_a_restart_of_the_service(service: Service, tmp_path: Path) -> None:
    api, gate = service.api, tmp_path / "gate"
    api.apply(train_job(f"trap 'echo stopping; {until_exists(gate)}; exit 1' TERM; echo ready; sleep 600 & wait", 1))
    api.printed("train", "ready")
    api.cli("scale", "train", "--nodes", 2)
    api.printed("train", "stopping")
    service.restart()
    gate.touch()
    view = api.until("train", lambda view: view["phase"] == "Running" and live_pods(view) == 2)
    assert (len(view["attempts"]), view["restarts"]) == (2, 0)
    service.verify()


REFUSED = {
    "above the maximum": (elastic(FOREVER, 2), 4, "2 to 3"),
    "below the minimum": (elastic(FOREVER, 2), 1, "2 to 3"),
    "not elastic": (pytorch_job(FOREVER), 3, "cannot be changed"),
    "fixed workers": (tf_job(FOREVER), 3, "cannot be changed"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_size_that_the_job_cannot_take_is_refused(api: Client, case: str) -> None:
    manifest, nodes, words = REFUSED[case]
    api.apply(manifest)
    api.running("train")
    assert words in api.cli("scale", "train", "--nodes", nodes, status=2).stderr
    view = api.job("train")
    assert (view["phase"], live_pods(view), len(view["attempts"])) == ("Running", 2, 1)
