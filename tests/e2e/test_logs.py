"""A job's output."""

import shutil
from pathlib import Path

import pytest
from support.client import Client
from support.manifests import FOREVER, container, env, job, replicated_job, runtime, until_exists, with_job
from support.processes import PATIENCE, eventually, tools
from support.service import Service
from support.studies import Studies, experiment


def test_choosing_pod_rank_container_and_tail(api: Client, tmp_path: Path) -> None:
    in_turn = f"[ $JOB_COMPLETION_INDEX = 0 ] || {until_exists(tmp_path / 'gate')}"
    script = f"{in_turn}; echo out $JOB_COMPLETION_INDEX; echo err $JOB_COMPLETION_INDEX >&2"
    node = replicated_job(script=script, pod={"initContainers": [container("setup", "echo set up")]})
    api.apply(*with_job(runtime(node), numNodes=2))
    api.printed("train", "err 0")
    (tmp_path / "gate").touch()
    first, second = (pod["name"] for pod in api.ended("train")["pods"])

    for options, expected in [
        ({"rank": 1, "container": "node"}, ["out 1", "err 1"]),
        ({"pod": first, "container": "setup"}, ["set up"]),
        ({"rank": 0, "container": "node", "tail": 1}, ["err 0"]),
        ({"tail": 0}, []),
        ({"pod": second}, [f"[{second}/setup] set up", f"[{second}/node] out 1", f"[{second}/node] err 1"]),
        ({"container": "node", "tail": 1, "attempt": 1}, [f"[{first}/node] err 0", f"[{second}/node] err 1"]),
    ]:
        assert api.logs("train", **options).splitlines() == expected, options
        flags = [f"--{name}={value}" for name, value in options.items()]
        assert api.cli("logs", "train", *flags).stdout.splitlines() == expected, options

    for query in ({"rank": 2}, {"pod": "nobody"}, {"container": "nobody"}, {"attempt": 2}):
        api.request("GET", api.path("train", "/logs"), params=query, status=404)
    api.request("GET", api.path("train", "/logs"), params={"tail": -1}, status=400)


def test_follow_shows_lines_as_they_come_and_ends_with_the_job(api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"echo first; {until_exists(tmp_path / 'gate')}; printf last", spec={"suspend": True}))
    follower = api.service.cli.start("logs", "train", "-n", api.namespace, "--follow")
    try:
        api.resume("train")
        assert follower.stdout
        assert follower.stdout.readline() == "first\n"
        assert follower.poll() is None
        (tmp_path / "gate").touch()
        assert follower.communicate(timeout=PATIENCE) == ("last", "")
        assert follower.returncode == 0
    finally:
        follower.kill()


def test_follow_goes_on_through_a_restart(api: Client, tmp_path: Path) -> None:
    gate, failed = tmp_path / "gate", tmp_path / "failed"
    script = f"if [ -e {failed} ]; then echo second; else echo first; {until_exists(gate)}; touch {failed}; exit 1; fi"
    api.apply(*with_job(runtime(replicated_job(script=script), failurePolicy={"maxRestarts": 1})))
    with api.request("GET", api.path("train", "/logs"), params={"follow": "true"}, stream=True) as response:
        gate.touch()
        assert response.text == "first\nsecond\n"


def test_long_output_arrives_whole_and_in_order(api: Client) -> None:
    api.run(job("train", "seq 200000; head -c 600000 /dev/zero | tr '\\0' x"))
    assert api.logs("train").split("\n") == [*map(str, range(1, 200_001)), "x" * 600_000]


def test_a_flood_is_capped_on_disk_and_its_end_is_kept(service: Service) -> None:
    flood = 200_000_000
    view = service.api.run(job("train", f"yes {'x' * 999} | head -c {flood}; echo the end; exit 1"), phase="Failed")
    assert view["failure"]["lastOutput"].endswith("x\nthe end\n")
    assert service.api.logs("train", tail=1) == "the end\n"
    assert sum(file.stat().st_size for file in service.directory.rglob("*")) < flood / 2


def test_output_is_not_rotated_away_before_it_is_read(service: Service, tmp_path: Path) -> None:
    api, gate, done = service.api, tmp_path / "gate", tmp_path / "done"
    # A thousand points of a rising loss, in 100 MB of chatter.
    curve = f"yes {'x' * 999} | head -n 100000 | awk 'NR % 100 == 1 {{ print \"loss=\" ++point }} 1'"
    studies = Studies(api)
    api.apply(experiment(f"{until_exists(gate)}; {curve}; touch {done}"))
    (trial,) = studies.running()
    service.stop()
    gate.touch()
    eventually(done.exists)
    service.start()
    assert studies.ended()["best"]["objective"] == 1
    assert [int(point["value"]) for point in api.curve(trial["name"], "loss")] == list(range(1, 1001))


def test_the_lines_of_several_pods_are_in_the_order_of_time(api: Client, tmp_path: Path) -> None:
    turns = [f"{until_exists(tmp_path / str(turn))}; echo {turn}" for turn in range(3)]
    script = f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {turns[0]}; {turns[2]}; else {turns[1]}; fi"
    api.apply(job("train", script, numNodes=2))
    api.running("train")
    for turn in range(3):
        (tmp_path / str(turn)).touch()
        api.printed("train", f"] {turn}\n")
    assert [line.split()[1] for line in api.logs("train").splitlines()] == ["0", "1", "2"]


def test_every_attempt_can_be_read_and_a_pod_belongs_to_one(api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"echo >>{tmp_path}/runs; echo run `wc -l <{tmp_path}/runs`.; {FOREVER}"))
    first = api.running("train")["pods"][0]["name"]
    for attempt in range(1, 23):
        api.until("train", lambda view, count=attempt: view["phase"] == "Running" and len(view["attempts"]) == count)
        api.printed("train", f"run {attempt}.")
        api.suspend("train")
        api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
        api.resume("train")
    assert first not in [pod["name"] for pod in api.job("train")["pods"]]
    assert api.logs("train", attempt=1) == api.logs("train", pod=first) == "run 1.\n"
    api.request("GET", api.path("train", "/logs"), params={"pod": first, "attempt": 22}, status=404)


def test_output_that_is_gone_is_told_from_none(service: Service) -> None:
    api = service.api
    api.run(job("silent", "true"))
    (pod,) = api.run(job("train", "echo trained"))["pods"]
    shutil.rmtree(service.directory / "ledger.db.d/pods" / pod["uid"])
    assert api.logs("silent") == ""
    api.get(api.path("train", "/logs"), status=410)


def test_grep_searches_every_rank_and_attempt_unless_narrowed(api: Client) -> None:
    script = f"echo calm; echo found $JOB_COMPLETION_INDEX a; echo found $JOB_COMPLETION_INDEX b; {FOREVER}"
    api.apply(job("train", script, numNodes=2))
    api.printed("train", " b\n", times=2)
    api.suspend("train")
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.resume("train")
    pods = api.until("train", lambda view: len(view["pods"]) == 4 and view["phase"] == "Running")["pods"]
    api.printed("train", " b\n", times=2)

    def found(*chosen: int) -> list[str]:
        return [
            f"[attempt {pods[index]['attempt']}] [{pods[index]['name']}] found {pods[index]['rank']} {letter}"
            for index in chosen
            for letter in "ab"
        ]

    assert [(pod["attempt"], pod["rank"]) for pod in pods] == [(1, 0), (1, 1), (2, 0), (2, 1)]
    for options, expected in [
        ({"grep": "found"}, found(0, 1, 2, 3)),
        ({"grep": "^found 1 [ab]$"}, found(1, 3)),
        ({"grep": "(?i)FOUND", "attempt": 1}, found(0, 1)),
        ({"grep": "found", "rank": 0}, found(0, 2)),
        ({"grep": "found", "rank": 1, "attempt": 2}, found(3)),
        ({"grep": "found", "pod": pods[1]["name"]}, found(1)),
        ({"grep": "FOUND"}, []),
        ({"grep": "attempt|train-node"}, []),
        ({"grep": r"calm\sfound"}, []),
    ]:
        assert api.logs("train", **options).splitlines() == expected, options
        flags = [f"--{name}={value}" for name, value in options.items()]
        assert api.cli("logs", "train", *flags).stdout.splitlines() == expected, options
    api.request("GET", api.path("train", "/logs"), params={"grep": "found", "attempt": 3}, status=404)


def test_grep_tells_apart_the_ranks_of_one_pod(api: Client, tmp_path: Path) -> None:
    (tmp_path / "train.py").write_text("import os\nprint('hello from', os.environ['RANK'])\n")
    command = [str(tools("torch") / "torchrun"), str(tmp_path / "train.py")]
    api.run(job("train", command, runtime="torch-distributed", numProcPerNode=2, env=env(OMP_NUM_THREADS="1")))
    assert sorted(line[-1] for line in api.logs("train", grep="hello").splitlines()) == ["0", "1"]
    assert [line[-1] for line in api.logs("train", grep="hello", rank=1).splitlines()] == ["1"]


def test_grep_reaches_beyond_the_pods_that_are_shown_by_default(api: Client) -> None:
    requests = {"requests": {"cpu": "1m"}}
    done = api.run(job("train", "echo rank $JOB_COMPLETION_INDEX is up", numNodes=66, resourcesPerNode=requests))
    expected = [f"[attempt 1] [{pod['name']}] rank {pod['rank']} is up" for pod in done["pods"]]
    assert api.logs("train", grep="is up").splitlines() == expected


def test_grep_finds_lines_all_through_long_output(api: Client) -> None:
    (pod,) = api.run(job("train", "seq 500000; printf 'last 00000'"))["pods"]
    prefix = f"[attempt 1] [{pod['name']}] "
    expected = [*range(100_000, 500_001, 100_000), "last 00000"]
    assert api.logs("train", grep="00000$") == "".join(f"{prefix}{line}\n" for line in expected)
    assert api.logs("train", grep=r"^\d+$") == "".join(f"{prefix}{line}\n" for line in range(1, 500_001))


def test_grep_cannot_probe_what_is_masked(api: Client) -> None:
    lines = ["HF_TOKEN={}", "--api-key {} given", "at postgres://ada:{}@db/runs"]
    script = "; ".join(f"echo '{line.format('hunter2')}'" for line in lines)
    (pod,) = api.run(job("train", script))["pods"]
    for guess in ("hunter2", "hunter", "TOKEN=h", "TOKEN=[^*]", "TOKEN=.{7}$", r"key \w", "ada:[a-m]", "2"):
        assert api.logs("train", grep=guess) == "", guess
    masked = [f"[attempt 1] [{pod['name']}] {line.format('***')}" for line in lines]
    for pattern in (r"\*\*\*", "TOKEN|key|ada"):
        assert api.logs("train", grep=pattern).splitlines() == masked, pattern


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(open", "missing )"), ("[z-a]", "z-a"), (r"(a)\1", r"\1"), ("(?=ahead)", "(?=")]
)
def test_a_bad_pattern_is_refused_with_its_cause(api: Client, pattern: str, cause: str) -> None:
    api.run(job("train", "echo words"))
    assert cause in api.get(api.path("train", "/logs"), grep=pattern, status=400)["message"]
    refused = api.cli("logs", "train", "--grep", pattern, status=2)
    assert cause in refused.stderr
    assert refused.stdout == ""
