"""Functions as jobs."""

import functools
import json
import math
import os
import shlex
import subprocess
import sys
import threading
import xml.dom.minidom
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest
import trainledger
from e2e.support.processes import tools
from trainledger import report
from trainledger.functions import FromEnvironment, function_command

SCALE = {"by": (2, float("inf"))}
DIGITS = 1
LOCK = threading.Lock()
AWKWARD = "'\"\\ $(HOSTNAME) $$ ${trialParameters.x} ${local_rank} `id` {name} %s \0\r\n\udc80 ü 𝄞 \nEOF\n"


@dataclass
class Box:
    side: float

    def area(self):
        return scaled(self.side) * self.side


@functools.cache
def scaled(value):
    return value * SCALE["by"][0]


def square(number):
    return number * number


def output_of(function, arguments=None, variables=None, **options):
    command = function_command(function, arguments, python=sys.executable, **options)
    return subprocess.run(command, env=os.environ | (variables or {}), stdout=subprocess.PIPE, check=True).stdout


def report_of(function, arguments=None):
    line = json.loads(output_of(function, arguments))
    del line["reportId"]
    return line


def test_a_function_runs_on_each_node_and_its_result_is_reported(client):
    def fit_line(rate, steps):
        weight = 0.0
        for step in range(1, steps + 1):
            weight += rate * (1 - weight)
            if os.environ["JOB_COMPLETION_INDEX"] == "0":
                report(weight=weight, step=step, total_steps=steps)
        print(os.environ["NOTE"])
        return {"error": 1 - weight}

    job = client.train(fit_line, {"rate": 0.5, "steps": 3}, num_nodes=2, env={"NOTE": "$(HOSTNAME) $$"})
    assert job["name"].startswith("fit-line-")
    client.wait(job)
    curves = client.curves(job)
    assert [(point.step, point.value) for point in curves["weight"]] == [(1, 0.5), (2, 0.75), (3, 0.875)]
    assert [(point.source, point.value) for point in curves["error"]] == [("report", 0.125)]
    assert client.logs(job, rank=1) == "$(HOSTNAME) $$\n"


def test_any_text_reaches_the_function_as_it_is(client, tmp_path):
    def keep(path, text):
        inline = """$(HOSTNAME) $$ '
no indentation
            \\ ${trialParameters.x}"""
        path.write_text(json.dumps([text, inline]))

    keep(tmp_path / "here", AWKWARD)
    client.wait(client.train(keep, {"path": tmp_path / "there", "text": AWKWARD}))
    assert (tmp_path / "there").read_text() == (tmp_path / "here").read_text()


def test_a_command_survives_an_experiments_shell(client):
    def objective(x, shape, text):
        return x * shape[1] + len(text)

    arguments = {"x": FromEnvironment("X", int), "shape": FromEnvironment("SHAPE", {"wide": (1, 10)}), "text": AWKWARD}
    command = function_command(objective, arguments, python=client.python, result_metric="loss")
    trainer = {
        "command": ["sh", "-c", shlex.join(command)],
        "env": [{"name": "X", "value": "${trialParameters.x}"}, {"name": "SHAPE", "value": "wide"}],
    }
    spec = {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "algorithm": {"algorithmName": "grid"},
        "parameters": [{"name": "x", "parameterType": "discrete", "feasibleSpace": {"list": ["7"]}}],
        "trialTemplate": {
            "primaryContainerName": "node",
            "trialParameters": [{"name": "x", "reference": "x"}],
            "trialSpec": {
                "apiVersion": "trainer.kubeflow.org/v1alpha1",
                "kind": "TrainJob",
                "spec": {"runtimeRef": {"name": "plain"}, "trainer": trainer},
            },
        },
    }
    client.apply({"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "s"}, "spec": spec})
    assert client.wait("s")["best"]["objective"] == 70 + len(AWKWARD)


def test_imports_helpers_classes_constants_and_closures_go_along():
    offset = 0.5

    def measure(side: Path, digits=DIGITS):
        tag = xml.dom.minidom.parseString("<abc/>").documentElement.tagName
        return {tag: round(Box(side).area() + offset + math.floor(Random(1).random()), digits)}

    assert report_of(measure, {"side": 3}) == measure(3) == {"abc": 18.5}


def test_plain_data_keeps_its_types():
    def show(value):
        print(ascii(value))

    value = [None, True, 1, 1e-320, float("nan"), -math.inf, b"\xff", (1,), (), {2: {"a"}}, set(), Path("a b")]
    assert output_of(show, {"value": value}).decode() == ascii(value) + "\n"


def test_a_function_can_spawn_processes():
    def in_parallel():
        import multiprocessing

        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return sum(pool.map(square, [1, 2, 3]))

    assert report_of(in_parallel) == {"result": 14}


def test_arguments_may_be_longer_than_one_word_of_a_command(client):
    def count(data):
        return sum(data)

    data = Random(1).randbytes(150_000)
    assert client.wait(client.train(count, {"data": data}))["progress"]["metrics"] == {"result": str(sum(data))}
    with pytest.raises(ValueError, match="read its data from a file"):
        client.train(count, {"data": Random(1).randbytes(500_000)})


def test_an_exception_fails_the_job_and_shows_its_line(client):
    def divide(by):
        return 1 / by

    with pytest.raises(trainledger.JobFailed, match=r"(?s)return 1 / by.*ZeroDivisionError"):
        client.wait(client.train(divide, {"by": 0}))


def test_what_cannot_be_sent_is_refused_before_any_job_exists(client):
    def locks():
        with LOCK:
            pass

    async def coroutine():
        pass

    rate = 0.1

    def defaulted(step=rate):
        pass

    typed_in = {}
    exec("def unseen(): pass", typed_in)
    for function, arguments, why in [
        (lambda: 1, {}, "written with def"),
        (print, {}, "written with def"),
        (Box(1).area, {}, "written with def"),
        (coroutine, {}, "runs nothing"),
        (typed_in["unseen"], {}, "no source"),
        (defaulted, {}, "header uses the local 'rate'"),
        (functools.cache(square), {"number": 1}, "wrapped after its def"),
        (locks, {}, "uses 'LOCK', and a lock is not plain data"),
        (square, {"numbr": 1}, "do not suit square: .*'numb"),
        (square, {"number": [object()]}, "object is not plain data"),
    ]:
        with pytest.raises(TypeError, match=why):
            client.train(function, arguments)
    assert client.jobs() == []


def test_a_torch_runtime_runs_the_function_under_torchrun(client, monkeypatch):
    def add_ranks():
        import torch
        import torch.distributed

        torch.distributed.init_process_group("gloo")
        total = torch.tensor(torch.distributed.get_rank() + 1.0)
        torch.distributed.all_reduce(total)
        torch.distributed.destroy_process_group()
        return total

    monkeypatch.setattr(sys, "executable", str(tools("torch") / "python"))
    job = client.wait(client.train(add_ranks, runtime="torch-distributed", num_nodes=2, processes_per_node=1))
    assert [point.value for point in client.curves(job)["result"]] == [3]
