"""The local backend as JobSet and Job controller: order, policies, restarts."""

from pathlib import Path
from typing import Any

import pytest
from support.client import Client, View
from support.manifests import FOREVER, container, env, job, replicated_job, runtime, secret, until_exists, with_job
from support.processes import eventually, lines_of


def fails_at_first(runs: Path, times: int, code: int = 1) -> str:
    return f"echo ran >>{runs}; n=`wc -l <{runs}`; echo loss=$n; [ $n -gt {times} ] || exit {code}"


def attempts(view: View) -> list[tuple[str, str]]:
    return [(attempt["cause"], attempt["outcome"]) for attempt in view["attempts"]]


def phases(view: View) -> dict[str, str]:
    return {pod["replicatedJob"]: pod["phase"] for pod in view["pods"]}


def test_init_containers_run_in_order_before_the_others(api: Client, tmp_path: Path) -> None:
    order = tmp_path / "order"
    first, second = container("first", f"sleep 0.2; echo 1 >>{order}"), container("second", f"echo 2 >>{order}")
    view = api.run(
        *with_job(runtime(replicated_job(script=f"echo 3 >>{order}", pod={"initContainers": [first, second]})))
    )
    assert lines_of(order) == ["1", "2", "3"]
    assert view["pods"][0]["containers"] == ["first", "second", "node"]


def test_a_failed_init_container_is_blamed(api: Client, tmp_path: Path) -> None:
    pod = {"initContainers": [container("fetch", "echo no data; exit 4")]}
    view = api.run(*with_job(runtime(replicated_job(script=f"touch {tmp_path}/ran", pod=pod))), phase="Failed")
    assert [view["failure"][key] for key in ("container", "exitCode", "lastOutput")] == ["fetch", 4, "no data\n"]
    assert not (tmp_path / "ran").exists()


def test_a_sidecar_runs_beside_the_trainer_and_ends_with_it(api: Client, tmp_path: Path) -> None:
    sidecar = container("helper", f"touch {tmp_path}/up; {FOREVER}", restartPolicy="Always")
    node = replicated_job(script=until_exists(tmp_path / "up"), pod={"initContainers": [sidecar]})
    assert [(pod["phase"], pod["exitCode"]) for pod in api.run(*with_job(runtime(node)))["pods"]] == [("Succeeded", 0)]


def test_depends_on_complete_and_on_ready(api: Client, tmp_path: Path) -> None:
    stages = runtime(
        replicated_job("prepare", until_exists(tmp_path / "gate")),
        replicated_job("server", until_exists(tmp_path / "served"), after={"prepare": "Complete"}),
        replicated_job("node", f"touch {tmp_path}/served", after={"server": "Ready"}),
    )
    api.apply(*with_job(stages))
    view = api.until("train", lambda view: phases(view).get("prepare") == "Running")
    assert (view["phase"], phases(view)) == ("Pending", {"prepare": "Running"})
    (tmp_path / "gate").touch()
    assert phases(api.ended("train")) == dict.fromkeys(["prepare", "server", "node"], "Succeeded")


def test_initializers_fill_a_volume_for_the_trainer(api: Client, tmp_path: Path) -> None:
    shared: dict[str, Any] = {
        "volumeMounts": [{"name": "initializer", "mountPath": "/workspace"}],
        "pod": {"volumes": [{"name": "initializer", "persistentVolumeClaim": {"claimName": "work"}}]},
    }
    fetch = f"{until_exists(tmp_path / 'gate')}; echo $STORAGE_URI $SPLIT $ACCOUNT"
    both = {"dataset-initializer": "Complete", "model-initializer": "Complete"}
    custom = runtime(
        replicated_job("dataset-initializer", f"{fetch} >/workspace/dataset", **shared),
        replicated_job("model-initializer", f"{fetch} >/workspace/model", **shared),
        replicated_job("node", "cat /workspace/dataset /workspace/model", after=both, **shared),
    )
    initializer = {
        "dataset": {"storageUri": "s3://data/set", "env": env(SPLIT="train")},
        "model": {"storageUri": "hf://some/model", "secretRef": {"name": "hub"}},
    }
    api.apply(secret("hub", ACCOUNT="me"), *with_job(custom, spec={"initializer": initializer}))
    assert api.until("train", lambda view: view["reason"] == "WaitingForInitializer")["phase"] == "Pending"
    (tmp_path / "gate").touch()
    api.ended("train")
    assert api.logs("train", rank=0) == "s3://data/set train\nhf://some/model me\n"


def test_a_failed_dependency_fails_the_job_before_the_trainer_starts(api: Client) -> None:
    stages = runtime(replicated_job("prepare", "exit 9"), replicated_job(after={"prepare": "Complete"}))
    view = api.run(*with_job(stages), phase="Failed")
    assert phases(view) == {"prepare": "Failed"}
    assert view["failure"]["exitCode"] == 9


@pytest.mark.parametrize("policy", [{"operator": "Any"}, {"operator": "All", "targetReplicatedJobs": ["node"]}])
def test_a_success_policy_ends_the_job_and_stops_the_rest(api: Client, policy: View) -> None:
    view = api.run(*with_job(runtime(replicated_job("server", FOREVER), replicated_job(), successPolicy=policy)))
    assert phases(view) == {"server": "Stopped", "node": "Succeeded"}


def test_the_first_failed_rank_stops_the_others_and_is_blamed(api: Client) -> None:
    script = f"[ $JOB_COMPLETION_INDEX != 2 ] || {{ echo out of luck >&2; exit 5; }}; {FOREVER}"
    view = api.run(job("train", script, numNodes=3), phase="Failed")
    assert [pod["phase"] for pod in view["pods"]] == ["Stopped", "Stopped", "Failed"]
    assert [view["failure"][key] for key in ("rank", "exitCode", "lastOutput")] == [2, 5, "out of luck\n"]
    (node,) = api.get("/api/v1/nodes", node=view["failure"]["node"], since=view["createdAt"])["items"]
    assert node["recent"][0]["uid"] == view["uid"]


def test_a_job_set_restart_is_an_attempt_with_its_own_output_and_samples(api: Client, tmp_path: Path) -> None:
    node = replicated_job(script=fails_at_first(tmp_path / "runs", 2))
    view = api.run(*with_job(runtime(node, failurePolicy={"maxRestarts": 2})))
    assert view["restarts"] == 2
    assert attempts(view) == [("Created", "Failed"), ("Restarted", "Failed"), ("Restarted", "Succeeded")]
    assert view["attempts"][1]["failure"]["lastOutput"] == "loss=2\n"
    assert [(point["attempt"], point["value"]) for point in api.curve("train", "loss")] == [
        (1, "1"),
        (2, "2"),
        (3, "3"),
    ]
    assert (api.logs("train", attempt=1), api.logs("train")) == ("loss=1\n", "loss=3\n")


@pytest.mark.parametrize(
    ("max_restarts", "action", "phase", "runs"),
    [
        (1, "RestartJobSet", "Failed", 2),
        (5, "FailJobSet", "Failed", 1),
        (0, "RestartJobSetAndIgnoreMaxRestarts", "Succeeded", 3),
    ],
)
def test_failure_policy(api: Client, tmp_path: Path, max_restarts: int, action: str, phase: str, runs: int) -> None:
    policy = {"maxRestarts": max_restarts, "rules": [{"name": "rule", "action": action}]}
    node = replicated_job(script=fails_at_first(tmp_path / "runs", 2))
    view = api.run(*with_job(runtime(node, failurePolicy=policy)), phase=phase)
    assert (len(lines_of(tmp_path / "runs")), view["restarts"]) == (runs, runs - 1)


@pytest.mark.parametrize(("limit", "phase", "last"), [(2, "Succeeded", ["Succeeded"]), (1, "Failed", [])])
def test_backoff_limit_replaces_failed_pods(
    api: Client, tmp_path: Path, limit: int, phase: str, last: list[str]
) -> None:
    node = replicated_job(script=fails_at_first(tmp_path / "runs", 2), batch={"backoffLimit": limit})
    view = api.run(*with_job(runtime(node)), phase=phase)
    assert [pod["phase"] for pod in view["pods"]] == ["Failed", "Failed", *last]
    assert (view["restarts"], len(view["attempts"])) == (0, 1)


@pytest.mark.parametrize(("limit", "phase", "restarts"), [(6, "Succeeded", 2), (1, "Failed", 1)])
def test_on_failure_restarts_the_container_in_its_pod(
    api: Client, tmp_path: Path, limit: int, phase: str, restarts: int
) -> None:
    script = fails_at_first(tmp_path / "runs", 2 if phase == "Succeeded" else 99, code=6)
    node = replicated_job(script=script, batch={"backoffLimit": limit}, pod={"restartPolicy": "OnFailure"})
    view = api.run(*with_job(runtime(node)), phase=phase)
    assert [pod["restarts"] for pod in view["pods"]] == [restarts]
    assert [point["value"] for point in api.curve("train", "loss")] == [str(run + 1) for run in range(restarts + 1)]
    assert (view["failure"] or {}).get("exitCode") == (6 if phase == "Failed" else None)


@pytest.mark.parametrize(
    ("action", "limit", "phase", "runs"), [("FailJob", 6, "Failed", 1), ("Ignore", 0, "Succeeded", 2)]
)
def test_pod_failure_policy(api: Client, tmp_path: Path, action: str, limit: int, phase: str, runs: int) -> None:
    rule = {"action": action, "onExitCodes": {"operator": "In", "values": [42]}}
    batch = {"backoffLimit": limit, "podFailurePolicy": {"rules": [rule]}}
    node = replicated_job(script=fails_at_first(tmp_path / "runs", 1, code=42), batch=batch)
    api.run(*with_job(runtime(node)), phase=phase)
    assert len(lines_of(tmp_path / "runs")) == runs


def test_a_batch_jobs_own_deadline_is_named(api: Client) -> None:
    node = replicated_job(script=FOREVER, batch={"activeDeadlineSeconds": 1})
    view = api.run(*with_job(runtime(node)), phase="Failed")
    assert "DeadlineExceeded" in view["reason"] + view["message"]


def test_ttl_removes_the_job_set_and_keeps_the_history(api: Client) -> None:
    api.run(*with_job(runtime(replicated_job(script="echo kept"), ttlSecondsAfterFinished=0)))
    eventually(lambda: api.desired("train")["jobSetDeleted"])
    view = api.job("train")
    assert (view["phase"], view["deleted"], api.logs("train")) == ("Succeeded", False, "kept\n")


def test_suspend_stops_the_pods_and_resume_is_a_new_attempt(api: Client, tmp_path: Path) -> None:
    api.apply(job("train", until_exists(tmp_path / "gate"), numNodes=2))
    api.running("train")
    api.suspend("train")
    view = api.until("train", lambda view: [pod["phase"] for pod in view["pods"]] == ["Stopped"] * 2)
    assert view["phase"] == "Suspended"
    (tmp_path / "gate").touch()
    api.resume("train")
    view = api.ended("train")
    assert (attempts(view), view["restarts"]) == ([("Created", "Suspended"), ("Resumed", "Succeeded")], 0)
    assert api.desired("train")["differences"] == []
    api.request("POST", api.path("train", "/suspend"), status=409)


def test_a_pod_that_exits_cleanly_when_suspended_has_not_succeeded(api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"trap 'exit 0' TERM; echo ready; {until_exists(tmp_path / 'gate')}; echo finished"))
    api.printed("train", "ready")
    api.suspend("train")
    assert api.until("train", lambda view: view["pods"][0]["finishedAt"])["phase"] == "Suspended"
    (tmp_path / "gate").touch()
    api.resume("train")
    api.ended("train")
    assert api.logs("train") == "ready\nfinished\n"
