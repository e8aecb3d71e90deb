"""Runs the trainledger program, which starts local services and reads kubeconfigs."""

import os
import shutil
import site
import subprocess
import sysconfig
from collections.abc import Mapping


class ProgramFailed(Exception):
    pass


def find_program() -> str:
    if given := os.environ.get("TRAINLEDGER_BIN"):
        if found := shutil.which(given):
            return found
        raise ProgramFailed(f"TRAINLEDGER_BIN is {given!r}, which is not an executable file")
    # The wheel puts it beside this Python, whose environment need not be activated.
    folders = [sysconfig.get_path("scripts")]
    if site.ENABLE_USER_SITE:
        folders.append(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    if found := shutil.which("trainledger", path=os.pathsep.join([*folders, *os.get_exec_path()])):
        return found
    raise ProgramFailed(
        "there is no trainledger program beside this Python or on PATH: install the wheel that holds it, "
        "or set TRAINLEDGER_BIN to it"
    )


def output_of(*arguments: str, environment: Mapping[str, str] | None = None) -> str:
    program = find_program()
    try:
        done = subprocess.run([program, *arguments], env=environment, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ProgramFailed(f"{program} cannot be run: {error}") from error
    if done.returncode:
        raise ProgramFailed(done.stderr.strip() or f"{program} exited with status {done.returncode}")
    return done.stdout.strip()
