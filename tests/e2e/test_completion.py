"""The completion scripts, in the shells that they are for."""

import subprocess
from pathlib import Path

import pytest
from support.client import Client
from support.manifests import job
from support.processes import BINARY, Cli
from support.studies import Studies, experiment

ASK = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _trainledger; echo "${COMPREPLY[@]}"'
CASES = [
    ("de", ["delete", "describe"]),
    ("serve --retain", ["--retain-for", "--retain-size"]),
    ("serve --manage ja", ["jaxjobs"]),
    ("get jobs -o ", ["json", "yaml"]),
    ("get --deleted --ph", ["--phase"]),
    ("completion z", ["zsh"]),
    ("get st", ["studies"]),
    ("nodes q", ["quarantine"]),
    ("wait train --for F", ["Failed", "Finished"]),
    ("get --output = j", ["json"]),
]


def script(cli: Cli, shell: str, directory: Path) -> Path:
    path = directory / f"completion.{shell}"
    path.write_text(cli("completion", shell).stdout)
    return path


def output(*command: object) -> list[str]:
    return sorted(subprocess.check_output(list(map(str, command)), text=True).split())


@pytest.mark.parametrize(("typed", "offered"), [*CASES, ("apply -f ", [])])
def test_bash(cli: Cli, tmp_path: Path, typed: str, offered: list[str]) -> None:
    # `false` stands for the program, so no service is asked for names.
    assert output("bash", "-c", ASK, script(cli, "bash", tmp_path), "false", *typed.split(" ")) == offered


def test_bash_offers_the_names_of_jobs_and_studies(api: Client, studies: Studies, tmp_path: Path) -> None:
    api.run(job("train-a", "true"))
    api.delete("train-a")
    studies.run(experiment(trials=1))
    words = [script(api.service.cli, "bash", tmp_path), BINARY, "rerun", "-n", api.namespace, "t"]
    offered = subprocess.check_output(["bash", "-c", ASK, *words], text=True, env=api.service.cli.env).split()
    assert sorted(offered) == ["train-a", "tune", studies.trials()[0]["name"]]


def test_another_shell_is_refused(cli: Cli) -> None:
    assert "bash,zsh,fish" in cli("completion", "csh", status=2).stderr
