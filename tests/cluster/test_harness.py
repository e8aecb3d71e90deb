"""The stand-ins behave as what they stand in for, or the other tests would prove little."""

import datetime

from . import studies
from .kube import path_of
from .waiting import eventually
from .workload import Training, end_pod

pytest_plugins = [f"{__package__}.manage_fixtures"]


def test_output_comes_through_the_api_server(kube, namespace, nodes, node):
    pod = Training(kube, namespace).run([node]).pods[0]
    nodes.write(pod, "earlier container")
    nodes.restart(pod)
    nodes.write(pod, "one", at=datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC))
    nodes.write(pod, "two", "three", at=datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC))
    nodes.end(pod)

    def output(**query):
        return kube.request("GET", path_of(pod) + "/log", **query).text

    assert output(follow="true") == "one\ntwo\nthree\n"
    assert output(sinceTime="2026-01-02T00:00:00Z") == "two\nthree\n"
    assert output(tailLines=1, timestamps="true") == "2026-01-02T00:00:00.000000000Z three\n"
    assert output(previous="true") == "earlier container\n"


def test_a_followed_stream_has_unfinished_lines_and_ends_with_its_container(kube, namespace, nodes, node):
    pod = Training(kube, namespace).run([node]).pods[0]
    nodes.append(pod, "\r1/2", at=datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC))
    url = f"{kube.url}{path_of(pod)}/log?follow=true&timestamps=true"
    with kube.session.get(url, stream=True, timeout=30) as response:
        chunks = response.iter_content(None)
        assert next(chunks) == b"2026-01-01T00:00:00.000000000Z \r1/2"
        nodes.append(pod, "\r2/2\n")
        end_pod(kube, pod)
        assert b"".join(chunks) == b"\r2/2\n"


def test_deleting_a_train_job_collects_its_pods(kube, namespace, node):
    training = Training(kube, namespace).run([node])
    training.fail()
    assert len(kube.items("Pod", namespace)) == 2
    kube.delete(training.train_job)
    eventually(lambda: kube.items("Pod", namespace), lambda pods: pods == [], timeout=90)


def test_the_kubelet_runs_a_batch_jobs_command(kube, namespace, kubelet):
    job = kube.create(
        studies.batch_job("sh", "-c", "echo out; exit 3") | {"metadata": {"name": "a", "namespace": namespace}}
    )
    studies.wait_end(kube, job, "Failed", "BackoffLimitExceeded")
    (pod,) = kube.items("Pod", namespace)
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    assert kube.request("GET", path_of(pod) + "/log", follow="true").text == "out\n"
