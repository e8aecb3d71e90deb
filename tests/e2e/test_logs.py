"""A job's output."""

from pathlib import Path

from support.client import Client
from support.manifests import container, job, replicated_job, runtime, until_exists, with_job
from support.processes import PATIENCE
from support.service import Service


def test_choosing_pod_rank_container_and_tail(api: Client) -> None:
    script = "echo out $JOB_COMPLETION_INDEX; echo err $JOB_COMPLETION_INDEX >&2"
    node = replicated_job(script=script, pod={"initContainers": [container("setup", "echo set up")]})
    first, second = (pod["name"] for pod in api.run(*with_job(runtime(node), numNodes=2))["pods"])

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
