"""tune() for functions, and what it refuses."""

import os
import random
import sys
import time
from pathlib import Path

import pytest
import trainledger
from e2e.support.processes import eventually
from e2e.support.studies import batch_job, experiment
from trainledger import (
    S3,
    Invalid,
    LanguageModel,
    NoResult,
    NotFound,
    StudyFailed,
    Tuning,
    choice,
    integer,
    loguniform,
    tune,
    uniform,
)
from trainledger.tuning.direction import default_direction

from . import scripts

HEAVY = {"boto3", "datasets", "huggingface_hub", "numpy", "pandas", "peft", "torch", "transformers"}


def parabola(x, offset=0):
    return (x - 3) ** 2 + offset


def test_a_script_tunes_a_function_without_a_server_or_a_heavy_library(tmp_path):
    output = scripts.run(
        tmp_path,
        f"""
        import sys

        class Tripwire:
            def find_spec(self, name, path, target=None):
                assert name not in {HEAVY}, name

        sys.meta_path.insert(0, Tripwire())
        from trainledger import integer, tune

        def parabola(x, offset):
            return (x - 3) ** 2 + offset

        study = tune(parabola, dict(x=integer(1, 5), offset=0.5), algorithm="grid", parallel_trials=2)
        print(study.best_parameters, study.best["objective"], len(study.trials()), study.study["reason"])
        """,
    )
    assert output == "{'x': 3} 0.5 5 ExperimentSuggestionEndReached\n"


def test_values_arrive_with_their_types(client):
    def show(rate, share, width, depth, value):
        print("got", ascii([rate, share, width, depth, value]))
        print(f"score={len(repr(value))}")

    values = ["a b", "8", 8, 0.5, True, None, "", 'it\'s $(HOME) $$ ${trialParameters.rate} "é"\n', [1, {"a": 2}]]
    spaces = {
        "rate": loguniform(1e-9, 1e-7),
        "share": uniform(1, 2, step=1),
        "width": integer(16, 64, step=16),
        "depth": integer(1, 1000, log=True),
        "value": choice(values),
    }
    first = [{"rate": 1e-8, "share": 2, "width": 32, "depth": 7, "value": value} for value in values]
    options = {"first_trials": first, "max_trials": len(values) + 3, "parallel_trials": 4}
    study = tune(show, spaces, objective="score", direction="maximize", client=client, **options)

    given = [study.parameters(trial) for trial in study.trials()]
    assert repr([one["value"] for one in given[: len(values)]]) == repr(values)
    for trial, one in zip(study.trials(), given, strict=True):
        assert f"got {[one[name] for name in spaces]!a}\n" in client.logs(trial["name"])
        assert 1e-9 <= one["rate"] <= 1e-7 and repr(one["share"]) in ("1.0", "2.0")
        assert one["width"] in (16, 32, 48, 64) and type(one["depth"]) is int
    assert study.best_parameters["value"] == values[7]


def test_what_is_returned_beats_what_is_printed(client):
    def fit(x):
        print(f"epoch=1 loss={-x}")
        print(f"100%|##| 5/5 [00:01<00:00, 4.2it/s, loss={-x}]", end="\r", file=sys.stderr)
        return x

    study = tune(fit, {"x": integer(1, 2)}, algorithm="grid", parallel_trials=2, client=client)
    assert (study.best_parameters, study.best["objective"], study.best_caveat) == ({"x": 1}, 1, None)


def test_a_best_trial_that_was_stopped_says_so(api, client, caplog):
    def fit(x):
        trainledger.report(loss=0.5, recall=0.9)
        trainledger.report(loss=0.75, recall=0.1)
        time.sleep(600)

    study = tune(fit, {"x": integer(1, 2)}, strategy="min", max_trials=1, client=client, wait=False)
    (trial,) = eventually(lambda: client.trials(study.name, phase="Running"))
    api.until(trial["name"], lambda job: job["progress"]["samples"] == 2)
    api.cli("trials", study.name, "--stop", trial["name"])
    caveat = study.wait().best_caveat
    assert "stopped" in caveat
    for shown in (repr(study), caplog.text, study.study["message"], api.cli("describe", "study", study.name).stdout):
        assert caveat in shown
    assert client.trials_frame(study.name).loc[1, ["objective", "metrics.recall"]].tolist() == [0.5, 0.9]


def test_only_a_name_that_says_more_is_better_needs_a_direction():
    more = "accuracy val_acc valAcc top1-acc acc5 eval/f1 macroF1 AUC val_AUROC mean_reward BLEU4 rougeL mAP mAP@0.5"
    for name in [*more.split(), "mIoU", "precision", "recall@10", "F1Score"]:
        with pytest.raises(ValueError, match="direction="):
            default_direction(name)
    less = "loss error accuracy_loss accuracyError dice_loss brier_score mape accumulated heatmap underscore wer"
    assert {default_direction(name) for name in less.split()} == {"minimize"}


def test_a_pruner_ends_bad_trials(client):
    def descend(floor):
        for step in range(1, 6):
            trainledger.report(loss=floor + 1 / step, floor=floor, step=step)
        if floor > 2:
            time.sleep(600)

    study = tune(
        descend,
        {"floor": integer(1, 9)},
        metrics=["floor"],
        pruner="median",
        pruner_settings={"min_trials_required": 2, "start_step": 2},
        first_trials=[{"floor": floor} for floor in (2, 1, 9)],
        max_trials=3,
        client=client,
    )
    assert [trial["phase"] for trial in study.trials()] == ["Succeeded", "Succeeded", "Pruned"]
    assert (study.best["objective"], study.best["metrics"]["floor"]["latest"]) == (1.2, "1")


def test_the_goal_ends_a_study(client):
    first = [{"x": 9}, {"x": 4}]
    study = tune(parabola, {"x": integer(0, 9)}, goal=1, first_trials=first, client=client)
    assert (study.study["reason"], len(study.trials())) == ("ExperimentGoalReached", 2)


def test_a_second_call_attaches_and_a_higher_budget_goes_on(client):
    def run(max_trials, name="again"):
        study = tune(parabola, {"x": uniform(0, 9)}, name=name, max_trials=max_trials, seed=5, client=client)
        return study.trials()

    first = run(2)
    assert run(2) == first
    longer = run(3)
    assert longer[:2] == first and longer[2]["phase"] == "Succeeded"
    assert Tuning("again", client).best["objective"] == min(trial["objective"] for trial in longer)
    assert [trial["parameters"] for trial in run(2, "same-seed")] == [trial["parameters"] for trial in first]


def test_a_changed_call_makes_a_new_study_and_an_earlier_one_finds_its_own(client, caplog):
    def run(offset, name="n" * 40):
        return tune(parabola, {"x": integer(3, 4), "offset": offset}, name=name, max_trials=1, client=client)

    first, second = run(1), run(2)
    assert (first.name, second.name) == ("n" * 40, "n" * 38 + "-2")
    assert f"came from another call, so this is the new study {second.name}" in caplog.text
    assert run(1).study == first.refresh().study
    first.delete()
    assert run(2).study["uid"] == second.study["uid"]
    second.delete()
    assert run(2).name == first.name


def test_the_same_call_tries_again_after_a_failure(client, tmp_path):
    def run():
        return tune(lambda x: int((tmp_path / "data").read_text()), X, name="read", max_trials=1, client=client)

    with pytest.raises(StudyFailed, match="FileNotFoundError"):
        run()
    (tmp_path / "data").write_text("5")
    study = run()
    assert (study.name, study.best["objective"]) == ("read-2", 5)


def test_an_extended_study_is_still_that_of_its_call(client):
    def run():
        return tune(parabola, {"x": uniform(0, 9)}, name="more", max_trials=1, client=client)

    assert len(run().extend(1).wait().trials()) == 2
    again = run()
    assert (again.name, len(again.trials())) == ("more", 2)


def test_what_a_trial_saves_is_reached_from_the_study(client, tmp_path):
    def fit(x):
        Path("model.txt").write_text(f"model {x}")
        Path(os.environ["TRAINLEDGER_OUTPUT_DIR"], "notes.txt").write_text(f"notes {x}")
        return parabola(x)

    study = tune(fit, {"x": integer(2, 3)}, algorithm="grid", parallel_trials=2, client=client)
    saved = {item["path"]: Path(item["address"]).read_text() for item in study.artifacts()}
    assert saved == {"model.txt": "model 3", "notes.txt": "notes 3"}
    assert study.download("model.txt", tmp_path).read_text() == "model 3"
    assert client.download(study.name, "notes.txt", tmp_path).read_text() == "notes 3"
    (other,) = (trial for trial in study.trials() if trial["name"] != study.best["name"])
    assert study.download("model.txt", tmp_path, trial=other).read_text() == "model 2"
    assert client.wait(client.rerun(study.name))["progress"]["metrics"] == {"loss": "0"}


def test_workers_resources_and_secrets_reach_a_trial(service, api, client):
    def measure(x):
        print("rank", os.environ["JOB_COMPLETION_INDEX"], "has", os.environ["GREETING"])
        return {"loss": len(os.environ["LICENCE"])}

    secret = "not-for-the-log"
    options = {"workers": 2, "resources": {"cpu": "250m"}, "env": {"GREETING": "$(HOME)"}, "max_trials": 1}
    study = tune(measure, {"x": integer(1, 2)}, secrets={"LICENCE": secret}, client=client, **options)
    assert study.best["objective"] == len(secret)
    assert "rank 1 has $(HOME)" in client.logs(study.best["name"])
    trainer = api.desired(study.best["name"])["job"]["spec"]["trainer"]
    assert trainer["resourcesPerNode"]["requests"] == {"cpu": "250m"}
    assert secret not in service.export()

    stored = service.directory / f"ledger.db.d/secrets/{api.namespace}/{study.name}-tune"
    assert stored.exists()
    study.delete()
    assert study.refresh().study["deleted"] and not stored.exists()


def test_deleting_a_running_study_waits_for_its_pods_to_leave_the_volume(service, api, client):
    script = "trap 'sleep 1; touch /data/adapter; exit' TERM; touch /data/started; sleep 600 & wait"
    trial = batch_job(script, volumeMounts=[{"name": "data", "mountPath": "/data"}], args=["${trialParameters.x}"])
    trial["spec"]["template"]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "a-tune"}}]
    api.apply(experiment(trial, name="a"))
    claim = service.directory / f"ledger.db.d/claims/{api.namespace}/a-tune"
    eventually((claim / "started").exists)
    Tuning("a", client).delete()
    assert not claim.exists()
    assert [bool(pod["finishedAt"]) for view in api.jobs() for pod in view["pods"]] == [True]


def test_failures_say_why(client):
    def divide(x):
        return x / 0

    def sleep(x):
        time.sleep(600)

    space = {"x": integer(1, 9)}
    with pytest.raises(StudyFailed, match=r"(?s)divide-\w+ failed.*ZeroDivisionError") as failed:
        tune(divide, space, max_trials=2, client=client)
    assert isinstance(failed.value, NoResult)
    with pytest.raises(StudyFailed, match=r"(?s)ExperimentFailed.*DeadlineExceeded") as failed:
        tune(sleep, space, max_failed_trials=1, trial_deadline_seconds=1, client=client)
    assert failed.value.study["counts"]["total"] == 1


def model(dataset="acme/lines", name="acme/tiny", **options):
    return LanguageModel(name, dataset, **{"lora": {"r": integer(1, 4)}} | options)


X = {"x": integer(1, 9)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tune: uniform(2, 1), ValueError, "needs low < high"),
        (lambda tune: uniform(0, float("inf")), TypeError, "finite numbers"),
        (lambda tune: uniform(0, 1, step=0), ValueError, "step > 0"),
        (lambda tune: loguniform(0, 1), ValueError, "low > 0"),
        (lambda tune: integer(1, 2.5), TypeError, "whole numbers"),
        (lambda tune: choice([]), ValueError, "at least one"),
        (lambda tune: choice("abc"), TypeError, "a list of values"),
        (lambda tune: choice([1, 1]), ValueError, "1 twice"),
        (lambda tune: choice([len]), TypeError, "that JSON can hold"),
        (lambda tune: tune("gpt2"), TypeError, "a function or a LanguageModel"),
        (lambda tune: tune(parabola, {"x": 1}), ValueError, "nothing to search"),
        (lambda tune: tune(parabola, {"y": integer(1, 2)}), TypeError, "do not suit parabola"),
        (lambda tune: tune(parabola, {"x": [integer(1, 2)]}), TypeError, "only a whole value"),
        (lambda tune: tune(parabola, X, workers=0), ValueError, "workers must be"),
        (lambda tune: tune(parabola, X, metrics="f1"), TypeError, "a list of names"),
        (lambda tune: tune(parabola, X, pruner_settings={"a": 1}), ValueError, "need a pruner"),
        (lambda tune: tune(parabola, X, env={"A": "1"}, secrets={"A": "2"}), ValueError, "A is given both"),
        (lambda tune: tune(parabola, X, algorithm="tep"), Invalid, "tep"),
        (lambda tune: tune(parabola, X, direction="up"), Invalid, "maximize"),
        (lambda tune: tune(parabola, X, objective="accuracy"), ValueError, 'give direction="maximize"'),
        (lambda tune: tune(model(), X), TypeError, "takes no parameters"),
        (lambda tune: tune(model(task="translation")), ValueError, "task must be"),
        (lambda tune: tune(model(num_labels=2)), ValueError, "needs task='classification'"),
        (lambda tune: tune(model(eval_fraction=1)), ValueError, "eval_fraction must be"),
        (
            lambda tune: tune(model(), objective="eval_accuracy", direction="maximize"),
            ValueError,
            "needs task='classification'",
        ),
        (lambda tune: tune(model(lora=8)), TypeError, "lora must be a dictionary"),
        (lambda tune: tune(model(training={"seed": len})), TypeError, "training's seed must be"),
        (lambda tune: tune(model(training={"push_to_hub": True})), ValueError, "one repository"),
        (lambda tune: tune(model("missing.txt")), FileNotFoundError, "no file or folder .*missing.txt"),
        (lambda tune: tune(model(name="./missing")), FileNotFoundError, "neither a name on the hub nor a folder"),
        (lambda tune: S3("corpus/a.txt"), ValueError, "s3://BUCKET/KEY"),
        (lambda tune: S3("s3://corpus", access_key="a"), ValueError, "both access_key and secret_key"),
    ],
)
def test_bad_input_is_named_and_starts_nothing(client, call, error, message):
    with pytest.raises(error, match=message):
        call(lambda *arguments, **options: tune(*arguments, name="bad", client=client, wait=False, **options))
    with pytest.raises(NotFound):
        client.study("bad")


def test_what_a_cluster_cannot_get_is_refused(client, tmp_path):
    client.is_local = False
    (tmp_path / "large.txt").write_bytes(random.randbytes(1_100_000))
    with pytest.raises(ValueError, match="give the image"):
        tune(model(), client=client)
    with pytest.raises(ValueError, match="on a cluster at most 120,000 fit"):
        tune(parabola, X | {"offset": random.randbytes(120_000)}, client=client)
    with pytest.raises(ValueError, match="too large to send to a cluster"):
        tune(model(tmp_path / "large.txt"), image="trainer", client=client)


def test_credentials_are_not_shown():
    source = S3("s3://corpus", access_key="hidden-1", secret_key="hidden-2")
    shown = repr(model(source, token="hidden-3", training={"hub_token": "hidden-3"}))
    assert "s3://corpus" in shown and "hidden" not in shown
