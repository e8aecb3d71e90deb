"""How MPI jobs run on one machine: every rank under the launcher, while the workers only hold their share."""

from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client
from support.legacy import mpi_job, mpi_job_v1, pod_of
from support.manifests import FOREVER, Manifest, config_map, env, job, until_exists
from support.processes import lines_of
from support.service import Service

SHOW_HOSTS = "cat $OMPI_MCA_orte_default_hostfile"
HOSTFILES = {
    "v1": (mpi_job_v1(SHOW_HOSTS, spec={"slotsPerWorker": 2}), 4),
    "v2beta1": (mpi_job(SHOW_HOSTS, spec={"slotsPerWorker": 3}), 6),
    "launcher as worker": (mpi_job(SHOW_HOSTS, spec={"runLauncherAsWorker": True}), 3),
    "TrainJob": (job("train", SHOW_HOSTS, runtime="deepspeed-distributed", numNodes=3, numProcPerNode=2), 6),
}


@pytest.mark.parametrize("case", HOSTFILES)
def test_the_hostfile_has_all_slots_on_this_machine(api: Client, case: str) -> None:
    manifest, slots = HOSTFILES[case]
    api.run(manifest)
    assert api.logs("train", rank=0) == f"localhost slots={slots}\n"


@pytest.mark.parametrize("build", [mpi_job, mpi_job_v1], ids=["v2beta1", "v1"])
def test_the_launcher_runs_alone_with_the_workers_variables_and_volumes(
    api: Client, tmp_path: Path, build: Callable[..., Manifest]
) -> None:
    starts = tmp_path / "starts"
    manifest = build(f"echo $HOSTNAME >>{starts}; echo $SHARED $THEIRS $(cat /settings/greeting)")
    pod_of(manifest, "Launcher")["containers"][0]["env"] = env(SHARED="launcher")
    workers = pod_of(manifest, "Worker")
    workers["volumes"] = [{"name": "settings", "configMap": {"name": "settings"}}]
    workers["containers"][0] |= {
        "env": env(SHARED="worker", THEIRS="worker"),
        "volumeMounts": [{"name": "settings", "mountPath": "/settings"}],
    }
    view = api.run(config_map("settings", greeting="hello"), manifest)
    assert sorted(pod["replicatedJob"] for pod in view["pods"]) == ["launcher", "worker", "worker"]
    assert (lines_of(starts), api.logs("train", rank=0)) == (["train-launcher-0-0"], "launcher worker hello\n")


def test_the_workers_hold_their_gpus_for_the_launcher(serve: Callable[..., Service], tmp_path: Path) -> None:
    api = serve("--cpus", 64, "--gpus", 2).api
    gate, one_gpu = tmp_path / "gate", {"limits": {"nvidia.com/gpu": 1}}
    manifest = mpi_job(f"echo devices $CUDA_VISIBLE_DEVICES; {until_exists(gate)}")
    pod_of(manifest, "Worker")["containers"][0]["resources"] = one_gpu
    api.apply(manifest)
    api.printed("train", "devices")
    assert api.logs("train", rank=0) == "devices 0,1\n"

    api.apply(job("next", FOREVER, resourcesPerNode=one_gpu))
    api.until("next", lambda view: view["reason"] == "Unschedulable")
    gate.touch()
    api.ended("train")
    api.running("next")


def test_a_v2beta1_launcher_that_fails_is_replaced_within_its_limit(api: Client, tmp_path: Path) -> None:
    view = api.run(mpi_job(f"! mkdir {tmp_path / 'failed'}", restart="Never"))
    assert [pod["replicatedJob"] for pod in view["pods"]].count("launcher") == 2
    view = api.run(mpi_job("false", name="once", restart="Never", policy={"backoffLimit": 0}), phase="Failed")
    assert view["restarts"] == 0


@pytest.mark.parametrize("path", ["/etc/mpi", "/root/.ssh"])
def test_a_mount_in_the_place_of_the_hostfile_or_the_keys_is_refused(api: Client, path: str) -> None:
    manifest = mpi_job()
    launcher = pod_of(manifest, "Launcher")
    launcher["volumes"] = [{"name": "own", "emptyDir": {}}]
    launcher["containers"][0]["volumeMounts"] = [{"name": "own", "mountPath": path}]
    assert path in api.apply(manifest, status=422)["message"]
