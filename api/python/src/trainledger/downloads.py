"""Copies a job's files into a folder, and never outside it."""

import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from .errors import NotFound, TrainledgerError
from .views import Artifact


def files_under(path: PurePosixPath, artifacts: Sequence[Artifact], job: str) -> list[str]:
    """That file, or those in that directory."""
    chosen = [item for item in artifacts if path == PurePosixPath() or PurePosixPath(item["path"]).is_relative_to(path)]
    if files := [item["path"] for item in chosen if "bytes" in item]:
        return files
    if addresses := [item["address"] for item in chosen or artifacts if "bytes" not in item]:
        raise NotFound(f"the service has only addresses for the files of {job}: {', '.join(addresses[:5])}", 404)
    others = ", ".join(item["path"] for item in artifacts[:10])
    raise NotFound(f"{job} has no artifact {path}; it has {others}" if others else f"{job} has no artifacts", 404)


def download(files: Sequence[str], folder: Path, read: Callable[[str], Iterable[bytes]]) -> None:
    """A file appears whole or not at all."""
    for name, target in {name: _inside(folder.resolve(), name) for name in files}.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".trainledger-{secrets.token_hex(8)}")
        try:
            with partial.open("xb") as file:
                file.writelines(read(name))
            os.replace(partial, target)  # A link of that name is replaced, not followed.
        finally:
            partial.unlink(missing_ok=True)


def _inside(folder: Path, name: str) -> Path:
    target = folder / name
    if ".." in Path(name).parts or target == folder or not target.parent.resolve().is_relative_to(folder):
        raise TrainledgerError(f"nothing was downloaded, since {name!r} would land outside {folder}")
    return target
