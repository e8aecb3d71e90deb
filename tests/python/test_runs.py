"""What is done with a job that has run: its files, notes, a stop and a rerun."""

from pathlib import PurePosixPath

import pytest
from e2e.support.manifests import FOREVER, job
from trainledger import ApiError, Conflict, JobFailed, NotFound, TrainledgerError
from trainledger.downloads import download, files_under

SAVE = r"""mkdir out; printf '\377\0' > 'out/a b&ü.pt'; touch out/last "$TRAINLEDGER_OUTPUT_DIR/outline" """


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def test_a_file_a_directory_or_everything_is_downloaded_even_after_a_delete(client, tmp_path):
    done = client.wait(client.apply(job("saves", SAVE))[0])
    client.delete(done)
    everything = ["out/a b&ü.pt", "out/last", "outline"]
    assert sorted(item["path"] for item in client.artifacts(done)) == everything
    assert client.download("saves", "out/a b&ü.pt", tmp_path / "file").read_bytes() == b"\xff\0"
    assert client.download(done, "out", tmp_path / "directory") == tmp_path / "directory/out"
    assert files_in(tmp_path / "directory") == everything[:2]
    assert files_in(client.download(done, to=tmp_path / "all")) == everything
    for path in ("absent", "../saves", "/etc/hostname"):
        with pytest.raises(NotFound, match=r"saves has no artifact .*; it has .*outline"):
            client.download(done, path, tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_a_download_never_leaves_its_folder(tmp_path):
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    for made in (folder, outside):
        made.mkdir()
    (folder / "door").symlink_to(outside)
    for name in ("../outside/a", str(outside / "a"), "door/a", "door/new/a", "a/../../outside/a", "", "."):
        with pytest.raises(TrainledgerError, match="would land outside"):
            download(["harmless", name], folder, lambda _: [b"data"])
    (folder / "link").symlink_to(outside / "a")
    download(["link"], folder, lambda _: [b"data"])
    assert (files_in(folder), list(outside.iterdir())) == (["link"], [])


def test_a_download_that_breaks_off_leaves_the_old_file(tmp_path):
    def broken(name):
        yield b"half"
        raise ConnectionError

    (tmp_path / "model").write_text("old")
    with pytest.raises(ConnectionError):
        download(["model"], tmp_path, broken)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


def test_a_file_that_has_only_an_address_is_pointed_to():
    with pytest.raises(NotFound, match="only addresses for the files of fit: pvc://models/fit"):
        files_under(PurePosixPath("model.pt"), [{"path": "output", "address": "pvc://models/fit"}], "fit")


def test_notes_and_tags_are_set_apart_and_cleared(client):
    client.wait(client.apply(job("noted", "true"))[0])
    client.annotate("noted", notes="größer\nis better", tags=("baseline",))
    client.annotate("noted", tags=["best", "v2"])
    assert (client.job("noted")["notes"], client.job("noted")["tags"]) == ("größer\nis better", ["best", "v2"])
    client.annotate("noted", notes="", tags=[])
    assert not client.job("noted").keys() & {"notes", "tags"}
    with pytest.raises(TypeError, match="a list"):
        client.annotate("noted", tags="best")
    with pytest.raises(ApiError, match="64"):
        client.annotate("noted", tags=["x" * 65])


def test_a_stopped_job_is_kept(client, api):
    client.apply(job("endless", FOREVER))
    api.running("endless")
    client.stop("endless")
    stopped = api.until("endless", lambda view: view["phase"] == "Suspended")
    assert (stopped["reason"], stopped["deleted"]) == ("Stopped", False)
    with pytest.raises(Conflict):
        client.stop(client.wait(client.apply(job("done", "true"))[0]))


def test_a_deleted_job_runs_again_with_changes(client, tmp_path):
    (tmp_path / "echo").write_text('echo "$@" $NOTE')
    first = client.wait(client.apply(job("echoes", ["sh", str(tmp_path / "echo"), "--lr", "0.01"]))[0])
    client.delete(first)
    second = client.wait(client.rerun(first, {"lr": 0.1}, name="again", env={"NOTE": 2}))
    assert (second["name"], second["parameters"], client.logs(second)) == ("again", {"lr": "0.1"}, "--lr 0.1 2\n")
    assert client.logs(client.wait(client.rerun("echoes"))) == "--lr 0.01\n"


def test_a_rerun_does_not_pretend_to_change_a_functions_arguments(client):
    first = client.wait(client.train(lambda rate: rate, {"rate": 0.5}))
    assert "parameters" not in first
    with pytest.raises(JobFailed, match="arguments of a function cannot be changed"):
        client.wait(client.rerun(first, {"rate": 0.1}))
