"""Whatever happens while we cannot see, state converges, and the history admits to the gap."""

from .barrier import catch_up
from .waiting import eventually
from .workload import Training, end_pod


def history(service, namespace, name):
    return [(job["uid"], job["phase"], job["deleted"]) for job in service.jobs(namespace=namespace, name=name)]


def gaps(service, training):
    return [entry for entry in service.timeline(*training.key, uid=training.uid) if entry["reason"] == "Unobserved"]


class Scene:
    """Jobs in every state before an outage, what happens to them during it, and what must be known after."""

    def __init__(self, service, kube, namespace, nodes, node):
        self.service, self.kube, self.namespace, self.nodes, self.node = service, kube, namespace, nodes, node
        self.done, self.failed, self.steady, self.dying, self.dropped, self.reused = (
            Training(kube, namespace, name).run([node])
            for name in ("done", "failed", "steady", "dying", "dropped", "reused")
        )
        self.done.succeed()
        nodes.write(self.failed.pods[0], "the last words")
        self.failed.fail()
        catch_up(service, kube, namespace, node)
        eventually(lambda: service.job(*self.failed.key)["failure"]["lastOutput"])
        self.finished = self.finished_streams()

    def finished_streams(self):
        return [self.service.events(stream=training.uid) for training in (self.done, self.failed)]

    def change(self):
        self.nodes.write(self.dying.pods[1], "allocating")
        self.dying.fail(1, 137, "OOMKilled")
        self.dropped.delete()
        self.reused.delete()
        self.successor = Training(self.kube, self.namespace, "reused", ranks=3).run([self.node])

    def check(self):
        service = self.service
        service.wait_job(*self.dying.key, phase="Failed", reason="OOMKilled")
        eventually(lambda: service.job(*self.dying.key)["failure"]["lastOutput"], lambda text: text == "allocating\n")
        service.wait_job(*self.dropped.key, deleted=True)
        service.wait_job(*self.successor.key, uid=self.successor.uid, phase="Running")
        catch_up(service, self.kube, self.namespace, self.node)

        assert history(service, self.namespace, "reused") == [
            (self.reused.uid, "Failed", True),
            (self.successor.uid, "Running", False),
        ]
        for training in (self.reused, self.successor):
            pods = service.job(*training.key, uid=training.uid)["pods"]
            assert {pod["uid"] for pod in pods} == {pod["metadata"]["uid"] for pod in training.pods}
        dropped = service.job(*self.dropped.key)
        assert (dropped["reason"], dropped["failure"]) == ("Deleted", None)
        assert all(pod["finishedAt"] for pod in dropped["pods"])
        steady = service.job(*self.steady.key)
        assert (steady["phase"], steady["deleted"], len(steady["attempts"])) == ("Running", False, 1)
        for training in (self.steady, self.dying, self.dropped, self.reused):
            assert len(gaps(service, training)) == 1, training.name
        assert self.finished_streams() == self.finished
        service.verify()


def test_killed_while_jobs_change_and_the_watch_expires(serve, plane, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    scene = Scene(service, kube, namespace, nodes, node)
    service.kill()
    scene.change()
    plane.restart_api_server()
    service.start()
    scene.check()


def test_cut_off_until_the_watch_expires(serve, gateway, observer, plane, kube, namespace, nodes, node, tmp_path):
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    scene = Scene(service, kube, namespace, nodes, node)
    gateway.go_dark()
    scene.change()
    plane.restart_api_server()
    # Watches come back in any order. The worst is that a job is known to have ended before its pods are seen again.
    gateway.refuse = lambda request: (503, {}) if request.path.endswith("/pods") else None
    service.wait_job(*scene.dying.key, phase="Failed")
    gateway.recover()
    scene.check()
    assert any(request.expired for request in gateway.requests), "no watch expired, so this proved nothing"


def test_the_api_server_goes_and_comes_back(serve, plane, kube, namespace, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])
    service.wait_job(*training.key, phase="Running")
    plane.stop_api_server()
    try:
        assert service.get("/healthz", token="").text == "ok\n"
        eventually(lambda: service.request("GET", "/readyz", token="").status_code, lambda status: status == 503)
        # Nobody gets in on the strength of a review that could not be made.
        assert service.request("GET", "/api/v1/jobs", token="not-seen-before").status_code == 503
    finally:
        plane.start_api_server()
    training.succeed()
    service.wait_ready()
    assert len(service.wait_job(*training.key, phase="Succeeded", deleted=False)["attempts"]) == 1


def test_last_output_that_was_owed_at_a_crash(serve, gateway, observer, kube, namespace, nodes, node, tmp_path):
    gateway.refuse = lambda request: (503, {}) if request.path.endswith("/log") else None
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    training = Training(kube, namespace, ranks=1).run([node])
    nodes.write(training.pods[0], "the last words")
    training.fail()
    service.wait_job(*training.key, phase="Failed", reason="Error")
    catch_up(service, kube, namespace, node)
    service.kill()
    gateway.recover()
    service.start()
    eventually(lambda: service.job(*training.key)["failure"]["lastOutput"], lambda text: text == "the last words\n")


def test_a_restart_resumes_from_its_cursor(serve, kube, namespace, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])
    service.wait_job(*training.key, phase="Running")
    service.kill()

    # Gone again before we return, so that only a resumed watch can tell of it.
    end_pod(kube, training.pods[1], 7)
    training.remove_pods()
    training.run([node], attempt=1)
    service.start()
    job = service.wait_job(*training.key, phase="Running", restarts=1)
    eventually(lambda: service.job(*training.key)["attempts"][0]["failure"], lambda failure: failure["exitCode"] == 7)
    assert len(job["attempts"]) == 2


def test_a_cut_watch_is_resumed_without_a_list(serve, gateway, observer, kube, namespace, node, tmp_path):
    service = serve("--kubeconfig", gateway.kubeconfig(tmp_path, observer.token), "--namespace", namespace)
    training = Training(kube, namespace).run([node])
    catch_up(service, kube, namespace, node)
    before = len(gateway.requests)
    gateway.cut()
    training.succeed()
    service.wait_job(*training.key, phase="Succeeded")
    catch_up(service, kube, namespace, node)
    again = [request for request in gateway.requests[before:] if request.path.endswith(("/pods", "/trainjobs"))]
    assert again
    for request in again:
        assert request.is_watch
        assert request.query["allowWatchBookmarks"] == "true"
        assert int(request.query["resourceVersion"]) > 0


def test_it_stops_when_asked(serve):
    """Many watches end at the same moment."""
    service = serve()
    for _ in range(3):
        assert service.stop() == 0
        service.start()
