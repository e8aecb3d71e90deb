"""Studies of a language model on a real API server: by the unmodified KatibClient.tune(), and by our own."""

import base64
import json
import re
from contextlib import closing

import pytest
from python.fine_tuning.corpus import LINES
from python.fine_tuning.workbench import Workbench
from trainledger import Client, LanguageModel, Volume, integer, tune

from .kube import resource
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

TOKEN = "hf_privateToken"


def pod_specs(kube, namespace):
    """Of the only JobSet, by the name of their replicated job."""
    (job_set,) = eventually(lambda: kube.items("JobSet", namespace))
    return {job["name"]: job["template"]["spec"]["template"]["spec"] for job in job_set["spec"]["replicatedJobs"]}


def test_our_trainer_accepts_the_trials_of_katibs_client(plane, kube, namespace, manage, tmp_path):
    manager = manage(kinds=("experiments", "pytorchjobs"), hooks=True)
    with closing(Workbench(tmp_path)) as bench:
        bench.hub.credentials.add(TOKEN)
        bench.hub.files["acme/lines/train.txt"] = LINES
        bench.call("katib_tune", plane.admin_kubeconfig, namespace, "tiny", TOKEN)
        pods = pod_specs(kube, namespace)
        (trial,) = eventually(lambda: manager.trials(namespace, "tiny"))
        experiment = kube.get(resource("Experiment", "tiny", namespace))
        (pattern,) = experiment["spec"]["metricsCollectorSpec"]["source"]["filter"]["metricsFormat"]

        def run(program, container, *more):
            """With a folder in the place of the volume."""
            words = [word.replace("/workspace", f"{tmp_path}/volume") for word in [*more, *container["args"]]]
            variables = {item["name"]: item["value"] for item in container.get("env", []) if "KATIB" in item["name"]}
            return bench.call("run", program, words, variables)

        folders = ("--model_dir=/workspace/model", "--dataset_dir=/workspace/dataset")
        fetched = run("initializer", pods["master"]["initContainers"][0], *folders)
        assert fetched == "Fetched the data set\nFetched the model\n"

        master, worker = (pods[role]["containers"][0] for role in ("master", "worker"))
        assert (master["args"][-1][0], worker["args"][-1][0]) == ("{", "'")
        for container in (master, worker):
            output = run("trainer", container)
            assert "Training on 18 examples" in output
            seen = [(name, float(value)) for name, value, *_ in re.findall(pattern, output)]
            assert [name for name, _ in seen].count("loss") == 4
            assert dict(seen)["train_loss"] > 0
            first_rate = next(value for name, value in seen if name == "learning_rate")
            assert first_rate == pytest.approx(float(trial["parameters"]["learning_rate"]))

    saved = json.loads((tmp_path / "volume/trials" / trial["name"] / "adapter/adapter_config.json").read_text())
    assert saved["r"] == int(trial["parameters"]["r"])


def test_tune_makes_one_volume_and_keeps_the_token_in_a_secret(
    plane, kube, namespace, manage, temporary, built_in_runtimes, tmp_path
):
    temporary(next(runtime for runtime in built_in_runtimes if runtime["metadata"]["name"] == "torch-distributed"))
    manager = manage(kinds=("experiments", "trainjobs"), hooks=True)
    (tmp_path / "lines.txt").write_bytes(LINES)
    target = LanguageModel(
        "acme/tiny", tmp_path / "lines.txt", token=TOKEN, lora={"r": integer(1, 8)}, volume=Volume(size="3Gi")
    )
    with Client(manager.url, token=plane.admin_token, namespace=namespace) as client:
        options = {"image": "trainer:1", "workers": 2, "resources": {"gpu": 1}, "max_trials": 1}
        study = tune(target, name="tiny", client=client, wait=False, **options)

        pod = pod_specs(kube, namespace)["node"]
        (container,) = pod["containers"]
        assert (container["image"], container["resources"]["limits"]) == ("trainer:1", {"nvidia.com/gpu": "1"})
        volumes = {volume.pop("name"): volume for volume in pod["volumes"]}
        mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
        assert mounted["/mnt/trainledger-studies"] == {"persistentVolumeClaim": {"claimName": "tiny-tune"}}
        assert mounted["/mnt/trainledger-upload"]["configMap"]["name"] == "tiny-tune"
        reference = {"secretKeyRef": {"name": "tiny-tune", "key": "HF_TOKEN"}}
        assert {"name": "HF_TOKEN", "valueFrom": reference} in container["env"]

        made = [resource(kind, "tiny-tune", namespace) for kind in ("PersistentVolumeClaim", "Secret", "ConfigMap")]
        claim, secret, _ = map(kube.get, made)
        assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
        assert claim["spec"]["resources"]["requests"] == {"storage": "3Gi"}
        assert base64.b64decode(secret["data"]["HF_TOKEN"]).decode() == TOKEN
        elsewhere = manager.export() + manager.log() + json.dumps([kube.items("Experiment", namespace), pod])
        assert TOKEN not in elsewhere and secret["data"]["HF_TOKEN"] not in elsewhere

        study.delete()
        # A claim's finalizer is removed by a controller that the test cluster lacks.
        assert all(not kube.exists(obj) or "deletionTimestamp" in kube.get(obj)["metadata"] for obj in made)
