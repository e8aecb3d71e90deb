"""What a local job's flood of output costs the service and other jobs. Run it as `python -m tests.bench.floods`."""

import argparse
import http.client
import os
import statistics
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from tests.bench.cpu import await_idleness, cpu_seconds
from tests.e2e.support.client import has_ended
from tests.e2e.support.manifests import job
from tests.e2e.support.service import Service

MIB = 1 << 20
READS = {"job": "", "chart": "/metrics?points=500", "logs": "/logs?tail=100"}
PAUSE_SECONDS = 0.01
ROUND_SECONDS = 0.25
LINE = "2026-01-01 00:00:00,000 INFO trainer: step=& loss=0.4137 lr=3e-05, and some words about the state of the run"

Times = dict[str, list[float]]


@dataclass
class Outcome:
    seconds: float
    peak_mib: float
    store_mib: float
    data_mib: float
    most_data_mib: float
    quiet: Times
    flooded: Times


def floods(size: int, names: int) -> dict[str, str]:
    """Each name comes twice, which makes it a curve."""
    return {
        "chatter": f"yes 'INFO loader: reading the next shard of the training set from the cache' | head -c {size}",
        "steps": f"seq {size} | sed 's/.*/{LINE}/' | head -c {size}",
        "names": f"seq {names} | sed 's/.*/metric_&=0.5\\nmetric_&=0.25/'",
        "line": f"yes 'loss=0.5 and more' | tr '\\n' ' ' | head -c {size}",
    }


def size_mib(files: list[Path]) -> float:
    total = 0
    for file in files:
        with suppress(FileNotFoundError):  # Rotated away.
            total += file.stat().st_size
    return total / MIB


def time_reads(service: Service, goes_on: Callable[[], bool]) -> Times:
    """In milliseconds. `goes_on` is asked after each round."""
    times: Times = {read: [] for read in READS}
    headers = {"Authorization": f"Bearer {service.token}"}
    with closing(http.client.HTTPConnection(urlsplit(service.url).netloc)) as connection:
        while True:
            end = time.monotonic() + ROUND_SECONDS
            while time.monotonic() < end:
                for read, suffix in READS.items():
                    start = time.perf_counter()
                    connection.request("GET", service.api.path("other", suffix), headers=headers)
                    response = connection.getresponse()
                    answer = response.read()
                    times[read].append(1000 * (time.perf_counter() - start))
                    if response.status != 200:
                        raise SystemExit(f"{read}: {response.status} {answer!r}")
                time.sleep(PAUSE_SECONDS)
            if not goes_on():
                return times


def beside_quiet_job(service: Service, name: str, script: str, seconds: float) -> Times:
    """It runs the flood's commands, with `cat` in the place of whatever takes a pod's output."""
    await_idleness(service.pid)
    service.api.apply(job(name, f"while true; do {script} | cat >/dev/null; done"))
    service.api.running(name)
    end = time.monotonic() + seconds
    times = time_reads(service, lambda: time.monotonic() < end)
    service.api.delete(name)
    service.api.ended(name, "Failed")
    await_idleness(service.pid)
    return times


def measure(service: Service, script: str, quiet_seconds: float) -> Outcome:
    api, data = service.api, Path(f"{service.store}.d")
    api.run(job("other", "seq 2000 | sed 's/.*/step=& loss=0.&/'"))
    quiet = beside_quiet_job(service, "before", script, quiet_seconds / 2)
    data_sizes = []

    def flooding() -> bool:
        """The service may still be reading what an ended job printed."""
        data_sizes.append(size_mib(list(data.rglob("*"))))
        if not has_ended(api.request("GET", api.path("flood"), checked=False).json()):
            return True
        before = cpu_seconds(service.pid)
        time.sleep(0.1)
        return cpu_seconds(service.pid) - before > 0.02

    service.reset_peak_memory()
    began = time.monotonic()
    api.apply(job("flood", script))
    flooded = time_reads(service, flooding)
    seconds = time.monotonic() - began
    api.ended("flood")
    await_idleness(service.pid)
    store = size_mib([Path(service.store), Path(f"{service.store}-wal")])
    left = size_mib(list(data.rglob("*")))
    peak = service.peak_memory() / MIB
    # On both sides of the flood, so that a change in what else the machine does falls on both.
    for read, times in beside_quiet_job(service, "after", script, quiet_seconds / 2).items():
        quiet[read] += times
    return Outcome(seconds, peak, store, left, max(left, *data_sizes), quiet, flooded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10, help="of each flood but that of names")
    parser.add_argument("--names", type=int, default=1_000_000)
    parser.add_argument("--quiet-seconds", type=float, default=10, help="of reads beside the job that prints nothing")
    parser.add_argument("--only", action="append", choices=list(floods(0, 0)))
    options = parser.parse_args()
    print(
        f"Floods of {options.gigabytes:g} GB, and of {options.names:,} names. Reads are medians: quiet, then flooded."
    )
    headings = ["Flood", "Time", "Peak memory", "Store", "Data directory (at most)", *READS, "Load"]
    print(f"| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    ratios = []
    for name, script in floods(int(options.gigabytes * 1e9), options.names).items():
        if options.only and name not in options.only:
            continue
        with TemporaryDirectory() as directory:
            service = Service(Path(directory))
            service.start()
            with closing(service):
                outcome = measure(service, script, options.quiet_seconds)
        cells = [name, f"{outcome.seconds:.0f} s", f"{outcome.peak_mib:.0f} MiB", f"{outcome.store_mib:.0f} MiB"]
        cells.append(f"{outcome.data_mib:.0f} MiB ({outcome.most_data_mib:.0f})")
        for read in READS:
            quiet, flooded = (statistics.median(times[read]) for times in (outcome.quiet, outcome.flooded))
            ratios.append(flooded / quiet)
            cells.append(f"{quiet:.2f}, {flooded:.2f} ms: {ratios[-1]:.2f} times")
        print(f"| {' | '.join(cells)} | {os.getloadavg()[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
