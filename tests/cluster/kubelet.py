"""Plays JobSet's controller, the scheduler and the kubelet of one namespace, and really runs each pod's command."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from . import accounts, workload
from .kube import Kube, Object, path_of, resource
from .node import Nodes
from .paths import BINARY
from .waiting import eventually

MOUNT = "/var/run/secrets/kubeflow/trainer"
WORK = "/trainledger/work"
JOB_SET = "jobset.sigs.k8s.io/jobset-name"
JOB_SET_UID = "jobset.sigs.k8s.io/jobset-uid"
REPLICATED_JOB = "jobset.sigs.k8s.io/replicatedjob-name"


def project(kube: Kube, pod: Object, root: Path) -> dict[str, str]:
    """Fills the volume for progress reports, under `root`, and gives the reporter's variables."""
    namespace, container = pod["metadata"]["namespace"], pod["spec"]["containers"][0]
    (mount,) = (mount for mount in container["volumeMounts"] if mount["mountPath"] == MOUNT)
    (volume,) = (volume for volume in pod["spec"]["volumes"] if volume["name"] == mount["name"])
    root.mkdir()
    for source in volume["projected"]["sources"]:
        if wanted := source.get("serviceAccountToken"):
            bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
            token = accounts.issue_token(
                kube, "default", namespace, audiences=[wanted["audience"]], boundObjectRef=bound
            )
            (root / wanted["path"]).write_text(token)
        else:
            data = kube.get(resource("ConfigMap", source["configMap"]["name"], namespace))["data"]
            for item in source["configMap"].get("items", [{"key": key, "path": key} for key in data]):
                (root / item["path"]).write_text(data[item["key"]])
    variables = (item for item in container["env"] if item["name"].startswith("KUBEFLOW_TRAINER_SERVER_"))
    return {item["name"]: item["value"].replace(MOUNT, str(root)) for item in variables}


@dataclass
class Run:
    """The first container of one pod, after any init container of our own."""

    pod: Object
    process: subprocess.Popen | None = None
    reader: threading.Thread | None = None
    output: list[str] = field(default_factory=list)
    over: bool = False

    @property
    def job(self) -> str:
        """The name of its JobSet or batch Job."""
        metadata = self.pod["metadata"]
        return metadata["labels"].get(JOB_SET) or metadata["ownerReferences"][0]["name"]

    def kill(self) -> None:
        if self.process and self.reader.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.reader.join()


class Kubelet:
    """While `held`, new pods are Running but their commands wait. The pods of batch Jobs are the real controller's."""

    def __init__(self, kube: Kube, namespace: str, nodes: Nodes, node: str, directory: Path):
        self.kube, self.namespace, self.nodes, self.node, self.directory = kube, namespace, nodes, node, directory
        self.held = False
        self._runs: dict[str, Run] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._loop = self._thread.submit(self._keep_up)

    def close(self) -> None:
        """Raises what the loop raised."""
        self._closed.set()
        self._thread.shutdown()
        for run in self._runs.values():
            run.kill()
        self._loop.result()

    def runs(self) -> list[Run]:
        with self._lock:
            return list(self._runs.values())

    def wait_running(self, count: int) -> list[Run]:
        return eventually(lambda: [run for run in self.runs() if not run.over], lambda live: len(live) == count)

    def evict(self, run: Run) -> None:
        with self._lock:
            self._end(run)
            self.kube.set_status(run.pod, phase="Failed", reason="Evicted", message="The node was low on memory.")

    def _keep_up(self) -> None:
        while not self._closed.wait(0.1):
            with self._lock:
                pods = self.kube.items("Pod", self.namespace)
                present = {pod["metadata"]["uid"] for pod in pods}
                for uid, run in self._runs.items():
                    if uid not in present:
                        self._end(run)
                for job_set in self.kube.items("JobSet", self.namespace):
                    with overtaken_is_fine():
                        self._control(job_set, pods)
                for pod in pods:
                    with overtaken_is_fine():
                        self._tend(pod)

    def _control(self, job_set: Object, all_pods: list[Object]) -> None:
        if job_set.get("status", {}).get("terminalState"):
            return
        pods = [pod for pod in all_pods if pod["metadata"]["labels"].get(JOB_SET_UID) == job_set["metadata"]["uid"]]
        phases = {pod["status"]["phase"] for pod in pods}
        if job_set["spec"].get("suspend"):
            for name in {pod["metadata"]["ownerReferences"][0]["name"] for pod in pods}:
                self.kube.delete(resource("Job", name, self.namespace))
            self._count(job_set, active=int(bool(pods)), suspended=int(not pods))
        elif not pods:
            self.kube.apply(workload.headless_service(job_set))
            for job in [workload.create_job(self.kube, job_set, *slot) for slot in workload.job_slots(job_set)]:
                for rank in range(job["spec"]["completions"]):
                    workload.create_pod(self.kube, job, rank, self.node)
        elif "Failed" in phases or meets_success_policy(job_set, pods):
            workload.end_job_set(self.kube, job_set, "Failed" not in phases)
        else:
            self._count(job_set, active=1, ready=int("Pending" not in phases))

    def _count(self, job_set: Object, **counts: int) -> None:
        counts = {"active": 0, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0} | counts
        wanted = [{"name": entry["name"]} | counts for entry in job_set["spec"]["replicatedJobs"]]
        if job_set.get("status", {}).get("replicatedJobsStatus") != wanted:
            self.kube.set_status(job_set, replicatedJobsStatus=wanted)

    def _tend(self, pod: Object) -> None:
        metadata = pod["metadata"]
        run = self._runs.get(metadata["uid"])
        if "deletionTimestamp" in metadata:
            if run and not run.over:
                self._end(run)
                workload.end_pod(self.kube, pod, 137)
            self.kube.delete(pod)
        elif not run:
            if not pod["spec"].get("nodeName"):
                binding = resource("Binding", metadata["name"], target={"kind": "Node", "name": self.node})
                self.kube.call("POST", path_of(pod) + "/binding", binding)
            workload.run_pod(self.kube, pod)
            self._runs[metadata["uid"]] = Run(pod)
        elif run.over:
            return
        elif not run.process and not self.held:
            self._launch(run)
        elif run.process and not run.reader.is_alive():
            self._end(run)
            workload.end_pod(self.kube, pod, run.process.returncode)

    def _launch(self, run: Run) -> None:
        container = run.pod["spec"]["containers"][0]
        home = self.directory / run.pod["metadata"]["uid"]
        home.mkdir(parents=True)
        env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "TMPDIR": str(home)}
        env |= {item["name"]: value_of(item, run.pod) for item in container.get("env", [])}
        if "KUBEFLOW_TRAINER_SERVER_URL" in env:
            env |= project(self.kube, run.pod, home / "reporter")
        command = container["command"] + container.get("args", [])
        if work := self._work_directory(run.pod, home):
            home, env = work, {name: value.replace(WORK, str(work)) for name, value in env.items()}
            assert container.get("workingDir", WORK) == WORK
            self._unpack_code(run.pod, work, env)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        run.process = subprocess.Popen(command, cwd=home, env=env, text=True, start_new_session=True, **pipes)

        def relay() -> None:
            with run.process:
                for line in run.process.stdout:
                    run.output.append(line.removesuffix("\n"))
                    self.nodes.write(run.pod, run.output[-1])

        run.reader = threading.Thread(target=relay, daemon=True)
        run.reader.start()

    def _work_directory(self, pod: Object, home: Path) -> Path | None:
        """A claim is a directory of its name."""
        mounts = pod["spec"]["containers"][0].get("volumeMounts", [])
        for mount in (mount for mount in mounts if mount["mountPath"] == WORK):
            (volume,) = (volume for volume in pod["spec"]["volumes"] if volume["name"] == mount["name"])
            claim = volume.get("persistentVolumeClaim")
            work = self.directory / claim["claimName"] / mount["subPath"] if claim else home / "work"
            work.mkdir(parents=True, exist_ok=True)
            return work
        return None

    def _unpack_code(self, pod: Object, work: Path, env: dict[str, str]) -> None:
        """Our image's entry point is the binary. It gets only its own variables, and needs its own mounts."""
        for container in pod["spec"].get("initContainers", []):
            assert {mount["mountPath"] for mount in container["volumeMounts"]} >= {WORK, MOUNT}
            own = {item["name"]: env[item["name"]] for item in container["env"]}
            subprocess.run(
                [BINARY, *(word.replace(WORK, str(work)) for word in container["args"])], env=own, check=True
            )

    def _end(self, run: Run) -> None:
        run.kill()
        run.over = True
        self.nodes.end(run.pod)


def meets_success_policy(job_set: Object, pods: list[Object]) -> bool:
    policy = job_set["spec"].get("successPolicy", {})
    targets = policy.get("targetReplicatedJobs")
    chosen = [pod for pod in pods if not targets or pod["metadata"]["labels"][REPLICATED_JOB] in targets]
    return (any if policy.get("operator") == "Any" else all)(pod["status"]["phase"] == "Succeeded" for pod in chosen)


def value_of(variable: Object, pod: Object) -> str:
    """Of the downward API, only metadata."""
    if "valueFrom" not in variable:
        return variable.get("value", "")
    name, _, key = variable["valueFrom"]["fieldRef"]["fieldPath"].removeprefix("metadata.").partition("['")
    return pod["metadata"][name].get(key.removesuffix("']"), "") if key else pod["metadata"][name]


@contextlib.contextmanager
def overtaken_is_fine():
    """An object may go, or its namesake still be there, between a list and a write. The next round sees that."""
    try:
        yield
    except AssertionError as error:
        if not any(f": {status} " in str(error) for status in (404, 409)):
            raise
