"""What the observer asks of the API server, and how it takes no for an answer."""

import itertools
import signal
import time

from . import accounts, definitions
from .barrier import catch_up
from .kube import owned_by, resource
from .waiting import eventually
from .workload import Training, condition, train_job

REVIEWS = {"tokenreviews", "subjectaccessreviews"}


def names(service, **query):
    return {(job["namespace"], job["name"], job["deleted"]) for job in service.jobs(**query)}


def test_it_writes_nothing_and_reads_only_what_belongs_to_jobs(serve, plane, kube, namespace, nodes, node):
    account = accounts.install_chart(kube)
    service = serve(account=account)
    training = Training(kube, namespace).run([node])
    nodes.write(training.pods[0], "step=1 loss=2.5")
    eventually(lambda: service.job(*training.key)["progress"]["samples"])
    service.request("POST", f"/api/v1/namespaces/{namespace}/jobs/train/suspend").raise_for_status()
    service.request("POST", f"/api/v1/namespaces/{namespace}/jobs/train/resume").raise_for_status()
    assert "loss" in service.get(f"/api/v1/namespaces/{namespace}/jobs/train/logs").text
    training.fail()
    service.wait_job(*training.key, phase="Failed")
    service.request("DELETE", f"/api/v1/namespaces/{namespace}/jobs/train").raise_for_status()
    service.wait_job(*training.key, deleted=True)
    assert service.stop() == 0

    audit = plane.audit(account.username)
    asked = {(entry["verb"], entry.get("objectRef", {}).get("resource")) for entry in audit}
    assert {(verb, kind) for verb, kind in asked if verb not in ("get", "list", "watch")} == {
        ("create", review) for review in REVIEWS
    }
    assert {("watch", "trainjobs"), ("watch", "pods")} <= asked
    assert not {kind for _, kind in asked} & {"secrets", "configmaps"}
    assert [entry["requestURI"] for entry in audit if entry["responseStatus"]["code"] == 403] == []
    for entry in audit:
        if entry["verb"] in ("list", "watch") and entry["objectRef"]["resource"] in ("pods", "jobs", "events"):
            assert "Selector=" in entry["requestURI"]


def test_long_lists_are_paged(serve, gateway, observer, kube, namespace, tmp_path):
    wanted = {kube.create(train_job(namespace, f"job-{i}"))["metadata"]["uid"] for i in range(230)}
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    assert {job["uid"] for job in service.jobs(deleted="false")} == wanted
    pages = [request for request in gateway.requests if request.path.endswith("/trainjobs") and not request.is_watch]
    assert any(page.query.get("continue") for page in pages)
    # Version 0 may be answered from a stale cache.
    assert all(page.query.get("resourceVersion") != "0" for page in pages)


def test_a_backlog_on_a_watch_shares_commits(serve, kube, namespace):
    backlog = 200
    service = serve("--namespace", namespace)
    kube.create(train_job(namespace, "first"))
    eventually(lambda: names(service))
    before = service.metric("append_duration_seconds_count")

    service.process.send_signal(signal.SIGSTOP)
    try:
        for i in range(backlog):
            kube.create(train_job(namespace, f"job-{i}"))
    finally:
        service.process.send_signal(signal.SIGCONT)

    eventually(lambda: len(names(service)) == backlog + 1)
    assert service.metric("append_duration_seconds_count") - before < backlog / 4


def test_many_large_lists_and_watches_at_once(serve, kube):
    namespaces = [accounts.new_namespace(kube) for _ in range(8)]
    env = [{"name": "BALLAST", "value": "x" * 200_000}]

    def add(prefix):
        for namespace, i in itertools.product(namespaces, range(2)):
            kube.create(train_job(namespace, f"{prefix}-{i}", trainer={"env": env}))

    try:
        add("listed")
        service = serve(*(word for namespace in namespaces for word in ("--namespace", namespace)))
        assert len(service.jobs()) == 16
        service.kill()
        add("resumed")
        assert len(service.start().jobs()) == 32
    finally:
        for namespace in namespaces:
            kube.delete_all("TrainJob", namespace)


def test_a_list_that_breaks_off_deletes_nothing(serve, gateway, observer, kube, namespace, node, tmp_path):
    for i in range(130):
        kube.create(train_job(namespace, f"job-{i}"))
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    watches, pages = [(410, {})], [(410, {}), (500, {})]

    def refuse(request):
        pending = watches if request.is_watch else pages if request.query.get("continue") else []
        return pending.pop() if pending and request.path.endswith("/trainjobs") else None

    gateway.refuse = refuse
    gateway.cut()
    eventually(lambda: not pages)
    catch_up(service, kube, namespace, node)
    assert service.jobs(deleted="true") == []
    assert len(service.jobs()) == 131


def test_retry_after_is_honoured(serve, gateway, observer, kube, namespace, tmp_path):
    training = Training(kube, namespace)
    refusals = {False: [(429, {"Retry-After": "3"})], True: [(429, {"Retry-After": "3"})]}

    def refuse(request):
        pending = refusals[request.is_watch]
        return pending.pop() if pending and request.path.endswith("/trainjobs") else None

    gateway.refuse = refuse
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    service.wait_job(*training.key, deleted=False)
    training.delete()
    service.wait_job(*training.key, deleted=True)
    asked = [request for request in gateway.requests if request.path.endswith("/trainjobs")]
    pauses = [after.at - before.at for before, after in itertools.pairwise(asked) if before.status == 429]
    assert len(pauses) == 2
    assert min(pauses) >= 3


def test_it_backs_off_from_a_failing_server(serve, gateway, observer, namespace, tmp_path):
    gateway.refuse = lambda request: (500, {}) if request.path.endswith("/trainjobs") else None
    kubeconfig = gateway.kubeconfig(tmp_path, observer.token)
    service = serve("--kubeconfig", kubeconfig, "--namespace", namespace, ready=False)
    tries = eventually(lambda: [r.at for r in gateway.requests if r.status == 500], lambda times: len(times) >= 4)
    assert tries[3] - tries[0] >= 1
    readiness = service.request("GET", "/readyz", token="")
    assert readiness.status_code == 503
    assert "trainjob" in readiness.text.lower()
    gateway.recover()
    assert service.wait_ready() == "ok\n"


def test_the_rate_limit(serve, gateway, observer, namespace, tmp_path):
    kubeconfig = gateway.kubeconfig(tmp_path, observer.token)
    began = time.monotonic()
    serve("--kubeconfig", kubeconfig, "--namespace", namespace, "--kube-qps", "3")
    times = eventually(lambda: sorted(request.at for request in gateway.requests), lambda times: len(times) >= 18)
    # A burst of twice the rate is allowed.
    assert times[17] - began >= (18 - 6 - 1) / 3


def test_a_crd_that_appears_later(serve, kube, namespace, crd_source):
    crd = definitions.load(crd_source)["workloads.kueue.x-k8s.io"]
    definitions.remove(kube, crd)
    try:
        service = serve("--namespace", namespace)
        assert "workload" in service.wait_ready().lower()
        training = Training(kube, namespace, suspend=True)
        service.wait_job(*training.key, phase="Suspended")
    finally:
        definitions.install(kube, [crd])
    owner = {"ownerReferences": owned_by(training.train_job)}
    workload = kube.create(resource("Workload", "train-1", namespace, metadata=owner, spec={"queueName": "research"}))
    kube.set_status(workload, conditions=[condition("QuotaReserved", "False", "Pending", "no quota")])
    eventually(lambda: service.job(*training.key)["reason"], lambda reason: reason == "Queued", timeout=90)
    eventually(service.wait_ready, lambda body: body == "ok\n")


def test_a_cluster_that_has_no_train_jobs_yet(serve, gateway, observer, kube, namespace, node, tmp_path):
    gateway.refuse = lambda request: (404, {}) if "kubeflow.org" in request.path else None
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    assert "trainjob" in service.wait_ready().lower()
    training = Training(kube, namespace).run([node])
    gateway.recover()
    eventually(lambda: service.job(*training.key)["phase"], lambda phase: phase == "Running", timeout=90)


def test_a_forbidden_kind_is_done_without(serve, kube, namespace, node):
    account = accounts.install_chart(kube)
    (role,) = (role for role in kube.items("ClusterRole") if account.namespace in role["metadata"]["name"])
    kube.patch(role, {"rules": [rule for rule in role["rules"] if rule["resources"] != ["nodes"]]})
    service = serve("--namespace", namespace, account=account)
    assert "node" in service.wait_ready().lower()
    service.wait_job(*Training(kube, namespace).run([node]).key, phase="Running")


def test_namespaces_under_roles_for_those_alone(serve, plane, kube, namespace, node):
    second, other = accounts.new_namespace(kube), accounts.new_namespace(kube)
    account = accounts.install_chart(kube, namespaces=[namespace, second])
    trainings = [Training(kube, each).run([node]) for each in (other, namespace, second)]
    service = serve("--namespace", namespace, "--namespace", second, account=account)
    assert service.wait_ready() == "ok\n"
    for training in trainings[1:]:
        service.wait_job(*training.key, phase="Running")
    assert names(service) == {(namespace, "train", False), (second, "train", False)}
    assert other not in service.export()
    refused = [entry["requestURI"] for entry in plane.audit(account.username) if entry["responseStatus"]["code"] == 403]
    assert refused == []


def test_a_namespace_that_is_not_watched_is_an_error(serve, kube, namespace):
    other = accounts.new_namespace(kube)
    service = serve("--namespace", namespace)
    for route in ("jobs", "studies", "usage", "runtimes"):
        assert service.request("GET", f"/api/v1/{route}?namespace={namespace}").status_code == 200
        answer = service.request("GET", f"/api/v1/{route}?namespace={other}")
        assert answer.status_code == 404, route
        assert f"namespace {other} is not watched" in answer.json()["message"]
    listed = service.cli("get", "-n", other)
    assert listed.returncode != 0
    assert "is not watched" in listed.stderr


def test_a_quiet_watch_ends_before_it_could_count_as_dead(serve, gateway, observer, namespace, tmp_path):
    serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    watches = eventually(lambda: [r for r in gateway.requests if r.is_watch and r.path.endswith("/events")])
    # The API server sends no bookmarks for Events, and 150 s of silence are taken for a broken connection.
    assert max(int(watch.query["timeoutSeconds"]) for watch in watches) < 150


def test_an_expired_watch_of_events_is_no_fault(serve, gateway, observer, kube, namespace, node, tmp_path):
    def of_events(request):
        return request.is_watch and request.path.endswith("/events")

    # The first watch runs its time, and by then its version is too old for the next.
    answers = [(410, {}), None]
    gateway.shortens = lambda request: answers and of_events(request)
    gateway.refuse = lambda request: answers.pop() if answers and of_events(request) else None
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    eventually(lambda: not answers)
    catch_up(service, kube, namespace, node)
    assert "is not watched" not in service.log()


def test_narrowing_infers_no_deletes_and_widening_catches_up(serve, kube, namespace, node):
    other = accounts.new_namespace(kube)
    kept, dropped = (Training(kube, other, name).run([node]) for name in ("kept", "dropped"))
    service = serve()
    service.wait_job(*dropped.key, phase="Running")
    service.stop()

    wide = service.flags
    service.flags = [*wide, "--namespace", namespace]
    service.start()
    catch_up(service, kube, namespace, node)
    unwatched_at = time.time() * 1000
    assert names(service, namespace=other) == {(other, "kept", False), (other, "dropped", False)}
    assert [pod["phase"] for pod in service.job(*kept.key)["pods"]] == ["Running", "Running"]
    service.stop()

    dropped.delete()
    kept.succeed()
    service.flags = wide
    service.start()
    service.wait_job(*dropped.key, deleted=True)
    service.wait_job(*kept.key, phase="Succeeded", deleted=False)
    gaps = [event["body"] for event in service.events(stream=kept.uid) if event["type"] == "observation.missed"]
    assert any(gap["from"] <= unwatched_at <= gap["to"] for gap in gaps), "the time out of sight is not marked"
