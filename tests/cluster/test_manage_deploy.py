"""The chart, the CRDs and the built-in runtimes."""

import contextlib
import http.client
import json
import re
import ssl
import subprocess
from pathlib import Path

import pytest

from . import accounts, processes, workload
from .kube import Object, path_of, resource
from .legacy_jobs import MANAGED, OTHERS_MANAGED
from .manage_jobs import Job, refusal, try_create, try_patch
from .manage_service import wait_for_hooks
from .paths import ROOT, tool
from .service import environment
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

CHART = ROOT / "deploy/helm/trainledger"
PROBES = ("startup", "liveness", "readiness")
MANAGING = {"manage": ["trainjobs"]}
LEGACY = (*MANAGED, *OTHERS_MANAGED)
LEGACY_CRDS = ("pytorchJobs", "jaxJobs", "tfJobs", "xgboostJobs", "paddleJobs", "mpiJobs")
EVERYTHING = {
    "manage": ["trainjobs", *LEGACY, "experiments", "optimizationjobs"],
    "namespaces": ["default", "kube-public"],
    "followOutput": False,
    "outputSize": "4Gi",
    "jobOutputSize": "16Mi",
    "stallAfter": "1h",
    "recovery": True,
    "notify": {"existingSecret": "chat"},
    "startupDeadline": "30m",
    "ttlAfterFinished": "24h",
    "gangScheduler": "volcano",
    "failurePatterns": [{"name": "link-down", "class": "infrastructure", "pattern": r"link \d+ is down"}],
    "tls": {"existingSecret": "given"},
    "crds": dict.fromkeys(("install", "experiments", "optimizationJobs", *LEGACY_CRDS), True),
    "runtimes": {"install": True},
    "clientConfigMap": {"install": True},
    "nodeSelector": {"pool": "system"},
}


def run(home, program: str, *arguments: object, stdin: object = None) -> subprocess.CompletedProcess[str]:
    command, env = [tool(program), *arguments], environment(home, None)
    return subprocess.run(command, input=json.dumps(stdin), env=env, capture_output=True, text=True, check=False)


def grants(values: Object, kind: str = "ClusterRole") -> set[tuple[str, str]]:
    roles = (obj for obj in accounts.render_chart("trainledger", "system", values) if obj["kind"] == kind)
    rules = (rule for role in roles for rule in role["rules"])
    return {(verb, name) for rule in rules for verb in rule["verbs"] for name in rule["resources"]}


@pytest.mark.parametrize("values", [{}, MANAGING, EVERYTHING], ids=["observing", "managing", "everything"])
def test_the_chart_passes_lint_and_a_server_side_dry_run(plane, kube, namespace, tmp_path, values):
    linted = run(tmp_path, "helm", "lint", "--strict", CHART, "-f", "-", stdin=values)
    assert linted.returncode == 0, linted.stdout

    kube.apply(resource("Namespace", "kubeflow-system"))
    kube.patch(
        resource("Namespace", namespace), {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    )
    objects = {"apiVersion": "v1", "kind": "List", "items": accounts.render_chart("trainledger", namespace, values)}
    flags = ["--kubeconfig", plane.admin_kubeconfig, "--dry-run=server", "--warnings-as-errors"]
    created = run(tmp_path, "kubectl", "create", *flags, "-f", "-", stdin=objects)
    assert created.returncode == 0, created.stderr
    assert "deployment.apps/trainledger created" in created.stdout


def test_the_chart_keeps_its_rights_until_the_jobs_are_handed_back(plane, kube, namespace, tmp_path):
    def helm(*arguments: str, values: Object) -> subprocess.CompletedProcess[str]:
        flags = ["--kubeconfig", plane.admin_kubeconfig, "-n", namespace, "-f", "-"]
        return run(tmp_path, "helm", *arguments, "trainledger", CHART, *flags, stdin=values)

    installed = helm("install", values=MANAGING | {"namespaces": [namespace], "webhooks": {"enabled": False}})
    assert "port-forward service/trainledger" in installed.stdout, installed.stderr
    assert (
        "scale deployment/trainledger --replicas=0" in helm("upgrade", "--reuse-values", values={"manage": []}).stderr
    )
    kubectl = ["kubectl", "--kubeconfig", plane.admin_kubeconfig, "-n", namespace]
    assert run(tmp_path, *kubectl, "scale", "deployment/trainledger", "--replicas=0").returncode == 0
    upgraded = helm("upgrade", "--reuse-values", values={"manage": []})
    assert "writes nothing" in upgraded.stdout, upgraded.stderr
    assert run(tmp_path, *kubectl, "get", "deployment/trainledger", "-o=jsonpath={.spec.replicas}").stdout == "1"


def test_an_upgrade_leaves_the_hooks_their_secret(plane, kube, namespace, tmp_path):
    def helm(action: str, *arguments: object, **values: object) -> None:
        flags = ["--kubeconfig", plane.admin_kubeconfig, "-n", namespace]
        values |= MANAGING | {"namespaces": [namespace]}
        done = run(tmp_path, "helm", action, "trainledger", *arguments, *flags, stdin=values)
        assert done.returncode == 0, done.stderr

    helm("install", CHART, "-f", "-")
    try:
        hooks = kube.get(resource("ValidatingWebhookConfiguration", f"trainledger.{namespace}"))
        hooks["webhooks"][0]["clientConfig"]["service"]["path"] += "/secret"
        kube.patch(hooks, {"webhooks": hooks["webhooks"]})
        helm("upgrade", CHART, "-f", "-", stallAfter="1h")
        assert kube.get(hooks)["webhooks"] == hooks["webhooks"]
    finally:
        helm("uninstall")


def test_crds_are_installed_only_when_asked_and_unknown_kinds_are_refused(tmp_path):
    def template(values: Object) -> subprocess.CompletedProcess[str]:
        return run(tmp_path, "helm", "template", CHART, "--include-crds", "-f", "-", stdin=values)

    def defined(**crds: bool) -> set[str]:
        return set(re.findall(r"plural: (\w+)", template({"manage": EVERYTHING["manage"], "crds": crds}).stdout))

    assert defined() == set()
    assert defined(install=True) == {"trainjobs", "trainingruntimes", "clustertrainingruntimes"}
    assert defined(experiments=True) == {"experiments", "trials"}
    assert defined(optimizationJobs=True) == {"optimizationjobs"}
    for value in LEGACY_CRDS:
        assert defined(**{value: True}) == {value.lower()}
    assert "trainjobs" in template({"manage": ["pods"]}).stderr


def test_the_roles_grant_no_more_than_the_values_need():
    writes = {grant for grant in grants({}) if grant[0] not in ("get", "list", "watch")}
    assert writes == {("create", "tokenreviews"), ("create", "subjectaccessreviews")}
    assert {verb for verb, name in grants(MANAGING) if name == "secrets"} == {"create"}
    assert grants(MANAGING | {"ttlAfterFinished": "1h"}) - grants(MANAGING) == {("delete", "trainjobs")}
    narrowed = MANAGING | {"namespaces": ["team"]}
    assert grants(narrowed) | grants(narrowed, "Role") == grants(MANAGING) | grants(MANAGING, "Role")
    assert {name for _, name in grants(narrowed)} & {name for _, name in grants(narrowed, "Role")} == {"leases"}


def test_a_manager_may_list_no_config_map_and_write_leases_only_at_home(kube, namespace):
    def may(account: accounts.Account, verb: str, kind: str, place: str) -> bool:
        group = "coordination.k8s.io" if kind == "leases" else ""
        attributes = {"verb": verb, "group": group, "resource": kind, "namespace": place}
        review = {"spec": {"user": account.username, "resourceAttributes": attributes}}
        return kube.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]

    for namespaces in ([], [namespace]):
        account = accounts.install_chart(kube, manage=EVERYTHING["manage"], namespaces=namespaces)
        eventually(lambda account=account: may(account, "get", "configmaps", namespace))
        assert not may(account, "list", "configmaps", namespace)
        assert may(account, "list", "leases", "")
        for verb in ("create", "patch", "delete"):
            eventually(lambda account=account, verb=verb: may(account, verb, "leases", account.namespace))
            assert not may(account, verb, "leases", namespace)
    assert not any(name == "leases" for _, name in grants({}) | grants({}, "Role"))


def pod_of(values: Object, *flags: str) -> Object:
    objects = accounts.render_chart("trainledger", "system", values, *flags)
    return next(obj for obj in objects if obj["kind"] == "Deployment")["spec"]["template"]["spec"]


def test_on_openshift_the_cluster_chooses_the_user():
    def ids(values: Object, *flags: str) -> Object:
        context = pod_of(values, *flags)["securityContext"]
        assert context["runAsNonRoot"]
        return {key: value for key, value in context.items() if key in ("runAsUser", "runAsGroup", "fsGroup")}

    open_shift = "--api-versions=security.openshift.io/v1"
    fixed = {"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}
    assert ids({}, open_shift) == ids({"openShift": True}) == {}
    assert ids({}) == ids({"openShift": False}, open_shift) == fixed
    chosen = {"runAsUser": 1000680000, "fsGroup": 0}
    assert ids({"podSecurityContext": chosen}, open_shift) == chosen
    assert ids({"podSecurityContext": chosen}) == fixed | chosen


def test_the_pod_listens_on_both_address_families():
    (container,) = pod_of({})["containers"]
    assert [flag for flag in container["args"] if "listen=" in flag] == ["--listen=:8080", "--tls-listen=:8443"]


def test_output_is_followed_within_budgets_unless_turned_off():
    def flags(values: Object) -> list[str]:
        return [flag for flag in pod_of(values)["containers"][0]["args"] if "output" in flag]

    assert flags({}) == ["--output-size=1Gi", "--job-output-size=64Mi"]
    assert flags(EVERYTHING) == ["--no-follow-output", "--output-size=4Gi", "--job-output-size=16Mi"]
    assert ("get", "pods/log") in grants({})


def test_recovery_is_off_and_rhythms_are_learned_by_default():
    def flags(values: Object) -> list[str]:
        return [flag for flag in pod_of(values)["containers"][0]["args"] if flag.startswith(("--stall", "--recovery"))]

    assert flags({}) == flags(MANAGING) == ["--stall-after=auto"]
    assert flags({"recovery": True, "stallAfter": 0}) == ["--stall-after=0", "--recovery"]
    assert flags(EVERYTHING) == ["--stall-after=1h", "--recovery"]
    with pytest.raises(AssertionError, match="recovery"):
        flags({"recovery": "false"})


def test_katibs_database_is_read_only_when_named_and_collectors_get_our_image():
    def flags(values: Object) -> list[str]:
        return [flag for flag in pod_of(values)["containers"][0]["args"] if flag.startswith(("--katib", "--own-image"))]

    assert flags({}) == []
    assert flags({"katibDbManager": "localhost:6789"}) == ["--katib-db-manager=localhost:6789"]
    assert flags({"manage": ["experiments"]}) == flags(MANAGING) == ["--own-image=trainledger:0.1.0"]
    with pytest.raises(AssertionError, match="katibDbManager"):
        flags({"katibDbManager": "localhost"})


def test_the_webhooks_url_comes_only_from_a_secret():
    def source(**notify: str) -> Object | None:
        (container,) = pod_of({"notify": notify})["containers"]
        assert "notify" not in str(container["args"]).lower()
        return next((item["valueFrom"] for item in container["env"] if item["name"] == "TRAINLEDGER_NOTIFY_URL"), None)

    assert source() is None
    assert source(existingSecret="chat") == {"secretKeyRef": {"name": "chat", "key": "url"}}
    assert source(existingSecret="chat", urlKey="hook") == {"secretKeyRef": {"name": "chat", "key": "hook"}}
    with pytest.raises(AssertionError, match="url"):
        source(url="http://127.0.0.1/hook")


def test_any_managed_job_can_ask_for_recovery_and_no_node_is_written():
    def verbs(values: Object, name: str) -> set[str]:
        return {verb for verb, granted in grants(values) if granted == name}

    assert grants({"recovery": True}) == grants({})
    assert grants(MANAGING | {"recovery": True}) == grants(MANAGING)
    assert verbs(MANAGING, "pods") == verbs({"manage": ["experiments"]}, "pods") == {"list", "watch", "delete"}
    assert verbs({"manage": ["jaxjobs"]}, "pods") == {"list", "watch", "patch", "delete"}
    assert verbs({}, "nodes") == verbs(EVERYTHING, "nodes") == {"list", "watch"}


def test_plain_http_is_used_only_when_asked_for():
    for plain, scheme, port in ((False, "HTTPS", "https"), (True, "HTTP", "http")):
        (container,) = pod_of({"plainHttp": plain})["containers"]
        probes = [container[f"{name}Probe"]["httpGet"] for name in PROBES]
        assert {(probe.get("scheme"), probe["port"]) for probe in probes} == {(scheme, port)}
        assert ("--plain-http" in container["args"]) == plain


def test_each_managed_kind_adds_only_the_writes_that_it_needs():
    def written(kind: str) -> set[str]:
        added = grants({"manage": [kind], "webhooks": {"enabled": False}}) - grants({})
        return {name for verb, name in added if verb not in ("get", "list") and not name.endswith("/finalizers")}

    trials = {"trainjobs", "persistentvolumeclaims", "events"}
    katib = {"experiments", "experiments/status", "trials", "trials/status"}
    assert written("experiments") == katib | {"jobs", "pods", *LEGACY} | trials
    assert written("optimizationjobs") == {"optimizationjobs/status"} | trials
    children = {"jobsets", "jobs", "pods", "services", "configmaps", "podgroups", "events"}
    runtimes = {"trainingruntimes", "clustertrainingruntimes"}
    assert written("trainjobs") == children | runtimes | {"trainjobs", "trainjobs/status", "secrets"}
    assert {verb for verb, name in grants(MANAGING) - grants({}) if name == "trainjobs"} == {"get", "patch"}
    assert {verb for verb, name in grants(MANAGING) - grants({}) if name == "jobs"} == {"delete"}
    for kind in LEGACY:
        assert written(kind) == children | {kind, f"{kind}/status"} | ({"secrets"} if kind == "mpijobs" else set())


def loopback_flags(deployment: Object, port: int, patterns: Path, host: str = "127.0.0.1") -> list[str]:
    """The container's arguments, less those that the `serve` fixture gives."""
    changes = {"listen=:": f"listen={host}:", ":8443": f":{port}", "/etc/trainledger/patterns": str(patterns)}
    flags = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    for old, new in changes.items():
        flags = [flag.replace(old, new) for flag in flags]
    flags = [flag for flag in flags if not flag.startswith(("serve", "--in-cluster", "--store=", "--listen="))]
    assert f"--tls-listen={host}:{port}" in flags
    return flags


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_an_observer_with_the_deployments_arguments_serves_its_api_and_probes_over_tls(plane, serve, tmp_path, host):
    values = {"startupDeadline": "30m", "ttlAfterFinished": "24h", "gangScheduler": "volcano"}
    objects = {obj["kind"]: obj for obj in accounts.render_chart("trainledger", "system", values)}
    assert "https" in {port["targetPort"] for port in objects["Service"]["spec"]["ports"]}
    (port,) = processes.free_ports(1)
    service = serve(*loopback_flags(objects["Deployment"], port, tmp_path, host))
    context = ssl.create_default_context(cafile=f"{service.store}.d/tls/ca.crt")
    connection = http.client.HTTPConnection(host.strip("[]"), port, timeout=60)
    connection.connect()
    connection.sock = context.wrap_socket(connection.sock, server_hostname="trainledger.system.svc")
    with contextlib.closing(connection):
        connection.request("GET", "/api/v1/jobs", headers={"Authorization": f"Bearer {plane.admin_token}"})
        assert "items" in json.load(connection.getresponse())
        (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
        for name in PROBES:
            connection.request("GET", container[f"{name}Probe"]["httpGet"]["path"])
            assert connection.getresponse().read() == b"ok\n"


def test_a_manager_with_the_deployments_arguments_is_trusted_by_its_hooks(
    plane, kube, namespace, serve, temporary, tmp_path
):
    values = EVERYTHING | {"namespaces": [namespace], "tls": {}, "clientConfigMap": {}}
    account = accounts.install_chart(kube, **values)
    objects = {obj["kind"]: obj for obj in accounts.render_chart(account.namespace, account.namespace, values)}
    (port,) = processes.free_ports(1)
    for name, text in objects["ConfigMap"]["data"].items():
        (tmp_path / name).write_text(text)

    # The API server then dials loopback, and still checks the certificate for the Service's name.
    kube.create(objects["Service"] | {"spec": {"type": "ExternalName", "externalName": "localhost"}})
    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
        objects[kind]["webhooks"][0]["clientConfig"]["service"]["port"] = port
        temporary(objects[kind])
    serve(*loopback_flags(objects["Deployment"], port, tmp_path), account=account)
    wait_for_hooks(plane, namespace)
    assert f"https://{account.name}.{account.namespace}.svc:{port}/" in json.dumps(
        Job.create(kube, namespace).job_set()
    )


def test_every_built_in_runtime_is_admitted_and_gives_a_job_set(kube, namespace, manage, temporary, built_in_runtimes):
    manager = manage(hooks=True)
    for runtime in built_in_runtimes:
        kube.call("POST", path_of(runtime, named=False), runtime, dryRun="All", fieldValidation="Strict")
        name = temporary(runtime)["metadata"]["name"]
        tuned = {"command": ["tune", "run"], "numNodes": 1} if name.startswith("torchtune") else {}
        job = Job.create(kube, namespace, name.replace(".", "-"), runtimeRef={"name": name}, trainer=tuned)
        assert job.job_set()["spec"]["replicatedJobs"]
    assert len(manager.created("jobsets")) == len(built_in_runtimes) >= 12


def test_a_train_job_gets_defaults_and_keeps_its_spec(kube, namespace):
    trainer = {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}
    job = kube.create(workload.train_job(namespace, "train", trainer=trainer, activeDeadlineSeconds=60))
    assert job["spec"]["trainer"]["env"] == trainer["env"]
    assert (job["spec"]["suspend"], job["spec"]["managedBy"]) == (False, "trainer.kubeflow.org/trainjob-controller")
    assert job["spec"]["runtimeRef"]["kind"] == "ClusterTrainingRuntime"
    assert try_patch(kube, job, suspend=True).ok
    for change in (
        {"runtimeRef": {"name": "other"}},
        {"trainer": {"numProcPerNode": 2}},
        {"trainer": {"resourcesPerNode": {"limits": {"cpu": "1"}}}},
        {"activeDeadlineSeconds": 61},
        {"managedBy": "kueue.x-k8s.io/multikueue"},
    ):
        assert "immutable" in refusal(try_patch(kube, job, **change))
    assert "metadata.name" in refusal(try_create(kube, workload.train_job(namespace, "1.train")))
    runtime = workload.runtime("two-policies")
    runtime["spec"]["mlPolicy"] |= {"jax": {}, "torch": {}}
    assert "spec.mlPolicy" in refusal(try_create(kube, runtime))
