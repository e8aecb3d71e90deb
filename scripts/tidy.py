"""Runs clang-tidy on the project's translation units, skipping those that have passed with the same inputs."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trainledger" / "tidy"
# Before version 22, most of its time went on system headers.
# The compile commands are GCC's, and name warnings that clang does not know.
TIDY = ("clang-tidy-22", "--quiet", "--warnings-as-errors=*", "--extra-arg=-Wno-unknown-warning-option")
WORKERS = 2


@dataclass(frozen=True)
class Unit:
    source: Path
    directory: Path
    command: list[str]  # Without its source and output files.


def read_units(build: Path) -> list[Unit]:
    """The units of the compilation database, less those generated ones that join none of the project's sources."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        directory = Path(entry["directory"])
        source = (directory / entry["file"]).resolve()
        command = shlex.split(entry["command"])
        output = command.index("-o")
        options = [word for word in command[:output] + command[output + 2 :] if word not in ("-c", entry["file"])]
        if source.parent.name == "Unity" or not source.is_relative_to(build):
            units.append(Unit(source, directory, options))
    return units


@cache
def tool_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True)


def input_files(unit: Unit) -> list[Path]:
    """The source, the project headers that it includes, and each .clang-tidy that applies to one of them."""
    rule = subprocess.check_output([*unit.command, "-MM", "-MT", "unit", unit.source], cwd=unit.directory, text=True)
    files = {(unit.directory / name).resolve() for name in shlex.split(rule.replace("\\\n", " "))[1:]}
    configs = {folder / ".clang-tidy" for file in files for folder in file.parents if folder.is_relative_to(ROOT)}
    return sorted(files | set(filter(Path.exists, configs)))


def fingerprint(unit: Unit, files: list[Path]) -> str:
    # A unity file names its sources by their absolute paths.
    root = str(ROOT).encode()
    contents = [(str(file), hashlib.sha256(file.read_bytes().replace(root, b"")).hexdigest()) for file in files]
    inputs = json.dumps([tool_version(), TIDY, unit.command, contents], ensure_ascii=False)
    return hashlib.sha256(inputs.replace(str(ROOT), "").encode()).hexdigest()


def check(unit: Unit) -> Literal["cached", "clean", "failed"]:
    try:
        files = input_files(unit)
    except subprocess.CalledProcessError:  # The compiler has said why.
        return "failed"
    key = fingerprint(unit, files)
    if (PASSED / key).exists():
        return "cached"
    # clang-tidy can take HeaderFilterRegex from the working directory's configuration, not from the file's.
    arguments = [*TIDY, str(unit.source), "--", *unit.command[1:]]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, errors="replace")
    # An unreadable .clang-tidy is reported but exits 0, having run the default checks in its place.
    if result.returncode != 0 or "Error parsing" in result.stderr:
        print(result.stdout + result.stderr, flush=True)
        return "failed"
    # A file edited during the run may not be the one that passed.
    if fingerprint(unit, files) == key:
        (PASSED / key).touch()
    return "clean"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the directory that holds compile_commands.json")
    build = parser.parse_args().build.resolve()
    if not (build / "compile_commands.json").exists() or not (units := read_units(build)):
        parser.error(f"{build} has no compile commands for the project's sources; run make first")

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(WORKERS) as pool:
        outcomes = list(pool.map(check, units))
    failed = outcomes.count("failed")
    print(f"clang-tidy checked {len(units)} units: {outcomes.count('cached')} from the cache, {failed} with findings")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
