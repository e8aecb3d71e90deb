"""What following the output of many running jobs costs. Run it as `python -m tests.bench.followed_jobs`."""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.bench.cpu import await_idleness, cpu_seconds
from tests.cluster import accounts, definitions, workload
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kube import Object
from tests.cluster.node import Nodes
from tests.cluster.service import Service
from tests.cluster.waiting import eventually

SECONDS_PER_LINE = 2
CREATORS = 4


@dataclass
class Cost:
    resident_mib: float
    peak_mib: float
    threads: int
    cores: float
    requests: int


def start_jobs(plane: ControlPlane, namespace: str, node: str, count: int) -> list[Object]:
    """Gives their pods."""

    def start(share: int) -> list[Object]:
        kube = plane.client(plane.admin_token)
        jobs = (workload.Training(kube, namespace, f"job-{n}", ranks=1) for n in range(share, count, CREATORS))
        return [job.create_job_set(service=False).run([node]).pods[0] for job in jobs]

    with ThreadPoolExecutor(CREATORS) as pool:
        return [pod for pods in pool.map(start, range(CREATORS)) for pod in pods]


def all_jobs(service: Service) -> list[Object]:
    jobs: list[Object] = []
    query: Object = {"limit": 100}
    while True:
        page = service.get("/api/v1/jobs", **query).json()
        jobs += page["items"]
        if not page["continue"]:
            return jobs
        query["continue"] = page["continue"]


def measure(service: Service, nodes: Nodes, pods: list[Object], steps: int, following: bool) -> Cost:
    """A service that does not follow is given the same time, but nothing is printed."""

    def await_jobs(samples: int) -> None:
        def count() -> int:
            time.sleep(1)
            return sum(job["phase"] == "Running" and job["progress"]["samples"] >= samples for job in all_jobs(service))

        eventually(count, lambda found: found == len(pods), timeout=300)

    service.start()
    assert service.process
    pid = service.process.pid
    await_jobs(0)
    if following:
        eventually(lambda: sum(bool(nodes.asked(pod)) for pod in pods), lambda found: found == len(pods), timeout=300)
    await_idleness(pid)
    began, before = time.monotonic(), cpu_seconds(pid)
    for step in range(1, steps + 1):
        for index, pod in enumerate(pods):
            time.sleep(max(0, began + SECONDS_PER_LINE * (step - 1 + index / len(pods)) - time.monotonic()))
            if following:
                nodes.write(pod, f"step={step} loss={1 / step:.4f} lr=0.0003")
    cores = (cpu_seconds(pid) - before) / (time.monotonic() - began)
    await_jobs(steps if following else 0)
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    resident, peak, threads = (int(status[field].split()[0]) for field in ("VmRSS", "VmHWM", "Threads"))
    return Cost(resident / 1024, peak / 1024, threads, cores, sum(len(nodes.asked(pod)) for pod in pods))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=15, help=f"that each job prints, one in {SECONDS_PER_LINE} s")
    options = parser.parse_args()
    # Each stream is a connection of the stand-in node's, which lives in this process.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < 2 * options.jobs + 200:
        raise SystemExit(f"{options.jobs} jobs need `ulimit -Hn` of {2 * options.jobs + 200} or more")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    costs = []
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        directory = Path(name)
        plane = ControlPlane(directory)
        cleanup.callback(plane.stop)
        plane.start()
        kube = plane.admin
        definitions.install(kube, list(definitions.load("own").values()))
        kube.create(workload.runtime())
        nodes = Nodes(kube, plane.authority)
        cleanup.callback(nodes.close)
        pods = start_jobs(plane, accounts.new_namespace(kube), nodes.add("gpu"), options.jobs)
        kubeconfig = plane.kubeconfig(directory / "kubeconfig", {"token": accounts.install_chart(kube).token})
        for following, flag in ((False, "--no-follow-output"), (True, "--follow-output")):
            service = Service(directory / flag.lstrip("-"), ["--kubeconfig", kubeconfig, flag], plane.admin_token)
            try:
                costs.append(measure(service, nodes, pods, options.steps, following))
            finally:
                service.stop()

    print(f"{options.jobs:,} running jobs, each printing a line in {SECONDS_PER_LINE} s; load {os.getloadavg()[0]:.1f}")
    print("| Output | Resident | Peak | Threads | CPU | Requests for output |\n" + "|---" * 6 + "|")
    for title, cost in zip(("Not followed", "Followed"), costs, strict=True):
        memory = f"{cost.resident_mib:.0f} MiB | {cost.peak_mib:.0f} MiB"
        print(f"| {title} | {memory} | {cost.threads} | {cost.cores:.2f} cores | {cost.requests:,} |")
    without, followed = costs
    added = followed.resident_mib - without.resident_mib
    print(f"Following adds {added:.0f} MiB, a ratio of {followed.resident_mib / without.resident_mib:.2f}.")


if __name__ == "__main__":
    main()
