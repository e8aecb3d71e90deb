"""How an assignment becomes a job."""

import re
from pathlib import Path

import pytest
from support.client import Client, View
from support.manifests import Manifest, config_map, container, replicated_job, runtime, to_yaml, until_exists
from support.processes import eventually
from support.studies import (
    Build,
    Studies,
    batch_job,
    choices,
    column,
    experiment,
    in_order,
    optimization_job,
    train_job,
)

COMPLETE = 'status.conditions.#(type=="Complete")#|#(status=="True")#'
FAILED = 'status.conditions.#(type=="Failed")#|#(status=="True")#'
ONE = [choices("x", 1)]


def output_of_best(api: Client, study: View) -> list[str]:
    return api.logs(study["best"]["name"], uid=study["best"]["job"]).splitlines()


def from_config_map(api: Client) -> Manifest:
    source = {"configMapName": "templates", "configMapNamespace": api.namespace, "templatePath": "trial.yaml"}
    return {"trialSpec": None, "configMap": source, "successCondition": COMPLETE, "failureCondition": FAILED}


def templates(text: str) -> Manifest:
    return config_map("templates", **{"trial.yaml": text})


def test_an_optimization_job_passes_parameters_in_both_cases(api: Client, studies: Studies) -> None:
    script = "env | grep ^KUBEFLOW_TRAINER_OPT_ | LC_ALL=C sort; echo loss=1"
    study = studies.run(optimization_job(script, [choices("batchSize", "a b")]))
    assert output_of_best(api, study)[:-1] == [
        "KUBEFLOW_TRAINER_OPT_BATCHSIZE=a b",
        "KUBEFLOW_TRAINER_OPT_batchSize=a b",
    ]

    (job,) = api.jobs(labelSelector="trainer.kubeflow.org/optimization-job=tune")
    assert (job["study"], job["deleted"]) == ({"name": "tune", "uid": study["uid"]}, False)
    assert job["labels"]["trainledger/study-uid"] == study["uid"]
    assert re.fullmatch("tune-[a-z0-9]{8}", job["name"])


@pytest.mark.parametrize(("shape", "kind"), [(train_job, "TrainJob"), (batch_job, "Job")])
@pytest.mark.parametrize("retain", [False, True])
def test_an_experiments_job(api: Client, studies: Studies, shape: Build, kind: str, retain: bool) -> None:
    manifest = experiment("echo $KATIB_TRIAL_NAME; echo loss=$x", shape=shape, template={"retain": retain})
    manifest["metadata"]["labels"] = {"team": "vision"}
    study = studies.run(manifest)
    name = study["best"]["name"]

    job = eventually(lambda: api.job(name), lambda job: job["deleted"] != retain)
    assert (job["kind"], job["phase"], job["uid"]) == (kind, "Succeeded", study["best"]["job"])
    labels = {"team": "vision", "katib.kubeflow.org/experiment": "tune", "katib.kubeflow.org/trial": name}
    assert labels.items() <= job["labels"].items()
    assert output_of_best(api, study)[0] == name


def test_the_longest_name_leaves_room_for_the_pods(studies: Studies) -> None:
    assert re.fullmatch("a{36}-[a-z0-9]{8}", studies.run(experiment(name="a" * 40))["best"]["name"])


def test_references_to_the_trial_itself(api: Client, studies: Studies) -> None:
    fields = ["Name", "Namespace", "Kind", "APIVersion", "Labels[tier]", "Annotations[note]"]
    named = {"x": "x"} | {f"p{index}": f"${{trialSpec.{field}}}" for index, field in enumerate(fields)}
    template = batch_job("echo " + " ".join(f"${{trialParameters.{name}}}" for name in named) + "; echo loss=1")
    template["metadata"] = {"labels": {"tier": "gold"}, "annotations": {"note": "hello"}}
    declared = [{"name": name, "reference": reference} for name, reference in named.items()]
    manifest = experiment(template, ONE, template={"trialParameters": declared})

    study = studies.run(manifest)
    assert output_of_best(api, study)[0] == f"1 {study['best']['name']} {api.namespace} Job batch/v1 gold hello"

    manifest["metadata"]["name"], template["metadata"]["labels"] = "other", {}
    assert "tier" in api.apply(manifest, status=422)["message"]


def test_a_value_reaches_the_trial_as_it_is(api: Client, studies: Studies) -> None:
    value = 'say "hi", \\n {grün}'
    study = studies.run(experiment('printf "%s\\n" "$x" loss=1', [choices("x", value)]))
    assert output_of_best(api, study)[0] == study["best"]["parameters"]["x"] == value


def test_command_and_arguments_are_joined_for_a_shell(api: Client, studies: Studies) -> None:
    arguments = ["'{\"rate\": ${trialParameters.x}}'", "two words", "&&", "echo", "loss=$((1 + 1))"]
    study = studies.run(experiment(train_job(["printf", "'%s\\n'"], args=arguments), ONE))
    assert output_of_best(api, study) == ['{"rate": 1}', "two", "words", "loss=2"]


@pytest.mark.parametrize("shell", ["/bin/sh -c", "/bin/bash -ec", "/usr/bin/env bash -c"])
def test_a_shell_of_its_own_keeps_its_arguments(api: Client, studies: Studies, shell: str) -> None:
    template = train_job(shell.split(), args=["echo loss=${trialParameters.x}"])
    assert output_of_best(api, studies.run(experiment(template, ONE))) == ["loss=1"]


def test_arguments_for_an_entry_point_are_split_and_unquoted(api: Client, studies: Studies) -> None:
    custom = runtime(replicated_job(command=["printf", "%s\\n"]))
    template = train_job(None, runtime=custom, args=["--config '{\"a\": 1}'", "loss=${trialParameters.x}"])
    assert output_of_best(api, studies.run(custom, experiment(template, ONE))) == ["--config", '{"a": 1}', "loss=1"]


def test_only_the_primary_pod_and_container_are_measured(studies: Studies) -> None:
    ranks = train_job("echo loss=$((${trialParameters.x} - JOB_COMPLETION_INDEX))", numNodes=2)
    assert studies.run(experiment(ranks, ONE, name="ranks"))["best"]["objective"] == 1
    containers = batch_job("echo loss=${trialParameters.x}", container("helper", "echo loss=0"))
    assert studies.run(experiment(containers, ONE, name="containers"))["best"]["objective"] == 1


def test_primary_pod_labels_choose_another_rank(studies: Studies) -> None:
    ranks = train_job("echo loss=$((${trialParameters.x} + JOB_COMPLETION_INDEX))", numNodes=2)
    labels = {"primaryPodLabels": {"batch.kubernetes.io/job-completion-index": "1"}}
    assert studies.run(experiment(ranks, ONE, template=labels))["best"]["objective"] == 2


def test_a_config_map_template_may_yield_numbers(api: Client, studies: Studies) -> None:
    text = to_yaml(train_job("echo loss=1", numNodes="NODES")).replace("NODES", "${trialParameters.x}")
    study = studies.run(templates(text), experiment(space=[choices("x", 3)], template=from_config_map(api)))
    assert len(api.job(study["best"]["name"])["pods"]) == 3


def test_a_config_map_is_read_for_each_trial_and_its_absence_blocks(
    api: Client, studies: Studies, tmp_path: Path
) -> None:
    def printing(script: str) -> Manifest:
        return templates(to_yaml(batch_job("x=${trialParameters.x}; " + script)))

    gate = tmp_path / "gate"
    api.apply(
        printing(f"{until_exists(gate)}; echo loss=$x"), experiment(**in_order(1, 2), template=from_config_map(api))
    )
    studies.running()
    api.cli("delete", "configmap", "templates")
    gate.touch()
    blocked = studies.until(lambda study: study["stuck"])
    assert blocked["reason"]
    assert "templates" in blocked["message"]

    api.apply(printing("echo loss=-$x"))
    assert not studies.ended()["stuck"]
    assert column(studies.trials(), "objective") == [1, -2]


def test_a_success_condition_ends_a_trial_that_would_go_on(api: Client, studies: Studies) -> None:
    # The second pod runs until it is stopped.
    template = batch_job('echo loss=${trialParameters.x}; [ "$JOB_COMPLETION_INDEX" = 0 ] || exec sleep 600')
    template["spec"] |= {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
    study = studies.run(experiment(template, ONE, template={"successCondition": "status.[@this].#(succeeded==1)#"}))
    assert study["best"]["objective"] == 1
    eventually(lambda: api.job(study["best"]["name"])["deleted"])


def test_the_failure_condition_is_tested_first(studies: Studies) -> None:
    study = studies.run(experiment(shape=batch_job, template={"failureCondition": COMPLETE}), phase="Failed")
    assert (column(studies.trials(), "phase"), study["best"]) == (["Failed"], None)
