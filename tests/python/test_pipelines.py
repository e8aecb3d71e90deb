"""The launcher under kfp.local, against a real service."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
import yaml
from e2e.support.manifests import FOREVER, sh, until_exists
from e2e.support.processes import ROOT, eventually, is_alive, lines_of

from . import scripts
from .pipeline_runner import Run

both_kinds = pytest.mark.parametrize("kind", ["TrainJob", "PyTorchJob"])
EXAMPLE = ROOT / "examples/pipeline/pipeline.py"


@pytest.fixture
def launch(api, tmp_path):
    with ExitStack() as stack:

        def start(script, kind="TrainJob", retries=0, runs=1, api=api, **inputs):
            inputs = {"name": "fit", "kind": kind, "namespace": api.namespace, "server": api.service.url} | inputs
            inputs |= {"image": "unused", "command": sh(script)}
            run = Run(tmp_path, inputs, retries, runs, TRAINLEDGER_TOKEN=api.service.token)
            return stack.enter_context(closing(run))

        yield start


def assert_stopped(api, pid_file):
    (job,) = api.jobs()
    assert job["deleted"]
    (pid,) = lines_of(pid_file)
    eventually(lambda: not is_alive(int(pid)))


@both_kinds
def test_success_relays_output_gives_outputs_and_deletes_the_job(launch, api, kind, tmp_path):
    script = """
        echo "rank ${RANK:-$PET_NODE_RANK} of $PET_NNODES: $NOTE $EPOCHS"
        touch /shared/$PET_NODE_RANK
        until [ -e /shared/0 ] && [ -e /shared/1 ]; do sleep 0.05; done
        echo loss=0.5; echo '{"loss": 0.30000000000000004, "norm": NaN}'
    """
    run = launch(
        script,
        kind,
        worker_replicas=2,
        env={"NOTE": "$(HOSTNAME) 'ü'", "EPOCHS": 3},
        resources={"cpu": 1},
        volumes=[{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}],
        volume_mounts=[{"name": "shared", "mountPath": "/shared"}],
        labels={"team": "vision"},
    )
    output = run.finish()
    (job,) = api.jobs()
    assert (job["kind"], job["phase"], job["deleted"], len(job["pods"])) == (kind, "Succeeded", True, 2)
    assert job["labels"]["team"] == "vision" and job["labels"]["trainledger/pipeline-task"] == "launch-training-job"
    for rank in (0, 1):
        assert output.count(f"] rank {rank} of 2: $(HOSTNAME) 'ü' 3\n") == 1
    metrics = {"loss": 0.30000000000000004, "norm": "NaN"}
    assert run.outputs() == [{"name": job["name"], "namespace": api.namespace, "metrics": metrics}]
    (written,) = tmp_path.glob("local_outputs/*/launch-training-job/executor_output.json")
    assert json.loads(written.read_text())["artifacts"]["summary"]["artifacts"][0]["metadata"] == {"loss": 0.1 + 0.2}


@both_kinds
def test_a_failed_job_fails_the_step_with_its_reason(launch, api, kind):
    run = launch("echo the disk is full; exit 3", kind, delete_after_done=False)
    output = run.finish(status=1)
    (job,) = api.jobs()
    assert f"trainledger: error: {kind} {api.namespace}/{job['name']} failed (Error): {job['message']}" in output
    assert "the disk is full" in run.lines and run.outputs() == []
    assert not job["deleted"]


@both_kinds
def test_a_timeout_stops_the_job(launch, api, kind):
    run = launch(FOREVER, kind, job_timeout_seconds=3, delete_after_done=False)
    assert "trainledger: error: timed out after 3 s" in run.finish(status=1)
    (job,) = api.jobs()
    assert job["deleted"] and api.ended(job["name"], "Failed")["reason"] == "Deleted"


@pytest.mark.parametrize(("kind", "number"), [("TrainJob", signal.SIGINT), ("PyTorchJob", signal.SIGTERM)])
def test_a_signal_to_the_step_stops_the_job(launch, api, kind, number, tmp_path):
    run = launch(f"echo $$ >{tmp_path}/pid; echo started; {FOREVER}", kind)
    run.read_until("started")
    os.kill(run.step_pid(), number)
    assert f"the step was cancelled by {number.name}" in run.finish(status=1)
    assert_stopped(api, tmp_path / "pid")


def test_the_end_of_the_runner_stops_the_job(launch, api, tmp_path):
    run = launch(f"echo $$ >{tmp_path}/pid; echo started; {FOREVER}")
    run.read_until("started")
    step = run.step_pid()
    run.close()
    eventually(lambda: not is_alive(step))
    assert_stopped(api, tmp_path / "pid")


@both_kinds
def test_a_retry_re_attaches_to_the_running_job(launch, api, kind, tmp_path):
    script = f"echo ran >>{tmp_path}/runs; echo started; {until_exists(tmp_path / 'go')}; echo loss=0.5"
    run = launch(script, kind, retries=1)
    run.read_until("started")
    os.kill(run.step_pid(), signal.SIGKILL)
    run.read_until("trainledger: re-attached")
    (tmp_path / "go").touch()
    run.finish()
    assert lines_of(tmp_path / "runs") == ["ran"] and len(api.jobs()) == 1
    assert run.outputs()[0]["metrics"] == {"loss": 0.5}


@pytest.mark.parametrize(("kind", "deletes"), [("TrainJob", True), ("PyTorchJob", False)])
def test_a_retry_after_a_failed_job_trains_again(launch, api, kind, deletes, tmp_path):
    script = f"[ -e {tmp_path}/tried ] || {{ touch {tmp_path}/tried; exit 1; }}"
    launch(script, kind, retries=1, delete_after_done=deletes).finish()
    first, second = api.jobs()
    assert (first["phase"], second["phase"], first["name"]) == ("Failed", "Succeeded", second["name"])


def test_each_run_of_a_pipeline_trains_in_spite_of_the_cache(launch, api):
    run = launch("true", runs=2, delete_after_done=False)
    run.finish()
    first, second = api.jobs()
    assert [outputs["name"] for outputs in run.outputs()] == [first["name"], second["name"]]
    assert first["labels"]["trainledger/pipeline-run"] != second["labels"]["trainledger/pipeline-run"]


def test_the_step_outlasts_a_restart_of_the_service_and_repeats_no_line(launch, own_service, tmp_path):
    run = launch(f"echo before; {until_exists(tmp_path / 'go')}; echo after", api=own_service.api)
    run.read_until("before")
    own_service.kill()
    (tmp_path / "go").touch()
    own_service.start()
    run.finish()
    assert [line for line in run.lines if line in ("before", "after")] == ["before", "after"]


def test_a_refusal_fails_the_step_with_the_services_message(launch, api):
    output = launch("true", runtime="no-such-runtime").finish(status=1)
    (error,) = (line for line in output.splitlines() if line.startswith("trainledger: error:"))
    assert "no-such-runtime" in error and api.jobs() == []


def run_example(*arguments, cwd):
    env = os.environ | {"PYTHONPATH": str(scripts.SOURCE), "TMPDIR": str(cwd)}
    done = subprocess.run([sys.executable, EXAMPLE, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_runs_on_a_service_of_its_own(tmp_path):
    assert run_example(cwd=tmp_path).endswith(f"final loss: {9 * 0.6**40:.3g}\n")


def test_the_example_compiles_with_nothing_of_a_run_fixed(tmp_path):
    run_example("--compile", "pipeline.yaml", cwd=tmp_path)
    compiled = yaml.safe_load((tmp_path / "pipeline.yaml").read_text())
    task = compiled["root"]["dag"]["tasks"]["launch-training-job"]
    assert not task["cachingOptions"].get("enableCache")
    assert task["inputs"]["parameters"]["run_id"]["runtimeValue"]["constant"] == "{{$.pipeline_job_uuid}}"
    assert "namespace" not in task["inputs"]["parameters"]
    command = compiled["deploymentSpec"]["executors"]["exec-launch-training-job"]["container"]["command"]
    assert "trainledger" not in command[2] and '&& exec "$0" "$@"' in command[2]
    # Linux refuses a longer argument.
    assert max(map(len, command)) < 128 * 1024
