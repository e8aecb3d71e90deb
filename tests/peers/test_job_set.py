"""What JobSet's controller really does at a resume and at a restart."""

from cluster.manage_jobs import Job, pod_patch
from cluster.waiting import eventually

from . import jobs
from .machines import LABELS, uids


def test_what_is_removed_during_a_suspension_is_gone_from_the_next_pods(kube, namespace, manager, machines):
    toleration = {"key": "example.com/reserved", "operator": "Exists"}
    placed = pod_patch("example.com/user", nodeSelector=LABELS["reserved"], tolerations=[toleration])
    job = Job(kube, kube.create(jobs.train_job(namespace, runtimePatches=[placed])))
    assert all(toleration in pod["spec"]["tolerations"] for pod in machines.wait_pods(2, LABELS["reserved"]))

    job.change(suspend=True)
    machines.wait_pods(0)
    eventually(job.status, lambda status: status["jobsStatus"][0]["active"] == 0)
    job.change(runtimePatches=[pod_patch("example.com/user", nodeSelector=LABELS["spot"])])
    job.change(suspend=False)
    assert not any(toleration in pod["spec"]["tolerations"] for pod in machines.wait_pods(2, LABELS["spot"]))

    machines.release()
    done = manager.wait_job(*job.key, phase="Succeeded", restarts=0, failure=None)
    assert [attempt["cause"] for attempt in done["attempts"]] == ["Created", "Resumed"]


def test_each_restart_of_one_job_begins_an_attempt(kube, namespace, manager, machines):
    job = Job(kube, kube.create(jobs.train_job(namespace, ranks=1, runtimeRef={"name": jobs.RESTARTS_JOBS})))
    pods = machines.wait_pods(2)
    manager.wait_job(*job.key, phase="Running")

    # JobSet counts for each Job apart, and keeps those counts through the restart of them all that 42 asks for.
    helper, node = 0, 1
    for count, (failing, code) in enumerate([(node, 1), (node, 1), (helper, 1), (helper, 42), (node, 1)], start=1):
        machines.fail(pods[failing], code)
        before = pods
        if code == 42:
            machines.wait_pods(2, without=before[node])
        pods = machines.wait_pods(2, without=before[failing])
        assert len(uids(before) & uids(pods)) == (0 if code == 42 else 1)
        running = manager.wait_job(*job.key, phase="Running", restarts=count)
        assert [attempt["cause"] for attempt in running["attempts"]] == ["Created", *["Restarted"] * count]

    machines.release()
    done = manager.wait_job(*job.key, phase="Succeeded", restarts=5)
    assert [attempt["outcome"] for attempt in done["attempts"]] == [*["Failed"] * 5, "Succeeded"]
