"""More waiting jobs than are kept in memory."""

import yaml

from . import workload
from .kube import owned_by
from .manage_jobs import Job, pod_spec
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]

JOBS = 100
KEPT_IN_MEMORY = 64


def test_shelved_jobs_are_started_finished_and_handed_back(kube, namespace, manage):
    jobs = [Job.create(kube, namespace, f"job-{index}") for index in range(JOBS)]
    earlier = workload.runtime()
    pod_spec(earlier["spec"]["template"])["containers"][0]["image"] = "example.com/earlier:1"
    owner, data = {"ownerReferences": owned_by(jobs[-1].train_job)}, {"runtime": yaml.safe_dump(earlier)}
    kube.create(jobs[-1].child("ConfigMap", "-runtime-snapshot", metadata=owner, data=data))

    manager = manage()
    images = [pod_spec(job.job_set())["containers"][0]["image"] for job in jobs]
    assert images.count("example.com/earlier:1") == 1
    assert images[-1] == "example.com/earlier:1"
    asked = [entry for entry in manager.plane.audit(manager.account.username) if "/configmaps" in entry["requestURI"]]
    requests = [(entry["verb"], entry["objectRef"].get("name")) for entry in asked]
    # The last job's runtime differs from the live one, so its snapshot is also made sure of.
    others = sorted(request for request in requests if request[1] != f"{jobs[-1].name}-runtime-snapshot")
    assert others == sorted(("get", f"{job.name}-runtime-snapshot") for job in jobs[:-1])

    eventually(lambda: manager.metric("jobs_in_memory") <= KEPT_IN_MEMORY)
    finished = jobs[::10]
    for job in finished:
        job.wait_condition("Complete", job.finish()["reason"])
    manager.stop()

    assert len(manager.created("jobsets")) == JOBS
    unfinished = [job.key[1] for job in jobs[:-1] if job not in finished]
    assert manager.created("configmaps") == sorted(f"{name}-runtime-snapshot" for name in unfinished)
