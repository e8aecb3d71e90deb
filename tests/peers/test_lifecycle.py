"""A job's whole life in a Kueue queue."""

import pytest
from cluster import studies
from cluster.waiting import eventually

from . import jobs
from .machines import LABELS, uids
from .queues import holds, queued


def history(job):
    return [(attempt["cause"], attempt["outcome"]) for attempt in job["attempts"]]


@pytest.mark.parametrize("kind", jobs.EVERY_KIND)
def test_a_job(kube, namespace, manager, queue, machines, kind):
    job = kube.create(queued(jobs.EVERY_KIND[kind](namespace)))
    key = studies.key_of(job)
    # These are Kueue's own words.
    waiting = eventually(lambda: manager.job(*key), lambda job: "insufficient quota" in job["message"])
    assert (waiting["phase"], waiting["reason"]) == ("Pending", "Queued")
    assert machines.pods() == []

    queue.allow(reserved=2)
    machines.wait_pods(2, LABELS["reserved"])
    manager.wait_job(*key, phase="Running")

    rival = queue.take(2)
    machines.wait_pods(0)
    preempted = manager.wait_job(*key, phase="Pending", reason="Queued")
    eventually(lambda: history(manager.job(*key)), lambda found: found == [("Created", "Preempted")])
    assert preempted["failure"] is None

    queue.allow(spot=2)
    first, last = machines.wait_pods(2, LABELS["spot"])
    manager.wait_job(*key, phase="Running")

    machines.fail(last)
    restarted = machines.wait_pods(2, LABELS["spot"], without=last)
    # The TrainJob's runtime restarts all of its pods; the other kinds replace only the one.
    assert bool(uids([first]) & uids(restarted)) == (kind != "TrainJob")
    manager.wait_job(*key, phase="Running", restarts=1)

    if kind in jobs.KINDS:
        machines.release()
    else:
        # The first replica's success is the job's, and the Worker is stopped.
        machines.succeed([first])
    later = [("Resumed", "Failed"), ("Restarted", "Succeeded")] if kind == "TrainJob" else [("Resumed", "Succeeded")]
    assert history(manager.wait_job(*key, phase="Succeeded")) == [("Created", "Preempted"), *later]
    machines.wait_pods(0)
    queue.wait_workloads(1, "Finished")
    assert holds(kube.get(job), "Complete" if kind == "TrainJob" else "Succeeded")

    kube.delete(rival)
    kube.delete(job)
    manager.wait_job(*key, phase="Succeeded", deleted=True)
    eventually(lambda: jobs.leftovers(kube, namespace), lambda left: not left)


@pytest.mark.parametrize("kind", ["TrainJob", "Job"])
def test_the_trials_of_a_study(kube, namespace, manager, queue, machines, kind):
    budget = {"maxTrialCount": 2, "parallelTrialCount": 2, "maxFailedTrialCount": 0}
    template = queued(jobs.trial(kind))
    study = kube.create(studies.experiment(namespace, job=template, metadata=studies.in_order(3, 2), **budget))
    key = studies.key_of(study)

    def wait_trials(phase):
        eventually(lambda: manager.trials(*key), lambda trials: [trial["phase"] for trial in trials] == [phase] * 2)

    eventually(queue.workloads, lambda found: len(found) == 2)
    trial_jobs = kube.items(kind, namespace)
    wait_trials("Pending")
    if kind == "TrainJob":
        for job in trial_jobs:
            manager.wait_job(*studies.key_of(job), phase="Pending", reason="Queued")
    assert machines.pods() == []

    queue.allow(reserved=2)
    machines.wait_pods(2, LABELS["reserved"])
    wait_trials("Running")

    rival = queue.take(2)
    machines.wait_pods(0)
    wait_trials("Pending")

    queue.allow(spot=2)
    first, last = machines.wait_pods(2, LABELS["spot"])
    wait_trials("Running")

    machines.fail(last)
    assert uids([first]) < uids(machines.wait_pods(2, LABELS["spot"], without=last))

    machines.release()
    studies.wait_end(kube, study)
    assert studies.outcomes(manager.trials(*key)) == [("3", "Succeeded", 3), ("2", "Succeeded", 2)]
    # A trial whose job was made anew would have lost its place in the queue.
    assert uids(kube.items(kind, namespace)) == uids(trial_jobs)
    queue.wait_workloads(2, "Finished")

    kube.delete(rival)
    kube.delete(study)
    eventually(lambda: jobs.leftovers(kube, namespace), lambda left: not left)
