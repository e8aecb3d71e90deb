"""Observing under the upstream projects' own CRDs, which prune and default more than the stand-ins do."""

import pytest

from .waiting import eventually
from .workload import Training, timestamp

pytestmark = pytest.mark.usefixtures("upstream_crds")


def test_a_job_from_start_to_post_mortem(serve, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])
    kube.set_status(training.train_job, trainerStatus={"progressPercentage": 40, "lastUpdatedTime": timestamp()})
    service.wait_job(*training.key, phase="Running")
    view = eventually(lambda: service.job(*training.key, "/desired"), lambda view: len(view["observed"]) == 2)
    assert view["differences"] == []

    nodes.write(training.pods[1], "allocating")
    training.fail(1, 137, "OOMKilled")
    eventually(lambda: (service.job(*training.key)["failure"] or {}).get("lastOutput"))
    training.delete()
    job = service.wait_job(*training.key, phase="Failed", reason="OOMKilled", deleted=True)
    assert (job["progress"]["percentage"], job["failure"]["lastOutput"]) == (40, "allocating\n")
