"""Under the upstream projects' own CRDs: the recorded conformance cases, and a sample of the other tests."""

import contextlib
import json
import re
import runpy

import pytest
import yaml

from . import accounts, workload
from .kube import Kube, Object, path_of, resource
from .manage_jobs import VOLCANO, Job, refusal, try_create
from .manage_service import Manager
from .paths import SHARED
from .test_manage_clients import client, test_kubeflows_client_trains_waits_reports_and_deletes
from .test_manage_deploy import (
    test_a_train_job_gets_defaults_and_keeps_its_spec,
    test_every_built_in_runtime_is_admitted_and_gives_a_job_set,
)
from .test_manage_jobs import (
    test_an_image_that_cannot_be_pulled_shows_until_it_can,
    test_one_update_patches_and_resumes_as_kueue_does,
)
from .test_manage_takeover import test_adopting_jobs_leaves_their_job_sets_untouched
from .waiting import eventually

__all__ = [
    "client",
    "test_a_train_job_gets_defaults_and_keeps_its_spec",
    "test_adopting_jobs_leaves_their_job_sets_untouched",
    "test_an_image_that_cannot_be_pulled_shows_until_it_can",
    "test_every_built_in_runtime_is_admitted_and_gives_a_job_set",
    "test_kubeflows_client_trains_waits_reports_and_deletes",
    "test_one_update_patches_and_resumes_as_kueue_does",
]

pytest_plugins = [f"{__package__}.manage_fixtures"]
pytestmark = pytest.mark.usefixtures("upstream_crds")

CASES = SHARED / "conformance/cases"
EXPECTED = {
    file.stem: json.loads(file.with_suffix(".expected.json").read_text()) for file in sorted(CASES.glob("*.yaml"))
}
compare = runpy.run_path(str(SHARED / "conformance/check.py"))["compare"]


def load(case: str, namespace: str) -> list[Object]:
    """The runtime, if any, and then the job. No two cases then share a runtime's name."""
    objects = list(yaml.safe_load_all((CASES / f"{case}.yaml").read_text()))
    for obj in objects:
        if obj["kind"] != "ClusterTrainingRuntime":
            obj["metadata"]["namespace"] = namespace
        named = obj["spec"].get("runtimeRef", obj["metadata"])
        if named["name"] == "rt":
            named["name"] = case
    return objects


def children(kube: Kube, namespace: str) -> list[Object]:
    found = [
        obj for kind in ("JobSet", "Service", "ConfigMap", "Secret", "PodGroup") for obj in kube.items(kind, namespace)
    ]
    found += kube.call("GET", f"/apis/{VOLCANO}/namespaces/{namespace}/podgroups")["items"]
    for obj in found:
        obj["metadata"]["namespace"] = "default"
    return found


def names_field(message: str, case: str) -> bool:
    return EXPECTED[case]["refused"]["field"] in re.sub(r"\[\d+\]", "", message)


def settle(kube: Kube, job: Job) -> None:
    """Until the job has failed or has its JobSet. That gets a pod, without which no Service is made."""
    eventually(lambda: "Failed" in job.conditions() or kube.exists(job.child("JobSet")))
    if "Failed" not in job.conditions() and not job.train_job["spec"]["suspend"]:
        job_set = job.job_set()
        batch_job = workload.create_job(kube, job_set, job_set["spec"]["replicatedJobs"][0]["name"])
        account = batch_job["spec"]["template"]["spec"].get("serviceAccountName", "default")
        kube.apply(resource("ServiceAccount", account, job.namespace))
        job.pods = [workload.create_pod(kube, batch_job, 0)]


@pytest.fixture(scope="module")
def outcomes(plane, kube, upstream_crds, tmp_path_factory) -> dict[str, Object]:
    """Every case, in a namespace of its own, with the hooks and progress reports off."""
    found: dict[str, Object] = {}
    jobs: dict[str, Job] = {}
    with contextlib.ExitStack() as cleanup:
        manager = Manager(plane, tmp_path_factory.mktemp("conformance"), [])
        cleanup.callback(manager.close)
        manager.start()
        for case in EXPECTED:
            for obj in load(case, accounts.new_namespace(kube)):
                response = kube.request("POST", path_of(obj, named=False), obj)
                if not response.ok:
                    found[case] = {"refusal": refusal(response), "objects": []}
                    break
                cleanup.callback(kube.delete, obj)
            else:
                jobs[case] = Job(kube, response.json())
        for job in jobs.values():
            settle(kube, job)
        for case, job in jobs.items():
            if job.pods:
                eventually(lambda job=job: kube.items("Service", job.namespace))
            failures = [item["message"] for item in job.status().get("conditions", []) if item["type"] == "Failed"]
            found[case] = {"refusal": "".join(failures), "objects": children(kube, job.namespace)}
    return found


@pytest.mark.parametrize("case", EXPECTED)
def test_a_case_gives_the_recorded_objects_or_fails_on_the_recorded_field(outcomes, case):
    outcome = outcomes[case]
    if "refused" in EXPECTED[case]:
        assert names_field(outcome["refusal"], case), outcome
        assert outcome["objects"] == []
        return
    wanted = EXPECTED[case]["objects"]
    if load(case, "default")[-1]["spec"].get("suspend"):
        # Before there are pods, the Service is the JobSet controller's business.
        wanted = [obj for obj in wanted if obj["kind"] != "Service"]
    assert outcome["refusal"] == ""
    assert compare(wanted, outcome["objects"]) == []


def test_the_hooks_refuse_just_the_cases_that_were_refused(kube, namespace, manage):
    manage(hooks=True)
    refusals = {}
    for case in EXPECTED:
        *runtimes, job = load(case, namespace)
        with contextlib.ExitStack() as cleanup:
            responses = []
            for runtime in runtimes:
                responses.append(kube.request("POST", path_of(runtime, named=False), runtime))
                cleanup.callback(kube.delete, runtime)
            responses.append(try_create(kube, job))
        if refused := [refusal(response) for response in responses if not response.ok]:
            refusals[case] = refused[0]
    assert refusals.keys() == {case for case in EXPECTED if "refused" in EXPECTED[case]}, refusals
    assert {case: message for case, message in refusals.items() if not names_field(message, case)} == {}
