"""Every change to some kinds of object in one namespace, in the order in which etcd made them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from cluster.control_plane import ControlPlane
from cluster.kube import Kube, Object, path_of, resource


class History:
    def __init__(self, plane: ControlPlane, namespace: str, kinds: tuple[str, ...]):
        self._changes: list[Object] = []
        self._closed = threading.Event()
        self._threads = ThreadPoolExecutor(len(kinds))
        self._watches = []
        for kind in kinds:
            kube, path = plane.client(plane.admin_token), path_of(resource(kind, namespace=namespace), named=False)
            version = kube.call("GET", path)["metadata"]["resourceVersion"]
            self._watches.append(self._threads.submit(self._watch, kube, path, version))

    def close(self) -> None:
        """Takes in what has happened so far, and raises if any of it was missed."""
        self._closed.set()
        self._threads.shutdown()
        for watch in self._watches:
            watch.result()

    def changes(self, *kinds: str) -> list[tuple[str, Object]]:
        """ADDED, MODIFIED or DELETED, and the object."""
        found = [(change["type"], change["object"]) for change in self._changes if change["object"]["kind"] in kinds]
        return sorted(found, key=lambda change: int(change[1]["metadata"]["resourceVersion"]))

    def versions(self, kind: str) -> list[Object]:
        return [obj for _, obj in self.changes(kind)]

    def _watch(self, kube: Kube, path: str, version: str) -> None:
        last = False
        while not last:
            last = self._closed.is_set()
            answer = kube.request("GET", path, watch="true", resourceVersion=version, timeoutSeconds=1)
            answer.raise_for_status()
            for change in map(json.loads, answer.content.splitlines()):
                assert change["type"] != "ERROR", change
                self._changes.append(change)
                version = change["object"]["metadata"]["resourceVersion"]
