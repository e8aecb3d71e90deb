"""A job that is stuck says why, where and since when, and stops saying so when it is not."""

import datetime

from .accounts import unique
from .barrier import catch_up
from .kube import owned_by, resource
from .waiting import eventually
from .workload import (
    IMAGE,
    Training,
    condition,
    create_job,
    create_pod,
    end_pod,
    replicated_job,
    run_pod,
    runtime,
    set_container,
    stock_job_set,
    timestamp,
    warn,
)

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def assert_blames(job, pod, rank, node):
    assert job["stuck"]
    assert job["culprit"] == {"pod": pod["metadata"]["name"], "rank": rank, "node": node}
    assert pod["metadata"]["name"] in job["message"]


def assert_since(job, moment):
    assert datetime.datetime.fromisoformat(job["since"]) == datetime.datetime.fromisoformat(moment)


def test_a_healthy_job_from_start_to_end(ledger, kube, namespace, node):
    training = Training(kube, namespace)
    job = ledger.wait_job(*training.key, phase="Pending", reason="WaitingForJobSet")
    assert (job["uid"], job["managed"], job["stuck"]) == (training.uid, False, False)
    training.create_pods([node])
    ledger.wait_job(*training.key, phase="Pending", reason="Starting")
    for pod in training.pods:
        run_pod(kube, pod)
    ledger.wait_job(*training.key, phase="Running", stuck=False)
    training.succeed()
    ledger.wait_job(*training.key, phase="Succeeded", failure=None, gpuHoursLost=0)
    training.delete()
    ledger.wait_job(*training.key, phase="Succeeded", deleted=True)
    told = [entry["reason"] for entry in ledger.timeline(*training.key)]
    milestones = ["Created", "JobSetCreated", "Running", "Succeeded", "Deleted"]
    assert [reason for reason in told if reason in milestones] == milestones
    assert "Unobserved" not in told


def test_unschedulable(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node, ""])
    words = "0/4 nodes are available: 4 Insufficient nvidia.com/gpu."
    refused = condition("PodScheduled", "False", "Unschedulable", words, ago=90)
    kube.set_status(training.pods[1], conditions=[refused])
    job = ledger.wait_job(*training.key, phase="Pending", reason="Unschedulable")
    assert words in job["message"]
    assert_blames(job, training.pods[1], 1, None)
    assert_since(job, refused["lastTransitionTime"])


def test_image_pull_and_recovery(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node])
    run_pod(kube, training.pods[0])
    set_container(kube, training.pods[1], "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off"}})
    job = ledger.wait_job(*training.key, phase="Pending", reason="ImagePullBackOff")
    assert IMAGE in job["message"]
    assert_blames(job, training.pods[1], 1, node)
    run_pod(kube, training.pods[1])
    ledger.wait_job(*training.key, phase="Running", reason="Running", stuck=False)


def test_crash_loop_keeps_the_previous_containers_output(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace).run([node], ago=60)
    pod = training.pods[1]
    nodes.write(pod, "KeyError: 'learning_rate'")
    nodes.restart(pod)
    crash = {"exitCode": 2, "reason": "Error", "startedAt": timestamp(20), "finishedAt": timestamp(10)}
    waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}}
    set_container(kube, pod, "Running", waiting, lastState={"terminated": crash}, restartCount=3)
    job = ledger.wait_job(*training.key, reason="CrashLoopBackOff")
    assert "exit code 2" in job["message"]
    assert_blames(job, pod, 1, node)
    assert_since(job, crash["finishedAt"])
    eventually(lambda: ledger.events(stream=training.uid), lambda events: "KeyError" in str(events))


def test_a_warning_about_a_pod_that_cannot_start(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node])
    warn(kube, training.pods[1], "FailedMount", 'MountVolume.SetUp failed for volume "data"')
    job = ledger.wait_job(*training.key, phase="Pending", reason="FailedMount")
    assert_blames(job, training.pods[1], 1, node)


def test_a_harmless_warning_holds_nothing_up(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node])
    ledger.wait_job(*training.key, reason="Starting")
    warn(kube, training.pods[0], "DNSConfigForming", "Nameserver limits were exceeded")
    warn(kube, training.pods[1], "FailedToRetrieveImagePullSecret", "attempting to pull the image may not succeed")
    catch_up(ledger, kube, namespace, node)
    job = ledger.job(*training.key)
    assert (job["reason"], job["stuck"]) == ("Starting", False)


def test_a_warning_is_over_once_the_pod_has_its_sandbox(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node])
    pod, creating = training.pods[1], {"waiting": {"reason": "ContainerCreating"}}

    def set_sandbox(ready):
        sandbox = condition("PodReadyToStartContainers", str(ready), "")
        set_container(kube, pod, "Pending", creating, {"conditions": [sandbox]})

    set_sandbox(False)
    warn(kube, pod, "FailedMount", 'MountVolume.SetUp failed for volume "data"')
    ledger.wait_job(*training.key, reason="FailedMount", stuck=True)
    set_sandbox(True)
    ledger.wait_job(*training.key, reason="Starting", stuck=False)


def test_a_warning_is_over_ten_minutes_after_its_last_repeat(ledger, kube, namespace, node):
    training = Training(kube, namespace).create_pods([node])
    eventually(lambda: ledger.job(*training.key)["pods"], lambda pods: len(pods) == 2)
    warning = warn(kube, training.pods[1], "FailedMount", 'MountVolume.SetUp failed for volume "data"', ago=598)
    eventually(lambda: ledger.timeline(*training.key), lambda told: "FailedMount" in str(told))
    ledger.wait_job(*training.key, reason="Starting", stuck=False)
    kube.patch(warning, {"count": 2, "lastTimestamp": timestamp()})
    ledger.wait_job(*training.key, reason="FailedMount", stuck=True)


def test_quota_as_the_real_job_controller_reports_it(ledger, kube, namespace):
    quota = kube.create(resource("ResourceQuota", "gpus", namespace, spec={"hard": {"requests.nvidia.com/gpu": "1"}}))
    eventually(lambda: kube.get(quota)["status"].get("used"))
    training = Training(kube, namespace).create_job_set()
    create_job(kube, training.job_set, real=True)
    job = ledger.wait_job(*training.key, phase="Pending", reason="QuotaExceeded", stuck=True)
    assert "exceeded quota: gpus" in job["message"]
    kube.delete(quota)
    ledger.wait_job(*training.key, reason="Starting", stuck=False)


def test_pods_refused_by_admission(ledger, kube, namespace):
    strict = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch(resource("Namespace", namespace), {"metadata": {"labels": strict}})
    training = Training(kube, namespace).create_job_set()
    create_job(kube, training.job_set, real=True)
    job = ledger.wait_job(*training.key, phase="Pending", reason="FailedCreate", stuck=True)
    assert "violates PodSecurity" in job["message"]


def test_jobs_that_the_job_set_cannot_create(ledger, kube, namespace):
    training = Training(kube, namespace).create_job_set()
    warn(kube, training.job_set, "JobCreationFailed", 'admission webhook "policy.example.com" denied the request')
    job = ledger.wait_job(*training.key, phase="Pending", reason="FailedCreate", stuck=True)
    assert "policy.example.com" in job["message"]


def test_a_foreign_service_holds_the_name(ledger, kube, namespace, node):
    spec = {"selector": {"app": "web"}, "ports": [{"port": 80}]}
    foreign = kube.create(resource("Service", "train", namespace, spec=spec))
    training = Training(kube, namespace).create_job_set(service=False).run([node])
    job = ledger.wait_job(*training.key, reason="ServiceConflict", stuck=True)
    assert "Service train" in job["message"]
    kube.delete(foreign)
    ledger.wait_job(*training.key, reason="Running", stuck=False)


def test_waiting_for_an_initializer(ledger, kube, namespace, node):
    initializer = replicated_job("dataset-initializer", "dataset-initializer")
    name = unique("with-dataset")
    kube.create(runtime(name, [initializer, replicated_job()]))
    training = Training(kube, namespace, runtimeRef={"name": name})
    job_set = stock_job_set(training.train_job)
    job_set["spec"]["replicatedJobs"].insert(0, initializer)
    training.job_set = kube.create(job_set)
    pod = create_pod(kube, create_job(kube, training.job_set, "dataset-initializer"), 0, node)
    run_pod(kube, pod)
    job = ledger.wait_job(*training.key, phase="Pending", reason="WaitingForInitializer")
    assert job["culprit"] == {"pod": pod["metadata"]["name"], "rank": 0, "node": node}
    end_pod(kube, pod)
    training.run([node])
    ledger.wait_job(*training.key, phase="Running")


def test_queued_is_not_suspended(ledger, kube, namespace, node):
    paused = Training(kube, namespace, "paused", suspend=True)
    queued = Training(kube, namespace, "queued", suspend=True)
    kube.patch(queued.train_job, {"metadata": {"labels": {QUEUE_LABEL: "research"}}})
    owner = {"ownerReferences": owned_by(queued.train_job)}
    workload = kube.create(resource("Workload", "queued-1", namespace, metadata=owner, spec={"queueName": "research"}))
    words = "insufficient unused quota for nvidia.com/gpu in flavor a100, 2 more needed"
    kube.set_status(workload, conditions=[condition("QuotaReserved", "False", "Pending", words)])

    eventually(lambda: ledger.job(*queued.key), lambda job: words in job["message"])
    assert "research" in ledger.wait_job(*queued.key, phase="Pending", reason="Queued")["message"]
    ledger.wait_job(*paused.key, phase="Suspended", reason="Suspended", stuck=False)

    kube.set_status(workload, conditions=[condition("Admitted", "True", "Admitted")])
    queued.train_job = kube.patch(queued.train_job, {"spec": {"suspend": False}})
    queued.run([node])
    ledger.wait_job(*queued.key, phase="Running")

    evicted = condition("Evicted", "True", "Preempted", "Preempted to accommodate a higher priority Workload")
    kube.set_status(workload, conditions=[evicted])
    kube.patch(queued.train_job, {"spec": {"suspend": True}})
    queued.remove_pods()
    job = eventually(lambda: ledger.job(*queued.key), lambda job: job["attempts"][0]["outcome"] == "Preempted")
    assert (job["phase"], job["reason"]) == ("Pending", "Queued")
    assert "higher priority" in job["message"]


def test_a_node_that_is_not_ready(ledger, kube, namespace, nodes, node):
    sick = nodes.add(unique("sick"))
    training = Training(kube, namespace).run([node, sick])
    ledger.wait_job(*training.key, phase="Running")
    silent = condition("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
    kube.set_status(resource("Node", sick), conditions=[silent])
    job = ledger.wait_job(*training.key, reason="NodeNotReady")
    assert_blames(job, training.pods[1], 1, sick)
    assert_since(job, silent["lastTransitionTime"])
    kube.set_status(resource("Node", sick), conditions=[condition("Ready", "True", "KubeletReady")])
    ledger.wait_job(*training.key, reason="Running", stuck=False)


def test_stalled_until_it_reports_again(serve, kube, namespace, node):
    service = serve("--namespace", namespace, "--stall-after", "2s")
    quiet = Training(kube, namespace, "never-reports").run([node])
    training = Training(kube, namespace).run([node])
    kube.set_status(training.train_job, trainerStatus={"progressPercentage": 10, "lastUpdatedTime": timestamp()})
    service.wait_job(*training.key, phase="Running", reason="Stalled", stuck=True)
    assert service.job(*quiet.key)["reason"] == "Running"

    kube.set_status(training.train_job, trainerStatus={"progressPercentage": 20, "lastUpdatedTime": timestamp()})
    reports = eventually(
        lambda: [event for event in service.events(stream=training.uid) if "'progressPercentage': 20" in str(event)]
    )
    # As of that report: by now it may have stalled anew.
    assert service.job(*training.key, at=reports[0]["position"])["reason"] == "Running"


def test_a_missing_runtime(ledger, kube, namespace):
    training = Training(kube, namespace, runtimeRef={"name": "no-such-runtime"})
    job = ledger.wait_job(*training.key, phase="Pending", stuck=True)
    assert "no-such-runtime" in job["message"]
