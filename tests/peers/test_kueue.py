"""Where Kueue would undo or refuse what the service does."""

import re

import pytest
from cluster.studies import key_of
from cluster.waiting import eventually

from . import jobs
from .machines import LABELS
from .queues import holds, kueue_object, queued


@pytest.mark.parametrize("kind", jobs.KINDS)
def test_a_job_outlasts_the_lag_of_kueues_cache(kube, namespace, manager, machines, kueue_link, kind):
    kueue_link.holds = lambda request: request.is_watch and request.path.endswith(f"/{kind.lower()}s")
    try:
        key = key_of(kube.create(jobs.KINDS[kind](namespace)))
        refused = manager.wait_job(*key, reason="FailedCreate")
        # Kueue's hook has the same name as JobSet's, whose denials are final.
        assert re.search(rf'"mjobset.kb.io" denied the request: .*{kind}.* not found', refused["message"], re.DOTALL)
        assert refused["phase"] == "Pending"
    finally:
        kueue_link.recover()
    machines.release()
    manager.wait_job(*key, phase="Succeeded")


@pytest.mark.parametrize("kind", [*jobs.KINDS, "MPIJob"])
def test_a_suspension_holds_until_the_resume(kube, namespace, manager, queue, machines, kind):
    def admitted():
        return [holds(item, "Admitted") for item in queue.workloads()]

    queue.allow(reserved=2)
    key = key_of(kube.create(queued(jobs.EVERY_KIND[kind](namespace))))
    machines.wait_pods(2, LABELS["reserved"])
    manager.wait_job(*key, phase="Running")

    done = manager.cli("suspend", key[1], "--namespace", namespace)
    assert done.returncode == 0, done.stderr
    eventually(admitted, lambda found: found == [False])
    machines.wait_pods(0)
    manager.wait_job(*key, phase="Suspended", stuck=False)

    # A lower priority gets in only if Kueue, with room for the job, passes it over.
    kube.delete(queue.take(2, "humble", priority=-1))
    assert admitted() == [False]
    assert machines.live() == []

    done = manager.cli("resume", key[1], "--namespace", namespace)
    assert done.returncode == 0, done.stderr
    machines.succeed(machines.wait_pods(2, LABELS["reserved"]))
    job = manager.wait_job(*key, phase="Succeeded")
    assert [attempt["outcome"] for attempt in job["attempts"]] == ["Suspended", "Succeeded"]


@pytest.mark.parametrize("kind", ["TFJob", "MPIJob", "MPIJob-v2beta1"])
def test_a_default_queue_takes_the_job_and_not_its_job_set_too(kube, namespace, manager, queue, machines, kind):
    queue.allow(reserved=4)
    default = kube.create(kueue_object("LocalQueue", "default", namespace, clusterQueue=namespace))
    eventually(lambda: holds(kube.get(default), "Active"))
    job = kube.create(jobs.EVERY_KIND[kind](namespace))
    machines.wait_pods(2, LABELS["reserved"])
    assert [item["metadata"]["ownerReferences"][0]["uid"] for item in queue.workloads()] == [job["metadata"]["uid"]]
