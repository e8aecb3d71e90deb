"""The examples that run real TensorFlow, XGBoost and Open MPI."""

import re
from collections.abc import Callable

import pytest
import yaml
from support.client import Client
from support.isolation import LOOPBACK, isolated, listeners
from support.legacy import mpi_job, pod_of, replicas_of, tf_job, xgboost_job
from support.processes import ROOT, Cli, eventually, path_with
from support.service import Service

MPI_EXAMPLE = ROOT / "examples/mpijob/mpijob.yaml"


def assert_trained_together(api: Client, name: str, ranks: int) -> None:
    """Each rank has its own data, so only an exchange can give them all the same weights."""
    output = api.logs(name)
    assert re.findall(r"world_size=(\d+)", output) == [str(ranks)] * ranks
    digests = re.findall(r"weights_sha256: ([0-9a-f]{64})", output)
    assert (len(digests), len(set(digests))) == (ranks, 1)
    (series,) = api.get(api.path(name, "/metrics"), metric="loss")["series"]
    losses = [float(point["value"]) for point in series["points"]]
    assert len(losses) == 100
    assert max(losses[-10:]) < losses[0] / 2


def test_two_tensorflow_workers_train_one_model(serve: Callable[..., Service]) -> None:
    api = serve(PATH=path_with("tensorflow")).api
    api.cli("apply", "-f", "examples/tfjob/tfjob.yaml")
    assert api.ended("tfjob-demo")["kind"] == "TFJob"
    assert_trained_together(api, "tfjob-demo", ranks=2)


def test_an_xgboost_master_and_two_workers_grow_the_same_trees(serve: Callable[..., Service]) -> None:
    api = serve(PATH=path_with("trainers")).api
    api.cli("apply", "-f", "examples/xgboostjob/xgboostjob.yaml")
    assert api.ended("xgboostjob-demo")["kind"] == "XGBoostJob"
    assert_trained_together(api, "xgboostjob-demo", ranks=3)


@pytest.mark.parametrize("form", ["v2beta1", "v1", "converted", "TrainJob"])
def test_open_mpi_fits_one_model(serve: Callable[..., Service], cli: Cli, form: str) -> None:
    text = MPI_EXAMPLE.read_text()
    if form == "v1":
        text = re.sub("name: (launcher|worker)", "name: mpi", text.replace("v2beta1", "v1"))
    elif form == "converted":
        text = cli("convert", "-f", MPI_EXAMPLE).stdout
    elif form == "TrainJob":
        text = MPI_EXAMPLE.with_name("trainjob.yaml").read_text()
    api = serve(PATH=path_with("mpi")).api
    api.cli("apply", "-f", "-", stdin=text)
    (name,) = (view["name"] for view in api.jobs())
    assert api.ended(name)["kind"] == ("MPIJob" if form.startswith("v") else "TrainJob")
    assert_trained_together(api, name, ranks=2)


def test_open_mpi_starts_a_rank_for_each_slot_however_few_the_cores(serve: Callable[..., Service]) -> None:
    manifest = yaml.safe_load(MPI_EXAMPLE.read_text())
    manifest["spec"]["slotsPerWorker"] = 3
    api = serve(PATH=path_with("mpi")).api
    api.run(manifest)
    assert_trained_together(api, "mpijob-demo", ranks=6)


@pytest.fixture
def paths() -> dict[str, str]:
    return {name: path_with(name) for name in ("tensorflow", "trainers", "mpi")}


def endless(example: str, flag: str = "--steps") -> list[str]:
    return ["python", str(ROOT / "examples" / example / "train.py"), f"{flag}=1000000000"]


# The fixture is named twice so that the environments are made outside, where there is a network.
@pytest.mark.usefixtures("paths")
@isolated
def test_they_listen_on_loopback_only(serve: Callable[..., Service], paths: dict[str, str]) -> None:
    jobs = {
        "tensorflow": tf_job(endless("tfjob")),
        "trainers": xgboost_job(endless("xgboostjob", "--rounds"), replicas={"Master": 1, "Worker": 1}),
        "mpi": mpi_job(["mpirun", *endless("mpijob")]),
    }
    for name, manifest in jobs.items():
        for role in replicas_of(manifest):
            pod_of(manifest, role)["terminationGracePeriodSeconds"] = 1  # TensorFlow trains on after SIGTERM.
        api = serve(PATH=paths[name]).api
        before = set(listeners())
        api.apply(manifest)
        api.until("train", lambda view, api=api: view["progress"] and view["progress"].get("step"))
        hosts = {host for host, _ in set(listeners()) - before}
        assert hosts and hosts <= LOOPBACK, name
        api.delete("train")
        eventually(lambda: set(listeners()), before.issuperset)
