"""The client commands, their output and their exit status."""

import json
import socket
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.manifests import FOREVER, config_map, job, replicated_job, runtime, to_yaml, with_job, write
from support.processes import Cli
from support.service import Service

COMMANDS = "serve run apply get describe logs wait suspend resume delete trials render export import verify replay"


def table(output: str) -> list[list[str]]:
    return [line.split() for line in output.splitlines()]


def test_help_and_version(cli: Cli) -> None:
    assert cli("--version").stdout.startswith("trainledger ")
    overview = cli("--help").stdout
    for command in COMMANDS.split():
        assert f"\n  {command} " in overview
        assert f"trainledger {command} " in cli(command, "--help").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "frobnicate",
        "apply",
        "apply -f no-such-file.yaml",
        "get jobs -o xml",
        "get jobs --phase Done",
        "get jobs --at 3",
        "describe",
        "delete",
        "suspend train -l a=b",
        "wait train --for Happy",
        "wait train --timeout soon",
        "logs train --rank first",
        "replay no-such-file.jsonl",
        "serve --listen nowhere",
        "serve --listen 127.0.0.1:0 --cpus 0",
    ],
)
def test_bad_usage_exits_2(api: Client, arguments: str) -> None:
    done = api.service.cli(*arguments.split(), status=2)
    assert done.stdout == ""
    assert done.stderr


@pytest.mark.parametrize("command", ["get", "describe", "logs", "wait", "suspend", "resume", "delete"])
def test_a_missing_job_exits_1(api: Client, command: str) -> None:
    done = api.cli(command, "nobody", status=1)
    assert done.stdout == ""
    assert f"{api.namespace}/nobody was not found" in done.stderr


def test_a_service_that_is_not_there_is_named(cli: Cli) -> None:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert address in cli("get", "jobs", "--server", f"http://{address}", status=1).stderr


def test_the_server_flag_beats_the_environment(api: Client, service: Service) -> None:
    service.api.apply(job("meant", "true"))
    assert "meant" in api.service.cli("get", "jobs", "--server", service.url, "--token", service.token).stdout


def test_no_proxy_comes_between_the_cli_and_a_local_service(api: Client) -> None:
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead.getsockname()[1]}"
        assert "plain" in api.cli("get", "runtimes", http_proxy=proxy, HTTP_PROXY=proxy, no_proxy="").stdout


def test_a_port_that_is_taken_is_named(cli: Cli) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}" in cli("serve", "--listen", address, status=1).stderr


def test_apply_and_delete_by_file(api: Client, tmp_path: Path) -> None:
    file = write(tmp_path / "all.yaml", config_map("settings", a="1"), job("train", FOREVER))
    dry = api.cli("apply", "-f", file, "--dry-run").stdout
    assert dry == "configmap/settings created (dry run)\ntrainjob/train created (dry run)\n"
    assert api.cli("apply", "-f", file).stdout == "configmap/settings created\ntrainjob/train created\n"
    api.running("train")
    write(file, config_map("settings", a="2"), job("train", FOREVER))
    assert api.cli("apply", "-f", file).stdout == "configmap/settings configured\ntrainjob/train unchanged\n"
    assert api.cli("delete", "-f", file).stdout == "configmap/settings deleted\ntrainjob/train deleted\n"
    api.cli("delete", "-f", file, status=1)
    assert api.cli("delete", "-f", file, "--ignore-not-found").stdout == ""


def test_get(api: Client) -> None:
    api.run(job("done", "echo step=1 total_steps=1", labels={"test": api.namespace}))
    view = api.settled("done")
    api.run(job("gone", "false"), phase="Failed")
    api.delete("gone")

    header, row = table(api.cli("get", "jobs").stdout)
    assert header[:4] == ["NAME", "PHASE", "REASON", "PROGRESS"]
    assert row[:4] == ["done", "Succeeded", view["reason"], "100%"]
    assert table(api.cli("get", "jobs", "--deleted", "--phase", "Failed").stdout)[1][:3] == [
        "gone",
        "Failed",
        "(deleted)",
    ]
    everywhere = api.service.cli("get", "trainjobs", "-A", "-l", f"test={api.namespace}").stdout
    assert [row[:2] for row in table(everywhere)[1:]] == [[api.namespace, "done"]]
    for name in (["done"], ["job", "done"], ["trainjob/done"]):
        assert json.loads(api.cli("get", *name, "-o", "json").stdout) == view
    assert yaml.safe_load(api.cli("get", "jobs", "-o", "yaml").stdout) == {"items": [view]}
    first = api.events(stream=view["uid"])[0]["position"]
    assert table(api.cli("get", "done", "--at", first).stdout)[1][:2] == ["done", "Pending"]
    assert ["jax-distributed", "ClusterTrainingRuntime"] in [
        row[:2] for row in table(api.cli("get", "runtimes").stdout)
    ]
    assert table(api.cli("get", "nodes").stdout)[1][0] == view["pods"][0]["node"]
    assert api.cli("get", "jobs", "-l", "no=such").stdout == ""


def test_wait_exits_with_the_outcome(api: Client) -> None:
    api.apply(job("good", "true"), job("bad", "exit 3"), job("slow", FOREVER))
    assert api.cli("wait", "good").stdout.startswith("good: Succeeded")
    assert "exit code 3" in api.cli("wait", "good", "bad", status=1).stdout
    api.cli("wait", "good", "--for", "condition=Complete")
    api.cli("wait", "bad", "--for", "Failed")
    api.cli("wait", "good", "bad", "--for", "Finished")
    api.cli("wait", "bad", "--for", "Suspended", status=1)
    assert "timed out" in api.cli("wait", "slow", "--timeout", "200ms", status=1).stderr


def test_suspend_resume_and_delete_by_label(api: Client) -> None:
    api.apply(*(job(name, FOREVER, labels={"team": team}) for name, team in (("a", "x"), ("b", "x"), ("c", "y"))))
    assert api.cli("suspend", "-l", "team=x").stdout == "trainjob/a suspended\ntrainjob/b suspended\n"
    assert [view["name"] for view in api.jobs(phase="Suspended")] == ["a", "b"]
    assert api.cli("resume", "b").stdout == "trainjob/b resumed\n"
    api.running("b")
    api.cli("delete", "-l", "team=x")
    assert [view["name"] for view in api.jobs(deleted="false")] == ["c"]


def test_describe_gives_failure_attempts_and_timeline(api: Client) -> None:
    script = rf"[ $JOB_COMPLETION_INDEX = 1 ] || {FOREVER}; printf '\033[2Jno such shard\n'; exit 3"
    custom = runtime(replicated_job(script=script), failurePolicy={"maxRestarts": 1})
    view = api.run(*with_job(custom, numNodes=2), phase="Failed")
    output = api.cli("describe", "train").stdout

    rows = table(output)
    for row in (["Phase:", "Failed"], ["Reason:", "Error"], ["Pod:", view["failure"]["pod"], "(rank", "1)"]):
        assert row in rows
    for text in ("exit code 3", "no such shard", "\nAttempts:\n", "\nTimeline:\n", "JobSetCreated"):
        assert text in output
    assert [row[:2] for row in rows if row[:1] in (["1"], ["2"])] == [["1", "Created"], ["2", "Restarted"]]
    assert "\x1b" not in output


def test_render_needs_no_service_and_writes_nothing(cli: Cli, tmp_path: Path) -> None:
    manifest = to_yaml(job("train", "true", runtime="jax-distributed", numNodes=3))
    rendered = json.loads(cli("render", "-f", "-", "-n", "team", "-o", "json", stdin=manifest).stdout)
    assert yaml.safe_load(cli("render", "-f", "-", "-n", "team", stdin=manifest).stdout) == rendered
    job_set = rendered["items"][0]
    assert (rendered["kind"], job_set["kind"], job_set["metadata"]["namespace"]) == ("List", "JobSet", "team")
    assert job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["parallelism"] == 3
    assert list(tmp_path.iterdir()) == []
