"""What a study's manifest may say, and what may change later."""

import json
from typing import Any

import pytest
from support.client import Client
from support.manifests import FOREVER, Manifest, env, to_yaml
from support.processes import Cli
from support.studies import (
    KINDS,
    Build,
    Studies,
    batch_job,
    choices,
    experiment,
    optimization_job,
    settings,
    span,
    train_job,
)

USES_X = "echo ${trialParameters.x}"


def assert_refused(studies: Studies, manifest: Manifest, field: str, complaint: str) -> None:
    refusal = studies.api.apply(manifest, status=422)
    assert any(field in cause["field"] for cause in refusal["details"]["causes"]), refusal
    assert complaint in refusal["message"]
    assert studies.listed() == []


def algorithm(name: str, **values: object) -> Manifest:
    return {"algorithm": {"algorithmName": name, "algorithmSettings": settings(**values)}}


def collector(kind: str, **source: Any) -> Manifest:
    return {"metricsCollectorSpec": {"collector": {"kind": kind}} | ({"source": source} if source else {})}


def references(**names: str) -> Manifest:
    return {"trialParameters": [{"name": name, "reference": reference} for name, reference in names.items()]}


@pytest.mark.parametrize("build", KINDS)
@pytest.mark.parametrize(
    ("annotations", "complaint"),
    [
        ({"samplr": "tpe"}, 'did you mean "sampler"'),
        ({"sampler": "annealing"}, "tpe"),
        ({"sampler": "cmaes"}, "numeric"),
        ({"sampler": "tpe", "sampler_settings": "gama=0.2"}, "gama"),
        ({"sampler": "tpe", "sampler_settings": "gamma=lots"}, "gamma"),
        ({"sampler": "tpe", "sampler_settings": "gamma"}, "name=value"),
        ({"pruner": "patience"}, "asha"),
        ({"pruner": "hyperband"}, "max_resource"),
        ({"pruner": "asha", "pruner_settings": "reduction_factor=1"}, "reduction_factor"),
        ({"pruner": "median", "pruner_settings": "unit=epochs"}, "steps"),
        ({"seed": "1.5"}, "trainledger/seed"),
        ({"goal": "nan"}, "trainledger/goal"),
        ({"strategy": "mean"}, "latest"),
        ({"max_failed_trials": -1}, "trainledger/max-failed-trials"),
        ({"max_reruns": "often"}, "trainledger/max-reruns"),
        ({"warm_start": "nobody"}, "nobody"),
        ({"first_trials": "[{"}, "trainledger/first-trials"),
        ({"first_trials": '[{"x": "2"}]'}, "trainledger/first-trials"),
        ({"first_trials": '[{"x": "0.5", "zeta": "1"}]'}, "not a parameter"),
        ({"first_trials": "[{}]"}, "trainledger/first-trials"),
    ],
    ids=str,
)
def test_a_bad_annotation_is_refused(studies: Studies, build: Build, annotations: Manifest, complaint: str) -> None:
    assert_refused(studies, build(**annotations), "metadata.annotations", complaint)


@pytest.mark.parametrize(
    ("options", "field", "complaint"),
    [
        ({"spec": algorithm("enas")}, "spec.algorithm", "enas"),
        ({"spec": algorithm("darts")}, "spec.algorithm", "darts"),
        ({"spec": {"nasConfig": {"graphConfig": {"numLayers": 2}}}}, "spec.nasConfig", "nasConfig"),
        ({"script": {"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": {"a": USES_X}}}, "trialSpec", "RayJob"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_katib_has_and_we_lack_is_refused_by_name(
    studies: Studies, options: Manifest, field: str, complaint: str
) -> None:
    assert_refused(studies, experiment(**options), field, complaint)


@pytest.mark.parametrize(
    ("options", "field", "complaint"),
    [
        ({"name": "a" * 41}, "metadata.name", "40"),
        ({"name": "1st"}, "metadata.name", "letter"),
        ({"spec": {"maxTrialCont": 3}}, "spec.maxTrialCont", "maxTrialCount"),
        ({"trials": 0}, "spec.maxTrialCount", "maxTrialCount"),
        ({"trials": 2, "parallel": 3}, "spec.parallelTrialCount", "maxTrialCount"),
        ({"trials": 2, "spec": {"parallelTrialCount": None}}, "spec.parallelTrialCount", "maxTrialCount"),
        ({"spec": {"maxFailedTrialCount": -1}}, "spec.maxFailedTrialCount", "0"),
        ({"spec": {"resumePolicy": "Always"}}, "spec.resumePolicy", "LongRunning"),
        ({"direction": "down"}, "spec.objective.type", "minimize"),
        ({"objective": {"additionalMetricNames": ["loss"]}}, "additionalMetricNames", "objective"),
        ({"spec": algorithm("grid")}, "spec.", "step"),
        ({"spec": algorithm("tpe", gamma=2)}, "spec.algorithm", "gamma"),
        ({"spec": algorithm("hyperband")}, "spec.algorithm", "r_l"),
        ({"space": [span("x", 2, 1)]}, "spec.parameters[0]", "min"),
        ({"space": [span("x", 0.5, 3, "int")]}, "spec.parameters[0]", "min"),
        ({"space": [span("x", 0, 1, step=-1)]}, "spec.parameters[0]", "step"),
        ({"space": [choices("x")]}, "spec.parameters[0]", "list"),
        ({"space": [choices("x", 1, 2, type="double")]}, "spec.parameters[0]", "list"),
        ({"script": train_job("echo nothing")}, "spec.trialTemplate", "trialParameters"),
        ({"script": train_job(USES_X + " ${trialParameters.zeta}")}, "spec.trialTemplate", "zeta"),
        ({"template": references(x="zeta")}, "spec.trialTemplate", "zeta"),
        ({"script": train_job(USES_X) | {"metadata": {"name": "mine"}}}, "trialSpec", "name"),
        ({"script": train_job(USES_X, runtime="no-such-runtime")}, "spec.trialTemplate", "no-such-runtime"),
        ({"script": train_job(USES_X, numNode=2)}, "spec.trialTemplate", "numNodes"),
        ({"template": {"trialSpec": None}}, "spec.trialTemplate", "trialSpec"),
        ({"template": {"primaryContainerName": None}}, "primaryContainerName", "required"),
        ({"shape": batch_job, "template": {"primaryContainerName": "other"}}, "primaryContainerName", "other"),
        ({"template": {"successCondition": "status.conditions.#(type=="}}, "successCondition", "successCondition"),
        ({"spec": collector("StdOut", filter={"metricsFormat": ["(loss"]})}, "metricsFormat", "metricsFormat"),
        ({"spec": collector("StdOut", filter={"metricsFormat": ["loss (.*)"]})}, "metricsFormat", "two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_experiment_is_refused(studies: Studies, options: Manifest, field: str, complaint: str) -> None:
    assert_refused(studies, experiment(**options), field, complaint)


@pytest.mark.parametrize(
    ("options", "field", "complaint"),
    [
        ({"trials": 101}, "spec.numTrials", "100"),
        ({"trials": 2, "parallel": 3}, "spec.parallelTrials", "numTrials"),
        ({"direction": "down"}, "spec.objectives[0].direction", "Minimize"),
        ({"spec": {"objectives": [{"metric": "a"}, {"metric": "a"}]}}, "spec.objectives", "twice"),
        ({"spec": {"searchAlgorithm": {"grid": {}}}}, "spec.parameters[0]", "categorical choices or type Int"),
        ({"space": []}, "spec.parameters", "parameters"),
        ({"space": [span("x", 1, 1)]}, "spec.parameters[0]", "min"),
        ({"space": [choices("x", "a", "a")]}, "spec.parameters[0]", "choices"),
        ({"space": [span("x", 0, 1), span("x", 0, 2)]}, "spec.parameters[1]", "x"),
        ({"spec": {"trainJobTemplate": {"spec": {"runtimeRef": {"name": "nowhere"}}}}}, "trainJobTemplate", "nowhere"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_optimization_job_is_refused(studies: Studies, options: Manifest, field: str, complaint: str) -> None:
    assert_refused(studies, optimization_job(**options), field, complaint)


def test_an_experiments_defaults_are_stored(api: Client, studies: Studies) -> None:
    manifest = experiment(
        FOREVER,
        trials=3,
        direction="maximize",
        objective={"additionalMetricNames": ["recall"]},
        spec={"parallelTrialCount": None},
    )
    api.apply(manifest)
    spec = studies.get("/desired")["study"]["spec"]

    assert (spec["parallelTrialCount"], spec["resumePolicy"]) == (3, "Never")
    assert spec["objective"]["metricStrategies"] == settings(loss="max", recall="max")
    assert spec["metricsCollectorSpec"]["collector"] == {"kind": "StdOut"}
    assert spec["parameters"][0]["feasibleSpace"]["distribution"] == "uniform"
    template = spec["trialTemplate"]
    assert template["successCondition"] == 'status.conditions.#(type=="Complete")#|#(status=="True")#'
    assert template["failureCondition"] == 'status.conditions.#(type=="Failed")#|#(status=="True")#'
    assert template["primaryPodLabels"] == {
        "jobset.sigs.k8s.io/replicatedjob-name": "node",
        "batch.kubernetes.io/job-completion-index": "0",
    }
    assert api.apply(manifest)["items"][0]["action"] == "unchanged"


def test_a_list_that_katibs_client_put_in_the_wrong_field_is_accepted(studies: Studies) -> None:
    studies.run(experiment(space=[choices("x") | {"feasibleSpace": {"distribution": ["1", "2"]}}], trials=2))
    assert studies.get("/desired")["study"]["spec"]["parameters"][0]["feasibleSpace"]["list"] == ["1", "2"]
    assert studies.get()["best"]["objective"] == 1


def test_annotations_win_over_the_spec(api: Client, studies: Studies) -> None:
    annotations = {"sampler": "sobol", "pruner": "asha", "goal": 0.25, "strategy": "latest", "max_failed_trials": 2}
    spec = {"earlyStopping": {"algorithmName": "medianstop"}, "maxFailedTrialCount": 1}
    api.apply(experiment(FOREVER, trials=3, objective={"goal": 0.5}, spec=spec, **annotations))
    study = studies.get()
    assert (study["sampler"], study["pruner"], study["maxFailedTrials"]) == ("sobol", "asha", 2)
    assert study["objective"] == {"metric": "loss", "direction": "minimize", "strategy": "latest", "goal": 0.25}


@pytest.mark.parametrize("build", KINDS)
def test_what_is_searched_and_how_cannot_change(api: Client, studies: Studies, build: Build) -> None:
    assert api.apply(build(FOREVER), dryRun="true")["items"][0]["action"] == "created"
    assert studies.listed() == []
    api.apply(build(FOREVER))
    for change, field in (({"space": [span("x", 0, 2)]}, "spec"), ({"sampler": "tpe"}, "metadata.annotations")):
        assert api.apply(build(FOREVER, **change), status=422)["details"]["causes"][0]["field"].startswith(field)
    assert api.apply(build(FOREVER))["items"][0]["action"] == "unchanged"


def test_a_secret_in_a_template_is_masked_everywhere(api: Client, studies: Studies) -> None:
    template = train_job("echo loss=${trialParameters.x}", env=env(HF_TOKEN="hunter2"))
    uid = studies.run(experiment(template))["uid"]
    served = [studies.get("/desired"), api.events(stream=uid), api.desired(studies.trials()[0]["name"])]
    assert all("HF_TOKEN" in json.dumps(answer) and "hunter2" not in json.dumps(answer) for answer in served)


@pytest.mark.parametrize("build", KINDS)
def test_render_shows_a_sample_trial_or_the_line_that_is_wrong(cli: Cli, build: Build) -> None:
    rendered = cli("render", "-f", "-", "-o", "json", stdin=to_yaml(build(space=[choices("x", "only")]))).stdout
    (job_set,) = [item for item in json.loads(rendered)["items"] if item["kind"] == "JobSet"]
    assert job_set["metadata"]["name"].startswith("tune-")
    assert '"only"' in json.dumps(job_set)

    text = to_yaml(build(sampler="annealing"))
    line = text.splitlines().index("    trainledger/sampler: annealing") + 1
    assert f":{line}: " in cli("render", "-f", "-", stdin=text, status=2).stderr
