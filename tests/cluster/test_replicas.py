"""Two managers on one PostgreSQL: one leads, and whatever happens to it, nothing runs twice."""

import contextlib
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from datetime import datetime

import pytest

from . import accounts, processes, workload
from .kube import Kube, resource
from .manage_jobs import Job
from .manage_service import Manager
from .service import Service
from .studies import ALL_KINDS, PRINT_LOSS, TEMPLATES, experiment, key_of, wait_end
from .test_manage_clients import Reporter
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


@pytest.fixture
def replicas(plane, namespace, database, tmp_path) -> Iterator[tuple[Service, Manager]]:
    """Not started yet. They share an account and a certificate; hooks and progress reports go to the second."""
    certificate = plane.authority.server(accounts.unique("replicas"))
    tls = ["--tls-cert", certificate.certificate, "--tls-key", certificate.key, "--tls-ca", plane.authority.certificate]
    second = Manager(plane, tmp_path / "second", [namespace], *tls, kinds=ALL_KINDS, hooks=True)
    (port,) = processes.free_ports(1)
    flags = [f"127.0.0.1:{port}" if flag == f"127.0.0.1:{second.tls_port}" else flag for flag in second.flags]
    first = Service(tmp_path / "first", flags, plane.admin_token, second.account)
    first.store = second.store = database
    try:
        yield first, second
    finally:
        first.stop()
        print(first.log()[-4000:])
        second.close()


def leads(service: Service) -> bool:
    return service.metric("leader") == 1


def quick_job(kube: Kube, namespace: str, name: str) -> Job:
    return Job.create(kube, namespace, name, ranks=1, trainer={"command": ["true"]})


@contextlib.contextmanager
def leader_row_locked(database: str) -> Iterator[None]:
    """Keeps a replica from reading that it was deposed, so that only the epoch in its appends can stop it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["psql", "--no-psqlrc", "-qAt", database], text=True, **pipes) as psql:
        print("BEGIN; LOCK TABLE leader; SELECT 'locked';", file=psql.stdin, flush=True)
        assert psql.stdout.readline() == "locked\n"
        yield


def take_over(kube: Kube, namespace: str, leader: Service, heir: Service, fault: signal.Signals) -> Job:
    """Prints how long it took until the heir led, and until a job that came just after the fault had its JobSet."""
    epoch, began = leader.metric("leader_epoch"), time.time()
    leader.process.send_signal(fault)
    job = quick_job(kube, namespace, f"after-{fault.name.lower()}")
    job.job_set()
    acting = time.time() - began
    eventually(lambda: leads(heir))
    assert heir.metric("leader_epoch") > epoch
    leading = datetime.fromisoformat(re.findall(r"(\S+) info: leading", heir.log())[-1]).timestamp() - began
    print(f"takeover after {fault.name}: leader in {leading:.2f} s, new JobSet in {acting:.2f} s")
    return job


def test_a_follower_admits_and_forwards_writes_and_reports(kube, namespace, node, replicas, tmp_path):
    leader, follower = (replica.start() for replica in replicas)
    follower.wait_hooks()
    assert "following the leader" in follower.wait_ready()
    writer = accounts.new_user(kube, {namespace: [accounts.READ_JOBS, accounts.WRITE_JOBS]})
    reader = accounts.new_user(kube, {namespace: [accounts.READ_JOBS]})

    def apply(token: str, **spec: object):
        return follower.request("POST", "/api/v1/apply", token, json=workload.train_job(namespace, "train", **spec))

    assert apply(reader.token).status_code == 403
    assert "no-such-runtime" in apply(writer.token, runtimeRef={"name": "no-such-runtime"}).json()["message"]
    assert apply(writer.token).status_code == 200
    assert follower.job(namespace, "train")["submitter"] == writer.username

    job = Job(kube, kube.get(resource("TrainJob", "train", namespace))).run(node)
    job.wait_running()
    reporter = Reporter(kube, job, tmp_path / "pod")
    assert reporter.url.startswith(follower.tls_url)
    assert reporter.report(40).status_code == 200
    assert reporter.report(99, reader.token).status_code == 403
    eventually(job.status, lambda status: status.get("trainerStatus", {}).get("progressPercentage") == 40)
    assert follower.job(*job.key)["progress"]["samples"] == 1
    # Only who may delete the job gets as far as hearing that it has not ended.
    output = f"/api/v1/namespaces/{namespace}/jobs/train/logs"
    assert [follower.request("DELETE", output, user.token).status_code for user in (reader, writer)] == [403, 409]
    assert (leads(leader), leads(follower)) == (True, False)


def test_a_killed_and_then_a_frozen_leader_run_nothing_twice(kube, namespace, database, replicas, kubelet):
    # The one with the hooks is killed, not frozen: the API server would wait for it.
    frozen, killed = replicas
    killed.start().wait_hooks()
    frozen.start()
    kubelet.held = True
    counts = {"maxTrialCount": 4, "parallelTrialCount": 2}
    studies = [
        kube.create(experiment(namespace, kind.lower(), job(*PRINT_LOSS), **counts)) for kind, job in TEMPLATES.items()
    ]
    kubelet.wait_running(4)

    # Each fault comes while the leader is at work on a burst of jobs.
    jobs = [quick_job(kube, namespace, f"early-{n}") for n in range(5)]
    jobs.append(take_over(kube, namespace, killed, frozen, signal.SIGKILL))
    killed.kill()
    assert not leads(killed.start())

    kubelet.held = False
    eventually(lambda: frozen.study(namespace, "trainjob")["counts"]["total"] > 2)
    jobs += [quick_job(kube, namespace, f"late-{n}") for n in range(5)]
    try:
        jobs.append(take_over(kube, namespace, frozen, killed, signal.SIGSTOP))
        with leader_row_locked(database):
            frozen.process.send_signal(signal.SIGCONT)
            # Its first try may only find that its connection was ended.
            eventually(frozen.log, lambda log: "the append was refused" in log)
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    eventually(frozen.log, lambda log: "no longer the leader" in log)
    eventually(lambda: sorted(map(leads, replicas)), lambda leading: leading == [False, True])

    for job in jobs:
        job.wait_condition("Complete", "AllJobsCompleted")
    trials = []
    for study in studies:
        assert wait_end(kube, study)["status"]["trialsSucceeded"] == 4
        trials += frozen.trials(*key_of(study))
    assert [(trial["phase"], trial["runs"]) for trial in trials] == [("Succeeded", 1)] * 8
    names = [job.name for job in jobs] + [trial["name"] for trial in trials]
    assert sorted(run.job for run in kubelet.runs()) == sorted(names)
    # A create that a fault cut short may have landed without a 201.
    created = killed.created("jobsets")
    assert len(created) == len(set(created))
    assert len(kube.items("JobSet", namespace)) == len(jobs) + 4
    assert killed.deleted() == []
    killed.verify()
