"""A store belongs to one cluster or one machine, and is read-only anywhere else."""

from .service import Service
from .waiting import eventually
from .workload import Training, train_job


def test_a_clusters_history_never_runs_here(serve, kube, namespace, tmp_path):
    service = serve("--namespace", namespace)
    trace = tmp_path / "it-ran"
    training = Training(kube, namespace, trainer={"command": ["touch", str(trace)]}).create_job_set()
    service.wait_job(*training.key, reason="Starting")
    service.stop()
    log = service.export()

    local = Service(service.directory, [], "local-token", env={"TRAINLEDGER_TOKEN": "local-token"})
    try:
        assert local.start().job(*training.key)["uid"] == training.uid
        path = f"/api/v1/namespaces/{namespace}/jobs/train"
        for answer in (
            local.request("POST", "/api/v1/apply", json=train_job(namespace, "other", runtimeRef={"name": "plain"})),
            local.request("POST", path + "/resume"),
            local.request("DELETE", path),
        ):
            assert answer.status_code == 403
            assert "read-only" in answer.json()["message"]
    finally:
        local.stop()
    assert service.export() == log
    assert not trace.exists()


def test_a_local_store_takes_in_no_cluster(plane, observer, kube, namespace, tmp_path):
    service = Service(tmp_path, [], plane.admin_token)
    try:
        service.start().stop()
        log = service.export()
        Training(kube, namespace)
        service.flags = ["--kubeconfig", plane.kubeconfig(tmp_path / "kubeconfig", {"token": observer.token})]
        service.start(ready=False)
        eventually(service.log, lambda text: "read-only" in text)
        assert service.jobs() == []
    finally:
        service.stop()
    assert service.export() == log
