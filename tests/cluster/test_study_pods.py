"""What a study adds to its trials' pods, and how it stops them. The tests play the kubelet, one step at a time."""

import itertools
import subprocess

from . import processes, studies, workload
from .kube import path_of, resource
from .manage_jobs import Job
from .paths import BINARY, tool_environment
from .service import environment
from .studies import ALL_KINDS, PRINT_LOSS, TRIAL_LABEL, experiment, in_order, key_of, outcomes, wait_end
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

OWN_IMAGE = "example.com/trainledger:1"
SIDECAR = "trainledger-collector"
CUSTOM = {"name": "custom", "image": "example.com/collector:1"}
COLLECTORS = {
    "Push": {},
    "TensorFlowEvent": {},
    "PrometheusMetric": {},
    "Custom": {"customCollector": CUSTOM},
}
REPORT = """
import sys
from kubeflow.katib import report_metrics
from kubeflow.katib.utils import utils
utils.get_current_k8s_namespace = lambda: "default"  # It reads a file that only a pod has.
report_metrics({"loss": 0.25}, sys.argv[1])
"""


def trial_name(manager, study, index=0):
    return eventually(lambda: manager.trials(*key_of(study)), lambda trials: len(trials) > index)[index]["name"]


def placed_pod(kube, namespace, node, trial):
    """Of a trial that is a batch Job."""
    (pod,) = eventually(lambda: kube.items("Pod", namespace, labelSelector=f"{TRIAL_LABEL}={trial}"))
    kube.call("POST", path_of(pod) + "/binding", resource("Binding", key_of(pod)[1], target={"name": node}))
    return pod


def set_containers(kube, pod, phase, state):
    """All of them, the sidecar included."""
    statuses = {
        f"{field[:-1]}Statuses": [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": "running" in state}
            | {"restartCount": 0, "state": state}
            for each in pod["spec"][field]
        ]
        for field in ("containers", "initContainers")
    }
    kube.set_status(pod, phase=phase, startTime=pod["metadata"]["creationTimestamp"], **statuses)


def line_for_a_report(sidecar, home):
    """What the real sidecar prints when Katib's own client reports to it."""
    (port,) = processes.free_ports(1)
    command = [BINARY, *(word.replace("=6789", f"={port}") for word in sidecar["args"])]
    assert command[-1].endswith(f"={port}")
    env = environment(home, {"KATIB_TRIAL_NAME": "trial"})
    client = [f"{tool_environment('kubeflow')}/python", "-I", "-c", REPORT, f"127.0.0.1:{port}"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: subprocess.run(client, env=env, check=False).returncode == 0)
        finally:
            process.terminate()
        return process.stdout.read().strip()


def test_a_trial_is_measured_by_its_collectors_sidecar(kube, namespace, nodes, node, manage, tmp_path):
    manager = manage("--own-image", OWN_IMAGE, kinds=ALL_KINDS, hooks=True)

    def create(name, kind, job=None):
        collector = {"collector": {"kind": kind} | COLLECTORS[kind]}
        return kube.create(experiment(namespace, name, job, metadata=in_order(4), metricsCollectorSpec=collector))

    created = {kind: create(kind.lower(), kind) for kind in COLLECTORS}
    pods = {kind: placed_pod(kube, namespace, node, trial_name(manager, study)) for kind, study in created.items()}
    created["TrainJob"] = create("of-train-jobs", "Push", studies.train_job(*PRINT_LOSS))
    train_job = Job(kube, resource("TrainJob", trial_name(manager, created["TrainJob"]), namespace))
    (pods["TrainJob"],) = train_job.create_pods(node).pods

    for kind, pod in pods.items():
        (sidecar,) = pod["spec"]["initContainers"]
        assert (sidecar["name"], sidecar["image"], sidecar["restartPolicy"]) == (SIDECAR, OWN_IMAGE, "Always")
        aliases = {name: alias["ip"] for alias in pod["spec"].get("hostAliases", []) for name in alias["hostnames"]}
        assert aliases.get("katib-db-manager.kubeflow") == (
            "127.0.0.1" if kind in ("Push", "Custom", "TrainJob") else None
        )
    assert [each["image"] for each in pods["Custom"]["spec"]["containers"]] == [workload.IMAGE, CUSTOM["image"]]

    line = line_for_a_report(pods["Push"]["spec"]["initContainers"][0], tmp_path)
    for pod in pods.values():
        set_containers(kube, pod, "Running", {"running": {"startedAt": workload.timestamp()}})
        nodes.write(pod, "loss=0.125")
        nodes.write(pod, line, container=SIDECAR)
        set_containers(kube, pod, "Succeeded", {"terminated": {"exitCode": 0, "finishedAt": workload.timestamp()}})
    workload.end_job_set(kube, train_job.job_set(), succeeded=True)
    for kind, study in created.items():
        wait_end(kube, study)
        assert outcomes(manager.trials(*key_of(study))) == [("4", "Succeeded", 0.25)], kind
    manager.verify()


def test_a_collector_waits_for_our_image(kube, namespace, manage):
    manager = manage(kinds=("experiments",))
    study = kube.create(experiment(namespace, metricsCollectorSpec={"collector": {"kind": "Push"}}))
    assert "--own-image" in manager.wait_study(*key_of(study), stuck=True)["message"]
    assert kube.items("Job", namespace) == []


def test_a_population_gets_a_claim_unless_it_has_one(kube, namespace, manage):
    manager = manage(kinds=("experiments",), hooks=True)
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    given = kube.create(resource("PersistentVolumeClaim", "provided-pbt", namespace, spec=spec))
    settings = {"suggestion_trial_dir": "/checkpoints", "n_population": "5", "truncation_threshold": "0.2"}
    pbt = {
        "algorithmName": "pbt",
        "algorithmSettings": [{"name": key, "value": text} for key, text in settings.items()],
    }
    made, provided = (kube.create(experiment(namespace, name, algorithm=pbt)) for name in ("made", "provided"))
    for study in (made, provided):
        trial = trial_name(manager, study)
        job = eventually(lambda trial=trial: kube.get(resource("Job", trial, namespace)))
        pod = job["spec"]["template"]["spec"]
        assert [each["persistentVolumeClaim"]["claimName"] for each in pod["volumes"]] == [f"{key_of(study)[1]}-pbt"]
        (mount,) = pod["containers"][0]["volumeMounts"]
        assert (mount["mountPath"], mount["subPath"]) == ("/checkpoints", trial)
    claim = kube.get(resource("PersistentVolumeClaim", "made-pbt", namespace))
    assert [owner["uid"] for owner in claim["metadata"]["ownerReferences"]] == [made["metadata"]["uid"]]
    assert kube.get(given) == given


def test_a_pruned_trial_that_trains_on_loses_its_grace_period(kube, namespace, nodes, node, manage):
    manager = manage(kinds=("experiments",))
    settings = [{"name": "min_trials_required", "value": "1"}, {"name": "start_step", "value": "2"}]
    median = {"algorithmName": "medianstop", "algorithmSettings": settings}
    study = kube.create(experiment(namespace, metadata=in_order(1, 9), maxTrialCount=2, earlyStopping=median))

    def run_trial(index, loss):
        pod = placed_pod(kube, namespace, node, trial_name(manager, study, index))
        workload.run_pod(kube, pod)
        nodes.write(pod, *(f"step={step} loss={loss}" for step in (1, 2, 3)))
        return pod

    workload.end_pod(kube, run_trial(0, 1))
    stubborn = run_trial(1, 9)
    eventually(lambda: kube.get(stubborn)["metadata"].get("deletionGracePeriodSeconds") == 30)
    steps = itertools.count(4)

    def grace_after_another_step():
        nodes.write(stubborn, f"step={next(steps)} loss=9")
        return kube.get(stubborn)["metadata"]["deletionGracePeriodSeconds"]

    eventually(grace_after_another_step, lambda seconds: seconds == 1)
    workload.end_pod(kube, stubborn, 137)
    kube.delete(stubborn)
    wait_end(kube, study)
    assert outcomes(manager.trials(*key_of(study))) == [("1", "Succeeded", 1), ("9", "Pruned", 9)]
