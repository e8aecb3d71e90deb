"""Output is streamed or kept without being asked for, and outlives its pods."""

import contextlib
import json
import sqlite3
import time

import pytest
from e2e.support.openapi import check_response

from . import workload
from .accounts import READ_JOBS, READ_OUTPUT, new_user, unique
from .barrier import catch_up
from .kube import path_of
from .manage_jobs import Job
from .service import Service, run_cli
from .test_curves import lines, points, steps_through
from .waiting import eventually
from .workload import IMAGE, Training, end_pod, timestamp

pytest_plugins = [f"{__package__}.manage_fixtures"]

ANNOTATION = "trainledger/output"
CUT = "[trainledger: "
SIDECAR = "trainledger-tensorboard"
# With a grace period, a deleted pod is terminating until the test removes it.
GRACEFUL = {"terminationGracePeriodSeconds": 300}
CAUSE = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 GiB"
TRACEBACK = ["Traceback (most recent call last):", '  File "/app/train.py", line 41, in <module>', "    step()", CAUSE]


@pytest.fixture
def ledger(serve, namespace):
    """Not one for the whole module, whose requests to the node would count as those of other tests' services."""
    return serve("--namespace", namespace)


def logs_path(training):
    return f"/api/v1/namespaces/{training.namespace}/jobs/{training.name}/logs"


def logs(service, training, token=None, **query):
    return service.get(logs_path(training), token, **query).text.splitlines()


def wait_logs(service, training, expected, **query):
    eventually(lambda: logs(service, training, **query), lambda found: found == expected)


def name_of(pod):
    return pod["metadata"]["name"]


def numbered(word, count):
    return [f"{word} line #{number:06}" for number in range(count)]


def wait_streamed(nodes, pod, container="", after=0):
    """Gives the request, which is not among the first `after`."""
    return eventually(lambda: [ask for ask in nodes.asked(pod, container)[after:] if ask.get("follow") == "true"])[0]


def remove(service, nodes, training):
    """Deletes a job and its pods, once each pod's output has been asked for."""
    for pod in training.pods:
        eventually(lambda pod=pod: nodes.asked(pod))
    training.delete()
    service.wait_job(*training.key, deleted=True)


def run_and_remove(service, kube, namespace, nodes, node, name, output):
    training = Training(kube, namespace, name, ranks=1).run([node])
    wait_streamed(nodes, training.pods[0])
    nodes.write(training.pods[0], *output)
    training.succeed()
    remove(service, nodes, training)
    wait_logs(service, training, output[-1:], tail=1)
    return training


def stored_rows(store):
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        return database.execute("SELECT * FROM output").fetchall()


def stored_bytes(store):
    return sum(len(cell) for row in stored_rows(store) for cell in row if isinstance(cell, bytes))


def sources(service, training):
    series = service.job(*training.key, "/metrics", metric="loss")["series"]
    return {each["source"]: [(point["step"], float(point["value"])) for point in each["points"]] for each in series}


def test_the_first_rank_is_one_request_that_is_reopened_where_it_ended(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace).run([node])
    first, second = training.pods
    began = time.monotonic()
    for step in range(1, 4):
        nodes.write(first, *lines(step, step))
        steps_through(ledger, training, step)
    # A poll would have come by then, and so would the end of a request with a short deadline.
    time.sleep(max(0, began + 4 - time.monotonic()))
    assert nodes.asked(first) == [{"follow": "true", "timestamps": "true"}]
    assert nodes.asked(second) == []

    nodes.cut(first)
    assert "sinceTime" in wait_streamed(nodes, first, after=1)
    nodes.write(first, *lines(4, 5))
    assert steps_through(ledger, training, 5) == [1, 2, 3, 4, 5]
    assert len(nodes.asked(first)) == 2
    training.succeed()
    remove(ledger, nodes, training)
    wait_logs(ledger, training, lines(1, 5), rank=0)


def test_a_bar_gives_points_before_its_newline_and_none_twice(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace, ranks=1).run([node])
    (pod,) = training.pods
    bars = [f"\r{step}0%|##  | {step}/10 [00:0{step}<00:09, 1.00it/s, loss=0.{100 - step}]" for step in range(1, 10)]
    nodes.append(pod, *bars[:4])
    assert steps_through(ledger, training, 3)[:3] == [1, 2, 3]
    nodes.cut(pod)
    nodes.append(pod, *bars[4:7])
    assert steps_through(ledger, training, 6)[:6] == [1, 2, 3, 4, 5, 6]
    nodes.append(pod, *bars[7:], "\n", "done\n")
    assert steps_through(ledger, training, 9) == list(range(1, 10))
    training.succeed()
    remove(ledger, nodes, training)
    eventually(lambda: ledger.get(logs_path(training)).text, lambda text: text.endswith(f"{bars[-1][1:]}\ndone\n"))
    assert ledger.get(logs_path(training)).text.count("| 2/10 ") <= 1


@pytest.mark.parametrize("ending", ["succeeds", "fails", "is terminating", "outlives its job", "loses its job"])
def test_another_pods_last_1000_lines_are_kept(ledger, kube, namespace, nodes, node, ending):
    training = Training(kube, namespace, pod=GRACEFUL).run([node])
    pod, output = training.pods[1], numbered("other", 1200)
    nodes.write(pod, *output)
    ledger.wait_job(*training.key, phase="Running")
    if ending in ("succeeds", "fails"):
        end_pod(kube, pod, int(ending == "fails"))
    else:
        if ending == "outlives its job":
            training.fail(0)
        else:
            kube.call("DELETE", path_of(pod if ending == "is terminating" else training.train_job))
        assert wait_streamed(nodes, pod)["tailLines"] == "1000"
        output.append("saving a checkpoint")
        nodes.write(pod, output[-1])
    remove(ledger, nodes, training)
    eventually(
        lambda: [line for line in logs(ledger, training, rank=1) if not line.startswith(CUT)], output[200:].__eq__
    )


def test_the_annotation_all_streams_every_pod(ledger, kube, namespace, nodes, node):
    training = Training(kube, namespace, annotations={ANNOTATION: "all"}).run([node])
    for rank, pod in enumerate(training.pods):
        nodes.write(pod, f"step=1 loss={rank}.5", f"step=2 loss={rank}.25", *numbered("chatter", 1100))
    expected = {f"node-0-{rank}": [(1, rank + 0.5), (2, rank + 0.25)] for rank in range(2)}
    eventually(lambda: sources(ledger, training), expected.__eq__)
    remove(ledger, nodes, training)
    wait_logs(ledger, training, ["step=1 loss=1.5", "step=2 loss=1.25", *numbered("chatter", 1100)], rank=1)


@pytest.mark.parametrize("way", ["annotation", "flag"])
def test_with_none_only_the_first_failures_last_lines_are_kept(serve, kube, namespace, nodes, node, way):
    service = serve("--namespace", namespace, "--no-follow-output" if way == "flag" else "--follow-output")
    training = Training(kube, namespace, annotations={ANNOTATION: "none"} if way == "annotation" else {}).run([node])
    nodes.write(training.pods[0], *lines(1, 3))
    nodes.write(training.pods[1], *numbered("dying", 300))
    service.wait_job(*training.key, phase="Running")
    training.fail(1)
    eventually(lambda: (service.job(*training.key)["failure"] or {}).get("lastOutput"))
    assert points(service, training) == []
    assert nodes.asked(training.pods[0]) == []
    training.delete()
    # The watch of pods may be behind that of jobs.
    eventually(lambda: service.wait_job(*training.key, deleted=True)["pods"][0]["finishedAt"])
    assert logs(service, training, rank=1) == numbered("dying", 300)[-100:]
    gone = service.request("GET", logs_path(training), params={"rank": 0})
    assert gone.status_code == 410, gone.text
    assert stored_rows(service.store) == []


@pytest.mark.parametrize("native", [False, True], ids=["container", "native sidecar"])
def test_the_tensorboard_sidecar_gives_series_of_its_own(ledger, kube, namespace, nodes, node, native):
    trainer, sidecar = ({"name": name, "image": IMAGE} for name in ("node", SIDECAR))
    spec = {"initContainers": [sidecar | {"restartPolicy": "Always"}]} if native else {"containers": [trainer, sidecar]}
    training = Training(kube, namespace, pod=spec).run([node])
    running = sidecar | {"imageID": "", "ready": True, "restartCount": 0}
    running["state"] = {"running": {"startedAt": timestamp()}}
    for pod in training.pods:
        field = "initContainerStatuses" if native else "containerStatuses"
        kube.set_status(pod, **{field: [*pod["status"].get(field, []), running]})
        records = [{"step": step, "timestamp": 1767225600.5 + step, "loss": 1 / step} for step in (2, 4)]
        nodes.write(pod, *map(json.dumps, records), container=SIDECAR)
        nodes.write(pod, *lines(1, 2))
    expected = {"node-0-0": [(1, 99.5), (2, 98.5)], "node-0-0/tensorboard": [(2, 0.5), (4, 0.25)]}
    eventually(lambda: sources(ledger, training), expected.__eq__)
    assert {each["name"] for each in ledger.job(*training.key, "/metrics")["series"]} == {"loss"}
    assert nodes.asked(training.pods[1], SIDECAR) == []


@pytest.mark.parametrize("away", ["as it fails", "as it is deleted"])
def test_64_pods_fail_and_are_deleted_across_a_restart(serve, kube, namespace, nodes, node, away):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace, ranks=64, pod=GRACEFUL).run([node], ago=60)
    first, crashed, stopped = training.pods[0], training.pods[1::2], training.pods[::2]
    written = {name_of(pod): [] for pod in training.pods}

    def write(pod, *output):
        written[name_of(pod)] += output
        nodes.write(pod, *output)

    def crash():
        for pod in crashed:
            write(pod, f"RuntimeError: {name_of(pod)} gave up")
            end_pod(kube, pod, 1)
        training.finish(succeeded=False)

    def wait_for_the_crashed():
        eventually(lambda: all(map(nodes.asked, crashed)))
        eventually(lambda: (service.job(*training.key)["failure"] or {}).get("lastOutput"))

    def delete():
        kube.delete(training.train_job)
        left = {(name_of(pod), True) for pod in stopped}
        eventually(
            lambda: {(name_of(pod), "deletionTimestamp" in pod["metadata"]) for pod in kube.items("Pod", namespace)},
            left.__eq__,
        )

    for pod in training.pods:
        write(pod, *numbered(name_of(pod), 20))
    write(first, *lines(1, 30))
    steps_through(service, training, 30)
    write(first, *lines(31, 45))
    if away == "as it fails":
        service.kill()
        crash()
    else:
        crash()
        wait_for_the_crashed()
        assert service.stop() == 0
        delete()
    write(first, *lines(46, 60))
    before = {name_of(pod): len(nodes.asked(pod)) for pod in stopped}
    service.start()
    if away == "as it fails":
        wait_for_the_crashed()
        delete()
    write(first, *lines(61, 90))
    for pod in stopped:
        wait_streamed(nodes, pod, after=before[name_of(pod)])
        write(pod, f"{name_of(pod)} got SIGTERM")
        end_pod(kube, pod, 143)
        kube.delete(pod)

    service.wait_job(*training.key, phase="Failed", deleted=True)
    assert kube.items("Pod", namespace) == []
    for pod, output in written.items():
        wait_logs(service, training, output, pod=pod)
    assert steps_through(service, training, 90) == list(range(1, 91))
    assert [float(point["value"]) for point in points(service, training)] == [100.5 - step for step in range(1, 91)]
    service.verify()


def test_a_job_over_its_budget_keeps_each_containers_head_and_tail(serve, kube, namespace, nodes, node):
    budget = 256 << 10
    service = serve("--namespace", namespace, "--job-output-size", "256Ki")
    training = Training(kube, namespace, annotations={ANNOTATION: "all"}).run([node])
    outputs = [numbered(f"{'x' * 80} {word}", 10_000) for word in ("first", "second")]
    for pod, output in zip(training.pods, outputs, strict=True):
        nodes.write(pod, *output)
    training.succeed()
    remove(service, nodes, training)
    for rank, output in enumerate(outputs):
        wait_logs(service, training, output[-1:], rank=rank, tail=1)
    kept = eventually(
        lambda: [logs(service, training, rank=rank) for rank in range(2)],
        lambda kept: budget / 4 < sum(len(line) + 1 for each in kept for line in each) <= budget * 17 / 16,
    )
    for found, output in zip(kept, outputs, strict=True):
        (cut,) = (index for index, line in enumerate(found) if line.startswith(CUT))
        head, tail = found[:cut], found[cut + 1 :]
        assert head
        assert (head, tail) == (output[: len(head)], output[-len(tail) :])


def test_the_store_keeps_to_its_budget(serve, kube, namespace, nodes, node):
    budget = 512 << 10
    service = serve("--namespace", namespace, "--output-size", "512Ki")
    output = numbered("x" * 80, 3000)
    jobs = [run_and_remove(service, kube, namespace, nodes, node, f"job-{n}", output) for n in range(4)]

    def kept():
        answers = [service.request("GET", logs_path(training)) for training in jobs]
        assert {answer.status_code for answer in answers} <= {200, 410}
        return [answer.text for answer in answers if answer.ok]

    for text in eventually(kept, lambda texts: budget / 4 < sum(map(len, texts)) <= budget * 17 / 16):
        assert text.splitlines() == output or any(line.startswith(CUT) for line in text.splitlines())
    newest = logs(service, jobs[-1])
    assert (newest[0], newest[-1]) == (output[0], output[-1])


def test_kept_output_is_masked_compressed_backed_up_and_erased(serve, kube, namespace, nodes, node, tmp_path):
    service, secret = serve("--namespace", namespace), unique("canary")
    output = [f"HF_TOKEN={secret}", *numbered("the same old words", 5000)]
    masked = ["HF_TOKEN=***", *output[1:]]
    training = run_and_remove(service, kube, namespace, nodes, node, "train", output)
    other = run_and_remove(service, kube, namespace, nodes, node, "other", [f"password={secret}", "stays"])
    assert service.cli("logs", "train", "-n", namespace).stdout.splitlines() == logs(service, training) == masked
    assert logs(service, training, grep=secret) == []
    # So few bytes do not compress, and can be read in their row.
    assert "password=***" in str(stored_rows(service.store))
    assert secret not in str(stored_rows(service.store))
    assert 0 < stored_bytes(service.store) < len("".join(output)) / 4
    assert "the same old words" not in service.export()

    for command in (["backup", "--store", service.store], ["restore", "--store", tmp_path / "restored.db"]):
        done = run_cli(tmp_path, *command, tmp_path / "backup.db")
        assert done.returncode == 0, done.stderr
    assert service.stop() == 0
    service.store = tmp_path / "restored.db"
    assert logs(service.start(), training) == masked

    before = stored_bytes(service.store)
    erased = service.cli("logs", "train", "-n", namespace, "--erase")
    assert erased.returncode == 0, erased.stderr
    assert stored_bytes(service.store) < before / 4
    assert "the same old words" not in service.request("GET", logs_path(training)).text
    assert logs(service, other) == ["password=***", "stays"]

    assert service.stop() == 0
    service.flags += ["--retain-for", "1s"]
    eventually(service.start().jobs, lambda jobs: jobs == [])
    eventually(lambda: stored_rows(service.store), lambda rows: rows == [])
    service.verify()


def test_erased_output_is_not_read_again_from_pods_that_remain(serve, kube, namespace, nodes, node):
    service = serve("--namespace", namespace)
    training = Training(kube, namespace).run([node])
    for pod in training.pods:
        nodes.write(pod, "private words")
    training.succeed()
    eventually(lambda: len(stored_rows(service.store)) >= 2)
    eventually(lambda: service.request("DELETE", logs_path(training)).ok)
    assert service.stop() == 0
    catch_up(service.start(), kube, namespace, node)
    remove(service, nodes, training)
    assert "private words" not in service.request("GET", logs_path(training)).text


def test_any_replica_serves_it_from_postgresql(plane, observer, kube, namespace, nodes, node, database, tmp_path):
    kubeconfig = plane.kubeconfig(tmp_path / "kubeconfig", {"token": observer.token})
    flags = ["--kubeconfig", kubeconfig, "--namespace", namespace]
    leader, follower = (Service(tmp_path / name, flags, plane.admin_token) for name in ("leader", "follower"))
    with contextlib.ExitStack() as cleanup:
        for replica in (leader, follower):
            replica.store = database
            cleanup.callback(replica.stop)
            replica.start()
        training = run_and_remove(leader, kube, namespace, nodes, node, "train", lines(1, 3))
        assert follower.metric("leader") == 0
        wait_logs(follower, training, lines(1, 3))

        running = Training(kube, namespace, "running", ranks=1).run([node])
        nodes.write(running.pods[0], *lines(1, 3))
        steps_through(leader, running, 3)
        leader.kill()
        nodes.write(running.pods[0], *lines(4, 6))
        assert steps_through(follower, running, 6) == [1, 2, 3, 4, 5, 6]
        remove(follower, nodes, running)
        wait_logs(follower, running, lines(1, 6))


def test_grep_searches_every_rank_and_attempt(ledger, kube, namespace, nodes, node):
    training, expected = Training(kube, namespace), []
    for attempt in (1, 2):
        for rank, pod in enumerate(training.run([node], attempt=attempt - 1).pods):
            nodes.write(pod, "all is well", f"NCCL WARN link {attempt}{rank}", "password=hunter2")
            expected.append(f"[attempt {attempt}] [{name_of(pod)}] NCCL WARN link {attempt}{rank}")
        if attempt == 1:
            for pod in training.pods:
                end_pod(kube, pod, 1)
            eventually(lambda: all(map(nodes.asked, training.pods)))
            training.remove_pods()
    for _ in ("with the second attempt's pods running", "with all pods gone"):
        wait_logs(ledger, training, expected, grep=r"(?i)warn link \d+$")
        assert logs(ledger, training, grep="WARN", attempt=1) == expected[:2]
        assert logs(ledger, training, grep="WARN", rank=1) == expected[1::2]
        assert logs(ledger, training, grep="hunter2") == []
        assert len(logs(ledger, training, grep=r"password=\*\*\*")) == 4
        assert ledger.cli("logs", "train", "-n", namespace, "--grep", "WARN").stdout.splitlines() == expected
        if kube.exists(training.train_job):
            training.succeed()
            eventually(lambda: any("tailLines" in ask for ask in nodes.asked(training.pods[1])))
            remove(ledger, nodes, training)

    refused = ledger.request("GET", logs_path(training), params={"grep": "(unclosed"})
    assert refused.status_code == 400
    check_response(refused)
    reader, entitled = (new_user(kube, {namespace: [READ_JOBS, *more]}) for more in ([], [READ_OUTPUT]))
    for query in ({}, {"grep": "WARN"}, {"attempt": 1}):
        assert ledger.request("GET", logs_path(training), reader.token, params=query).status_code == 403
        assert "NCCL WARN" in ledger.get(logs_path(training), entitled.token, **query).text


def test_the_cause_is_told_only_to_those_who_may_read_output(manage, kube, namespace, nodes, node):
    manager = manage()
    job = Job.create(kube, namespace).run(node)
    nodes.write(job.pods[1], "loading", *TRACEBACK, "cleaning up")
    end_pod(kube, job.pods[1], 1)
    eventually(lambda: manager.events(), lambda events: CAUSE in str(events))
    workload.end_job_set(kube, job.job_set(), succeeded=False)
    job.wait_condition("Failed", "FailedJobs")
    view = eventually(lambda: manager.wait_job(*job.key, phase="Failed"), lambda view: CAUSE in view["message"])
    assert CAUSE in view["failure"]["cause"]
    assert view["message"].endswith(view["failure"]["cause"])
    assert view["failure"]["hint"]

    token = new_user(kube, {namespace: [READ_JOBS]}).token
    limited = manager.job(*job.key, token=token)
    assert "cause" not in limited["failure"]
    assert "exit code 1" in limited["message"]
    told = [manager.job(*job.key, route, token) for route in ("", "/timeline", "/desired")]
    told += [manager.jobs(token), manager.events(token), manager.job(*job.key, token=token, at=view["position"])]
    told += [manager.get(path, token).text for path in ("/api/v1/nodes", "/metrics")]
    told += [kube.get(job.train_job), kube.items("Event", namespace)]
    assert [each for each in told if "20.00 GiB" in str(each) or "train.py" in str(each)] == []
    assert manager.jobs(token, search="20.00 GiB") == []

    end_pod(kube, job.pods[0], 143)
    eventually(lambda: manager.request("DELETE", logs_path(job)).ok)
    assert "20.00 GiB" not in str(manager.job(*job.key)) + manager.export()
