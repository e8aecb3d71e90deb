"""Kubeflow's progress protocol, and samples in a pod's output."""

import json
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest
from support.client import Client
from support.manifests import FOREVER, job, until_exists
from support.processes import eventually, lines_of
from support.service import Service


def report(**fields: Any) -> dict[str, Any]:
    return {"trainerStatus": {"lastUpdatedTime": "2026-01-02T03:04:05Z"} | fields}


def metrics(**values: object) -> list[dict[str, object]]:
    return [{"name": name, "value": value} for name, value in values.items()]


def start_job(api: Client, tmp_path: Path) -> str:
    """Runs a job named train, and gives its pod's token."""
    given = tmp_path / "given"
    api.apply(
        job("train", f"echo $KUBEFLOW_TRAINER_SERVER_URL `cat $KUBEFLOW_TRAINER_SERVER_TOKEN` >{given}; {FOREVER}")
    )
    url, token = eventually(lambda: lines_of(given))[0].split()
    assert url == api.service.url + api.report_path("train")
    return token


@pytest.fixture
def pod_token(api: Client, tmp_path: Path) -> str:
    return start_job(api, tmp_path)


def test_a_report_is_echoed_and_can_be_read_at_once(api: Client, pod_token: str) -> None:
    body = report(progressPercentage=40, estimatedRemainingSeconds=90, metrics=metrics(loss="0.31", step="7"))
    response = api.request("POST", api.report_path("train"), token=pod_token, json=body)
    assert response.json() == body
    assert api.job("train", at=response.headers["Trainledger-Position"])["progress"]["samples"] == 1
    progress = api.job("train")["progress"]
    assert (progress["percentage"], progress["estimatedRemainingSeconds"], progress["step"]) == (40, 90, 7)
    assert api.curve("train", "loss", "report") == [
        {"attempt": 1, "step": 7, "time": "2026-01-02T03:04:05Z", "value": "0.31"}
    ]
    assert api.request("POST", api.report_path("train"), token=pod_token, json={}).json() == {}
    assert api.job("train")["progress"] == progress


def test_each_of_many_quick_reports_is_seen_by_the_next_read(service: Service, tmp_path: Path) -> None:
    api = service.api
    pod_token = start_job(api, tmp_path)
    readers: list[Callable[[], Any]] = [
        lambda: api.job("train")["progress"]["percentage"],
        lambda: api.jobs()[0]["progress"]["percentage"],
    ]
    for percentage in range(1, 41):
        api.request("POST", api.report_path("train"), token=pod_token, json=report(progressPercentage=percentage))
        assert readers[percentage % 2]() == percentage
    for percentage in (50, 60, 70):
        api.request("POST", api.report_path("train"), token=pod_token, json=report(progressPercentage=percentage))
    service.kill()
    service.verify()
    service.start()
    assert api.job("train")["progress"]["percentage"] == 70


def test_a_store_that_cannot_be_written_holds_up_no_reader(service: Service, tmp_path: Path) -> None:
    api = service.api
    pod_token = start_job(api, tmp_path)

    def post(percentage: int, **options: Any) -> None:
        body = report(progressPercentage=percentage)
        api.request("POST", api.report_path("train"), token=pod_token, json=body, **options)

    with closing(sqlite3.connect(service.store)) as other, ThreadPoolExecutor() as pool:
        for percentage in (10, 20, 30):
            post(percentage)
        other.execute("BEGIN IMMEDIATE")
        blocked = pool.submit(post, 40, status=503)
        # SQLite waits 5 s for the lock, and reads are answered meanwhile.
        for _ in range(3):
            assert api.job("train")["progress"]["percentage"] in (10, 20, 30)
            api.request("GET", "/metrics")
        assert not blocked.done()
        blocked.result()
    eventually(lambda: api.job("train")["progress"]["percentage"] == 30)


def test_what_kubeflows_reporter_really_sends(api: Client, pod_token: str) -> None:
    values = ["nan", "inf", "-inf", "0.5", "0.5"]
    for value in values:
        time = "2026-01-02T07:48:40.782050+02:00"
        body = report(progressPercentage=33.6, lastUpdatedTime=time, metrics=metrics(loss=value))
        api.request("POST", api.report_path("train"), token=pod_token, json=body)
    assert [point["value"] for point in api.curve("train", "loss", "report")] == values
    progress = api.job("train")["progress"]
    assert (progress["percentage"], progress["updatedAt"]) == (34, "2026-01-02T05:48:40.782Z")


def test_a_pods_token_reports_for_its_own_job_and_does_nothing_else(api: Client, pod_token: str) -> None:
    api.apply(job("other", FOREVER))
    own = api.report_path("train")
    altered = pod_token[:-1] + ("1" if pod_token.endswith("0") else "0")
    for token in ("", "wrong", altered):
        api.request("POST", own, token=token, json=report(), status=401)
    for path in (api.report_path("other"), Client(api.service, "elsewhere").report_path("train")):
        api.request("POST", path, token=pod_token, json=report(), status=403)
    for method, path in (("POST", "/api/v1/apply"), ("DELETE", api.path("train")), ("GET", "/api/v1/jobs")):
        api.request(method, path, token=pod_token, status=403)
    assert [view["progress"]["samples"] for view in api.jobs()] == [0, 0]

    api.delete("train")
    api.request("POST", own, token=pod_token, json=report(), status=404)
    api.apply(job("train", FOREVER))
    api.request("POST", own, token=pod_token, json=report(), status=403)
    api.request("POST", api.report_path("nobody"), json=report(), status=404)


def test_a_bad_report_is_refused_by_field(api: Client, pod_token: str) -> None:
    path = api.report_path("train")
    most = metrics(**{f"m{number}": "1" * 64 for number in range(256)})
    mistakes: list[tuple[dict[str, Any], str]] = [
        ({"progressPercentage": 101}, "progressPercentage"),
        ({"progressPercentage": "40"}, "progressPercentage"),
        ({"estimatedRemainingSeconds": -1}, "estimatedRemainingSeconds"),
        ({"lastUpdatedTime": None}, "lastUpdatedTime"),
        ({"lastUpdatedTime": "noon"}, "lastUpdatedTime"),
        ({"metrics": metrics(loss=0.3)}, "metrics[0].value"),
        ({"metrics": metrics(loss="1" * 65)}, "metrics[0].value"),
        ({"metrics": metrics(**{"": "1"})}, "metrics[0].name"),
        ({"metrics": most + metrics(extra="1")}, "metrics"),
    ]
    for fields, name in mistakes:
        refusal = api.request("POST", path, token=pod_token, json=report(**fields), status=422).json()
        assert [cause["field"] for cause in refusal["details"]["causes"]] == [f"trainerStatus.{name}"]
    for body in (b"{", b"[]", b"[" * 60_000, b'{"a": "\xff"}'):
        api.request("POST", path, token=pod_token, data=body, status=422)
    api.request("POST", path, token=pod_token, data=json.dumps(report()).ljust(64 * 1024 + 1), status=413)
    assert api.job("train")["progress"]["samples"] == 0

    batch = [report(metrics=metrics(loss=str(number))) for number in range(1000)]
    for refused in ([*batch[1:], report(progressPercentage=101)], [*batch, report()], "one"):
        api.request("POST", path, token=pod_token, json={"reports": refused}, status=422)
    assert api.job("train")["progress"]["samples"] == 0
    assert api.request("POST", path, token=pod_token, json={"reports": batch}).json() == {"accepted": 1000}
    assert [point["value"] for point in api.curve("train", "loss", "report")] == [str(n) for n in range(1000)]

    api.request("POST", path, token=pod_token, data=json.dumps(report(metrics=most)).ljust(64 * 1024))
    assert len(api.job("train")["progress"]["metrics"]) == 256


def test_lines_of_output_become_curves(api: Client, tmp_path: Path) -> None:
    (tmp_path / "output").write_bytes(
        b"step=1 loss=-2.5e-05 accuracy=0.5\n"
        b"nothing to see, mode=fast\n"
        b"INFO [trainer] step=2, loss=3E-1\r\n"
        b'{"step": 3, "loss": 0.25, "note": "text"}\n'
        b'{"step": 4, "loss": NaN}\n'
        b"step=5 loss=inf\rstep=6 loss=5.e-3\n"
        b"\x1b[32mstep=7 loss=4.1e+30\x1b[0m \xff\n"
        b"step=8 loss=nan"
    )
    view = api.run(job("train", ["cat", str(tmp_path / "output")]))
    values = ["-2.5e-05", "3E-1", "0.25", "NaN", "inf", "5.e-3", "4.1e+30", "nan"]
    assert [(point["step"], point["value"]) for point in api.curve("train", "loss")] == list(enumerate(values, 1))
    assert view["progress"]["metrics"] == {"loss": "nan", "accuracy": "0.5"}


def test_half_a_line_is_not_a_sample(api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"printf 'loss=1\\nloss=0.1'; {until_exists(tmp_path / 'gate')}; echo 25"))
    api.until("train", lambda view: view["progress"]["samples"])
    (tmp_path / "gate").touch()
    api.ended("train")
    assert [point["value"] for point in api.curve("train", "loss")] == ["1", "0.125"]


def test_each_rank_has_its_own_curve(api: Client) -> None:
    api.run(job("train", "echo loss=$JOB_COMPLETION_INDEX >&2", numNodes=2))
    for rank in (0, 1):
        assert [point["value"] for point in api.curve("train", "loss", f"node-0-{rank}")] == [str(rank)]


def test_a_hundred_thousand_samples_are_all_kept(service: Service) -> None:
    api, count = service.api, 100_000
    view = api.run(job("train", f"seq {count} | sed 's/.*/step=& loss=0.&/'"))
    assert view["progress"]["samples"] == count
    # Checking this many points against the schema would take longer than the rest of the file.
    (series,) = api.request("GET", api.path("train", "/metrics"), checked=False).json()["series"]
    assert [(point["step"], point["value"]) for point in series["points"]] == [
        (step, f"0.{step}") for step in range(1, count + 1)
    ]
    assert len(json.dumps(view)) < 5000
    service.verify()


def test_silence_after_progress_is_a_stall(serve: Callable[..., Service]) -> None:
    api = serve("--stall-after", "1s").api
    api.apply(job("train", f"echo loss=1; {FOREVER}"))
    view = api.until("train", lambda view: view["stuck"])
    assert (view["phase"], view["reason"]) == ("Running", "Stalled")
    position = api.request("POST", api.report_path("train"), json=report()).headers["Trainledger-Position"]
    assert not api.job("train", at=position)["stuck"]


def test_progress_falls_neither_with_a_slower_rank_nor_with_an_evaluation(api: Client, tmp_path: Path) -> None:
    slow, evaluate = tmp_path / "slow", tmp_path / "evaluate"
    first = f"echo step=37/100 loss=1; {until_exists(evaluate)}; echo step=1/5 eval_loss=3"
    second = f"{until_exists(slow)}; echo step=20/100 loss=2"
    api.apply(job("train", f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {first}; else {second}; fi; {FOREVER}", numNodes=2))
    api.until("train", lambda view: view["progress"]["samples"])
    for samples, gate in enumerate((slow, evaluate), 2):
        gate.touch()
        progress = api.until("train", lambda view, count=samples: view["progress"]["samples"] == count)["progress"]
        assert (progress["percentage"], progress["step"]) == (37, 37)


def test_no_time_runs_while_a_job_is_suspended(api: Client, pod_token: str) -> None:
    body = report(progressPercentage=40, estimatedRemainingSeconds=90)
    api.request("POST", api.report_path("train"), token=pod_token, json=body)
    api.running("train")
    api.suspend("train")
    view = api.until("train", lambda view: view["phase"] == "Suspended" and view["attempts"][0]["finishedAt"])
    assert (view["progress"]["percentage"], view["progress"]["estimatedRemainingSeconds"]) == (40, None)

    api.resume("train")
    view = api.running("train")
    start, end = (datetime.fromisoformat(view["attempts"][0][key]) for key in ("startedAt", "finishedAt"))
    assert view["runSeconds"] == pytest.approx((end - start).total_seconds(), abs=1e-3)


def test_the_loss_stays_among_any_number_of_names(api: Client) -> None:
    script = "seq 300 | sed 's/.*/before&=1/'; echo loss=0.5; seq 300 | sed 's/.*/later&=1/'"
    shown = api.run(job("train", script))["progress"]["metrics"]
    assert (shown.get("loss"), shown.get("later300"), len(shown)) == ("0.5", "1", 256)


def test_a_loss_that_ends_in_nan_is_flagged(api: Client) -> None:
    view = api.run(job("train", "echo loss=0.6; echo loss=nan"))
    assert "Diverged" in api.timeline("train")
    assert view["progress"]["diverged"] == "loss"
    assert [warning for warning in view["warnings"] if "NaN" in warning]
    assert api.run(job("recovers", "echo loss=nan; echo loss=0.6"))["progress"]["diverged"] is None


def test_a_report_counts_once_however_and_whenever_it_arrives(api: Client, tmp_path: Path) -> None:
    lines = [json.dumps({"step": step, "loss": step, "reportId": f"a1/{step}"}) for step in (1, 2, 1)]
    (tmp_path / "output").write_text("\n".join([*lines, ""]))
    api.apply(job("train", f"{until_exists(tmp_path / 'gate')}; cat {tmp_path}/output"))
    api.running("train")
    for name, step in (("a1/2", "2"), ("a1/2", "2"), ("b2/2", "3")):
        body = report(metrics=metrics(loss=step, step=step)) | {"reportId": name}
        api.request("POST", api.report_path("train"), json=body)
    (tmp_path / "gate").touch()
    api.ended("train")
    assert sorted(point["step"] for point in api.curve("train", "loss", "report")) == [1, 2, 3]
    assert api.curve("train", "loss") == []
