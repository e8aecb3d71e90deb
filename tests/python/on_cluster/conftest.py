"""The control plane of tests/cluster."""

from cluster.conftest import crd_source, kube, namespace, node, nodes, plane
from cluster.manage_fixtures import kubelet, manage

__all__ = ["crd_source", "kube", "kubelet", "manage", "namespace", "node", "nodes", "plane"]
