"""What sets TFJobs, XGBoostJobs and PaddleJobs apart: their variables, and whose success ends them."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client
from support.legacy import (
    conditions,
    counts,
    mpi_job_v1,
    paddle_job,
    status_in,
    status_when,
    tf_job,
    xgboost_job,
)
from support.manifests import FOREVER, Manifest, to_yaml, until_exists
from support.processes import Cli, eventually

SHOW_CONFIG = 'echo "$TF_CONFIG"'


def only_in(replica: str, script: str, otherwise: str = FOREVER) -> str:
    return f"case $HOSTNAME in train-{replica}-0) {script};; *) {otherwise};; esac"


def first_lines(api: Client, ranks: int) -> list[str]:
    api.running("train")
    return [eventually(lambda rank=rank: api.logs("train", rank=rank)).strip() for rank in range(ranks)]


def test_tf_config_names_every_task_and_gives_each_a_port(api: Client) -> None:
    api.apply(tf_job(f"{SHOW_CONFIG}; {FOREVER}", replicas={"Evaluator": 1, "PS": 2, "Worker": 2, "Chief": 1}))
    configs = [json.loads(line) for line in first_lines(api, 6)]
    assert [(config["task"]["type"], config["task"]["index"]) for config in configs] == [
        ("chief", 0),
        ("worker", 0),
        ("worker", 1),
        ("ps", 0),
        ("ps", 1),
        ("evaluator", 0),
    ]
    cluster = configs[0]["cluster"]
    assert all((config["cluster"], config["environment"]) == (cluster, "cloud") for config in configs)
    assert {role: len(tasks) for role, tasks in cluster.items()} == {"chief": 1, "worker": 2, "ps": 2, "evaluator": 1}
    addresses = {address for tasks in cluster.values() for address in tasks}
    assert len(addresses) == 6
    assert all(address.startswith("127.0.0.1:") for address in addresses)


def test_a_lone_tensorflow_pod_gets_no_tf_config(api: Client) -> None:
    api.run(tf_job("echo ${TF_CONFIG-unset}", replicas={"Worker": 1}))
    assert api.logs("train") == "unset\n"


def test_a_dynamic_worker_knows_only_itself_and_the_parameter_servers(api: Client) -> None:
    spec = {"enableDynamicWorker": True}
    api.apply(tf_job(f"{SHOW_CONFIG}; {FOREVER}", replicas={"Worker": 2, "PS": 1}, spec=spec))
    first, second, server = (json.loads(line)["cluster"] for line in first_lines(api, 3))
    assert [cluster["worker"] for cluster in (first, second)] == [
        {"0": server["worker"][0]},
        {"1": server["worker"][1]},
    ]
    assert first["ps"] == second["ps"] == server["ps"]


def test_xgboost_pods_know_their_ranks_and_the_master(api: Client) -> None:
    api.apply(xgboost_job(f"echo $RANK $WORLD_SIZE $WORKER_ADDRS $MASTER_ADDR:$MASTER_PORT; {FOREVER}"))
    seen = [line.split() for line in first_lines(api, 3)]
    assert seen[0][3].startswith("127.0.0.1:")
    assert seen == [[rank, "3", "127.0.0.1,127.0.0.1", seen[0][3]] for rank in "012"]


@pytest.mark.parametrize(
    ("replicas", "roles"), [({"Worker": 2}, ["/", "/"]), ({"Master": 1, "Worker": 1}, ["1/", "/1"])]
)
def test_paddle_pods_know_the_master_and_their_role(api: Client, replicas: dict[str, int], roles: list[str]) -> None:
    script = "echo $PADDLE_JOB_ID $PADDLE_NNODES $POD_IP $PADDLE_SERVER_NUM/$PADDLE_TRAINER_NUM $PADDLE_MASTER"
    api.apply(paddle_job(f"{script}; {FOREVER}", replicas=replicas))
    seen = [line.split() for line in first_lines(api, 2)]
    assert seen[0][4].startswith("127.0.0.1:")
    assert seen == [["train", "2", "127.0.0.1", role, seen[0][4]] for role in roles]


# The replica whose success is enough, and one whose success is not.
DECIDERS = {
    "worker 0": (tf_job, {"Worker": 3, "PS": 1}, "worker-0", "worker-1"),
    "chief": (tf_job, {"Chief": 1, "Worker": 1, "PS": 1, "Evaluator": 1}, "chief-0", "worker-0"),
    "tensorflow master": (tf_job, {"Master": 1, "Worker": 2}, "master-0", "worker-0"),
    "xgboost master": (xgboost_job, {"Master": 1, "Worker": 2}, "master-0", "worker-0"),
    "paddle master": (paddle_job, {"Master": 1, "Worker": 2}, "master-0", "worker-0"),
}


@pytest.mark.parametrize("case", DECIDERS)
def test_one_replica_decides_and_those_that_never_end_are_stopped(api: Client, tmp_path: Path, case: str) -> None:
    build, replicas, decider, other = DECIDERS[case]
    gate = tmp_path / "gate"
    manifest = build(only_in(decider, until_exists(gate), only_in(other, "true")), replicas=replicas)
    api.apply(manifest)
    status_when(api, lambda status: counts(status).get("Worker", {}).get("succeeded") == 1)
    api.running("train")
    gate.touch()
    assert len(api.ended("train")["pods"]) == sum(replicas.values())
    assert conditions(status_in(api, "Succeeded"))[-1][2] == f"{manifest['kind']}Succeeded"


@pytest.mark.parametrize(
    ("build", "options"),
    [(tf_job, {"replicas": {"Worker": 2, "PS": 1}, "spec": {"successPolicy": "AllWorkers"}}), (paddle_job, {})],
    ids=["AllWorkers", "paddle"],
)
def test_all_workers_decide(api: Client, tmp_path: Path, build: Callable[..., Manifest], options: Manifest) -> None:
    gate = tmp_path / "gate"
    api.apply(build(only_in("worker-0", "true", only_in("worker-1", until_exists(gate))), **options))
    status_when(api, lambda status: counts(status).get("Worker") == {"active": 1, "succeeded": 1})
    api.running("train")
    gate.touch()
    assert counts(status_in(api, "Succeeded"))["Worker"] == {"succeeded": 2}


FAILING = {
    "parameter server": (tf_job, {"Worker": 2, "PS": 1}, "ps-0", 2),
    "xgboost worker": (xgboost_job, {"Master": 1, "Worker": 2}, "worker-1", 2),
    "paddle worker": (paddle_job, {"Worker": 2}, "worker-1", 1),
    "launcher": (mpi_job_v1, {"Launcher": 1, "Worker": 2}, "launcher-0", 0),
}


@pytest.mark.parametrize("case", FAILING)
def test_a_failed_replica_fails_the_job_and_is_named(api: Client, case: str) -> None:
    build, replicas, culprit, rank = FAILING[case]
    manifest = build(only_in(culprit, "exit 3"), replicas=replicas, restart="Never")
    failure = api.run(manifest, phase="Failed")["failure"]
    assert (failure["rank"], failure["exitCode"]) == (rank, 3)
    condition = status_in(api, "Failed")["conditions"][-1]
    assert condition["reason"] == f"{manifest['kind']}Failed"
    assert f"train-{culprit}-0-" in condition["message"]


def test_a_dynamic_worker_that_fails_starts_again(api: Client, tmp_path: Path) -> None:
    failed, gate = tmp_path / "failed", tmp_path / "gate"
    script = only_in("worker-1", f"mkdir {failed} && exit 3; touch {gate}", until_exists(gate))
    assert api.run(tf_job(script, restart="Never", spec={"enableDynamicWorker": True}))["restarts"] == 1


def run_converted(api: Client, cli: Cli, manifest: Manifest, ranks: int) -> list[str]:
    done = cli("convert", "-f", "-", "-n", api.namespace, "-o", "json", stdin=to_yaml(manifest))
    assert api.run(*json.loads(done.stdout)["items"])["kind"] == "TrainJob"
    return [api.logs("train", rank=rank).strip() for rank in range(ranks)]


def test_a_converted_tf_job_keeps_its_tasks(api: Client, cli: Cli) -> None:
    manifest = tf_job(SHOW_CONFIG, spec={"successPolicy": "AllWorkers"})
    first, second = map(json.loads, run_converted(api, cli, manifest, 2))
    assert [config["task"] for config in (first, second)] == [{"type": "worker", "index": index} for index in (0, 1)]
    assert first["cluster"] == second["cluster"]
    assert len(set(first["cluster"]["worker"])) == 2


def test_a_converted_xgboost_job_keeps_its_ranks(api: Client, cli: Cli) -> None:
    manifest = xgboost_job("echo $RANK/$WORLD_SIZE $MASTER_ADDR")
    assert run_converted(api, cli, manifest, 3) == [f"{rank}/3 127.0.0.1" for rank in range(3)]


def test_a_converted_paddle_job_keeps_its_master(api: Client, cli: Cli) -> None:
    first, second = run_converted(api, cli, paddle_job("echo $PADDLE_NNODES $POD_IP $PADDLE_MASTER"), 2)
    assert first == second
    assert first.startswith("2 127.0.0.1 127.0.0.1:")
