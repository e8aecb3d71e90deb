"""The jobs of kubeflow.org as the trials of an Experiment."""

import pytest
from support.legacy import jax_job, mpi_job, mpi_job_v1, paddle_job, pytorch_job, tf_job, xgboost_job
from support.manifests import FOREVER, Manifest, config_map, env, to_yaml
from support.processes import eventually
from support.studies import Studies, column, experiment, in_order

RANK = "${RANK:-$PROCESS_ID}"
BUILDERS = {"pytorch": pytorch_job, "jax": jax_job}


def trial_spec(framework: str, script: str, **options: object) -> Manifest:
    manifest = BUILDERS[framework](script, restart="Never", env=env(x="${trialParameters.x}"), **options)
    return {key: value for key, value in manifest.items() if key != "metadata"}


def study(framework: str, script: str, *values: object, **template: object) -> Manifest:
    template = {"primaryContainerName": framework} | template
    return experiment(trial_spec(framework, script), **in_order(*values), parallel=len(values), template=template)


@pytest.mark.parametrize("framework", BUILDERS)
def test_rank_0_is_measured_and_a_failed_job_fails_its_trial(studies: Studies, framework: str) -> None:
    # The other rank's loss would win.
    script = f"[ {RANK} = 0 ] || {{ echo loss=0; exit; }}; sleep 0.3; [ $x != 3 ] || exit 1; echo loss=$x"
    best = studies.run(study(framework, script, 2, 1, 3))["best"]
    trials = studies.trials()
    assert column(trials, "phase") == ["Succeeded", "Succeeded", "Failed"]
    assert (column(trials, "objective"), best["parameters"]) == ([2, 1, None], {"x": "1"})
    jobs = eventually(studies.api.jobs, lambda jobs: all(view["deleted"] for view in jobs))
    assert column(jobs, "kind") == [BUILDERS[framework]()["kind"]] * 3


OTHERS = {
    "TFJob": (tf_job, "tensorflow", "worker"),
    "XGBoostJob": (xgboost_job, "xgboost", "master"),
    "PaddleJob": (paddle_job, "paddle", "worker"),
    "MPIJob": (mpi_job, "mpi", "launcher"),
    "MPIJob v1": (mpi_job_v1, "mpi", "launcher"),
}


@pytest.mark.parametrize("case", OTHERS)
def test_each_of_the_other_kinds_is_a_trial_too(studies: Studies, case: str) -> None:
    build, main, first = OTHERS[case]
    script = f"case $HOSTNAME in *-{first}-0-0) [ $x != 3 ] && echo loss=$x;; *) echo loss=0;; esac"
    spec = build(script, restart="Never", policy={"backoffLimit": 0}, env=env(x="${trialParameters.x}"))
    del spec["metadata"]
    studies.run(experiment(spec, **in_order(2, 3), parallel=2, template={"primaryContainerName": main}))
    assert [(trial["phase"], trial["objective"]) for trial in studies.trials()] == [("Succeeded", 2), ("Failed", None)]
    assert column(studies.api.jobs(), "kind") == [spec["kind"]] * 2


def test_labels_choose_another_primary_pod(studies: Studies) -> None:
    labels = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": "1"}
    manifest = study("jax", "echo loss=$x$PROCESS_ID", 4, primaryPodLabels=labels)
    assert studies.run(manifest)["best"]["objective"] == 41


def test_a_template_may_be_in_a_config_map(studies: Studies) -> None:
    templates = config_map("templates", job=to_yaml(trial_spec("pytorch", "echo loss=$x", workers=0)))
    templates["data"]["job"] = templates["data"]["job"].replace("${trialParameters.x}", '"${trialParameters.x}"')
    source = {"configMapName": "templates", "configMapNamespace": studies.api.namespace, "templatePath": "job"}
    conditions = {
        f"{name}Condition": f'status.conditions.#(type=="{ending}")#|#(status=="True")#'
        for name, ending in (("success", "Succeeded"), ("failure", "Failed"))
    }
    manifest = study("pytorch", "", 5, trialSpec=None, configMap=source, **conditions)
    assert studies.run(templates, manifest)["best"]["objective"] == 5


@pytest.mark.parametrize("framework", BUILDERS)
def test_a_stopped_trial_keeps_its_value_and_loses_its_pods(studies: Studies, framework: str) -> None:
    studies.api.apply(study(framework, f"echo loss=$x; {FOREVER}", 7, retain=True))
    (trial,) = studies.running()
    studies.api.printed(trial["name"], "loss=7", times=2)
    studies.stop(trial)
    studies.ended()
    assert [(found["phase"], found["objective"]) for found in studies.trials()] == [("Pruned", 7)]
    assert studies.api.desired(trial["name"])["job"]["spec"]["runPolicy"]["suspend"]
    assert all(pod["finishedAt"] for pod in studies.api.job(trial["name"])["pods"])


def test_a_template_that_gives_no_valid_job_is_refused(studies: Studies) -> None:
    manifest = study("jax", "echo loss=$x", 1)
    manifest["spec"]["trialTemplate"]["trialSpec"]["spec"]["jaxReplicaSpecs"]["Worker"]["restartPolicy"] = "Always"
    assert "Always is not supported" in studies.api.apply(manifest, status=422)["message"]
    refusal = studies.api.apply(study("jax", "echo loss=$x", 1, primaryContainerName="node"), status=422)
    assert 'no container "node"' in refusal["message"]
