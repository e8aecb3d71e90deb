"""The completion scripts, in the shells that they are for."""

import subprocess
from pathlib import Path

import pytest
from support.processes import Cli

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
    ask = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _trainledger; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", ask, script(cli, "bash", tmp_path), "trainledger", *typed.split(" ")) == offered


def test_another_shell_is_refused(cli: Cli) -> None:
    assert "bash,zsh,fish" in cli("completion", "csh", status=2).stderr
