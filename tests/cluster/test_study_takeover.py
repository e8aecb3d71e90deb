"""Beside Katib's and Kubeflow's own controllers, and after them."""

import json

from . import accounts, studies
from .kube import path_of, resource
from .manage_jobs import Job
from .manage_service import REVIEWS, WRITES
from .service import run_cli
from .stock_katib import StockExperiment, webhook_configuration
from .studies import (
    ALL_KINDS,
    EXPERIMENT_LABEL,
    PRINT_LOSS,
    TEMPLATES,
    experiment,
    key_of,
    outcomes,
    trial_objects,
    wait_end,
)
from .test_manage_clients import calls_to
from .test_manage_takeover import held, lease
from .waiting import eventually
from .workload import IMAGE, condition, run_pod, timestamp

pytest_plugins = [f"{__package__}.manage_fixtures"]


def is_adopted(job) -> bool:
    return EXPERIMENT_LABEL in job["metadata"].get("labels", {})


def test_an_observer_keeps_katibs_trials_after_their_deletion(plane, kube, namespace, serve):
    # What we could not run ourselves is history all the same.
    stock = StockExperiment(kube, experiment(namespace, maxTrialCount=3, algorithm={"algorithmName": "darts"}))
    stock.end_trial(stock.start_trial(4), "Succeeded", 0.4)
    service = serve("--namespace", namespace, account=accounts.install_chart(kube, namespaces=[namespace]))
    service.wait_study(*stock.key, phase="Running", managed=False)
    for x, ending, loss in ((2, "EarlyStopped", 0.2), (7, "Failed", None)):
        trial = stock.start_trial(x)
        eventually(lambda: service.trials(*stock.key), lambda trials: trials[-1]["phase"] == "Running")
        stock.end_trial(trial, ending, loss)
        eventually(lambda: service.trials(*stock.key), lambda trials: trials[-1]["finishedAt"])
    stock.finish()
    service.wait_study(*stock.key, phase="Succeeded", reason="ExperimentMaxTrialsReached")

    kube.delete(stock.experiment)
    eventually(lambda: kube.items("Trial", namespace), lambda trials: trials == [])
    study = service.wait_study(*stock.key, deleted=True)
    assert (study["phase"], study["sampler"], study["best"]["parameters"]) == ("Succeeded", "darts", {"x": "4"})
    trials = service.trials(*stock.key)
    assert outcomes(trials) == [("4", "Succeeded", 0.4), ("2", "Pruned", 0.2), ("7", "Failed", None)]
    assert {trial["origin"] for trial in trials} == {"observed"}
    requests = plane.audit(service.account.username)
    assert {entry["objectRef"]["resource"] for entry in requests if entry["verb"] in WRITES} <= set(REVIEWS)
    assert [entry["requestURI"] for entry in requests if entry["responseStatus"].get("code") == 403] == []
    service.verify()


def test_experiments_are_katibs_until_its_webhook_configuration_goes(
    plane, kube, namespace, manage, kubelet, temporary, tmp_path
):
    manager = manage(kinds=ALL_KINDS, hooks=True)
    theirs = temporary(webhook_configuration())
    eventually(manager.wait_ready, lambda notes: "only observing Experiments" in notes)

    kubelet.held = True
    space = [{"name": "x", "parameterType": "int", "feasibleSpace": {"min": "1", "max": "3"}}]
    unfinished, second_trials = [], {}
    for kind, job in TEMPLATES.items():
        manifest = experiment(namespace, f"stock-{kind.lower()}", job(*PRINT_LOSS), maxTrialCount=3, parameters=space)
        stock = StockExperiment(kube, manifest)
        assert stock.experiment["spec"].keys() == manifest["spec"].keys()
        stock.end_trial(stock.start_trial(1), "Succeeded", 0.5)
        second_trials[stock.start_trial(2)["metadata"]["name"]] = kind
        eventually(lambda stock=stock: manager.trials(*stock.key), lambda trials: len(trials) == 2)
        unfinished.append(stock)
    architecture = {"algorithm": {"algorithmName": "darts"}}
    unsupported = StockExperiment(kube, experiment(namespace, "stock-unsupported", **architecture))
    finalizer = {"finalizers": ["update-prometheus-metrics", "example.com/kept"]}
    finished = StockExperiment(kube, experiment(namespace, "stock-finished", metadata=finalizer, **architecture))
    held_trial = kube.patch(finished.start_trial(1), {"metadata": {"finalizers": ["clean-metrics-in-db"]}})
    finished.end_trial(held_trial, "Succeeded", 1)
    finished.finish()
    assert not manager.wait_study(*finished.key, phase="Succeeded")["managed"]
    # TrainJobs are managed meanwhile, and this one shows that there was time to act.
    Job.create(kube, namespace, "later", suspend=True).wait_condition("Suspended", "Suspended")
    of_studies = ("experiments", "experiments/status", "trials", "trials/status", "jobs", "trainjobs")
    assert manager.writes(*of_studies) == []
    flags = ["--kubeconfig", plane.admin_kubeconfig, "--namespace", namespace, "-o", "json"]
    report = json.loads(run_cli(tmp_path, "preflight", *flags).stdout)
    problems = {other["name"]: other["problem"] for other in report["otherKinds"]}
    assert "darts" in problems.pop("stock-unsupported")
    assert problems == {}

    running = eventually(kubelet.runs, lambda runs: {run.job for run in runs} >= set(second_trials))
    kube.delete(theirs)
    for name, kind in second_trials.items():
        eventually(lambda name=name, kind=kind: is_adopted(kube.get(resource(kind, name, namespace))))
    kubelet.held = False
    for stock in unfinished:
        status = wait_end(kube, stock.experiment)["status"]
        assert outcomes(manager.trials(*stock.key)) == [
            ("1", "Succeeded", 0.5),
            ("2", "Succeeded", 2),
            ("3", "Succeeded", 3),
        ]
        assert (status["trials"], sorted(trial_objects(kube, stock.experiment))) == (3, ["1", "2", "3"])
        assert status["currentOptimalTrial"]["observation"]["metrics"][0]["min"] == "0.5"
    # The trials that were running went on in the same pods.
    before, after = ([run for run in runs if run.job in second_trials] for runs in (running, kubelet.runs()))
    assert [run.output for run in before] == [run.output for run in after] == [["loss=2"]] * 2
    assert "darts" in wait_end(kube, unsupported.experiment, "Failed", "Invalid")["status"]["conditions"][-1]["message"]

    # Katib is no longer there to do this, and the hooks must not be in the way.
    for obj, left in ((finished.experiment, ["example.com/kept"]), (held_trial, [])):
        eventually(
            lambda obj=obj: kube.get(obj)["metadata"].get("finalizers", []), lambda found, left=left: found == left
        )
    written = {write[:2] for write in manager.writes(*of_studies) if write[2].startswith(finished.name)}
    assert written == {("patch", "experiments"), ("patch", "trials")}
    assert kube.get(finished.experiment)["metadata"]["generation"] == 1
    kube.patch(finished.experiment, {"metadata": {"finalizers": None}})
    manager.verify()


def test_the_curves_of_katibs_finished_trials_are_imported_once(kube, namespace, serve, tmp_path):
    stock = StockExperiment(kube, experiment(namespace, maxTrialCount=2))
    short, long = trials = [stock.start_trial(x) for x in (1, 2)]
    for trial in trials:
        stock.end_trial(trial, "Succeeded", 1)
    stock.finish()
    counts = {key_of(short)[1]: 3, key_of(long)[1]: 2000}

    def curves():
        return {item["trial"]: item for item in service.study(*stock.key, "/curves", points=5000)["series"]}

    with calls_to(tmp_path, "katib_database.py") as database:
        address = database("serve", counts)
        service = serve("--namespace", namespace, "--katib-db-manager", address)
        found = eventually(curves, lambda found: found.keys() == counts.keys())
        assert [(found[name]["source"], found[name]["total"]) for name in counts] == [("katib", 3), ("katib", 1000)]
        assert [point["value"] for point in found[key_of(short)[1]]["points"]] == ["3", "2", "1"]
        assert found[key_of(long)[1]]["points"][-1]["value"] == "1"

        # A trial that ends meanwhile shows when the next start has had its turn.
        last = stock.start_trial(3)
        stock.end_trial(last, "Succeeded", 1)
        eventually(lambda: service.trials(*stock.key)[2:], lambda later: later and later[0]["finishedAt"])
        service.stop()
        service.start()
        eventually(lambda: database("asked"), lambda asked: key_of(last)[1] in asked)
        assert sorted(database("asked")) == sorted([*counts, key_of(last)[1]])
    assert curves().items() >= found.items()
    service.verify()


def test_a_running_trial_of_katibs_is_measured_by_its_sidecar_and_not_run_again(kube, namespace, nodes, node, manage):
    job = studies.batch_job(*PRINT_LOSS)
    job["spec"]["backoffLimit"] = 6
    job["spec"]["template"]["spec"]["containers"].append({"name": "metrics-logger-and-collector", "image": IMAGE})
    stock = StockExperiment(kube, experiment(namespace, job=job))
    name = stock.start_trial(2)["metadata"]["name"]
    theirs = kube.get(resource("Job", name, namespace))
    (pod,) = eventually(lambda: kube.items("Pod", namespace))
    kube.call("POST", path_of(pod) + "/binding", resource("Binding", key_of(pod)[1], target={"name": node}))
    run_pod(kube, pod)
    # Katib sends the trainer's output to a file, which its sidecar prints.
    nodes.write(pod, "I0102 03:04:05.678901      14 main.go:139] loss=0.5", container="metrics-logger-and-collector")

    manager = manage(kinds=("experiments",))
    assert eventually(lambda: kube.get(theirs), is_adopted)["metadata"]["uid"] == theirs["metadata"]["uid"]
    nodes.write(pod, "I0102 03:04:06.678901      14 main.go:139] loss=0.25", container="metrics-logger-and-collector")
    nodes.end(pod)
    # The sidecar fails, since Katib's database has gone.
    ends = ({"terminated": {"exitCode": code, "finishedAt": timestamp()}} for code in (0, 1))
    statuses = [
        {"name": container["name"], "image": IMAGE, "imageID": "", "ready": False, "restartCount": 0, "state": state}
        for container, state in zip(pod["spec"]["containers"], ends, strict=True)
    ]
    kube.set_status(pod, phase="Failed", containerStatuses=statuses)

    wait_end(kube, stock.experiment)
    assert outcomes(manager.trials(*stock.key)) == [("2", "Succeeded", 0.25)]
    # Or Kubernetes would retry it.
    eventually(lambda: not kube.exists(theirs))
    assert manager.created("jobs") == []
    manager.verify()


def test_beside_kubeflows_trainer_experiments_run_and_optimization_jobs_wait(kube, namespace, manage, temporary):
    theirs = temporary(lease(held(3600)))
    manager = manage(kinds=("experiments", "optimizationjobs"))
    waiting = kube.create(studies.optimization_job(namespace))
    reports_only = {"collector": {"kind": "None"}}
    study = kube.create(experiment(namespace, job=studies.train_job(*PRINT_LOSS), metricsCollectorSpec=reports_only))

    def complete(study):
        """As Kubeflow's controller would."""
        (trial,) = eventually(lambda: manager.trials(*key_of(study)), lambda trials: trials and trials[0]["job"])
        report = {"lastUpdatedTime": timestamp(), "metrics": [{"name": "loss", "value": "0.25"}]}
        done = [condition("Complete", "True", "AllJobsCompleted")]
        kube.set_status(resource("TrainJob", trial["name"], namespace), trainerStatus=report, conditions=done)

    complete(study)
    wait_end(kube, study)
    assert not manager.study(*key_of(waiting))["managed"]
    assert (len(kube.items("TrainJob", namespace)), "status" in kube.get(waiting)) == (1, False)

    kube.delete(theirs)
    complete(waiting)
    wait_end(kube, waiting, "Complete", "OptimizationJobCompleted")
    assert [found["best"]["objective"] for found in manager.studies()] == [0.25, 0.25]
    assert manager.writes("jobsets", "trainjobs/status") == []
