"""A running job's number of nodes changes."""

import pytest

from . import workload
from .kube import path_of, resource
from .kubelet import value_of
from .legacy_jobs import LegacyJob, elastic, manifest
from .manage_jobs import Job, add_runtime, refusal, try_patch
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


@pytest.fixture(autouse=True)
def only_under_our_crds(crd_source):
    if crd_source != "own":
        pytest.skip("Kubeflow's CRDs fix a TrainJob's size, and do not bound a PyTorchJob's")


def keep_stopping(kube, pod, stopping=True):
    kube.patch(pod, {"metadata": {"finalizers": ["example.com/stopping"] if stopping else None}})


@pytest.mark.parametrize("kind", ["TrainJob", "PyTorchJob"])
def test_a_job_grows_and_shrinks_without_spending_a_restart(kube, namespace, node, manage, kind):
    manager = manage(kinds=(f"{kind.lower()}s",), hooks=True)
    if kind == "TrainJob":
        job = Job.create(kube, namespace, runtimeRef=add_runtime(kube, namespace, "torch", {"torch": {}}))
    else:
        job = LegacyJob(kube, kube.create(elastic(namespace, backoffLimit=0)))
    job.run(node)

    def resize(nodes, ask):
        manager.wait_job(*job.key, phase="Running")
        job_set, old_pods = job.job_set(), job.pods
        keep_stopping(kube, old_pods[0])
        ask(nodes)
        eventually(lambda: kube.get(old_pods[0])["metadata"].get("deletionTimestamp"))
        eventually(lambda: not any(map(kube.exists, [*old_pods[1:], job.child("Service")])))
        assert [item["metadata"]["uid"] for item in kube.items("JobSet", namespace)] in (
            [],
            [job_set["metadata"]["uid"]],
        )
        workload.end_pod(kube, old_pods[0], 143)
        keep_stopping(kube, old_pods[0], False)
        eventually(job.job_set, lambda now: now["metadata"]["uid"] != job_set["metadata"]["uid"])
        eventually(lambda: not kube.items("Job", namespace))
        assert len(job.run(node).pods) == nodes
        env = {item["name"]: value_of(item, job.pods[0]) for item in job.pods[0]["spec"]["containers"][0]["env"]}
        assert env["PET_NNODES"] == (str(nodes) if kind == "TrainJob" else "2:3")
        assert kube.call("GET", path_of(job.train_job) + "/scale")["spec"] == {"replicas": nodes}

    def through_the_subresource(nodes):
        assert kube.try_scale(job.train_job, nodes).ok

    def with_the_command(nodes):
        done = manager.cli("scale", "-n", namespace, job.name, "--nodes", nodes)
        assert done.returncode == 0, done.stderr

    resize(3, through_the_subresource)
    resize(2, with_the_command)
    manager.wait_job(*job.key, phase="Running")
    job.finish()
    view = manager.wait_job(*job.key, phase="Succeeded")
    assert (len(view["attempts"]), view["restarts"], view["failure"]) == (3, 0, None)
    assert manager.created("jobsets") == [job.name] * 3
    manager.verify()


def test_of_a_train_jobs_trainer_only_the_size_may_change(kube, namespace):
    def env(field):
        return [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": field}}}]

    job = kube.create(workload.train_job(namespace, "train", trainer={"env": env("metadata.name")}))
    assert try_patch(kube, job, trainer={"numNodes": 3}).ok
    for nodes in (0, None):
        assert "1 or more" in refusal(try_patch(kube, job, trainer={"numNodes": nodes}))
    changes = {"image": "a", "workingDir": "a", "command": ["a"], "args": ["a"], "env": env("metadata.uid")}
    for trainer in (None, *({"numNodes": 3, field: value} for field, value in changes.items())):
        assert "immutable" in refusal(try_patch(kube, job, trainer=trainer))

    bare = kube.create(resource("TrainJob", "bare", namespace, spec={"runtimeRef": job["spec"]["runtimeRef"]}))
    assert kube.try_scale(bare, 3).ok
    assert kube.get(bare)["spec"]["trainer"] == {"numNodes": 3}


def test_a_pytorch_job_is_scaled_only_within_its_elastic_policy(kube, namespace, node, manage):
    manage(kinds=("pytorchjobs",), hooks=True)
    fixed = kube.create(manifest("PyTorchJob", namespace, "fixed"))
    job = LegacyJob(kube, kube.create(elastic(namespace))).run(node)
    for target, workers in ((fixed, 3), (job.train_job, 1), (job.train_job, 4)):
        assert "elasticPolicy" in refusal(kube.try_scale(target, workers))
    assert try_patch(kube, job.train_job, pytorchReplicaSpecs={"Worker": {"replicas": 3}}).ok
    assert "cannot be changed" in refusal(try_patch(kube, job.train_job, elasticPolicy={"maxReplicas": 4}))

    # What an autoscaler reads.
    job.wait_counts(Worker={"active": 2})
    status = kube.call("GET", path_of(job.train_job) + "/scale")["status"]
    assert len(kube.items("Pod", namespace, labelSelector=status["selector"])) == status["replicas"] == 2
