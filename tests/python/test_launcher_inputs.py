"""What the launcher makes of its inputs. The service checks each manifest."""

import inspect

import pytest
from e2e.support.manifests import sh
from trainledger.pipelines import pytorch_job_launcher, step
from trainledger.pipelines.component import launch_training_job
from trainledger.pipelines.job_manifest import job_manifest

DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(launch_training_job).parameters.items()}


def inputs(**given):
    return DEFAULTS | {"name": "fit", "run_id": "run-1", "task_name": "train", "image": "unused"} | given


def replica(script, **fields):
    return {
        "template": {"spec": {"containers": [{"name": "pytorch", "image": "unused", "command": sh(script)}]}}
    } | fields


def test_the_old_parameters_keep_their_meaning(client):
    assert (DEFAULTS["kind"], DEFAULTS["job_timeout_minutes"], DEFAULTS["delete_after_done"]) == (
        "PyTorchJob",
        1440,
        True,
    )
    manifest = job_manifest(
        inputs(
            version="v1",
            worker_replicas=3,
            clean_pod_policy="All",
            active_deadline_seconds=90,
            backoff_limit=0,
            ttl_seconds_after_finished=0,
            run_policy={"suspend": True, "backoffLimit": 5.0},
            processes_per_node=2,
            resources={"gpu": 1.0},
            command=["true"],
        )
    )
    client.apply(manifest, dry_run=True)
    spec = manifest["spec"]
    assert {role: one["replicas"] for role, one in spec["pytorchReplicaSpecs"].items()} == {"Master": 1, "Worker": 2}
    assert spec["runPolicy"] == {
        "cleanPodPolicy": "All",
        "activeDeadlineSeconds": 90,
        "backoffLimit": 0,
        "ttlSecondsAfterFinished": 0,
        "suspend": True,
    }
    (container,) = spec["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": "1"} and spec["nprocPerNode"] == "2"


def test_whole_replica_specs_run(client):
    given = inputs(
        image="", master_spec=replica("echo $WORLD_SIZE", replicas=1.0), worker_spec=replica("true", replicas=2.0)
    )
    job = client.wait(client.apply(job_manifest(given))[0])
    (master,) = (pod["name"] for pod in job["pods"] if "master" in pod["name"])
    assert client.logs(job, pod=master) == "3\n"


def test_a_job_has_a_deadline_in_case_its_step_is_killed():
    assert job_manifest(inputs())["spec"]["runPolicy"]["activeDeadlineSeconds"] == 1441 * 60
    assert job_manifest(inputs(kind="TrainJob", job_timeout_minutes=700))["spec"]["activeDeadlineSeconds"] == 701 * 60


def test_the_name_follows_from_the_run_the_task_and_the_job():
    variants = [{}, {"run_id": "run-2"}, {"task_name": "other"}, {"args": ["1"]}, {"labels": {"fold": "1"}}]
    names = [job_manifest(inputs(**variant))["metadata"]["name"] for variant in variants]
    assert len(set(names)) == len(variants)
    assert job_manifest(inputs())["metadata"]["name"] == names[0]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"kind": "TFJob"}, "kind must be PyTorchJob or TrainJob"),
        ({"version": "v2"}, "version of a PyTorchJob is v1"),
        ({"worker_replicas": 0}, "at least 1"),
        ({"job_timeout_minutes": 0}, "job_timeout_minutes must be above 0"),
        ({"image": ""}, "needs an image"),
        ({"runtime": "plain"}, "runtime is for a TrainJob"),
        ({"master_spec": replica("true"), "worker_replicas": 2}, "put image, worker_replicas in them"),
        ({"kind": "TrainJob", "backoff_limit": 2}, "a TrainJob has no backoffLimit"),
        ({"run_id": "{{$.pipeline_job_uuid}}"}, "did not fill in run_id"),
    ],
)
def test_bad_inputs_are_named(given, why):
    with pytest.raises(ValueError, match=why):
        job_manifest(inputs(**given))


def test_a_step_needs_a_server_and_a_pipeline():
    with pytest.raises(ValueError, match="TRAINLEDGER_SERVER"):
        step.connect(inputs())
    with pytest.raises(RuntimeError, match=r"@dsl\.pipeline"):
        pytorch_job_launcher(name="fit")


def test_in_a_pod_the_step_takes_its_account_and_namespace(service, api, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(service.token)
    (tmp_path / "namespace").write_text(api.namespace)
    monkeypatch.setattr(step, "SERVICE_ACCOUNT", tmp_path)
    assert step.connect(inputs(server=service.url)).namespace == "default"
    monkeypatch.setattr(step, "is_loopback", lambda _: False)
    step.connect(inputs(server=service.url)).apply(job_manifest(inputs(kind="TrainJob", command=["true"])))
    assert len(api.jobs()) == 1
