"""Recovery of plain scripts: what is retried, who pays, and what the job shows of it."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest
from support.client import Client
from support.legacy import jax_job, pytorch_job, status_in
from support.manifests import FOREVER, Manifest, job, program, replicated_job, runtime, until_exists, with_job, write
from support.processes import Cli, eventually, is_alive, lines_of
from support.recovery import ATTEMPT, DIE, EVICT, annotated, in_attempt, of_attempts, recovering, told
from support.service import Service
from support.studies import Studies, batch_job, experiment, in_order, optimization_job, train_job

SHOW = f'echo "given {ATTEMPT}|$TRAINLEDGER_CHECKPOINT|$TRAINLEDGER_CHECKPOINT_STEP|$TRAINLEDGER_UNFENCED_NODES"'
SAVE = "echo step=10 loss=0.5; echo Checkpoint saved at saved/step-10"
BUG = "echo 'Traceback (most recent call last):'; echo 'ValueError: the batch is broken'; exit 1"


def given(api: Client, name: str = "train") -> list[str]:
    """What SHOW printed in the first rank of each attempt."""
    numbers = range(1, len(api.job(name)["attempts"]) + 1)
    lines = [line for number in numbers for line in api.logs(name, attempt=number, rank=0).splitlines()]
    return [line.removeprefix("given ") for line in lines if line.startswith("given ")]


def test_the_whole_group_restarts_with_the_newest_checkpoint(api: Client, tmp_path: Path) -> None:
    saved = tmp_path / "saved"
    first = f"{SAVE}; touch {saved}; {FOREVER}"
    second = f"{until_exists(saved)}; {DIE}"
    script = f"{SHOW}; " + in_attempt(1, f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {first}; else {second}; fi")
    view = api.run(recovering(job("train", script, numNodes=2)))

    assert given(api) == ["1|||", "2|saved/step-10|10|"]
    assert of_attempts(view, "outcome") == ["Failed", "Succeeded"]
    assert (view["restarts"], view["failure"], view["attempts"][0]["failure"]["rank"]) == (1, None, 1)
    assert (view["recovery"]["retries"], view["recovery"]["countedRetries"]) == (1, 0)
    (decision,) = told(api, "train", "Recovering")
    assert "(rank 1)" in decision and decision.endswith("the job restarts, and spends none of its own restarts")


def test_a_checkpoint_that_was_only_announced_is_not_given(api: Client) -> None:
    steps = "; ".join(f"echo step={n} loss=0.5; echo Saving model checkpoint to out/checkpoint-{n}" for n in (10, 20))
    api.run(recovering(job("train", f"{SHOW}; " + in_attempt(1, f"{steps}; {DIE}"))))
    assert given(api) == ["1|||", "2|out/checkpoint-10|10|"]


def test_a_path_reaches_the_next_attempt_as_it_was_printed(api: Client, tmp_path: Path) -> None:
    path = "out dir/$(HOSTNAME)/$$/é-7.pt"
    (tmp_path / "line").write_text(f"Checkpoint saved at '{path}'\n")
    api.run(recovering(job("train", f"{SHOW}; " + in_attempt(1, f"cat {tmp_path}/line; {DIE}"))))
    assert given(api)[1] == f"2|{path}||"


def test_a_damaged_checkpoint_gives_way_to_the_one_before(api: Client) -> None:
    save_twice = f"{SAVE}; echo step=20 loss=0.4; echo Checkpoint saved at saved/step-20; {DIE}"
    load = "echo 'RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory'"
    view = api.run(recovering(job("train", f"{SHOW}; {in_attempt(1, save_twice)}; {in_attempt(2, load + '; exit 1')}")))
    assert given(api) == ["1|||", "2|saved/step-20|20|", "3|saved/step-10|10|"]
    assert view["recovery"]["countedRetries"] == 0


def test_a_hang_leaves_the_stacks_of_every_rank(api: Client) -> None:
    view = api.run(recovering(job("train", program("hang_once.py"), numNodes=2), stall_after="4s"))
    assert of_attempts(view, "outcome") == ["Failed", "Succeeded"]
    assert told(api, "train", "Recovering")[0].startswith("there was no progress for 4s")
    for rank, function in enumerate(("wait_for_peer", "read_batch")):
        assert f"in {function}" in api.logs("train", attempt=1, rank=rank)
    failure = view["attempts"][0]["failure"]
    assert failure["reason"] == "Hung" and "hang_once.py" in failure["lastOutput"]


def test_the_stacks_of_a_pods_processes_do_not_mix(api: Client) -> None:
    api.run(recovering(job("train", program("hang_deeply.py")), stall_after="4s"))
    frames = [line for line in api.logs("train", attempt=1).splitlines() if "descend" in line]
    assert len(frames) == 32 * 91
    assert all(re.fullmatch(r'  File "[^"]+", line \d+ in descend', frame) for frame in frames)


def test_an_evicted_script_that_exits_with_0_has_not_succeeded(api: Client) -> None:
    leave = "trap 'echo Checkpoint saved at saved/step-12; exit 0' TERM; echo step=12 loss=0.5; kill $PPID"
    view = api.run(recovering(job("train", f"{SHOW}; " + in_attempt(1, f"{leave}; while :; do sleep 0.05; done"))))
    assert given(api) == ["1|||", "2|saved/step-12|12|"]
    assert of_attempts(view, "outcome") == ["Failed", "Succeeded"]
    assert view["attempts"][0]["failure"]["class"] == "preemption"


def test_a_process_that_ignores_sigterm_is_gone_before_the_next_attempt(api: Client, tmp_path: Path) -> None:
    pid = tmp_path / "pid"
    stubborn = f"trap '' TERM; echo $$ >{pid}.new; mv {pid}.new {pid}; {FOREVER}"
    first = f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {stubborn}; else {until_exists(pid)}; {EVICT}; fi"
    script = f"{in_attempt(1, first)}; [ ! -e /proc/$(cat {pid}) ]"
    custom, train = with_job(
        runtime(replicated_job(script=script, pod={"terminationGracePeriodSeconds": 2})), numNodes=2
    )
    assert len(api.run(custom, recovering(train))["attempts"]) == 2


@pytest.mark.parametrize(
    ("restarts", "step", "attempts", "why"),
    [
        (0, "7", 1, "its manifest allows no restart for a fault of its code"),
        (9, "7", 3, "its code failed at step 7 3 times"),
        (2, ATTEMPT + "0", 3, "its manifest allows no more than 2 restarts for faults of its code"),
    ],
    ids=["no restart", "same step", "limit"],
)
def test_a_fault_of_the_code_ends_the_job(api: Client, restarts: int, step: str, attempts: int, why: str) -> None:
    custom = runtime(
        replicated_job(script=f"echo step={step} loss=0.5; {BUG}"), failurePolicy={"maxRestarts": restarts}
    )
    view = api.run(*with_job(recovering(custom)), phase="Failed")
    assert (len(view["attempts"]), view["recovery"]["countedRetries"]) == (attempts, attempts - 1)
    assert (view["failure"]["class"], view["failure"]["cause"]) == ("code", "ValueError: the batch is broken")
    assert told(api, "train", "NotRecovered")[0].endswith(f"the job ends, because {why}")
    api.settled("train")
    assert [item["type"] for item in api.desired("train")["job"]["status"]["conditions"]] == ["Failed"]


def test_a_job_that_gets_no_further_ends_at_its_limit(api: Client) -> None:
    view = api.run(recovering(job("train", EVICT), recovery_limit=1), phase="Failed")
    assert len(view["attempts"]) == 2
    assert told(api, "train", "NotRecovered")[0].endswith("it got no further in 2 attempts in a row")


def test_recovery_goes_on_after_a_kill_of_the_service(service: Service, tmp_path: Path) -> None:
    api, pids, gate = service.api, tmp_path / "pids", tmp_path / "gate"
    first = in_attempt(1, f"{until_exists(gate)}; {SAVE}; {DIE}")
    second = in_attempt(2, f"echo step=20 loss=0.4; echo Checkpoint saved at saved/step-20; {EVICT}")
    api.apply(recovering(job("train", f"{SHOW}; echo $$ >>{pids}; {first}; {second}")))

    # The first fault comes while the service is away, and the service dies again once it has decided on the second.
    (pid,) = eventually(lambda: lines_of(pids))
    service.kill()
    gate.touch()
    eventually(lambda: not is_alive(int(pid)))
    service.start()
    eventually(lambda: len(told(api, "train", "Recovering")) == 2)
    service.kill()
    service.start()

    assert api.ended("train")["recovery"]["retries"] == 2
    assert given(api) == ["1|||", "2|saved/step-10|10|", "3|saved/step-20|20|"]
    assert len(lines_of(pids)) == 3
    service.verify()


def test_a_resumed_job_gets_its_checkpoint(api: Client) -> None:
    api.apply(recovering(job("train", f"{SHOW}; " + in_attempt(1, f"{SAVE}; {FOREVER}"))))
    api.until("train", lambda view: view.get("checkpoint"))
    api.suspend("train")
    api.until("train", lambda view: view["phase"] == "Suspended" and view["pods"][0]["finishedAt"])
    api.resume("train")
    assert api.ended("train")["recovery"]["retries"] == 0
    assert given(api) == ["1|||", "2|saved/step-10|10|"]


@pytest.mark.parametrize(("build", "restart"), [(pytorch_job, None), (pytorch_job, "Never"), (jax_job, "ExitCode")])
def test_a_legacy_job_spends_none_of_its_backoff_limit(
    api: Client, build: Callable[..., Manifest], restart: str | None
) -> None:
    first = f'if [ "${{RANK:-$PROCESS_ID}}" = 0 ]; then {SAVE}; {EVICT}; else {FOREVER}; fi'
    view = api.run(recovering(build(f"{SHOW}; {in_attempt(1, first)}", restart=restart, policy={"backoffLimit": 0})))
    assert given(api) == ["1|||", "2|saved/step-10|10|"]
    assert (view["recovery"]["retries"], view["recovery"]["countedRetries"]) == (1, 0)
    assert "Failed" not in [item["type"] for item in status_in(api, "Succeeded")["conditions"]]


@pytest.mark.parametrize("kind", ["TrainJob", "Job", "OptimizationJob"])
def test_a_trial_recovers(studies: Studies, tmp_path: Path, kind: str) -> None:
    runs = tmp_path / "runs"
    script = f"{SHOW} >>{runs}; {in_attempt(1, f'{SAVE}; {EVICT}')}; echo step=20 loss=0.25"
    if kind == "OptimizationJob":
        study = optimization_job(script, recovery="true")
    else:
        study = experiment(script, shape=batch_job if kind == "Job" else train_job, recovery="true", **in_order(1))
    studies.run(study)
    assert [(trial["phase"], trial["objective"]) for trial in studies.trials()] == [("Succeeded", 0.25)]
    assert lines_of(runs) == ["given 1|||", "given 2|saved/step-10|10|"]


@pytest.mark.parametrize("shape", [train_job, batch_job])
def test_a_trial_that_hangs_restarts_and_one_that_diverges_is_stopped(
    studies: Studies, shape: Callable[..., Manifest]
) -> None:
    hang = f"echo step=1 loss=0.9; {in_attempt(1, FOREVER)}; echo step=2 loss=0.5"
    script = f"if [ $x = 1 ]; then {hang}; else echo step=1 loss=nan; {FOREVER}; fi"
    options = {"recovery": "true", "stall_after": "3s", "stop_on": "diverged", **in_order(1, 2)}
    studies.run(experiment(script, shape=shape, parallel=2, **options))
    hung, diverged = studies.trials()
    assert (hung["phase"], hung["objective"]) == ("Succeeded", 0.5)
    assert (diverged["phase"], diverged["reason"], diverged["runs"]) == ("Failed", "Diverged", 1)


@pytest.mark.parametrize("recovery", ["true", "false"])
def test_a_diverged_job_is_stopped_if_it_asks_for_that(api: Client, recovery: str) -> None:
    script = f"echo step=1 loss=0.5; echo step=2 loss=nan; {FOREVER}"
    api.apply(annotated(job("flagged", script), recovery=recovery))
    api.until("flagged", lambda view: view["progress"]["diverged"])
    view = api.run(annotated(job("train", script), recovery=recovery, stop_on="slow, diverged"), phase="Failed")
    assert (view["reason"], len(view["attempts"])) == ("Diverged", 1)
    assert api.job("flagged")["phase"] == "Running"


def test_a_service_recovers_every_job_that_does_not_opt_out(serve: Callable[..., Service]) -> None:
    api = serve("--recovery").api
    script = f'{SHOW}; [ "{ATTEMPT}" = 2 ] || {{ {EVICT}; }}'
    custom = annotated(runtime(replicated_job(script=script)), recovery="false")
    api.apply(
        job("plain", script),
        annotated(job("out", script), recovery="false"),
        custom,
        job("out-by-runtime", runtime=custom),
        recovering(job("in-again", runtime=custom)),
    )
    for name in ("plain", "in-again"):
        assert len(api.ended(name)["attempts"]) == 2
    for name in ("out", "out-by-runtime"):
        assert api.ended(name, "Failed").get("recovery") is None
        assert given(api, name) == ["|||"]


def test_run_waits_for_the_attempt_that_succeeds(cli: Cli, tmp_path: Path) -> None:
    file = write(tmp_path / "job.yaml", recovering(job("train", f"{in_attempt(1, EVICT)}; echo done in {ATTEMPT}")))
    done = cli("run", "-f", file, "--store", tmp_path / "run.db")
    assert done.stdout.startswith("train: Succeeded")


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("recovery", "yes", 'must be "true" or "false"'),
        ("recovery", "", 'must be "true" or "false"'),
        ("recovery_limit", "-1", "from 0 to 1000"),
        ("recovery_limit", "1001", "from 0 to 1000"),
        ("stall_after", "soon", "must be auto, a duration such as 20m, or 0 for never"),
        ("stall_after", "-5m", "must be auto, a duration such as 20m, or 0 for never"),
        ("stop_on", "diverged,hung", "must be diverged, slow, both with a comma, or none"),
    ],
)
def test_a_bad_annotation_is_refused(api: Client, key: str, value: str, advice: str) -> None:
    for manifest in (job("train", "true"), runtime(replicated_job()), pytorch_job(), experiment(), optimization_job()):
        message = api.apply(annotated(manifest, **{key: value}), status=422)["message"]
        assert f"trainledger/{key.replace('_', '-')}" in message and advice in message
    assert not api.jobs()


def test_only_the_work_after_the_checkpoint_is_lost(api: Client, tmp_path: Path) -> None:
    def steps(*numbers: int) -> str:
        return "; ".join(f"sleep 0.2; echo step={number} loss=0.5" for number in numbers)

    first = f"{steps(1, 2)}; echo Checkpoint saved at saved/step-2; {steps(3, 4)}; {EVICT}"
    script = f"{in_attempt(1, first)}; {steps(3, 4, 5)}; {until_exists(tmp_path / 'gate')}"
    api.apply(recovering(job("train", script, resourcesPerNode={"limits": {"nvidia.com/gpu": 8}}), stall_after="20m"))
    api.until("train", lambda view: view["progress"]["step"] == 5)
    described = " ".join(api.cli("describe", "train").stdout.split())
    for expected in (
        "Goodput: ",
        "Advice: at its rate of failures, save a checkpoint every ",
        "Checkpoint: saved/step-2 at step 2",
        "Recovery: on; a silence of 20m00s is a hang",
        "the job restarts, and spends none of its own restarts",
        "attempt 2 went on from step 2",
    ):
        assert expected in described

    (tmp_path / "gate").touch()
    view = api.ended("train")
    assert (of_attempts(view, "resumedFromStep"), of_attempts(view, "lastStep")) == ([None, 2], [4, 5])
    before, after = of_attempts(view, "seconds")
    assert before["productive"] > 0 and before["lost"] > 0 and after["lost"] == 0
    assert 0 < view["gpuHoursLost"] < view["attempts"][0]["gpuHours"]
    goodput = view["goodput"]
    assert goodput["seconds"] == pytest.approx({part: before[part] + after[part] for part in before}, abs=0.002)
    whole = sum(goodput["seconds"].values()) + goodput["waitingSeconds"]
    assert goodput["ratio"] == pytest.approx(goodput["seconds"]["productive"] / whole, abs=0.002)
    points = [(point["attempt"], point["step"]) for point in api.curve("train", "loss")]
    assert points == [(1, 1), (1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (2, 5)]


def test_uneven_steps_do_not_hide_which_checkpoint_was_resumed(api: Client) -> None:
    """As in Transformers, whose bar tells of steps between those that it logs."""
    first = f"echo step=6 loss=0.6; {SAVE}; echo step=14 loss=0.4; echo step=15 loss=0.4; {EVICT}"
    view = api.run(recovering(job("train", f"{in_attempt(1, first)}; echo step=14 loss=0.4; echo step=18 loss=0.3")))
    assert of_attempts(view, "resumedFromStep") == [None, 10]


def test_all_of_an_attempt_is_lost_if_the_next_ignores_its_checkpoint(api: Client) -> None:
    view = api.run(recovering(job("train", f"echo step=5 loss=0.7; sleep 0.2; {SAVE}; {in_attempt(1, EVICT)}")))
    assert told(api, "train", "Continued") == ["attempt 2 began from the start"]
    assert of_attempts(view, "resumedFromStep") == [None, 0]
    assert view["attempts"][0]["seconds"]["productive"] == 0
