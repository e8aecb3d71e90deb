"""Just enough of a Kubernetes client. Objects are plain dictionaries."""

import json
import time
from pathlib import Path
from typing import Any

import requests

Object = dict[str, Any]

API_VERSIONS = {
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
    "ClusterTrainingRuntime": "trainer.kubeflow.org/v1alpha1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Experiment": "kubeflow.org/v1beta1",
    "JAXJob": "kubeflow.org/v1",
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "Lease": "coordination.k8s.io/v1",
    "MPIJob": "kubeflow.org/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "OptimizationJob": "trainer.kubeflow.org/v1alpha1",
    "PaddleJob": "kubeflow.org/v1",
    "PodGroup": "scheduling.x-k8s.io/v1alpha1",
    "PyTorchJob": "kubeflow.org/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
    "TFJob": "kubeflow.org/v1",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "TrainingRuntime": "trainer.kubeflow.org/v1alpha1",
    "Trial": "kubeflow.org/v1beta1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "Workload": "kueue.x-k8s.io/v1beta2",
    "XGBoostJob": "kubeflow.org/v1",
}


def resource(kind: str, name: str = "", namespace: str = "", **fields: Any) -> Object:
    """An object, or a reference to one. `fields` may override apiVersion and add to metadata."""
    metadata = {key: value for key, value in {"name": name, "namespace": namespace}.items() if value}
    metadata |= fields.pop("metadata", {})
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def path_of(obj: Object, named: bool = True) -> str:
    metadata = obj["metadata"]
    parts = ["/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"]
    if "namespace" in metadata:
        parts += ["namespaces", metadata["namespace"]]
    parts.append(obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s"))
    if named:
        parts.append(metadata["name"])
    return "/".join(parts)


def owned_by(owner: Object) -> list[Object]:
    identity = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **identity}]


class Kube:
    def __init__(self, url: str, authority: Path, token: str):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(authority)
        self.session.headers["Authorization"] = f"Bearer {token}"

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: Any
    ) -> requests.Response:
        data = None if body is None else json.dumps(body)
        for _ in range(60):
            response = self.session.request(
                method, self.url + path, data=data, params=query, headers={"Content-Type": content_type}, timeout=120
            )
            if response.status_code != 429:
                break
            time.sleep(0.5)
        return response

    def call(self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: Any):
        response = self.request(method, path, body, content_type, **query)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text[:2000]}"
        return response.json()

    def create(self, obj: Object) -> Object:
        return self.call("POST", path_of(obj, named=False), obj)

    def apply(self, obj: Object, manager: str = "tests") -> Object:
        return self.call("PATCH", path_of(obj), obj, "application/apply-patch+yaml", fieldManager=manager, force="true")

    def get(self, obj: Object) -> Object:
        return self.call("GET", path_of(obj))

    def exists(self, obj: Object) -> bool:
        response = self.request("GET", path_of(obj))
        assert response.status_code in (200, 404), response.text
        return response.ok

    def items(self, kind: str, namespace: str = "", **query: Any) -> list[Object]:
        collection = resource(kind, namespace=namespace)
        listed = self.call("GET", path_of(collection, named=False), **query)
        return [collection | item for item in listed["items"]]

    def patch(self, obj: Object, change: Object, subresource: str = "") -> Object:
        return self.call("PATCH", path_of(obj) + subresource, change, "application/merge-patch+json")

    def set_status(self, obj: Object, **status: Any) -> Object:
        return self.patch(obj, {"status": status}, "/status")

    def try_scale(self, obj: Object, replicas: int) -> requests.Response:
        """As `kubectl scale` does."""
        change = {"spec": {"replicas": replicas}}
        return self.request("PATCH", path_of(obj) + "/scale", change, "application/merge-patch+json")

    def delete(self, obj: Object) -> None:
        """At once, since no kubelet confirms a graceful deletion. What is already gone is no error."""
        response = self.request("DELETE", path_of(obj), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        assert response.ok or response.status_code == 404, response.text

    def delete_all(self, kind: str, namespace: str) -> None:
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.call("DELETE", path_of(resource(kind, namespace=namespace), named=False), options)
