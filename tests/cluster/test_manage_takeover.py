"""Taking over from Kubeflow's controller, yielding to it, and handing back."""

import datetime
import json

import yaml

from . import accounts, legacy_jobs, processes, workload
from .kube import Object, owned_by, resource
from .manage_jobs import Job, add_runtime, let_it_act, pod_spec, try_create
from .service import run_cli
from .waiting import eventually
from .workload import Training

pytest_plugins = [f"{__package__}.manage_fixtures"]


def held(seconds: int, ago: int = 0) -> Object:
    renewed = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=ago)
    return {
        "holderIdentity": "stock-controller",
        "leaseDurationSeconds": seconds,
        "renewTime": renewed.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    }


def lease(spec: Object) -> Object:
    return resource("Lease", "trainer.kubeflow.org", "kube-public", spec=spec)


def test_adopting_jobs_leaves_their_job_sets_untouched(kube, namespace, node, manage):
    running = Training(kube, namespace, "running").run([node])
    queued = Training(kube, namespace, "queued", suspend=True).create_job_set()
    before = kube.items("JobSet", namespace)
    # With reports on, a JobSet of ours would differ from theirs.
    manager = manage(tls=True)
    manager.wait_job(*running.key, phase="Running", managed=True)
    let_it_act(kube, namespace)
    assert [kube.get(job_set) for job_set in before] == before
    assert manager.writes("jobsets") == [("create", "jobsets", "later", 201)]

    resumed = Job(kube, queued.train_job)
    resumed.change(suspend=False)
    assert resumed.job_set()["spec"] == queued.job_set["spec"] | {"suspend": False}
    adopted = Job(kube, running.train_job)
    adopted.wait_condition("Complete", adopted.finish()["reason"])


def test_an_existing_snapshot_counts_for_more_than_the_live_runtime(kube, namespace, manage):
    earlier = workload.runtime()
    pod_spec(earlier["spec"]["template"])["containers"][0]["image"] = "example.com/earlier:1"
    job = Job.create(kube, namespace)
    owner = {"ownerReferences": owned_by(job.train_job)}
    kube.create(job.child("ConfigMap", "-runtime-snapshot", metadata=owner, data={"runtime": yaml.safe_dump(earlier)}))
    manage()
    assert pod_spec(job.job_set())["containers"][0]["image"] == "example.com/earlier:1"


def test_the_stock_controllers_finalizer_keeps_no_runtime_from_going(kube, namespace, manage):
    theirs, other = "trainer.kubeflow.org/resource-in-use", "example.com/hold"

    def add(kind: str, place: str, *finalizers: str) -> Object:
        metadata = {"finalizers": finalizers}
        return kube.create(resource(kind, accounts.unique("old"), place, metadata=metadata, spec=spec))

    spec = workload.runtime()["spec"]
    before, after = add("ClusterTrainingRuntime", "", theirs), add("TrainingRuntime", namespace, theirs)
    shared, kept = add("TrainingRuntime", namespace, other, theirs), add("TrainingRuntime", namespace, theirs)
    kube.delete(before)
    manage()
    for runtime in (after, shared):
        kube.delete(runtime)
    eventually(lambda: [kube.exists(before), kube.exists(after)], lambda left: not any(left))
    eventually(lambda: kube.get(shared)["metadata"]["finalizers"], lambda left: left == [other])
    assert kube.get(kept) == kept


def test_while_another_controller_holds_its_lease_nothing_is_written(kube, namespace, manage, temporary):
    theirs = temporary(lease(held(3600)))
    manager = manage()
    first = Job.create(kube, namespace, "first")
    manager.wait_job(*first.key, phase="Pending")
    assert not manager.managing()
    assert "trainer.kubeflow.org" in manager.wait_ready()
    assert manager.writes() == []

    kube.patch(theirs, {"spec": held(1)})
    first.job_set()
    eventually(manager.managing)
    assert "trainer.kubeflow.org" not in manager.wait_ready()

    # It comes back, as after a GitOps sync.
    kube.patch(theirs, {"spec": held(3600)})
    eventually(lambda: not manager.managing())
    second = Job.create(kube, namespace, "second")
    first.change(suspend=True)
    manager.wait_job(*second.key, phase="Pending")
    manager.wait_job(*first.key, phase="Suspended")
    assert manager.writes("jobsets") == [("create", "jobsets", "first", 201)]

    kube.patch(theirs, {"spec": {"holderIdentity": ""}})
    second.job_set()
    first.job_set(suspended=True)


def test_while_another_controller_holds_its_lease_the_hooks_refuse_nothing(kube, namespace, manage, temporary):
    manager = manage(hooks=True)
    temporary(lease(held(3600)))
    eventually(lambda: not manager.managing())
    assert try_create(kube, workload.train_job(namespace, "train", runtimeRef={"name": "absent"})).ok


def test_stopping_leaves_what_the_stock_controller_needs(kube, namespace, node, manage):
    manager = manage()
    runtime = add_runtime(kube, namespace, "mine", {"torch": {}})
    resumed = Job.create(kube, namespace, "resumed", runtimeRef=runtime, suspend=True, activeDeadlineSeconds=3600)
    resumed.wait_condition("Suspended", "Suspended")
    resumed_at = workload.timestamp()
    resumed.change(suspend=False)
    resumed.run(node).wait_running()
    stuck = Job.create(kube, namespace, "stuck").create_pods(node)
    stuck.fail_to_pull()
    eventually(stuck.conditions, lambda found: "Stuck" in found)
    let_it_act(kube, namespace)
    assert kube.items("ConfigMap", namespace) == []
    job_sets = kube.items("JobSet", namespace)

    assert manager.stop() == 0
    assert manager.created("configmaps") == ["resumed-runtime-snapshot", "stuck-runtime-snapshot"]
    snapshot = kube.get(resumed.child("ConfigMap", "-runtime-snapshot"))
    assert snapshot["metadata"]["ownerReferences"][0]["uid"] == resumed.train_job["metadata"]["uid"]
    copy, original = yaml.safe_load(snapshot["data"]["runtime"]), kube.items("TrainingRuntime", namespace)[0]
    assert (copy["apiVersion"], copy["kind"]) == (original["apiVersion"], "TrainingRuntime")
    assert (copy["metadata"]["name"], copy["spec"]) == ("mine", original["spec"])
    assert stuck.conditions() == {}
    # The stock controller counts the deadline from this time.
    assert resumed.wait_condition("Suspended", "Resumed", "False")["lastTransitionTime"] >= resumed_at
    assert kube.items("JobSet", namespace) == job_sets

    manager.start()
    resumed.wait_running()
    eventually(stuck.conditions, lambda found: "Stuck" in found)


def test_preflight_lists_differences_and_blockers_and_only_reads(plane, kube, namespace, node, temporary, tmp_path):
    Training(kube, namespace, "same").run([node])
    changed = Training(kube, namespace, "changed").run([node]).job_set
    pod_spec(changed)["containers"][0]["image"] = "example.com/other:2"
    kube.patch(changed, {"spec": changed["spec"]})
    user = accounts.new_user(kube, {"": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]})
    kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": user.token})

    def preflight(status: int) -> Object:
        result = run_cli(tmp_path, "preflight", "--kubeconfig", kubeconfig, "--namespace", namespace, "-o", "json")
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    report = preflight(0)
    assert report["blockers"] == []
    (differing,) = (job for job in report["jobs"] if job["differences"] or job["problem"])
    assert (differing["namespace"], differing["name"]) == (namespace, "changed")
    assert "example.com/other:2" in json.dumps(differing["differences"])

    theirs = temporary(lease(held(3600)))
    assert "trainer.kubeflow.org" in json.dumps(preflight(1)["blockers"])
    kube.patch(theirs, {"spec": held(15, ago=3600)})
    assert preflight(0)["blockers"] == []

    rule = {"apiGroups": ["trainer.kubeflow.org"], "apiVersions": ["v1alpha1"], "resources": ["trainjobs"]}
    path = "validate-trainer-kubeflow-org-v1alpha1-trainjob"
    hook = {
        "name": "validator.trainjob.trainer.kubeflow.org",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"url": f"https://127.0.0.1:{processes.free_ports(1)[0]}/{path}"},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
    }
    temporary(resource("ValidatingWebhookConfiguration", "validator.trainer.kubeflow.org", webhooks=[hook]))
    assert "validator.trainer.kubeflow.org" in json.dumps(preflight(1)["blockers"])
    assert {entry["verb"] for entry in plane.audit(user.username)} <= {"get", "list"}


def test_preflight_takes_reporting_for_no_difference_and_names_a_refused_v1_job(
    plane, kube, namespace, manage, tmp_path
):
    manage(tls=True)
    assert "KUBEFLOW_TRAINER_SERVER_URL" in json.dumps(Job.create(kube, namespace).job_set())
    kube.create(legacy_jobs.manifest("JAXJob", namespace, "fine"))
    kube.create(legacy_jobs.manifest("JAXJob", namespace, "endless", restart="Always"))
    flags = ["--kubeconfig", plane.admin_kubeconfig, "--namespace", namespace]
    shown = run_cli(tmp_path, "preflight", *flags).stdout.splitlines()
    assert shown[0].startswith("1 of 1 unfinished jobs are as we would make them")
    assert shown[1].startswith(f"JAXJob {namespace}/endless: we could not start it")
    assert shown[2:] == ["Nothing blocks a takeover."]


def test_preflight_sees_no_difference_in_what_job_sets_webhook_fills_in(plane, kube, namespace, tmp_path):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    policy = {"templates": [{"metadata": {"name": "data"}, "spec": claim}]}
    runtime = add_runtime(kube, namespace, "claims", volumeClaimPolicies=[policy])
    job_set = workload.stock_job_set(Job.create(kube, namespace, runtimeRef=runtime).train_job)
    job_set["spec"]["volumeClaimPolicies"] = [policy | {"retentionPolicy": {"whenDeleted": "Delete"}}]
    kube.create(job_set)
    result = run_cli(tmp_path, "preflight", "--kubeconfig", plane.admin_kubeconfig, "-o", "json")
    (job,) = (job for job in json.loads(result.stdout)["jobs"] if job["namespace"] == namespace)
    assert job["differences"] == []
