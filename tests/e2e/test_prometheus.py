"""/metrics and the health checks."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from support.client import Client
from support.manifests import FOREVER, env, job, replicated_job, runtime, until_exists, with_job
from support.month import QUEUE, STORIES, at
from support.processes import Cli, eventually
from support.prometheus import Scrape, scrape
from support.scripted_log import MINUTE, Job, Log, milliseconds, served
from support.service import Service
from support.setbacks import setbacks
from support.studies import Studies, choices, experiment, in_order, span

GPUS = {"limits": {"nvidia.com/gpu": 2}}


def post(api: Client, name: str, metrics: dict[str, str], **status: object) -> None:
    listed = [{"name": metric, "value": value} for metric, value in metrics.items()]
    status |= {"metrics": listed, "lastUpdatedTime": "2026-01-02T03:04:05Z"}
    api.request("POST", api.report_path(name), json={"trainerStatus": status})


def transitions(samples: Scrape) -> dict[str, float]:
    counters = ("jobs_created_total", "jobs_started_total", "jobs_restarts_total", "jobs_deleted_total")
    names = (*counters, "job_start_seconds_count", "job_duration_seconds_count")
    totals = {name: sum(sample.value for sample in samples.find(name)) for name in names}
    return totals | samples.by("phase", "jobs_finished_total")


def durable(samples: Scrape) -> list[Any]:
    """The counters and histograms about jobs."""
    kept = ("_total", "_bucket", "_sum", "_count")
    return [sample for sample in samples.samples if "runtime" in sample.labels and sample.name.endswith(kept)]


def test_an_idle_service_is_healthy(service: Service) -> None:
    samples = scrape(service.api)
    expected = {"ready": 1, "leader": 1, "store_writable": 1, "append_failures_total": 0, "jobs_in_memory": 0}
    assert {name: samples.value(name) for name in expected} == expected
    assert samples.value("events_total") == len(service.api.events())
    assert 0 < samples.value("store_free_bytes") <= samples.value("store_capacity_bytes")
    for path in ("/healthz", "/readyz"):
        assert service.api.request("GET", path, token="").text == "ok\n"
    service.api.get(service.api.path("absent"), status=404)
    assert scrape(service.api).value("http_requests_total", code="404") == 1


def test_jobs_by_phase_and_their_progress(service: Service) -> None:
    api = service.api
    api.run(job("good", "true"))
    api.run(job("bad", "false"), phase="Failed")
    missing = env(A={"secretKeyRef": {"name": "no", "key": "a"}})
    api.apply(job("train", FOREVER, numNodes=2, resourcesPerNode=GPUS), job("stuck", "true", env=missing))
    api.running("train")
    api.until("stuck", lambda view: view["stuck"])
    values = {"loss": "0.25", "norm": "nan", "stage": "warm-up"}
    post(api, "train", values, progressPercentage=40, estimatedRemainingSeconds=90)

    samples = scrape(api)
    group = {"namespace": "default", "kind": "TrainJob", "runtime": "plain"}
    assert samples.by("phase", "jobs", **group) == {
        "Pending": 1,
        "Running": 1,
        "Suspended": 0,
        "Succeeded": 1,
        "Failed": 1,
    }
    assert samples.value("jobs_stuck", reason="CreateContainerConfigError", **group) == 1
    assert samples.value("gpus_held", **group) == 4
    phases = {sample.labels["name"]: sample.labels["phase"] for sample in samples.find("job_info", **group)}
    assert phases == {"good": "Succeeded", "bad": "Failed", "train": "Running", "stuck": "Pending"}
    assert samples.by("name", "job_progress_ratio") == {"train": 0.4}
    assert samples.by("name", "job_remaining_seconds") == {"train": 90}
    assert samples.by("name", "job_last_report_age_seconds").keys() == {"train"}
    metrics = samples.by("metric", "job_metric", name="train")
    assert math.isnan(metrics.pop("norm")) and metrics == {"loss": 0.25}
    assert samples.by("name", "job_stuck", reason="CreateContainerConfigError") == {"stuck": 1}
    assert samples.value("append_duration_seconds_count") > 0

    api.delete("train")
    api.ended("train", "Failed")
    samples = scrape(api)
    assert [sample for sample in samples.samples if sample.labels.get("name") == "train"] == []
    assert (samples.value("jobs", phase="Running"), samples.value("gpus_held")) == (0, 0)


def test_a_transition_counts_once_whatever_the_repeats_and_crashes(service: Service, tmp_path: Path) -> None:
    api = service.api
    script = (
        f"[ -e {tmp_path}/ran ] || {{ touch {tmp_path}/ran; exit 1; }}; echo again; {until_exists(tmp_path / 'go')}"
    )
    flaky = with_job(runtime(replicated_job(script=script), failurePolicy={"maxRestarts": 1}), resourcesPerNode=GPUS)
    manifests = [*flaky, job("bad", "false"), job("paused", FOREVER)]
    for _ in range(2):
        api.apply(*manifests)
    api.printed("train", "again")
    api.running("train")
    api.ended("bad", "Failed")
    api.running("paused")
    api.suspend("paused")
    api.until("paused", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.resume("paused")
    api.running("paused")
    expected = {
        "jobs_created_total": 3,
        "jobs_started_total": 3,
        "jobs_restarts_total": 1,
        "jobs_deleted_total": 0,
        "job_start_seconds_count": 3,
        "job_duration_seconds_count": 1,
        "Succeeded": 0,
        "Failed": 1,
        "Deleted": 0,
    }
    assert transitions(scrape(api)) == expected

    # This job ends while the service is down, and the service dies again as it learns of that.
    service.kill()
    (tmp_path / "go").touch()
    service.start()
    service.kill()
    service.start()
    attempts = api.settled("train")["attempts"]
    expected |= {"Succeeded": 1, "job_duration_seconds_count": 2}
    assert transitions(scrape(api)) == expected

    api.apply(*flaky)
    for name in ("paused", "bad"):
        api.delete(name)
        api.ended(name, "Failed")
    before = scrape(api)
    assert transitions(before) == expected | {"Deleted": 1, "jobs_deleted_total": 2, "job_duration_seconds_count": 3}
    held = [2 * (milliseconds(item["finishedAt"]) - milliseconds(item["createdAt"])) / 1000 for item in attempts]
    assert 0 < before.value("gpu_lost_seconds_total", runtime="custom") <= held[0]
    assert 0 < before.value("gpu_seconds_total", runtime="custom") <= sum(held)

    service.kill()
    service.start()
    assert durable(scrape(api)) == durable(before)
    with served(service.export(), tmp_path / "rebuilt") as rebuilt:
        assert durable(scrape(rebuilt.api)) == durable(before)


def test_the_counters_of_the_scripted_month(tmp_path: Path) -> None:
    log = Log()
    for tell in STORIES:
        tell(log)
    with served(log.text(), tmp_path) as service:
        samples = scrape(service.api)
    assert transitions(samples) == {
        "jobs_created_total": 12,
        "jobs_started_total": 11,
        "jobs_restarts_total": 26,
        "jobs_deleted_total": 1,
        "job_start_seconds_count": 11,
        "job_duration_seconds_count": 10,
        "Succeeded": 7,
        "Failed": 2,
        "Deleted": 1,
    }
    # The timesheets' pod-hours, whether observed or not.
    lost = {"language": 8 * (28.75 + 14) * 3600, "data": 24 * 3600, "vision": 0}
    assert samples.by("namespace", "gpu_lost_seconds_total") == lost
    assert samples.by("namespace", "gpu_seconds_total")["language"] == 8 * (317.75 + 5 + 14) * 3600
    assert samples.by("namespace", "job_start_seconds_sum")["language"] == 3 * 15 * 60
    assert samples.by("namespace", "gpus_held") == {"vision": 8, "language": 0, "data": 0}


def test_gpu_time_is_counted_beyond_the_attempts_that_a_view_keeps(tmp_path: Path) -> None:
    log = Log()
    looping = Job(log, "team", "looping", at("03-01 00:00"), gpus=1)
    for start in range(looping.created, looping.created + 230 * MINUTE, MINUTE):
        looping.run(start, start)
        looping.exit(start + MINUTE, code=1)
        looping.restart(start + MINUTE)
    with served(log.text(), tmp_path) as service:
        samples = scrape(service.api)
        assert service.api.get("/api/v1/usage", unit="exact")["total"]["gpu"]["lost"] == str(230 * MINUTE)
    assert (samples.value("gpu_seconds_total"), samples.value("gpu_lost_seconds_total")) == (230 * 60, 230 * 60)


def test_goodput_recoveries_and_quarantines(tmp_path: Path) -> None:
    with served(setbacks(), tmp_path) as service:
        samples = scrape(service.api)
    minutes = {"productive": 18, "startup": 4, "lost": 4, "stalled": 0, "waiting": 4}
    assert samples.by("use", "job_time_seconds", name="recovered") == {use: 60 * minutes[use] for use in minutes}
    assert samples.by("name", "job_goodput_ratio") == {"recovered": 0.6, "advised": 0.6, "slow": 1}
    assert samples.by("name", "job_recoveries") == {"recovered": 1, "advised": 0}
    assert samples.value("job_checkpoint_timestamp_seconds", name="recovered") == (60 + 8) * 60
    # A save is taken to last 30 s, and there was one failure in 26 minutes.
    interval = round(math.sqrt(2 * 30 * 26 * 60))
    assert samples.by("name", "job_suitable_checkpoint_interval_seconds") == {
        "recovered": interval,
        "advised": interval,
    }
    assert samples.by("name", "job_slow") == {"slow": 1}
    assert samples.by("node", "node_quarantined", by="trainledger") == {"gpu-7": samples.value("nodes_quarantined")}


def test_chosen_job_labels_become_metric_labels_even_for_the_past(serve: Callable[..., Service]) -> None:
    first = serve()
    first.api.run(job("old", "true", labels={"team": "vision", QUEUE: "research", "other": "unused"}))
    assert "label_" not in scrape(first.api).text
    first.stop()

    second = serve("--metric-label", f"team,{QUEUE}", store=first.store)
    second.api.run(job("plain", "true"))
    second.api.run(job("new", "false", labels={"team": "speech"}), phase="Failed")
    samples = scrape(second.api)
    assert samples.by("label_team", "jobs_created_total") == {"vision": 1, "speech": 1, "": 1}
    assert samples.by("label_team", "jobs_finished_total", phase="Failed") == {"vision": 0, "speech": 1, "": 0}
    assert samples.by("name", "job_info", label_kueue_x_k8s_io_queue_name="research") == {"old": 1}
    assert "unused" not in samples.text
    second.stop()


def test_no_counter_falls_when_the_labels_change_after_a_pruning(serve: Callable[..., Service]) -> None:
    first = serve("--retain-for", "1s")
    for name in ("kept", "pruned"):
        first.api.run(job(name, "true", labels={"team": "vision"}))
    first.api.delete("pruned")
    eventually(lambda: not first.api.jobs(name="pruned"))
    counted = transitions(scrape(first.api))
    assert (counted["jobs_created_total"], counted["jobs_deleted_total"]) == (2, 1)
    first.stop()

    second = serve("--metric-label", "team", store=first.store)
    assert transitions(scrape(second.api)) == counted
    second.stop()


@pytest.mark.parametrize("labels", ["a,b,c,d,e,f", "a.b,a/b", "not a label"])
def test_bad_metric_labels_are_refused(cli: Cli, tmp_path: Path, labels: str) -> None:
    arguments = ("--store", tmp_path / "ledger.db", "--listen", "127.0.0.1:0", "--metric-label", labels)
    assert "--metric-label" in cli("serve", *arguments, status=2).stderr


def test_a_study_and_its_trials(studies: Studies) -> None:
    api = studies.api
    options = in_order(3, 7, 1) | {"spec": {"maxFailedTrialCount": 2}, "template": {"retain": True}}
    studies.run(experiment("[ $x != 7 ] && echo loss=$x", **options))
    names = [trial["name"] for trial in studies.trials()]
    samples = scrape(api)
    study = {"namespace": api.namespace, "kind": "Experiment", "study": "tune"}
    assert samples.value("studies", namespace=api.namespace, kind="Experiment", phase="Succeeded") == 1
    counts = {"Pending": 0, "Running": 0, "Succeeded": 2, "Failed": 1, "Pruned": 0, "Killed": 0}
    assert samples.by("phase", "study_trials", **study) == counts
    assert samples.by("metric", "study_best_objective", **study) == {"loss": 1}
    assert samples.by("trial", "trial_objective", phase="Succeeded", **study) == {names[0]: 3, names[2]: 1}
    assert samples.by("trial", "trial_parameter", parameter="x", **study) == dict(zip(names, (3, 7, 1), strict=True))
    assert samples.by("name", "job_info", namespace=api.namespace, study="tune").keys() == set(names)

    studies.delete()
    eventually(lambda: scrape(api).find("job_info", namespace=api.namespace), lambda left: not left)
    samples = scrape(api)
    assert [sample for sample in samples.samples if study.items() <= sample.labels.items()] == []
    assert sum(samples.by("phase", "studies", namespace=api.namespace).values()) == 0


def test_the_text_of_a_label_stays_text(studies: Studies) -> None:
    api = studies.api
    texts = ['a"} 1\ntrainledger_forged{b="', "back\\slash\\n", "<b>{{ $value }}</b> ünï"]
    api.apply(job("train", FOREVER))
    api.running("train")
    post(api, "train", dict.fromkeys(texts, "inf"))
    studies.run(experiment("echo loss=$y", [choices("x", *texts), span("y", 1, 1, "int")], trials=3, sampler="grid"))

    samples = scrape(api)
    assert samples.by("metric", "job_metric", namespace=api.namespace, name="train") == dict.fromkeys(texts, math.inf)
    assert samples.by("value", "trial_parameter_info", namespace=api.namespace) == dict.fromkeys(texts, 1)
    assert samples.find("forged") == []
