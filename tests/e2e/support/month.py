"""March 2025 on a cluster. Each story tells what happened, and then, as a timesheet, what that should cost."""

from collections.abc import Callable
from dataclasses import dataclass

from .scripted_log import GIB, HOUR, MINUTE, Job, Log, milliseconds

QUEUE = "kueue.x-k8s.io/queue-name"
A100, H100 = "NVIDIA-A100", "NVIDIA-H100"

# From when how many pods are held, and for what; it lasts until the next line.
Timesheet = list[tuple[str, int, str]]


@dataclass
class Story:
    job: Job
    timesheet: Timesheet


def at(time: str) -> int:
    """Month, day and time, as in "03-31 23:59"."""
    return milliseconds(f"2025-{time}:00Z")


def vision(log: Log, name: str, created: str, submitter: str = "alice", ranks: int = 2) -> Job:
    labels = {"team": "vision", QUEUE: "research"}
    return Job(log, "vision", name, at(created), ranks, 4, A100, 8000, 32 * GIB, "torch", submitter, labels)


def language(log: Log, name: str, created: str, queue: str = "production", ranks: int = 4) -> Job:
    labels = {"team": "language", QUEUE: queue}
    return Job(log, "language", name, at(created), ranks, 8, H100, 96_000, 1536 * GIB, "deepspeed", "bob", labels)


def started_in_february(log: Log) -> Story:
    job = vision(log, "early", "02-28 20:00")
    job.run(at("02-28 20:00"), at("02-28 20:30"))
    job.succeed(at("03-01 06:00"))
    return Story(job, [("02-28 20:00", 2, "startup"), ("02-28 20:30", 2, "productive"), ("03-01 06:00", 0, "")])


def ranks_come_and_go_apart(log: Log) -> Story:
    job = vision(log, "resnet", "03-03 07:00")
    job.create_pods(at("03-03 07:00"))
    job.schedule(at("03-03 08:00"), 0)
    job.start(at("03-03 08:10"), 0)
    job.schedule(at("03-03 08:30"), 1)
    job.start(at("03-03 09:00"), 1)
    job.exit(at("03-03 18:00"), 1)
    job.succeed(at("03-03 19:00"))
    return Story(
        job,
        [
            ("03-03 08:00", 1, "startup"),
            ("03-03 08:30", 2, "startup"),
            ("03-03 09:00", 2, "productive"),
            ("03-03 18:00", 1, "productive"),
            ("03-03 19:00", 0, ""),
        ],
    )


def restarted_twice_around_a_gap(log: Log) -> Story:
    job = language(log, "llama", "03-05 00:00")
    job.run(at("03-05 00:00"), at("03-05 00:15"))
    job.miss(at("03-05 02:00"), at("03-05 03:00"))
    job.exit(at("03-05 06:00"), 2, code=1)
    job.restart(at("03-05 06:00"))
    job.stop(at("03-05 06:00"), at("03-05 06:15"))
    job.run(at("03-05 06:30"), at("03-05 06:45"))
    job.exit(at("03-05 07:30"), code=137)
    job.restart(at("03-05 07:30"))
    job.run(at("03-05 08:00"), at("03-05 08:15"))
    job.succeed(at("03-08 08:15"))
    return Story(
        job,
        [
            ("03-05 00:00", 4, "lost"),
            ("03-05 02:00", 4, "unobserved"),
            ("03-05 03:00", 4, "lost"),
            ("03-05 06:00", 3, "lost"),
            ("03-05 06:15", 0, ""),
            ("03-05 06:30", 4, "lost"),
            ("03-05 07:30", 0, ""),
            ("03-05 08:00", 4, "startup"),
            ("03-05 08:15", 4, "productive"),
            ("03-08 08:15", 0, ""),
        ],
    )


def suspended_for_two_days(log: Log) -> Story:
    job = vision(log, "detect", "03-10 09:00", submitter="carol")
    job.run(at("03-10 09:00"), at("03-10 09:15"))
    job.suspend(at("03-10 17:00"))
    job.stop(at("03-10 17:00"), at("03-10 17:15"))
    job.suspend(at("03-12 09:00"), suspended=False)
    job.run(at("03-12 09:30"), at("03-12 09:45"))
    job.succeed(at("03-12 21:45"))
    return Story(
        job,
        [
            ("03-10 09:00", 2, "startup"),
            ("03-10 09:15", 2, "productive"),
            ("03-10 17:15", 0, ""),
            ("03-12 09:30", 2, "startup"),
            ("03-12 09:45", 2, "productive"),
            ("03-12 21:45", 0, ""),
        ],
    )


def stalled_twice(log: Log) -> Story:
    job = language(log, "bert", "03-14 10:00", queue="research", ranks=1)
    job.run(at("03-14 10:00"), at("03-14 10:15"))
    for time, percentage in (("10:20", 10), ("10:30", 20)):
        job.report(at(f"03-14 {time}"), percentage)
    job.stall()
    for time, percentage in (("13:30", 30), ("13:40", 60), ("13:50", 80), ("14:00", 99)):
        job.report(at(f"03-14 {time}"), percentage)
    job.stall()
    job.miss(at("03-14 14:30"), at("03-14 14:45"))
    job.succeed(at("03-14 15:00"))
    return Story(
        job,
        [
            ("03-14 10:00", 1, "startup"),
            ("03-14 10:15", 1, "productive"),
            ("03-14 10:30", 1, "stalled"),
            ("03-14 13:30", 1, "productive"),
            ("03-14 14:00", 1, "stalled"),
            ("03-14 14:30", 1, "unobserved"),
            ("03-14 14:45", 1, "stalled"),
            ("03-14 15:00", 0, ""),
        ],
    )


def failed_without_gpus_or_labels(log: Log) -> Story:
    job = Job(log, "data", "tokenize", at("03-16 00:00"), ranks=3, cpu_millis=1500, memory_bytes=10**9, runtime="plain")
    job.run(at("03-16 00:00"), at("03-16 00:01"))
    job.exit(at("03-16 04:00"), code=1)
    job.finish(at("03-16 04:00"), succeeded=False)
    return Story(job, [("03-16 00:00", 3, "lost"), ("03-16 04:00", 0, "")])


def deleted_with_a_name_that_was_used(log: Log) -> Story:
    job = vision(log, "early", "03-18 12:00", submitter="carol", ranks=1)
    job.run(at("03-18 12:00"), at("03-18 12:15"))
    job.delete(at("03-18 14:00"))
    job.stop(at("03-18 14:00"), at("03-18 14:15"))
    return Story(job, [("03-18 12:00", 1, "startup"), ("03-18 12:15", 1, "productive"), ("03-18 14:15", 0, "")])


def never_scheduled(log: Log) -> Story:
    job = language(log, "too-big", "03-19 00:00", ranks=16)
    job.create_pods(at("03-19 00:00"))
    return Story(job, [])


def more_restarts_than_a_view_keeps(log: Log) -> Story:
    """Its GPUs are of no named type."""
    labels = {"team": "vision"}
    job = Job(log, "data", "flaky", at("03-20 00:00"), gpus=1, submitter='=carol, "ops"', labels=labels)
    for hour in range(24):
        start = at("03-20 00:00") + hour * HOUR
        job.run(start, start + MINUTE)
        job.exit(start + HOUR, code=1)
        job.restart(start + HOUR)
    job.run(at("03-21 00:00"), at("03-21 00:30"))
    job.succeed(at("03-21 02:00"))
    return Story(
        job,
        [
            ("03-20 00:00", 1, "lost"),
            ("03-21 00:00", 1, "startup"),
            ("03-21 00:30", 1, "productive"),
            ("03-21 02:00", 0, ""),
        ],
    )


def ended_during_a_gap(log: Log) -> Story:
    job = vision(log, "segment", "03-25 00:00")
    job.run(at("03-25 00:00"), at("03-25 00:15"))
    job.miss(at("03-25 10:00"), at("03-25 16:00"))
    job.exit(at("03-25 12:00"), seen=at("03-25 16:00"))
    job.finish(at("03-25 16:00"))
    return Story(
        job,
        [
            ("03-25 00:00", 2, "startup"),
            ("03-25 00:15", 2, "productive"),
            ("03-25 10:00", 2, "unobserved"),
            ("03-25 12:00", 0, ""),
        ],
    )


def fails_in_april(log: Log) -> Story:
    """What it held in March is lost too."""
    job = language(log, "mixtral", "03-31 20:00", ranks=2)
    job.run(at("03-31 20:00"), at("03-31 20:15"))
    job.exit(at("04-01 03:00"), code=1)
    job.finish(at("04-01 03:00"), succeeded=False)
    return Story(job, [("03-31 20:00", 2, "lost"), ("04-01 03:00", 0, "")])


def still_running(log: Log) -> Story:
    job = vision(log, "diffuse", "03-30 00:00")
    job.run(at("03-30 00:00"), at("03-30 00:15"))
    job.miss(at("04-02 23:00"), at("04-03 00:00"))
    return Story(
        job,
        [
            ("03-30 00:00", 2, "startup"),
            ("03-30 00:15", 2, "productive"),
            ("04-02 23:00", 2, "unobserved"),
            ("04-03 00:00", 0, ""),  # The log ends here, and no window goes further.
        ],
    )


STORIES: list[Callable[[Log], Story]] = [
    started_in_february,
    ranks_come_and_go_apart,
    restarted_twice_around_a_gap,
    suspended_for_two_days,
    stalled_twice,
    failed_without_gpus_or_labels,
    deleted_with_a_name_that_was_used,
    never_scheduled,
    more_restarts_than_a_view_keeps,
    ended_during_a_gap,
    fails_in_april,
    still_running,
]
