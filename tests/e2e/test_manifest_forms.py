"""Manifests in the forms that people write outside Kubeflow's examples."""

import json
import re
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.legacy import pytorch_job
from support.manifests import Manifest, config_map, job, replicated_job, runtime, to_yaml, with_job, write
from support.processes import Cli
from support.studies import optimization_job


def rendered(cli: Cli, *manifests: Manifest) -> dict[str, Manifest]:
    items = json.loads(cli("render", "-f", "-", "-o", "json", stdin=to_yaml(*manifests)).stdout)["items"]
    return {item["kind"]: item for item in items}


def test_an_mpi_runtime_without_role_labels_goes_by_names(cli: Cli) -> None:
    jobs = [replicated_job("node") | {"name": name} for name in ("launcher", "node")]
    for entry in jobs:
        del entry["template"]["metadata"]
    policy = {"mpi": {"numProcPerNode": 4, "sshAuthMountPath": "/ssh"}}
    objects = rendered(cli, *with_job(runtime(*jobs, policy=policy), numNodes=2))

    launcher, workers = (entry["template"]["spec"] for entry in objects["JobSet"]["spec"]["replicatedJobs"])
    assert (workers.get("parallelism"), workers.get("completions")) == (2, 2)
    assert objects["ConfigMap"]["data"]["hostfile"] == "train-node-0-0.train slots=4\ntrain-node-0-1.train slots=4\n"
    for batch in (launcher, workers):
        pod = batch["template"]["spec"]
        assert objects["Secret"]["metadata"]["name"] in str(pod["volumes"])
        assert "/ssh" in [mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]]
    variables = launcher["template"]["spec"]["containers"][0]["env"]
    assert "OMPI_MCA_orte_default_hostfile" in [variable["name"] for variable in variables]


def test_generate_name_makes_a_new_job_each_time(api: Client, cli: Cli, tmp_path: Path) -> None:
    manifest = job("", "true") | {"metadata": {"generateName": "daily-"}}
    first, second = (api.apply(manifest)["items"][0]["name"] for _ in range(2))
    assert first != second
    assert re.fullmatch("daily-[a-z0-9]{5}", first)
    assert re.match("daily-[a-z0-9]{5}: Succeeded", cli("run", "-f", write(tmp_path / "job.yaml", manifest)).stdout)


def test_a_null_quantity_is_absent(cli: Cli) -> None:
    manifest = pytorch_job(workers=0, resources={"limits": {"cpu": "2", "amd.com/gpu": None}})
    (master,) = rendered(cli, manifest)["JobSet"]["spec"]["replicatedJobs"]
    assert master["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] == {"limits": {"cpu": "2"}}


def test_other_kinds_beside_a_job_are_passed_over_or_on(cli: Cli) -> None:
    other = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "etcd"}, "spec": {"replicas": 1}}
    text = to_yaml(other, pytorch_job())
    done = cli("render", "-f", "-", stdin=text)
    assert [item["kind"] for item in yaml.safe_load(done.stdout)["items"]] == ["JobSet", "Service"]
    assert "Deployment" in done.stderr
    kept, *converted = yaml.safe_load(cli("convert", "-f", "-", stdin=text).stdout)["items"]
    assert (kept, [item["kind"] for item in converted]) == (other, ["TrainingRuntime", "TrainJob"])


def test_a_runtimes_volume_named_like_the_tokens_survives(api: Client) -> None:
    name = "kubeflow-trainer-token"
    node = replicated_job(
        script="cat /settings/greeting; test -s $KUBEFLOW_TRAINER_SERVER_TOKEN",
        pod={"volumes": [{"name": name, "configMap": {"name": "settings"}}]},
        volumeMounts=[{"name": name, "mountPath": "/settings"}],
    )
    api.run(config_map("settings", greeting="hello"), *with_job(runtime(node)))
    assert api.logs("train") == "hello"


REFUSED = {
    "overrides": (to_yaml(job("train", "true", spec={"podTemplateOverrides": []})), ["2.2", "runtimePatches"]),
    "processes in a runtime": (
        to_yaml(*with_job(runtime(replicated_job(), policy={"torch": {"numProcPerNode": "auto"}}))),
        ["2.2", "torch: {}"],
    ),
    "no-break space": (
        to_yaml(job("train", "true")).replace("kind: ", "kind:\N{NO-BREAK SPACE}"),
        [":2:", "no-break space"],
    ),
    "grid of floats": (to_yaml(optimization_job(spec={"searchAlgorithm": {"grid": {}}})), ["categorical", "Int"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_says_what_to_write(cli: Cli, case: str) -> None:
    text, words = REFUSED[case]
    message = cli("render", "-f", "-", stdin=text, status=2).stderr
    assert [word for word in words if word not in message] == [], message
