"""Faults that people have met in other training controllers."""

import json
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from support.client import Client
from support.manifests import FOREVER, Manifest, env, job, replicated_job, runtime, to_yaml, with_job
from support.processes import Cli, eventually, lines_of
from support.service import Service

SUSPENDED = {"suspend": True}


def test_a_finished_job_does_not_run_again_once_its_job_set_is_gone(service: Service, tmp_path: Path) -> None:
    api, runs = service.api, tmp_path / "runs"
    api.run(*with_job(runtime(replicated_job(script=f"echo ran >>{runs}"), ttlSecondsAfterFinished=2)))
    service.restart()
    eventually(lambda: api.desired("train")["jobSetDeleted"])
    service.restart()
    # A whole other job gives the first one every chance to start again.
    api.run(job("later", "true"))

    assert api.job("train")["phase"] == "Succeeded"
    assert api.timeline("train").count("JobSetCreated") == 1
    assert lines_of(runs) == ["ran"]


def test_a_resumed_job_is_running_in_every_view(api: Client) -> None:
    api.apply(job("train", FOREVER, numNodes=2, spec=SUSPENDED))
    eventually(lambda: api.desired("train")["job"].get("status", {}).get("conditions"))
    assert (api.job("train")["phase"], api.job("train")["pods"]) == ("Suspended", [])
    api.cli("resume", "train")
    api.cli("wait", "train", "--for", "Running", "--timeout", "90s")

    assert api.job("train")["phase"] == "Running"
    assert [view["name"] for view in api.jobs(phase="Running")] == ["train"]
    assert api.cli("get", "jobs").stdout.splitlines()[1].split()[:2] == ["train", "Running"]
    assert ["Phase:", "Running"] in [line.split() for line in api.cli("describe", "train").stdout.splitlines()]
    scraped = api.request("GET", "/metrics").text
    labels = f'kind="TrainJob",namespace="{api.namespace}",phase="Running",runtime="plain"'
    assert f"trainledger_jobs{{{labels}}} 1\n" in scraped
    # Kubeflow's client reads any condition as "not running".
    eventually(lambda: api.desired("train")["job"]["status"], lambda status: not status.get("conditions"))


def test_jax_settings_do_not_depend_on_a_trainer_block(api: Client, cli: Cli) -> None:
    script = "echo $JAX_NUM_PROCESSES $JAX_PROCESS_ID $JAX_COORDINATOR_ADDRESS"
    jax = runtime(replicated_job(script=script), policy={"numNodes": 4, "jax": {}})
    bare, empty = to_yaml(*with_job(jax)), to_yaml(*with_job(jax, spec={"trainer": {}}))
    rendered = cli("render", "-f", "-", "-o", "json", stdin=bare).stdout
    assert rendered == cli("render", "-f", "-", "-o", "json", stdin=empty).stdout
    pod = json.loads(rendered)["items"][0]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
    assert [port["containerPort"] for port in pod["containers"][0]["ports"]] == [29500]

    api.run(*with_job(jax))
    seen = [api.logs("train", rank=rank).split() for rank in range(4)]
    assert seen[0][2].startswith("127.0.0.1:")
    assert seen == [["4", str(rank), seen[0][2]] for rank in range(4)]


@pytest.mark.parametrize(
    ("framework", "variable"), [("jax", "JAX_COORDINATOR_ADDRESS"), ("jax", "JAX_PROCESS_ID"), ("torch", "PET_NNODES")]
)
def test_a_reserved_variable_is_refused_by_name(api: Client, framework: str, variable: str) -> None:
    manifest = job("train", "true", runtime=f"{framework}-distributed", env=env(**{variable: "mine"}))
    assert variable in api.apply(manifest, status=422)["message"]
    assert api.jobs() == []


@pytest.mark.parametrize(("resources", "processes"), [({"limits": {"cpu": 2}}, 2), ({}, 1)])
def test_torch_processes_follow_the_jobs_cpus_not_the_hosts(api: Client, resources: Manifest, processes: int) -> None:
    api.run(job("train", "echo $PET_NPROC_PER_NODE", runtime="torch-distributed", resourcesPerNode=resources))
    assert api.logs("train") == f"{processes}\n"


def test_a_name_too_long_for_the_pods_is_refused_with_the_limit(api: Client) -> None:
    assert [len(pod["name"]) for pod in api.run(job("a" * 48, "true", numNodes=2))["pods"]] == [63, 63]
    (cause,) = api.apply(job("a" * 49, "true", numNodes=2), status=422)["details"]["causes"]
    assert cause["field"] == "metadata.name"
    assert "at most 48" in cause["message"]


def test_a_job_runs_as_first_rendered(api: Client) -> None:
    api.apply(*with_job(runtime(replicated_job(script="echo original")), spec=SUSPENDED))
    assert api.apply(runtime(replicated_job(script="echo edited")))["items"][0]["action"] == "configured"
    api.cli("delete", "trainingruntime", "custom")
    api.resume("train")
    api.ended("train")
    assert api.logs("train") == "original\n"


def test_one_update_may_patch_and_resume_but_not_patch_a_running_job(api: Client) -> None:
    def patched(pool: str) -> Manifest:
        node = {"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {"pool": pool}}}}}}
        patch = {
            "manager": "example.com/test",
            "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [node]}}},
        }
        return job("train", FOREVER, spec={"runtimePatches": [patch]})

    api.apply(job("train", FOREVER, spec=SUSPENDED))
    eventually(lambda: api.desired("train")["observed"])
    api.apply(patched("fast"))
    api.running("train")
    (node,) = api.desired("train")["observed"][0]["spec"]["replicatedJobs"]
    assert node["template"]["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "fast"}
    assert "only while the job is suspended" in api.apply(patched("slow"), status=422)["message"]


def test_the_deadline_counts_from_the_resume(api: Client) -> None:
    api.apply(job("train", FOREVER, spec=SUSPENDED | {"activeDeadlineSeconds": 5}))
    time.sleep(10)
    assert api.job("train")["phase"] == "Suspended"
    api.resume("train")
    view = api.ended("train", "Failed")

    assert view["reason"] == "DeadlineExceeded"
    assert view["startedAt"]
    times = {item["reason"]: item["time"] for item in api.get(api.path("train", "/timeline"))["items"]}
    assert datetime.fromisoformat(view["finishedAt"]) - datetime.fromisoformat(times["Resumed"]) == timedelta(seconds=5)
    eventually(lambda: api.desired("train")["jobSetDeleted"])


def test_an_unknown_runtime_kind_is_refused_and_other_jobs_go_on(api: Client) -> None:
    refusal = api.apply(job("odd", "true", spec={"runtimeRef": {"name": "plain", "kind": "Nonsense"}}), status=422)
    assert refusal["details"]["causes"][0]["field"] == "spec.runtimeRef.kind"
    assert "ClusterTrainingRuntime" in refusal["message"]
    api.run(job("other", "true"))
    assert [view["name"] for view in api.jobs()] == ["other"]
