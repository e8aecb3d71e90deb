"""Kubeflow's own client, and progress reports from pods."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest
import requests

from . import accounts, workload
from .kube import Kube, resource
from .kubelet import project
from .manage_jobs import Job, pod_spec
from .paths import kubeflow_program
from .service import environment
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


@contextlib.contextmanager
def calls_to(home: Path, program: str, *arguments: object):
    """Gives a function that sends its words to one of the programs that use Kubeflow's clients."""
    command = [*kubeflow_program(program), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(home, None), text=True, **pipes) as process:

        def call(*words: object):
            print(json.dumps(words), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, f"the client raised on {words}"
            return json.loads(answer)

        yield call
        process.kill()


@pytest.fixture
def client(plane, namespace, tmp_path):
    with calls_to(tmp_path, "manage_client.py", plane.admin_kubeconfig, namespace) as call:
        yield call


def test_kubeflows_client_trains_waits_reports_and_deletes(
    kube, namespace, node, client, manage, temporary, built_in_runtimes, tmp_path
):
    manager = manage(hooks=True)
    labelled = {obj["metadata"]["name"]: obj["metadata"]["labels"] for obj in map(temporary, built_in_runtimes)}
    frameworks = {name: labels["trainer.kubeflow.org/framework"] for name, labels in labelled.items()}
    assert client("runtimes").items() >= frameworks.items()

    name = client("train")
    job = Job(kube, resource("TrainJob", name, namespace))
    assert "train_model" in pod_spec(job.job_set())["containers"][0]["command"][-1]
    job.run(node)
    assert client("wait", name, "Running") == "Running"

    job.change(suspend=True)
    job.stop_pods()
    job.wait_condition("Suspended", "Suspended")
    job.change(suspend=False)
    job.run(node)
    assert client("wait", name, "Running") == "Running"

    assert client("report", project(kube, job.pods[0], tmp_path / "pod"))
    reported = eventually(lambda: job.status().get("trainerStatus"))
    assert reported["progressPercentage"] == 40
    assert {metric["name"]: metric["value"] for metric in reported["metrics"]} == {"loss": "0.31", "norm": "nan"}

    job.finish()
    assert client("wait", name, "Complete") == "Complete"
    assert client("jobs") == {name: "Complete"}
    client("delete", name)
    assert client("jobs") == {}
    assert manager.wait_job(*job.key, phase="Succeeded", deleted=True)["progress"]["metrics"]["loss"] == "0.31"


class Reporter:
    def __init__(self, kube: Kube, job: Job, root: Path):
        variables = project(kube, job.pods[0], root)
        self.url = variables["KUBEFLOW_TRAINER_SERVER_URL"]
        self.token = Path(variables["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read_text()
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = variables["KUBEFLOW_TRAINER_SERVER_CA_CERT"]

    def report(self, percentage: int, token: str | None = None) -> requests.Response:
        status = {"progressPercentage": percentage, "lastUpdatedTime": workload.timestamp()}
        headers = {"Authorization": f"Bearer {self.token if token is None else token}"}
        return self.session.post(self.url, json={"trainerStatus": status}, headers=headers, timeout=60)


def test_every_report_is_kept_and_status_writes_are_coalesced(kube, namespace, node, manage, tmp_path):
    manager = manage(tls=True)
    job = Job.create(kube, namespace).run(node)
    job.wait_running()
    reporter = Reporter(kube, job, tmp_path / "pod")
    assert (
        reporter.url
        == f"{manager.tls_url}/apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/train/status"
    )
    before = len(manager.writes("trainjobs/status"))
    assert [reporter.report(percentage).status_code for percentage in range(30)] == [200] * 30
    assert reporter.report(101).status_code == 422

    # What was acknowledged is durable, and the pod's copy of the authority still holds.
    manager.kill()
    manager.start()
    assert reporter.report(30).status_code == 200
    eventually(job.status, lambda status: status.get("trainerStatus", {}).get("progressPercentage") == 30)
    (series,) = manager.job(*job.key, "/metrics", metric="progressPercentage")["series"]
    assert [point["value"] for point in series["points"]] == [str(percentage) for percentage in range(31)]
    assert len(manager.writes("trainjobs/status")) - before < 15


def test_a_pods_token_reports_for_its_own_job_and_does_nothing_else(kube, namespace, node, manage, tmp_path):
    manager = manage(tls=True)
    jobs = [Job.create(kube, namespace, name).run(node) for name in ("mine", "theirs")]
    mine, theirs = (Reporter(kube, job, tmp_path / job.name) for job in jobs)
    assert mine.report(10).status_code == 200

    audience = f"trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/theirs/status"
    other_namespace = accounts.issue_token(kube, "default", "default", audiences=[audience])
    for token in (mine.token, other_namespace, accounts.issue_token(kube, "default", namespace)):
        response = theirs.report(99, token)
        assert (response.status_code, response.json()["kind"]) == (403, "Status")
    assert theirs.report(99, "not-a-token").status_code in (401, 403)
    assert manager.job(namespace, "theirs")["progress"]["samples"] == 0
    assert manager.request("GET", "/api/v1/jobs", mine.token).status_code == 401
    assert mine.token not in manager.get("/api/v1/events", limit=1000).text + manager.log()
