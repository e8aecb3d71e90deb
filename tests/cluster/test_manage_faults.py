"""Nothing runs twice, and nothing is written without need."""

import contextlib
import time

from .kube import Kube
from .manage_jobs import Job, add_runtime, let_it_act
from .manage_tripwire import Tripwire
from .service import run_cli
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def busy_cluster(kube: Kube, namespace: str, node: str) -> list[Job]:
    """A job in each state, with its status written."""
    mpi = add_runtime(kube, namespace, "mpi", {"mpi": {}}, gang="volcano")
    names = ("running", "complete", "failed", "collected")
    running, complete, failed, collected = (Job.create(kube, namespace, name).run(node) for name in names)
    gang = Job.create(kube, namespace, "gang", runtimeRef=mpi).run(node)
    suspended = Job.create(kube, namespace, "suspended", runtimeRef=mpi, suspend=True)
    stuck = Job.create(kube, namespace, "stuck").create_pods(node)
    stuck.fail_to_pull()
    for job in (complete, collected):
        job.wait_condition("Complete", job.finish()["reason"])
    kube.delete(collected.child("JobSet"))
    failed.wait_event(failed.finish(succeeded=False)["reason"])
    running.wait_running()
    gang.wait_running()
    suspended.wait_event("Suspended")
    stuck.wait_event(eventually(lambda: stuck.conditions().get("Stuck"))[1])
    return [running, complete, failed, collected, gang, suspended, stuck]


def test_killed_around_every_write_a_job_still_runs_once(kube, namespace, node, manage, temporary):
    manager = manage(tls=True)
    runtime = add_runtime(kube, namespace, "mpi", {"mpi": {}}, gang="coscheduling")
    with contextlib.closing(Tripwire(manager, temporary)) as tripwire:
        job = Job.create(kube, namespace, runtimeRef=runtime)

        def suspended() -> bool:
            return kube.get(job.child("JobSet"))["spec"].get("suspend", False)

        tripwire.survive(lambda: not suspended())
        job.run(node)
        tripwire.survive(lambda: job.status().get("jobsStatus"))
        job.change(suspend=True)
        tripwire.survive(lambda: suspended() and "Suspended" in job.conditions())
        job.stop_pods()
        job.change(suspend=False)
        tripwire.survive(lambda: not suspended())
        job.run(node).finish()
        tripwire.survive(lambda: "Complete" in job.conditions())
        late = Job.create(kube, namespace, "late", activeDeadlineSeconds=1, suspend=True)
        tripwire.survive(lambda: kube.exists(late.child("JobSet")) and "Suspended" in late.conditions())
        late.change(suspend=False)
        tripwire.survive(lambda: "Failed" in late.conditions() and not kube.exists(late.child("JobSet")))

    steps = {step[:2] for step, kills in tripwire.kills.items() if kills == 2}
    assert steps >= {("CREATE", kind) for kind in ("Secret", "ConfigMap", "PodGroup", "JobSet")}
    assert steps >= {("UPDATE", "JobSet"), ("UPDATE", "TrainJob"), ("DELETE", "JobSet")}
    assert manager.created("jobsets") == ["late", "train"]
    assert manager.created("secrets") == ["train-mpi-ssh-auth"]
    assert manager.created("podgroups") == ["train"]
    assert set(manager.deleted()) == {("jobsets", "late")}
    assert late.conditions() == {"Failed": ("True", "DeadlineExceeded")}
    manager.stop()
    manager.start().wait_job(*job.key, phase="Succeeded")
    manager.stop()
    verified = run_cli(manager.directory, "verify", "--store", manager.store)
    assert verified.returncode == 0, verified.stdout + verified.stderr


def test_a_job_set_that_is_gone_is_made_again_only_if_it_cannot_have_finished(kube, namespace, node, manage):
    manager = manage()
    short_lived = add_runtime(kube, namespace, "short-lived", ttlSecondsAfterFinished=2)
    names = ("finished", "removed")
    finished, removed = (Job.create(kube, namespace, name, runtimeRef=short_lived) for name in names)
    finished.run(node).finish()
    kube.delete(finished.child("JobSet"))
    finished.wait_condition("Complete", "AllJobsCompleted")
    first = removed.job_set()["metadata"]["uid"]
    kube.delete(removed.child("JobSet"))
    assert removed.job_set()["metadata"]["uid"] != first
    manager.kill()
    manager.start()
    let_it_act(kube, namespace)
    assert manager.created("jobsets") == ["finished", "later", "removed", "removed"]
    manager.wait_job(*finished.key, phase="Succeeded")


def test_a_job_set_that_would_remove_itself_starts_only_once_it_is_logged(kube, namespace, gateway, manage):
    manager = manage(gateway=gateway)
    runtime = add_runtime(kube, namespace, "short-lived", ttlSecondsAfterFinished=0)
    gateway.holds = lambda request: request.path.endswith("/jobsets")
    job = Job.create(kube, namespace, runtimeRef=runtime)
    unlogged = job.wait_child("JobSet")
    manager.kill()
    # Otherwise it could now run, end and vanish, and the next service would make it again.
    assert kube.get(unlogged)["spec"].get("suspend")

    gateway.recover()
    manager.start()
    assert job.job_set()["metadata"]["uid"] == unlogged["metadata"]["uid"]
    job.wait_condition("Complete", job.finish()["reason"])
    assert list(job.conditions()) == ["Complete"]
    assert manager.created("jobsets") == ["train"]


def test_restarts_of_the_api_server_run_nothing_twice(plane, kube, namespace, node, manage):
    manager = manage()
    running, lost = (Job.create(kube, namespace, name).run(node) for name in ("running", "lost"))
    suspended = Job.create(kube, namespace, "suspended", suspend=True)
    suspended.job_set(suspended=True)
    lost.wait_running()
    manager.wait_job(*suspended.key, phase="Suspended")
    burst = [Job.create(kube, namespace, f"burst-{index}") for index in range(10)]
    plane.restart_api_server()
    job_sets = {job.name: job.job_set()["metadata"]["uid"] for job in burst}
    running.wait_condition("Complete", running.finish()["reason"])

    # The second restart expires the watch, so that these deletions can only be inferred.
    manager.kill()
    lost.finish()
    for job in (lost, suspended):
        kube.delete(job.child("JobSet"))
    plane.restart_api_server()
    manager.start()
    lost.wait_condition("Failed", "JobSetLost")
    suspended.job_set(suspended=True)
    let_it_act(kube, namespace)
    assert {job.name: job.job_set()["metadata"]["uid"] for job in burst} == job_sets
    # A create that the shutdown cut short may have landed without a 201.
    once = [name for name in manager.created("jobsets") if name != "suspended"]
    assert len(once) == len(set(once))
    assert not kube.exists(lost.child("JobSet"))
    assert manager.deleted() == []


def test_an_empty_store_on_a_busy_cluster_deletes_and_restarts_nothing(kube, namespace, node, manage):
    first = manage(tls=True)
    jobs = busy_cluster(kube, namespace, node)
    first.abandon()
    conditions = {job.name: job.conditions() for job in jobs}
    job_sets = kube.items("JobSet", namespace)
    secrets = kube.items("Secret", namespace)

    second = manage(tls=True)
    eventually(second.jobs, lambda found: len(found) == len(jobs))
    let_it_act(kube, namespace)
    assert second.writes("jobsets") == [("create", "jobsets", "later", 201)]
    assert second.deleted() == []
    assert [kube.get(job_set) for job_set in job_sets] == job_sets
    assert kube.items("Secret", namespace) == secrets
    assert {job.name: job.conditions() for job in jobs} == conditions
    second.wait_job(namespace, "collected", phase="Succeeded")
    jobs[0].wait_condition("Complete", jobs[0].finish()["reason"])


def test_a_converged_cluster_sees_no_write_for_a_minute(kube, namespace, node, manage):
    manager = manage(hooks=True)
    busy_cluster(kube, namespace, node)
    let_it_act(kube, namespace)
    before = manager.writes()
    time.sleep(60)
    manager.kill()
    manager.start()
    time.sleep(3)
    assert manager.managing()
    assert manager.writes()[len(before) :] == []
