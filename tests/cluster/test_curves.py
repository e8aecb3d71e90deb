"""Curves while observing, and output through the API server."""

import datetime

from .waiting import eventually
from .workload import Training, end_pod, run_pod, set_container, timestamp


def points(service, training):
    series = service.job(*training.key, "/metrics", metric="loss")["series"]
    return [point for each in series for point in each["points"]]


def steps_through(service, training, last):
    return eventually(lambda: [point["step"] for point in points(service, training)], lambda steps: last in steps)


def lines(first, last):
    return [f"step={step} loss={100 - step}.5" for step in range(first, last + 1)]


def test_from_trainer_status_across_a_restart(serve, kube, namespace, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])

    def report(step, loss):
        metrics = [{"name": "loss", "value": loss}, {"name": "step", "value": str(step)}]
        status = {"progressPercentage": step * 25, "lastUpdatedTime": timestamp(), "metrics": metrics}
        kube.set_status(training.train_job, trainerStatus=status)

    report(1, "2.1")
    report(2, "1.2")
    steps_through(service, training, 2)
    service.kill()
    service.start()
    kube.patch(training.train_job, {"metadata": {"labels": {"changed": "otherwise"}}})
    report(3, "0.8")
    assert steps_through(service, training, 3) == [1, 2, 3]
    assert [float(point["value"]) for point in points(service, training)] == [2.1, 1.2, 0.8]
    assert service.job(*training.key)["progress"]["percentage"] == 75


def test_followed_output_is_neither_lost_nor_repeated(serve, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node], ago=60)
    pod = training.pods[0]
    nodes.write(training.pods[1], "step=1 loss=77.0")
    # sinceTime has whole seconds, and lines can share a timestamp to the last digit.
    moment = datetime.datetime.now(datetime.UTC).replace(microsecond=250_000) - datetime.timedelta(seconds=30)
    nodes.write(pod, *lines(1, 2), at=moment - datetime.timedelta(milliseconds=100))
    nodes.write(pod, *lines(3, 5), at=moment)
    steps_through(service, training, 5)

    service.kill()
    nodes.write(pod, *lines(6, 7), at=moment)
    nodes.write(pod, *lines(8, 10), at=moment + datetime.timedelta(milliseconds=100))
    service.start()
    assert steps_through(service, training, 10) == list(range(1, 11))

    nodes.cut(pod)
    nodes.write(pod, "a line with no number", *lines(11, 15))
    assert steps_through(service, training, 15) == list(range(1, 16))

    assert nodes.asked(training.pods[1]) == []
    assert service.stop() == 0
    service.start()
    nodes.write(pod, *lines(16, 20))
    nodes.end(pod)
    training.succeed()
    assert steps_through(service, training, 20) == list(range(1, 21))
    assert [float(point["value"]) for point in points(service, training)] == [100.5 - step for step in range(1, 21)]
    service.verify()


def test_a_job_that_ends_while_we_are_down_keeps_its_whole_curve(serve, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])
    nodes.write(training.pods[0], *lines(1, 3))
    steps_through(service, training, 3)
    service.kill()
    nodes.write(training.pods[0], *lines(4, 6))
    nodes.end(training.pods[0])
    training.succeed()
    service.start()
    assert steps_through(service, training, 6) == list(range(1, 7))


def test_following_goes_on_in_a_restarted_container_and_the_next_attempt(serve, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).create_pods([node])
    service.wait_job(*training.key, reason="Starting")
    for pod in training.pods:
        run_pod(kube, pod, ago=10)
    pod = training.pods[0]
    nodes.write(pod, *lines(1, 2))
    steps_through(service, training, 2)

    nodes.restart(pod)
    crash = {"terminated": {"exitCode": 1, "reason": "Error", "startedAt": timestamp(10), "finishedAt": timestamp()}}
    set_container(kube, pod, "Running", {"running": {"startedAt": timestamp()}}, lastState=crash, restartCount=1)
    nodes.write(pod, *lines(3, 4))
    steps_through(service, training, 4)

    nodes.end(pod)
    end_pod(kube, pod, 1)
    training.remove_pods()
    training.run([node], attempt=1)
    nodes.write(training.pods[0], *lines(4, 5))
    steps_through(service, training, 5)
    seen = [(point["attempt"], point["step"]) for point in points(service, training)]
    assert seen == [(1, 1), (1, 2), (1, 3), (1, 4), (2, 4), (2, 5)]


def test_logs_of_live_pods_and_of_pods_that_are_gone(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace).run([node])
    first, second = training.pods
    nodes.write(first, "a", "b", "c")
    nodes.write(second, "x")
    ledger.wait_job(*training.key, phase="Running")
    path = f"/api/v1/namespaces/{namespace}/jobs/train/logs"
    assert ledger.get(path, rank=0).text == "a\nb\nc\n"
    assert ledger.get(path, rank=0, tail=2).text == "b\nc\n"
    assert ledger.get(path, tail=1).text == f"[{first['metadata']['name']}] c\n[{second['metadata']['name']}] x\n"

    with ledger.request("GET", path + "?rank=1&follow=true", stream=True) as response:
        followed = response.iter_lines(chunk_size=None, decode_unicode=True)
        assert next(followed) == "x"
        nodes.write(second, "y")
        assert next(followed) == "y"
        nodes.write(second, "z")
        end_pod(kube, first, 1, ago=-5)
        training.fail(1)
        assert list(followed) == ["z"]

    eventually(lambda: ledger.job(*training.key)["failure"]["lastOutput"])
    training.delete()
    assert ledger.get(path, rank=1).text == "x\ny\nz\n"
