"""Whether work follows what is asked, not what the store holds. Run it as `python -m tests.bench.growth`."""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.bench.cpu import await_idleness, cpu_seconds
from tests.e2e.support.client import has_ended
from tests.e2e.support.manifests import job
from tests.e2e.support.service import Service

MIB = 1 << 20
JOBS_PER_REQUEST = 100


@dataclass
class Cost:
    cpu_seconds: float
    peak_mib: float


def cost_of(service: Service, work: Callable[[], object], times: int = 1) -> Cost:
    await_idleness(service.pid)
    service.reset_peak_memory()
    before = cpu_seconds(service.pid)
    for _ in range(times):
        work()
    return Cost((cpu_seconds(service.pid) - before) / times, service.peak_memory() / MIB)


@contextmanager
def new_service() -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as directory:
        service = Service(Path(directory))
        service.start()
        try:
            yield service
        finally:
            service.stop()


def run_to_its_end(service: Service, name: str, script: str) -> None:
    """Asks seldom, and without a deadline, so that the asking costs little and a long job has its time."""
    service.api.apply(job(name, script))
    while not has_ended(view := service.api.job(name)):
        time.sleep(0.25)
    if view["phase"] != "Succeeded":
        raise SystemExit(f"{name}: {view['message']}")


def short_jobs_beside(suspended: int) -> Cost:
    with new_service() as service:
        for first in range(0, suspended, JOBS_PER_REQUEST):
            numbers = range(first, min(first + JOBS_PER_REQUEST, suspended))
            service.api.apply(*(job(f"waiting-{number}", "true", spec={"suspend": True}) for number in numbers))
        names = (f"short-{number}" for number in range(10))
        return cost_of(service, lambda: run_to_its_end(service, next(names), "sleep 0.5"), times=10)


def cost_of_verify(service: Service) -> Cost:
    """The peak that `wait4` gives would count this process's memory, from before the command replaced it."""
    process = service.cli.start("verify", "--store", service.store)
    peak_kib = 0
    while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
        peak_kib = int(found[1])
        time.sleep(0.005)
    _, status, usage = os.wait4(process.pid, 0)
    process.communicate()
    if status != 0:
        raise SystemExit("verify failed")
    return Cost(usage.ru_utime + usage.ru_stime, peak_kib / 1024)


def reads_of_a_long_job(samples: int) -> dict[str, Cost]:
    with new_service() as service:
        run_to_its_end(service, "train", f"seq {samples} | sed 's/.*/step=& loss=0.&/'")
        middle = service.api.job("train")["position"] // 2
        # Reads could otherwise live in the memory that the run has freed.
        service.restart()

        def read(suffix: str, times: int, **query: object) -> Cost:
            path = service.api.path("train", suffix)
            return cost_of(service, lambda: service.api.request("GET", path, params=query, checked=False), times)

        return {
            "The job": read("", 200),
            "The job at its middle position": read("", 30, at=middle),
            "A chart of 500 points": read("/metrics", 30, points=500),
            "The whole series": read("/metrics", 1),
            "`verify`": cost_of_verify(service),
        }


def print_rows(headings: tuple[str, str], rows: dict[str, tuple[Cost, Cost]]) -> None:
    print(f"| Work | {headings[0]} | {headings[1]} | Ratio of CPU | Ratio of memory |\n" + "|---" * 5 + "|")
    for name, (small, large) in rows.items():
        cells = [f"{1000 * cost.cpu_seconds:.2f} ms, {cost.peak_mib:.0f} MiB" for cost in (small, large)]
        ratios = f"{large.cpu_seconds / small.cpu_seconds:.2f} | {large.peak_mib / small.peak_mib:.2f}"
        print(f"| {name} | {' | '.join(cells)} | {ratios} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suspended", type=int, default=8000)
    parser.add_argument("--samples", type=int, default=1_000_000)
    options = parser.parse_args()
    print_rows(
        ("Alone", f"Beside {options.suspended:,} suspended jobs"),
        {"A short job": (short_jobs_beside(0), short_jobs_beside(options.suspended))},
    )
    few, many = reads_of_a_long_job(options.samples // 10), reads_of_a_long_job(options.samples)
    print_rows(
        (f"{options.samples // 10:,} samples", f"{options.samples:,} samples"),
        {name: (few[name], many[name]) for name in few},
    )


if __name__ == "__main__":
    main()
