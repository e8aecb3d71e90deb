"""PyTorchJobs and JAXJobs with real JAX and PyTorch, and their conversion to TrainJobs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.client import Client
from support.legacy import jax_job, pytorch_job, replicas_of
from support.manifests import config_map, container, env, job, to_yaml
from support.processes import ROOT, Cli, path_with
from support.service import Service

JAX_EXAMPLE = "examples/jaxjob/jaxjob.yaml"
TORCH_EXAMPLE = "examples/pytorchjob/pytorchjob.yaml"


@pytest.fixture(scope="module")
def torch_api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    service = Service(tmp_path_factory.mktemp("torch"), PATH=path_with("torch"))
    service.start()
    yield service.api
    service.close()


def assert_trained_together(api: Client, name: str, greeting: str) -> None:
    outputs = [api.logs(name, rank=rank) for rank in (0, 1)]
    assert all(greeting in output.splitlines() for output in outputs)
    first, second = (re.findall(r"^weights_sha256: ([0-9a-f]{64})$", output, re.MULTILINE) for output in outputs)
    assert len(first) == 1
    assert first == second
    (series,) = api.get(api.path(name, "/metrics"), metric="loss")["series"]
    losses = [float(point["value"]) for point in series["points"]]
    assert len(losses) >= 100
    assert max(losses[-10:]) < losses[0] / 2


def test_the_jax_example_trains_in_two_processes(cli: Cli, serve, tmp_path: Path) -> None:
    store = tmp_path / "jax.db"
    assert cli("run", "-f", JAX_EXAMPLE, "--store", store, PATH=path_with("jax")).stdout.startswith(
        "jaxjob-demo: Succeeded"
    )
    api = serve(store=store).api
    assert_trained_together(api, "jaxjob-demo", "process_count=2")
    assert api.curve("jaxjob-demo", "eval_loss", source="report")


def test_the_pytorch_example_trains_on_a_master_and_a_worker(torch_api: Client) -> None:
    torch_api.cli("apply", "-f", TORCH_EXAMPLE)
    view = torch_api.ended("pytorchjob-demo")
    assert [(pod["replicatedJob"], pod["rank"]) for pod in view["pods"]] == [("master", 0), ("worker", 1)]
    assert_trained_together(torch_api, "pytorchjob-demo", "world_size=2")


def test_elastic_workers_meet_through_torchrun(torch_api: Client) -> None:
    command = ["torchrun", str(ROOT / "examples/torch/train.py"), "--steps=200"]
    spec = {"nprocPerNode": "1", "elasticPolicy": {"rdzvId": "meeting", "maxRestarts": 0}}
    torch_api.run(pytorch_job(command, master=False, workers=2, restart="Never", spec=spec))
    # The rendezvous gives out the ranks, so either pod may have the losses.
    outputs = [torch_api.logs("train", rank=rank) for rank in (0, 1)]
    assert all("world_size=2" in output.splitlines() for output in outputs)
    first, second = (re.findall(r"^weights_sha256: (\w+)$", output, re.MULTILINE) for output in outputs)
    assert len(first) == 1
    assert first == second


def test_the_converted_pytorch_example_trains_too(torch_api: Client, cli: Cli) -> None:
    api = Client(torch_api.service, "converted")
    api.cli("apply", "-f", "-", stdin=cli("convert", "-f", TORCH_EXAMPLE, "-n", api.namespace).stdout)
    assert api.ended("pytorchjob-demo")["kind"] == "TrainJob"
    assert_trained_together(api, "pytorchjob-demo", "world_size=2")


def test_a_converted_jax_job_keeps_its_variables_and_its_deadline(api: Client, cli: Cli) -> None:
    script = (
        "echo $PROCESS_ID/$NUM_PROCESSES $PEER; test $COORDINATOR_ADDRESS:$COORDINATOR_PORT = $JAX_COORDINATOR_ADDRESS"
    )
    manifest = jax_job(script, workers=3, policy={"activeDeadlineSeconds": 600}, env=env(PEER="train-worker-2"))
    done = cli("convert", "-f", "-", "-n", api.namespace, "-o", "json", stdin=to_yaml(config_map("a"), manifest))
    items = json.loads(done.stdout)["items"]
    assert [item["kind"] for item in items] == ["ConfigMap", "TrainingRuntime", "TrainJob"]
    assert items[2]["spec"]["activeDeadlineSeconds"] == 600
    assert "train-node-0-2.train" in done.stdout

    api.run(*items)
    assert [api.logs("train", rank=rank) for rank in range(3)] == [f"{rank}/3 127.0.0.1\n" for rank in range(3)]


def test_convert_says_what_does_not_carry_over(cli: Cli) -> None:
    policy = {"cleanPodPolicy": "All", "ttlSecondsAfterFinished": 5, "schedulingPolicy": {"queue": "a"}}
    manifest = pytorch_job(restart="ExitCode", policy=policy, spec={"elasticPolicy": {"maxRestarts": 1}})
    replicas_of(manifest)["Master"]["template"]["spec"]["containers"] = [container("pytorch", image="another")]
    notes = cli("convert", "-f", "-", stdin=to_yaml(manifest)).stderr
    for words in ("the Master differs in", ".image", "ExitCode", "elasticPolicy", *policy):
        assert words in notes
    assert not any(words in cli("convert", "-f", JAX_EXAMPLE).stderr for words in ("Master", "runPolicy"))

    assert "none of these: " in cli("convert", "-f", "-", stdin=to_yaml(job("a", "true")), status=2).stderr
    assert "Always" in cli("convert", "-f", "-", stdin=to_yaml(jax_job(restart="Always")), status=2).stderr
