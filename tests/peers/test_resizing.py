"""A job that is resized is admitted anew, at its new size."""

import contextlib

import pytest
from cluster import definitions, studies
from cluster.waiting import eventually

from . import jobs
from .controllers import Trainer
from .history import History
from .machines import LABELS
from .queues import holds, queued


@pytest.fixture(scope="module", autouse=True)
def our_train_job_crd(kube):
    """Kubeflow's lets no TrainJob change its size."""
    name = "trainjobs.trainer.kubeflow.org"
    definitions.install(kube, [definitions.load()[name]])
    probe = kube.create(jobs.train_job("default", "probe", suspend=True))
    eventually(lambda: kube.try_scale(probe, 3).ok)
    kube.delete(probe)
    yield
    definitions.install(kube, [crd for crd in Trainer.crds() if crd["metadata"]["name"] == name])


def check_that_no_two_job_sets_had_pods_together(history):
    live = {}
    for change, pod in history.changes("Pod"):
        live[pod["metadata"]["uid"]] = pod["metadata"]["labels"]["jobset.sigs.k8s.io/jobset-uid"]
        if change == "DELETED" or pod["status"]["phase"] in ("Succeeded", "Failed"):
            del live[pod["metadata"]["uid"]]
        assert len(set(live.values())) <= 1


@pytest.mark.parametrize("kind", jobs.RESIZABLE)
def test_a_job_outside_any_queue(plane, kube, namespace, manager, machines, kind):
    with contextlib.closing(History(plane, namespace, ("Pod",))) as history:
        job = kube.create(jobs.RESIZABLE[kind](namespace))
        key = studies.key_of(job)
        pods = machines.wait_pods(2)
        for nodes in (3, 2):
            manager.wait_job(*key, phase="Running")
            assert kube.try_scale(job, nodes).ok
            pods = machines.wait_pods(nodes, without=pods[0])
        manager.wait_job(*key, phase="Running")
        machines.release()
        view = manager.wait_job(*key, phase="Succeeded")
    assert (len(view["attempts"]), view["restarts"]) == (3, 0)
    check_that_no_two_job_sets_had_pods_together(history)


@pytest.mark.parametrize("kind", jobs.RESIZABLE)
def test_a_job_in_a_queue(kube, namespace, manager, queue, machines, kind):
    queue.allow(reserved=3)
    job = kube.create(queued(jobs.RESIZABLE[kind](namespace)))
    key = studies.key_of(job)

    def wait_workload(nodes, admitted):
        def sizes():
            current = (item for item in queue.workloads() if not holds(item, "Finished"))
            return [(item["spec"]["podSets"][0]["count"], holds(item, "Admitted")) for item in current]

        eventually(sizes, lambda found: found == [(nodes, admitted)])

    def wait_running(nodes):
        wait_workload(nodes, admitted=True)
        machines.wait_pods(nodes, LABELS["reserved"])
        manager.wait_job(*key, phase="Running")

    wait_running(2)
    assert kube.try_scale(job, 3).ok
    wait_running(3)

    assert kube.try_scale(job, 4).ok
    wait_workload(4, admitted=False)
    manager.wait_job(*key, phase="Pending", reason="Queued")
    machines.wait_pods(0)

    assert kube.try_scale(job, 2).ok
    wait_running(2)
    machines.release()
    assert manager.wait_job(*key, phase="Succeeded")["restarts"] == 0
    kube.delete(job)
    eventually(lambda: jobs.leftovers(kube, namespace), lambda left: not left)
