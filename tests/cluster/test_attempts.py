"""Every restart is counted once, and every pod is billed for as long as it lived."""

import pytest

from .barrier import catch_up
from .workload import Training, create_job, create_pod, end_pod, run_pod, stock_job_set

JOB_RESTART = "jobset.sigs.k8s.io/job-restart-attempt"
KEPT_WITH_PODS = 20


def test_the_restart_of_one_job_of_a_job_set_begins_an_attempt(ledger, kube, namespace, node):
    training = Training(kube, namespace, ranks=1)
    job_set = stock_job_set(training.train_job)
    job_set["spec"]["replicatedJobs"][0]["replicas"] = 2
    job_set = kube.create(job_set)

    def start(index, restarts):
        job = create_job(kube, job_set, index=index)
        for field in ("labels", "annotations"):
            job["spec"]["template"]["metadata"][field][JOB_RESTART] = str(restarts)
        run_pod(kube, pod := create_pod(kube, job, 0, node))
        return job, pod

    running = [start(index, 0) for index in (0, 1)]
    ledger.wait_job(*training.key, phase="Running", restarts=0)
    # Each Job counts for itself, so the last restart has a lower number than the one before.
    for total, (index, restarts) in enumerate([(0, 1), (0, 2), (1, 1)], start=1):
        end_pod(kube, running[index][1], 1)
        for obj in running[index]:
            kube.delete(obj)
        running[index] = start(index, restarts)
        job = ledger.wait_job(*training.key, phase="Running", reason="Running", restarts=total)
    assert [(attempt["cause"], attempt["outcome"]) for attempt in job["attempts"][:-1]] == [
        ("Created", "Failed"),
        ("Restarted", "Failed"),
        ("Restarted", "Failed"),
    ]
    assert job["attempts"][-1]["cause"] == "Restarted"


def test_a_pod_that_is_terminating_through_the_21st_attempt_is_billed_until_it_goes(serve, kube, namespace, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace, ranks=1).run([node], ago=3600)
    lingering = kube.patch(training.pods[0], {"metadata": {"finalizers": ["example.com/hold"]}})
    for attempt in range(1, KEPT_WITH_PODS + 1):
        training.remove_pods()
        training.run([node], attempt=attempt)
    service.wait_job(*training.key, phase="Running", restarts=KEPT_WITH_PODS)
    kube.patch(lingering, {"metadata": {"finalizers": None}})
    training.succeed()
    catch_up(service, kube, namespace, node)
    job = service.wait_job(*training.key, phase="Succeeded")
    assert len(job["attempts"]) == KEPT_WITH_PODS + 1

    def billed():
        rows = service.get("/api/v1/usage", by="job").json()["items"]
        return next(row["gpu"]["total"] for row in rows if row["key"]["uid"] == training.uid)

    first = billed()
    assert first == pytest.approx(job["gpuHours"], abs=1e-6)
    assert first >= 1
    assert billed() == first
    service.verify()
