"""The one fake: the scheduler and the kubelet of two nodes, whose labels have different keys."""

from pathlib import Path

from cluster import accounts, workload
from cluster.kube import Kube, Object, resource
from cluster.kubelet import Kubelet
from cluster.node import Nodes
from cluster.waiting import eventually

LABELS = {"reserved": {"example.com/pool": "reserved"}, "spot": {"example.com/capacity": "spot"}}


def add_nodes(nodes: Nodes) -> dict[str, dict[str, str]]:
    """The labels of each, by its name."""
    added = {nodes.add(accounts.unique(flavor)): labels for flavor, labels in LABELS.items()}
    for name, labels in added.items():
        nodes.kube.patch(resource("Node", name), {"metadata": {"labels": labels}})
    return added


def uids(pods: list[Object]) -> set[str]:
    return {pod["metadata"]["uid"] for pod in pods}


class Machines(Kubelet):
    """Pods are Running, but their commands wait for `release`. One whose selector fits no node stays Pending."""

    def __init__(self, kube: Kube, namespace: str, nodes: Nodes, labels: dict[str, dict[str, str]], directory: Path):
        self.labels = labels
        super().__init__(kube, namespace, nodes, "", directory)
        self.held = True

    def release(self) -> None:
        self.held = False

    def fail(self, pod: Object, code: int = 1) -> None:
        with self._lock:
            self._end(self._runs[pod["metadata"]["uid"]])
            workload.end_pod(self.kube, pod, code)

    def succeed(self, pods: list[Object]) -> None:
        """Without running their commands, which may start an SSH server."""
        for pod in pods:
            self.fail(pod, 0)

    def pods(self) -> list[Object]:
        with self._lock:
            return sorted(self.kube.items("Pod", self.namespace), key=lambda pod: pod["metadata"]["name"])

    def live(self) -> list[Object]:
        return [pod for pod in self.pods() if pod["status"]["phase"] in ("Pending", "Running")]

    def wait_pods(self, count: int, selector: dict[str, str] | None = None, without: Object | None = None):
        """The running pods, once they are that many and `without` is none of them. All must have just `selector`."""
        gone = uids([without] if without else [])
        pods = eventually(self.live, lambda pods: len(pods) == count and not gone & uids(pods), timeout=90)
        selectors = [pod["spec"].get("nodeSelector") for pod in pods]
        assert selectors == [selector] * count, f"the pods select {selectors}, not {selector}"
        return eventually(self.live, lambda pods: [pod["status"]["phase"] for pod in pods] == ["Running"] * count)

    def _control(self, job_set: Object, all_pods: list[Object]) -> None:
        """JobSet's own controller does this."""

    def _tend(self, pod: Object) -> None:
        wanted = pod["spec"].get("nodeSelector", {}).items()
        self.node = next((name for name, labels in self.labels.items() if wanted <= labels.items()), "")
        if self.node or "deletionTimestamp" in pod["metadata"]:
            super()._tend(pod)
