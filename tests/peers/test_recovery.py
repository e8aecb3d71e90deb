"""A queued job is recovered within its one admission, and no two of its attempts ever run side by side."""

import contextlib
from collections.abc import Iterator

import pytest
from cluster import processes
from cluster.kube import Object, path_of, resource
from cluster.kubelet import JOB_SET_UID
from cluster.manage_tripwire import Tripwire
from cluster.recovering import excluded, given, logged, recovering, troubles
from cluster.studies import key_of
from cluster.waiting import SLOWNESS, eventually

from . import jobs
from .fleet import Fleet, start_scheduler
from .history import History
from .machines import LABELS, uids
from .queues import holds, queued

# What the test does, and what the service shows of it before it has decided.
TROUBLES = {
    "Failure": (Fleet.crash, lambda job: any(pod["phase"] == "Failed" for pod in job["pods"])),
    "Hang": (Fleet.hang, lambda job: job["reason"] == "Stalled"),
    "NodeLost": (Fleet.lose, lambda job: job["reason"] == "NodeNotReady"),
}


@pytest.fixture(scope="module")
def scheduler(plane, tmp_path_factory) -> Iterator[None]:
    process = start_scheduler(plane, tmp_path_factory.mktemp("scheduler"))
    yield
    processes.stop(process, patience=5)


@pytest.fixture
def fleet(plane, scheduler, namespace, nodes, tmp_path) -> Iterator[Fleet]:
    with contextlib.closing(Fleet(plane.client(plane.admin_token), namespace, nodes, tmp_path / "pods")) as fleet:
        yield fleet


@pytest.fixture
def history(plane, namespace) -> Iterator[History]:
    with contextlib.closing(History(plane, namespace, ("Workload", "TrainJob", "PyTorchJob", "JobSet", "Pod"))) as seen:
        yield seen


def start(kube, manager, queue, fleet, kind: str = "TrainJob") -> tuple[Object, list[Object]]:
    """The job and its pods, once it has saved a checkpoint."""
    queue.allow(reserved=2)
    job = kube.create(recovering(queued(jobs.KINDS[kind](queue.namespace)), stall_after=f"{6 * SLOWNESS}s"))
    pods = fleet.wait_pods(2, LABELS["reserved"])
    assert nodes_of(pods) == set(fleet.hosts[:2])
    eventually(lambda: manager.job(*key_of(job)), lambda view: view["phase"] == "Running" and view.get("checkpoint"))
    return job, pods


def nodes_of(pods: list[Object]) -> set[str]:
    return {pod["spec"]["nodeName"] for pod in pods}


def successors(fleet, earlier: list[Object]) -> list[Object]:
    """Empty until both run."""
    pods = [pod for pod in fleet.pods() if pod["status"]["phase"] == "Running" and not uids([pod]) & uids(earlier)]
    return pods if len(pods) == 2 else []


def assert_recovered(manager, job: Object, trouble: str, bad: str, pods: list[Object]) -> None:
    done = manager.wait_job(*key_of(job), phase="Succeeded")
    assert [attempt["outcome"] for attempt in done["attempts"]] == ["Failed", "Succeeded"]
    assert troubles(manager, job) == [(trouble, [bad])]
    assert (done["recovery"]["retries"], done["recovery"]["countedRetries"]) == (1, 0)
    assert bad not in nodes_of(pods)
    checkpoint = logged(manager, job, "attempt.planned")[-1]["checkpoint"]
    wanted = {"ATTEMPT": "2", "CHECKPOINT": checkpoint["path"], "CHECKPOINT_STEP": str(checkpoint["step"])}
    wanted |= {"UNFENCED_NODES": bad} if trouble == "NodeLost" else {}
    assert [(given(pod["spec"]), excluded(pod["spec"])) for pod in pods] == [(wanted, {bad})] * 2
    forced = {name for kind, name in manager.deleted() if kind == "pods"}
    assert len(forced) == (trouble == "NodeLost")


def assert_admitted_once(history: History, job: Object) -> None:
    workloads = history.versions("Workload")
    assert len(uids(workloads)) == 1
    admitted = [holds(workload, "Admitted") for workload in workloads]
    assert all(admitted[admitted.index(True) :])
    assert not any(holds(workload, state) for workload in workloads for state in ("Evicted", "Requeued"))
    specs = [version["spec"] for version in history.versions(job["kind"])]
    suspended = [spec.get("runPolicy", spec).get("suspend", False) for spec in specs]
    assert not any(suspended[suspended.index(False) :])


def assert_one_attempt_at_a_time(history: History, attempts: int) -> None:
    """A pod counts from its creation until it has ended, or is gone."""
    live: dict[str, str] = {}
    ran: set[str] = set()
    for change, obj in history.changes("JobSet", "Pod"):
        uid = obj["metadata"]["uid"]
        if change == "DELETED" or obj.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            live.pop(uid, None)
        elif obj["kind"] == "JobSet":
            live[uid] = uid
        else:
            live[uid] = obj["metadata"]["labels"][JOB_SET_UID]
            ran.add(live[uid])
        assert len(set(live.values())) <= 1, f"{obj['kind']} {obj['metadata']['name']} is beside another attempt"
    assert len(ran) == attempts


@pytest.mark.parametrize(("kind", "trouble"), [*(("TrainJob", name) for name in TROUBLES), ("PyTorchJob", "Failure")])
def test_the_next_attempt_avoids_the_node(kube, manager, queue, fleet, history, kind, trouble):
    job, first = start(kube, manager, queue, fleet, kind)
    cause, _ = TROUBLES[trouble]
    cause(fleet, first, first[1])
    second = eventually(lambda: successors(fleet, first), timeout=90)
    fleet.release()

    assert_recovered(manager, job, trouble, first[1]["spec"]["nodeName"], second)
    queue.wait_workloads(1, "Finished")
    history.close()
    assert_admitted_once(history, job)
    assert_one_attempt_at_a_time(history, attempts=2)


@pytest.mark.parametrize("trouble", TROUBLES)
def test_killed_at_each_step(kube, manage, queue, fleet, history, gateway, temporary, trouble):
    manager = manage(gateway=gateway)
    job, first = start(kube, manager, queue, fleet)
    # The decision waits for the pods' last output. Should it come all the same, nothing is done about it yet.
    gateway.holds = lambda request: request.path.endswith("/log") and "follow" not in request.query
    gateway.refuse = lambda request: (503, {}) if "/jobsets/" in request.path else None
    cause, is_seen = TROUBLES[trouble]
    cause(fleet, first, first[1])
    eventually(lambda: manager.job(*key_of(job)), is_seen)
    manager.kill()
    gateway.recover()

    # A kill before the deletion is one after the decision, and one before the creation is one after the plan.
    with contextlib.closing(Tripwire(manager, temporary)) as tripwire:
        manager.start(ready=False)
        tripwire.survive(lambda: successors(fleet, first))
        second = successors(fleet, first)
        fleet.release()
        tripwire.survive(lambda: holds(kube.get(job), "Complete"))
    steps = {step[:2] for step, kills in tripwire.kills.items() if kills == 2}
    assert steps >= {("DELETE", "JobSet"), ("CREATE", "JobSet")}
    assert (("DELETE", "Pod") in steps) == (trouble == "NodeLost")

    manager.stop()
    assert_recovered(manager.start(), job, trouble, first[1]["spec"]["nodeName"], second)
    queue.wait_workloads(1, "Finished")
    history.close()
    assert_admitted_once(history, job)
    assert_one_attempt_at_a_time(history, attempts=2)
    manager.stop()
    manager.verify()


@pytest.mark.parametrize("kind", jobs.KINDS)
def test_a_preempted_job_is_admitted_again_with_its_checkpoint_and_without_the_node(
    kube, manager, queue, fleet, history, kind
):
    job, first = start(kube, manager, queue, fleet, kind)
    bad = first[1]["spec"]["nodeName"]
    fleet.crash(first, first[1])
    second = eventually(lambda: successors(fleet, first), timeout=90)
    eventually(lambda: manager.job(*key_of(job))["checkpoint"]["attempt"], lambda attempt: attempt == 2)

    rival = queue.take(2)
    fleet.wait_pods(0)
    manager.wait_job(*key_of(job), phase="Pending", reason="Queued")
    spot = {fleet.add("spot") for _ in second}
    queue.allow(spot=2)
    third = fleet.wait_pods(2, LABELS["spot"])
    assert nodes_of(third) == spot
    for pod in third:
        assert (given(pod["spec"])["ATTEMPT"], excluded(pod["spec"])) == ("3", {bad})
        assert int(given(pod["spec"])["CHECKPOINT_STEP"]) > int(given(second[0]["spec"])["CHECKPOINT_STEP"])

    fleet.release()
    done = manager.wait_job(*key_of(job), phase="Succeeded")
    assert [attempt["outcome"] for attempt in done["attempts"]] == ["Failed", "Preempted", "Succeeded"]
    assert troubles(manager, job) == [("Failure", [bad]), ("Resumed", [])]
    assert done["recovery"]["countedRetries"] == 0
    queue.wait_workloads(1, "Finished")
    history.close()
    assert len(uids(history.versions("Workload")) - uids([rival])) == 1
    assert_one_attempt_at_a_time(history, attempts=3)


@pytest.mark.parametrize("kind", jobs.KINDS)
def test_a_job_that_is_preempted_between_attempts_gives_up_its_quota(
    kube, manage, queue, fleet, history, gateway, kind
):
    manager = manage(kinds=("trainjobs", "pytorchjobs"), hooks=True, gateway=gateway)
    job, first = start(kube, manager, queue, fleet, kind)
    gateway.refuse = lambda request: (
        (503, {}) if request.path.endswith("/jobsets") and "fieldManager" in request.query else None
    )
    fleet.crash(first, first[1])
    eventually(lambda: logged(manager, job, "attempt.planned"), lambda plans: len(plans) == 2)
    rival = queue.take(2)
    manager.wait_job(*key_of(job), phase="Pending", reason="Queued")
    gateway.recover()
    eventually(lambda: kube.items("JobSet", queue.namespace), lambda found: found and found[0]["spec"]["suspend"])
    assert fleet.pods() == []

    kube.delete(rival)
    second = eventually(lambda: successors(fleet, first), timeout=90)
    fleet.release()
    assert_recovered(manager, job, "Failure", first[1]["spec"]["nodeName"], second)
    history.close()
    assert_one_attempt_at_a_time(history, attempts=2)


@pytest.mark.parametrize("kind", jobs.KINDS)
def test_a_drain_blames_no_node_and_spends_no_restart(kube, manager, queue, fleet, history, kind):
    job, first = start(kube, manager, queue, fleet, kind)
    eviction = resource("Eviction", *reversed(key_of(first[1])), apiVersion="policy/v1")
    kube.call("POST", path_of(first[1]) + "/eviction", eviction)
    second = eventually(lambda: successors(fleet, first), timeout=90)
    assert [excluded(pod["spec"]) for pod in second] == [set(), set()]
    assert nodes_of(second) == nodes_of(first)

    fleet.release()
    done = manager.wait_job(*key_of(job), phase="Succeeded")
    assert [(body["class"], body.get("nodes")) for body in logged(manager, job, "recovery.decided")] == [
        ("preemption", None)
    ]
    assert (len(done["attempts"]), done["recovery"]["countedRetries"]) == (2, 0)
    history.close()
    assert_admitted_once(history, job)
    assert_one_attempt_at_a_time(history, attempts=2)


def test_a_fault_of_the_code_spends_the_runtimes_restarts_and_then_frees_the_quota(
    kube, manager, queue, fleet, history
):
    job, first = start(kube, manager, queue, fleet)
    fleet.crash(first, first[1], "ValueError: bad shape")
    second = eventually(lambda: successors(fleet, first), timeout=90)
    fleet.crash(second, second[1], "ValueError: bad shape")

    done = manager.wait_job(*key_of(job), phase="Failed")
    assert (done["failure"]["class"], done["recovery"]["countedRetries"]) == ("code", 1)
    assert "NotRecovered" in [item["reason"] for item in manager.timeline(*key_of(job))]
    queue.wait_workloads(1, "Finished")
    assert holds(kube.get(job), "Failed")
    fleet.wait_pods(0)
    # The pod that failed stays, to be looked at.
    assert uids(second[1:]) <= uids(fleet.pods())
    history.close()
    assert_admitted_once(history, job)
    assert_one_attempt_at_a_time(history, attempts=2)
