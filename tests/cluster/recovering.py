"""Jobs that ask for recovery, and what their attempts are given."""

from .kube import Kube, Object, resource
from .service import Service
from .workload import condition

RECOVERY = "trainledger/recovery"
STALL_AFTER = "trainledger/stall-after"
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
PEER_LOST = "torch.distributed.DistBackendError: ncclRemoteError: remote process exited"


def recovering(obj: Object, stall_after: str = "") -> Object:
    annotations = {RECOVERY: "true"} | ({STALL_AFTER: stall_after} if stall_after else {})
    return obj | {"metadata": obj["metadata"] | {"annotations": obj["metadata"].get("annotations", {}) | annotations}}


def lose_node(kube: Kube, node: str, ago: float = 60) -> None:
    """By default so long ago that its pods need not be waited for once their peers have stopped."""
    silent = condition("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.", ago)
    kube.set_status(resource("Node", node), conditions=[silent])


def given(pod_spec: Object) -> dict[str, str]:
    """Recovery's variables that are not empty, without their prefix."""
    ours = ("ATTEMPT", "CHECKPOINT", "CHECKPOINT_STEP", "UNFENCED_NODES")
    env = {item["name"]: item.get("value") for item in pod_spec["containers"][0].get("env", [])}
    return {name: value for name in ours if (value := env.get(f"TRAINLEDGER_{name}"))}


def _ruled_out(term: Object) -> set[str]:
    fields = term.get("matchFields", [])
    assert all((item["key"], item["operator"]) == ("metadata.name", "NotIn") for item in fields)
    return {name for item in fields for name in item["values"]}


def excluded(pod_spec: Object) -> set[str]:
    """The nodes that every term of its affinity rules out."""
    required = (
        pod_spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    )
    return set.intersection(*map(_ruled_out, required["nodeSelectorTerms"])) if required else set()


def disfavoured(pod_spec: Object) -> set[str]:
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
    preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", [])
    return {name for item in preferred for name in _ruled_out(item["preference"])}


def logged(service: Service, job: Object, kind: str) -> list[Object]:
    """The bodies of the job's events of that type."""
    return [event["body"] for event in service.events(stream=job["metadata"]["uid"]) if event["type"] == kind]


def troubles(service: Service, job: Object) -> list[tuple[str, list[str]]]:
    """What each decision was about, and the nodes that it blamed."""
    return [(body["trouble"], body.get("nodes", [])) for body in logged(service, job, "recovery.decided")]
