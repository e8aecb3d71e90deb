"""report(), for use inside a job. It needs only the standard library, since train() ships these files to the pods."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping
from typing import Any

from .endings import Endings
from .printing import warn
from .sender import Sender

_URL_VARIABLE = "KUBEFLOW_TRAINER_SERVER_URL"
_FLUSH_SECONDS = 30
# The protocol's limits.
_MAX_METRICS = 256
_MAX_NAME_BYTES = 64
_MAX_PATH_BYTES = 1024


def report(
    metrics: Mapping[str, Any] | None = None,
    /,
    *,
    step: int | None = None,
    total_steps: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **more: Any,
) -> None:
    """Records metrics of the job that this process belongs to: `report(loss=0.3, step=40, total_steps=100)`.

    A value is anything that float() takes, such as a tensor of one element. It returns at once and never raises. A
    thread delivers the reports in order, and an exit or a SIGTERM waits for it. Where there is no service to post to,
    a report is printed as a line of JSON.

    `checkpoint` is the path or URL of one that has been written in full. A job that recovers gets the newest in
    TRAINLEDGER_CHECKPOINT.
    """
    try:
        sample = _numbers({"step": step, "total_steps": total_steps, **(metrics or {}), **more})
        path = None if checkpoint is None else _checkpoint_path(checkpoint)
        if not sample and not path:
            return
        if os.environ.get(_URL_VARIABLE):
            _endings.watch()
            _sender.add(sample, path)
            _endings.drain_if_exposed()
        else:
            _sender.print_instead(sample, path)
    except Exception as error:
        warn(f"a report was dropped: {error!r}")


def flush() -> None:
    """Waits until this process's reports are durable. If the service takes none for 30 s, it prints them instead."""
    _sender.drain(_FLUSH_SECONDS)


def _numbers(given: Mapping[str, Any]) -> dict[str, float]:
    sample: dict[str, float] = {}
    for name, value in given.items():
        if value is None:
            continue
        if not isinstance(name, str) or not 0 < len(name.encode("utf-8", "replace")) <= _MAX_NAME_BYTES:
            warn(f"the metric {name!r} is left out: a name is text of 1 to {_MAX_NAME_BYTES} bytes")
        elif len(sample) == _MAX_METRICS:
            warn(f"only the first {_MAX_METRICS} metrics of a report are kept")
        else:
            try:
                number = float(value)
                is_count = name in ("step", "total_steps") or type(value) is int
                sample[name] = int(number) if is_count and abs(number) < 2**53 else number
            except Exception:
                warn(f"the metric {name!r} is left out: this {type(value).__name__} is not one number")
    return sample


def _checkpoint_path(given: Any) -> str | None:
    try:
        path = os.fsdecode(given)
    except Exception:
        warn(f"the checkpoint is left out: this {type(given).__name__} is not a path")
        return None
    # Bytes that are not UTF-8 have become surrogates, which are of the category Cs.
    if any(unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs") for character in path):
        warn("the checkpoint is left out: a path is UTF-8 text on one line, without control characters")
        return None
    if not 0 < len(path.encode()) <= _MAX_PATH_BYTES:
        warn(f"the checkpoint is left out: a path has 1 to {_MAX_PATH_BYTES} bytes")
        return None
    return path


_sender = Sender()
_endings = Endings(_sender)
if os.environ.get(_URL_VARIABLE):
    _endings.watch()  # Only the main thread can, and it may never report.
