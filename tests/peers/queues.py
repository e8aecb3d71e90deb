"""A Kueue queue for one namespace, with a flavor for each node."""

from typing import Any

from cluster import workload
from cluster.kube import Kube, Object, resource
from cluster.waiting import eventually

from .machines import LABELS

GPU = "nvidia.com/gpu"
NAME = "research"
IN_QUEUE = {"kueue.x-k8s.io/queue-name": NAME}


def kueue_object(kind: str, name: str, namespace: str = "", **spec: Any) -> Object:
    return resource(kind, name, namespace, apiVersion="kueue.x-k8s.io/v1beta2", spec=spec)


def flavors() -> list[Object]:
    return [kueue_object("ResourceFlavor", flavor, nodeLabels=labels) for flavor, labels in LABELS.items()]


def queued(job: Object) -> Object:
    return job | {"metadata": job.get("metadata", {}) | {"labels": IN_QUEUE}}


def holds(obj: Object, condition: str) -> bool:
    return any(
        (item["type"], item["status"]) == (condition, "True") for item in obj.get("status", {}).get("conditions", [])
    )


class Queue:
    """It starts with no quota."""

    def __init__(self, kube: Kube, namespace: str):
        self.kube, self.namespace = kube, namespace
        self.quotas = dict.fromkeys(LABELS, 0)
        self.cluster_queue = self.allow()
        local = kube.create(kueue_object("LocalQueue", NAME, namespace, clusterQueue=namespace))
        eventually(lambda: holds(kube.get(local), "Active"))

    def allow(self, **gpus: int) -> Object:
        """Sets the quotas of those flavors."""
        self.quotas |= gpus
        quotas = [{"name": name, "resources": [{"name": GPU, "nominalQuota": n}]} for name, n in self.quotas.items()]
        spec = {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": [GPU], "flavors": quotas}],
        }
        return self.kube.apply(kueue_object("ClusterQueue", self.namespace, **spec))

    def take(self, gpus: int, name: str = "urgent", priority: int = 100) -> Object:
        """A Workload without pods, once it is admitted: so whatever it preempted has given its quota up."""
        container = {"name": "main", "image": workload.IMAGE, "resources": {"limits": {GPU: gpus}}}
        pods = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
        spec = {"queueName": NAME, "priority": priority, "podSets": [pods]}
        rival = self.kube.create(kueue_object("Workload", name, self.namespace, **spec))
        return eventually(lambda: self.kube.get(rival), lambda now: holds(now, "Admitted"), timeout=90)

    def workloads(self) -> list[Object]:
        """Those that Kueue made for jobs."""
        return [item for item in self.kube.items("Workload", self.namespace) if "ownerReferences" in item["metadata"]]

    def wait_workloads(self, count: int, condition: str) -> list[Object]:
        return eventually(self.workloads, lambda found: [holds(item, condition) for item in found] == [True] * count)
