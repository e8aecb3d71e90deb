"""Kubeflow's two clients for tuning, unmodified, with their functions really run."""

import json
import subprocess

import pytest

from .paths import kubeflow_program
from .service import environment
from .studies import ALL_KINDS

pytest_plugins = [f"{__package__}.manage_fixtures"]


@pytest.fixture
def read_back(plane, namespace, tmp_path):
    def call(method: str):
        command = [*kubeflow_program("study_client.py"), method, plane.admin_kubeconfig, namespace]
        done = subprocess.run(command, env=environment(tmp_path, None), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return call


def test_optimizer_client_reads_back_the_best_trial(
    namespace, manage, kubelet, read_back, temporary, built_in_runtimes
):
    temporary(next(runtime for runtime in built_in_runtimes if runtime["metadata"]["name"] == "plain"))
    manager = manage(kinds=ALL_KINDS, hooks=True)
    seen = read_back("optimize")

    def loss(parameters):
        return float(parameters["rate"]) * len(parameters["shape"])

    assert seen["listed"] == {seen["name"]: "Complete"}
    assert len(seen["trials"]) == len(kubelet.runs()) == 3
    assert seen["best"] == min(seen["trials"], key=loss) == manager.study(namespace, seen["name"])["best"]["parameters"]
    assert float(seen["metrics"]["loss"]) == loss(seen["best"])


def test_katib_client_reads_back_the_best_trial(namespace, manage, kubelet, read_back):
    manager = manage(kinds=("experiments",), hooks=True)
    seen = read_back("tune")

    def accuracy(parameters):
        return int(parameters["depth"]) * len(parameters["shape"])

    assert len(seen["trials"]) == len(kubelet.runs()) == 3
    assert seen["best"] == manager.study(namespace, "tune")["best"]["parameters"]
    assert float(seen["metrics"]["accuracy"]) == accuracy(seen["best"]) == max(map(accuracy, seen["trials"]))
