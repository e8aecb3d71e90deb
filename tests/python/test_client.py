"""The client against a real service."""

import datetime
import math
import pickle
import socket
import sys
import threading
import typing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trainledger
import yaml
from e2e.support.manifests import FOREVER, job, until_exists
from e2e.support.processes import ROOT, eventually
from trainledger import Client, views


def study(name, script="x=$KUBEFLOW_TRAINER_OPT_X; echo loss=$((x * x)) size=$x"):
    return {
        "apiVersion": "trainer.kubeflow.org/v1alpha1",
        "kind": "OptimizationJob",
        "metadata": {"name": name},
        "spec": {
            "objectives": [{"metric": "loss", "direction": "Minimize"}],
            "searchAlgorithm": {"grid": {}},
            "numTrials": 3,
            "parallelTrials": 3,
            "parameters": [
                {"name": "x", "searchSpace": {"uniform": {"min": "2", "max": "4", "type": "Int"}}},
                {"name": "tag", "searchSpace": {"categorical": {"choices": ["007"]}}},
            ],
            "trainJobTemplate": {"spec": job("unused", script)["spec"]},
        },
    }


def test_apply_takes_dictionaries_text_files_and_directories(client, tmp_path):
    for name in ("c", "d"):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(job(name, "true")))
    (tmp_path / "notes.txt").write_text("no manifest")
    applied = client.apply([job("a", "echo 𝄞"), yaml.safe_dump(job("b", "true")), tmp_path])
    assert [(item["name"], item["action"]) for item in applied] == [(name, "created") for name in "abcd"]
    assert client.apply(str(tmp_path / "c.yaml"))[0]["action"] == "unchanged"
    assert client.logs(client.wait("a")) == "𝄞\n"
    assert client.apply(job("e", "true"), dry_run=True)[0]["action"] == "created"
    assert [found["name"] for found in client.jobs(name="e")] == []
    with pytest.raises(FileNotFoundError, match="missing"):
        client.apply(tmp_path / "missing.yaml")
    with pytest.raises(TypeError, match="not int"):
        client.apply([3])


def test_what_the_backend_ignores_is_logged_once(client, caplog):
    for _ in range(2):
        client.apply(job("big", "true", resourcesPerNode={"limits": {"memory": "1Gi"}}))
    assert len([message for message in caplog.messages if "memory" in message]) == 1


def test_refusals_are_typed_and_keep_the_message(client, service, api, tmp_path):
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(job("bad", "true", numNode=2)))
    with pytest.raises(trainledger.Invalid, match=r'bad\.yaml:\d+: .*did you mean "numNodes"') as invalid:
        client.apply(tmp_path / "bad.yaml")
    assert (invalid.value.code, invalid.value.causes[0]["field"]) == (422, "spec.trainer.numNode")
    assert pickle.loads(pickle.dumps(invalid.value)).causes == invalid.value.causes

    with pytest.raises(trainledger.NotFound) as missing:
        client.job("nobody")
    assert str(missing.value) == api.job("nobody", status=404)["message"]
    with pytest.raises(trainledger.NotFound, match="no job or study"):
        client.wait("nobody")
    with pytest.raises(trainledger.BadRequest, match="phase"):
        client.jobs(phase="Sleeping")
    with pytest.raises(trainledger.Unauthorized):
        Client(service.url, token="wrong").apply(job("a", "true"))
    with pytest.raises(trainledger.Conflict):
        client.suspend(client.wait(client.apply(job("done", "true"))[0]))


def test_a_name_stays_one_part_of_the_path(client):
    client.apply(job("real", "true"))
    for name in ("real/logs", "real?at=1", "../jobs/real"):
        with pytest.raises(trainledger.NotFound):
            client.job(name)
    with pytest.raises(ValueError, match="not a name"):
        client.job("..")


def test_bad_connections_say_why(service):
    with pytest.raises(ValueError, match="must be a URL"):
        Client("127.0.0.1:1")
    with pytest.raises(ValueError, match="header"):
        Client(service.url, token="a\r\nX-Other: b")
    with pytest.raises(ValueError, match="not both"):
        Client(service.url, store="ledger.db")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(trainledger.Unreachable, match=r"no answer from http://127.*refused"):
            Client(f"http://127.0.0.1:{closed.getsockname()[1]}").jobs()


def test_server_and_token_come_from_the_environment_or_the_token_file(service, api, monkeypatch):
    monkeypatch.setenv("TRAINLEDGER_SERVER", service.url)
    with pytest.raises(trainledger.Unauthorized):
        Client(namespace=api.namespace).apply(job("a", "true"))
    with monkeypatch.context() as patch:
        patch.setenv("TRAINLEDGER_TOKEN", service.token)
        Client(namespace=api.namespace).apply(job("a", "true"))
    with pytest.raises(trainledger.Unauthorized):
        Client(namespace=api.namespace).jobs()
    monkeypatch.setenv("XDG_STATE_HOME", str(service.token_file.parents[1]))
    Client(namespace=api.namespace).apply(job("b", "true"))
    assert [found["name"] for found in api.jobs()] == ["a", "b"]
    assert {found["name"] for found in Client(namespace=api.namespace).jobs()} == {"a", "b"}


def test_a_kubeconfigs_token_is_never_sent_in_the_clear_off_loopback(tmp_path, monkeypatch):
    tokens = []

    class AsksForOne(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Bearer realm="kubernetes"')
            self.end_headers()

    (tmp_path / "program").write_text("""#!/bin/sh\necho '{"token": "private", "namespace": ""}'""")
    (tmp_path / "program").chmod(0o700)
    monkeypatch.setenv("TRAINLEDGER_BIN", str(tmp_path / "program"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with pytest.raises(ValueError, match="gives only the token"):
        Client(context="team")
    with HTTPServer(("127.0.0.1", 0), AsksForOne) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            with pytest.raises(trainledger.Unauthorized):
                Client(url).jobs()
            assert tokens == [None, "Bearer private"]
            monkeypatch.setattr("trainledger.transport.is_loopback", lambda url: False)
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            with pytest.raises(trainledger.Unauthorized):
                Client(url).jobs()
            with pytest.raises(ValueError, match="only over HTTPS or to loopback"):
                Client(url, kubeconfig=tmp_path / "kubeconfig")
            assert tokens[2:] == [None]
        finally:
            server.shutdown()


def test_a_token_file_is_read_at_each_request(service, api, tmp_path):
    (tmp_path / "token").write_text("expired")
    client = Client(service.url, namespace=api.namespace, token_file=tmp_path / "token")
    with pytest.raises(trainledger.Unauthorized):
        client.apply(job("a", "true"))
    (tmp_path / "token").write_text(service.token + "\n")
    assert client.apply(job("a", "true"))[0]["action"] == "created"


def test_lists_are_filtered_and_follow_pages(client, monkeypatch):
    for number in range(5):
        client.apply(job(f"job-{number}", "true", labels={"odd": str(number % 2)}, spec={"suspend": True}))
    client.delete("job-4")
    get = client.transport.get
    monkeypatch.setattr(client.transport, "get", lambda path, query: get(path, query | {"limit": 2}))

    def numbers(**filters):
        return [int(found["name"][-1]) for found in client.jobs(**filters)]

    assert numbers() == [3, 2, 1, 0]
    assert numbers(deleted=None) == [4, 3, 2, 1, 0]
    assert numbers(deleted=True) == [4]
    assert numbers(selector="odd=1") == [3, 1]
    assert numbers(limit=3) == [3, 2, 1]
    assert numbers(since=datetime.datetime.now() + datetime.timedelta(hours=1)) == []


def test_a_failed_job_raises_with_its_reason_and_output(client):
    client.apply(job("broken", "echo the disk is full; exit 3"))
    with pytest.raises(trainledger.JobFailed, match=r"(?s)broken failed \(Error\).*3.*the disk is full") as failed:
        client.wait("broken")
    assert failed.value.job["failure"]["exitCode"] == 3
    assert client.wait("broken", check=False)["phase"] == "Failed"


def test_a_failed_job_raises_with_its_cause_and_a_hint(client):
    client.apply(job("broken", [sys.executable, "-c", "import no_such_module"]))
    with pytest.raises(trainledger.JobFailed) as failed:
        client.wait("broken")
    lines = str(failed.value).splitlines()
    assert "No module named 'no_such_module'" in lines[0]
    assert lines[-1] == f"What to try: {failed.value.job['failure']['hint']}"


def test_a_timeout_leaves_the_job_running(client, api):
    client.apply(job("slow", FOREVER))
    api.running("slow")
    with pytest.raises(TimeoutError, match=r"slow is still Running after 0\.2 s"):
        client.wait("slow", timeout=0.2)
    assert api.job("slow")["phase"] == "Running"


def test_the_bar_shows_progress_and_only_when_asked(client, api, capsys):
    client.apply(job("half", f"echo step=2 total_steps=5 loss=2.50000001234e-09; {FOREVER}"))
    api.until("half", lambda view: view["progress"]["percentage"])
    for progress in (None, True):
        with pytest.raises(trainledger.WaitTimeout):
            client.wait("half", timeout=0, progress=progress)
        shown = capsys.readouterr().err
        assert ("half:  40%" in shown and "loss=2.5e-09" in shown) if progress else shown == ""


def test_settings_do_not_crowd_the_loss_out_of_the_bar(client, api, capsys):
    applied = client.apply(job("set", "echo batch_size=8 dim=4 dropout=0.1 heads=2; echo step=1 train_loss=0.5"))[0]
    assert len(api.settled("set")["progress"]["metrics"]) == 5
    client.wait(applied, progress=True)
    assert "train_loss=0.5" in capsys.readouterr().err


def test_a_wait_outlasts_a_restart_of_the_service(own_service, tmp_path):
    client = Client(own_service.url, token=own_service.token)
    client.apply(job("long", until_exists(tmp_path / "go")))
    own_service.api.running("long")
    get, outcomes = client.get, []

    def watched(target):
        try:
            view = get(target)
        except trainledger.Unreachable:
            outcomes.append("away")
            raise
        outcomes.append(view["phase"])
        return view

    client.get = watched
    waiting = threading.Thread(target=lambda: outcomes.append(client.wait("long")["name"]), daemon=True)
    waiting.start()
    eventually(lambda: "Running" in outcomes)
    own_service.kill()
    eventually(lambda: "away" in outcomes)
    (tmp_path / "go").touch()
    own_service.start()
    eventually(lambda: outcomes[-2:] == ["Succeeded", "long"])


def test_logs_are_followed_while_the_job_runs(client, tmp_path):
    script = f"echo first $JOB_COMPLETION_INDEX; {until_exists(tmp_path / 'go')}; echo zwölf; printf last"
    client.apply(job("talks", script, numNodes=2))
    lines = client.follow_logs("talks", rank=1)
    assert next(lines) == "first 1"
    (tmp_path / "go").touch()
    assert list(lines) == ["zwölf", "last"]
    client.wait("talks")
    assert client.logs("talks", rank=0, tail=1).strip() == "last"
    assert client.logs("talks").count("zwölf") == 2


def test_logs_are_searched(client):
    script = "echo calm; echo 'größe a+b&c' $JOB_COMPLETION_INDEX"
    done = client.wait(client.apply(job("talks", script, numNodes=2))[0])
    found = [f"[attempt 1] [{pod['name']}] größe a+b&c {pod['rank']}\n" for pod in done["pods"]]
    assert client.logs(done, grep=r"(?i)GRÖ.e a\+b&c") == "".join(found)
    assert client.logs(done, grep="&", rank=1) == found[1]
    assert client.logs(done, grep="absent") == ""
    with pytest.raises(trainledger.BadRequest, match=r"missing \)"):
        client.logs(done, grep="(open")


def test_suspend_resume_and_delete_are_in_the_history(client, api):
    client.apply(job("paused", FOREVER))
    running = api.running("paused")
    client.suspend("paused")
    api.until("paused", lambda view: view["phase"] == "Suspended" and view["pods"][0]["finishedAt"])
    client.resume("paused")
    api.running("paused")
    client.delete("paused")
    api.settled("paused")
    reasons = [entry["reason"] for entry in client.history("paused")]
    assert reasons == api.timeline("paused")
    assert [reason for reason in reasons if reason in ("Suspended", "Resumed", "Deleted")][:3] == [
        "Suspended",
        "Resumed",
        "Deleted",
    ]
    assert client.job("paused", at=running["position"])["phase"] == "Running"


def test_what_the_client_gave_keeps_meaning_that_job(client, api):
    first = client.wait(client.apply(job("twice", "echo one"))[0])
    client.delete(first)
    api.settled("twice")
    client.wait(client.apply(job("twice", "echo two"))[0])
    assert (client.logs(first), client.logs("twice")) == ("one\n", "two\n")
    with pytest.raises(trainledger.ApiError):
        client.delete(first)
    assert not client.job("twice")["deleted"]
    with pytest.raises(TypeError, match="one job or study"):
        client.wait(client.apply(job("other", "true")))


def test_other_objects_are_deleted_as_they_were_applied(client):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"a": "b"}}
    (applied,) = client.apply(secret)
    client.delete(applied)
    assert client.apply(secret)[0]["action"] == "created"


def test_curves_have_numbers_and_sources(client):
    script = "for step in 1 2; do echo step=$step loss=$JOB_COMPLETION_INDEX.$step; done; echo '{\"norm\": NaN}'"
    client.wait(client.apply(job("curved", script, numNodes=2))[0])
    assert [(point.source, point.step, point.value) for point in client.curves("curved")["loss"]] == [
        ("node-0-0", 1, 0.1),
        ("node-0-0", 2, 0.2),
        ("node-0-1", 1, 1.1),
        ("node-0-1", 2, 1.2),
    ]
    ((name, (point,)),) = client.curves("curved", "norm", source="node-0-1").items()
    assert name == "norm" and math.isnan(point.value)


def test_a_study_gives_trials_and_a_frame(client, capsys):
    client.apply(study("squares"))
    ended = client.wait("squares", progress=True)
    assert "3/3 trials, best loss=4" in capsys.readouterr().err
    assert ended["best"]["parameters"]["x"] == "2"
    assert [trial["objective"] for trial in client.trials("squares", sort="objective")] == [4, 9, 16]
    assert client.curves(ended["best"]["name"])["loss"][0].value == 4
    assert [found["name"] for found in client.studies()] == ["squares"]
    assert (len(client.studies(search="QUAR")), client.studies(search="cubes")) == (1, [])
    part = ended["best"]["name"][-7:]
    for found in (client.jobs(search=part), client.trials("squares", search=part)):
        assert [one["name"] for one in found] == [ended["best"]["name"]]
    assert client.history("squares")[0]["reason"] == "Created"

    frame = client.trials_frame("squares").sort_values("objective")
    assert frame["parameters.x"].tolist() == [2, 3, 4] and frame["parameters.x"].dtype == "int64"
    assert frame["parameters.tag"].tolist() == ["007"] * 3
    assert frame["metrics.loss"].tolist() == [4.0, 9.0, 16.0]
    assert (frame["finishedAt"] >= frame["createdAt"]).all()
    client.delete("squares")
    assert client.study("squares")["deleted"]


def test_a_failed_study_raises(client):
    client.apply(study("doomed", "exit 1"))
    with pytest.raises(trainledger.StudyFailed, match=r"doomed failed \(TrialFailed\)"):
        client.wait("doomed")
    assert client.trials_frame("doomed")["objective"].isna().all()


@pytest.mark.parametrize("name", ["Job", "Study", "Trial", "Progress", "Artifact"])
def test_the_types_have_the_fields_of_the_openapi_document(name):
    schemas = yaml.safe_load((ROOT / "api/openapi.yaml").read_text())["components"]["schemas"]
    schemas["Artifact"] = schemas["Artifacts"]["properties"]["items"]["items"]
    view = getattr(views, name)
    assert view.__required_keys__ == set(schemas[name]["required"])
    assert set(typing.get_type_hints(view)) == set(schemas[name]["properties"])
