"""Nodes that fail, under the real scheduler."""

import itertools
import json
import subprocess
import threading
import time
from pathlib import Path

from cluster import accounts, recovering
from cluster.control_plane import ControlPlane
from cluster.kube import Kube, Object, resource
from cluster.kubelet import Kubelet
from cluster.node import Nodes
from cluster.paths import tool

from .machines import LABELS, Machines
from .queues import GPU

# A pod that is deleted runs on for this long, so that a next attempt that does not wait for it is caught.
SECONDS_TO_STOP = 2


def start_scheduler(plane: ControlPlane, directory: Path) -> subprocess.Popen:
    config = directory / "config.json"
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.admin_kubeconfig)},
        "leaderElection": {"leaderElect": False},
    }
    config.write_text(json.dumps(settings))
    command = [tool("kube-scheduler"), f"--config={config}", "--bind-address=127.0.0.1", "--secure-port=0"]
    with (directory / "log").open("ab") as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def add_host(nodes: Nodes, flavor: str, spare: bool = False) -> str:
    """It has one GPU. The scheduler takes a spare one only when no other will do."""
    node = resource("Node", nodes.add(accounts.unique("spare" if spare else flavor)))
    room = {GPU: "1", "cpu": "8", "memory": "32Gi", "pods": "110"}
    nodes.kube.set_status(node, capacity=room, allocatable=room)
    # These replace the taint of a new node, which no controller here takes off.
    taints = [{"key": "example.com/spare", "effect": "PreferNoSchedule"}] if spare else []
    nodes.kube.patch(node, {"metadata": {"labels": LABELS[flavor]}, "spec": {"taints": taints}})
    return node["metadata"]["name"]


class Fleet(Machines):
    """The kubelets of two nodes and two spares. Until `release`, every rank prints steps as if it trained.

    `crash`, `hang` and `lose` each take the job's pods, and the one at fault.
    """

    def __init__(self, kube: Kube, namespace: str, nodes: Nodes, directory: Path):
        self.hosts = [add_host(nodes, "reserved", spare) for spare in (False, False, True, True)]
        self._lost: set[str] = set()
        self._silent: set[str] = set()
        self._deleted_at: dict[str, float] = {}
        self._printing = threading.Lock()
        super().__init__(kube, namespace, nodes, {}, directory)
        self._printer = threading.Thread(target=self._print_steps)
        self._printer.start()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._printer.join()
            # No kubelet is left to confirm their end, and they would take the next test's nodes.
            for kind in ("TrainJob", "PyTorchJob", "JobSet", "Job", "Pod"):
                self.kube.delete_all(kind, self.namespace)
            for name in self.hosts:
                self.kube.delete(resource("Node", name))

    def add(self, flavor: str) -> str:
        self.hosts.append(add_host(self.nodes, flavor))
        return self.hosts[-1]

    def crash(self, pods: list[Object], culprit: Object, error: str = recovering.ECC) -> None:
        self._silence([culprit], error)
        self.fail(culprit)

    def hang(self, pods: list[Object], culprit: Object) -> None:
        self._silence([culprit])
        self._silence([pod for pod in pods if pod is not culprit], recovering.PEER_LOST)

    def lose(self, pods: list[Object], culprit: Object) -> None:
        """Nothing taints the node, so only its affinity keeps a new pod off it."""
        with self._lock:
            self._lost.add(culprit["spec"]["nodeName"])
        recovering.lose_node(self.kube, culprit["spec"]["nodeName"])
        self._silence(pods)

    def _silence(self, pods: list[Object], *last_words: str) -> None:
        with self._printing:
            for pod in pods:
                self._silent.add(pod["metadata"]["uid"])
                self.nodes.write(pod, *last_words)

    def _print_steps(self) -> None:
        for step in itertools.count(1):
            if self._closed.wait(0.25):
                return
            with self._printing:
                for uid, run in self._runs.copy().items():
                    if not run.over and uid not in self._silent:
                        self.nodes.write(run.pod, f"step={step} loss=2.5", f"Checkpoint saved at /data/step-{step}")

    def _tend(self, pod: Object) -> None:
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
        if not node or node in self._lost:
            return
        run = self._runs.get(uid)
        is_stopping = "deletionTimestamp" in pod["metadata"] and run and not run.over
        if not is_stopping or time.monotonic() > self._deleted_at.setdefault(uid, time.monotonic()) + SECONDS_TO_STOP:
            Kubelet._tend(self, pod)
