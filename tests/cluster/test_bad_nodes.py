"""A job with recovery gets a new JobSet away from the node at fault, and a node's record spans jobs."""

import json

import pytest

from . import accounts, studies, workload
from .accounts import READ_JOBS
from .kube import Kube, Object, resource
from .manage_jobs import Job, add_runtime, let_it_act, pod_spec
from .recovering import (
    ECC,
    PEER_LOST,
    RECOVERY,
    disfavoured,
    excluded,
    given,
    logged,
    lose_node,
    recovering,
    troubles,
)
from .waiting import eventually
from .workload import Training

pytest_plugins = [f"{__package__}.manage_fixtures"]

LIST_NODES = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}
PATCH_NODES = LIST_NODES | {"verbs": ["patch"]}


class Attempts(Job):
    """A TrainJob with recovery, whose JobSets the test runs one after the other."""

    def __init__(self, kube: Kube, namespace: str, name: str = "train", stall_after: str = "", **spec: object):
        super().__init__(kube, kube.create(recovering(workload.train_job(namespace, name, **spec), stall_after)))
        self._seen: set[str] = set()

    def next_job_set(self) -> Object:
        job_set = eventually(self.job_set, lambda found: found["metadata"]["uid"] not in self._seen)
        self._seen.add(job_set["metadata"]["uid"])
        return job_set

    def run_on(self, hosts: list[str], **pod: object) -> "Attempts":
        """The JobSet that is there, with a rank on each host."""
        job_set = self.job_set()
        self._seen.add(job_set["metadata"]["uid"])
        self.batch_job = eventually(lambda: workload.create_job(self.kube, job_set))
        self.pods = [workload.create_pod(self.kube, self.batch_job, *placed, **pod) for placed in enumerate(hosts)]
        for each in self.pods:
            workload.run_pod(self.kube, each)
        self._count(active=1, ready=1)
        return self


@pytest.fixture
def hosts(kube, nodes):
    """One for each of two ranks, and two to spare."""
    names = [nodes.add(accounts.unique(f"gpu-{index}")) for index in range(4)]
    yield names
    for name in names:
        kube.delete(resource("Node", name))


def crash(kube, nodes, pod):
    nodes.write(pod, ECC)
    workload.end_pod(kube, pod, 1)


def reasons(service, job):
    return [item["reason"] for item in service.timeline(*job.key)]


def standing(service, token=None):
    return {node["name"]: node for node in service.get("/api/v1/nodes", token).json()["items"]}


def test_a_crash_gives_a_job_set_without_the_node_and_with_the_checkpoint(kube, namespace, nodes, hosts, manage):
    manager = manage()
    node = workload.replicated_job()
    zones = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}
    node["template"]["spec"]["template"]["spec"]["affinity"] = {"nodeAffinity": required}
    runtime = add_runtime(kube, namespace, "zoned", replicatedJobs=[node], failurePolicy={"maxRestarts": 3})
    job = Attempts(kube, namespace, runtimeRef=runtime)
    first = job.next_job_set()
    assert (given(pod_spec(first)), excluded(pod_spec(first))) == ({"ATTEMPT": "1"}, set())
    assert "failurePolicy" not in first["spec"]

    for attempt, (placed, bad) in enumerate([(hosts[:2], hosts[1:2]), (hosts[::2], hosts[1:3])], start=2):
        job.run_on(placed)
        step = 100 * attempt
        nodes.write(job.pods[0], f"step={step} loss=2.5", f"Checkpoint saved at /data/step-{step}")
        eventually(lambda: manager.job(*job.key).get("checkpoint", {}).get("step"), lambda saved, at=step: saved == at)
        crash(kube, nodes, job.pods[1])
        spec = pod_spec(job.next_job_set())
        wanted = {"ATTEMPT": str(attempt), "CHECKPOINT": f"/data/step-{step}", "CHECKPOINT_STEP": str(step)}
        assert (given(spec), excluded(spec)) == (wanted, set(bad))
        terms = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        assert [term["matchExpressions"] for term in terms] == [zone["matchExpressions"] for zone in zones]

    # A JobSet's definition checks less than a pod's admission does, which this passes too.
    job.run_on([hosts[0], hosts[3]]).finish()
    job.wait_condition("Complete", "AllJobsCompleted")
    done = manager.wait_job(*job.key, phase="Succeeded", restarts=2)
    assert [attempt["outcome"] for attempt in done["attempts"]] == ["Failed", "Failed", "Succeeded"]
    assert (done["recovery"]["retries"], done["recovery"]["countedRetries"]) == (2, 0)
    assert manager.created("jobsets") == ["train"] * 3
    manager.verify()


def test_a_job_that_does_not_ask_is_made_and_fails_as_ever(kube, namespace, nodes, hosts, manage):
    manager = manage()
    runtime = add_runtime(kube, namespace, "restarts", failurePolicy={"maxRestarts": 3})
    assert manager.cli("nodes", "quarantine", hosts[3]).returncode == 0
    plain = Job.create(kube, namespace, runtimeRef=runtime)
    job_set = plain.job_set()
    assert job_set["spec"]["failurePolicy"]["maxRestarts"] == 3
    assert "affinity" not in pod_spec(job_set)
    assert "TRAINLEDGER_" not in json.dumps(job_set)

    plain.run(hosts[0])
    nodes.write(plain.pods[1], ECC)
    plain.wait_condition("Failed", plain.finish(succeeded=False)["reason"])
    let_it_act(kube, namespace)
    assert not manager.job(*plain.key).get("recovery")
    assert manager.deleted() == []

    manager.stop()
    manager.flags.append("--recovery")
    manager.start()
    assert excluded(pod_spec(Job.create(kube, namespace, "by-default").job_set())) == {hosts[3]}
    kube.delete(plain.train_job)
    eventually(lambda: not kube.exists(job_set))
    opted_out = workload.train_job(namespace, plain.name, runtimeRef=runtime)
    opted_out["metadata"]["annotations"] = {RECOVERY: "false"}
    assert Job(kube, kube.create(opted_out)).job_set()["spec"] == job_set["spec"]


def test_an_observer_only_says_what_it_would_have_done(plane, serve, kube, namespace, nodes, hosts):
    account = accounts.install_chart(kube, recovery=True)
    service = serve("--namespace", namespace, "--recovery", account=account)
    crashed = Training(kube, namespace, "crashed").run(hosts[:2])
    stranded = Training(kube, namespace, "stranded").run(hosts[2:])
    service.wait_job(*stranded.key, phase="Running")
    crash(kube, nodes, crashed.pods[1])
    lose_node(kube, hosts[3], ago=600)
    # The lost node's wait ends with that of the rank that lost its peer.
    nodes.write(stranded.pods[0], PEER_LOST)
    workload.end_pod(kube, stranded.pods[0], 1)

    for training, trouble, bad in ((crashed, "Failure", hosts[1]), (stranded, "NodeLost", hosts[3])):
        eventually(lambda training=training: "WouldRecover" in reasons(service, training))
        assert troubles(service, training.train_job) == [(trouble, [bad])]
        assert not service.job(*training.key)["recovery"]["acts"]
    crashed.finish(succeeded=False)
    service.wait_job(*crashed.key, phase="Failed")
    assert service.stop() == 0
    asked = plane.audit(account.username)
    written = {entry["objectRef"]["resource"] for entry in asked if entry["verb"] not in ("get", "list", "watch")}
    assert written <= {"tokenreviews", "subjectaccessreviews"}
    service.verify()


def test_every_ranks_last_output_is_saved_before_a_hung_job_restarts(kube, namespace, nodes, hosts, manage):
    manager = manage()
    job = Attempts(kube, namespace, stall_after="2s", ranks=3).run_on(hosts[:3])
    last_words = [PEER_LOST, "waiting for the data loader", PEER_LOST]
    for pod, words in list(zip(job.pods, last_words, strict=True))[1:]:
        nodes.write(pod, words)
    nodes.write(job.pods[0], "step=1 loss=2.5", last_words[0])

    assert excluded(pod_spec(job.next_job_set())) == {hosts[1]}
    assert troubles(manager, job.train_job) == [("Hang", [hosts[1]])]
    events = manager.events(stream=job.train_job["metadata"]["uid"])
    before = events[: [event["type"] for event in events].index("recovery.decided")]
    saved = {event["body"]["pod"]: str(event["body"]) for event in before if event["type"] == "output.saved"}
    for pod, words in zip(job.pods, last_words, strict=True):
        assert words in saved[pod["metadata"]["uid"]]
    assert not job.conditions().get("Failed")
    manager.verify()


def test_a_pod_on_a_lost_node_is_deleted_by_force_once_its_peer_has_stopped(kube, namespace, nodes, hosts, manage):
    manager = manage()
    job = Attempts(kube, namespace, stall_after="1s").run_on(hosts[:2], terminationGracePeriodSeconds=600)
    peer, stranded = job.pods
    manager.wait_job(*job.key, phase="Running")
    lose_node(kube, hosts[1])
    eventually(lambda: all("deletionTimestamp" in kube.get(pod)["metadata"] for pod in job.pods))
    let_it_act(kube, namespace)
    assert manager.deleted() == [("jobsets", "train")]
    assert manager.created("jobsets") == ["later", "train"]

    workload.end_pod(kube, peer, 143)
    kube.delete(peer)
    spec = pod_spec(job.next_job_set())
    assert not kube.exists(stranded)
    assert manager.deleted()[1:] == [("pods", stranded["metadata"]["name"])]
    assert (given(spec), excluded(spec)) == ({"ATTEMPT": "2", "UNFENCED_NODES": hosts[1]}, {hosts[1]})
    assert logged(manager, job.train_job, "pods.abandoned") == [{"nodes": [hosts[1]]}]
    assert "PodsAbandoned" in reasons(manager, job)

    # Its kubelet is back, and stops what the API server no longer has.
    kube.set_status(resource("Node", hosts[1]), conditions=[workload.condition("Ready", "True", "KubeletReady")])
    job.run_on([hosts[0], hosts[2]])
    manager.wait_job(*job.key, phase="Running", restarts=1)
    crash(kube, nodes, job.pods[1])
    assert given(pod_spec(job.next_job_set())) == {"ATTEMPT": "3"}
    manager.verify()


def test_the_strikes_of_two_jobs_keep_a_third_off_the_node(kube, namespace, nodes, hosts, manage):
    manager = manage()
    bad = hosts[1]
    for strikes, name in enumerate(("first", "second"), start=1):
        job = Attempts(kube, namespace, name)
        assert excluded(pod_spec(job.next_job_set())) == set()
        crash(kube, nodes, job.run_on(hosts[:2]).pods[1])
        job.next_job_set()
        job.run_on(hosts[::2])
        manager.wait_job(*job.key, phase="Running", restarts=1)
        assert standing(manager)[bad]["strikes"] == strikes - 1
        job.finish()
        eventually(lambda: standing(manager)[bad]["strikes"], lambda found, wanted=strikes: found == wanted)
    assert standing(manager)[bad]["quarantine"]["automatic"]

    manager.kill()
    manager.start()
    assert excluded(pod_spec(Attempts(kube, namespace, "third").job_set())) == {bad}
    assert not kube.get(resource("Node", bad))["spec"].get("unschedulable")
    assert manager.cli("nodes", "lift", bad).returncode == 0
    assert "affinity" not in pod_spec(Attempts(kube, namespace, "fourth").job_set())
    assert standing(manager)[bad]["strikes"] == 0
    manager.verify()


def test_whoever_may_patch_a_node_may_quarantine_and_cordon_it(plane, kube, namespace, hosts, manage):
    manager = manage("--access-cache", "0")
    mine, other = hosts[:2]
    user = accounts.new_user(kube, {namespace: [READ_JOBS]})
    operator = accounts.new_user(kube, {"": [READ_JOBS, LIST_NODES, PATCH_NODES | {"resourceNames": [mine]}]})

    def nodes_as(account, *arguments):
        return manager.cli("nodes", *arguments, env={"TRAINLEDGER_TOKEN": account.token})

    def cordoned(name):
        return kube.get(resource("Node", name))["spec"].get("unschedulable", False)

    def recorded(account):
        return [event for event in manager.events(account.token) if event["type"] == "node.recorded"]

    eventually(lambda: nodes_as(operator, "quarantine", mine, "--for", "2d", "--reason", "a new fan").returncode == 0)
    assert not cordoned(mine)
    (row,) = nodes_as(operator).stdout.splitlines()[1:]
    assert row.split()[:3] == [mine, "quarantined", "for"]
    assert row.endswith("a new fan")
    for account, name in ((user, mine), (operator, other)):
        for action in (["quarantine", name, "--cordon"], ["lift", name]):
            assert f"may not patch node {name}" in nodes_as(account, *action).stderr
        assert not cordoned(name)
    assert list(standing(manager)) == [mine]
    assert "not found" in manager.cli("nodes", "quarantine", "no-such-node").stderr

    assert (standing(manager, user.token), recorded(user)) == ({}, [])
    assert len(recorded(manager)) == 1

    assert nodes_as(operator, "quarantine", mine, "--cordon").returncode == 0
    assert cordoned(mine)
    assert standing(manager)[mine]["quarantine"].get("until") is None
    assert nodes_as(operator, "lift", mine, "--uncordon").returncode == 0
    assert not cordoned(mine)
    assert standing(manager) == {}
    assert [entry["verb"] for entry in plane.audit(operator.username)] == ["patch", "patch"]
    assert manager.writes() == []
    manager.verify()


def test_an_evicted_trial_is_run_again_and_prefers_another_node(kube, namespace, node, hosts, manage, kubelet):
    manager = manage(kinds=("experiments",))
    assert manager.cli("nodes", "quarantine", hosts[0]).returncode == 0
    kubelet.held = True
    # Left to itself, this Job would replace the pod.
    template = studies.batch_job("sh", "-c", f"echo x={studies.X} loss=$TRAINLEDGER_ATTEMPT")
    template["spec"]["backoffLimit"] = 6
    study = kube.create(recovering(studies.experiment(namespace, job=template, maxFailedTrialCount=0)))
    (first,) = kubelet.wait_running(1)
    assert (given(first.pod["spec"]), excluded(first.pod["spec"])) == ({"ATTEMPT": "1"}, {hosts[0]})

    kubelet.evict(first)
    (second,) = eventually(lambda: kubelet.wait_running(1), lambda runs: given(runs[0].pod["spec"]) == {"ATTEMPT": "2"})
    assert (excluded(second.pod["spec"]), disfavoured(second.pod["spec"])) == ({hosts[0]}, {node})
    assert [pod["metadata"]["uid"] for pod in kube.items("Pod", namespace)] == [second.pod["metadata"]["uid"]]
    kubelet.held = False
    studies.wait_end(kube, study)
    (trial,) = manager.trials(*studies.key_of(study))
    assert (trial["phase"], trial["objective"], trial["runs"]) == ("Succeeded", 2, 2)
    manager.verify()
