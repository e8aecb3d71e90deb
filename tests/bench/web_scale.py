"""Times the web page on a large store, and on a small one. Run it as `python -m tests.bench.web_scale`."""

import argparse
import json
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser

from tests.e2e.support.manifests import job, write
from tests.e2e.support.processes import Cli, environment
from tests.e2e.support.service import Service
from tests.e2e.support.studies import choices, experiment, span
from tests.web.browser import Watch, chromium, sign_in

UID = re.compile(r"\b[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)")
# Up to the second, or as milliseconds since 1970.
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|(?<= )\d{13}\b")
BETWEEN_JOBS = timedelta(minutes=5)
NAMESPACES = 20
PEAK = "900"
PATIENCE_MS = 300_000

# What is timed, and the fragment that shows it.
VIEWS = {
    "The newest 50 jobs": "/jobs",
    "Those of one namespace": "/jobs?namespace=group-7",
    "The oldest job, by its name": "/jobs?name=past-0",
    "A label that no job has": "/jobs?labelSelector=team%3Dnone",
    "One past job": "/jobs/group-0/past-0",
    "Usage by namespace, all time": "/usage",
    "The job with the long curve": "/jobs/default/long",
    "The study": "/studies/default/tune",
}

# Notes when nothing is left to load, and the frame that shows it has been painted.
STOPWATCH = """
window.shown = new Promise((resolve) => new MutationObserver(() => {
  if (document.querySelector('main[aria-busy="false"]'))
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, {subtree: true, childList: true, attributeFilter: ["aria-busy"]}));
"""
SLOWEST_REQUEST = """
Math.max(...performance.getEntriesByType("resource").filter((r) => r.name.includes("/api/")).map((r) => r.duration))
"""


@dataclass(frozen=True)
class Size:
    jobs: int
    points: int
    trials: int


SMALL = Size(jobs=100, points=1000, trials=50)


def run(cli: Cli, *arguments: object) -> None:
    """Without the tests' limit on time."""
    process = cli.start(*arguments)
    _, errors = process.communicate()
    if process.returncode:
        raise SystemExit(errors[-4000:])


def earlier(stamp: str, by: timedelta) -> str:
    if stamp.isdigit():
        return str(int(stamp) - by // timedelta(milliseconds=1))
    return (datetime.fromisoformat(stamp) - by).isoformat()


def moved_back(text: str, by: timedelta) -> str:
    stamps = {stamp: earlier(stamp, by) for stamp in set(TIME.findall(text))}
    return TIME.sub(lambda found: stamps[found[0]], text)


def copies(export: str, jobs: int) -> Iterator[str]:
    """The log of one job as that of many, one after another, each with its own name, UIDs and times."""
    of_store, of_job = "", ""
    for event in map(json.loads, export.splitlines()):
        del event["position"]
        if UID.match(event["stream"]):
            of_job += json.dumps(event) + "\n"
        else:
            of_store += json.dumps(event) + "\n"
    yield from moved_back(of_store, (jobs + 1) * BETWEEN_JOBS).splitlines()
    for number in range(jobs):
        copy = UID.sub(f"{number:08x}", moved_back(of_job, (jobs - number) * BETWEEN_JOBS))
        copy = copy.replace("original", f"past-{number}").replace('"somewhere"', f'"group-{number % NAMESPACES}"')
        yield from copy.splitlines()


def build(directory: Path, size: Size) -> Service:
    service = Service(directory)
    if Path(service.store).exists():
        return service
    cli = Cli(environment(directory / "state"))
    resources = {"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"nvidia.com/gpu": 1}}
    original = job("original", "echo step=1/2 loss=0.5; echo step=2/2 loss=0.3", resourcesPerNode=resources)
    original["metadata"] |= {"namespace": "somewhere", "labels": {"team": "vision"}}
    run(cli, "run", "-f", write(directory / "original.yaml", original), "--store", directory / "original.db")
    log = directory / "log.jsonl"
    with log.open("w") as file:
        events = copies(cli("export", "--store", directory / "original.db").stdout, size.jobs)
        file.writelines(f'{{"position":{position},{event[1:]}\n' for position, event in enumerate(events, 1))
    run(cli, "import", log, "--store", service.store)
    log.unlink()

    space = [
        span("x", -1, 1),
        span("y", -1, 1),
        span("rate", 0.001, 1, distribution="logUniform"),
        choices("k", 1, 2, 3),
    ]
    trial = """seq 5 | awk -v x=$x -v y=$y -v k=$k '{ print "step=" $1, "loss=" x * x + y * y / k + 1 / $1 }'"""
    values = f'{{ print "step=" $1, "loss=" ($1 == {size.points // 3} ? {PEAK} : 1 / $1 + rand()) }}'
    for manifest in (
        experiment(trial, space, trials=size.trials, parallel=16),
        job("long", f"seq {size.points} | awk '{values}'"),
    ):
        run(cli, "run", "-f", write(directory / "manifest.yaml", manifest), "--store", service.store)
    return service


def check(service: Service, size: Size) -> None:
    (series,) = service.api.get(service.api.path("long", "/metrics"), metric="loss", points=600)["series"]
    if series["total"] != size.points or PEAK not in [point["value"] for point in series["points"]]:
        raise SystemExit("the curve lacks points, or its peak")
    if service.api.get("/api/v1/usage", labelSelector="team=vision")["total"]["jobs"] != size.jobs:
        raise SystemExit("the store lacks jobs")


def load(browser: Browser, service: Service, fragment: str) -> tuple[float, float]:
    """Milliseconds until the view is painted, with an empty cache, and those of its slowest request."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        watch = Watch(page)
        page.add_init_script(STOPWATCH)
        sign_in(page, service)
        page.goto(url := f"{service.url}/#{fragment}")
        times = page.evaluate("shown"), page.evaluate(SLOWEST_REQUEST)
        if problems := watch.problems + page.get_by_role("alert").all_inner_texts():
            raise SystemExit(f"{url}: {problems}")
        return times


def compare(small: Service, large: Service, loads: int) -> None:
    print("| View | Page, small | Page, large | Ratio | Slowest request, small | Slowest request, large |")
    print("|---" * 6 + "|")
    with chromium() as browser:
        for name, fragment in VIEWS.items():
            # By turns, so that whatever else the machine does falls on both.
            turns = [[load(browser, service, fragment) for service in (small, large)] for _ in range(loads)]
            pages, requests = (
                [statistics.median(turn[store][measure] for turn in turns) for store in (0, 1)] for measure in (0, 1)
            )
            cells = [f"{value:,.0f} ms" for value in (*pages, *requests)]
            cells.insert(2, f"{pages[1] / pages[0]:.1f}")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--loads", type=int, default=5, help="0 only makes and checks the stores")
    parser.add_argument("--keep", metavar="DIRECTORY", help="make the stores here, or use those of an earlier run")
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = options.keep or stack.enter_context(tempfile.TemporaryDirectory())
        services = []
        for name, size in (("small", SMALL), ("large", Size(options.jobs, options.points, options.trials))):
            start = time.monotonic()
            service = build(Path(directory) / name, size)
            service.start()
            # Nothing is running, so there is nothing to delete first.
            stack.callback(service.stop)
            check(service, size)
            mebibytes = Path(service.store).stat().st_size >> 20
            print(f"{size}: {mebibytes:,} MiB, ready in {time.monotonic() - start:.0f} s", flush=True)
            services.append(service)
        if options.loads:
            compare(services[0], services[1], options.loads)
        print(f"Peak memory of the services: {[service.peak_memory() >> 20 for service in services]} MiB")


if __name__ == "__main__":
    main()
