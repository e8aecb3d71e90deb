"""What is particular to TFJobs, XGBoostJobs, PaddleJobs and MPIJobs. test_legacy_clients.py takes each to both ends."""

import json
import re

import pytest

from . import accounts, workload
from .kube import resource
from .kubelet import value_of
from .legacy_jobs import (
    OTHER_KINDS,
    OTHERS_MANAGED,
    SHAPES,
    V2BETA1,
    LegacyJob,
    MpiOperatorJob,
    StockJob,
    framework,
    manifest,
    replica_specs,
)
from .studies import PRINT_LOSS, experiment, in_order, key_of, outcomes, wait_end
from .test_manage_takeover import held
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def variables(pod):
    """With each $(NAME) replaced, as by the kubelet."""
    found = {}
    for item in pod["spec"]["containers"][0]["env"]:
        found[item["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found.get(name[1], name[0]), value_of(item, pod))
    return found


def host(pod):
    return "{hostname}.{subdomain}".format(**pod["spec"])


def test_pods_find_their_peers_and_the_first_replica_decides_success(kube, namespace, node, manage):
    manager = manage(kinds=OTHERS_MANAGED)
    served = manifest("TFJob", namespace, "tensorflow")
    replica_specs(served)["PS"] = replica_specs(served)["Chief"]
    tensorflow = LegacyJob(kube, kube.create(served)).run(node)
    xgboost, paddle = (
        LegacyJob.create(kube, kind, namespace, framework(kind)).run(node) for kind in ("XGBoostJob", "PaddleJob")
    )

    chief, *workers, server = (f"{host(pod)}:2222" for pod in tensorflow.pods)
    configurations = [json.loads(variables(pod)["TF_CONFIG"]) for pod in tensorflow.pods]
    assert [each["cluster"] for each in configurations] == [{"chief": [chief], "worker": workers, "ps": [server]}] * 4
    tasks = [(each["task"]["type"], each["task"]["index"]) for each in configurations]
    assert tasks == [("chief", 0), ("worker", 0), ("worker", 1), ("ps", 0)]

    def found(job, *names):
        return [tuple(variables(pod)[name] for name in names) for pod in job.pods]

    assert found(xgboost, "RANK", "WORLD_SIZE", "MASTER_ADDR") == [(rank, "3", host(xgboost.pods[0])) for rank in "012"]
    assert found(paddle, "PADDLE_NNODES", "PADDLE_MASTER") == [("3", f"{host(paddle.pods[0])}:36543")] * 3

    tensorflow.wait_counts(Chief={"active": 1}, Worker={"active": 2}, PS={"active": 1})
    for job in (tensorflow, xgboost, paddle):
        policy = job.job_set()["spec"]["successPolicy"]
        assert policy["targetReplicatedJobs"] == [SHAPES[job.kind].leader.lower()]
        workload.end_pod(kube, job.pods[0])
        workload.end_job_set(kube, job.job_set(), succeeded=True)
        assert job.wait_state("Succeeded")["reason"] == f"{job.kind}Succeeded"
    manager.verify()


def test_an_mpi_job_of_either_version_gets_its_hosts_and_keys(kube, namespace, node, manage):
    manager = manage(kinds=("mpijobs",))
    given = [manifest("MPIJob", namespace, "old"), manifest("MPIJob", namespace, "new") | V2BETA1]
    for job in given:
        job["spec"]["slotsPerWorker"] = 4
    old, new = (LegacyJob(kube, kube.create(job)).run(node) for job in given)
    for job in (old, new):
        launcher, *workers = job.pods
        files = kube.get(job.child("ConfigMap", "-mpi-hostfile"))["data"]
        assert files["hostfile"].splitlines() == [f"{host(pod)} slots=4" for pod in workers]
        assert all(host(pod) in files["discover_hosts.sh"] for pod in workers)
        assert variables(launcher)["OMPI_MCA_orte_default_hostfile"] == "/etc/mpi/hostfile"
        secret = kube.get(job.child("Secret", "-mpi-ssh-auth"))
        assert secret["metadata"]["ownerReferences"][0]["uid"] == job.train_job["metadata"]["uid"]
        for pod in job.pods:
            mounted = [volume["secret"]["secretName"] for volume in pod["spec"]["volumes"] if "secret" in volume]
            assert mounted == [secret["metadata"]["name"]]
        job.wait_state("Running")

    workload.end_pod(kube, old.pods[0], 3)
    workload.end_job_set(kube, old.job_set(), succeeded=False)
    old.wait_state("Failed")
    failure = eventually(lambda: manager.job(*old.key)["failure"], lambda failure: failure and failure["exitCode"])
    assert (failure["pod"], failure["exitCode"]) == (old.pods[0]["metadata"]["name"], 3)
    assert new.job_set()["spec"]["successPolicy"]["targetReplicatedJobs"] == ["launcher"]
    workload.end_pod(kube, new.pods[0])
    workload.end_job_set(kube, new.job_set(), succeeded=True)
    new.wait_state("Succeeded")
    manager.verify()


def fail_and_check(kube, nodes, service, job):
    """Of a stock operator's job, which runs."""
    view = eventually(lambda: service.wait_job(*job.key, phase="Running"), lambda view: len(view["pods"]) == 3)
    assert (view["kind"], view["managed"]) == (job.kind, False)
    names = [pod["metadata"]["name"] for pod in job.pods]
    assert [(pod["name"], pod["rank"]) for pod in view["pods"]] == list(zip(names, range(3), strict=True))
    nodes.write(job.pods[0], "step=1 loss=0.5")
    eventually(lambda: service.job(*job.key)["progress"], lambda progress: progress and progress["metrics"])

    workload.end_pod(kube, job.pods[0], 3)
    job.conclude("Failed", "It has failed.")
    failure = eventually(
        lambda: service.wait_job(*job.key, phase="Failed")["failure"], lambda failure: failure["exitCode"]
    )
    assert (failure["pod"], failure["rank"], failure["exitCode"]) == (names[0], 0, 3)


def test_an_observer_records_the_training_operators_jobs(kube, namespace, nodes, node, serve):
    jobs = [StockJob(kube, manifest(kind, namespace, framework(kind)), node) for kind in OTHER_KINDS]
    service = serve("--namespace", namespace)
    for job in jobs:
        fail_and_check(kube, nodes, service, job)
    service.verify()


@pytest.mark.parametrize("only_v2beta1", [True, False], ids=["its CRD", "our CRD"])
def test_an_observer_records_mpi_operators_jobs(
    kube, namespace, nodes, node, observer, gateway, serve, tmp_path, only_v2beta1
):
    gateway.refuse = lambda request: (404, {}) if only_v2beta1 and "/kubeflow.org/v1/" in request.path else None
    earlier = MpiOperatorJob(kube, manifest("MPIJob", namespace, "earlier") | V2BETA1, node)
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    fail_and_check(kube, nodes, service, earlier)

    later = MpiOperatorJob(kube, manifest("MPIJob", namespace, "later") | V2BETA1, node)
    workload.end_pod(kube, later.pods[0])
    later.conclude("Succeeded", "It has completed.")
    eventually(lambda: service.wait_job(*later.key, phase="Succeeded")["pods"], lambda pods: len(pods) == 3)
    assert sorted(view["name"] for view in service.jobs(namespace=namespace)) == ["earlier", "later"]
    service.verify()


def test_only_mpi_jobs_wait_for_mpi_operators_lease(kube, namespace, manage, temporary):
    lease = temporary(resource("Lease", "mpi-operator", accounts.new_namespace(kube), spec=held(86_400)))
    job = LegacyJob(kube, kube.create(manifest("MPIJob", namespace) | V2BETA1))
    manager = manage(kinds=("tfjobs", "mpijobs"))
    eventually(manager.wait_ready, lambda notes: "only observing MPIJobs" in notes)
    LegacyJob.create(kube, "TFJob", namespace, "other").wait_state("Created")
    assert [write for write in manager.writes() if write[2].startswith(job.name)] == []

    kube.delete(lease)
    job.job_set()
    job.wait_state("Created")


def test_each_kind_runs_as_a_trial(kube, namespace, nodes, node, manage):
    manager = manage(kinds=(*OTHERS_MANAGED, "experiments"), hooks=True)
    templates = [manifest(kind, namespace, container={"command": PRINT_LOSS}) for kind in OTHER_KINDS]
    studies = []
    for number, job in enumerate([*templates, templates[-1] | V2BETA1]):
        del job["metadata"]
        study = experiment(namespace, f"study-{number}", job, False, in_order(4))
        study["spec"]["trialTemplate"]["primaryContainerName"] = framework(job["kind"])
        studies.append(kube.create(study))

    for study in studies:
        kind = study["spec"]["trialTemplate"]["trialSpec"]["kind"]
        (trial,) = eventually(lambda study=study: manager.trials(*key_of(study)))
        job = LegacyJob(kube, resource(kind, trial["name"], namespace)).run(node)
        main = job.pods[0]["spec"]["containers"][0]
        assert "echo loss=4" in " ".join(main["command"] + main.get("args", []))
        nodes.write(job.pods[0], "loss=4")
        job.finish()
    for study in studies:
        wait_end(kube, study)
        assert outcomes(manager.trials(*key_of(study))) == [("4", "Succeeded", 4)]
    eventually(lambda: not any(kube.items(kind, namespace) for kind in OTHER_KINDS))
