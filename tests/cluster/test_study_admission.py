"""Defaults, refusals and the rules for updates, with the hooks and without."""

from . import studies
from .kube import path_of
from .manage_jobs import refusal, try_create, try_patch
from .studies import ALL_KINDS, PRINT_LOSS, experiment, optimization_job, wait_end
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def parameter(kind, **space):
    return [{"name": "x", "parameterType": kind, "feasibleSpace": space}]


def test_defaults_are_stored_with_the_hooks_and_without(kube, namespace, manage):
    manager = manage(kinds=ALL_KINDS, hooks=True)

    def create(name):
        # As Katib's client sends a categorical parameter.
        parameters = parameter("categorical", distribution=["a", "b"])
        objective = {"type": "maximize", "objectiveMetricName": "score", "additionalMetricNames": ["loss"]}
        study = experiment(namespace, name, studies.train_job(*PRINT_LOSS), parameters=parameters, objective=objective)
        del study["spec"]["maxTrialCount"], study["spec"]["parallelTrialCount"]
        return kube.create(study)

    spec = create("hooked")["spec"]
    assert (spec["parallelTrialCount"], spec["resumePolicy"]) == (3, "Never")
    assert spec["parameters"] == parameter("categorical", list=["a", "b"], distribution="uniform")
    assert spec["objective"]["metricStrategies"] == [{"name": name, "value": "max"} for name in ("score", "loss")]
    assert spec["metricsCollectorSpec"] == {"collector": {"kind": "StdOut"}}
    template = spec["trialTemplate"]
    assert template["successCondition"] == 'status.conditions.#(type=="Complete")#|#(status=="True")#'
    assert template["failureCondition"] == 'status.conditions.#(type=="Failed")#|#(status=="True")#'
    assert template["primaryPodLabels"] == {
        "jobset.sigs.k8s.io/replicatedjob-name": "node",
        "batch.kubernetes.io/job-completion-index": "0",
    }

    # The hooks are back when the controller's patch comes, and must not take it for an edit.
    manager.stop()
    bare = create("bare")
    assert "resumePolicy" not in bare["spec"]
    manager.start()
    eventually(lambda: kube.get(bare)["spec"], lambda stored: stored == spec)
    assert {name for _, _, name, _ in manager.writes("experiments")} == {"bare"}


def test_without_the_hooks_an_invalid_study_fails_with_their_message(kube, namespace, manage):
    manager = manage(kinds=ALL_KINDS, hooks=True)
    from_zero = parameter("double", min="0", max="1", distribution="logUniform")
    unknown_setting = {"algorithmName": "tpe", "algorithmSettings": [{"name": "colour", "value": "red"}]}
    cases = {
        "spec.parameters[0]": experiment(namespace, "log", parameters=from_zero),
        "parallelTrialCount": experiment(namespace, "parallel", parallelTrialCount=2),
        "colour": experiment(namespace, "setting", algorithm=unknown_setting),
        "darts": experiment(namespace, "architecture", algorithm={"algorithmName": "darts"}),
        "customCollector": experiment(namespace, "collector", metricsCollectorSpec={"collector": {"kind": "Custom"}}),
        '"y"': experiment(namespace, "name", studies.batch_job(*PRINT_LOSS, "${trialParameters.y}")),
        "40": experiment(namespace, "n" * 41),
        "trainledger/samplr": optimization_job(namespace),
    }
    cases["trainledger/samplr"]["metadata"]["annotations"] = {"trainledger/samplr": "tpe"}
    refused = {named: refusal(try_create(kube, study)) for named, study in cases.items()}

    manager.stop()
    for study in cases.values():
        kube.create(study)
    manager.start()
    for named, study in cases.items():
        message = wait_end(kube, study, "Failed", "Invalid")["status"]["conditions"][-1]["message"]
        assert named in message
        assert refused[named].endswith(message)
    assert manager.writes("jobs", "trainjobs", "trials") == []

    # A study that was let in must stay editable, or a finalizer could never be removed.
    manager.wait_hooks()
    for study in cases.values():
        assert kube.patch(study, {"metadata": {"labels": {"seen": "yes"}}})["metadata"]["labels"] == {"seen": "yes"}


def test_only_an_experiments_counts_may_change(kube, namespace, manage):
    manage(kinds=("experiments",), hooks=True)
    study = kube.create(experiment(namespace, maxTrialCount=5, parallelTrialCount=2))
    eventually(lambda: kube.get(study).get("status", {}).get("trials") == 2)
    assert try_patch(kube, study, maxTrialCount=3, parallelTrialCount=1, maxFailedTrialCount=2).ok
    assert "maxTrialCount" in refusal(try_patch(kube, study, maxTrialCount=2))
    assert "parallelTrialCount" in refusal(try_patch(kube, study, parallelTrialCount=6))
    assert "spec.algorithm" in refusal(try_patch(kube, study, algorithm={"algorithmName": "tpe"}))
    assert "spec.parameters" in refusal(try_patch(kube, study, parameters=parameter("int", min="1", max="5")))
    annotated = {"metadata": {"annotations": {"trainledger/pruner": "asha"}}}
    assert "metadata.annotations" in refusal(
        kube.request("PATCH", path_of(study), annotated, "application/merge-patch+json")
    )


def test_an_optimization_job_gets_defaults_and_keeps_its_spec(kube, namespace):
    parameters = [{"name": "x", "searchSpace": {"logUniform": {"min": "1e-3", "max": "1"}}}]
    study = kube.create(optimization_job(namespace, parameters=parameters))
    spec = study["spec"]
    assert (spec["numTrials"], spec["parallelTrials"], spec["searchAlgorithm"]) == (1, 1, {"random": {}})
    assert spec["objectives"] == [{"metric": "loss", "direction": "Minimize"}]
    assert spec["parameters"][0]["searchSpace"]["logUniform"]["type"] == "Float"
    assert kube.patch(study, {"metadata": {"labels": {"a": "b"}}})["spec"] == spec
    change = {"spec": {"trainer": {"command": ["false"]}}}
    assert "immutable" in refusal(try_patch(kube, study, trainJobTemplate=change))
    for name, value in {"parallelTrials": 2, "numTrials": 101, "searchAlgorithm": {"random": {}, "grid": {}}}.items():
        assert name in refusal(try_create(kube, optimization_job(namespace, "other", **{name: value})))


def test_only_the_budget_of_an_optimization_job_may_rise(kube, namespace):
    study = kube.create(optimization_job(namespace))
    assert kube.patch(study, {"spec": {"numTrials": 2}})["spec"] == study["spec"] | {"numTrials": 2}
    for change in ({"numTrials": 1}, {"parallelTrials": 2}):
        assert "immutable" in refusal(try_patch(kube, study, **change))
