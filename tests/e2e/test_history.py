"""What is remembered of a job."""

from support.client import Client
from support.manifests import FOREVER, job
from support.service import Service


def test_history_outlasts_deletion_restart_and_a_new_job_of_the_same_name(service: Service) -> None:
    api = service.api
    uid = api.run(job("train", "echo step=1 loss=0.9; echo step=2 loss=0.4; echo first run"))["uid"]
    api.delete("train")
    api.settled("train")
    service.restart()

    def assert_remembered(**query: str) -> None:
        view = api.job("train", **query)
        assert (view["uid"], view["phase"], view["deleted"]) == (uid, "Succeeded", True)
        milestones = ["Created", "JobSetCreated", "PodStarted", "Succeeded", "Deleted"]
        assert [reason for reason in api.timeline("train", **query) if reason in milestones] == milestones
        assert [(p["step"], p["value"]) for p in api.curve("train", "loss", **query)] == [(1, "0.9"), (2, "0.4")]
        for side in ("desired", "observed"):
            job_set = api.desired("train", **query)[side][0]
            assert job_set["kind"] == "JobSet"
            assert "echo first run" in str(job_set["spec"]["replicatedJobs"])
        assert api.logs("train", tail=1, **query) == "first run\n"

    assert_remembered()

    second = api.run(job("train", "echo step=1 loss=7; echo second run"))
    assert second["uid"] != uid
    assert not second["deleted"]
    assert [point["value"] for point in api.curve("train", "loss")] == ["7"]
    assert "Deleted" not in api.timeline("train")
    assert api.logs("train") == "step=1 loss=7\nsecond run\n"
    assert [view["uid"] for view in api.jobs(name="train")] == [uid, second["uid"]]
    assert_remembered(uid=uid)


def test_a_name_is_free_as_soon_as_its_running_job_is_deleted(api: Client) -> None:
    api.apply(job("train", FOREVER))
    first = api.running("train")
    api.delete("train")
    second = api.run(job("train", "echo again"))

    assert second["uid"] != first["uid"]
    assert [pod["phase"] for pod in second["pods"]] == ["Succeeded"]
    earlier = api.job("train", uid=first["uid"])
    assert (earlier["phase"], earlier["reason"], earlier["deleted"]) == ("Failed", "Deleted", True)
    api.request("DELETE", api.path("train"), params={"uid": first["uid"]}, status=404)
    assert not api.job("train")["deleted"]


def test_at_shows_the_job_that_had_the_name_then(api: Client) -> None:
    applied = api.apply(job("train", f"echo loss=1; {FOREVER}"))
    then = api.until("train", lambda view: view["progress"]["samples"] and view["phase"] == "Running")
    api.delete("train")
    api.run(job("train", "echo loss=2"))

    assert api.job("train", at=then["position"]) == then
    assert "Deleted" not in api.timeline("train", at=then["position"])
    assert [point["value"] for point in api.curve("train", "loss", at=then["position"])] == ["1"]
    assert api.job("train", at=applied["position"])["uid"] == then["uid"]
    assert api.job("train", at="2999-01-01T00:00:00Z")["phase"] == "Succeeded"
    assert "at that moment" in api.job("train", at="2001-01-01T00:00:00Z", status=404)["message"]
    assert "at:" in api.job("train", at="yesterday", status=400)["message"]
