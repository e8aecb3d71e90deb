"""A scripted log of jobs that lose work or slow down, and of a node in quarantine. None of the jobs has ended."""

from .scripted_log import HOUR, MINUTE, Job, Log, rfc3339

TAG = "<b>x</b>"


def train(scripted: Job, since: int, steps: range, minutes: int = 1) -> None:
    for number, step in enumerate(steps, start=1):
        scripted.report(since + number * minutes * MINUTE, step, step=step, loss=100 - step)


def crash_and_go_back(log: Log, name: str, *, advice: bool) -> None:
    """Each attempt starts for 2 minutes. The first dies at step 10, and 4 minutes later the second goes on from 6."""
    scripted = Job(log, "default", name, HOUR)
    scripted.run(HOUR, HOUR)
    train(scripted, HOUR + 2 * MINUTE, range(1, 11))
    saved = {"trainerStatus": {"lastUpdatedTime": rfc3339(HOUR + 8 * MINUTE)}, "checkpoint": "/runs/step-6"}
    log.add(HOUR + 8 * MINUTE, scripted.uid, "progress.reported", saved)
    scripted.exit(HOUR + 12 * MINUTE, code=1)
    decision = {"trouble": "Failure", "class": "infrastructure", "blame": "Shown", "attempt": 1, "retries": True}
    decision |= {"advice": advice, "evidence": f"node-0 printed {TAG}", "verdict": "the job restarts"}
    log.add(HOUR + 12 * MINUTE, scripted.uid, "recovery.decided", decision)
    if not advice:
        log.add(HOUR + 13 * MINUTE, scripted.uid, "attempt.planned", {"attempt": 2, "excluded": ["gpu-3", "gpu-7"]})
    scripted.restart(HOUR + 16 * MINUTE)
    scripted.run(HOUR + 16 * MINUTE, HOUR + 16 * MINUTE)
    train(scripted, HOUR + 18 * MINUTE, range(7, 19))


def setbacks() -> str:
    log = Log()
    crash_and_go_back(log, "recovered", advice=False)
    crash_and_go_back(log, "advised", advice=True)
    slow = Job(log, "default", "slow", HOUR)
    slow.run(HOUR, HOUR)
    train(slow, HOUR, range(1, 41))
    train(slow, HOUR + 40 * MINUTE, range(41, 61), minutes=2)
    quarantine = {"since": rfc3339(HOUR), "reason": "failures began on it", "automatic": True}
    record = {"name": "gpu-7", "quarantine": quarantine}
    log.add(HOUR, "store", "node.recorded", {"change": "Quarantined", "record": record})
    return log.text()
