"""The series of single jobs, studies and trials are capped, and expire."""

import json
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support.processes import eventually
from support.prometheus import Scrape, scrape
from support.scripted_log import HOUR, MINUTE, Job, Log, milliseconds, rfc3339, served
from support.service import Service
from support.studies import Studies, experiment, train_job


def scrape_of(log: str, directory: Path) -> Scrape:
    with served(log, directory) as service:
        return scrape(service.api)


def ago(duration: int) -> int:
    return int(time.time() * 1000) - duration


def earlier(log: str, duration: int) -> str:
    """The same log, as if it had all happened that much earlier."""
    log = re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", lambda found: rfc3339(milliseconds(found[0]) - duration), log)
    return re.sub(r"(?<=:)\d{13}(?=[,}])", lambda found: str(int(found[0]) - duration), log)


def test_the_newest_live_jobs_have_series_and_all_are_counted(tmp_path: Path) -> None:
    log, start = Log(), ago(MINUTE)
    for number in range(1005):
        Job(log, "team", f"live-{number}", start + number).report(start + number, 10, loss=1)
    finished = Job(log, "team", "finished", start + 2000)
    finished.finish(start + 2001)

    samples = scrape_of(log.text(), tmp_path)
    for name in ("job_info", "job_progress_ratio", "job_metric"):
        assert samples.by("name", name).keys() == {f"live-{number}" for number in range(5, 1005)}
    assert (samples.value("jobs", phase="Pending"), samples.value("jobs_created_total")) == (1005, 1006)
    assert samples.by("of", "series_limit") == {"jobs": 1000, "studies": 100, "trials": 1000}
    assert samples.by("of", "series_omitted") == {"jobs": 6, "studies": 0, "trials": 0}


def test_a_finished_job_expires_and_a_silent_one_does_not(tmp_path: Path) -> None:
    log = Log()
    jobs = {name: Job(log, "team", name, ago(3 * HOUR)) for name in ("recent", "old", "silent")}
    for job in jobs.values():
        job.run(job.created, job.created)
        job.report(ago(2 * HOUR), 50, **{f"metric-{number}": number for number in range(40)})
    jobs["recent"].succeed(ago(5 * MINUTE))
    jobs["old"].succeed(ago(16 * MINUTE))

    samples = scrape_of(log.text(), tmp_path)
    assert samples.by("name", "job_info").keys() == {"recent", "silent"}
    assert len(samples.find("job_metric", name="silent")) == 16
    (age,) = samples.find("job_last_report_age_seconds")
    assert (age.labels["name"], age.value // 3600) == ("silent", 2)
    assert (samples.value("jobs", phase="Succeeded"), samples.value("series_omitted", of="jobs")) == (2, 0)


def test_a_study_shows_its_newest_trials_until_it_expires(serve: Callable[..., Service], tmp_path: Path) -> None:
    service = serve("--cpus", 64)
    studies = Studies(service.api)
    best = json.dumps([{"x": "0"}])
    studies.run(experiment(trials=53, parallel=8, first_trials=best))
    newest = {trial["name"] for trial in studies.trials()[3:]}
    log = service.export()

    samples = scrape_of(earlier(log, 45 * MINUTE), tmp_path / "recent")
    assert samples.by("trial", "trial_objective").keys() == samples.by("trial", "trial_parameter").keys() == newest
    assert (samples.value("study_trials", phase="Succeeded"), samples.value("study_best_objective")) == (53, 0)

    samples = scrape_of(earlier(log, 61 * MINUTE), tmp_path / "old")
    assert [sample for sample in samples.samples if "study" in sample.labels] == []
    assert samples.value("studies", phase="Succeeded") == 1


def test_many_studies_and_their_trials_are_capped(service: Service) -> None:
    """The trials are suspended, so nothing runs."""
    held = partial(train_job, spec={"suspend": True})
    sizes = [1] * 82 + [50] * 20
    names = [f"tune-{number}" for number in range(len(sizes))]
    service.api.apply(
        *(
            experiment(name=name, shape=held, trials=size, parallel=size)
            for name, size in zip(names, sizes, strict=True)
        )
    )
    # Polling leaves the text unparsed, which would take the CPU from the service.
    all_held = re.compile(rf'^trainledger_jobs{{.*phase="Suspended".*}} {sum(sizes)}$', re.MULTILINE)
    eventually(lambda: all_held.search(service.api.request("GET", "/metrics").text))
    samples = scrape(service.api)
    assert samples.by("study", "study_trials") == dict(zip(names[2:], sizes[2:], strict=True))
    assert sum(samples.by("phase", "studies").values()) == 102
    assert len(samples.find("trial_parameter")) == 1000
    assert samples.by("of", "series_omitted") == {"jobs": 82, "studies": 2, "trials": 80}
