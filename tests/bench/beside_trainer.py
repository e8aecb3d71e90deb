"""What a backlog of TrainJobs costs under trainledger and under Kubeflow Trainer, each on a fresh control plane.

Run it as `python -m tests.bench.beside_trainer`. There are no pods and no admission hooks.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import yaml

# The helpers of tests/peers import `cluster` by the name that pytest gives it.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.bench.cpu import await_idleness, cpu_seconds
from tests.cluster import accounts, definitions, workload
from tests.cluster.accounts import Account
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kube import Kube, Object, path_of, resource
from tests.cluster.manage_service import REVIEWS, WRITES
from tests.cluster.paths import BINARY, ROOT, tool
from tests.cluster.service import Service
from tests.peers.controllers import JobSet, Trainer

NODES = 4
CONFIG_MAPS, CONFIG_MAP_BYTES = 700, 200_000
QUIET_SECONDS = 2
STALL_SECONDS = 180
ALL_RIGHTS = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}


@dataclass(frozen=True)
class Cost:
    until_job_sets: float
    until_complete: float
    controller_cpu: float
    server_cpu: float
    writes: float
    peak_memory: float


# Title, field of Cost, format.
ROWS = (
    ("Until every job has its JobSet", "until_job_sets", "{:.1f} s"),
    ("From then until every job is complete", "until_complete", "{:.1f} s"),
    ("The controller's CPU for a job", "controller_cpu", "{:.1f} ms"),
    ("The API server's CPU for a job", "server_cpu", "{:.1f} ms"),
    ("Writes for a job", "writes", "{:.1f}"),
    ("Peak memory", "peak_memory", "{:.0f} MiB"),
)


class Plane(ControlPlane):
    @property
    def server_pid(self) -> int:
        return self._running["kube-apiserver"].pid

    def writes(self, account: Account) -> int:
        """Refused attempts count too. Renewals of a Lease do not, since they grow with time and not with jobs."""
        targets = (entry["objectRef"]["resource"] for entry in self.audit(account.username) if entry["verb"] in WRITES)
        return sum(target not in (*REVIEWS, "leases") for target in targets)

    def final_writes(self, account: Account) -> int:
        """A controller may still send events, or retry, after the last job is complete."""
        deadline = time.monotonic() + STALL_SECONDS
        count = self.writes(account)
        while time.monotonic() < deadline:
            time.sleep(QUIET_SECONDS)
            earlier, count = count, self.writes(account)
            if count == earlier:
                return count
        raise RuntimeError(f"the controller still writes {STALL_SECONDS} s after the last job")


class Contender(Protocol):
    def launch(self) -> subprocess.Popen[bytes]:
        """Does not wait for readiness, because starting is part of the work."""

    def output(self) -> str: ...

    def confirm(self) -> None:
        """Raises if a setting had no effect."""

    def stop(self) -> object: ...


class Ledger(Service):
    def __init__(self, plane: Plane, directory: Path, account: Account) -> None:
        kubeconfig = plane.kubeconfig(directory / "kubeconfig", {"token": account.token})
        super().__init__(directory, ["--manage", "trainjobs", "--kubeconfig", kubeconfig], plane.admin_token)

    def launch(self) -> subprocess.Popen[bytes]:
        self.start(ready=False)
        assert self.process
        return self.process

    def output(self) -> str:
        return self.log()

    def confirm(self) -> None:
        """It runs with its defaults."""


class Unthrottled(Trainer):
    def __init__(self, plane: Plane, directory: Path, account: Account, peers: Path, workers: int) -> None:
        super().__init__(plane, directory)
        self.workers = workers
        plane.kubeconfig(self.kubeconfig, {"token": account.token})
        plane.admin.apply(resource("Namespace", self.LEASE["metadata"]["namespace"]))
        config = directory / "config.json"
        config.write_text(json.dumps(self.settings()))
        self.command = [str(peers / "bin" / self.name), f"--config={config}"]

    def settings(self) -> Object:
        settings: Object = super().settings()
        return settings | {
            "clientConnection": {"qps": 1_000_000, "burst": 1_000_000},
            "controller": {"groupKindConcurrency": {"TrainJob.trainer.kubeflow.org": self.workers}},
        }

    def launch(self) -> subprocess.Popen[bytes]:
        env = {"KUBECONFIG": str(self.kubeconfig), "TMPDIR": str(self.directory)}
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self.command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self._process

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def confirm(self) -> None:
        started = re.findall(r'"controller":"trainjob_controller","worker count":(\d+)', self.output())
        if started != [str(self.workers)]:
            raise RuntimeError(f"Trainer was given {self.workers} workers, but its log has {started}")


class Watch:
    """The changes to the objects of a kind, from the moment at which it is made."""

    def __init__(self, kube: Kube, kind: str, namespace: str) -> None:
        self.kube, self.kind = kube, kind
        self.path = path_of(resource(kind, namespace=namespace), named=False)
        self.version: str = kube.call("GET", self.path, limit=1)["metadata"]["resourceVersion"]

    def collect(self, count: int, wanted: Callable[[Object], bool], check: Callable[[], None]) -> list[Object]:
        """Returns as soon as `count` objects have been `wanted`. `check` can give up every few seconds by raising."""
        found: dict[str, Object] = {}
        deadline = time.monotonic() + STALL_SECONDS
        while time.monotonic() < deadline:
            check()
            query = {"watch": "true", "resourceVersion": self.version, "timeoutSeconds": "5"}
            with self.kube.session.get(self.kube.url + self.path, params=query, stream=True, timeout=120) as response:
                response.raise_for_status()
                for line in filter(None, response.iter_lines(chunk_size=1 << 16)):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        # The cursor has expired. Without one, the next watch begins with every object.
                        self.version = ""
                        break
                    obj = event["object"]
                    name, self.version = obj["metadata"]["name"], obj["metadata"]["resourceVersion"]
                    if name not in found and wanted(obj):
                        found[name] = obj
                        deadline = time.monotonic() + STALL_SECONDS
                    if len(found) == count:
                        return list(found.values())
        raise RuntimeError(f"stuck for {STALL_SECONDS} s at {len(found)} of {count} {self.kind}s")


def peak_resident_mib(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].removesuffix("kB")) / 1024


def is_complete(job: Object) -> bool:
    return ("Complete", "True") in {(c["type"], c["status"]) for c in job.get("status", {}).get("conditions", [])}


def released_crds(peers: Path) -> list[Object]:
    """Both controllers get these, because the size of a schema decides what a write costs the API server."""
    directories = [peers / "manifests" / peer.name / peer.crd_directory for peer in (JobSet, Trainer)]
    rendered = (subprocess.check_output([tool("kubectl"), "kustomize", directory]) for directory in directories)
    return [crd for text in rendered for crd in yaml.load_all(text, yaml.CSafeLoader)]


def add_clutter(kube: Kube) -> None:
    namespace = accounts.new_namespace(kube, "unrelated")
    for index in range(CONFIG_MAPS):
        text = f"{index:04}" * (CONFIG_MAP_BYTES // 4)
        kube.create(resource("ConfigMap", f"unrelated-{index}", namespace, data={"text": text}))


def add_backlog(kube: Kube, jobs: int) -> str:
    """Gives the jobs' namespace."""
    runtime = kube.create(yaml.safe_load((ROOT / "deploy/runtimes/jax-distributed.yaml").read_text()))
    namespace, reference = accounts.new_namespace(kube), {"name": runtime["metadata"]["name"]}
    for index in range(jobs):
        kube.create(workload.train_job(namespace, f"train-{index}", NODES, runtimeRef=reference))
    return namespace


def end_job_sets(kube: Kube, job_sets: list[Object]) -> float:
    """One after another. Gives the seconds that it took, which no controller can undercut."""
    start = time.monotonic()
    for job_set in job_sets:
        workload.end_job_set(kube, job_set, succeeded=True)
    return time.monotonic() - start


def work_off(plane: Plane, contender: Contender, account: Account, namespace: str, jobs: int) -> Cost:
    job_sets = Watch(plane.admin, "JobSet", namespace)
    await_idleness(plane.server_pid)
    server_cpu, launched = cpu_seconds(plane.server_pid), time.monotonic()
    process = contender.launch()

    def check_controller() -> None:
        if process.poll() is not None:
            raise RuntimeError(f"the controller exited with {process.returncode}")

    created = job_sets.collect(jobs, lambda _: True, check_controller)
    all_created = time.monotonic()
    train_jobs = Watch(plane.admin, "TrainJob", namespace)
    with ThreadPoolExecutor(1) as pool:
        ending = pool.submit(end_job_sets, plane.client(plane.admin_token), created)

        def check_both() -> None:
            check_controller()
            if ending.done():
                ending.result()

        train_jobs.collect(jobs, is_complete, check_both)
        all_complete = time.monotonic()
    note(f"  Marking the JobSets complete took {ending.result():.1f} s")

    writes = plane.final_writes(account)
    check_controller()
    contender.confirm()
    return Cost(
        until_job_sets=all_created - launched,
        until_complete=all_complete - all_created,
        controller_cpu=1000 * cpu_seconds(process.pid) / jobs,
        server_cpu=1000 * (cpu_seconds(plane.server_pid) - server_cpu) / jobs,
        writes=writes / jobs,
        peak_memory=peak_resident_mib(process.pid),
    )


def measure(make: Callable[[Plane, Path, Account], Contender], crds: list[Object], jobs: int, clutter: bool) -> Cost:
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="beside-trainer-")))
        plane = Plane(directory / "plane")
        cleanup.callback(plane.stop)
        plane.start()
        definitions.install(plane.admin, crds)
        if clutter:
            add_clutter(plane.admin)
        namespace = add_backlog(plane.admin, jobs)
        # Unlike an administrator's, an account's requests are audited, and queued as on a real cluster.
        account = accounts.new_user(plane.admin, {"": [ALL_RIGHTS]})
        (directory / "controller").mkdir()
        contender = make(plane, directory / "controller", account)
        cleanup.callback(contender.stop)
        try:
            return work_off(plane, contender, account, namespace, jobs)
        except RuntimeError as error:
            raise SystemExit(f"{error}\nThe controller's output ends:\n{contender.output()[-3000:]}") from error


def table(ours: Cost, theirs: Cost) -> str:
    lines = ["| Measure | trainledger | Kubeflow Trainer | Ratio |", "|---|---|---|---|"]
    for title, field, unit in ROWS:
        our, their = getattr(ours, field), getattr(theirs, field)
        lines.append(f"| {title} | {unit.format(our)} | {unit.format(their)} | {our / their:.2f} |")
    return "\n".join(lines)


def note(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> None:
    clutter = f"{CONFIG_MAPS} unrelated ConfigMaps of {CONFIG_MAP_BYTES // 1000} KB"
    parser = argparse.ArgumentParser(prog="python -m tests.bench.beside_trainer", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000, metavar="N", help="how many wait (default: %(default)s)")
    parser.add_argument("--clutter", action="store_true", help=f"add {clutter}")
    parser.add_argument("--workers", type=int, default=20, help="Trainer's (default: %(default)s; its release has 1)")
    options = parser.parse_args()
    if min(options.jobs, options.workers) < 1:
        parser.error("--jobs and --workers must be at least 1")
    if not BINARY.is_file():
        parser.error(f"{BINARY} is missing; run `make`, or set TRAINLEDGER_BIN")
    # Unwinds, so that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    built = subprocess.run([ROOT / "scripts/peers", "--benchmark"], stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode:
        raise SystemExit(built.returncode)
    peers = Path(built.stdout.strip())
    crds = released_crds(peers)

    note("Measuring trainledger")
    ours = measure(Ledger, crds, options.jobs, options.clutter)
    note("Measuring Kubeflow Trainer")
    theirs = measure(partial(Unthrottled, peers=peers, workers=options.workers), crds, options.jobs, options.clutter)

    beside = f", beside {clutter}" if options.clutter else ""
    print(f"{options.jobs:,} JAX jobs of {NODES} nodes{beside}. Trainer's workers: {options.workers}.")
    print(f"\n{table(ours, theirs)}")


if __name__ == "__main__":
    main()
