"""What followers of the event stream cost when they never read. Run it as `python -m tests.bench.stalled_followers`."""

import argparse
import http.client
import itertools
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from tests.bench.cpu import await_idleness
from tests.e2e.support.followers import await_body, fill, stalled
from tests.e2e.support.load import marked
from tests.e2e.support.manifests import job
from tests.e2e.support.service import Service

TARGET_MIB = 50
TARGET_RATIO = 2
KINDS = ("read", "write")
PAUSE_SECONDS = 0.01

Times = dict[str, list[float]]

_marks = itertools.count()


def probe(service: Service, seconds: float, times: Times) -> None:
    """Reads a job and applies a ConfigMap by turns, and adds the milliseconds of each request."""
    headers = {"Authorization": f"Bearer {service.token}"}
    end = time.monotonic() + seconds
    with closing(http.client.HTTPConnection(urlsplit(service.url).netloc)) as connection:
        while time.monotonic() < end:
            read = ("GET", service.api.path("train"), None)
            write = ("POST", "/api/v1/apply", json.dumps(marked(str(next(_marks)))).encode())
            for kind, (method, path, body) in zip(KINDS, (read, write), strict=True):
                start = time.perf_counter()
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                answer = response.read()
                times[kind].append(1000 * (time.perf_counter() - start))
                if response.status != 200:
                    raise SystemExit(f"{method} {path}: {response.status} {answer!r}")
            time.sleep(PAUSE_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followers", type=int, default=200)
    parser.add_argument("--events", type=int, default=2000)
    parser.add_argument("--event-bytes", type=int, default=20_000)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="of each half of a turn")
    options = parser.parse_args()
    alone: Times = {kind: [] for kind in KINDS}
    beside: Times = {kind: [] for kind in KINDS}
    with tempfile.TemporaryDirectory() as directory:
        service = Service(Path(directory))
        service.start()
        with closing(service):
            service.api.run(job("train", "echo loss=1"))
            fill(service, options.events, options.event_bytes)
            # Followers could otherwise live in the memory that filling has freed.
            service.restart()
            probe(service, 1, {kind: [] for kind in KINDS})
            resident = service.reset_peak_memory()
            # By turns, so that whatever else the machine does falls on both.
            for _ in range(options.turns):
                await_idleness(service.pid)
                probe(service, options.seconds, alone)
                # The requests are timed from the followers' arrival, which is when they cost most.
                with stalled(service, options.followers) as followers:
                    probe(service, options.seconds, beside)
                    for follower in followers:
                        await_body(follower)
            added = (service.peak_memory() - resident) / (1 << 20)

    print(f"{options.followers} followers of {options.events} events of {options.event_bytes} bytes")
    print(f"Resident memory: {resident / (1 << 20):.0f} MiB before, and at most {added:.0f} MiB more with them")
    print("| Request | Figure | Alone | With them | Ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for kind in KINDS:
        for name, figure in (("median", statistics.median), ("mean", statistics.fmean), ("slowest", max)):
            without, under = figure(alone[kind]), figure(beside[kind])
            print(f"| {kind} | {name} | {without:.2f} ms | {under:.2f} ms | {under / without:.2f} |")
            if name != "slowest":
                ratios.append(under / without)
    print(f"The target of {TARGET_MIB} MiB is {'met' if added < TARGET_MIB else 'missed'}.")
    print(
        f"The target of {TARGET_RATIO} times, median and mean, is {'met' if max(ratios) < TARGET_RATIO else 'missed'}."
    )


if __name__ == "__main__":
    main()
