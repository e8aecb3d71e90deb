"""What `trainledger run` adds before a script's first line, and how long a large folder's snapshot takes.

python -m tests.bench.script_start
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARY = os.environ.get("TRAINLEDGER_BIN", str(Path(__file__).resolve().parents[2] / "build/bin/trainledger"))
REPEATS = 11
FILES = 10_000


def until_first_line(folder: Path, *command: str) -> float:
    """In milliseconds, as the user sees it."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        assert process.stdout.readline()
        took = time.perf_counter() - began
        process.stdout.read()
    assert process.returncode == 0
    return took * 1000


def let_service_stop(state: Path) -> None:
    pid = json.loads((state / "trainledger/ledger.db.d/service.json").read_text())["pid"]
    stat = Path(f"/proc/{pid}/stat")
    while stat.exists() and ") Z" not in stat.read_text():
        time.sleep(0.2)


def show(what: str, times: list[float], beyond: float = 0) -> None:
    print(f"{what}: median {statistics.median(times) - beyond:.0f} ms, slowest {max(times) - beyond:.0f} ms")


def main(scratch: Path) -> None:
    state, small, large = scratch / "state", scratch / "small", scratch / "large"
    os.environ.pop("TRAINLEDGER_SERVER", None)
    os.environ.update(XDG_STATE_HOME=str(state), PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for folder, count in ((small, 20), (large, FILES - 2)):
        for number in range(count):
            module = folder / f"package{number // 1000}/part{number // 50}/module{number}.py"
            module.parent.mkdir(parents=True, exist_ok=True)
            module.write_text(os.urandom(2048).hex())
        (folder / "train.py").write_text("print('first', flush=True)")
        (folder / ".gitignore").write_text("data/\n*.pt\n")
    run = (BINARY, "run", "train.py")

    direct = statistics.median(until_first_line(small, "python", "train.py") for _ in range(REPEATS))
    print(f"the script by itself: {direct:.0f} ms")
    show("added with a new store", [until_first_line(small, *run)], direct)
    show("added with the service running", [until_first_line(small, *run) for _ in range(REPEATS)], direct)
    cold = []
    for number in range(REPEATS):
        let_service_stop(state)
        (small / "edited.py").write_text(str(number))
        cold.append(until_first_line(small, *run))
    show("added with a file edited and the service stopped", cold, direct)

    submit = (BINARY, "run", "--detach", "train.py")
    for what, repeats in (("first", 1), ("later", 5)):
        times = []
        for _ in range(repeats):
            times.append(until_first_line(large, *submit))
            let_service_stop(state)
        show(f"{what} snapshot of {FILES} files, until the job is stored", times)
    show(f"added with {FILES} files", [until_first_line(large, *run) for _ in range(5)], direct)
    let_service_stop(state)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
