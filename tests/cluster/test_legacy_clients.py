"""Kubeflow's v1 TrainingClient, unmodified."""

import pytest

from . import workload
from .kube import resource
from .legacy_jobs import EVERY_KIND, SHAPES, LegacyJob
from .test_manage_clients import calls_to
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


@pytest.fixture(params=EVERY_KIND)
def kind(request):
    return request.param


def test_the_client_creates_waits_lists_finds_pods_and_deletes(
    plane, kube, namespace, nodes, node, manage, tmp_path, kind
):
    manager = manage(kinds=(f"{kind.lower()}s",), hooks=True)
    with calls_to(tmp_path, "legacy_client.py", plane.admin_kubeconfig, namespace, kind) as client:
        client("create", "train")
        job = LegacyJob(kube, resource(kind, "train", namespace)).run(node)
        assert client("wait", "train", "Running") == "Running"

        names = [pod["metadata"]["name"] for pod in job.pods]
        workers = names[1:] if SHAPES[kind].leader else names
        assert client("pods", "train", {}) == names
        assert client("pods", "train", {"replica_type": "worker"}) == workers
        for index, name in enumerate(workers):
            wanted = {"replica_type": "worker", "replica_index": index}
            assert eventually(lambda wanted=wanted: client("pods", "train", wanted)) == [name]
        assert client("pods", "train", {"is_master": True}) == names[:1]
        nodes.write(job.pods[0], "loss=0.25")
        assert client("logs", "train") == {names[0]: "loss=0.25\n"}

        # The client sends back the whole object as it has read it.
        client("limit", "train", 3600)
        assert kube.get(job.train_job)["spec"]["runPolicy"]["activeDeadlineSeconds"] == 3600
        job.finish()
        assert client("wait", "train", "Succeeded") == "Succeeded"

        # It could list nothing if this one had no runPolicy.
        broken = LegacyJob.create(kube, kind, namespace, "broken").run(node)
        workload.end_pod(kube, broken.pods[1], 3)
        workload.end_job_set(kube, broken.job_set(), succeeded=False)
        assert f"{kind} {namespace}/broken is Failed" in client("wait", "broken", "Succeeded")
        # The pod's watch may be behind the JobSet's.
        eventually(lambda: broken.wait_state("Failed")["message"], lambda message: "exit code 3" in message)
        assert client("jobs") == {"train": True, "broken": False}

        client("delete", "train")
        assert client("jobs") == {"broken": False}
    assert manager.wait_job(*job.key, phase="Succeeded", deleted=True)["kind"] == kind
    eventually(lambda: not kube.exists(job.child("JobSet")))
    manager.verify()
