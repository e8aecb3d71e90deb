"""Times /metrics with many live jobs, and with a few. Run it as `python -m tests.bench.scrape_scale`."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.e2e.support.client import direct_session
from tests.e2e.support.prometheus import Scrape
from tests.e2e.support.scripted_log import HOUR, MINUTE, Job, Log, served

TARGET_MS = 100
QUEUE = "kueue.x-k8s.io/queue-name"


def fleet(jobs: int) -> str:
    """Running jobs of two pods in 20 namespaces, with 10 teams and 3 queues. Each has reported four metrics."""
    log = Log()
    start = int(time.time() * 1000) - HOUR
    for number in range(jobs):
        labels = {"team": f"team-{number % 10}", QUEUE: f"queue-{number % 3}"}
        job = Job(log, f"group-{number % 20}", f"train-{number}", start + number, ranks=2, gpus=4, labels=labels)
        job.run(job.created + MINUTE, job.created + 2 * MINUTE)
        for step in (1, 2):
            job.report(job.created + (2 + step) * MINUTE, 10 * step, loss=1 / step, accuracy=0.5, rate=3e-4, norm=1.5)
    return log.text()


def measure(jobs: int, scrapes: int) -> list[float]:
    """Prints a row, and gives each scrape's time in milliseconds."""
    times = []
    with (
        tempfile.TemporaryDirectory() as directory,
        served(fleet(jobs), Path(directory), "--metric-label", f"team,{QUEUE}") as service,
        direct_session() as session,
    ):
        for _ in range(scrapes):
            start = time.perf_counter()
            response = session.get(service.url + "/metrics")
            times.append(1000 * (time.perf_counter() - start))
            response.raise_for_status()
    scrape = Scrape(response.text)
    if scrape.by("phase", "jobs")["Running"] != jobs or not scrape.find("job_metric"):
        raise SystemExit("the scrape lacks the jobs")
    size = f"{len(scrape.samples):>7} {len(response.content) / 1000:>7.0f}"
    print(f"{jobs:>6} {size} {times[0]:>9.1f} {statistics.median(times):>10.1f} {max(times):>11.1f}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--scrapes", type=int, default=50)
    options = parser.parse_args()
    print("  jobs  series      kB  first ms  median ms  slowest ms")
    few, _, many = (statistics.median(measure(jobs, options.scrapes)) for jobs in (10, 1000, options.jobs))
    verdict = "met" if many < TARGET_MS else "missed"
    print(f"The median is {many / few:.1f} times that of 10 jobs; the target of {TARGET_MS} ms is {verdict}.")


if __name__ == "__main__":
    main()
