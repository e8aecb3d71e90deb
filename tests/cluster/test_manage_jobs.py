"""A managed job's objects, status and Events."""

import base64
import datetime
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from . import accounts, workload
from .kube import owned_by, resource
from .manage_jobs import VOLCANO, Job, add_runtime, let_it_act, pod_patch, pod_spec, refusal, try_create, try_patch
from .service import run_cli
from .waiting import SLOWNESS, eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.datetime.fromisoformat(later) - datetime.datetime.fromisoformat(earlier)).total_seconds()


def is_owned(obj, job) -> bool:
    return obj["metadata"]["ownerReferences"] == [owned_by(job.train_job)[0] | {"blockOwnerDeletion": True}]


def test_status_follows_the_job_set_to_its_end(kube, namespace, node, manage):
    manager = manage()
    good, bad = (Job.create(kube, namespace, name).run(node) for name in ("good", "bad"))
    assert is_owned(good.job_set(), good)
    good.wait_running()
    assert good.status()["jobsStatus"] == good.job_set()["status"]["replicatedJobsStatus"]
    manager.wait_job(*good.key, phase="Running", managed=True)

    completed, failed = good.finish(), bad.finish(succeeded=False)
    assert good.wait_condition("Complete", completed["reason"])["message"] == completed["message"]
    assert bad.wait_condition("Failed", failed["reason"])["message"] == failed["message"]
    assert good.status()["jobsStatus"][0]["succeeded"] == 1
    assert bad.wait_event(failed["reason"])["type"] == "Warning"
    assert manager.created("jobsets") == ["bad", "good"]


def test_other_namespaces_and_multikueue_jobs_are_left_alone(kube, namespace, manage):
    manager = manage()
    elsewhere = Job.create(kube, accounts.new_namespace(kube), "elsewhere")
    remote = Job.create(kube, namespace, "remote", managedBy="kueue.x-k8s.io/multikueue", suspend=True)
    let_it_act(kube, namespace)
    assert {name for _, _, name, _ in manager.writes("jobsets", "trainjobs/status")} == {"later"}
    assert remote.status() == elsewhere.status() == {}
    kube.delete(elsewhere.train_job)


def test_one_update_patches_and_resumes_as_kueue_does(kube, namespace, node, manage):
    manager = manage(hooks=True)
    job = Job.create(kube, namespace, suspend=True)
    first = job.job_set(suspended=True)
    assert job.wait_condition("Suspended", "Suspended")["message"] == "TrainJob is suspended"
    assert job.wait_event("Suspended")["type"] == "Normal"

    spot = {"nodeSelector": {"pool": "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    job.change(suspend=False, runtimePatches=[pod_patch(**spot)])
    assert pod_spec(job.job_set()) == pod_spec(first) | spot
    job.wait_condition("Suspended", "Resumed", "False")
    job.run(node).wait_running()
    manager.wait_job(*job.key, phase="Running")
    reserved = [pod_patch(nodeSelector={"pool": "reserved"})]
    assert "spec.runtimePatches" in refusal(try_patch(kube, job.train_job, runtimePatches=reserved))

    # Evicted, and admitted again to another flavour.
    job.change(suspend=True)
    job.stop_pods()
    eventually(job.status, lambda status: status["jobsStatus"][0]["suspended"] == 1)
    job.change(runtimePatches=None)
    job.change(suspend=False, runtimePatches=reserved)
    assert pod_spec(job.job_set()) == pod_spec(first) | {"nodeSelector": {"pool": "reserved"}}
    assert manager.created("jobsets") == ["train"]


def test_a_job_runs_as_first_rendered_whatever_becomes_of_its_runtime(kube, namespace, node, manage):
    manager = manage()
    job = Job.create(kube, namespace, suspend=True, runtimeRef=add_runtime(kube, namespace, "mine"))
    first = job.job_set(suspended=True)
    runtime, edited = resource("TrainingRuntime", "mine", namespace), workload.replicated_job()
    edited["template"]["spec"]["template"]["spec"] |= {"nodeSelector": {"pool": "edited"}}
    kube.patch(runtime, {"spec": {"template": {"spec": {"replicatedJobs": [edited]}}}})
    assert "edited" not in job.wait_child("ConfigMap", "-runtime-snapshot")["data"]["runtime"]
    kube.delete(runtime)
    job.change(suspend=False)
    assert job.job_set()["spec"] == first["spec"] | {"suspend": False}
    job.run(node)
    manager.wait_job(*job.key, phase="Running")


def test_a_quota_holds_the_job_up_until_there_is_room(kube, namespace, node, manage):
    manager = manage()
    none = {"count/jobsets.jobset.x-k8s.io": "0"}
    quota = kube.create(resource("ResourceQuota", "no-room", namespace, spec={"hard": none}))
    kube.set_status(quota, hard=none, used=none)
    probe = resource("JobSet", "probe", namespace, spec={"replicatedJobs": []})
    eventually(lambda: refusal(try_create(kube, probe)), lambda message: "exceeded quota" in message)

    job = Job.create(kube, namespace)
    assert "no-room" in job.wait_condition("Stuck", "QuotaExceeded")["message"]
    assert "no-room" in manager.wait_job(*job.key, phase="Pending", reason="QuotaExceeded", stuck=True)["message"]
    assert job.wait_event("QuotaExceeded")["type"] == "Warning"
    kube.delete(quota)
    job.run(node).wait_running()


def test_a_job_set_that_is_invalid_fails_the_job(kube, namespace, manage):
    manager = manage()
    template = {"metadata": {"labels": {"team": "not a label"}}}
    patch = {"manager": "example.com/labels", "trainingRuntimeSpec": {"template": template}}
    job = Job.create(kube, namespace, runtimePatches=[patch])
    assert "not a label" in job.wait_condition("Failed", "FailedCreate")["message"]
    assert "not a label" in manager.wait_job(*job.key, phase="Failed", reason="FailedCreate")["message"]
    let_it_act(kube, namespace)
    assert [code for _, _, name, code in manager.writes("jobsets") if name == "train"] == [422]


def test_a_policy_holds_the_job_up_until_it_is_lifted(kube, namespace, manage, temporary):
    manager = manage()
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["jobset.x-k8s.io"], "apiVersions": ["*"], "resources": ["jobsets"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        },
        "validations": [{"expression": "object.metadata.name != 'train'", "message": "not today", "reason": "Invalid"}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    policies = f"/apis/{version}/validatingadmissionpolicies"
    kube.call("POST", policies, resource("ValidatingAdmissionPolicy", namespace, apiVersion=version, spec=policy))
    bound = temporary(resource("ValidatingAdmissionPolicyBinding", namespace, apiVersion=version, spec=binding))
    probe = resource("JobSet", "train", namespace, spec={"replicatedJobs": []})
    eventually(lambda: refusal(try_create(kube, probe)), lambda message: "not today" in message)

    job = Job.create(kube, namespace)
    assert "not today" in job.wait_condition("Stuck", "FailedCreate")["message"]
    assert "not today" in manager.wait_job(*job.key, phase="Pending", reason="FailedCreate")["message"]
    kube.delete(bound)
    job.job_set()
    eventually(job.conditions, lambda found: not found)


def test_an_image_that_cannot_be_pulled_shows_until_it_can(kube, namespace, node, manage):
    manager = manage()
    job = Job.create(kube, namespace).create_pods(node)
    job.fail_to_pull()
    reason = manager.wait_job(*job.key, stuck=True)["reason"]
    message = job.wait_condition("Stuck", reason)["message"]
    assert workload.IMAGE in message
    assert job.pods[0]["metadata"]["name"] in message
    assert job.wait_event(reason)["type"] == "Warning"
    for pod in job.pods:
        workload.run_pod(kube, pod)
    eventually(job.conditions, lambda found: not found)


def test_the_startup_deadline_fails_only_a_job_that_never_started(kube, namespace, node, manage):
    manage("--startup-deadline", f"{10 * SLOWNESS}s")
    running = Job.create(kube, namespace, "running").run(node)
    queued = Job.create(kube, namespace, "queued", suspend=True)
    stuck = Job.create(kube, namespace, "stuck").create_pods(node)
    stuck.fail_to_pull()
    assert workload.IMAGE in stuck.wait_condition("Failed", "StartupDeadlineExceeded")["message"]
    eventually(lambda: not kube.exists(stuck.child("JobSet")))
    assert running.conditions() == {}
    assert queued.conditions() == {"Suspended": ("True", "Suspended")}


def test_deadlines_survive_a_kill_and_leave_out_suspension(kube, namespace, node, manage):
    manager = manage()
    waiting = Job.create(kube, namespace, "waiting", activeDeadlineSeconds=4, suspend=True)
    job = Job.create(kube, namespace, activeDeadlineSeconds=8).run(node)
    manager.kill()
    time.sleep(3)
    manager.start()
    failed = job.wait_condition("Failed", "DeadlineExceeded")
    assert seconds_between(job.train_job["metadata"]["creationTimestamp"], failed["lastTransitionTime"]) == 8
    eventually(lambda: not kube.exists(job.child("JobSet")))
    assert job.wait_event("DeadlineExceeded")["type"] == "Warning"

    assert waiting.conditions() == {"Suspended": ("True", "Suspended")}
    resumed_at = workload.timestamp()
    waiting.change(suspend=False)
    failed = waiting.wait_condition("Failed", "DeadlineExceeded")
    assert seconds_between(resumed_at, failed["lastTransitionTime"]) >= 4
    assert manager.created("jobsets") == ["train", "waiting"]


def test_a_service_is_made_only_where_pods_lack_one(kube, namespace, node, manage):
    manager = manage()
    Job.create(kube, namespace, "no-pods").job_set()
    Job.create(kube, namespace, "served").run(node)
    nameless = add_runtime(kube, namespace, "nameless", network={"enableDNSHostnames": False})
    Job.create(kube, namespace, "nameless", runtimeRef=nameless).run(node, service=False)
    job = Job.create(kube, namespace).run(node, service=False)
    service = job.wait_child("Service")
    assert service["spec"].items() >= workload.headless_service(job.job_set())["spec"].items()
    job.wait_running()
    assert manager.writes("services") == [("create", "services", "train", 201)]
    kube.delete(job.train_job)
    eventually(lambda: not kube.exists(service), timeout=90)


def test_finished_jobs_are_cleaned_up_and_their_history_stays(kube, namespace, node, manage):
    manager = manage("--ttl-after-finished", "5s", ttlAfterFinished="5s")
    running, job = (Job.create(kube, namespace, name).run(node) for name in ("running", "train"))
    manager.wait_job(*job.key, phase="Running")
    finished = job.finish()
    job.wait_condition("Complete", "AllJobsCompleted")
    manager.stop()
    manager.start()
    eventually(lambda: not kube.exists(job.train_job))
    assert seconds_between(finished["lastTransitionTime"], workload.timestamp()) >= 5
    assert len(manager.wait_job(*job.key, phase="Succeeded", deleted=True)["pods"]) == 2
    eventually(lambda: not kube.exists(job.child("JobSet")), timeout=90)
    assert kube.exists(running.train_job)


def test_jobs_held_by_finalizers_keep_no_other_from_being_cleaned_up(kube, namespace, manage):
    def finished(name, **metadata):
        job = workload.train_job(namespace, name)
        job["metadata"] |= metadata
        done = workload.condition("Complete", "True", "AllJobsCompleted", ago=60)
        return kube.set_status(kube.create(job), conditions=[done])

    # As many as one round deletes, with a free one on either side in age and in name.
    free = [finished("first")]
    held = [finished(f"held-{index}", finalizers=["example.com/hold"]) for index in range(200)]
    free.append(finished("last"))
    try:
        manager = manage("--ttl-after-finished", "1s", "--kube-qps", "500", ttlAfterFinished="1s")
        eventually(lambda: [job["metadata"]["name"] for job in free if kube.exists(job)], lambda left: not left)
        eventually(manager.deleted, lambda deleted: len(deleted) >= 202)
        assert len(manager.deleted()) == len(set(manager.deleted())) == 202
    finally:
        for job in held:
            kube.patch(job, {"metadata": {"finalizers": None}})


@pytest.mark.parametrize("gang", ["coscheduling", "volcano"])
def test_a_pod_group_asks_for_the_merged_resources(kube, namespace, manage, gang):
    version = VOLCANO if gang == "volcano" else "scheduling.x-k8s.io/v1alpha1"
    manage()
    node = workload.replicated_job()
    node["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    runtime = add_runtime(kube, namespace, "gang", gang=gang, replicatedJobs=[node])
    job = Job.create(kube, namespace, runtimeRef=runtime, trainer={"resourcesPerNode": {"requests": {"cpu": "4"}}})
    job_set = job.job_set()
    group = kube.get(job.child("PodGroup", apiVersion=version))
    assert (group["spec"]["minMember"], group["spec"]["minResources"]) == (2, {"cpu": "8"})
    assert is_owned(group, job)
    marks = job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"]
    if gang == "volcano":
        assert marks["annotations"]["scheduling.k8s.io/group-name"] == "train"
    else:
        assert marks["labels"]["scheduling.x-k8s.io/pod-group"] == "train"


def test_a_suspended_jobs_pod_group_follows_its_queue(kube, namespace, manage):
    manage()
    job = Job.create(kube, namespace, suspend=True, runtimeRef=add_runtime(kube, namespace, "gang", gang="volcano"))
    job.job_set(suspended=True)
    template = {"metadata": {"annotations": {"scheduling.volcano.sh/queue-name": "research"}}}
    job.change(runtimePatches=[{"manager": "example.com/queue", "trainingRuntimeSpec": {"template": template}}])
    group = job.child("PodGroup", apiVersion=VOLCANO)
    eventually(lambda: kube.get(group)["spec"], lambda spec: spec.get("queue") == "research")


def test_the_mpi_key_pair_is_made_once_and_kept_only_in_its_secret(kube, namespace, manage):
    manager = manage()
    runtime = add_runtime(kube, namespace, "mpi", {"mpi": {}})
    job, other = (Job.create(kube, namespace, name, runtimeRef=runtime, suspend=True) for name in ("train", "other"))
    job.job_set(suspended=True)
    secret = kube.get(job.child("Secret", "-mpi-ssh-auth"))
    assert (secret["type"], secret["immutable"], is_owned(secret, job)) == ("kubernetes.io/ssh-auth", True, True)
    pem, public = (base64.b64decode(secret["data"][f"ssh-{half}key"]) for half in ("private", "public"))
    key = serialization.load_pem_private_key(pem, None)
    assert isinstance(key.curve, ec.SECP521R1)
    assert serialization.load_ssh_public_key(public) == key.public_key()
    assert other.wait_child("Secret", "-mpi-ssh-auth")["data"] != secret["data"]
    hosts = kube.get(job.child("ConfigMap", "-mpi-hostfile"))["data"]["hostfile"]
    assert hosts == "train-node-0-0.train slots=1\ntrain-node-0-1.train slots=1\n"

    manager.kill()
    manager.start()
    job.change(suspend=False)
    job.job_set()
    assert kube.get(secret) == secret
    assert manager.created("secrets") == ["other-mpi-ssh-auth", "train-mpi-ssh-auth"]

    texts = [manager.get("/api/v1/events", limit=1000).text, str(manager.job(*job.key, "/desired"))]
    manager.stop()
    exported = run_cli(manager.directory, "export", "--store", manager.store).stdout
    assert "train-mpi-ssh-auth" in exported
    texts += [exported, *(file.read_text("latin-1") for file in manager.directory.rglob("*") if file.is_file())]
    for private in (pem.decode().splitlines()[2], secret["data"]["ssh-privatekey"][100:160]):
        assert not any(private in text for text in texts)


def test_an_mpi_job_that_is_applied_again_waits_for_the_old_secret_to_go(kube, namespace, manage):
    manager = manage()
    runtime = add_runtime(kube, namespace, "mpi", {"mpi": {}})
    earlier = Job.create(kube, namespace, runtimeRef=runtime)
    earlier.job_set()
    # As when the garbage collector comes to it last.
    old = kube.patch(earlier.child("Secret", "-mpi-ssh-auth"), {"metadata": {"finalizers": ["example.com/hold"]}})
    for obj in (earlier.train_job, earlier.child("JobSet"), earlier.child("ConfigMap", "-mpi-hostfile")):
        kube.delete(obj)

    job = Job.create(kube, namespace, runtimeRef=runtime)
    try:
        uid = job.train_job["metadata"]["uid"]
        view = eventually(
            lambda: manager.job(*job.key), lambda view: view["uid"] == uid and view["reason"] != "WaitingForJobSet"
        )
        assert (view["reason"], kube.exists(job.child("JobSet"))) == ("FailedCreate", False)
        assert "train-mpi-ssh-auth" in view["message"]
    finally:
        kube.patch(old, {"metadata": {"finalizers": None}})
        kube.delete(old)
    job.job_set()
    assert is_owned(kube.get(old), job)
    assert kube.get(old)["data"] != old["data"]


def test_an_mpi_secret_that_a_pod_cannot_find_is_made_again(kube, namespace, node, manage):
    manager = manage()
    job = Job.create(kube, namespace, runtimeRef=add_runtime(kube, namespace, "mpi", {"mpi": {}})).create_pods(node)
    eventually(lambda: manager.job(*job.key)["pods"], lambda pods: len(pods) == 2)
    kube.delete(job.child("Secret", "-mpi-ssh-auth"))
    words = 'MountVolume.SetUp failed for volume "mpi-ssh-auth" : secret "train-mpi-ssh-auth" not found'
    workload.warn(kube, job.pods[0], "FailedMount", words)
    assert is_owned(eventually(lambda: kube.get(job.child("Secret", "-mpi-ssh-auth"))), job)
    assert manager.created("jobsets") == ["train"]
