"""A caller gets from us what Kubernetes would give that caller, and no more."""

import base64
import json
import re

import pytest
from e2e.support.openapi import SPEC, check_response

from . import accounts
from .accounts import READ_EXPERIMENTS, READ_JOBS, READ_OUTPUT, WRITE_JOBS, new_user, unique
from .kube import resource
from .legacy_jobs import EVERY_KIND
from .stock_katib import StockExperiment
from .studies import experiment
from .waiting import eventually
from .workload import Training, runtime, timestamp, train_job

HOOKS = [path for path in SPEC["paths"] if path.startswith("/admission/")]
REPORT = "/apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/{name}/status"
OWN_CODE = REPORT.removesuffix("status") + "code/{digest}"
JOB = "/api/v1/namespaces/{namespace}/jobs/{name}"
# What a route needs, so that only the caller's rights can be the reason for a refusal.
REQUIRED = {
    "/api/v1/events": {"params": {"limit": 10_000}},
    "/api/v1/namespaces/{namespace}/code": {"json": {"digests": []}},
    "/api/v1/namespaces/{namespace}/jobs/{name}/scale": {"params": {"nodes": 3}},
    "/api/v1/namespaces/{namespace}/studies/{name}/extend": {"params": {"trials": 1}},
    JOB + "/artifact": {"params": {"path": "model.pt"}},
    JOB + "/notes": {"json": {"notes": "intruder"}},
    JOB + "/rerun": {"json": {}},
}
METHODS = ("GET", "POST", "PUT", "DELETE")
ROUTES = [
    (method.upper(), path) for path, item in SPEC["paths"].items() for method in item if method.upper() in METHODS
]


def failed_job(service, kube, namespace, nodes, node, name, output, **spec):
    training = Training(kube, namespace, name, **spec).run([node])
    report = {"lastUpdatedTime": timestamp(), "metrics": [{"name": f"{name}-loss", "value": "1.5"}]}
    kube.set_status(training.train_job, trainerStatus=report)
    nodes.write(training.pods[0], output)
    training.fail()
    eventually(lambda: (service.job(*training.key)["failure"] or {}).get("lastOutput"))
    return training


def namesake_study(service, kube, training):
    """Gives the name of its trial."""
    stock = StockExperiment(kube, experiment(*training.key))
    stock.end_trial(stock.start_trial(1), "Succeeded", 0.5)
    return eventually(lambda: service.study(*training.key)["best"])["name"]


def call_every_route(service, token, training, methods=("GET",), trial="none"):
    """By route. The routes come from the OpenAPI document, so that none is forgotten."""
    values = {"namespace": training.namespace, "name": training.name, "kind": "TrainingRuntime"}
    values |= {"trial": trial, "file": "index.html", "secret": "none", "node": "none", "digest": "0" * 64}
    answers = {}
    for method, template in ROUTES:
        if method not in methods:
            continue
        options = {"json": train_job(training.namespace, "intruder")} if method == "POST" else {}
        options |= REQUIRED.get(template, {})
        if "{kind}" in template:
            options["params"] = {"namespace": training.namespace}
        answers[method, template] = service.request(method, template.format(**values), token, **options)
        check_response(answers[method, template])
    return answers


def follow_until(service, token, words):
    seen = ""
    with service.request("GET", "/api/v1/events?follow=true", token, stream=True) as response:
        for line in response.iter_lines(chunk_size=None, decode_unicode=True):
            seen += line
            if words in line:
                return seen
    raise AssertionError(f"the stream ended without {words}")


@pytest.mark.parametrize("token", ["", "not-a-token"])
def test_only_the_health_checks_and_the_web_pages_files_are_open(ledger, kube, namespace, token):
    training = Training(kube, namespace)
    ledger.wait_job(*training.key)
    answers = call_every_route(ledger, token, training, METHODS)
    answered = {path: answer.status_code for (_, path), answer in answers.items() if answer.status_code != 401}
    # The hooks are only on the TLS listener. A token that is not for this job's reports is, by the protocol, a 403.
    expected = dict.fromkeys(("/healthz", "/readyz", "/ui/{file}"), 200) | dict.fromkeys(HOOKS, 404)
    expected |= {REPORT: 403, OWN_CODE: 403} if token else {}
    assert answered == expected


def test_a_user_of_one_namespace_gets_nothing_of_another(ledger, kube, namespace, nodes, node):
    hidden = accounts.new_namespace(kube, "hidden")
    own_runtime = runtime("hidden-runtime") | {"kind": "TrainingRuntime"}
    own_runtime["metadata"]["namespace"] = hidden
    kube.create(own_runtime)
    theirs = failed_job(ledger, kube, hidden, nodes, node, "hidden-job", "hidden-output")
    failed_job(ledger, kube, hidden, nodes, nodes.add(unique("hidden-node")), "hidden-job-2", "hidden-output")
    ours = failed_job(ledger, kube, namespace, nodes, node, "train", "our output")
    their_trial, our_trial = (namesake_study(ledger, kube, training) for training in (theirs, ours))
    runtimes = READ_JOBS | {"resources": ["trainingruntimes"]}
    user = new_user(kube, {namespace: [READ_JOBS, WRITE_JOBS, READ_OUTPUT, READ_EXPERIMENTS, runtimes]})
    marks = re.compile(f"hidden-|{theirs.uid}")

    # The same questions do find it for one who may see it.
    everything = call_every_route(ledger, ledger.token, theirs)
    for path in (
        "/metrics",
        *(f"/api/v1/{name}" for name in ("jobs", "studies", "usage", "nodes", "events", "runtimes")),
    ):
        assert marks.search(everything["GET", path].text), path

    # This job has no files and no snapshot, and a user is not its pod.
    refused = {JOB + "/artifact": 404, JOB + "/code/diff": 404, OWN_CODE: 403}
    for (_, path), answer in call_every_route(ledger, user.token, ours, trial=our_trial).items():
        assert answer.status_code == refused.get(path, 200), (path, answer.text)
        assert not marks.search(answer.text), path
    for (method, path), answer in call_every_route(ledger, user.token, theirs, METHODS, their_trial).items():
        if "{namespace}" in path or method != "GET":
            assert answer.status_code == (404 if path in HOOKS else 403), (method, path, answer.text)
            assert theirs.uid not in answer.text
    assert kube.get(theirs.train_job)["spec"]["suspend"] is False
    assert len(kube.items("TrainJob", hidden)) == 2

    own_job = f"/api/v1/namespaces/{namespace}/jobs/train"
    for path in (
        *(f"{own_job}{route}?uid={theirs.uid}" for route in ("", "/timeline", "/desired", "/metrics", "/logs")),
        f"{own_job}/logs?pod={theirs.pods[0]['metadata']['name']}",
        *(f"{own_job}{route}?uid={theirs.uid}" for route in ("/setup", "/manifest", "/artifacts", "/code/diff")),
        f"/api/v1/events?stream={theirs.uid}",
        f"/api/v1/jobs?node={node}",
        "/api/v1/jobs?name=hidden-job",
        f"/api/v1/runtimes?namespace={hidden}",
    ):
        assert not marks.search(ledger.request("GET", path, user.token).text), path
    assert ledger.request("GET", f"/api/v1/jobs?namespace={hidden}", user.token).status_code == 403
    assert [job["uid"] for job in ledger.jobs(user.token)] == [ours.uid]
    assert [entry["failures"] for entry in ledger.get("/api/v1/nodes", user.token).json()["items"]] == [1]

    Training(kube, hidden, "hidden-late")
    assert not marks.search(follow_until(ledger, user.token, Training(kube, namespace, "late").uid))


def test_a_user_with_no_role_sees_nothing(ledger, kube, namespace):
    ledger.wait_job(*Training(kube, namespace).key)
    token = new_user(kube, {}).token
    assert (ledger.jobs(token), ledger.events(token)) == ([], [])
    assert namespace not in ledger.get("/metrics", token).text


def test_output_needs_pods_log(ledger, kube, namespace, nodes, node):
    training = failed_job(ledger, kube, namespace, nodes, node, "train", "private words")
    user = new_user(kube, {namespace: [READ_JOBS]})
    logs = ("GET", "/api/v1/namespaces/{namespace}/jobs/{name}/logs")

    def telling():
        answers = call_every_route(ledger, user.token, training)
        return answers[logs].status_code, {path for (_, path), a in answers.items() if "private words" in a.text}

    assert telling() == (403, set())
    job = ledger.job(*training.key, token=user.token)
    assert (job["reason"], job["failure"]["lastOutput"]) == ("Error", None)
    assert "private words" not in str(ledger.job(*training.key, token=user.token, at=job["position"]))

    accounts.grant(kube, user, namespace, [READ_JOBS, READ_OUTPUT])
    shown = {"/api/v1/jobs", "/api/v1/events", "/api/v1/namespaces/{namespace}/jobs/{name}", logs[1]}
    eventually(telling, lambda told: told == (200, shown))


def test_a_secret_appears_nowhere(serve, kube, namespace, nodes, node):
    canary = unique("canary") * 2
    kube.create(resource("Secret", "keys", namespace, stringData={"key": canary}))
    service = serve()
    kube.patch(resource("Secret", "keys", namespace), {"stringData": {"other": canary}})
    env = [{"name": "HUB_KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "key"}}}]
    training = failed_job(service, kube, namespace, nodes, node, "train", "output", trainer={"env": env})
    secret = resource("Secret", "applied", namespace, stringData={"key": canary})
    applied = service.request("POST", "/api/v1/apply", json=secret)
    user = new_user(kube, {namespace: [READ_JOBS]})
    assert service.jobs(user.token)

    served = "".join(answer.text for answer in call_every_route(service, service.token, training).values())
    assert "HUB_KEY" in served
    texts = [served, applied.text, service.export()]
    service.stop()
    texts += [file.read_bytes().decode("latin-1") for file in service.directory.rglob("*") if file.is_file()]
    for private in (canary, base64.b64encode(canary.encode()).decode(), user.token, service.account.token):
        assert not any(private in text for text in texts)


def test_writes_are_made_as_the_caller(ledger, plane, kube, namespace):
    writer = new_user(kube, {namespace: [READ_JOBS, WRITE_JOBS]})
    reader = new_user(kube, {namespace: [READ_JOBS]})
    manifest, path = train_job(namespace, "train"), f"/api/v1/namespaces/{namespace}/jobs/train"

    def write(method, target, **options):
        assert ledger.request(method, target, reader.token, **options).status_code == 403
        answer = ledger.request(method, target, writer.token, **options)
        assert answer.ok, answer.text
        check_response(answer)

    write("POST", "/api/v1/apply?dryRun=true", json=manifest)
    assert not kube.exists(manifest)
    write("POST", "/api/v1/apply", json=manifest)
    # An answered write can be read at once.
    assert ledger.job(namespace, "train")["uid"] == kube.get(manifest)["metadata"]["uid"]
    write("POST", path + "/suspend")
    assert (kube.get(manifest)["spec"]["suspend"], ledger.job(namespace, "train")["phase"]) == (True, "Suspended")
    write("POST", path + "/resume")
    assert (kube.get(manifest)["spec"]["suspend"], ledger.job(namespace, "train")["phase"]) == (False, "Pending")
    write("DELETE", path)
    assert (kube.exists(manifest), ledger.job(namespace, "train")["deleted"]) == (False, True)
    assert {"patch", "delete"} <= {entry["verb"] for entry in plane.audit(writer.username)}


def test_a_write_to_an_earlier_job_spares_its_namesake(ledger, kube, namespace):
    earlier = Training(kube, namespace)
    earlier.delete()
    later = Training(kube, namespace)
    ledger.wait_job(*later.key, uid=later.uid)
    path = f"/api/v1/namespaces/{namespace}/jobs/train"
    for method, route in (("POST", "/suspend"), ("DELETE", "")):
        assert ledger.request(method, f"{path}{route}?uid={earlier.uid}").status_code in (404, 409)
    assert kube.get(later.train_job)["spec"]["suspend"] is False


def test_decisions_are_cached_but_not_for_ever(serve, plane, kube, namespace):
    account = accounts.install_chart(kube)
    service = serve("--namespace", namespace, "--access-cache", "10m", account=account)
    training = Training(kube, namespace)
    user = new_user(kube, {namespace: [READ_JOBS]})

    def reviews():
        return sum(entry["verb"] == "create" for entry in plane.audit(account.username))

    service.wait_job(*training.key)
    before = reviews()
    for _ in range(30):
        service.job(*training.key, token=user.token)
    # What a single request needs: the token's review, and two for each kind of job.
    assert 0 < reviews() - before <= 1 + 2 * len((*EVERY_KIND, "TrainJob", "Job"))

    brief = serve("--namespace", namespace, "--access-cache", "1s")
    assert brief.job(*training.key, token=user.token)["uid"] == training.uid
    accounts.grant(kube, user, namespace, [])
    path = f"/api/v1/namespaces/{namespace}/jobs/train"
    eventually(lambda: brief.request("GET", path, user.token).status_code, lambda status: status == 403)


def test_a_new_namespace_of_an_old_name_inherits_no_history(ledger, kube, namespace, nodes, node):
    old = failed_job(ledger, kube, namespace, nodes, node, "old-job", "old output")
    trial = namesake_study(ledger, kube, old)
    kube.delete(resource("Namespace", namespace))
    eventually(lambda: not kube.exists(resource("Namespace", namespace)), timeout=120)
    kube.create(resource("Namespace", namespace))
    tenant = new_user(kube, {namespace: [READ_JOBS, WRITE_JOBS, READ_OUTPUT, READ_EXPERIMENTS]})
    new = Training(kube, namespace, "new-job")
    ledger.wait_job(*new.key)

    assert [job["uid"] for job in ledger.jobs(tenant.token)] == [new.uid]
    assert ledger.studies(tenant.token) == []
    for (_, path), answer in call_every_route(ledger, tenant.token, old, trial=trial).items():
        assert answer.status_code == (403 if path == OWN_CODE else 404 if "{name}" in path else 200), path
        assert old.uid not in answer.text, path
    for method, route in (("POST", JOB + "/rerun"), ("PUT", JOB + "/notes")):
        path = route.format(namespace=namespace, name=old.name)
        assert ledger.request(method, path, tenant.token, **REQUIRED[route]).status_code == 404
    assert ledger.job(*old.key)["failure"]["lastOutput"] == "old output\n"


@pytest.mark.parametrize("way", ["flag", "environment"])
def test_the_command_line_takes_its_token_from_a_kubeconfig(ledger, plane, kube, namespace, tmp_path, way):
    training = Training(kube, namespace)
    ledger.wait_job(*training.key)
    kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": new_user(kube, {namespace: [READ_JOBS]}).token})
    flags, env = (["--kubeconfig", kubeconfig], {}) if way == "flag" else ([], {"KUBECONFIG": str(kubeconfig)})
    done = ledger.cli("get", "-A", "-o", "json", *flags, env=env)
    assert done.returncode == 0, done.stderr
    assert [job["uid"] for job in json.loads(done.stdout)["items"]] == [training.uid]

    refused = ledger.cli("get", "-A", env={})
    assert refused.returncode != 0
    assert "token" in refused.stderr
