"""Ends a JAX process soon after an uncaught exception, prints the stacks of a process that hangs, and has a job with a
snapshot import from that.

As it exits, JAX waits five minutes for the other ranks, which go on training or wait for this one.
"""

import atexit
import contextlib
import faulthandler
import importlib
import os
import sys
from types import TracebackType

_SECONDS_FOR_EXIT_HANDLERS = 3
_STACK_SIGNAL = 63
_STANDARD_ERROR = 2
_print_exception = sys.excepthook


def _limit_exit() -> None:
    sys.stdout.flush()
    # Its watchdog needs no interpreter lock, and exits with 1.
    faulthandler.dump_traceback_later(_SECONDS_FOR_EXIT_HANDLERS, file=os.open(os.devnull, os.O_WRONLY), exit=True)


def _on_exception(kind: "type[BaseException]", error: BaseException, frames: "TracebackType | None") -> None:
    # The last handler to be registered runs first, once the program's threads have ended.
    if "jax" in sys.modules:
        atexit.register(_limit_exit)
    _print_exception(kind, error, frames)


def _in_snapshot(path: str) -> str:
    """PYTHONPATH and an editable install name the user's folder, which may have been edited since."""
    folder, work = os.environ["TRAINLEDGER_LAUNCH_DIR"], os.path.realpath(os.environ["TRAINLEDGER_WORK_DIR"])
    real = os.path.realpath(path)
    if not os.path.isabs(path) or not (real + "/").startswith(folder + "/") or real.startswith(work):
        return path
    own = work + real[len(folder) :]
    # What the snapshot left out, such as a virtual environment, is a link.
    return own if os.path.realpath(own) == own and (os.path.exists(own) or os.path.exists(own + ".py")) else path


def _import_from_snapshot() -> None:
    sys.path[:] = map(_in_snapshot, sys.path)
    # What setuptools writes for an editable install of a package that is not in src/.
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(finder, "MAPPING"):
            finder.MAPPING.update({package: _in_snapshot(path) for package, path in finder.MAPPING.items()})


def _load_hidden_module() -> None:
    """This file stands in front of any other sitecustomize."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this)


sys.excepthook = _on_exception
with contextlib.suppress(RuntimeError, ValueError, OSError):
    faulthandler.register(_STACK_SIGNAL, file=_STANDARD_ERROR)
_load_hidden_module()
if "TRAINLEDGER_WORK_DIR" in os.environ and "TRAINLEDGER_LAUNCH_DIR" in os.environ:
    _import_from_snapshot()
