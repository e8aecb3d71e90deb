"""The usage ledger, against the timesheets of a scripted month."""

import csv
import io
import itertools
import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml
from support.client import Client, View
from support.manifests import FOREVER, job
from support.month import A100, H100, QUEUE, STORIES, Story, at
from support.scripted_log import GIB, HOUR, MINUTE, Job, Log, milliseconds, rfc3339, served
from support.service import Service
from support.studies import Studies, experiment

LOG = Log()
MONTH = [tell(LOG) for tell in STORIES]
FIRST, MARCH, APRIL, LAST = at("02-28 00:00"), at("03-01 00:00"), at("04-01 00:00"), at("04-03 00:00")
IN_MARCH = ("--since", "2025-03-01", "--until", "2025-04-01")
RESOURCES = ("gpu", "cpu", "memory")
USES = ("startup", "productive", "stalled", "lost", "unobserved")

# By the values of a row's key, the resource and its use.
Amounts = Counter[tuple[tuple[str, ...], str, str]]


@pytest.fixture(scope="module")
def month(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with served(LOG.text(), tmp_path_factory.mktemp("month")) as service:
        yield service


def usage(service: Service, since: int = MARCH, until: int = APRIL, **query: Any) -> Any:
    return service.api.get("/api/v1/usage", since=rfc3339(since), until=rfc3339(until), **query)


def exact(service: Service, since: int, until: int, by: str, **query: Any) -> Amounts:
    amounts: Amounts = Counter()
    for row in usage(service, since, until, by=by, unit="exact", **query)["items"]:
        key = tuple(row["key"]["uid" if name == "job" else name] for name in by.split(","))
        for resource in RESOURCES:
            assert int(row[resource]["total"]) == sum(int(row[resource][use]) for use in USES)
            amounts.update({(key, resource, use): int(row[resource][use]) for use in USES})
    return +amounts


def field(story: Story, name: str) -> str:
    scripted = story.job
    return {
        "job": scripted.uid,
        "namespace": scripted.namespace,
        "submitter": scripted.submitter,
        "queue": scripted.labels.get(QUEUE, ""),
        "gpuType": scripted.gpu_type or ("nvidia.com/gpu" if scripted.gpus else ""),
        "kind": "TrainJob",
        "runtime": scripted.runtime,
        "study": "",
        "label:team": scripted.labels.get("team", ""),
    }[name]


def counted(since: int, until: int, by: str, stories: list[Story] = MONTH) -> Amounts:
    """Reads no event and clips no interval: it counts the minutes of the timesheets one by one."""
    amounts: Amounts = Counter()
    for story in stories:
        pod_minutes: Counter[str] = Counter()
        for (start, pods, use), (end, _, _) in itertools.pairwise(story.timesheet):
            pod_minutes[use] += sum(pods for minute in range(at(start), at(end), MINUTE) if since <= minute < until)
        key = tuple(field(story, name) for name in by.split(","))
        held = {"gpu": story.job.gpus, "cpu": story.job.cpu_millis, "memory": story.job.memory_bytes}
        for resource, use in itertools.product(RESOURCES, USES):
            amounts[key, resource, use] += pod_minutes[use] * MINUTE * held[resource]
    return +amounts


def test_the_gpu_hours_of_march(month: Service) -> None:
    """Each term is one job's, in the order of the stories: GPUs of a pod, times pod-hours."""
    vision = {
        "startup": 4 * (1.5 + 1 + 0.25 + 0.5 + 0.5),
        "productive": 4 * (12 + 19 + 40 + 2 + 19.5 + 95.5),
        "stalled": 0,
        "lost": 0,
        "unobserved": 4 * 4,
    }
    language = {
        "startup": 8 * (1 + 0.25),
        "productive": 8 * (288 + 0.75),
        "stalled": 8 * 3.75,
        "lost": 8 * (24.75 + 8),
        "unobserved": 8 * (4 + 0.25),
    }
    data = {"startup": 0.5, "productive": 1.5, "stalled": 0, "lost": 24, "unobserved": 0}
    report = usage(month)
    assert [(row["key"]["namespace"], row["jobs"], row["gpu"]) for row in report["items"]] == [
        ("language", 3, language | {"total": 2646}),
        ("vision", 6, vision | {"total": 783}),
        ("data", 2, data | {"total": 26}),
    ]
    assert (report["total"]["jobs"], report["total"]["gpu"]["total"], report["omitted"]) == (11, 3455, 0)
    assert report["items"][2]["cpu"]["lost"] == 1.5 * 12 + 24
    assert report["items"][2]["memory"]["lost"] == pytest.approx(10**9 / GIB * 12 + 24, abs=1e-3)


@pytest.mark.parametrize(
    "by",
    [
        "job",
        "namespace",
        "submitter",
        "queue",
        "gpuType",
        "label:team",
        "runtime",
        "kind,study",
        "queue,gpuType,label:team",
    ],
)
def test_every_grouping_equals_the_timesheets(month: Service, by: str) -> None:
    for since, until in ((FIRST, MARCH), (MARCH, APRIL), (APRIL, LAST)):
        assert exact(month, since, until, by) == counted(since, until, by)


def busy_moments(chance: random.Random, count: int, grain: int) -> list[int]:
    """Near the moments when something changed, since most of the month is idle or steady."""
    changes = [at(time) for story in MONTH for time, _, _ in story.timesheet]
    moments = {chance.choice(changes) + chance.randrange(-HOUR, HOUR, grain) for _ in range(count)}
    return sorted(moment for moment in moments if FIRST < moment < LAST)


def test_any_window_equals_the_timesheets(month: Service) -> None:
    for since, until in itertools.pairwise(busy_moments(random.Random(1), 40, MINUTE)):
        assert exact(month, since, until, "job") == counted(since, until, "job"), (rfc3339(since), rfc3339(until))


@pytest.mark.parametrize("seed", [1, 2])
def test_adjacent_windows_add_up_exactly(month: Service, seed: int) -> None:
    chance = random.Random(seed)
    on_changes = [at(time) + chance.choice((-1, 0, 1)) for time, _, _ in chance.choice(MONTH[:5]).timesheet]
    cuts = sorted({FIRST, *busy_moments(chance, 40, 1), *on_changes, LAST})
    parts = [exact(month, since, until, "job") for since, until in itertools.pairwise(cuts)]
    whole = exact(month, FIRST, LAST, "job")
    assert sum(parts, Counter()) == whole == counted(FIRST, LAST, "job")
    assert max(whole.values()) > 2**64, "the month should be too large for a double or a 64-bit integer"


@pytest.mark.parametrize("by", ["namespace", "submitter", "gpuType", "queue,label:team"])
def test_each_row_leads_to_its_jobs(month: Service, by: str) -> None:
    rows = usage(month, by=by, unit="exact")["items"]
    assert len(rows) >= 3
    for row in rows:
        jobs = usage(month, by="job", where=json.dumps(row["key"]), unit="exact")
        assert jobs["total"] | {"key": row["key"]} == row
        matching = [story for story in MONTH if all(field(story, name) == row["key"][name] for name in row["key"])]
        assert {item["key"]["uid"] for item in jobs["items"]} == {
            story.job.uid for story in matching if story.timesheet
        }
        for key in (item["key"] for item in jobs["items"]):
            assert Client(month, key["namespace"]).job(key["job"], uid=key["uid"])["uid"] == key["uid"]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"namespace": "data"}, {"tokenize", "flaky"}),
        ({"namespace": "nowhere"}, set()),
        ({"labelSelector": f"team=language,{QUEUE}!=research"}, {"llama", "mixtral"}),
        ({"labelSelector": "team=vision", "namespace": "data"}, {"flaky"}),
        ({"where": json.dumps({"gpuType": H100, "queue": "research"})}, {"bert"}),
        ({"where": json.dumps({"gpuType": A100, "submitter": "bob"})}, set()),
    ],
)
def test_filters(month: Service, query: dict[str, str], names: set[str]) -> None:
    chosen = [story for story in MONTH if story.job.name in names]
    assert exact(month, MARCH, APRIL, "job", **query) == counted(MARCH, APRIL, "job", chosen)


def test_the_total_counts_the_rows_beyond_the_limit(month: Service) -> None:
    whole, cut = usage(month, by="job"), usage(month, by="job", limit=2)
    assert [row["key"]["job"] for row in cut["items"]] == ["llama", "diffuse"]
    assert (cut["omitted"], cut["total"]) == (9, whole["total"])


def test_an_idle_window_is_empty(month: Service) -> None:
    report = usage(month, at("03-11 00:00"), at("03-12 00:00"))
    assert (report["items"], report["total"]["jobs"], report["total"]["gpu"]["total"]) == ([], 0, 0)


def test_csv_has_the_same_figures_and_no_formula(month: Service) -> None:
    query = {"since": rfc3339(MARCH), "until": rfc3339(APRIL), "by": "submitter", "unit": "exact"}
    text = month.api.request("GET", "/api/v1/usage", params=query | {"format": "csv"}).text
    header, *lines = csv.reader(io.StringIO(text))
    columns = list(itertools.product(RESOURCES, ("total", *USES)))
    assert header == ["submitter", "jobs", *map(".".join, columns)]
    assert [line[0] for line in lines] == ["bob", "alice", "carol", '\'=carol, "ops"', ""]
    assert [line[1:] for line in lines] == [
        [str(row["jobs"]), *(row[resource][use] for resource, use in columns)]
        for row in month.api.get("/api/v1/usage", **query)["items"]
    ]


def test_the_command_prints_what_the_api_gives(month: Service) -> None:
    def printed(*arguments: str) -> str:
        return month.cli("usage", *IN_MARCH, *arguments).stdout

    assert json.loads(printed("-o", "json")) == usage(month)
    assert yaml.safe_load(printed("--by", "queue", "-o", "yaml"))["items"] == usage(month, by="queue")["items"]
    (line,) = csv.DictReader(io.StringIO(printed("-n", "data", "-l", "team=vision", "--by", "job", "-o", "csv")))
    assert (line["job"], float(line["gpu.lost"])) == ("flaky", 24)


@pytest.mark.parametrize(
    ("resource", "split"), [("gpu", [10, 2310, 30, 262, 34]), ("cpu", [120, 27720, 360, 3144, 408])]
)
def test_the_table(month: Service, resource: str, split: list[int]) -> None:
    header, *rows = map(str.split, month.cli("usage", *IN_MARCH, "--resource", resource).stdout.splitlines())
    uses = [f"{resource}:{use}".upper() for use in USES]
    assert header == ["NAMESPACE", "JOBS", "GPU-HOURS", "CPU-HOURS", "GIB-HOURS", *uses]
    assert [row[0] for row in rows] == ["language", "vision", "data", "TOTAL"]
    assert [float(cell) for cell in rows[0][1:]] == [3, 2646, 2646 / 8 * 96, 2646 / 8 * 1536, *split]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("since", "yesterday"),
        ("since", "2025-02-30T00:00:00Z"),
        ("until", "2025-02-01T00:00:00Z"),
        ("by", "colour"),
        ("by", "label:"),
        ("where", "{"),
        ("where", "[]"),
        ("where", '{"colour": "red"}'),
        ("where", '{"queue": 1}'),
        ("labelSelector", "team in (a"),
        ("unit", "days"),
        ("sort", "disk"),
        ("format", "xml"),
        ("limit", "0"),
        ("limit", "100001"),
    ],
)
def test_a_bad_query_is_refused(month: Service, name: str, value: str) -> None:
    assert month.api.get("/api/v1/usage", status=400, **{"since": rfc3339(MARCH), name: value})["message"]


@pytest.mark.parametrize(
    ("flag", "value", "hint"),
    [("--since", "soon", "a date"), ("--by", "colour", "gpuType"), ("--resource", "disk", "cpu")],
)
def test_a_bad_flag_is_refused_with_what_would_do(month: Service, flag: str, value: str, hint: str) -> None:
    refused = month.cli("usage", flag, value, status=2)
    assert not refused.stdout
    assert hint in refused.stderr


def test_the_month_follows_from_its_log(month: Service, tmp_path: Path) -> None:
    month.verify()
    with served(month.export(), tmp_path) as copy:
        assert exact(copy, FIRST, LAST, "job") == counted(FIRST, LAST, "job")


def test_a_job_that_is_resumed_on_other_gpus_keeps_its_past(tmp_path: Path) -> None:
    """Kueue sets a flavor's node selector at each admission, and takes it away at an eviction."""
    log = Log()
    moved = Job(log, "team", "moved", MARCH, gpus=1, gpu_type=A100)
    moved.run(MARCH, MARCH)
    moved.gpu_type = ""
    moved.suspend(MARCH + HOUR)
    moved.stop(MARCH + HOUR, MARCH + HOUR)
    moved.gpu_type = H100
    moved.suspend(MARCH + 2 * HOUR, suspended=False)
    moved.run(MARCH + 3 * HOUR, MARCH + 3 * HOUR)
    moved.succeed(MARCH + 5 * HOUR)
    with served(log.text(), tmp_path) as service:
        report = usage(service, by="gpuType")
    assert {row["key"]["gpuType"]: row["gpu"]["total"] for row in report["items"]} == {A100: 1, H100: 2}
    assert report["total"]["jobs"] == 1


def test_the_limit_keeps_the_largest_rows_of_the_chosen_resource(tmp_path: Path) -> None:
    log = Log()
    for name, held in {"gpu": {"gpus": 1}, "cpu": {"cpu_millis": 64_000}, "memory": {"memory_bytes": 64 * GIB}}.items():
        largest = Job(log, "team", name, MARCH, **held)
        largest.run(MARCH, MARCH)
        largest.succeed(MARCH + HOUR)
    with served(log.text(), tmp_path) as service:
        for resource in RESOURCES:
            printed = service.cli("usage", *IN_MARCH, "--by=job", "--limit=1", "--resource", resource, "-o", "json")
            report = json.loads(printed.stdout)
            assert [row["key"]["job"] for row in report["items"]] == [resource]
            assert usage(service, by="job", limit=1, sort=resource) == report


def test_studies_of_one_name_in_two_namespaces_are_two_rows(service: Service) -> None:
    for namespace in "ab":
        Studies(Client(service, namespace)).run(experiment())
    rows = service.api.get("/api/v1/usage", by="study")["items"]
    assert sorted((row["key"].get("namespace"), row["key"]["study"]) for row in rows) == [("a", "tune"), ("b", "tune")]


def test_real_jobs_cost_what_their_pods_held(api: Client) -> None:
    def cost(**query: Any) -> View:
        return api.get("/api/v1/usage", namespace=api.namespace, unit="exact", **query)

    resources = {"requests": {"cpu": "250m"}, "limits": {"nvidia.com/gpu": 2}}
    api.apply(job("train", FOREVER, numNodes=2, resourcesPerNode=resources))
    api.running("train")
    timeline = api.get(api.path("train", "/timeline"))["items"]
    placed = [milliseconds(item["time"]) for item in timeline if item["reason"] == "PodScheduled"]
    assert len(placed) == 2
    so_far = cost()
    assert int(so_far["total"]["gpu"]["total"]) == sum(2 * (milliseconds(so_far["until"]) - time) for time in placed)

    api.delete("train")
    ended = [milliseconds(pod["finishedAt"]) for pod in api.ended("train", "Failed")["pods"]]
    assert int(cost()["total"]["cpu"]["total"]) == 250 * (sum(ended) - sum(placed))
    assert cost(until=so_far["until"])["total"] == so_far["total"]
    assert json.loads(api.cli("usage", "--since", "30d", "-o", "json").stdout)["total"]["jobs"] == 1
