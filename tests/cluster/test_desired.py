"""/desired shows where the other controller's objects differ from ours."""

from .kube import resource
from .waiting import eventually
from .workload import Training, headless_service, stock_job_set


def compared(ledger, training):
    return eventually(lambda: ledger.job(*training.key, "/desired"), lambda view: len(view["observed"]) == 2)


def test_the_stock_objects_do_not_differ(ledger, kube, namespace):
    view = compared(ledger, Training(kube, namespace).create_job_set())
    assert [obj["kind"] for obj in view["desired"]] == ["JobSet", "Service"]
    assert (view["differences"], view["renderError"]) == ([], None)


def test_each_difference_has_its_path_and_both_values(ledger, kube, namespace):
    training = Training(kube, namespace)
    job_set = stock_job_set(training.train_job)
    job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["parallelism"] = 5
    service = headless_service(kube.create(job_set))
    service["spec"]["selector"] = {"jobset.sigs.k8s.io/jobset-name": "other"}
    kube.create(service)

    in_job_set, in_service = compared(ledger, training)["differences"]
    assert (in_job_set["kind"], in_job_set["desired"], in_job_set["observed"]) == ("JobSet", 2, 5)
    assert in_job_set["path"].endswith("template.spec.parallelism")
    assert (in_service["kind"], in_service["desired"], in_service["observed"]) == ("Service", "train", "other")

    kube.delete(resource("Service", "train", namespace))
    eventually(lambda: ledger.job(*training.key, "/desired")["differences"], lambda found: found == [in_job_set])
