"""PyTorchJobs and JAXJobs whose controller is the service, under the chart's roles."""

import re

import pytest

from . import accounts, workload
from .kube import path_of, resource
from .kubelet import value_of
from .legacy_jobs import KINDS, LABEL, MANAGED, LegacyJob, framework, manifest
from .manage_jobs import VOLCANO, pod_spec
from .studies import PRINT_LOSS, experiment, in_order, key_of, outcomes, wait_end
from .test_manage_clients import Reporter
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def variables(pod):
    return {item["name"]: value_of(item, pod) for item in pod["spec"]["containers"][0]["env"]}


def test_pods_get_their_ranks_their_labels_and_a_place_to_report(plane, kube, namespace, node, manage, tmp_path):
    manager = manage(kinds=MANAGED, tls=True)
    torch, jax = (LegacyJob.create(kube, kind, namespace, framework(kind)).run(node) for kind in KINDS)

    def found(job, *names):
        return [tuple(variables(pod)[name] for name in names) for pod in job.pods]

    def host(job):
        return "{hostname}.{subdomain}".format(**job.pods[0]["spec"])

    assert found(torch, "RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT") == [
        (rank, "3", host(torch), "23456") for rank in "012"
    ]
    assert found(jax, "PROCESS_ID", "NUM_PROCESSES", "COORDINATOR_ADDRESS", "COORDINATOR_PORT") == [
        (rank, "2", host(jax), "6666") for rank in "01"
    ]

    def labels(job):
        names = ("job-name", "operator-name", "replica-type", "replica-index", "job-role")
        return [[kube.get(pod)["metadata"]["labels"].get(LABEL + name) for name in names] for pod in job.pods]

    for job, replicas in (
        (torch, [("master", "0", "master"), ("worker", "0", None), ("worker", "1", None)]),
        (jax, [("worker", "0", "master"), ("worker", "1", None)]),
    ):
        wanted = [[job.name, f"{job.kind.lower()}-controller", *replica] for replica in replicas]
        eventually(lambda job=job: labels(job), wanted.__eq__)
        assert Reporter(kube, job, tmp_path / job.name).report(40).status_code == 200
        view = manager.wait_job(*job.key, phase="Running")
        assert (view["progress"]["percentage"], [pod["rank"] for pod in view["pods"]]) == (40, [*range(len(replicas))])

    torch.wait_counts(Master={"active": 1}, Worker={"active": 2})
    selected = kube.items("Pod", namespace, labelSelector=torch.status()["replicaStatuses"]["Worker"]["selector"])
    assert [pod["metadata"]["name"] for pod in selected] == [pod["metadata"]["name"] for pod in torch.pods[1:]]
    assert sorted(name for _, _, name, _ in manager.writes("pods")) == sorted(
        pod["metadata"]["name"] for pod in [*torch.pods[1:], *jax.pods]
    )
    as_table = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
    table = kube.session.get(plane.admin.url + path_of(torch.train_job), headers=as_table, timeout=60).json()
    assert [column["name"] for column in table["columnDefinitions"]] == ["Name", "State", "Age"]
    assert table["rows"][0]["cells"][:2] == ["pytorch", "Running"]


def test_an_image_that_cannot_be_pulled_shows_and_the_startup_deadline_ends_the_wait(kube, namespace, node, manage):
    manager = manage(kinds=MANAGED)
    job = LegacyJob.create(kube, "PyTorchJob", namespace).create_pods(node)
    job.fail_to_pull()
    stuck, pod = job.wait_condition("Stuck", "ImagePullBackOff"), job.pods[0]["metadata"]["name"]
    assert pod in stuck["message"]
    assert workload.IMAGE in stuck["message"]
    assert manager.wait_job(*job.key, reason="ImagePullBackOff", stuck=True)["culprit"]["pod"] == pod
    job.wait_event("ImagePullBackOff")

    manager.stop()
    manager.flags += ["--startup-deadline", "1s"]
    manager.start()
    assert re.match("StartupDeadlineExceeded: .*" + workload.IMAGE, job.wait_state("Failed")["message"])
    assert list(job.conditions()) == ["Created", "Failed"]
    job.job_set(suspended=True)


def test_the_job_controller_replaces_a_killed_pod_but_not_one_that_exits_1(kube, namespace, manage):
    manager = manage(kinds=MANAGED)
    job = LegacyJob.create(kube, "PyTorchJob", namespace, workers=1, restart="ExitCode", backoffLimit=3)
    master_job, worker_job = job.create_jobs(real=True).batch_jobs

    def pods_of(batch_job, count):
        selector = f"batch.kubernetes.io/controller-uid={batch_job['metadata']['uid']}"
        pods = eventually(lambda: kube.items("Pod", namespace, labelSelector=selector), lambda pods: len(pods) == count)
        return sorted(pods, key=lambda pod: pod["status"]["phase"])

    (master,), (worker,) = pods_of(master_job, 1), pods_of(worker_job, 1)
    for pod in (master, worker):
        workload.run_pod(kube, pod, ago=60)
    job.wait_state("Running")
    # The Job controller counts its back-off from the exit.
    workload.end_pod(kube, worker, 137, ago=30)
    _, replacement = pods_of(worker_job, 2)
    assert variables(replacement)["RANK"] == "1"
    job.wait_state("Restarting")
    workload.run_pod(kube, replacement)
    job.wait_state("Running")
    assert manager.job(*job.key)["restarts"] == 1

    workload.end_pod(kube, master, 1)
    reasons = eventually(lambda: {item["reason"] for item in kube.get(master_job)["status"].get("conditions", [])})
    assert reasons == {"PodFailurePolicy"}
    workload.end_job_set(kube, job.job_set(), succeeded=False)
    job.wait_state("Failed")
    assert job.status()["completionTime"]


def test_a_worker_that_fails_after_the_master_has_succeeded_does_not_fail_the_job(kube, namespace, node, manage):
    manager = manage(kinds=MANAGED)
    job = LegacyJob.create(kube, "PyTorchJob", namespace, workers=1).run(node)
    job.wait_state("Running")
    manager.stop()
    workload.end_pod(kube, job.pods[0], 0, ago=1)
    workload.end_pod(kube, job.pods[1], 1)
    # JobSet's controller looks for failures first.
    workload.end_job_set(kube, job.job_set(), succeeded=False)
    manager.start()
    assert eventually(lambda: job.conditions().keys() & {"Succeeded", "Failed"}) == {"Succeeded"}


def test_the_run_policy_limits_restarts_and_cleans_up(kube, namespace, node, manage):
    manager = manage(kinds=MANAGED)
    policies = {
        "limited": {"restart": "OnFailure", "backoffLimit": 2},
        "cleaned": {"cleanPodPolicy": "All"},
        "expiring": {"ttlSecondsAfterFinished": 0},
    }
    limited, cleaned, expiring = (
        LegacyJob.create(kube, "JAXJob", namespace, name, **policy).run(node) for name, policy in policies.items()
    )
    cleaned.finish()
    expiring.finish()

    # Neither pod reaches the limit alone.
    running = {"running": {"startedAt": workload.timestamp()}}
    workload.set_container(kube, limited.pods[0], "Running", running, restartCount=1)
    manager.wait_job(*limited.key, phase="Running", restarts=1)
    workload.set_container(kube, limited.pods[1], "Running", running, restartCount=1)
    assert limited.wait_state("Failed")["message"].startswith("BackoffLimitExceeded: ")
    limited.stop_pods()

    manager.wait_job(*expiring.key, phase="Succeeded", deleted=True)
    eventually(lambda: not any(map(kube.exists, cleaned.pods)))
    cleaned.wait_counts(Worker={"succeeded": 2})
    assert sorted(set(manager.deleted())) == [("jaxjobs", "expiring"), ("jobsets", "cleaned")]
    assert manager.created("jobsets") == sorted(policies)


def test_a_finished_job_outlives_its_ttl_while_it_is_suspended(kube, namespace, node, manage):
    manager = manage(kinds=MANAGED)
    kept, expiring = (LegacyJob.create(kube, "JAXJob", namespace, name).run(node) for name in ("kept", "expiring"))
    for job, suspend in ((kept, True), (expiring, False)):
        job.finish()
        job.wait_state("Succeeded")
        job.change(runPolicy={"suspend": suspend, "ttlSecondsAfterFinished": 1 if suspend else 2})
    # It finished later, and has the longer TTL.
    manager.wait_job(*expiring.key, deleted=True)
    assert kube.exists(kept.train_job)
    kept.change(runPolicy={"suspend": False})
    manager.wait_job(*kept.key, phase="Succeeded", deleted=True)


def test_a_queue_places_and_resumes_a_job_and_one_run_elsewhere_is_left_alone(kube, namespace, node, manage):
    manager = manage(kinds=MANAGED, hooks=True)
    elsewhere = LegacyJob.create(kube, "JAXJob", namespace, "elsewhere", managedBy="kueue.x-k8s.io/multikueue")
    job = LegacyJob.create(kube, "JAXJob", namespace, suspend=True)
    job.wait_state("Suspended")
    job.job_set(suspended=True)

    placed = {"Worker": {"template": {"spec": {"nodeSelector": {"pool": "fast"}}}}}
    job.change(runPolicy={"suspend": False}, jaxReplicaSpecs=placed)
    assert pod_spec(job.job_set())["nodeSelector"] == {"pool": "fast"}
    job.run(node).wait_state("Running")
    assert job.conditions()["Suspended"] == ("False", "JAXJobResumed")

    assert manager.cli("suspend", "-n", namespace, "train").stdout == "jaxjob/train suspended\n"
    job.stop_pods()
    job.wait_counts(Worker={})
    assert job.conditions()["Running"] == ("False", "JAXJobSuspended")
    assert manager.job(*elsewhere.key)["reason"] == "ManagedElsewhere"
    assert [write for write in manager.writes() if write[2] == "elsewhere"] == []


def test_a_gang_scheduler_gets_a_pod_group(kube, namespace, manage):
    manager = manage("--gang-scheduler", "volcano", kinds=MANAGED)
    container = {"resources": {"requests": {"cpu": "2"}, "limits": {"nvidia.com/gpu": "1"}}}
    policy = {"minAvailable": 2, "queue": "research", "priorityClass": "high", "scheduleTimeoutSeconds": 30}
    job = LegacyJob.create(kube, "PyTorchJob", namespace, container=container, schedulingPolicy=policy)
    group = job.wait_child("PodGroup", apiVersion=VOLCANO)
    assert group["metadata"]["ownerReferences"][0]["uid"] == job.train_job["metadata"]["uid"]
    minimum = {"minMember": 2, "minResources": {"cpu": "4", "nvidia.com/gpu": "2"}}
    assert group["spec"] == minimum | {"queue": "research", "priorityClassName": "high"}
    for entry in job.job_set()["spec"]["replicatedJobs"]:
        pod = entry["template"]["spec"]["template"]
        assert pod["spec"]["schedulerName"] == "volcano"
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == "train"

    manager.stop()
    manager.flags[manager.flags.index("volcano")] = "gangs"
    manager.start()
    policy = {"minResources": {"cpu": "9"}, "scheduleTimeoutSeconds": 30}
    job = LegacyJob.create(kube, "JAXJob", namespace, "second", workers=3, schedulingPolicy=policy)
    assert job.wait_child("PodGroup")["spec"] == policy | {"minMember": 3}
    pod = job.job_set()["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    assert pod["spec"]["schedulerName"] == "gangs"
    assert pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == "second"


def test_both_kinds_run_as_trials(kube, namespace, manage, kubelet):
    manager = manage(kinds=(*MANAGED, "experiments"))
    both = []
    for kind in KINDS:
        job = manifest(kind, namespace, container={"command": PRINT_LOSS})
        del job["metadata"]
        study = experiment(
            namespace, framework(kind), job, False, in_order(4, 2), maxTrialCount=2, parallelTrialCount=2
        )
        study["spec"]["trialTemplate"]["primaryContainerName"] = framework(kind)
        both.append(kube.create(study))
    for kind, study in zip(KINDS, both, strict=True):
        wait_end(kube, study)
        assert outcomes(manager.trials(*key_of(study))) == [("4", "Succeeded", 4), ("2", "Succeeded", 2)]
        assert len(manager.created(f"{kind.lower()}s")) == 2
        eventually(lambda kind=kind: kube.items(kind, namespace), lambda left: not left)


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_is_read_and_written_with_rights_over_its_own_kind(kube, namespace, ledger, kind):
    job = manifest(kind, namespace)
    verbs = ["get", "list", "create", "patch", "delete"]
    own, other = (
        accounts.new_user(kube, {namespace: [{"apiGroups": ["*"], "resources": plurals, "verbs": verbs}]}).token
        for plurals in ([f"{kind.lower()}s"], [*(set(MANAGED) - {f"{kind.lower()}s"}), "trainjobs"])
    )
    path = f"/api/v1/namespaces/{namespace}/jobs/train"
    for method, target, body in (
        ("POST", "/api/v1/apply", job),
        ("GET", path, None),
        ("POST", f"{path}/suspend", None),
    ):
        assert ledger.request(method, target, other, json=body).status_code in (403, 404), target
        assert ledger.request(method, target, own, json=body).status_code == 200, target
    assert kube.get(job)["spec"]["runPolicy"] == {"suspend": True}
    assert [[view["kind"] for view in ledger.jobs(token, namespace=namespace)] for token in (own, other)] == [
        [kind],
        [],
    ]
    assert ledger.request("DELETE", path, other).status_code in (403, 404)
    assert ledger.request("DELETE", path, own).status_code == 200
    assert not kube.exists(job)


def test_a_claim_is_applied_and_deleted_as_the_caller(kube, namespace, ledger):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = resource("PersistentVolumeClaim", "data", namespace, spec=spec)
    path = f"/api/v1/resources/PersistentVolumeClaim/data?namespace={namespace}"
    stranger = accounts.new_user(kube, {namespace: [accounts.WRITE_JOBS]}).token
    assert ledger.request("POST", "/api/v1/apply", stranger, json=claim).status_code == 403
    assert ledger.request("POST", "/api/v1/apply", json=claim).status_code == 200
    assert kube.get(claim)["spec"]["resources"] == spec["resources"]
    assert ledger.request("DELETE", path, stranger).status_code == 403
    assert ledger.request("DELETE", path).status_code == 200
    assert not kube.exists(claim) or kube.get(claim)["metadata"]["deletionTimestamp"]
