"""train() and tune() from the cells of a real IPython kernel."""

import json
import os

import pytest
from e2e.support.processes import PATIENCE, tools
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

from . import scripts

IMPORTS = """
import dataclasses, functools, json, multiprocessing, numpy, torch
from torch import nn
from trainledger import Client, StudyFailed, choice, tune
"""

MODEL = """
%env UNUSED=1
@dataclasses.dataclass
class Settings:
    epochs: int = 20

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Linear(1, 1)

    def forward(self, x):
        return self.line(x).MISTAKE(1)

table = numpy.linspace(0, 1, 500_000, dtype="float32")
inputs = torch.linspace(-1, 1, 16)[:, None]
truth = lambda x: 2 * x + float(table[-1])

def fit(settings, rate):
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), rate)
    for _ in range(settings.epochs):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), truth(inputs)[:, 0])
        loss.backward()
        optimizer.step()
    torch.save(model, "model.pt")
    return loss
"""

TUNE = """
study = tune(
    functools.partial(fit, Settings()), {"rate": choice([1e-6, 0.5])}, first_trials=[{"rate": 1e-6}, {"rate": 0.5}],
    max_trials=TRIALS, name="line", client=client, wait=False,
).wait(progress=False)
"""


@pytest.fixture
def cell(service, api, tmp_path):
    """Runs a cell, and gives what it printed."""
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "kernel.json"))
    manager._kernel_spec = KernelSpec(argv=[str(tools("llm") / "python"), "-m", "ipykernel", "-f", "{connection_file}"])
    variables = {"PYTHONPATH": str(scripts.SOURCE), "IPYTHONDIR": str(tmp_path / "ipython")}
    manager.start_kernel(cwd=tmp_path, env=os.environ | variables)
    kernel = manager.client()

    def run(text):
        messages = []
        reply = kernel.execute_interactive(text, timeout=PATIENCE, output_hook=messages.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return "".join(one["content"]["text"] for one in messages if one["content"].get("name") == "stdout")

    try:
        kernel.start_channels()
        kernel.wait_for_ready(PATIENCE)
        run(IMPORTS + f"client = Client({service.url!r}, token={service.token!r}, namespace={api.namespace!r})")
        yield run
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_model_from_a_cell_is_tuned_fixed_tuned_on_and_loaded(cell):
    cell(MODEL)
    attempt = f"try: exec({TUNE.replace('TRIALS', '1')!r})\nexcept StudyFailed as error: print(*error.__notes__)"
    assert "return self.line(x).MISTAKE(1)" in cell(attempt)

    def tuned(trials):
        # One cell, so that its name, its classes and its tensors are all new each time.
        cell("\n" * trials + MODEL.replace("MISTAKE", "squeeze") + TUNE.replace("TRIALS", str(trials)))
        return json.loads(cell("print(json.dumps([study.name, [trial['name'] for trial in study.trials()]]))"))

    name, (first,) = tuned(1)
    again, trials = tuned(2)
    assert (name, again, len(trials), trials[0]) == ("line-2", "line-2", 2, first)
    loading = """
model = torch.load(study.download("model.pt", "best"), weights_only=False)
print(type(model) is Net, round(model(torch.tensor([[3.0]])).item()))
"""
    assert cell(loading) == "True 7\n"

    spawning = """
@dataclasses.dataclass
class Box:
    side: int

def grown(box):
    return Box(2 * box.side)

def in_parallel():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(grown, [Box(2)]) == Box(4)

print(client.wait(client.train(in_parallel), progress=False)["progress"]["metrics"])
"""
    assert cell(spawning) == "{'result': '1.0'}\n"
