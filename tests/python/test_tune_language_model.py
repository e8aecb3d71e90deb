"""Real fine-tuning on CPU: of distilgpt2 in the example, and of a tiny model with random weights everywhere else."""

import base64
import json
import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from e2e.support.client import Client as Checker
from e2e.support.processes import eventually
from e2e.support.service import Service
from trainledger import Client, HubDataset, LanguageModel, NoResult, Tuning, choice, loguniform, tune

from .fine_tuning.corpus import LINES, REVIEWS, json_lines
from .fine_tuning.stores import ObjectStore
from .fine_tuning.workbench import ROOT, Refused, Workbench, llm_python, variables

EXAMPLE = ROOT / "examples/fine-tuning"
TEXTS = [review["text"] for review in REVIEWS]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its pods find the package, and the libraries with `python`."""
    directory = tmp_path_factory.mktemp("fine-tuning")
    path = f"{Path(llm_python()).parent}:{os.environ['PATH']}"
    started = Service(directory, "--cpus", 64, PATH=path, **variables(directory))
    started.start()
    yield started
    started.close()


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    started = Workbench(tmp_path_factory.mktemp("workbench"))
    yield started
    started.close()


@pytest.fixture
def hub(bench):
    bench.hub.downloads.clear()
    bench.hub.credentials.clear()
    return bench.hub


@pytest.fixture
def s3():
    store = ObjectStore()
    yield store
    store.close()


@pytest.fixture
def client(client, monkeypatch):
    """The test's own interpreter lacks the libraries."""
    monkeypatch.setattr(Client, "python", llm_python())
    return client


def connection(client: Client, service: Service) -> dict:
    return {"server": service.url, "token": service.token, "namespace": client.namespace}


def curve(api: Checker, trial: dict, metric: str) -> dict[int, float]:
    return {point["step"]: float(point["value"]) for point in api.curve(trial["name"], metric)}


def test_the_example_fine_tunes_distilgpt2(service, bench, tmp_path):
    reach = {"TRAINLEDGER_SERVER": service.url, "TRAINLEDGER_TOKEN": service.token}
    done = subprocess.run(
        [llm_python(), EXAMPLE / "tune.py"],
        cwd=tmp_path,
        env=os.environ | variables(tmp_path) | reach,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert len((EXAMPLE / "tune.py").read_text().splitlines()) < 20

    with Client(service.url, token=service.token) as client:
        (view,) = client.studies()
        study = Tuning(view, client)
        trials = study.trials()
        assert [trial["phase"] for trial in trials] == ["Succeeded"] * 4
        assert len({trial["parameters"]["learning_rate"] for trial in trials}) == 4
        assert len({trial["parameters"]["r"] for trial in trials}) > 1
        for trial in trials:
            loss = curve(service.api, trial, "loss")
            assert list(loss) == list(range(1, 13))
            assert loss[12] < loss[1]
            assert curve(service.api, trial, "eval_loss") == {12: trial["objective"]}
            assert curve(service.api, trial, "learning_rate")[1] == pytest.approx(
                study.parameters(trial)["learning_rate"]
            )
            saved = json.loads((study.adapter(trial) / "adapter_config.json").read_text())
            assert saved["r"] == study.parameters(trial)["r"]
            assert saved["base_model_name_or_path"] == "distilbert/distilgpt2"
        assert sum("Fetched the model" in client.logs(trial["name"]) for trial in trials) == 1
        assert study.best["objective"] == min(trial["objective"] for trial in trials)
        assert done.stdout.startswith(f"{study.best_parameters} {study.best['objective']}\nKeeper's log:")

        lines = (EXAMPLE / "lighthouse.txt").read_text().splitlines()[:8]
        measured = bench.call("measure", study.adapter(), study.adapter().parents[2] / "model", lines)
        assert measured["tuned"] < measured["untuned"] - 1


def test_a_classifier_from_a_private_model_and_s3(service, api, client, bench, hub, s3):
    token, access_key, secret_key = "hf_privateModelToken", "AKIAREVIEWSREADER", "reviewsReaderSecretKey"
    hub.credentials.add(token)
    s3.credentials.add(access_key)
    rows = [{"text": review["text"], "tone": review["label"]} for review in REVIEWS]
    s3.files |= {
        "corpus/reviews/train.jsonl": json_lines(rows[:-12]),
        "corpus/reviews/validation.jsonl": json_lines(rows[-12:]),
        "corpus/reviews-old/train.jsonl": b"not JSON",
    }
    place = {"uri": "s3://corpus/reviews", "endpoint_url": s3.url, "access_key": access_key, "secret_key": secret_key}
    bench.call("tune_classifier", connection(client, service), "tone", place, token)
    study = Tuning("tone", client).wait()

    trials = study.trials()
    assert [trial["phase"] for trial in trials] == ["Succeeded"] * 2
    assert study.best["objective"] == float(study.best["metrics"]["eval_f1"]["latest"]) == 1
    assert list(curve(api, study.best, "eval_accuracy")) == [5, 10, 15, 20, 25, 30]
    assert bench.call("classify_with_best", connection(client, service), "tone", TEXTS[-12:]) == [
        row["tone"] for row in rows[-12:]
    ]

    # Both trials began at once.
    starts, ends = ([datetime.fromisoformat(trial[key]) for trial in trials] for key in ("startedAt", "finishedAt"))
    assert max(starts) < min(ends)
    assert +s3.downloads == {"corpus/reviews/train.jsonl": 1, "corpus/reviews/validation.jsonl": 1}
    assert +hub.downloads == {name: 1 for name in hub.files if name.startswith("acme/tiny/")}

    stored = [*service.directory.glob("ledger.db*"), service.log, *study.adapter().parents[2].rglob("*")]
    written = b"".join(file.read_bytes() for file in stored if file.is_file()) + service.export().encode()
    written += b"".join(file.read_bytes() for file in service.directory.glob("*.d/pods/*/output/*/*"))
    assert s3.url.encode() in written
    for secret in (token, access_key, secret_key):
        assert secret.encode() not in written
        assert base64.b64encode(secret.encode()) not in written


def test_two_workers_share_a_data_set_from_the_hub(api, client, bench, hub):
    hub.credentials.add("hf_linesToken")
    hub.files["acme/lines/train.txt"] = LINES
    target = LanguageModel(
        bench.model,
        HubDataset("acme/lines", split="train[:40]"),
        token="hf_linesToken",
        training={"learning_rate": loguniform(0.02, 0.03), "num_train_epochs": 4, "per_device_train_batch_size": 3},
        lora={"target_modules": choice([["c_attn", "c_fc"]])},
    )
    study = tune(target, workers=2, max_trials=1, env={"HF_ENDPOINT": hub.url}, client=client)

    assert [pod["phase"] for pod in api.job(study.best["name"])["pods"]] == ["Succeeded"] * 2
    assert {point.source for point in client.curves(study.best["name"])["loss"]} == {"node-0-0"}
    # 36 examples are 6 steps of two processes, and would be 12 of one.
    assert max(curve(api, study.best, "loss")) == 4 * 6
    assert +hub.downloads == {"acme/lines/train.txt": 1}
    assert study.best_parameters["target_modules"] == ["c_attn", "c_fc"]
    measured = bench.call("measure", study.adapter(), None, TEXTS)
    assert study.best["objective"] == pytest.approx(measured["tuned"], rel=0.2)
    assert measured["tuned"] < measured["untuned"] - 0.1


def test_a_stopped_trial_keeps_its_adapter_and_local_files_reach_a_remote_service(
    service, api, client, bench, tmp_path
):
    client.is_local = False
    (tmp_path / "my $(HOME) 'data'.csv").write_text("it's $HOME\n" + LINES.decode())
    target = LanguageModel(
        bench.model,
        tmp_path / "my $(HOME) 'data'.csv",
        text_column="it's $HOME",
        training={"learning_rate": 0.02, "max_steps": 10**6, "logging_steps": 10, "eval_steps": 30},
        lora={"r": choice([3])},
    )
    study = tune(target, pruner="median", max_trials=1, image="trainer", client=client, wait=False)
    (trial,) = eventually(study.trials, lambda trials: trials and (trials[0]["marks"] or trials[0]["finishedAt"]))
    api.request("POST", f"/api/v1/namespaces/{api.namespace}/studies/{study.name}/trials/{trial['name']}/stop")

    assert study.wait().best["phase"] == "Pruned"
    with pytest.raises(NoResult, match=f"{study.name}/trials/{trial['name']}/adapter on the study's volume"):
        study.adapter()
    volume = f"{service.store}.d/claims/{api.namespace}/{study.name}-tune"
    measured = bench.call("measure", study.adapter(volume=volume), None, TEXTS)
    assert measured["r"] == 3
    assert measured["tuned"] < measured["untuned"] - 0.1


def test_the_experiment_of_katibs_client_runs(api, client, hub, s3):
    """The file is what KatibClient.tune() 0.19 made beside transformers 4.38 and peft 0.3, which its extra pins."""
    text = (Path(__file__).parent / "fine_tuning/katib_experiment.json").read_text()
    experiment = json.loads(text.replace("ENDPOINT", s3.url))
    del experiment["metadata"]["namespace"]
    hub.credentials.add("TOKEN")
    s3.credentials.add("ACCESS_KEY")
    s3.files["corpus/reviews/train.jsonl"] = json_lines(REVIEWS)
    # No image is pulled, so its entry points are spelled out.
    replicas = experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["pytorchReplicaSpecs"]
    for replica in replicas.values():
        (trainer,) = replica["template"]["spec"]["containers"]
        trainer["command"] = ["python", "-m", "torch.distributed.run", "-m", "trainledger.llm.trainer"]
    (initializer,) = replicas["Master"]["template"]["spec"]["initContainers"]
    initializer["command"] = ["python", "-m", "trainledger.llm.initializer"]
    initializer["command"] += ["--model_dir", "/workspace/model", "--dataset_dir", "/workspace/dataset"]
    initializer["env"] = [{"name": "HF_ENDPOINT", "value": hub.url}]
    api.apply(experiment)
    best = Tuning("tiny", client).wait().best

    output = client.logs(best["name"])
    assert "Training on 43 examples in 2 process(es)" in output
    assert best["objective"] == float(re.search(r"'train_loss': ([\d.]+)", output)[1])
    assert [point.step for point in client.curves(best["name"])["eval_accuracy"]] == [3, 6]


def test_katibs_fields_are_cast_renamed_or_dropped(bench):
    training = {
        "learning_rate": "1e-3",
        "weight_decay": "0",
        "per_device_train_batch_size": "4",
        "logging_steps": "0.5",
        "eval_steps": "20",
        "logging_first_step": "True",
        "dataloader_drop_last": "false",
        "run_name": "7",
        "evaluation_strategy": "steps",
        "warmup_ratio": "0.25",
        "warmup_steps": 0,
        "hub_token": "<HUB_TOKEN>",
        "report_to": ["tensorboard"],
        "adafactor": False,
    }
    lora = {"r": "4.0", "lora_alpha": "12.5", "lora_dropout": None, "init_lora_weights": "False", "bias": "all"}
    expected = {
        "learning_rate": 0.001,
        "weight_decay": 0,
        "per_device_train_batch_size": 4,
        "logging_steps": 0.5,
        "eval_steps": 20,
        "logging_first_step": True,
        "dataloader_drop_last": False,
        "run_name": "7",
        "eval_strategy": "steps",
        "warmup_steps": 0.25,
        "hub_token": None,
        "report_to": [],
        "r": 4,
        "lora_alpha": 12.5,
        "lora_dropout": 0.0,
        "init_lora_weights": False,
        "bias": "all",
    }
    assert repr(bench.call("settings", training, lora, list(expected))) == repr(expected)


def test_scores(bench):
    # The classes' F1 are 4/5, 2/4 and 0.
    assert bench.call("scores", [0, 0, 1, 1, 1], [0, 0, 0, 1, 2]) == pytest.approx({"accuracy": 0.6, "f1": 1.3 / 3})


CLASSIFY = "--transformer_type=AutoModelForSequenceClassification"


def train(bench: Workbench, directory: Path, rows: list[dict], *flags: str) -> str:
    (directory / "rows.jsonl").write_bytes(json_lines(rows))
    usual = [
        "--strict",
        f"--model_uri={bench.model}",
        "--transformer_type=AutoModelForCausalLM",
        f"--dataset_dir={directory}/dataset",
        "--dataset_provider=files",
        f"--dataset_provider_parameters={json.dumps({'path': f'{directory}/rows.jsonl'})}",
    ]
    return bench.call("run", "trainer", [*usual, *flags])


@pytest.mark.parametrize("task", ["--transformer_type=AutoModelForCausalLM", CLASSIFY])
def test_losses_compare_between_trials_that_accumulate_gradients_and_those_that_do_not(bench, tmp_path, task):
    def loss(batch: int, accumulated: int) -> float:
        fields = {"max_steps": 1, "per_device_train_batch_size": batch, "gradient_accumulation_steps": accumulated}
        output = train(
            bench, tmp_path, REVIEWS, task, "--eval_fraction=0", f"--training_parameters={json.dumps(fields)}"
        )
        assert "eval_loss" not in output
        return float(re.search(r"'train_loss': ([\d.]+)", output)[1])

    # Dropout makes the difference.
    assert loss(12, 4) == pytest.approx(loss(48, 1), rel=0.2)


@pytest.mark.parametrize(
    ("flags", "rows", "message"),
    [
        (["--training_field=learnin_rate=1"], REVIEWS, "no field 'learnin_rate'; did you mean 'learning_rate'?"),
        (["--training_field=learning_rate=fast"], REVIEWS, "learning_rate must be a number, not 'fast'"),
        (["--training_field=lr_scheduler_type=wavy"], REVIEWS, "TrainingArguments: wavy is not a valid"),
        (["--lora_field=r=2.5"], REVIEWS, "r must be a whole number, not 2.5"),
        (["--lora_field=use_dora=maybe"], REVIEWS, "use_dora must be true or false"),
        (["--lora_field=task_type=SEQ_CLS"], REVIEWS, "task_type is SEQ_CLS, but the model's task is CAUSAL_LM"),
        (['--lora_field=target_modules=["query"]'], REVIEWS, "LoraConfig: Target modules {'query'} not found"),
        (["--model_uri=/no/such/model"], REVIEWS, "there is no model in /no/such/model"),
        (["--text_column=body"], REVIEWS, "no column 'body', only text, label"),
        ([], [{"text": " "}], "train split has no text"),
        ([], [{"text": 1}], "the column 'text' does not hold text"),
        ([], REVIEWS[:1], "one example, so none can be held out"),
        ([CLASSIFY], REVIEWS[:3], "'label' has only one class"),
        ([CLASSIFY, "--num_labels=1"], REVIEWS, "num_labels is 1, but the column 'label' has 2 classes"),
        ([CLASSIFY], [{"text": "tea", "label": -1}] * 2, "needs a name or a whole number from 0"),
    ],
)
def test_the_trainer_names_what_is_wrong(bench, tmp_path, flags, rows, message):
    with pytest.raises(Refused, match=f"^error: .*{re.escape(message)}"):
        train(bench, tmp_path, rows, *flags)


def test_the_initializer_fetches_again_only_for_another_source(bench, s3, tmp_path):
    s3.credentials |= {"first-key", "second-key"}
    s3.files |= {"corpus/a.txt": LINES, "corpus/b.txt": LINES, "corpus/bad/../../escaped.txt": LINES}

    def fetch(key: str, access_key: str = "first-key") -> str:
        place = {"endpoint_url": s3.url, "bucket_name": "corpus", "file_key": key}
        parameters = json.dumps(place | {"access_key": access_key, "secret_key": "unchecked"})
        flags = ["--dataset_provider=s3", f"--dataset_provider_parameters={parameters}"]
        return bench.call("run", "initializer", [*flags, f"--dataset_dir={tmp_path}/dataset"])

    assert fetch("a.txt") == "Fetched the data set\n"
    for key, message in {"missing": "no object or folder s3://corpus/missing", "bad": "outside"}.items():
        with pytest.raises(Refused, match=f"^error: .*{message}"):
            fetch(key)
    assert fetch("a.txt", "second-key") == "The data set is already on the volume\n"
    assert fetch("b.txt") == "Fetched the data set\n"
    assert s3.downloads == {"corpus/a.txt": 1, "corpus/b.txt": 1}
    assert sorted(file.name for file in tmp_path.iterdir()) == [".dataset.lock", "dataset"]
