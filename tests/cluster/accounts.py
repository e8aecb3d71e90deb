"""Identities on the cluster: users with roles, and the service's own under the chart's RBAC."""

import json
import secrets
import subprocess
from dataclasses import dataclass

import yaml

from .kube import Kube, Object, path_of, resource
from .paths import ROOT, tool

READ_JOBS = {"apiGroups": ["trainer.kubeflow.org"], "resources": ["trainjobs"], "verbs": ["get", "list", "watch"]}
WRITE_JOBS = READ_JOBS | {"verbs": ["create", "update", "patch", "delete"]}
READ_EXPERIMENTS = READ_JOBS | {"apiGroups": ["kubeflow.org"], "resources": ["experiments"]}
READ_OUTPUT = {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}
ACCESS_KINDS = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


@dataclass(frozen=True)
class Account:
    name: str
    namespace: str
    token: str

    @property
    def username(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.name}"


def unique(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(3)}"


def new_namespace(kube: Kube, prefix: str = "team") -> str:
    name = kube.create(resource("Namespace", unique(prefix)))["metadata"]["name"]
    # Pods are refused until it is there, and the controller that makes it may be busy.
    kube.apply(resource("ServiceAccount", "default", name))
    return name


def issue_token(kube: Kube, name: str, namespace: str, **spec: object) -> str:
    """`spec` is a TokenRequest's: audiences, boundObjectRef."""
    path = path_of(resource("ServiceAccount", name, namespace)) + "/token"
    return kube.call("POST", path, {"spec": {"expirationSeconds": 7200, **spec}})["status"]["token"]


def new_user(kube: Kube, rules: dict[str, list[Object]]) -> Account:
    """`rules` are by namespace; those under "" hold across the cluster."""
    name = unique("user")
    kube.create(resource("ServiceAccount", name, "default"))
    user = Account(name, "default", issue_token(kube, name, "default"))
    for namespace, granted in rules.items():
        grant(kube, user, namespace, granted)
    return user


def grant(kube: Kube, user: Account, namespace: str, rules: list[Object]) -> None:
    """Replaces what the user may do in that namespace."""
    kind = "Role" if namespace else "ClusterRole"
    kube.apply(resource(kind, user.name, namespace, rules=rules))
    subjects = [{"kind": "ServiceAccount", "name": user.name, "namespace": user.namespace}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": user.name}
    kube.apply(resource(f"{kind}Binding", user.name, namespace, subjects=subjects, roleRef=role))


def render_chart(release: str, namespace: str, values: Object, *flags: str) -> list[Object]:
    command = [tool("helm"), "template", release, ROOT / "deploy/helm/trainledger", "-n", namespace, "-f", "-", *flags]
    rendered = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)
    assert rendered.returncode == 0, rendered.stderr
    return [obj for obj in yaml.safe_load_all(rendered.stdout) if obj]


def install_chart(kube: Kube, **values: object) -> Account:
    """Applies the accounts and roles of a new release, in a namespace of its own, and gives its ServiceAccount."""
    namespace = new_namespace(kube, "trainledger")
    objects = [obj for obj in render_chart(namespace, namespace, values) if obj["kind"] in ACCESS_KINDS]
    for obj in objects:
        if not obj["kind"].startswith("Cluster"):
            obj["metadata"].setdefault("namespace", namespace)
        kube.apply(obj)
        # A service that is not in a pod holds its Lease in `default`.
        if obj["metadata"]["name"].endswith(".lease"):
            kube.apply(obj | {"metadata": obj["metadata"] | {"namespace": "default"}})
    (name,) = (obj["metadata"]["name"] for obj in objects if obj["kind"] == "ServiceAccount")
    return Account(name, namespace, issue_token(kube, name, namespace))
