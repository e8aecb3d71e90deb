"""report() in real jobs, with a service that answers, is away, or refuses."""

import http.client
import json
import math
import os
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from e2e.support.processes import eventually, tools
from trainledger import Client, flush, report

from . import scripts


def test_every_report_of_a_burst_is_kept_in_full_once_it_is_flushed(client):
    def burst():
        for step in range(1, 51):
            report({"train/loss": 1 / (step + 2)}, step=step, total_steps=100)
        report(norm=math.nan, scale=-math.inf)
        flush()
        os.kill(os.getpid(), 9)

    job = client.wait(client.train(burst), check=False)
    curves = client.curves(job, source="report")
    assert [(point.step, point.value) for point in curves["train/loss"]] == [(n, 1 / (n + 2)) for n in range(1, 51)]
    assert math.isnan(curves["norm"][0].value) and curves["scale"][0].value == -math.inf
    assert job["progress"]["percentage"] == 50


def test_a_long_run_of_reports_arrives_whole_and_in_order_by_the_exit(client):
    def burst():
        for step in range(1, 2501):
            report(loss=step, step=step, checkpoint="saved" if step == 1500 else None)

    job = client.wait(client.train(burst))
    assert [(point.step, point.value) for point in client.curves(job)["loss"]] == [(n, n) for n in range(1, 2501)]
    assert (newest_checkpoint(job), client.logs(job)) == (("saved", 1500), "")


def test_bad_values_are_left_out_with_one_warning(client):
    def careless():
        for _ in range(2):
            report({"good": 1.5, "list": [1, 2], "word": "high", "x" * 65: 1, 7: 1, "none": None}, step="last")
        report(["no mapping"])
        report({f"m{number}": number for number in range(300)})
        report(large=10**100)

    job = client.wait(client.train(careless))
    curves, output = client.curves(job, source="report"), client.logs(job)
    assert [point.value for point in curves.pop("good")] == [1.5, 1.5]
    assert curves.pop("large")[0].value == 1e100
    assert set(curves) == {f"m{number}" for number in range(256)}
    assert output.count("the metric 'list' is left out") == 1
    assert "a report was dropped" in output


def newest_checkpoint(job):
    return job["checkpoint"]["path"], job["checkpoint"]["step"]


@pytest.mark.parametrize("is_printed", [False, True])
def test_a_checkpoint_is_reported_alone_or_with_metrics(client, is_printed):
    def save(is_alone, is_printed):
        if is_printed:
            del os.environ["KUBEFLOW_TRAINER_SERVER_URL"]
        report(loss=0.5, step=10, checkpoint="s3://bucket/première sauvegarde")
        report({"checkpoint": 3}, loss=0.25, step=20)
        if is_alone:
            report(checkpoint=Path("/data/last.pt"))

    for is_alone, expected in ((False, ("s3://bucket/première sauvegarde", 10)), (True, ("/data/last.pt", 20))):
        job = client.wait(client.train(save, {"is_alone": is_alone, "is_printed": is_printed}))
        assert newest_checkpoint(job) == expected
        assert job["progress"]["metrics"] == {"loss": "0.25", "checkpoint": "3"}
        assert [(point.step, point.value) for point in client.curves(job)["loss"]] == [(10, 0.5), (20, 0.25)]


def test_a_function_that_is_killed_goes_on_from_the_checkpoint_that_it_reported(client):
    def count():
        saved = os.environ["TRAINLEDGER_CHECKPOINT"]
        for step in range(int(Path(saved).read_text()) + 1 if saved else 1, 6):
            report(loss=1 / step, step=step)
            if step == 2:
                Path("saved").write_text("2")
                report(checkpoint="saved")
            if step == 3 and not saved:
                flush()
                os.kill(os.getpid(), 9)

    job = client.wait(client.train(count, recovery=True))
    points = [(point.attempt, point.step) for point in client.curves(job)["loss"]]
    assert points == [(1, 1), (1, 2), (1, 3), (2, 3), (2, 4), (2, 5)]
    assert job["attempts"][1]["resumedFromStep"] == 2


def test_a_bad_checkpoint_is_left_out_and_the_metrics_are_kept(client):
    def careless():
        report(checkpoint="/" + "é" * 511 + "x", step=0)
        signed = "https://user:" + "hunter2" * 2 + "@store.example/last.pt"
        for step, path in enumerate([7, True, "", "a\nb", "a\u202eb", b"\xff", "é" * 513, signed], start=1):
            report(loss=step, step=step, checkpoint=path)
            report(checkpoint=path)

    job = client.wait(client.train(careless))
    assert newest_checkpoint(job) == ("/" + "é" * 511 + "x", 0)
    assert [(point.source, point.step) for point in client.curves(job)["loss"]] == [("report", n) for n in range(1, 9)]
    assert [
        line.removeprefix("trainledger: the checkpoint is left out: ") for line in client.logs(job).splitlines()
    ] == [
        "this int is not a path",
        "this bool is not a path",
        "a path has 1 to 1024 bytes",
        "a path is UTF-8 text on one line, without control characters",
        "the service refused its path, which may hold a secret",
    ]


def test_reports_made_while_the_service_is_away_arrive_in_order(own_service, tmp_path):
    def outlast(folder):
        report(loss=1, step=1)
        while not (folder / "away").exists():
            time.sleep(0.05)
        for step in (2, 3, 4):
            report(loss=step, step=step, checkpoint=f"saved-{step}")
        (folder / "trained").touch()

    client = Client(own_service.url, token=own_service.token)
    job = client.train(outlast, {"folder": tmp_path})
    eventually(lambda: client.curves(job))
    own_service.kill()
    (tmp_path / "away").touch()
    eventually((tmp_path / "trained").exists)
    own_service.start()
    assert newest_checkpoint(client.wait(job)) == ("saved-4", 4)
    assert [(point.source, point.step) for point in client.curves(job)["loss"]] == [("report", n) for n in (1, 2, 3, 4)]


def test_a_report_whose_answer_is_lost_counts_once(service, client):
    statuses = []

    class LosesTheFirstAnswer(BaseHTTPRequestHandler):
        def do_POST(self):
            upstream = http.client.HTTPConnection(service.url.removeprefix("http://"))
            body = self.rfile.read(int(self.headers["Content-Length"]))
            upstream.request("POST", self.path, body, {"Authorization": self.headers["Authorization"]})
            statuses.append(upstream.getresponse().status)
            upstream.close()
            if len(statuses) > 1:
                self.send_response(statuses[-1])
                self.end_headers()

    def fit(url, proxy):
        os.environ["KUBEFLOW_TRAINER_SERVER_URL"] = os.environ["KUBEFLOW_TRAINER_SERVER_URL"].replace(url, proxy)
        for loss in (0.5, 0.5, 0.25):
            report(loss=loss)
            flush()

    with HTTPServer(("127.0.0.1", 0), LosesTheFirstAnswer) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            job = client.wait(client.train(fit, {"url": service.url, "proxy": f"http://127.0.0.1:{proxy.server_port}"}))
        finally:
            proxy.shutdown()
    assert statuses == [200] * 4
    assert [point.value for point in client.curves(job)["loss"]] == [0.5, 0.5, 0.25]


def test_a_refused_report_reaches_the_curves_through_the_output(client, tmp_path):
    def refused(token):
        os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"] = str(token)
        print("a progress bar without a newline", end="", file=sys.stderr)
        report(loss=0.5)
        flush()
        print("and another", end="", file=sys.stderr)
        report(loss=0.25)
        flush()
        token.unlink()
        report(loss=0.125)

    (tmp_path / "token").write_text("wrong")
    job = client.wait(client.train(refused, {"token": tmp_path / "token"}))
    assert [point.value for point in client.curves(job, source="report")["loss"]] == [0.5, 0.25, 0.125]
    assert "the service refused it: 401" in client.logs(job)


@pytest.mark.parametrize("hangs", [False, True])
def test_what_is_never_delivered_is_printed_at_exit(tmp_path, hangs):
    (tmp_path / "token").write_text("unused")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if hangs:
            server.listen()
        output = scripts.run(
            tmp_path,
            """
            import atexit
            from trainledger import report, reporting
            atexit.register(report, step=3, loss=0.5)
            reporting.posting._REQUEST_SECONDS = reporting.endings._PATIENCE_AT_EXIT_SECONDS = 0.2
            for step in range(3):
                report(step=step, loss=0.5)
            print("trained")
            """,
            KUBEFLOW_TRAINER_SERVER_URL=f"http://127.0.0.1:{server.getsockname()[1]}/status",
            KUBEFLOW_TRAINER_SERVER_TOKEN=str(tmp_path / "token"),
        )
    _, after = output.split("trained\n")
    assert [json.loads(line)["step"] for line in after.split("\n") if line.startswith("{")] == [0, 1, 2, 3]


def test_outside_a_job_a_report_is_a_line(capsys):
    report(loss=0.1 + 0.2, step=3)
    line = json.loads(capsys.readouterr().out)
    assert re.fullmatch(r"[A-Za-z0-9]{1,32}/[1-9]\d*", line.pop("reportId"))
    assert line == {"step": 3, "loss": 0.30000000000000004}


def test_a_forked_process_numbers_its_own_reports(tmp_path):
    output = scripts.run(
        tmp_path,
        """
        import os
        from trainledger import report
        report(loss=1)
        if os.fork():
            os.wait()
        report(loss=2)
        """,
    )
    first, child, second = (json.loads(line)["reportId"].split("/") for line in output.splitlines() if line)
    assert (first[1], child[1], second[1]) == ("1", "1", "2")
    assert first[0] == second[0] != child[0]


def test_a_closed_output_does_not_break_the_training(monkeypatch, tmp_path):
    with (tmp_path / "output").open("w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        monkeypatch.setattr(sys, "stderr", closed)
    report(loss=1, bad=[1, 2])
    assert (tmp_path / "output").read_text() == ""


def test_the_callback_reports_all_that_a_trainer_logs_and_saves(client, monkeypatch, tmp_path):
    def fit(folder):
        import torch
        from trainledger.huggingface import ReportCallback
        from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

        model = GPT2LMHeadModel(GPT2Config(vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1))
        rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 8
        arguments = TrainingArguments(
            str(folder),
            max_steps=4,
            logging_steps=1,
            eval_strategy="steps",
            eval_steps=2,
            save_steps=3,
            use_cpu=True,
            disable_tqdm=True,  # A bar's percentage could arrive before an earlier report's, which it would raise.
        )
        trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, callbacks=[ReportCallback()])
        trainer.train()
        (folder / "history.json").write_text(json.dumps(trainer.state.log_history))

    monkeypatch.setattr(sys, "executable", str(tools("llm") / "python"))
    job = client.wait(client.train(fit, {"folder": tmp_path}, env={"HF_HUB_OFFLINE": 1, "OMP_NUM_THREADS": 1}))
    history, curves = json.loads((tmp_path / "history.json").read_text()), client.curves(job, source="report")
    for name, steps in {"loss": [1, 2, 3, 4], "learning_rate": [1, 2, 3, 4], "eval_loss": [2, 4]}.items():
        logged = [entry[name] for entry in history if name in entry]
        assert [(point.step, point.value) for point in curves[name]] == list(zip(steps, logged, strict=True))
    assert [point.value for point in curves["progressPercentage"]][:2] == [25, 50]
    assert newest_checkpoint(job) == (str(tmp_path / "checkpoint-4"), 4)


def test_importing_the_package_loads_no_heavy_library():
    heavy = "{'kfp', 'numpy', 'pandas', 'torch', 'transformers'}"
    program = f"import sys, trainledger; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=scripts.SOURCE, text=True) == "set()\n"
