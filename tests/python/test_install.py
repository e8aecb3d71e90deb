"""The package, installed with pip into a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from e2e.support.processes import BINARY, ROOT

PROGRAM = """
import importlib.resources, sys
import trainledger

def fit(rate):
    from trainledger import report
    report(loss=rate / 2)

assert trainledger.__file__.startswith(sys.prefix), trainledger.__file__
assert (importlib.resources.files("trainledger") / "py.typed").is_file()
client = trainledger.Client()
print(client.wait(client.train(fit, {"rate": 0.5}))["progress"]["metrics"]["loss"])
try:
    import trainledger.pipelines
except ImportError as error:
    print(error)
"""


def run(*command: object, cwd: Path) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments: object, cwd: Path, python: Path | str = sys.executable) -> str:
    return run(sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", *arguments, cwd=cwd)


def wheel(folder: Path) -> str:
    pip("wheel", "--no-deps", "--no-build-isolation", ROOT / "api/python", cwd=folder)
    (built,) = folder.glob("trainledger-*-py3-none-any.whl")
    return str(built)


def git_url(folder: Path) -> str:
    """A repository of what git would take from the working tree, so that the test needs no commit."""
    repository = folder / "repository"
    shutil.copytree(ROOT / "api/python", repository / "api/python")
    shutil.copy(ROOT / ".gitignore", repository)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy the package"]):
        run(*git, *arguments, cwd=repository)
    return f"git+{repository.as_uri()}#subdirectory=api/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_light_and_trains(source, tmp_path):
    venv.create(tmp_path / "environment", symlinks=True)
    python = tmp_path / "environment/bin/python"
    pip("install", "--no-compile", source(tmp_path), python=python, cwd=tmp_path)
    shutil.rmtree(tmp_path / "repository", ignore_errors=True)
    installed = {line.split("==")[0] for line in pip("list", "--format=freeze", python=python, cwd=tmp_path).split()}
    assert installed == {"trainledger", "tqdm", "requests", "certifi", "charset-normalizer", "idna", "urllib3"}
    (tmp_path / "train.py").write_text(PROGRAM)
    assert run(python, "train.py", cwd=tmp_path).splitlines() == [
        "0.25",
        "the launcher needs kfp, which comes with the extra trainledger[pipelines]",
    ]


def test_it_has_the_version_of_the_program(tmp_path):
    project = tomllib.loads((ROOT / "api/python/pyproject.toml").read_text())["project"]
    assert project["version"] in run(BINARY, "--version", cwd=tmp_path).split()
