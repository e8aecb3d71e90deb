"""Studies from start to end, and the objects that Katib's and Kubeflow's users read."""

import json
import re

from . import studies
from .kube import resource
from .manage_jobs import refusal, try_patch
from .studies import (
    ALL_KINDS,
    EXPERIMENT_LABEL,
    PRINT_LOSS,
    TRIAL_LABEL,
    X,
    conditions,
    experiment,
    in_order,
    key_of,
    outcomes,
    trial_objects,
    wait_end,
)
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

REPORTER = """
import json, os, ssl, urllib.request
x = int(os.environ["KUBEFLOW_TRAINER_OPT_x"])
assert x == int(os.environ["KUBEFLOW_TRAINER_OPT_X"])
server = {name: os.environ["KUBEFLOW_TRAINER_SERVER_" + name] for name in ("URL", "TOKEN", "CA_CERT")}
headers = {"Authorization": "Bearer " + open(server["TOKEN"]).read(), "Content-Type": "application/json"}
for loss in (1 / x, x):
    status = {"lastUpdatedTime": "2026-01-01T00:00:00Z", "metrics": [{"name": "loss", "value": str(loss)}]}
    request = urllib.request.Request(server["URL"], json.dumps({"trainerStatus": status}).encode(), headers)
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=server["CA_CERT"]))
"""


def owner_of(obj):
    (owner,) = obj["metadata"]["ownerReferences"]
    return owner["uid"]


def test_trials_and_status_are_as_katib_writes_them(kube, namespace, manage, kubelet):
    manager = manage(kinds=("experiments",))
    # Only a shell, given these words joined, makes a program of them. Trial 2 fails and trial 3 prints no loss.
    words = f"echo name=$KATIB_TRIAL_NAME ; [ {X} = 3 ] || echo loss=7 'loss={X}' loss=5 ; [ {X} != 2 ]".split()
    objective = {"type": "minimize", "objectiveMetricName": "loss", "additionalMetricNames": ["absent"]}
    metadata = in_order(1, 2, 3, 4) | {"labels": {"team": "vision"}}
    counts = {"maxTrialCount": 4, "parallelTrialCount": 4}
    kubelet.held = True
    study = kube.create(
        experiment(namespace, "tune", studies.batch_job(*words), False, metadata, objective=objective, **counts)
    )
    running = eventually(lambda: kube.get(study), lambda now: now.get("status", {}).get("trialsRunning") == 4)
    assert conditions(running) == [("Created", "True", "ExperimentCreated"), ("Running", "True", "ExperimentRunning")]
    assert {owner_of(job) for job in kube.items("Job", namespace)} == {study["metadata"]["uid"]}
    kubelet.held = False

    ended = wait_end(kube, study)
    trials = trial_objects(kube, study)
    names = {x: trial["metadata"]["name"] for x, trial in trials.items()}
    endings = {
        "1": ("Succeeded", "TrialSucceeded"),
        "2": ("Failed", "TrialFailed. Job reason: Error"),
        "3": ("MetricsUnavailable", "MetricsUnavailable"),
        "4": ("Succeeded", "TrialSucceeded"),
    }
    for x, (kind, reason) in endings.items():
        trial = eventually(lambda x=x: kube.get(trials[x]), lambda now: "completionTime" in now.get("status", {}))
        created, ran, last = conditions(trial)
        assert (created, ran[:2]) == (("Created", "True", "TrialCreated"), ("Running", "False"))
        assert last[:2] == (kind, "True")
        assert last[2].startswith(reason)
        assert trial["status"]["startTime"] <= trial["status"]["completionTime"]
        assert re.fullmatch("tune-[a-z0-9]{8}", names[x])
        assert owner_of(trial) == study["metadata"]["uid"]
        assert trial["metadata"]["labels"].items() >= {"team": "vision", EXPERIMENT_LABEL: "tune"}.items()

    metrics = [
        {"name": "loss", "min": "1", "max": "7", "latest": "5"},
        {"name": "absent", "min": "unavailable", "max": "unavailable", "latest": "unavailable"},
    ]
    best = kube.get(trials["1"])
    assert best["status"]["observation"] == {"metrics": metrics}
    assert "observation" not in kube.get(trials["2"])["status"]
    assert best["spec"]["objective"] == ended["spec"]["objective"]
    assert best["spec"]["metricsCollector"] == {"collector": {"kind": "StdOut"}}
    assert (best["spec"]["runSpec"]["kind"], key_of(best["spec"]["runSpec"])) == ("Job", key_of(best))
    for name in ("primaryContainerName", "successCondition", "failureCondition"):
        assert best["spec"][name] == ended["spec"]["trialTemplate"][name]

    status = ended["status"]
    assert [condition[:2] for condition in conditions(ended)[:2]] == [("Created", "True"), ("Running", "False")]
    assert all(item["lastUpdateTime"] and item["lastTransitionTime"] for item in status["conditions"])
    assert status["startTime"] <= status["completionTime"]
    counters = {name: value for name, value in status.items() if isinstance(value, int)}
    assert counters == {"trials": 4, "trialsSucceeded": 2, "trialsFailed": 1, "trialMetricsUnavailable": 1}
    assert {name: set(value) for name, value in status.items() if name.endswith("List")} == {
        "succeededTrialList": {names["1"], names["4"]},
        "failedTrialList": {names["2"]},
        "metricsUnavailableTrialList": {names["3"]},
    }
    assert status["currentOptimalTrial"] == {
        "bestTrialName": names["1"],
        "parameterAssignments": [{"name": "x", "value": "1"}],
        "observation": {"metrics": metrics},
    }

    assert sorted(run.job for run in kubelet.runs()) == sorted(names.values())
    for run in kubelet.runs():
        assert run.output[0] == f"name={run.job}"
        assert run.pod["metadata"]["labels"].items() >= {"team": "vision", TRIAL_LABEL: run.job}.items()
    # OptimizerClient raises on a Trial that has no job yet.
    creations = [(kind, name) for verb, kind, name, _ in manager.writes("jobs", "trials") if verb == "create"]
    assert all(creations.index(("jobs", name)) < creations.index(("trials", name)) for name in names.values())
    eventually(lambda: kube.items("Job", namespace), lambda jobs: jobs == [])
    assert manager.job(namespace, names["2"])["kind"] == "Job"
    manager.verify()


def test_a_pruned_trials_pods_stop_and_its_train_job_is_kept(kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS)
    job = studies.train_job("sh", "-c", f"for step in 1 2 3; do echo loss={X}; done; [ {X} = 1 ] || sleep 600")
    settings = [{"name": "min_trials_required", "value": "1"}, {"name": "start_step", "value": "2"}]
    median = {"algorithmName": "medianstop", "algorithmSettings": settings}
    study = kube.create(experiment(namespace, job=job, metadata=in_order(1, 9), maxTrialCount=2, earlyStopping=median))

    status = wait_end(kube, study)["status"]
    assert outcomes(manager.trials(*key_of(study))) == [("1", "Succeeded", 1), ("9", "Pruned", 9)]
    pruned = wait_end(kube, trial_objects(kube, study)["9"], "EarlyStopped", "TrialEarlyStopped")
    name = pruned["metadata"]["name"]
    assert (status["trialsEarlyStopped"], status["earlyStoppedTrialList"]) == (1, [name])
    assert pruned["status"]["observation"]["metrics"][0]["latest"] == "9"

    kubelet.wait_running(0)
    kept = kube.get(resource("TrainJob", name, namespace))
    assert (kept["spec"]["suspend"], kept["metadata"]["annotations"]["trainledger/stopped"]) == (True, "Pruned")
    manager.wait_job(namespace, name, phase="Suspended", reason="Pruned")
    assert manager.deleted() == []


def test_an_optimization_job_is_judged_by_its_last_reports(kube, namespace, manage, kubelet):
    manager = manage(kinds=("trainjobs", "optimizationjobs"), tls=True)
    grid = {"searchAlgorithm": {"grid": {}}, "numTrials": 3, "parallelTrials": 3}
    study = kube.create(studies.optimization_job(namespace, command=("python", "-c", REPORTER), **grid))

    status = wait_end(kube, study, "Complete", "OptimizationJobCompleted")["status"]
    trials = manager.trials(*key_of(study), sort="objective")
    assert outcomes(trials) == [(str(x), "Succeeded", x) for x in (1, 2, 3)]
    assert status["result"] == {"trainJobName": trials[0]["name"], "parameters": [{"name": "x", "value": "1"}]}
    jobs = kube.items("TrainJob", namespace, labelSelector="trainer.kubeflow.org/optimization-job=optimize")
    assert {key_of(job)[1]: owner_of(job) for job in jobs} == {t["name"]: study["metadata"]["uid"] for t in trials}
    assert [run.output for run in kubelet.runs()] == [[]] * 3
    assert kube.items("Trial", namespace) == []


def test_a_larger_budget_resumes_a_study_and_its_config_map_is_read_again(kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS, hooks=True)

    def put_template(*command):
        data = {"job.yaml": json.dumps(studies.train_job(*command))}
        kube.apply(resource("ConfigMap", "templates", namespace, data=data))

    put_template(*PRINT_LOSS)
    study = studies.experiment_from_config_map(
        namespace, "tune", namespace, "templates", metadata=in_order(5, 4), resumePolicy="LongRunning"
    )
    once = kube.create(experiment(namespace, "once", studies.train_job(*PRINT_LOSS)))
    wait_end(kube, kube.create(study))
    wait_end(kube, once)
    kube.patch(once, {"spec": {"maxTrialCount": 2}})
    eventually(lambda: kube.get(once)["status"], lambda status: status["trialsSucceeded"] == 2)
    assert "maxTrialCount" in refusal(try_patch(kube, study, maxFailedTrialCount=1))

    put_template("echo", f"loss=-{X}")
    kube.patch(study, {"spec": {"maxTrialCount": 2}})
    eventually(lambda: kube.get(study)["status"], lambda status: status["trialsSucceeded"] == 2)
    best = wait_end(kube, study)["status"]["currentOptimalTrial"]
    assert best["parameterAssignments"] == [{"name": "x", "value": "4"}]
    assert outcomes(manager.trials(*key_of(study))) == [("5", "Succeeded", 5), ("4", "Succeeded", -4)]


def test_a_converged_study_writes_nothing(kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS)

    def let_it_act(name):
        wait_end(kube, kube.create(experiment(namespace, name)))

    job = studies.train_job("sh", "-c", f"[ {X} = 1 ] || sleep 600; echo loss={X}")
    kube.create(experiment(namespace, "still-done", job, metadata=in_order(1)))
    kube.create(experiment(namespace, "still-running", job, metadata=in_order(2)))
    kube.create(studies.optimization_job(namespace, "still-optimized", ("echo", "loss=1")))
    for name, phase in (("done", "Succeeded"), ("running", "Running"), ("optimized", "Succeeded")):
        manager.wait_study(namespace, f"still-{name}", phase=phase)
    let_it_act("first")

    def writes():
        return [write for write in manager.writes() if write[2].startswith("still-")]

    before = writes()
    assert before
    manager.kill()
    manager.start()
    let_it_act("second")
    assert writes() == before
