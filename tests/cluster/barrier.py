"""Lets a test say that something did not happen, without sleeping."""

from .accounts import unique
from .kube import Kube
from .service import Service
from .waiting import eventually
from .workload import Training, warn


def catch_up(service: Service, kube: Kube, namespace: str, node: str) -> None:
    """Each watch is ordered, so once a new job has been seen in full, so has everything before it."""
    marker = Training(kube, namespace, unique("marker"), ranks=1).run([node])
    warn(kube, marker.job, "Marker", "everything before this has been seen")
    service.wait_job(*marker.key, phase="Running")
    eventually(lambda: [entry["reason"] for entry in service.timeline(*marker.key)], lambda seen: "Marker" in seen)
