"""Jobs that have parameters, and code."""

import subprocess
from pathlib import Path
from typing import Any

from e2e.support.client import Client, View
from e2e.support.manifests import Manifest, job
from e2e.support.processes import BINARY, PATIENCE


def with_arguments(directory: Path, name: str, script: str, *arguments: str, **options: Any) -> Manifest:
    path = directory / f"{name}.sh"
    path.write_text(script)
    return job(name, ["sh", str(path), *arguments], **options)


def run_all(api: Client, *jobs: Manifest) -> list[View]:
    """They are created in this order."""
    for manifest in jobs:
        api.apply(manifest)
    return [api.settled(manifest["metadata"]["name"]) for manifest in jobs]


def annotate(api: Client, name: str, **fields: object) -> None:
    api.request("PUT", api.path(name, "/notes"), json=fields)


def comparison(*jobs: View) -> str:
    return "/compare?runs=" + ",".join(f"{job['namespace']}/{job['name']}/{job['uid']}" for job in jobs)


def committed(folder: Path, **files: str) -> str:
    """Makes a repository of Python modules, and gives its commit."""
    folder.mkdir()
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    git = [
        "git",
        "-C",
        str(folder),
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        "-c",
        "commit.gpgSign=false",
    ]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def run_folder(api: Client, folder: Path, name: str, *arguments: str) -> View:
    command = [BINARY, "run", "-n", api.namespace, "--detach", "--name", name, *arguments]
    subprocess.run(command, cwd=folder, env=api.service.cli.env, check=True, timeout=PATIENCE)
    return api.ended(name)
