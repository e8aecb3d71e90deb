"""Fills a directory once, however many trials ask for it at the same time."""

import fcntl
import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from .errors import BadInput

_RECORD = ".source.json"


def fill_once(directory: Path, source: Mapping[str, object], fill: Callable[[Path, Path], None]) -> bool:
    """Has `fill(target, scratch)` make the directory, unless it is there from the same source. Says whether it did.

    The directory appears whole, by a rename. The kernel frees the lock of a trial that is killed, and the next one
    starts over.
    """
    record = json.dumps(source, sort_keys=True)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_name(f".{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (directory / _RECORD).is_file():
            if (directory / _RECORD).read_text() == record:
                return False
        elif directory.exists() and any(directory.iterdir()):
            raise BadInput(f"{directory} has files that no study fetched; move them, or use another name or volume")
        work = directory.with_name(f".{directory.name}.partial")
        shutil.rmtree(work, ignore_errors=True)
        target, scratch = work / "target", work / "scratch"
        target.mkdir(parents=True)
        scratch.mkdir()
        try:
            fill(target, scratch)
            (target / _RECORD).write_text(record)
            if directory.exists():
                directory.rename(work / "replaced")
            target.rename(directory)
        finally:
            shutil.rmtree(work, ignore_errors=True)
        return True
