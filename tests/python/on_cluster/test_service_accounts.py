"""The package against a service that manages a real API server, with a service account's token over TLS."""

import os
import signal
from contextlib import closing

import pytest
import trainledger
import yaml
from cluster import accounts, workload
from cluster.kube import resource
from cluster.waiting import eventually
from e2e.support.processes import ROOT
from trainledger import Client, report

from ..pipeline_runner import Run

KINDS = {"TrainJob": "trainjobs", "PyTorchJob": "pytorchjobs"}


@pytest.fixture
def token_file(kube, namespace, tmp_path):
    kube.create(resource("ServiceAccount", "pipeline-runner", namespace))
    (tmp_path / "token").write_text(accounts.issue_token(kube, "pipeline-runner", namespace))
    return tmp_path / "token"


def apply_example_rbac(kube, namespace):
    for manifest in yaml.safe_load_all((ROOT / "examples/pipeline/rbac.yaml").read_text()):
        manifest["metadata"]["namespace"] = namespace
        kube.create(manifest)


@pytest.mark.parametrize("kind", KINDS)
def test_the_example_role_is_enough_to_retry_relay_and_cancel(kind, kube, namespace, manage, kubelet, token_file):
    manager = manage("--access-cache", "0", kinds=(KINDS[kind],), tls=True)
    folder = token_file.parent
    script = f"[ -e {folder}/tried ] || {{ touch {folder}/tried; echo no luck; exit 3; }}; echo started; exec sleep 600"
    inputs = {
        "name": "fit",
        "kind": kind,
        "namespace": namespace,
        "server": manager.tls_url,
        "certificate_authority": str(manager.own_authority),
        "token_file": str(token_file),
        "runtime": workload.RUNTIME if kind == "TrainJob" else "",
        "image": "unused",
        "command": ["sh", "-c", script],
    }
    apply_example_rbac(kube, namespace)
    with closing(Run(folder, inputs, retries=2)) as run:
        run.read_until("no luck")
        run.read_until(f"trainledger: error: {kind} {namespace}/fit-")
        run.read_until("started")
        os.kill(run.step_pid(), signal.SIGKILL)
        run.read_until("trainledger: re-attached")
        assert len(kube.items(kind, namespace)) == 1
        os.kill(run.step_pid(), signal.SIGTERM)
        assert "cancelled by SIGTERM" in run.finish(status=1)
    eventually(lambda: not kube.items(kind, namespace))
    kubelet.wait_running(0)


def test_a_function_reports_from_an_image_without_the_package(kube, namespace, manage, kubelet, token_file):
    def fit():
        report(loss=0.1 + 0.2, step=1)
        print(trainledger.__file__)

    manager = manage("--access-cache", "0", tls=True)
    client = Client(
        manager.tls_url, namespace=namespace, token_file=token_file, certificate_authority=manager.own_authority
    )
    with pytest.raises(trainledger.Forbidden, match="pipeline-runner"):
        client.train(fit, runtime=workload.RUNTIME)
    with pytest.raises(trainledger.Unreachable, match="certificate"):
        Client(manager.tls_url, token_file=token_file).jobs()

    apply_example_rbac(kube, namespace)
    eventually(lambda: manager_admits(client))
    job = client.train(fit, runtime=workload.RUNTIME)
    assert client.wait(job["name"])["phase"] == "Succeeded"
    assert [(point.source, point.value) for point in client.curves(job)["loss"]] == [("report", 0.1 + 0.2)]
    assert client.logs(job).startswith(str(kubelet.directory))


def manager_admits(client):
    """The API server takes a moment to see a new role."""
    try:
        client.job("absent")
    except trainledger.ApiError as error:
        return isinstance(error, trainledger.NotFound)
