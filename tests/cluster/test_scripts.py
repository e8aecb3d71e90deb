"""A researcher's folder through a real API server. The stand-in node runs the init container and the command."""

import json
import shutil

import pytest

from . import accounts
from .kube import resource
from .paths import ROOT, tool_environment
from .service import run_cli

pytest_plugins = [f"{__package__}.manage_fixtures"]

IMAGE = "trainledger:test"
SCRIPT = """\
import argparse, os
from model import loss
parser = argparse.ArgumentParser()
parser.add_argument("--depth", type=int)
depth = parser.parse_args().depth
print("sees", *sorted(name for name in os.listdir() if name[0] != "_" and "trainledger" not in name))
print(f"step=1 val_loss={loss(depth)}")
open("model.pt", "w").write(str(depth))
"""


@pytest.fixture
def plain_runtime(temporary, built_in_runtimes):
    temporary(next(runtime for runtime in built_in_runtimes if runtime["metadata"]["name"] == "plain"))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    for name, content in {"train.py": SCRIPT, "model.py": "loss = lambda depth: 8 / depth\n", ".env": "A=1"}.items():
        (folder / name).write_text(content)
    return folder


def commands_of(manager, folder, namespace, **env):
    def command(name, *arguments, status=0):
        variables = {"TRAINLEDGER_SERVER": manager.url} | (env or {"TRAINLEDGER_TOKEN": manager.token})
        done = run_cli(manager.directory, name, "-n", namespace, *arguments, env=variables, cwd=folder)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return command


@pytest.mark.usefixtures("plain_runtime")
def test_a_folder_is_run_swept_compared_and_rerun(kube, namespace, manage, kubelet, folder):
    manager = manage("--own-image", IMAGE, kinds=("trainjobs", "experiments"), hooks=True)
    command = commands_of(manager, folder, namespace)
    done = command("run", "--name", "first", "train.py", "--depth", 2)
    assert "sees model.py train.py\n" in done.stdout
    assert "(val_loss=4.0)" in done.stdout
    assert ".env may hold credentials" in done.stderr
    (unpacker,) = kubelet.runs()[0].pod["spec"]["initContainers"]
    assert unpacker["image"] == IMAGE

    command(
        "sweep", "--name", "tune", "--output-claim", "models", "train.py", "--depth", "4,8", "--minimize", "val_loss"
    )
    (folder / "model.py").write_text("loss = lambda depth: 0\n")
    command("run", "--name", "edited", "train.py", "--depth", 8)
    assert "+loss = lambda depth: 0" in command("compare", "tune", "edited").stdout

    assert "(val_loss=1.0)" in command("rerun", "tune", "--name", "best").stdout
    kube.delete(resource("TrainJob", "best", namespace))
    manager.wait_job(namespace, "best", deleted=True)
    (artifact,) = json.loads(command("artifacts", "best", "-o", "json").stdout)["items"]
    assert (kubelet.directory / artifact["address"].removeprefix("pvc://") / "model.pt").read_text() == "8"
    assert "pvc://models/best-" in command("artifacts", "best", "--download", folder, status=1).stderr
    manager.verify()


@pytest.mark.usefixtures("plain_runtime")
def test_the_examples_pytorch_script_runs(namespace, manage, kubelet, tmp_path):
    manager = manage("--own-image", IMAGE, tls=True)
    folder = shutil.copytree(ROOT / "examples/researcher", tmp_path / "project")
    command = commands_of(manager, folder, namespace)
    # Ignored data does not travel, so the job makes its own.
    script = "python make_data.py && python train.py --lr 0.01"
    command("run", "--name", "torch", "--env", f"PATH={tool_environment('torch')}:/bin", "--", "sh", "-c", script)
    assert float(manager.job(namespace, "torch")["progress"]["metrics"]["val_loss"]) > 0


@pytest.mark.usefixtures("plain_runtime")
def test_each_action_takes_the_callers_own_rights(kube, namespace, manage, kubelet, folder):
    manager = manage("--own-image", IMAGE, tls=True)
    kubelet.held = True
    commands_of(manager, folder, namespace)("run", "--name", "held", "--detach", "train.py")
    job, code = f"/api/v1/namespaces/{namespace}/jobs/held", f"/api/v1/namespaces/{namespace}/code"
    digest = manager.wait_job(namespace, "held", phase="Running")["code"]
    own_code = f"/apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/held/code/{digest}"
    requests = [
        ("POST", code, {"digests": []}),
        ("GET", job + "/code/diff", None),
        ("PUT", job + "/notes", {"notes": "mine"}),
        ("POST", job + "/rerun", {}),
        ("POST", job + "/stop", None),
        ("GET", own_code, None),
    ]
    reader = accounts.new_user(kube, {namespace: [accounts.READ_JOBS]})
    writer = accounts.new_user(kube, {namespace: [accounts.READ_JOBS, accounts.WRITE_JOBS, accounts.READ_OUTPUT]})
    for user, expected in ((reader, [403] * 6), (writer, [200] * 5 + [403])):
        answers = [manager.request(method, path, user.token, json=body) for method, path, body in requests]
        assert [answer.status_code for answer in answers] == expected, [answer.text for answer in answers]
    manager.wait_job(namespace, "held", reason="Stopped", notes="mine")
    assert manager.request("POST", job + "/resume", writer.token).ok
    assert "trainledger/stopped" not in kube.get(resource("TrainJob", "held", namespace))["metadata"].get(
        "annotations", {}
    )


def test_a_service_that_cannot_deliver_code_says_so(kube, namespace, manage, folder):
    done = commands_of(manage(), folder, namespace)("run", "train.py", status=1)
    assert "--own-image" in done.stderr
    assert kube.items("TrainJob", namespace) == []


@pytest.mark.usefixtures("plain_runtime")
def test_a_user_with_only_a_certificate_gets_no_more_than_its_rights(plane, kube, namespace, manage, kubelet, folder):
    manager, user = manage("--own-image", IMAGE, tls=True), accounts.new_user(kube, {})
    pair = plane.authority.client(user.username)
    kubeconfig = plane.kubeconfig(
        folder.parent / "config", {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}
    )
    command = commands_of(manager, folder, namespace, KUBECONFIG=str(kubeconfig))
    assert "kubectl create token" in command("get", "jobs", status=1).stderr

    resources = ["roles", "rolebindings", "serviceaccounts", "serviceaccounts/token"]
    delegate = {"apiGroups": ["", "rbac.authorization.k8s.io"], "resources": resources, "verbs": ["create", "patch"]}
    create = accounts.WRITE_JOBS | {"verbs": ["create", "patch"]}
    accounts.grant(kube, user, namespace, [delegate, accounts.READ_JOBS, accounts.READ_OUTPUT, create])
    assert "(val_loss=8.0)" in command("run", "--name", "mine", "train.py", "--depth", 1).stdout
    assert "forbidden" in command("delete", "mine", status=1).stderr
