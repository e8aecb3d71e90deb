"""Functions as jobs."""

import abc
import contextlib
import enum
import functools
import json
import math
import os
import re
import shlex
import subprocess
import sys
import threading
import xml.dom.minidom
from dataclasses import FrozenInstanceError, InitVar, asdict, dataclass, field, replace
from pathlib import Path
from random import Random
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy
import pytest
import trainledger
from e2e.support.processes import tools
from trainledger import report
from trainledger.functions import FromEnvironment, function_command

from . import scripts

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


T = TypeVar("T")


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


class Size(NamedTuple):
    width: int
    depth: int = 2


@dataclass(frozen=True, order=True, slots=True)
class Key:
    name: str
    version: int = field(default=1, init=False)


@dataclass
class Settings(Box, Generic[T]):
    count: ClassVar[int] = 7
    doubled: InitVar[bool] = False
    layers: list[T] = field(default_factory=list, repr=False)
    mode: Mode = field(default=Mode.FAST, kw_only=True)

    def __post_init__(self, doubled):
        self.side *= 1 + doubled


class Layer(abc.ABC):
    def __init__(self):
        self.__weight = 3

    @abc.abstractmethod
    def describe(self):
        return [self.__weight for _ in "ab"]


class Dense(Layer):
    @functools.cached_property
    def report(self):
        return report.__name__

    @contextlib.contextmanager
    def describe(self):
        yield super().describe()


def factorial(number, times=lambda a, b: a * b):
    return times(number, factorial(number - 1)) if number else 1


def medley(by_key):
    up, down, curried = (lambda x: x + 1), (lambda x: x - 1), (lambda x: lambda y: x * y)
    settings = Settings(2, True, mode=Mode.SLOW)
    with contextlib.suppress(FrozenInstanceError):
        Key("a").name = "not frozen"
        return
    with Dense().describe() as weights:
        shown = [settings, asdict(replace(settings, layers=[1])), settings.area(), Settings.count, weights]
    shown += [Dense().report, by_key[Key("a")], Key("a") < Key("b"), Size(1)._replace(width=5), factorial(4)]
    print(*shown, up(1), down(1), curried(2)(3), *(step(10) for step in STEPS))


STEPS = [lambda x: x + 1, lambda x: x - 1, (lambda x: lambda y: x * y)(3), functools.partial(square)]


@pytest.fixture(scope="module")
def other_python():
    """One of another version, without this package or cloudpickle."""
    python = str(tools("torch") / "python")
    if (
        subprocess.check_output([python, "-c", "import sys; print(sys.version_info[1])"])
        == b"%d\n" % sys.version_info[1]
    ):
        pytest.skip("the torch environment has the tests' own version of Python")
    return python


def output_of(function, arguments=None, python=sys.executable):
    return subprocess.check_output(function_command(function, arguments, python=python))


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


def test_classes_and_lambdas_run_as_they_did_here_on_another_version_of_python(other_python, capsys):
    arguments = {"by_key": {Key("a"): "found"}}
    medley(**arguments)
    here = capsys.readouterr().out
    assert here.startswith("Settings(side=4, mode=<Mode.SLOW: 2>)") and here.endswith(" 11 9 30 100\n")
    for python in (sys.executable, other_python):
        assert output_of(medley, arguments, python).decode() == here


def test_any_callable_can_be_the_function():
    rate = 0.5

    def defaulted(step=rate):
        return step

    for function, arguments, result in [
        (lambda: 1, {}, 1),
        (functools.partial(square, 3), {}, 9),
        (Box(1).area, {}, 2),
        (defaulted, {}, 0.5),
        (functools.cache(square), {"number": 2}, 4),
    ]:
        assert report_of(function, arguments) == {"result": result}


def test_a_function_without_source_needs_the_same_version_of_python(other_python):
    typed_in = {}
    exec("def unseen(): return 4", typed_in)
    assert report_of(typed_in["unseen"]) == {"result": 4}
    ended = subprocess.run(function_command(typed_in["unseen"], python=other_python), capture_output=True, text=True)
    assert ended.returncode == 1
    assert re.match(r"trainledger: .* sent from Python 3.*no source for unseen", ended.stderr.splitlines()[-1])


SEND = """
    import os, pathlib, shutil, subprocess, sys
    from trainledger.functions import function_command

    def send(function):
        command = function_command(function, python=sys.executable)
        for folder in pathlib.Path().glob("*/"):
            shutil.rmtree(folder)
        for file in pathlib.Path().glob("*.py"):
            file.unlink()
        subprocess.run(command, check=True)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_the_users_own_modules_travel(tmp_path):
    files = {
        "copied.py": "import threading\nLOCK = threading.Lock()\nprint('imported')\ndef half(x): return x / 2",
        "models/__init__.py": "from .dense import Dense",
        "models/dense.py": "import sizes\nclass Dense:\n    width = sizes.WIDTH",
        "sizes.py": "WIDTH = 8",
        "loose/inner/late.py": "from . import depth\nDEPTH = depth.DEPTH",
        "loose/inner/depth.py": "DEPTH = 3",
    }
    write(tmp_path, files)
    program = """
    import models
    from copied import half
    from models import Dense

    def fit():
        from loose.inner import late
        print(half(models.Dense.width), isinstance(Dense(), models.dense.Dense), late.DEPTH)

    send(fit)
    """
    assert scripts.run(tmp_path, SEND + program) == "imported\n4.0 True 3\n"


def test_the_code_that_is_running_is_sent_even_if_its_file_was_edited(tmp_path):
    write(tmp_path, {"edited.py": "def show(): print(1 + 1)"})
    program = """
    from edited import show
    pathlib.Path("edited.py").write_text("def show(): print(1 - 1)")
    send(show)
    """
    assert scripts.run(tmp_path, SEND + program) == "2\n"


def test_modules_that_do_not_fit_are_left_to_the_image(tmp_path, monkeypatch, caplog):
    def measure():
        import bulky

        print(len(bulky.TABLE))

    write(tmp_path, {"bulky.py": f"TABLE = {Random(1).randbytes(400_000)!r}"})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert output_of(measure) == b"400000\n"
    assert "the image must have: bulky" in caplog.text


def test_the_same_call_gives_the_same_command_in_another_process_and_holds_nothing_else(tmp_path):
    program = """
        import base64, dataclasses, typing, zlib
        from trainledger.functions import function_command
        PASSWORD = "hunter" + "2"
        NAMES = set("abcdefgh")

        @dataclasses.dataclass
        class Settings(typing.Generic[typing.TypeVar("T")]):
            rate: float

        def fit(settings):
            return settings.rate * len(NAMES)

        first, second = (function_command(fit, {"settings": Settings(0.5)}) for _ in "12")
        assert first == second and b"hunter" not in zlib.decompress(base64.b64decode(first[-1] + "==", b"._"))
        print(first)
    """
    assert scripts.run(tmp_path, program, PYTHONHASHSEED="1") == scripts.run(
        tmp_path, "\n\n" + program, PYTHONHASHSEED="2"
    )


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


def test_a_large_array_reaches_a_local_job_and_is_refused_for_a_cluster(client, monkeypatch):
    data = numpy.random.default_rng(1).random(1_000_000)
    job = client.wait(client.train(lambda: data.sum()))
    assert client.curves(job)["result"][0].value == data.sum()
    monkeypatch.setattr("trainledger.functions.command._MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(ValueError, match=r"take 8,\d+,\d+ bytes, and at most 1,000,000 are sent to a local job"):
        client.train(lambda: data.sum())
    client.is_local = False
    with pytest.raises(ValueError, match=r"take 8,000,\d+ bytes, and on a cluster at most 400,000 fit.*from a file"):
        client.train(lambda: data.sum())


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

    for function, arguments, why in [
        ("fit", {}, "cannot be called"),
        (coroutine, {}, "runs nothing"),
        (locks, {}, "it uses 'LOCK': cannot pickle '_thread.lock'"),
        (square, {"numbr": 1}, "do not suit square: .*'numb"),
        (square, {"number": (one for one in "ab")}, "it uses 'number': cannot pickle 'generator'"),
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
