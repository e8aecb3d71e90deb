"""Beside the stock v1 operator, and after it."""

import re

import pytest

from . import accounts, legacy_jobs, workload
from .kube import resource
from .legacy_jobs import MANAGED, LegacyJob, StockJob, manifest
from .manage_jobs import Job, let_it_act
from .manage_service import REVIEWS, WRITES
from .service import run_cli
from .test_manage_takeover import held
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

SIGNS = {
    # Only its name matters, so it has no hooks.
    "webhook": resource("ValidatingWebhookConfiguration", "validator.training-operator.kubeflow.org"),
    "Lease": resource("Lease", "1ca428e5.training-operator.kubeflow.org", "kube-public", spec=held(86_400)),
}


def test_an_observer_records_the_operators_jobs(plane, kube, namespace, nodes, node, serve):
    gpu = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
    torch = StockJob(kube, manifest("PyTorchJob", namespace, "torch", container=gpu), node)
    account = accounts.install_chart(kube, namespaces=[namespace])
    service = serve("--namespace", namespace, account=account)
    view = service.wait_job(*torch.key, phase="Running", managed=False, gpusHeld=3)
    assert [(pod["name"], pod["rank"]) for pod in view["pods"]] == [
        ("torch-master-0", 0),
        ("torch-worker-0", 1),
        ("torch-worker-1", 2),
    ]
    nodes.write(torch.pods[0], "step=1 loss=0.5")
    eventually(lambda: service.job(*torch.key)["progress"]["metrics"], {"loss": "0.5"}.__eq__)

    nodes.write(torch.pods[2], "ValueError: the batch is broken")
    workload.end_pod(kube, torch.pods[2], 1)
    torch.conclude("Failed", "PyTorchJob torch is failed because 1 Worker replica(s) failed.")
    failure = eventually(
        lambda: service.wait_job(*torch.key, phase="Failed")["failure"], lambda failure: failure["lastOutput"]
    )
    assert (failure["pod"], failure["rank"], failure["exitCode"]) == ("torch-worker-1", 2, 1)
    assert "the batch is broken" in str(failure["lastOutput"])

    # What we could not run ourselves is history all the same.
    met, missed = (
        StockJob(kube, manifest("JAXJob", namespace, name, restart="Always"), node) for name in ("deadline-met", "slow")
    )
    service.wait_job(*missed.key, phase="Running")
    for pod in met.pods:
        workload.end_pod(kube, pod)
    met.conclude("Succeeded", "JAXJob deadline-met successfully completed.")
    missed.conclude("Failed", "Job slow has failed because it was active longer than specified deadline")
    assert service.wait_job(*met.key, phase="Succeeded")["reason"] != "DeadlineExceeded"
    service.wait_job(*missed.key, phase="Failed", reason="DeadlineExceeded")

    kube.delete(torch.train_job)
    assert len(service.wait_job(*torch.key, phase="Failed", deleted=True)["pods"]) == 3
    requests = plane.audit(account.username)
    assert {entry["objectRef"]["resource"] for entry in requests if entry["verb"] in WRITES} <= set(REVIEWS)
    assert [entry["requestURI"] for entry in requests if entry["responseStatus"].get("code") == 403] == []
    service.verify()


def test_counters_rise_once_though_each_event_arrives_twice(kube, namespace, node, observer, gateway, serve, tmp_path):
    gateway.repeats_events = True
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    job = StockJob(kube, manifest("JAXJob", namespace, workers=3), node)
    service.wait_job(*job.key, phase="Running")
    for pod in job.pods:
        workload.end_pod(kube, pod)
    job.conclude("Succeeded", "JAXJob train successfully completed.")
    service.wait_job(*job.key, phase="Succeeded")
    kube.delete(job.train_job)
    # It comes down the same watch, after the second word of the deletion.
    service.wait_job(*LegacyJob.create(kube, "JAXJob", namespace, "later").key)

    counted = re.findall(
        r'^trainledger_jobs_(\w+)_total\{kind="JAXJob".*\} ([1-9].*)$', service.get("/metrics").text, re.M
    )
    assert sorted(counted) == [("created", "2"), ("deleted", "1"), ("finished", "1"), ("started", "1")]


@pytest.mark.parametrize("sign", SIGNS)
def test_jobs_are_the_operators_while_there_is_a_sign_of_it(kube, namespace, manage, temporary, sign):
    theirs = temporary(SIGNS[sign])
    job = LegacyJob.create(kube, "JAXJob", namespace)
    manager = manage(kinds=("trainjobs", *MANAGED))
    notes = eventually(manager.wait_ready, lambda notes: "only observing JAXJobs" in notes)
    assert sign in notes
    let_it_act(kube, namespace)
    assert manager.job(*job.key)["reason"] == "WaitingForPods"
    assert [write for write in manager.writes() if write[2] == job.name] == []

    kube.delete(theirs)
    job.job_set()
    job.wait_state("Created")
    assert "only observing" not in manager.wait_ready()


def test_the_operators_pods_run_on_after_a_takeover(kube, namespace, node, manage):
    finishing, failing, moving = (
        StockJob(kube, manifest("PyTorchJob", namespace, name, restart="OnFailure"), node)
        for name in ("finishing", "failing", "moving")
    )
    elastic = StockJob(kube, legacy_jobs.elastic(namespace, "elastic", workers=3), node)
    finished = StockJob(kube, manifest("JAXJob", namespace, "finished", ttlSecondsAfterFinished=0), node)
    finished.conclude("Succeeded", "JAXJob finished successfully completed.")
    manager = manage(kinds=MANAGED, hooks=True)
    for job in (finishing, failing, moving, elastic):
        manager.wait_job(*job.key, phase="Running", managed=True)
    assert manager.writes("jobsets", "pods") == []

    kube.delete(elastic.pods[2])
    elastic.wait_counts(Worker={"active": 2})
    workload.end_pod(kube, finishing.pods[0])
    finishing.wait_state("Succeeded")
    workload.end_pod(kube, failing.pods[1], 137, "OOMKilled")
    assert "OOMKilled" in failing.wait_state("Failed")["message"]
    for job, kept in ((finishing, [True, False, False]), (failing, [False, True, False])):
        eventually(lambda job=job: [kube.exists(pod) for pod in job.pods], kept.__eq__)

    moving.change(runPolicy={"suspend": True})
    eventually(lambda: not any(map(kube.exists, moving.pods)))
    moving.wait_state("Suspended")
    moving.change(runPolicy={"suspend": False})
    moving.run(node).wait_state("Running")
    moving.finish()
    moving.wait_state("Succeeded")
    assert [attempt["outcome"] for attempt in manager.job(*moving.key)["attempts"]] == ["Suspended", "Succeeded"]

    assert manager.job(*elastic.key)["phase"] == "Running"
    assert manager.created("jobsets") == ["moving"]
    assert [write for write in manager.writes() if write[2].startswith("finished")] == []
    manager.verify()


def test_a_hand_back_stops_unfinished_jobs_once_nobody_manages_them(plane, kube, namespace, node, manage, tmp_path):
    manager = manage(kinds=("trainjobs", "pytorchjobs", "mpijobs"))
    running = [LegacyJob.create(kube, kind, namespace, kind.lower()).run(node) for kind in ("MPIJob", "PyTorchJob")]
    finished = LegacyJob.create(kube, "PyTorchJob", namespace, "finished").run(node)
    other = Job.create(kube, namespace).run(node)
    finished.finish()
    finished.wait_state("Succeeded")
    for job in running:
        job.wait_state("Running")

    def hand_back():
        return run_cli(tmp_path, "hand-back", "--kubeconfig", plane.admin_kubeconfig, "--namespace", namespace)

    refused = hand_back()
    assert (refused.returncode, "still manages" in refused.stderr) == (1, True), refused.stderr
    assert len(kube.items("JobSet", namespace)) == 4

    manager.stop()
    done = hand_back()
    assert done.returncode == 0, done.stderr
    for job in running:
        assert f"{job.kind} {namespace}/{job.name} has stopped" in done.stdout
        assert not kube.exists(job.child("JobSet"))
        eventually(lambda job=job: not any(map(kube.exists, job.pods)))
        assert list(job.conditions()) == ["Created"]
    assert all(kube.exists(job.child("JobSet")) for job in (finished, other))
    finished.wait_state("Succeeded")
