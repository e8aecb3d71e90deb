"""Ends a JAX process soon after an uncaught exception, and prints the stacks of a process that hangs.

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
