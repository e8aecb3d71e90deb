"""Drains the reports before a process ends by an exit, by os._exit() or by SIGTERM."""

from __future__ import annotations

import atexit
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from .sender import Sender

_PATIENCE_AT_EXIT_SECONDS = 30
# A small part of a pod's grace period, which the program's own handler may need for a checkpoint.
_LIMIT_IN_A_HURRY_SECONDS = 3
_LOOK_SECONDS = 0.1

# signal.getsignal() takes longer than a whole report, to turn the handler into an enum.
_handler_of: Callable[[int], Any] = sys.modules["_signal"].getsignal
_SIGTERM = int(signal.SIGTERM)
_UNSEEN = object()


class Endings:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._handler: Any = _UNSEEN
        self._wakeup: tuple[int, int] | None = None
        self._masks: dict[int, set[int | signal.Signals]] = {}
        self._is_hooked = self._is_terminated = False
        self._is_exiting = not threading.main_thread().is_alive()
        atexit.register(self._at_exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_parent=self._unblock, after_in_child=self._in_child)

    def watch(self) -> None:
        """Steps in front of SIGTERM's handler, again whenever the program has set another."""
        if _handler_of(_SIGTERM) is self._handler:
            return
        if not self._is_hooked:
            self._is_hooked = True
            self._hook_immediate_exit()
        if threading.current_thread() is not threading.main_thread():
            return
        found = signal.getsignal(_SIGTERM)
        if callable(found) and not isinstance(found, _Handler):
            signal.signal(_SIGTERM, _Handler(self._terminating, found))
        elif found == signal.SIG_DFL and not _is_caught_natively():
            signal.signal(_SIGTERM, _Handler(self._terminating, None))
            self._start_deputy()
        self._handler = _handler_of(_SIGTERM)

    def drain_if_exposed(self) -> None:
        """A report is not left in the queue if nothing would drain it later."""
        if self._is_terminated:
            self._hurry()
        elif self._is_exiting:
            # By then Python has frozen the thread.
            self._sender.drain(0 if sys.is_finalizing() else _PATIENCE_AT_EXIT_SECONDS)
        elif self._handler is _UNSEEN:
            self._hurry()

    def _hurry(self) -> None:
        self._sender.drain(_LIMIT_IN_A_HURRY_SECONDS, _LIMIT_IN_A_HURRY_SECONDS)

    def _at_exit(self) -> None:
        self._is_exiting = True
        self.drain_if_exposed()

    def _terminating(self) -> None:
        self._is_terminated = True
        self._hurry()

    def _hook_immediate_exit(self) -> None:
        """It runs no exit handlers, and is how forked children leave, those of multiprocessing among them."""
        leave = os._exit

        def _exit(status: int) -> NoReturn:
            with suppress(BaseException):
                self._hurry()
            leave(status)

        os._exit = _exit

    def _start_deputy(self) -> None:
        if self._wakeup or os.name != "posix":
            return
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        self._wakeup = (reading, writing)
        if (theirs := signal.set_wakeup_fd(writing, warn_on_full_buffer=False)) != -1:
            signal.set_wakeup_fd(theirs)
            return
        with suppress(RuntimeError):
            threading.Thread(target=self._deputize, args=(reading,), name="trainledger-sigterm", daemon=True).start()

    def _deputize(self, wakeup: int) -> None:
        """Python runs no handler while the main thread hangs in a library, where SIGTERM would have ended it."""
        signals = select.poll()
        signals.register(wakeup, select.POLLIN)
        with suppress(OSError, ImportError):
            while True:
                # A program's own handler may put ours back as it runs, so one look afterwards is not enough.
                was_fatal = _is_fatal()
                if signals.poll(1000 * _LOOK_SECONDS) and _SIGTERM in os.read(wakeup, 4096):
                    self._terminating()
                    if was_fatal and _is_fatal():
                        import ctypes  # signal.signal() is only for the main thread.

                        ctypes.CDLL(None).signal(_SIGTERM, None)
                        os.kill(os.getpid(), _SIGTERM)

    def _before_fork(self) -> None:
        """Until the child has its own state, a SIGTERM for it would be lost, and be taken for one of the parent's."""
        if self._wakeup:
            self._masks[threading.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, [_SIGTERM])

    def _unblock(self) -> None:
        if (mask := self._masks.pop(threading.get_ident(), None)) is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _in_child(self) -> None:
        self._sender.forget()
        self._handler, self._is_terminated, self._is_exiting = _UNSEEN, False, False
        if _is_fatal():
            signal.signal(_SIGTERM, signal.SIG_DFL)
        if self._wakeup:
            if (theirs := signal.set_wakeup_fd(-1)) != self._wakeup[1]:
                signal.set_wakeup_fd(theirs)
            for descriptor in self._wakeup:
                os.close(descriptor)
            self._wakeup = None
        self._unblock()


class _Handler:
    """Drains, and then does what SIGTERM would have done: call the program's handler, or end the process."""

    def __init__(self, drain: Callable[[], None], behind: Callable[[int, FrameType | None], object] | None) -> None:
        self._drain = drain
        self.behind = behind

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._drain()
        if self.behind:
            self.behind(number, frame)
        # A later handler that calls the one before it, as Lightning's does, would not have called the default.
        elif _handler_of(_SIGTERM) is self:
            signal.signal(_SIGTERM, signal.SIG_DFL)
            os.kill(os.getpid(), _SIGTERM)


def _is_fatal() -> bool:
    handler = _handler_of(_SIGTERM)
    return isinstance(handler, _Handler) and not handler.behind


def _is_caught_natively() -> bool:
    """Python does not know of a handler that a library has set from C, as JAX does to learn of a preemption."""
    with suppress(OSError), open("/proc/self/status", "rb") as status:
        return any(line.startswith(b"SigCgt:") and int(line[7:], 16) >> (_SIGTERM - 1) & 1 for line in status)
    return False
