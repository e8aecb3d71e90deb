"""Child processes of the harness."""

import socket
import subprocess

from .waiting import SLOWNESS


def free_ports(count: int) -> list[int]:
    held = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in held]
    for listener in held:
        listener.close()
    return ports


def stop(process: subprocess.Popen, patience: float = 20 * SLOWNESS) -> int:
    process.terminate()
    try:
        return process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
