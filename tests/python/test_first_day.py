"""From `pip install` and a script to the best model, with no compiler and no YAML."""

import json
import re
import shutil
from pathlib import Path

import pytest
from e2e.support.processes import ROOT, tools

from .installing import commit_all, pip, platform_wheel, run, stop_service

BY_PRODUCTS = shutil.ignore_patterns("data", "model.pt", "__pycache__")
SITE_PACKAGES = "import site; print(site.getsitepackages()[0])"
EVALUATE = """
import sys, torch
from network import make_network

inputs, targets = torch.load("data/val.pt")
model = make_network(inputs.shape[1], int(sys.argv[2]))
model.load_state_dict(torch.load(sys.argv[1]))
print(torch.nn.functional.mse_loss(model(inputs), targets).item())
"""


@pytest.fixture
def project(tmp_path) -> Path:
    folder = shutil.copytree(ROOT / "examples/researcher", tmp_path / "project", ignore=BY_PRODUCTS)
    commit_all(folder)
    return folder


@pytest.fixture
def shell(project, tmp_path, tmp_path_factory, monkeypatch):
    """Runs a command in the project, with nothing on PATH but a new environment that has the wheel and torch."""
    torch = tools("torch") / "python"
    prefix = tmp_path / "environment"
    run(torch, "-m", "venv", "--without-pip", prefix, cwd=tmp_path)
    python = prefix / "bin/python"
    pip("install", "--no-compile", platform_wheel(tmp_path_factory.getbasetemp()), python=python, cwd=tmp_path)
    own, borrowed = (run(one, "-c", SITE_PACKAGES, cwd=tmp_path).strip() for one in (python, torch))
    Path(own, "torch-environment.pth").write_text(borrowed)

    monkeypatch.delenv("TRAINLEDGER_BIN")
    # With one thread, training again gives the same numbers.
    env = {"PATH": prefix / "bin", "XDG_STATE_HOME": tmp_path / "state", "OMP_NUM_THREADS": 1}
    yield lambda *command: run(*command, cwd=project, env=env)
    stop_service(tmp_path / "state")


def row_of(table: str, name: str) -> list[float]:
    (cells,) = re.findall(rf"^ +{name} +(.*)", table, re.MULTILINE)
    return [float(cell) for cell in cells.split()]


def test_a_script_is_run_swept_compared_and_run_again_from_its_old_code(project, shell, tmp_path):
    shell("python", "make_data.py")
    assert "epoch 10/10" in shell("trainledger", "run", "--name", "first", "train.py", "--lr", "0.01")

    space = ("--lr", "log(1e-4,1e-1)", "--depth", "2,4,8", "--minimize", "val_loss")
    shell("trainledger", "sweep", "--name", "search", "--trials", 3, "train.py", *space)
    trials = json.loads(shell("trainledger", "trials", "search", "--sort", "objective", "-o", "json"))["items"]
    assert [trial["phase"] for trial in trials] == ["Succeeded"] * 3
    best, second, _ = trials
    assert best["objective"] == min(trial["objective"] for trial in trials)

    comparison = shell("trainledger", "compare", best["name"], second["name"])
    assert row_of(comparison, "val_loss") == pytest.approx([best["objective"], second["objective"]], rel=1e-5)
    rates = [float(trial["parameters"]["lr"]) for trial in (best, second)]
    assert row_of(comparison, "lr") == pytest.approx(rates, rel=1e-5)

    (project / "train.py").write_text("raise SystemExit('the new script ran')\n")
    network = (project / "network.py").read_text()
    (project / "network.py").write_text("raise SystemExit('the new module ran')\n")
    output = shell("trainledger", "rerun", "--name", "again", "search")
    assert f"val_loss: {best['objective']:.6f}" in output

    (project / "network.py").write_text(network)
    assert not (project / "model.pt").exists()
    shell("trainledger", "artifacts", "again", "model.pt", "--download", tmp_path / "best")
    val_loss = shell("python", "-c", EVALUATE, tmp_path / "best/model.pt", best["parameters"]["depth"])
    assert float(val_loss) == pytest.approx(best["objective"], abs=2e-6)
