"""What kubectl prints of a watch replays to what happened."""

import subprocess
from contextlib import ExitStack

import pytest

from . import accounts, processes, streams
from .paths import tool
from .waiting import eventually
from .workload import Training, end_pod, timestamp, warn

KINDS = ("trainjobs", "jobsets", "jobs", "pods", "services", "events")


def play(kube, namespace, node):
    first = Training(kube, namespace, ranks=3).run([node], ago=60)
    end_pod(kube, first.pods[0], 1, ago=5)
    first.fail(2, 137, "OOMKilled", ago=20)
    first.delete()

    second = Training(kube, namespace).run([node], ago=1)
    end_pod(kube, second.pods[1], 3)
    second.remove_pods()
    second.run([node], attempt=1)
    for percentage, loss in ((50, "1.5"), (100, "0.5")):
        report = {"progressPercentage": percentage, "metrics": [{"name": "loss", "value": loss}]}
        kube.set_status(second.train_job, trainerStatus=report | {"lastUpdatedTime": timestamp()})
    second.succeed()


@pytest.fixture(scope="module")
def printed(plane, kube, nodes, tmp_path_factory):
    """kubectl's own bytes, one watch after the other."""
    directory, namespace = tmp_path_factory.mktemp("kubectl"), accounts.new_namespace(kube)
    node = nodes.add(accounts.unique("gpu"))
    files = [directory / kind for kind in KINDS]

    def mark(name):
        warn(kube, Training(kube, namespace, name, ranks=1).run([node]).job, "Marker", name)
        for file in files:
            eventually(lambda file=file: any(name in str(record) for record in streams.parse(file.read_text())))

    with ExitStack() as stack:
        for file in files:
            command = [tool("kubectl"), "--kubeconfig", plane.admin_kubeconfig, "--cache-dir", directory / "cache"]
            command += ["get", file.name, "-n", namespace, "--watch", "--output-watch-events", "-o", "json"]
            stack.callback(processes.stop, subprocess.Popen(command, stdout=stack.enter_context(file.open("wb"))))
        mark("opening")
        play(kube, namespace, node)
        mark("closing")
    kube.delete_all("TrainJob", namespace)
    return "".join(file.read_text() for file in files)


def check(jobs):
    first, second = (job for job in jobs if job["name"] == "train")
    assert (first["phase"], first["reason"], first["deleted"]) == ("Failed", "OOMKilled", True)
    assert (first["failure"]["rank"], first["failure"]["exitCode"]) == (2, 137)
    assert (second["phase"], second["restarts"], second["deleted"]) == ("Succeeded", 1, False)
    assert [attempt["outcome"] for attempt in second["attempts"]] == ["Failed", "Succeeded"]
    assert (second["attempts"][0]["failure"]["rank"], second["attempts"][0]["failure"]["exitCode"]) == (1, 3)
    assert (second["progress"]["samples"], second["progress"]["metrics"]) == (2, {"loss": "0.5"})


def test_as_printed(printed, tmp_path):
    check(streams.replay(tmp_path, printed))


@pytest.mark.parametrize("arrival", streams.ARRIVALS)
def test_in_any_order(printed, tmp_path, arrival):
    streams.check_arrivals(tmp_path, streams.parse(printed), arrival, check)
