"""What the API server accepts of the jobs of kubeflow.org."""

import re

from .kube import path_of
from .legacy_jobs import EVERY_KIND, KINDS, MANAGED, V2BETA1, LegacyJob, framework, manifest, replica_specs
from .manage_jobs import refusal, try_create, try_patch

pytest_plugins = [f"{__package__}.manage_fixtures"]

ELASTIC = ("PyTorchJob", "PaddleJob")


def test_the_hook_refuses_invalid_jobs_and_warns_of_others(kube, namespace, manage):
    manage(kinds=MANAGED, hooks=True)
    for kind in KINDS:
        assert try_create(kube, manifest(kind, namespace)).ok
        for options, words in (
            ({"restart": "Always"}, "Worker.restartPolicy: Always is not supported"),
            ({"container": {"name": "main"}}, f'needs a container named "{framework(kind)}"'),
            ({"cleanPodPolicy": "all"}, "spec.runPolicy.cleanPodPolicy"),
            ({"name": "a" * 47}, "at most 46"),
        ):
            assert words in refusal(try_create(kube, manifest(kind, namespace, **options)))
        warned = try_create(kube, manifest(kind, namespace, schedulingPolicy={"queue": "research"}))
        assert warned.ok
        assert "--gang-scheduler" in warned.headers["Warning"]


def test_only_the_run_policy_and_a_suspended_jobs_placement_may_change(kube, namespace, node, manage):
    manage(kinds=MANAGED, hooks=True)
    job = LegacyJob.create(kube, "PyTorchJob", namespace).run(node)
    job.wait_state("Running")
    placed = {"pytorchReplicaSpecs": {"Worker": {"template": {"spec": {"nodeSelector": {"pool": "fast"}}}}}}
    assert try_patch(kube, job.train_job, runPolicy={"backoffLimit": 1, "ttlSecondsAfterFinished": 60}).ok
    assert try_patch(kube, job.train_job, runPolicy={"suspend": True}, **placed).ok
    for change, words in (
        (placed, "only while the job is suspended"),
        ({"pytorchReplicaSpecs": {"Worker": {"replicas": 3}}}, "Worker.replicas: .*cannot be changed"),
        ({"nprocPerNode": "2"}, "nprocPerNode: cannot be changed"),
        ({"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}}, "managedBy: cannot be changed"),
        ({"runPolicy": {"schedulingPolicy": {"queue": "other"}}}, "cannot be changed"),
        ({"runPolicy": {"cleanPodPolicy": "all"}}, "spec.runPolicy.cleanPodPolicy"),
        ({"runPolicy": {"backoffLimit": -1}}, "spec.runPolicy.backoffLimit"),
    ):
        assert re.search(words, refusal(try_patch(kube, job.train_job, **change)))


def test_a_job_may_be_written_back_in_a_go_clients_spelling(kube, namespace, manage):
    manage(kinds=MANAGED, hooks=True)

    def job(cpu, memory, suspend, **container):
        container["resources"] = {"limits": {"cpu": cpu, "memory": memory}}
        return manifest("JAXJob", namespace, container=container, suspend=suspend)

    stored = kube.create(job(0.5, "1024Mi", True, env=[{"name": "A", "value": ""}], tty=False))
    assert try_patch(kube, stored, **job("500m", "1Gi", False, env=[{"name": "A"}])["spec"]).ok
    changed = job("600m", "1Gi", False, env=[{"name": "A"}])
    assert "limits.cpu: cannot be changed" in refusal(try_patch(kube, stored, **changed["spec"]))


def test_without_the_hook_an_invalid_job_fails_with_the_same_message(kube, namespace, manage):
    manager = manage(kinds=MANAGED)
    invalid = manifest("PyTorchJob", namespace)
    replica_specs(invalid)["Master"]["replicas"] = 2
    job = LegacyJob(kube, kube.create(invalid))
    assert "Master.replicas: must be given, and be 1" in job.wait_state("Failed")["message"]
    assert (manager.job(*job.key)["reason"], manager.created("jobsets")) == ("Invalid", [])


def test_our_crds_default_the_run_policy_and_the_elastic_kinds_have_a_scale(kube, namespace, crd_source):
    own = crd_source == "own"
    for kind in EVERY_KIND if own else KINDS:
        given = manifest(kind, namespace)
        job = kube.create(given)
        assert job["spec"] == given["spec"] | ({"runPolicy": {}} if own else {})
        assert kube.request("GET", path_of(job) + "/scale").status_code == (404 if own and kind not in ELASTIC else 200)


def test_either_version_of_an_mpi_job_keeps_its_fields_and_the_hook_checks_both(kube, namespace, manage):
    manage(kinds=("mpijobs",), hooks=True)
    old, new = manifest("MPIJob", namespace, "old"), manifest("MPIJob", namespace, "new") | V2BETA1
    old["spec"] |= {"mainContainer": "mpi", "cleanPodPolicy": "Running"}
    new["spec"] |= {"sshAuthMountPath": "/home/user/.ssh", "runLauncherAsWorker": True}
    for job, defaults in ((old, {}), (new, {"mpiImplementation": "OpenMPI"})):
        kube.create(job)
        for version in (old["apiVersion"], new["apiVersion"]):
            seen = job | {"apiVersion": version}
            assert kube.get(seen)["spec"] == job["spec"] | {"runPolicy": {}} | defaults
            # Kueue writes every MPIJob as v2beta1.
            assert try_patch(kube, seen, runPolicy={"suspend": True}).ok
            assert "slotsPerWorker: cannot be changed" in refusal(try_patch(kube, seen, slotsPerWorker=4))
        invalid = manifest("MPIJob", namespace, cleanPodPolicy="all") | {"apiVersion": job["apiVersion"]}
        assert "spec.runPolicy.cleanPodPolicy" in refusal(try_create(kube, invalid))
