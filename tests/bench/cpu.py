"""A process's CPU time."""

import ctypes
import time


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too, and finer than the ticks of /proc."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value)


def await_idleness(pid: int) -> None:
    """So that earlier work is not charged to what follows. A process that stays busy for a minute is taken as it is."""
    for _ in range(120):
        before = cpu_seconds(pid)
        time.sleep(0.5)
        if cpu_seconds(pid) - before < 0.02:
            return
