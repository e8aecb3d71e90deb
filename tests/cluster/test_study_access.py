"""Rights over studies go by their kind, and writes are the caller's."""

import json
import re

from . import accounts, studies
from .accounts import READ_EXPERIMENTS, READ_JOBS, READ_OUTPUT, new_user
from .kube import resource
from .manage_jobs import Job, refusal, try_create
from .studies import ALL_KINDS, PRINT_LOSS, TEMPLATES, experiment, key_of, wait_end
from .test_access import follow_until
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

READ_OPTIMIZATION_JOBS = READ_JOBS | {"resources": ["optimizationjobs"]}
READ_CONFIG_MAPS = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}
PUBLIC_TEMPLATE = {"katib.kubeflow.org/component": "trial-templates"}
LISTS = ("/api/v1/studies", "/api/v1/jobs", "/api/v1/events?limit=10000", "/metrics", "/api/v1/usage?by=job,study")


def test_each_kind_is_seen_only_by_its_readers(kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS)
    # To appear in the usage, it must hold something for a while.
    job = studies.batch_job("sleep", "1", "&&", *PRINT_LOSS)
    job["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    katib = kube.create(experiment(namespace, "of-katib", job))
    trainer = kube.create(studies.optimization_job(namespace, "of-trainer", ("echo", "loss=1")))
    wait_end(kube, katib)
    wait_end(kube, trainer, "Complete", "OptimizationJobCompleted")
    (batch_trial,), (train_trial,) = (manager.trials(*key_of(study)) for study in (katib, trainer))
    rules = {"jobs": READ_JOBS, "experiments": READ_EXPERIMENTS, "optimizationjobs": READ_OPTIMIZATION_JOBS}
    tokens = {kind: new_user(kube, {namespace: [rule, READ_OUTPUT]}).token for kind, rule in rules.items()}

    def readers(path, mark=""):
        answers = {kind: manager.request("GET", path, token) for kind, token in tokens.items()}
        assert {answer.status_code for answer in answers.values()} <= {200, 403, 404}
        return {kind for kind, answer in answers.items() if answer.ok and re.search(mark, answer.text)}

    # A batch Job's name starts with its study's.
    for path in LISTS:
        assert readers(path, "of-katib") == {"experiments"}, path
    assert readers("/api/v1/studies", "of-trainer") == {"optimizationjobs"}
    assert readers("/metrics", "trainledger_stud.*OptimizationJob") == {"optimizationjobs"}
    assert readers("/api/v1/jobs", train_trial["job"]) == {"jobs"}
    for study, trial, kind in ((katib, batch_trial, "experiments"), (trainer, train_trial, "optimizationjobs")):
        uid, path = study["metadata"]["uid"], "/api/v1/namespaces/{}/studies/{}".format(*key_of(study))
        assert readers(f"/api/v1/events?stream={uid}", uid) == {kind}
        for route in ("", "/trials", f"/trials/{trial['name']}", "/timeline", "/desired", "/importance", "/curves"):
            assert readers(path + route) == readers(f"{path}{route}?uid={uid}") == {kind}, route
    for route in ("", "/timeline", "/metrics", "/logs"):
        assert readers(f"/api/v1/namespaces/{namespace}/jobs/{batch_trial['name']}{route}") == {"experiments"}, route

    late = Job.create(kube, namespace, "late", suspend=True).train_job["metadata"]["uid"]
    assert "of-katib" not in follow_until(manager, tokens["jobs"], late)
    elsewhere = new_user(kube, {"default": list(rules.values())}).token
    assert [path for path in LISTS if namespace in manager.get(path, elsewhere).text] == []


def test_stopping_a_trial_and_deleting_a_study_are_done_as_the_caller(plane, kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS)
    kubelet.held = True
    reading = [READ_JOBS, READ_EXPERIMENTS]
    patch_jobs = {
        "apiGroups": ["batch", "trainer.kubeflow.org"],
        "resources": ["jobs", "trainjobs"],
        "verbs": ["patch"],
    }
    reader = new_user(kube, {namespace: reading})
    writer = new_user(kube, {namespace: [*reading, patch_jobs, READ_EXPERIMENTS | {"verbs": ["delete"]}]})
    both = {kind: kube.create(experiment(namespace, kind.lower(), job(*PRINT_LOSS))) for kind, job in TEMPLATES.items()}
    kubelet.wait_running(2)

    def write(method, path):
        assert manager.request(method, path, reader.token).status_code == 403
        answer = manager.request(method, path, writer.token)
        assert answer.ok, answer.text

    for kind, study in both.items():
        (trial,) = manager.trials(*key_of(study))
        stop = f"/api/v1/namespaces/{namespace}/studies/{kind.lower()}/trials/{trial['name']}/stop"
        write("POST", stop)
        # Its only trial is stopped before it gives a result.
        assert wait_end(kube, study, "Failed", "ExperimentFailed")["status"]["killedTrialList"] == [trial["name"]]
        assert kube.get(resource(kind, trial["name"], namespace))["spec"]["suspend"]
        assert manager.request("POST", stop, writer.token).status_code == 409
    kubelet.wait_running(0)

    for kind, study in both.items():
        write("DELETE", f"/api/v1/namespaces/{namespace}/studies/{kind.lower()}")
        assert (kube.exists(study), manager.study(*key_of(study))["deleted"]) == (False, True)
        assert [(trial["phase"], trial["reason"]) for trial in manager.trials(*key_of(study))] == [
            ("Pruned", "Stopped")
        ]
    eventually(lambda: [obj for kind in ("Trial", *both) for obj in kube.items(kind, namespace)], lambda left: not left)
    done = {(entry["verb"], entry["objectRef"]["resource"]) for entry in plane.audit(writer.username)}
    assert done >= {("patch", "jobs"), ("patch", "trainjobs"), ("delete", "experiments")}
    assert manager.deleted() == []


def add_templates(kube, namespace):
    data = {"job.yaml": json.dumps(studies.train_job("echo", f"private-words={studies.X}"))}
    for name, labels in (("private", {}), ("public", PUBLIC_TEMPLATE)):
        kube.create(resource("ConfigMap", name, namespace, metadata={"labels": labels}, data=data))


def test_a_template_is_refused_to_a_submitter_who_may_not_read_it(plane, kube, namespace, manage):
    manager = manage(kinds=("experiments",), hooks=True)
    add_templates(kube, namespace)
    submit = READ_EXPERIMENTS | {"verbs": ["get", "create", "patch"]}
    stranger, reader = (new_user(kube, {namespace: rules}).token for rules in ([submit], [submit, READ_CONFIG_MAPS]))

    def through_the_hook(token, study):
        return try_create(plane.client(token), study)

    def through_apply(token, study):
        return manager.request("POST", "/api/v1/apply?dryRun=true", token, json=study)

    private, public, missing = (
        studies.experiment_from_config_map(namespace, "tune", namespace, name)
        for name in ("private", "public", "missing")
    )
    for way in (through_the_hook, through_apply):
        assert refusal(way(stranger, private)).replace("private", "missing") == refusal(way(stranger, missing))
        assert way(stranger, public).ok
        assert way(reader, private).ok
        # `apply` must refuse by itself too.
        for hook in manager.hooks:
            kube.delete(hook)
        eventually(lambda: through_the_hook(stranger, private).ok)


def test_a_template_of_another_namespace_is_read_only_if_this_one_may(kube, namespace, manage):
    library = accounts.new_namespace(kube, "library")
    add_templates(kube, library)
    manager = manage(kinds=("experiments",))
    accounts.grant(kube, manager.account, library, [READ_CONFIG_MAPS])
    for name in ("private", "missing", "public"):
        kube.create(studies.experiment_from_config_map(namespace, name, library, name))

    eventually(lambda: manager.trials(namespace, "public"))
    private, missing = (
        eventually(lambda name=name: manager.study(namespace, name), lambda s: s["stuck"] or s["counts"]["total"])
        for name in ("private", "missing")
    )
    assert private["counts"]["total"] == 0
    assert private["message"].replace("private", "missing") == missing["message"]
    assert "private-words" not in str(manager.events(stream=private["uid"]))

    accounts.grant(kube, accounts.Account("default", namespace, ""), library, [READ_CONFIG_MAPS])
    eventually(lambda: manager.trials(namespace, "private"), timeout=90)
