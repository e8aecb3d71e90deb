"""Takeover from Kubeflow's own controller and hand-back to it, by the steps of the manual."""

from cluster.manage_jobs import Job
from cluster.service import run_cli
from cluster.waiting import eventually

from . import jobs
from .machines import uids
from .queues import queued


def test_no_pod_is_replaced_by_a_takeover_or_a_hand_back(
    plane, kube, namespace, manage, queue, machines, stock, tmp_path
):
    started: dict[str, Job] = {}
    pods: set[str] = set()

    def start(name, in_queue=False):
        """Its pods show that the controller of the moment is at work."""
        manifest = jobs.train_job(namespace, name)
        started[name] = job = Job(kube, kube.create(queued(manifest) if in_queue else manifest))
        eventually(job.status, lambda status: status.get("jobsStatus", [{}])[0].get("ready"), timeout=90)
        pods.update(uids([pod for pod in machines.pods() if pod["metadata"]["name"].startswith(f"{name}-node-")]))
        assert len(pods) == 2 * len(started)
        assert uids(machines.pods()) == pods

    def preflight():
        return run_cli(tmp_path, "preflight", "--kubeconfig", plane.admin_kubeconfig, "--namespace", namespace)

    queue.allow(reserved=4)
    stock.start()
    start("theirs")
    start("theirs-queued", in_queue=True)
    assert preflight().returncode == 1

    manager = manage(tls=True)
    for job in started.values():
        manager.wait_job(*job.key, phase="Running")
    assert "only observing" in manager.wait_ready()
    assert manager.writes("jobsets", "trainjobs", "trainjobs/status") == []

    stock.stop()
    eventually(manager.managing)
    assert preflight().stdout.splitlines()[0].startswith("2 of 2 unfinished jobs are as we would make them")
    start("ours")
    start("ours-queued", in_queue=True)
    assert set(manager.created("jobsets")) == {"ours", "ours-queued"}
    for job in started.values():
        manager.wait_job(*job.key, phase="Running", managed=True)

    assert manager.stop() == 0
    manager.verify()
    stock.start()
    start("theirs-again")

    # The stock controller can also stop and resume a JobSet that was made or adopted by us.
    rival = queue.take(4)
    outside = eventually(machines.pods, lambda found: len(found) == 6)
    kube.delete(rival)

    machines.release()
    for job in started.values():
        job.wait_condition("Complete", "AllJobsCompleted")
    queue.wait_workloads(2, "Finished")
    assert uids(machines.pods()) & pods == uids(outside)
