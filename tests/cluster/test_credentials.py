"""Every way in which the service may be told who it is, and whom to trust."""

import base64
import contextlib
import json
import sys

import pytest

from . import accounts
from .certificates import Authority
from .gateway import Gateway
from .proxy import Proxy, SocksProxy
from .service import run_cli
from .waiting import eventually
from .workload import Training

PLUGIN = """
import json, os, sys
assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["kind"] == "ExecCredential"
status = {"token": open(os.path.join(os.environ["TOKEN_DIRECTORY"], sys.argv[1])).read().strip()}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def plugin(*arguments, **env):
    variables = [{"name": name, "value": str(value)} for name, value in env.items()]
    command = {"command": sys.executable, "args": ["-c", *arguments], "env": variables, "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def assert_observes(service, kube, namespace):
    training = Training(kube, namespace, accounts.unique("train"))
    assert service.wait_job(*training.key)["uid"] == training.uid


@pytest.mark.parametrize("way", ["token-file", "exec-plugin", "in-cluster"])
def test_a_token_that_rotates(serve, gateway, observer, plane, kube, namespace, tmp_path, way):
    old, new = (accounts.issue_token(kube, observer.name, observer.namespace) for _ in range(2))
    token_file = tmp_path / "token"
    token_file.write_text(old + "\n")
    if way == "in-cluster":
        env = plane.pod_environment(tmp_path, observer.namespace, old, port=gateway.port)
        service = serve("--in-cluster", "--namespace", namespace, env=env)
    else:
        user = {"tokenFile": "token"} if way == "token-file" else plugin(PLUGIN, "token", TOKEN_DIRECTORY=tmp_path)
        kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", user, {"server": gateway.url})
        service = serve("--kubeconfig", kubeconfig, "--namespace", namespace)
    assert_observes(service, kube, namespace)

    (tmp_path / "next").write_text(new + "\n")
    (tmp_path / "next").replace(token_file)
    gateway.refuse = lambda request: (401, {}) if request.token == old else None
    gateway.cut()
    assert_observes(service, kube, namespace)
    assert any(request.is_watch and request.token == new for request in gateway.requests)
    assert not any(token in service.log() + service.export() for token in (old, new))


@pytest.mark.parametrize("inline", [False, True], ids=["files", "inline"])
def test_a_client_certificate(serve, observer, plane, kube, namespace, tmp_path, inline):
    pair = plane.authority.client(observer.username)
    user, cluster = {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}, {}
    if inline:
        user = {"client-certificate-data": encoded(pair.certificate), "client-key-data": encoded(pair.key)}
        cluster = {"certificate-authority": None, "certificate-authority-data": encoded(plane.authority.certificate)}
    service = serve("--kubeconfig", plane.kubeconfig(tmp_path / "kubeconfig", user, cluster), "--namespace", namespace)
    assert_observes(service, kube, namespace)


def test_our_certificate_is_not_lent_to_callers(serve, plane, kube, namespace, tmp_path):
    """The API server prefers a certificate to a token, so a write that carried both would be ours."""
    account = accounts.install_chart(kube)
    accounts.grant(kube, account, namespace, [accounts.WRITE_JOBS])
    pair = plane.authority.client(account.username)
    user = {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}
    service = serve("--kubeconfig", plane.kubeconfig(tmp_path / "kubeconfig", user), "--namespace", namespace)
    training = Training(kube, namespace)
    service.wait_job(*training.key)
    reader = accounts.new_user(kube, {namespace: [accounts.READ_JOBS]})
    assert service.request("DELETE", f"/api/v1/namespaces/{namespace}/jobs/train", reader.token).status_code == 403
    assert kube.exists(training.train_job)


@pytest.mark.parametrize(("scheme", "login"), [("http", ""), ("http", "ada:pass@"), ("https", "ada:pass@")])
def test_a_proxy(serve, observer, plane, kube, namespace, tmp_path, scheme, login):
    # As with kubectl, the cluster's authority vouches for the proxy too.
    proxy = Proxy(plane.port, plane.authority.server("proxy") if scheme == "https" else None)
    try:
        cluster = {"proxy-url": f"{scheme}://{login}{proxy.address}"}
        kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": observer.token}, cluster)
        assert_observes(serve("--kubeconfig", kubeconfig, "--namespace", namespace), kube, namespace)
    finally:
        proxy.close()
    wanted = "Basic " + base64.b64encode(b"ada:pass").decode() if login else None
    assert {headers.get("proxy-authorization") for headers in proxy.tunnels} == {wanted}
    assert observer.token not in str(proxy.tunnels)


@pytest.mark.parametrize("login", ["", "ada:pass@"], ids=["open", "with-password"])
def test_a_socks_proxy(serve, observer, plane, kube, namespace, tmp_path, login):
    with contextlib.closing(SocksProxy(plane.port)) as proxy:
        cluster = {"proxy-url": f"socks5://{login}{proxy.address}"}
        kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": observer.token}, cluster)
        assert_observes(serve("--kubeconfig", kubeconfig, "--namespace", namespace), kube, namespace)
    assert set(proxy.logins) == {login.removesuffix("@")}


@pytest.mark.parametrize("way", ["kubeconfig", "in-cluster"])
def test_a_server_at_an_ipv6_address(serve, observer, plane, kube, namespace, tmp_path, way):
    with contextlib.closing(Gateway(plane, "::1")) as gateway:
        if way == "in-cluster":
            env = plane.pod_environment(tmp_path, observer.namespace, observer.token, "::1", gateway.port)
            service = serve("--in-cluster", "--namespace", namespace, env=env)
        else:
            service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
        assert_observes(service, kube, namespace)


def test_an_authority_that_is_an_intermediate(serve, observer, plane, kube, namespace, tmp_path):
    root = Authority(tmp_path / "root")
    ours, sibling = (Authority(tmp_path / name, root) for name in ("ours", "sibling"))
    with contextlib.closing(Gateway(plane, authority=ours)) as gateway:

        def trusting(authority):
            cluster = {"server": gateway.url, "certificate-authority": str(authority.certificate)}
            return plane.kubeconfig(authority.directory / "kubeconfig", {"token": observer.token}, cluster)

        refused = run_cli(tmp_path, "serve", "--listen", "127.0.0.1:0", "--kubeconfig", trusting(sibling))
        assert (refused.returncode, "certificate" in refused.stderr, gateway.requests) == (1, True, [])
        assert_observes(serve("--kubeconfig", trusting(ours), "--namespace", namespace), kube, namespace)


def test_several_kubeconfig_files_are_merged_as_kubectl_does(serve, observer, plane, kube, namespace, tmp_path):
    whole = json.loads(plane.kubeconfig(tmp_path / "whole", {"tokenFile": "token"}).read_text())
    # The first file to name a thing wins, and a relative path is relative to the file that has it.
    parts = {
        "context": {key: whole[key] for key in ("current-context", "contexts")},
        "user": {"users": whole["users"]},
        "cluster": whole | {"current-context": "other", "users": [{"name": "test", "user": {"token": "not-valid"}}]},
    }
    for name, part in parts.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | part))
    (tmp_path / "user/token").write_text(observer.token)
    files = ":".join(str(tmp_path / name / "config") for name in ("context", "absent", "user", "cluster"))

    service = serve("--namespace", namespace)
    assert_observes(service, kube, namespace)
    listed = service.cli("get", "-n", namespace, env={"KUBECONFIG": files})
    assert "train-" in listed.stdout, listed.stderr
    assert_observes(serve("--kubeconfig", files, "--namespace", namespace), kube, namespace)


def test_a_context_by_name(serve, observer, plane, kube, namespace, tmp_path):
    path = plane.kubeconfig(tmp_path / "kubeconfig", {"token": "not-valid"})
    config = json.loads(path.read_text())
    config["users"].append({"name": "observer", "user": {"token": observer.token}})
    config["contexts"].append({"name": "second", "context": {"cluster": "test", "user": "observer"}})
    path.write_text(json.dumps(config))
    assert_observes(serve("--kubeconfig", path, "--context", "second", "--namespace", namespace), kube, namespace)

    arguments = ["serve", "--store", tmp_path / "other.db", "--listen", "127.0.0.1:0", "--kubeconfig", path]
    refused = run_cli(tmp_path, *arguments, "--context", "third")
    assert refused.returncode == 2
    assert "third" in refused.stderr


def test_a_server_of_another_authority_gets_no_token(serve, gateway, observer, plane, tmp_path):
    cluster = {"server": gateway.url, "certificate-authority": str(Authority(tmp_path / "pki").certificate)}
    kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": observer.token}, cluster)
    refused = run_cli(tmp_path, "serve", "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig)
    assert refused.returncode == 1
    assert "certificate" in refused.stderr
    assert gateway.requests == []


def test_a_redirect_is_not_followed(serve, gateway, observer, namespace, tmp_path):
    elsewhere = (302, {"Location": gateway.url + "/elsewhere"})
    gateway.refuse = lambda request: elsewhere if request.path.endswith("/trainjobs") else None
    serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace, ready=False)
    eventually(lambda: sum(request.status == 302 for request in gateway.requests), lambda count: count >= 2)
    assert "/elsewhere" not in {request.path for request in gateway.requests}
