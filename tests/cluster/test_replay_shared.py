"""Streams recorded from the real controllers replay to what happened, however their events arrive."""

import gzip

import pytest

from . import streams
from .paths import SHARED


def recording(name):
    return streams.parse(gzip.decompress((SHARED / f"recordings/{name}.jsonl.gz").read_bytes()).decode())


def success(jobs):
    (job,) = jobs
    progress = job["progress"]
    assert (job["phase"], job["restarts"], len(job["attempts"])) == ("Succeeded", 0, 1)
    assert (progress["percentage"], progress["samples"], progress["metrics"]) == (100, 4, {"loss": "0.61"})
    assert [pod["phase"] for pod in job["pods"]] == ["Succeeded"] * 2


def pending(reason, words):
    def check(jobs):
        (job,) = jobs
        assert (job["phase"], job["reason"], job["stuck"]) == ("Pending", reason, True)
        assert words in job["message"]

    return check


def out_of_memory(jobs):
    (job,) = jobs
    assert (job["phase"], job["reason"]) == ("Failed", "OOMKilled")
    for words in ("train-node-0-2-lbf4g", "137", "gpu-2"):
        assert words in job["message"]
    assert job["message"].count("train-node-0-") == 1
    assert (job["failure"]["rank"], job["failure"]["exitCode"], job["failure"]["node"]) == (2, 137, "gpu-2")


def restart(jobs):
    (job,) = jobs
    assert (job["phase"], job["restarts"]) == ("Succeeded", 1)
    assert [attempt["outcome"] for attempt in job["attempts"]] == ["Failed", "Succeeded"]
    failure = job["attempts"][0]["failure"]
    assert (failure["rank"], failure["exitCode"]) == (1, 1)


def suspend_resume(jobs):
    (job,) = jobs
    assert (job["phase"], job["reason"], job["restarts"]) == ("Running", "Running", 0)
    attempts = [(attempt["outcome"], attempt["failure"]) for attempt in job["attempts"]]
    assert attempts == [("Suspended", None), ("Active", None)]
    assert [pod["phase"] for pod in job["pods"]] == ["Stopped"] * 2 + ["Running"] * 2


def name_reused(jobs):
    assert [(job["phase"], job["deleted"]) for job in jobs] == [("Failed", True), ("Succeeded", False)]
    first, second = jobs
    assert first["failure"]["exitCode"] == 3
    assert first["uid"] != second["uid"]
    assert (len(first["pods"]), len(second["pods"])) == (1, 1)


OUTCOMES = {
    "success": success,
    "image-pull": pending("ImagePullBackOff", "example.com/typo:1"),
    "unschedulable": pending("Unschedulable", "Insufficient nvidia.com/gpu"),
    "quota": pending("QuotaExceeded", "quota: gpus"),
    "out-of-memory": out_of_memory,
    "restart": restart,
    "suspend-resume": suspend_resume,
    "name-reused": name_reused,
}


def test_every_recording_has_an_outcome():
    assert {file.name.removesuffix(".jsonl.gz") for file in SHARED.glob("recordings/*.jsonl.gz")} == set(OUTCOMES)


@pytest.mark.parametrize("arrival", streams.ARRIVALS)
@pytest.mark.parametrize("name", OUTCOMES)
def test_outcome(tmp_path, name, arrival):
    streams.check_arrivals(tmp_path, recording(name), arrival, OUTCOMES[name])


@pytest.mark.parametrize("name", OUTCOMES)
def test_repeats_change_not_one_byte(tmp_path, name):
    stream = recording(name)
    once = streams.replay(tmp_path, stream)
    for arrival in ("each-doubled", "whole-twice"):
        (repeated,) = streams.ARRIVALS[arrival](stream).values()
        assert streams.replay(tmp_path, repeated) == once


def test_the_loss_falls_report_by_report(tmp_path):
    stream = recording("success")
    (end,) = streams.replay(tmp_path, stream)
    seen = {}
    for position in range(1, end["position"] + 1):
        for job in streams.replay(tmp_path, stream, "--until", position):
            seen[job["progress"]["samples"]] = job["progress"]["metrics"].get("loss")
    assert seen == {0: None, 1: "2.1", 2: "1.2", 3: "0.8", 4: "0.61"}
