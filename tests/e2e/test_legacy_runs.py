"""How PyTorchJobs and JAXJobs run, restart and end."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from support.client import Client
from support.legacy import conditions, counts, jax_job, pytorch_job, status_in, status_when
from support.manifests import FOREVER, job, until_exists
from support.processes import eventually, is_alive, lines_of
from support.service import Service


def fails_once(marker: Path, code: int) -> str:
    return f"if [ ! -e {marker} ]; then touch {marker}; exit {code}; fi"


def test_a_job_succeeds_with_its_master_and_its_workers_are_stopped(api: Client, tmp_path: Path) -> None:
    gate, pids = tmp_path / "gate", tmp_path / "pids"
    api.apply(pytorch_job(f"[ $RANK = 0 ] || {{ echo $$ >>{pids}; {FOREVER}; }}; {until_exists(gate)}", workers=2))
    status = status_when(api, lambda status: counts(status) == {"Master": {"active": 1}, "Worker": {"active": 2}})
    assert conditions(status) == [("Created", "True", "PyTorchJobCreated"), ("Running", "True", "PyTorchJobRunning")]
    assert set(status) == {"conditions", "replicaStatuses", "startTime"}
    assert status["replicaStatuses"]["Worker"]["selector"].replace("training.kubeflow.org/", "") == (
        "job-name=train,operator-name=pytorchjob-controller,replica-type=worker"
    )
    workers = eventually(lambda: lines_of(pids), lambda lines: len(lines) == 2)

    gate.touch()
    view = api.settled("train")
    ended = status_in(api, "Succeeded")
    assert conditions(ended)[1:] == [
        ("Running", "False", "PyTorchJobRunning"),
        ("Succeeded", "True", "PyTorchJobSucceeded"),
    ]
    assert all(
        item["lastUpdateTime"] and item["lastTransitionTime"] and item["message"] for item in ended["conditions"]
    )
    assert counts(ended) == {"Master": {"succeeded": 1}, "Worker": {"succeeded": 2}}
    assert status["startTime"] == ended["startTime"] <= ended["completionTime"]
    assert (view["failure"], view["restarts"]) == (None, 0)
    assert not any(is_alive(int(pid)) for pid in workers)


def test_without_a_master_all_workers_must_succeed_or_one_if_elastic(api: Client, tmp_path: Path) -> None:
    gate = tmp_path / "gate"
    script = f"case $HOSTNAME in *-worker-1-0) ;; *) {until_exists(gate)};; esac"
    elastic = pytorch_job(script, name="elastic", master=False, workers=2, spec={"elasticPolicy": {}})
    api.apply(jax_job(script), elastic)
    api.ended("elastic")
    status = status_when(api, lambda status: counts(status) == {"Worker": {"active": 1, "succeeded": 1}})
    assert conditions(status)[-1] == ("Running", "True", "JAXJobRunning")
    gate.touch()
    assert counts(status_in(api, "Succeeded")) == {"Worker": {"succeeded": 2}}


def test_a_jax_job_fails_with_its_first_pod_and_names_it(api: Client) -> None:
    api.apply(jax_job(f"[ $PROCESS_ID = 2 ] || {FOREVER}; echo broken; exit 3", workers=3))
    view = api.settled("train")
    assert (view["phase"], view["failure"]["rank"], view["failure"]["exitCode"]) == ("Failed", 2, 3)
    assert len(view["pods"]) == 3
    status = status_in(api, "Failed")
    assert (conditions(status)[-1][2], counts(status)) == ("JAXJobFailed", {"Worker": {"failed": 1}})
    assert re.search(r"train-worker-2-0-.*exit code 3", status["conditions"][-1]["message"])


@pytest.mark.parametrize(("restart", "code", "pods"), [(None, 1, 2), ("ExitCode", 128, 3)])
def test_only_the_replica_that_failed_starts_again(
    api: Client, tmp_path: Path, restart: str | None, code: int, pods: int
) -> None:
    done, starts = tmp_path / "done", tmp_path / "starts"
    worker = f"{fails_once(tmp_path / 'failed', code)}; touch {done}"
    script = f"echo $RANK >>{starts}; if [ $RANK = 1 ]; then {worker}; fi; {until_exists(done)}"
    view = api.run(pytorch_job(script, restart=restart, policy={"backoffLimit": 2}))
    assert sorted(lines_of(starts)) == ["0", "1", "1"]
    assert (len(view["pods"]), len(view["attempts"]), view["restarts"]) == (pods, 1, 1)
    assert counts(status_in(api, "Succeeded")) == {"Master": {"succeeded": 1}, "Worker": {"succeeded": 1}}


def test_restarting_takes_the_place_of_running_and_restarts_outlast_a_resume(api: Client, tmp_path: Path) -> None:
    gate = tmp_path / "gate"
    script = f"{until_exists(gate)}; {fails_once(tmp_path / 'failed', 137)}; echo again; {FOREVER}"
    api.apply(jax_job(script, workers=1, restart="ExitCode"))
    status_in(api, "Running")
    gate.touch()
    api.printed("train", "again")
    status_in(api, "Running")
    objects = [
        event["body"]["object"] for event in api.events(stream=api.job("train")["uid"]) if "object" in event["body"]
    ]
    written = [
        [item[0] for item in conditions(obj["status"])] for obj in objects if "replicaStatuses" in obj.get("status", {})
    ]
    assert ["Created", "Restarting"] in written
    assert written[-1] == ["Created", "Running"]

    api.suspend("train")
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.resume("train")
    assert api.until("train", lambda view: len(view["attempts"]) == 2)["restarts"] == 1


@pytest.mark.parametrize("code", [1, 127])
def test_a_permanent_exit_code_is_not_retried(api: Client, tmp_path: Path, code: int) -> None:
    starts = tmp_path / "starts"
    script = f"[ $RANK = 0 ] || {FOREVER}; echo ran >>{starts}; exit {code}"
    view = api.run(pytorch_job(script, restart="ExitCode", policy={"backoffLimit": 3}), phase="Failed")
    assert (lines_of(starts), view["restarts"], view["failure"]["exitCode"]) == (["ran"], 0, code)
    assert status_in(api, "Failed")["completionTime"]


@pytest.mark.parametrize(("restart", "limit", "failures"), [("ExitCode", 0, 1), ("OnFailure", 2, 2)])
def test_the_backoff_limit_ends_the_retries(
    api: Client, tmp_path: Path, restart: str, limit: int, failures: int
) -> None:
    starts = tmp_path / "starts"
    # It fails only so often, so a job that waits for more never ends.
    script = f"echo >>{starts}; [ $(wc -l <{starts}) -gt {failures} ] && {FOREVER}; exit 137"
    view = api.run(jax_job(script, workers=1, restart=restart, policy={"backoffLimit": limit}), phase="Failed")
    assert view["reason"] == "BackoffLimitExceeded"
    # A container counts when it restarts, and a pod as soon as it fails.
    assert view["restarts"] == (failures if restart == "OnFailure" else failures - 1)
    assert f"backoffLimit of {limit}" in status_in(api, "Failed")["conditions"][-1]["message"]


def test_the_deadline_needs_no_outside_event(api: Client) -> None:
    view = api.run(jax_job(FOREVER, policy={"activeDeadlineSeconds": 3}), phase="Failed")
    assert view["reason"] == "DeadlineExceeded"
    assert view["startedAt"]
    assert datetime.fromisoformat(view["finishedAt"]) - datetime.fromisoformat(view["createdAt"]) == timedelta(
        seconds=3
    )
    assert status_in(api, "Failed")["conditions"][-1]["message"].startswith("DeadlineExceeded: ")


def test_a_suspension_stops_the_pods_and_a_resume_starts_the_clock_anew(api: Client) -> None:
    api.apply(pytorch_job(FOREVER, policy={"suspend": True}))
    assert "startTime" not in status_in(api, "Suspended")
    assert api.job("train")["pods"] == []
    api.resume("train")
    first = status_in(api, "Running")
    assert conditions(first)[1] == ("Suspended", "False", "PyTorchJobResumed")

    api.suspend("train")
    assert conditions(status_in(api, "Suspended"))[1:] == [
        ("Running", "False", "PyTorchJobSuspended"),
        ("Suspended", "True", "PyTorchJobSuspended"),
    ]
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    assert counts(status_in(api, "Suspended")) == {"Master": {}, "Worker": {}}
    started = datetime.fromisoformat(first["startTime"])
    eventually(lambda: datetime.now(started.tzinfo) > started + timedelta(seconds=1))
    api.resume("train")
    assert status_in(api, "Running")["startTime"] > first["startTime"]
    assert [attempt["cause"] for attempt in api.running("train")["attempts"]] == ["Created", "Resumed"]


def test_clean_up_and_expiry_survive_a_restart_and_keep_the_history(service: Service) -> None:
    api = service.api
    policies = {"kept": {}, "cleaned": {"cleanPodPolicy": "All"}, "expiring": {"ttlSecondsAfterFinished": 2}}
    api.apply(*(jax_job("echo done", name=name, policy=policy) for name, policy in policies.items()))
    statuses = {name: status_in(api, "Succeeded", name) for name in policies}
    service.restart()
    eventually(lambda: api.job("expiring")["deleted"] and api.desired("cleaned")["jobSetDeleted"])

    assert {view["name"] for view in api.jobs(deleted="false")} == {"kept", "cleaned"}
    assert not api.desired("kept")["jobSetDeleted"]
    assert api.desired("cleaned")["job"]["status"] == statuses["cleaned"]
    for name in policies:
        assert (api.job(name)["phase"], api.logs(name, rank=1)) == ("Succeeded", "done\n")
        assert api.timeline(name).count("JobSetCreated") == 1
    service.verify()


def test_a_job_that_multikueue_runs_gets_nothing(api: Client) -> None:
    api.apply(jax_job(policy={"managedBy": "kueue.x-k8s.io/multikueue"}))
    api.run(jax_job(name="ours", policy={"managedBy": "kubeflow.org/training-operator"}))
    assert (api.job("train")["reason"], api.job("train")["pods"]) == ("ManagedElsewhere", [])
    assert "status" not in api.desired("train")["job"]


def test_kind_picks_among_jobs_of_one_name(api: Client, tmp_path: Path) -> None:
    wait = until_exists(tmp_path / "gate")
    kinds = {
        "TrainJob": job("train", f"echo TrainJob; {wait}"),
        "PyTorchJob": pytorch_job(f"echo PyTorchJob; {wait}", workers=0),
        "JAXJob": jax_job(f"echo JAXJob; {wait}", workers=1),
    }
    for manifest in kinds.values():
        assert api.apply(manifest)["items"][0]["action"] == "created"
    assert api.job("train")["kind"] == "JAXJob"
    eventually(lambda: api.jobs(phase="Running"), lambda jobs: len(jobs) == 3)
    for kind in kinds:
        assert eventually(lambda kind=kind: api.logs("train", kind=kind)) == f"{kind}\n"
        assert api.desired("train", kind=kind)["job"]["kind"] == kind
        assert [view["kind"] for view in api.jobs(kind=kind)] == [kind]
        assert api.cli("logs", f"{kind.lower()}/train").stdout == f"{kind}\n"
        assert len(api.cli("get", f"{kind.lower()}s").stdout.splitlines()) == 2
    assert len(api.cli("get", "jobs").stdout.splitlines()) == 4
    api.get(api.path("train"), kind="Job", status=404)
    assert "PyTorchJob" in api.get(api.path("train"), kind="Experiment", status=400)["message"]

    api.request("POST", api.path("train", "/suspend"), params={"kind": "PyTorchJob"})
    assert api.cli("delete", "trainjob", "train").stdout == "trainjob/train deleted\n"
    (tmp_path / "gate").touch()
    api.ended("train")
    assert {view["kind"]: (view["phase"], view["deleted"]) for view in api.jobs()} == {
        "TrainJob": ("Failed", True),
        "PyTorchJob": ("Suspended", False),
        "JAXJob": ("Succeeded", False),
    }
    # A bare name means one that is still there.
    for kind in ("jaxjob", "pytorchjob"):
        assert api.cli("delete", "train").stdout == f"{kind}/train deleted\n"


def test_a_claim_is_a_directory_until_it_is_deleted(service: Service) -> None:
    api = service.api
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    assert api.apply(claim, status=422)["details"]["causes"][0]["field"] == "spec"
    claim["spec"] = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    directory = Path(f"{service.store}.d/claims/default/data")
    api.apply(claim, dryRun="true")
    assert not directory.exists()
    assert [api.apply(claim)["items"][0]["action"] for _ in range(2)] == ["created", "unchanged"]

    manifest = jax_job("echo $PROCESS_ID >/data/$PROCESS_ID", volumeMounts=[{"name": "data", "mountPath": "/data"}])
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    manifest["spec"]["jaxReplicaSpecs"]["Worker"]["template"]["spec"]["volumes"] = [volume]
    api.run(manifest)
    assert sorted(file.read_text() for file in directory.iterdir()) == ["0\n", "1\n"]

    path = "/api/v1/resources/PersistentVolumeClaim/data"
    api.request("DELETE", path, token="", status=401)
    api.request("DELETE", path, params={"namespace": "other"}, status=404)
    assert directory.exists()
    assert api.cli("delete", "pvc", "data").stdout == "persistentvolumeclaim/data deleted\n"
    assert not directory.exists()
    api.request("DELETE", path, status=404)
