"""The service dies; its pods and its log do not."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from support.client import View
from support.manifests import FOREVER, container, job, program, replicated_job, runtime, until_exists, with_job
from support.processes import PATIENCE, eventually, is_alive, lines_of
from support.service import Service

RANKS = range(3)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_twenty_kills_lose_and_repeat_nothing(service: Service, tmp_path: Path, seed: int) -> None:
    api, dice = service.api, random.Random(seed)
    runs = tmp_path / "runs"
    manifests = with_job(
        runtime(
            replicated_job("prepare", f"echo prepare >>{runs}"),
            replicated_job(
                after={"prepare": "Complete"},
                pod={"initContainers": [container("first", f"echo init-$JOB_COMPLETION_INDEX >>{runs}")]},
            ),
        ),
        command=program("steady_reporter.py", tmp_path),
        numNodes=len(RANKS),
    )
    served: list[View] = []
    uids = set()

    def kill_within(seconds: float) -> None:
        # Skewed to short delays, so that a fast machine is caught mid-step too.
        time.sleep(seconds * dice.random() ** 3)
        service.kill()

    def apply() -> None:
        uids.add(api.apply(*manifests)["items"][1]["uid"])

    # Three kills around the apply, which a client repeats until it is answered.
    with ThreadPoolExecutor(1) as pool:
        for _ in range(3):
            applying = pool.submit(apply)
            kill_within(0.02)
            if not isinstance(applying.exception(), requests.RequestException):
                applying.result()
            service.start()
    apply()

    # Seven while the pods start.
    for _ in range(7):
        kill_within(0.04)
        service.start()

    # Four while they report.
    for rank in RANKS:
        eventually((tmp_path / f"acknowledged-{rank}").exists)
    for _ in range(4):
        served += api.events(after=len(served))
        kill_within(0.4)
        time.sleep(dice.uniform(0, 0.1))
        service.start()

    # Two as each pod exits.
    for rank in RANKS:
        served += api.events(after=len(served))
        (tmp_path / f"stop-{rank}").touch()
        for _ in range(2):
            kill_within(0.06)
            service.start()

    view = api.ended("train")
    assert uids == {view["uid"]} == {listed["uid"] for listed in api.jobs()}
    assert sorted(lines_of(runs)) == sorted(["prepare"] + [f"{part}-{r}" for part in ("init", "node") for r in RANKS])
    assert [(pod["phase"], pod["restarts"]) for pod in view["pods"]] == [("Succeeded", 0)] * (len(RANKS) + 1)
    assert len(view["attempts"]) == 1
    assert api.timeline("train").count("JobSetCreated") == 1
    for rank in RANKS:
        steps = list(range(1, int((tmp_path / f"steps-{rank}").read_text()) + 1))
        assert [point["step"] for point in api.curve("train", "loss", source=f"node-0-{rank}")] == steps
        assert api.logs("train", rank=rank, container="node") == "".join(f"step={n} loss={1 / n}\n" for n in steps)
        stored = [point["value"] for point in api.curve("train", f"rank{rank}", source="report")]
        assert len(stored) == len(set(stored))
        assert set(lines_of(tmp_path / f"acknowledged-{rank}")) <= set(stored)
    assert api.events()[: len(served)] == served
    service.verify()


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_pods_that_end_unseen_keep_exit_code_and_output(service: Service, tmp_path: Path, ending: str) -> None:
    api, gate, pids = service.api, tmp_path / "gate", tmp_path / "pids"
    script = f"echo $$ >>{pids}; echo before; {until_exists(gate)}; echo loss=0.5; printf 'last words'; exit"
    api.apply(job("good", f"{script} 0"), job("bad", f"{script} 7"))
    eventually(lambda: len(lines_of(pids)) == 2)
    getattr(service, ending)()

    assert all(is_alive(int(pid)) for pid in lines_of(pids))
    gate.touch()
    eventually(lambda: not any(is_alive(int(pid)) for pid in lines_of(pids)))
    service.start()

    api.ended("good")
    failure = api.ended("bad", "Failed")["failure"]
    assert (failure["exitCode"], failure["lastOutput"]) == (7, "before\nloss=0.5\nlast words")
    for name in ("good", "bad"):
        assert api.logs(name) == "before\nloss=0.5\nlast words"
        assert [point["value"] for point in api.curve(name, "loss")] == ["0.5"]
    assert len(lines_of(pids)) == 2


def test_a_pod_that_is_found_again_can_be_stopped(service: Service, tmp_path: Path) -> None:
    service.api.apply(job("train", f"echo $$ >{tmp_path}/pid; {FOREVER}"))
    (pid,) = eventually(lambda: lines_of(tmp_path / "pid"))
    service.kill()
    service.start()
    service.api.running("train")
    service.api.delete("train")
    assert [pod["phase"] for pod in service.api.ended("train", "Failed")["pods"]] == ["Stopped"]
    assert not is_alive(int(pid))


def test_a_pod_whose_supervisor_is_killed_fails_and_leaves_nothing(service: Service, tmp_path: Path) -> None:
    service.api.apply(job("train", f"setsid sleep 600 & echo $PPID $$ $! >{tmp_path}/pids; {FOREVER}"))
    supervisor, *others = map(int, eventually(lambda: lines_of(tmp_path / "pids"))[0].split())
    os.kill(supervisor, signal.SIGKILL)
    failure = service.api.ended("train", "Failed")["failure"]
    assert (failure["reason"], failure["class"]) == ("ContainerStatusUnknown", "infrastructure")
    eventually(lambda: not any(map(is_alive, others)))


def test_wait_sits_out_a_restart(service: Service, tmp_path: Path) -> None:
    service.api.apply(job("train", until_exists(tmp_path / "gate")))
    waiting = service.cli.start("wait", "train", "--progress")
    try:
        assert waiting.stderr
        assert waiting.stderr.readline().startswith("train")
        service.kill()
        (tmp_path / "gate").touch()
        time.sleep(0.5)
        service.start()
        assert waiting.communicate(timeout=PATIENCE)[0].startswith("train: Succeeded")
    finally:
        waiting.kill()


def test_a_deadline_survives_a_kill(service: Service) -> None:
    service.api.apply(job("train", FOREVER, spec={"activeDeadlineSeconds": 1}))
    service.kill()
    service.start()
    assert service.api.ended("train", "Failed")["reason"] == "DeadlineExceeded"
