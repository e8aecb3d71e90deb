"""A job that died says which rank went first, of what, whose fault it was, and what it printed last."""

import re

import pytest

from .accounts import unique
from .kube import resource
from .waiting import eventually
from .workload import Training, condition, end_pod

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
PEER_LOST = "torch.distributed.DistBackendError: ncclRemoteError: remote process exited"


def failure_with_output(service, training, words):
    """The output is fetched after the failure is seen, and may change the verdict."""
    job = eventually(
        lambda: service.job(*training.key), lambda job: words in ((job["failure"] or {}).get("lastOutput") or "")
    )
    return job["failure"]


def disruption(reason):
    return {"conditions": [condition("DisruptionTarget", "True", reason, "the pod had to go")]}


@pytest.mark.parametrize(
    ("code", "container_reason", "status", "output", "reason", "failure_class"),
    [
        pytest.param(137, "OOMKilled", {}, "loading", "OOMKilled", "code", id="oom"),
        pytest.param(3, "", {}, "ValueError: bad shape", "Error", "code", id="exit-code"),
        pytest.param(139, "", {}, "loading", "Error", "unknown", id="signal"),
        pytest.param(1, "", {}, ECC, "Error", "infrastructure", id="ecc"),
        pytest.param(1, "", {}, "ncclSystemError: System call failed", "Error", "infrastructure", id="nccl"),
        pytest.param(134, "", {}, "torch.OutOfMemoryError: CUDA out of memory.", "Error", "code", id="cuda-oom"),
        pytest.param(143, "", disruption("PreemptionByScheduler"), "bye", "Preempted", "preemption", id="preempted"),
        pytest.param(143, "", disruption("EvictionByEvictionAPI"), "bye", "Evicted", "preemption", id="drained"),
        pytest.param(137, "", disruption("TerminationByKubelet"), "bye", "Evicted", "infrastructure", id="pressure"),
    ],
)
def test_cause_and_class(
    ledger, kube, namespace, nodes, node, code, container_reason, status, output, reason, failure_class
):
    training = Training(kube, namespace).run([node], ago=60)
    nodes.write(training.pods[1], "starting", output)
    training.fail(1, code, container_reason, **status)
    failure = failure_with_output(ledger, training, output)
    assert (failure["reason"], failure["class"], failure["exitCode"]) == (reason, failure_class, code)
    assert (failure["pod"], failure["rank"], failure["node"]) == (training.pods[1]["metadata"]["name"], 1, node)
    assert failure["lastOutput"] == f"starting\n{output}\n"
    ledger.wait_job(*training.key, phase="Failed", reason=reason)


def test_evicted_with_no_container_left(ledger, kube, namespace, node):
    training = Training(kube, namespace).run([node], ago=60)
    words = "The node was low on resource: ephemeral-storage."
    kube.set_status(training.pods[0], phase="Failed", reason="Evicted", message=words)
    training.finish(succeeded=False)
    job = ledger.wait_job(*training.key, phase="Failed", reason="Evicted")
    assert words in job["message"]
    assert job["failure"]["class"] == "infrastructure"


def test_a_failure_on_a_sick_node_is_the_nodes(ledger, kube, namespace, node):
    training = Training(kube, namespace).run([node], ago=60)
    kube.set_status(resource("Node", node), conditions=[condition("Ready", "False", "KubeletNotReady", "PLEG", ago=5)])
    ledger.wait_job(*training.key, reason="NodeNotReady")
    training.fail()
    failure = ledger.wait_job(*training.key, phase="Failed")["failure"]
    assert failure["class"] == "infrastructure"
    assert node in failure["evidence"]


def test_the_first_to_fail_is_not_the_first_reported(ledger, kube, namespace, node):
    training = Training(kube, namespace, ranks=3).run([node], ago=60)
    training.fail(0, 1, ago=5)
    ledger.wait_job(*training.key, phase="Failed", reason="Error")
    end_pod(kube, training.pods[2], 137, "OOMKilled", ago=30)
    assert ledger.wait_job(*training.key, reason="OOMKilled")["failure"]["rank"] == 2


def test_a_rank_that_only_lost_its_peer_is_not_blamed(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace).run([node], ago=60)
    nodes.write(training.pods[0], PEER_LOST)
    nodes.write(training.pods[1], "ZeroDivisionError: division by zero")
    end_pod(kube, training.pods[0], 1, ago=4)
    training.fail(1, 1, ago=2)
    failure = failure_with_output(ledger, training, "ZeroDivisionError")
    assert (failure["rank"], failure["class"]) == (1, "code")


def test_each_attempt_has_its_own_failure(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace).run([node], ago=60)
    nodes.write(training.pods[1], ECC)
    end_pod(kube, training.pods[1], 1)
    eventually(lambda: ledger.events(stream=training.uid), lambda events: ECC in str(events))
    training.remove_pods()
    training.run([node], attempt=1)
    training.fail(0, 137, "OOMKilled")
    job = ledger.wait_job(*training.key, phase="Failed", reason="OOMKilled", restarts=1)
    failures = [attempt["failure"] for attempt in job["attempts"]]
    assert [(failure["rank"], failure["class"]) for failure in failures] == [(1, "infrastructure"), (0, "code")]


def test_an_operators_patterns_come_before_ours(serve, kube, namespace, nodes, node, tmp_path):
    patterns = tmp_path / "patterns.yaml"
    patterns.write_text("- {name: leaky-neighbour, class: infrastructure, pattern: 'out of memory.*other process'}\n")
    service = serve("--namespace", namespace, "--failure-patterns", patterns)
    for name, output, failure_class, pattern in [
        ("theirs", "CUDA out of memory; 70 GiB held by an other process", "infrastructure", "leaky-neighbour"),
        ("ours", "CUDA out of memory", "code", "cuda-out-of-memory"),
    ]:
        training = Training(kube, namespace, name).run([node])
        nodes.write(training.pods[0], output)
        training.fail()
        failure = failure_with_output(service, training, output)
        assert failure["class"] == failure_class
        assert pattern in failure["evidence"]


def test_nodes_rank_by_the_failures_that_began_on_them(ledger, kube, namespace, nodes):
    good, poor, worst = names = [nodes.add(unique(name)) for name in ("good", "poor", "worst")]
    for name, rank, status in [("a", 2, {}), ("b", 1, {}), ("c", 2, disruption("TerminationByKubelet"))]:
        training = Training(kube, namespace, name, ranks=3).run([good, poor, worst], ago=60)
        end_pod(kube, training.pods[rank], 1, ago=30, **status)
        training.fail(0)
        ledger.wait_job(*training.key, phase="Failed")

    def ranking():
        ranked = ledger.get("/api/v1/nodes").json()["items"]
        return [(node["name"], node["failures"], node["byClass"]) for node in ranked if node["name"] in names]

    expected = [(worst, 2, {"code": 1, "infrastructure": 1}), (poor, 1, {"code": 1})]
    eventually(ranking, lambda ranked: ranked == expected)


def test_the_post_mortem_of_64_pods_outlives_them(serve, kube, namespace, nodes):
    service = serve("--namespace", namespace)
    hosts = [nodes.add(unique("gpu")) for _ in range(8)]
    bad = hosts[37 % 8]
    earlier = Training(kube, namespace, "earlier", ranks=1).run([bad])
    earlier.fail(0, 137, "OOMKilled")

    training = Training(kube, namespace, "large", ranks=64, gpus=8).run(hosts, ago=3600)
    service.wait_job(*training.key, phase="Running")
    for rank, pod in enumerate(training.pods):
        nodes.write(pod, "step 4100", ECC if rank == 37 else PEER_LOST)
    # The rank that went first is reported neither first nor last.
    for rank, pod in enumerate(training.pods):
        end_pod(kube, pod, 1, ago=60 if rank == 37 else 0)
    training.finish(succeeded=False)
    failure_with_output(service, training, ECC)

    kube.delete(training.train_job)
    eventually(lambda: len(kube.items("Pod", namespace)), lambda count: count == 1, timeout=120)
    # The watch of pods may be behind that of jobs.
    job = eventually(
        lambda: service.wait_job(*training.key, phase="Failed", deleted=True),
        lambda view: all(pod["finishedAt"] for pod in view["pods"]),
    )
    service.stop()
    described = service.start().cli("describe", "large", "-n", namespace)
    assert described.returncode == 0, described.stderr
    text = described.stdout
    print(text)
    assert re.search(rf"Pod: +{training.pods[37]['metadata']['name']} \(rank 37\)", text)
    assert re.search(r"Cause: +Error, exit code 1", text)
    assert re.search(r"Class: +infrastructure .*gpu-ecc-error", text)
    assert re.search(rf"Node: +{bad}; 1 other failure began there: {namespace}/earlier \(OOMKilled", text)
    assert re.search(rf"Last output:\n +step 4100\n +{ECC}\n", text)
    assert f"{job['gpuHoursLost']:.2f} lost" in text
    # 512 GPUs for an hour, and for as long as this test took to end them.
    assert 511 < job["gpuHoursLost"] < 560
    assert len(job["pods"]) == 64
    assert len(text.splitlines()) < 70
