"""One installation manages a job, and its writes rest on what it last saw."""

import pytest

from . import accounts, workload
from .manage_jobs import Job, let_it_act
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def test_a_second_installation_observes_until_the_first_has_stopped(kube, namespace, manage):
    first = manage()
    second = manage()
    job = Job.create(kube, namespace)
    job.job_set()
    second.wait_job(*job.key, reason="Starting")
    assert (first.managing(), second.managing()) == (True, False)
    (lease,) = first.leases()
    assert lease["metadata"]["labels"]["trainledger/manager"] == "true"
    assert "only observing: another installation" in second.wait_ready()
    assert lease["metadata"]["name"] in second.log()

    # The Lease is the store's, so a restart does not wait for it.
    first.kill()
    first.start()
    let_it_act(kube, namespace, "restarted")
    assert [held["metadata"]["uid"] for held in first.leases()] == [lease["metadata"]["uid"]]
    assert second.writes() == []

    assert first.stop() == 0
    assert not kube.exists(lease)
    let_it_act(kube, namespace)
    assert (first.created("jobsets"), second.created("jobsets")) == (["restarted", "train"], ["later"])


def test_the_lease_of_a_dead_installation_holds_until_it_expires(kube, namespace, manage):
    dead = manage()
    dead.kill()
    for lease in dead.leases():
        kube.patch(lease, {"spec": {"leaseDurationSeconds": 3600}})
    heir = manage()
    job = Job.create(kube, namespace)
    heir.wait_job(*job.key, phase="Pending")
    assert not heir.managing()

    (lease,) = dead.leases()
    kube.patch(lease, {"spec": {"leaseDurationSeconds": 1}})
    job.job_set()
    assert heir.created("jobsets") == ["train"]


def test_installations_for_other_kinds_or_namespaces_work_side_by_side(plane, kube, namespace, manage, serve, tmp_path):
    managers = [manage(), manage(kinds=("jaxjobs",))]
    other = accounts.new_namespace(kube)
    account = accounts.install_chart(kube, manage=["trainjobs"], namespaces=[other])
    env = plane.pod_environment(tmp_path, account.namespace, account.token)
    serve("--in-cluster", "--manage", "trainjobs", "--namespace", other, env=env)
    for place in (namespace, other):
        let_it_act(kube, place)
    assert "only observing" not in managers[1].wait_ready()
    # In a pod, the Lease is in the pod's namespace.
    held = [*(manager.leases() for manager in managers), kube.items("Lease", account.namespace)]
    assert [len(leases) for leases in held] == [1, 1, 1]
    kube.delete_all("TrainJob", other)


@pytest.mark.parametrize("target", ["jobsets", "trainjobs/status"])
def test_a_patch_of_an_object_that_changed_unseen_is_refused_and_made_again(kube, namespace, gateway, manage, target):
    manager = manage(gateway=gateway)
    job = Job.create(kube, namespace)
    changed = job.job_set() if target == "jobsets" else job.train_job
    manager.wait_job(*job.key, reason="Starting")
    let_it_act(kube, namespace)

    def answers() -> list[int]:
        return [code for verb, _, name, code in manager.writes(target) if (verb, name) == ("patch", job.name)]

    earlier = len(answers())
    gateway.holds = lambda request: request.is_watch and request.path.endswith(target.removesuffix("/status"))
    kube.patch(changed, {"metadata": {"annotations": {"example.com/note": "unseen"}}})
    if target == "jobsets":
        job.change(suspend=True)
    else:
        workload.end_job_set(kube, job.job_set(), succeeded=True)
    assert eventually(lambda: answers()[earlier:])[0] == 409

    gateway.recover()
    if target == "jobsets":
        job.job_set(suspended=True)
    else:
        job.wait_condition("Complete", "AllJobsCompleted")
