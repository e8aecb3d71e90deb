"""/metrics and the health checks."""

import math
import subprocess

from support.client import Client
from support.manifests import FOREVER, env, job
from support.service import Service


def scrape(api: Client) -> dict[str, float]:
    text = api.request("GET", "/metrics").text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert all(name.startswith("trainledger_") for name in samples)
    return {name.removeprefix("trainledger_"): float(value) for name, value in samples.items()}


def test_an_idle_service_is_healthy(service: Service) -> None:
    samples = scrape(service.api)
    assert (samples["ready"], samples["store_writable"], samples["append_failures_total"]) == (1, 1, 0)
    assert samples["events_total"] == len(service.api.events())
    for path in ("/healthz", "/readyz"):
        assert service.api.request("GET", path, token="").text == "ok\n"


def test_jobs_by_phase_and_their_progress(service: Service) -> None:
    api = service.api
    api.run(job("good", "true"))
    api.run(job("bad", "false"), phase="Failed")
    api.apply(job("train", FOREVER), job("stuck", "true", env=env(A={"secretKeyRef": {"name": "no", "key": "a"}})))
    api.running("train")
    api.until("stuck", lambda view: view["stuck"])
    values = {"loss": "0.25", "norm": "nan", 'odd "name"\\\n': "inf", "stage": "warm-up"}
    status = {
        "progressPercentage": 40,
        "estimatedRemainingSeconds": 90,
        "metrics": [{"name": name, "value": value} for name, value in values.items()],
        "lastUpdatedTime": "2026-01-02T03:04:05Z",
    }
    api.request("POST", api.report_path("train"), json={"trainerStatus": status})

    samples = scrape(api)
    for phase, count in {"Pending": 1, "Running": 1, "Suspended": 0, "Succeeded": 1, "Failed": 1}.items():
        assert samples[f'jobs{{kind="TrainJob",namespace="default",phase="{phase}"}}'] == count
    train = 'name="train",namespace="default"}'
    assert samples['job_progress_ratio{kind="TrainJob",' + train] == 0.4
    assert samples['job_remaining_seconds{kind="TrainJob",' + train] == 90
    assert samples['job_metric{kind="TrainJob",metric="loss",' + train] == 0.25
    assert math.isnan(samples['job_metric{kind="TrainJob",metric="norm",' + train])
    assert (
        samples['job_stuck{kind="TrainJob",name="stuck",namespace="default",reason="CreateContainerConfigError"}'] == 1
    )
    assert samples["append_duration_seconds_count"] > 0

    api.delete("train")
    assert [name for name in scrape(api) if 'name="train"' in name] == []
