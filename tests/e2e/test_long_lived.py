"""Jobs with more attempts than a view keeps lose no hours, attempts or failures, and gain none."""

from pathlib import Path

import pytest
from support.history import usage
from support.month import at
from support.prometheus import scrape
from support.scripted_log import HOUR, MINUTE, Job, Log, milliseconds, rfc3339, served

START = at("03-01 00:00")


def fail_each_minute(job: Job, start: int, times: int) -> int:
    """Gives the time at which the last attempt ended."""
    for time in range(start, start + times * MINUTE, MINUTE):
        job.run(time, time)
        job.exit(time + MINUTE, code=1)
        job.restart(time + MINUTE)
    return start + times * MINUTE


@pytest.mark.parametrize("apart", [0, 1000], ids=["created together", "created a second apart"])
def test_a_pod_that_terminates_through_many_attempts_is_billed_until_it_is_gone(tmp_path: Path, apart: int) -> None:
    log = Log()
    job = Job(log, "default", "train", START - MINUTE, ranks=2, gpus=1)
    job.create_pods(START - MINUTE, apart)
    job.run(START, START)
    job.exit(START + MINUTE, 0, code=1)
    job.stop(asked=START + MINUTE, gone=START + 40 * MINUTE)
    job.restart(START + MINUTE)
    end = fail_each_minute(job, START + MINUTE, 25)
    job.run(end, end)
    job.succeed(end + HOUR)
    held = (1 + 40) * MINUTE + 2 * (25 * MINUTE + HOUR)

    with served(log.text(), tmp_path) as service:
        view = service.api.job("train")
        assert [attempt["number"] for attempt in view["attempts"]] == list(range(1, 28))
        assert usage(service.api)["total"]["gpu"]["total"] == str(held)
        assert (view["gpuHours"], view["gpusHeld"]) == (pytest.approx(held / HOUR, abs=0.001), 0)
        service.verify()


def test_the_start_and_every_failure_outlast_hundreds_of_attempts(tmp_path: Path) -> None:
    log = Log()
    fail_each_minute(Job(log, "default", "train", START, gpus=1), START, 250)
    with served(log.text(), tmp_path) as service:
        view = service.api.job("train")
        (node,) = service.api.get("/api/v1/nodes", since=rfc3339(START))["items"]
        assert (milliseconds(view["startedAt"]), view["restarts"], node["failures"]) == (START, 250, 250)
        assert scrape(service.api).value("jobs_restarts_total") == 250
        service.verify()
