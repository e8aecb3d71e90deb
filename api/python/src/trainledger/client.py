"""The client of a trainledger service."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, Self, cast, overload
from urllib.parse import quote

from .bar import Bar
from .downloads import download, files_under
from .errors import Forbidden, JobFailed, NotFound, StudyFailed, TrainledgerError, Unavailable, Unreachable, WaitTimeout
from .frames import trials_frame
from .kubeconfig import Kubeconfig
from .manifests import Manifests, files_of, name_of, new_name, train_job, without_empty
from .transport import Transport, is_confidential, is_loopback, state_directory
from .views import STUDY_KINDS, Applied, Artifact, Identity, Job, Phase, Point, Study, TimelineEntry, Trial, TrialPhase

if TYPE_CHECKING:
    import pandas

# A name in the client's namespace, or what the client gave back for an object.
Target = str | Identity

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0
_OUTAGE_SECONDS = 300
_RESOURCE_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime", "ConfigMap", "Secret", "PersistentVolumeClaim")


class Client:
    """Talks to `server`, else to TRAINLEDGER_SERVER, else to the local service of `store` or of the default store.

    The token is `token`, else what `token_file` holds at each request, else that of `kubeconfig` and `context`, else
    TRAINLEDGER_TOKEN, else on loopback the local service's. With none of these but the last, a service on loopback or
    HTTPS that asks for a Kubernetes token gets the default kubeconfig's.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        namespace: str | None = None,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        certificate_authority: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        if server and store:
            raise ValueError("give a server to talk to or a store to start one on, not both")
        self.store: Path | None = None
        self._warned: set[str] = set()
        self._release: Callable[[], None] | None = None
        self._launch: Callable[[], Mapping[str, object]] | None = None
        local_token = state_directory() / "token"
        server = server or (None if store else os.environ.get("TRAINLEDGER_SERVER"))
        if not server:
            if kubeconfig or context:
                raise ValueError("a kubeconfig gives only the token: give the service's URL as server too")
            from .local import LocalService  # Only a local service needs Linux.

            local = LocalService(Path(store) if store else None)
            self.store, self._release, self._launch = local.store, local.release, local.launch
            server, token, token_file = local.url, None, local_token if local_token.exists() else None
        kubernetes_token = None
        if (kubeconfig or context) and not token and not token_file:
            if not is_confidential(server):
                raise ValueError(f"a kubeconfig's token goes only over HTTPS or to loopback, and not to {server}")
            named = Kubeconfig(kubeconfig, context, namespace)
            token, kubernetes_token, namespace = named.new_token(), named.new_token, named.namespace
        self.namespace = namespace or "default"
        if not token and not token_file:
            token = os.environ.get("TRAINLEDGER_TOKEN")
            if is_loopback(server) and local_token.exists():
                token_file = local_token
            if not token and is_confidential(server):
                kubernetes_token = Kubeconfig(None, None, self.namespace).new_token
        self.transport = Transport(
            server,
            token,
            Path(token_file) if token_file else None,
            Path(certificate_authority) if certificate_authority else None,
            kubernetes_token,
        )
        self.server = self.transport.url

    def __repr__(self) -> str:
        return f"Client({self.server!r}, namespace={self.namespace!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of a local service before the process ends. Jobs go on."""
        self.transport.close()
        if release := self._release:
            self._release = None
            release()

    @cached_property
    def is_local(self) -> bool:
        """Whether jobs run as processes of this machine."""
        return is_loopback(self.server) and self.transport.get("/api/v1/session")["realm"] == "trainledger"

    @property
    def python(self) -> str:
        """The interpreter for a job's command: this one if jobs run here, else the image's."""
        return sys.executable if self.is_local else "python"

    def apply(self, manifests: Manifests, *, dry_run: bool = False) -> list[Applied]:
        """Creates or updates objects, given as a dictionary, YAML text, a file, a directory, or a list of those."""
        answer = self.transport.request(
            "POST",
            "/api/v1/apply",
            {"namespace": self.namespace, "dryRun": dry_run},
            body={"files": list(files_of(manifests)), **({"launch": self._launch()} if self._launch else {})},
            content_type="application/vnd.trainledger.files+json",
        )
        return self._applied(answer.json())

    def train(
        self,
        function: Callable[..., object],
        arguments: Mapping[str, object] | None = None,
        *,
        name: str | None = None,
        runtime: str = "plain",
        num_nodes: int | None = None,
        processes_per_node: int | None = None,
        image: str | None = None,
        env: Mapping[str, object] | None = None,
        resources: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        recovery: bool | None = None,
        output_claim: str | None = None,
    ) -> Job:
        """Starts a TrainJob that calls `function(**arguments)` on each node, under torchrun on a Torch runtime."""
        from .functions import function_command  # A pipeline's step has neither this nor cloudpickle.

        command = function_command(
            function, arguments, python=self.python, torchrun=self.uses_torchrun(runtime), local=self.is_local
        )
        manifest = train_job(
            name or new_name(name_of(function), "train"),
            runtime,
            command=command,
            image=image,
            num_nodes=num_nodes,
            processes_per_node=processes_per_node,
            env=env,
            resources=resources,
            labels=labels,
            recovery=recovery,
            output_claim=output_claim,
        )
        return self.job(self.apply(manifest)[0])

    def uses_torchrun(self, runtime: str) -> bool:
        """Whether that ClusterTrainingRuntime has a Torch policy."""
        return any(
            item["kind"] == "ClusterTrainingRuntime"
            and item["metadata"]["name"] == runtime
            and "torch" in item["spec"].get("mlPolicy", {})
            for item in self.runtimes()
        )

    def runtimes(self) -> list[dict[str, Any]]:
        return list(self.transport.get("/api/v1/runtimes", {"namespace": self.namespace})["items"])

    def job(self, job: Target, *, at: int | datetime | None = None) -> Job:
        """The newest job of that name, deleted or not; with `at`, as it was at that position or time."""
        return cast(Job, self._get("jobs", job, at=_moment(at)))

    def study(self, study: Target, *, at: int | datetime | None = None) -> Study:
        return cast(Study, self._get("studies", study, at=_moment(at)))

    def get(self, target: Target) -> Job | Study:
        """The job or the study; the newer one if a name means both."""
        if not isinstance(target, str):
            return cast(Job | Study, self._get(_collection(target), target))
        found: list[Job | Study] = []
        with suppress(NotFound):
            found.append(self.job(target))
        try:
            found.append(self.study(target))
        except NotFound:
            pass
        except Forbidden:
            if not found:
                raise
        if not found:
            raise NotFound(f"there is no job or study {self.namespace}/{target}", 404)
        return max(found, key=lambda view: view["createdAt"])

    def jobs(
        self,
        *,
        name: str | None = None,
        search: str | None = None,
        kind: str | None = None,
        phase: Phase | None = None,
        selector: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        deleted: bool | None = False,
        all_namespaces: bool = False,
        limit: int | None = None,
    ) -> list[Job]:
        """Newest first. `search` is part of a name, in any case. `deleted=None` gives the whole history."""
        return self._list("jobs", name, search, kind, phase, selector, since, until, deleted, all_namespaces, limit)

    def studies(
        self,
        *,
        name: str | None = None,
        search: str | None = None,
        kind: str | None = None,
        phase: Phase | None = None,
        selector: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        deleted: bool | None = False,
        all_namespaces: bool = False,
        limit: int | None = None,
    ) -> list[Study]:
        """Newest first. `search` is part of a name, in any case. `deleted=None` gives the whole history."""
        return self._list("studies", name, search, kind, phase, selector, since, until, deleted, all_namespaces, limit)

    @overload
    def wait(
        self, target: Job, *, timeout: float | None = None, progress: bool | None = None, check: bool = True
    ) -> Job: ...
    @overload
    def wait(
        self, target: Study, *, timeout: float | None = None, progress: bool | None = None, check: bool = True
    ) -> Study: ...
    @overload
    def wait(
        self, target: Target, *, timeout: float | None = None, progress: bool | None = None, check: bool = True
    ) -> Job | Study: ...
    def wait(
        self, target: Target, *, timeout: float | None = None, progress: bool | None = None, check: bool = True
    ) -> Job | Study:
        """Waits for a job or study to end, and raises JobFailed or StudyFailed unless `check` is off.

        The bar shows in a terminal or notebook, unless `progress` says otherwise. Neither a timeout, in seconds, nor
        Ctrl-C stops the job.
        """
        started = answered = time.monotonic()
        pause = _FIRST_PAUSE_SECONDS
        view = self.get(target)
        with closing(Bar(view["name"], progress)) as bar:
            bar.show(view)
            while view["phase"] not in ("Succeeded", "Failed"):
                if timeout is not None and time.monotonic() - started >= timeout:
                    raise WaitTimeout(
                        f"{view['kind']} {view['namespace']}/{view['name']} is still {view['phase']} "
                        f"after {timeout:g} s: {view['message'] or view['reason']}"
                    )
                time.sleep(pause)
                pause = min(pause * 1.2, _LONGEST_PAUSE_SECONDS)
                try:
                    view, answered = self.get(view), time.monotonic()
                except (Unreachable, Unavailable):
                    # Jobs outlive a restart of the service, and so does a wait.
                    if time.monotonic() - answered > _OUTAGE_SECONDS:
                        raise
                bar.show(view)
        if check and view["phase"] == "Failed":
            raise StudyFailed(cast(Study, view)) if view["kind"] in STUDY_KINDS else JobFailed(cast(Job, view))
        return view

    def logs(
        self,
        job: Target,
        *,
        rank: int | None = None,
        pod: str | None = None,
        container: str | None = None,
        attempt: int | None = None,
        tail: int | None = None,
        grep: str | None = None,
    ) -> str:
        """The output so far, by default of all pods of the last attempt.

        With `grep`, an RE2 pattern, only the lines that match, by default of all attempts. Each then starts with
        `[attempt N] [POD] `.
        """
        path, query = self._address("jobs", job)
        query |= {"rank": rank, "pod": pod, "container": container, "attempt": attempt, "tail": tail, "grep": grep}
        return self.transport.request("GET", path + "/logs", query).text

    def follow_logs(
        self,
        job: Target,
        *,
        rank: int | None = None,
        pod: str | None = None,
        container: str | None = None,
        tail: int | None = None,
    ) -> Iterator[str]:
        """Lines without their newline, as they are written, until the job ends."""
        path, query = self._address("jobs", job)
        query |= {"rank": rank, "pod": pod, "container": container, "tail": tail, "follow": True}
        rest = ""
        for chunk in self.transport.chunks(path + "/logs", query):
            *lines, rest = (rest + chunk).split("\n")
            yield from lines
        if rest:
            yield rest

    def history(self, target: Target) -> list[TimelineEntry]:
        """What happened to a job or study, in order."""
        view = self.get(target)
        return list(self._get(_collection(view), view, "/timeline")["items"])

    def curves(
        self, job: Target, metric: str | None = None, *, source: str | None = None, points: int | None = None
    ) -> dict[str, list[Point]]:
        """A job's or a trial's samples by metric, one source after the other; `points` thins each source's."""
        curves: dict[str, list[Point]] = {}
        for series in self._get("jobs", job, "/metrics", metric=metric, points=points)["series"]:
            if source in (None, series["source"]):
                curves.setdefault(series["name"], []).extend(_points(series))
        return curves

    def trials(
        self, study: Target, *, phase: TrialPhase | None = None, search: str | None = None, sort: str = "number"
    ) -> list[Trial]:
        """`sort="objective"` puts the best first."""
        path, query = self._address("studies", study)
        return list(self.transport.items(path + "/trials", query | {"phase": phase, "search": search, "sort": sort}))

    def trials_frame(self, study: Target) -> "pandas.DataFrame":
        """A row for each trial, with its parameters, and its metrics as they were in the epoch of its objective."""
        view = self.study(study)
        return trials_frame(view, self.trials(view))

    def artifacts(self, job: Target) -> list[Artifact]:
        """The files that a job wrote, or on a cluster their addresses. A study means its best trial."""
        listing = self._get("jobs", self._job_or_best(job), "/artifacts")
        if listing["truncated"]:
            logging.getLogger(__package__).warning("trainledger: only the first artifacts of the job are listed")
        return list(listing["items"])

    def download(self, job: Target, path: str | os.PathLike[str] = "", to: str | os.PathLike[str] = ".") -> Path:
        """Copies an artifact, a directory of them or by default all into the folder `to`, and gives `to/path`."""
        found, wanted, folder = self._job_or_best(job), PurePosixPath(path), Path(to).expanduser()
        address, query = self._address("jobs", found)
        listing = self.transport.get(address + "/artifacts", query)
        files = [str(wanted)]
        if not listing["truncated"]:
            files = files_under(wanted, listing["items"], found["name"])
        elif not wanted.parts or any(item["path"].startswith(f"{wanted}/") for item in listing["items"]):
            raise TrainledgerError(f"{found['name']} has more artifacts than can be listed; download them one by one")
        download(files, folder, lambda file: self.transport.blocks(address + "/artifact", query | {"path": file}))
        return folder / wanted

    def annotate(self, job: Target, *, notes: str | None = None, tags: Sequence[str] | None = None) -> None:
        """Replaces a job's notes, its tags, or both."""
        if isinstance(tags, str):
            raise TypeError("tags must be a list of texts")
        path, query = self._address("jobs", job)
        given = {"notes": notes, "tags": None if tags is None else list(tags)}
        body = {name: value for name, value in given.items() if value is not None}
        self.transport.request("PUT", path + "/notes", query, body=body)

    def rerun(
        self,
        job: Target,
        parameters: Mapping[str, object] | None = None,
        *,
        name: str | None = None,
        env: Mapping[str, object] | None = None,
        image: str | None = None,
        runtime: str | None = None,
        num_nodes: int | None = None,
        gpus: int | None = None,
    ) -> Job:
        """Starts a job, deleted or not, again from the same code. A study means its best trial.

        `parameters` replace arguments of its command, as {"lr": 0.1} does `--lr 0.01`.
        """
        path, query = self._address("jobs", self._job_or_best(job))
        changes = {
            "name": name,
            "parameters": {key: _argument(value) for key, value in (parameters or {}).items()},
            "env": {key: str(value) for key, value in (env or {}).items()},
            "image": image,
            "runtime": runtime,
            "nodes": num_nodes,
            "gpus": gpus,
        }
        answer = self.transport.request("POST", path + "/rerun", query, body=without_empty(changes))
        return self.job(self._applied(answer.json())[0])

    def extend(self, study: Target, trials: int) -> Study:
        """Gives a study that many more trials, even if it has finished."""
        path, query = self._address("studies", study)
        answer = self.transport.request("POST", path + "/extend", query | {"trials": trials})
        return self.study(self._applied(answer.json())[0])

    def stop(self, job: Target) -> None:
        """Stops a job and keeps it, as Suspended with the reason Stopped."""
        path, query = self._address("jobs", job)
        self.transport.request("POST", path + "/stop", query)

    def suspend(self, job: Target) -> None:
        """Stops the job's pods until it is resumed."""
        path, query = self._address("jobs", job)
        self.transport.request("POST", path + "/suspend", query)

    def resume(self, job: Target) -> None:
        path, query = self._address("jobs", job)
        self.transport.request("POST", path + "/resume", query)

    def delete(self, target: Target) -> None:
        """Stops and deletes a job, whose history stays, a study likewise, or anything else that apply() gave back."""
        found = self.get(target) if isinstance(target, str) else _checked(target)
        if found["kind"] in _RESOURCE_KINDS:
            path = f"/api/v1/resources/{found['kind']}/{_segment(found['name'])}"
            self.transport.request("DELETE", path, {"namespace": found["namespace"] or None})
        else:
            self.transport.request("DELETE", *self._address(_collection(found), found))

    def _applied(self, answer: Mapping[str, Any]) -> list[Applied]:
        for warning in answer["warnings"]:
            if warning not in self._warned:
                self._warned.add(warning)
                logging.getLogger(__package__).warning("trainledger: %s", warning)
        return cast(list[Applied], answer["items"])

    def _job_or_best(self, target: Target) -> Identity:
        view = self.get(target)
        if view["kind"] not in STUDY_KINDS:
            return view
        if not (best := cast(Study, view)["best"]):
            raise NotFound(f"study {view['namespace']}/{view['name']} has no best trial", 404)
        return job_of(view, best)

    def _address(self, collection: str, target: Target) -> tuple[str, dict[str, object]]:
        if isinstance(target, str):
            return f"/api/v1/namespaces/{_segment(self.namespace)}/{collection}/{_segment(target)}", {}
        target = _checked(target)
        path = f"/api/v1/namespaces/{_segment(target['namespace'])}/{collection}/{_segment(target['name'])}"
        return path, {"uid": target["uid"]}

    def _get(self, collection: str, target: Target, suffix: str = "", **more: object) -> Any:
        path, query = self._address(collection, target)
        return self.transport.get(path + suffix, query | more)

    def _list(
        self,
        collection: Literal["jobs", "studies"],
        name: str | None,
        search: str | None,
        kind: str | None,
        phase: Phase | None,
        selector: str | None,
        since: datetime | None,
        until: datetime | None,
        deleted: bool | None,
        all_namespaces: bool,
        limit: int | None,
    ) -> list[Any]:
        query = {
            "namespace": None if all_namespaces else self.namespace,
            "name": name,
            "search": search,
            "kind": kind,
            "phase": phase,
            "labelSelector": selector,
            "since": _moment(since),
            "until": _moment(until),
            "deleted": deleted,
            "order": "newest",
        }
        return list(islice(self.transport.items(f"/api/v1/{collection}", query), limit))


def job_of(study: Identity, trial: Trial) -> Identity:
    if not trial["job"]:
        raise NotFound(f"trial {trial['name']} has no job", 404)
    return {"kind": "", "namespace": study["namespace"], "name": trial["name"], "uid": trial["job"]}


def _argument(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _checked(target: Identity) -> Identity:
    if not isinstance(target, Mapping) or not target.keys() >= Identity.__required_keys__:
        raise TypeError(f"expected a name, or one job or study as the client gave it, not {target!r:.100}")
    return target


def _collection(target: Identity) -> str:
    return "studies" if _checked(target)["kind"] in STUDY_KINDS else "jobs"


def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a name")
    return quote(name, safe="")


def _moment(at: int | datetime | None) -> int | str | None:
    return at.astimezone().isoformat() if isinstance(at, datetime) else at


def _points(series: Mapping[str, Any]) -> Iterator[Point]:
    for point in series["points"]:
        # Other reporters may send any text as a value.
        with suppress(ValueError):
            yield Point(point["step"], float(point["value"]), point["time"], point["attempt"], series["source"])
