"""The package takes its token from a kubeconfig, for a service on a real API server."""

import json

import pytest
from cluster import accounts, workload
from cluster.kube import resource
from cluster.waiting import eventually
from trainledger import ApiError, Client, Unauthorized

RULES = [accounts.READ_JOBS, accounts.WRITE_JOBS]


def admitted(client):
    """The API server takes a moment to see a new role."""
    try:
        return client.jobs() == []
    except ApiError:
        return False


def test_a_named_or_the_default_kubeconfig_is_used_and_renewed(plane, kube, namespace, manage, tmp_path, monkeypatch):
    manager = manage("--access-cache", "0", tls=True)
    user = accounts.new_user(kube, {namespace: RULES})
    reach = {"server": manager.tls_url, "certificate_authority": manager.own_authority}
    path = plane.kubeconfig(tmp_path / "kubeconfig", {"token": user.token})

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    with pytest.raises(Unauthorized, match=r"gave no Kubernetes token: .*absent"):
        Client(**reach, namespace=namespace).jobs()
    monkeypatch.setenv("KUBECONFIG", str(path))
    eventually(lambda: admitted(Client(**reach, namespace=namespace)))
    with pytest.raises(Unauthorized):
        Client(**reach, namespace=namespace, token="wrong").jobs()

    config = json.loads(path.read_text())
    config["contexts"].append({"name": "team", "context": {"cluster": "test", "user": "team", "namespace": namespace}})
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    plugin = {"apiVersion": credential["apiVersion"], "command": "cat", "args": [str(tmp_path / "credential")]}
    config["users"].append({"name": "team", "user": {"exec": plugin | {"interactiveMode": "Never"}}})
    (tmp_path / "named").write_text(json.dumps(config))
    (tmp_path / "credential").write_text(json.dumps(credential | {"status": {"token": "expired"}}))
    monkeypatch.setenv("TRAINLEDGER_TOKEN", "comes-after-a-named-kubeconfig")
    client = Client(**reach, kubeconfig=tmp_path / "named", context="team")
    with pytest.raises(Unauthorized):
        client.jobs()
    (tmp_path / "credential").write_text(json.dumps(credential | {"status": {"token": user.token}}))
    assert (client.jobs(), client.namespace) == ([], namespace)


def test_a_user_with_only_a_certificate_trains(plane, kube, namespace, manage, kubelet, tmp_path, monkeypatch):
    manager = manage("--access-cache", "0", tls=True)
    name, group = accounts.unique("researcher"), "rbac.authorization.k8s.io"
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"apiGroup": group, "kind": "User", "name": name}]
    kube.create(resource("RoleBinding", name, namespace, roleRef=role, subjects=subjects))
    pair = plane.authority.client(name)
    user = {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig(tmp_path / "kubeconfig", user)))
    client = Client(manager.tls_url, namespace=namespace, certificate_authority=manager.own_authority)
    eventually(lambda: admitted(client))
    job = client.wait(client.train(lambda: {"loss": 0.5}, runtime=workload.RUNTIME))
    assert job["progress"]["metrics"] == {"loss": "0.5"}
