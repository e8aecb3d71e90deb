"""The demo and the examples, with real JAX and PyTorch."""

import re
import stat
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.client import Client
from support.isolation import LOOPBACK, isolated, listeners
from support.legacy import pytorch_job
from support.manifests import job, program
from support.processes import BINARY, ROOT, Cli, environment, is_alive, path_with
from support.service import Service


def assert_trained_together(api: Client, name: str, greeting: str) -> None:
    outputs = [api.logs(name, rank=rank) for rank in (0, 1)]
    assert all(greeting in output.splitlines() for output in outputs)
    first, second = (re.findall(r"^weights_sha256: ([0-9a-f]{64})$", output, re.MULTILINE) for output in outputs)
    assert len(first) == 1
    assert first == second
    losses = [float(point["value"]) for point in api.curve(name, "loss")]
    assert len(losses) >= 100
    assert max(losses[-10:]) < losses[0] / 2
    assert api.job(name)["progress"]["percentage"] == 100


@pytest.fixture
def demo(tmp_path: Path) -> Iterator[Callable[..., str]]:
    env = environment(
        tmp_path / "state", TRAINLEDGER_BIN=str(BINARY), DEMO_DIR=str(tmp_path), DEMO_LISTEN="127.0.0.1:0"
    )

    def run(*arguments: str) -> str:
        done = subprocess.run([ROOT / "scripts/demo", *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield run
    run("stop")


def test_demo_trains_one_model_in_two_jax_processes(demo: Callable[..., str], cli: Cli, tmp_path: Path) -> None:
    output = demo()
    url, link = (tmp_path / "url").read_text().split()
    assert link in output.split()
    assert stat.S_IMODE((tmp_path / "url").stat().st_mode) == 0o600
    api = Client(SimpleNamespace(url=url, token=link.removeprefix(f"{url}/#token="), cli=cli))

    assert api.job("jax-demo")["phase"] == "Succeeded"
    assert_trained_together(api, "jax-demo", "process_count=2")
    reported = [float(point["value"]) for point in api.curve("jax-demo", "eval_loss", source="report")]
    assert len(reported) >= 2
    assert reported[-1] < reported[0]

    suggested = re.findall(re.escape(url) + r"(/\w\S+)", output)
    assert {"/metrics", api.path("jax-demo", "/timeline")} <= set(suggested)
    for path in suggested:
        token = "" if path == "/metrics" else None
        assert api.request("GET", path.removesuffix("&follow=true"), token=token).content

    pid = int((tmp_path / "pid").read_text().split()[0])
    demo("stop")
    assert not is_alive(pid)


def test_torch_example_trains_on_two_nodes(cli: Cli, serve: Callable[..., Service], tmp_path: Path) -> None:
    store = tmp_path / "torch.db"
    done = cli("run", "-f", "examples/torch/trainjob.yaml", "--store", store, PATH=path_with("torch"))
    assert done.stdout.startswith("torch-demo: Succeeded")
    assert_trained_together(serve(store=store).api, "torch-demo", "world_size=2")


def test_hello_example(api: Client) -> None:
    api.cli("apply", "-f", "examples/hello/trainjob.yaml")
    assert api.ended("hello")["progress"]["percentage"] == 100
    assert api.logs("hello", rank=1) == "Hello from node 1\n"
    assert [point["step"] for point in api.curve("hello", "loss")] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("framework", "launcher", "rank"), [("jax", "python", 0), ("jax", "python", 1), ("torch", "torchrun", 1)]
)
def test_exception_in_one_rank_is_blamed_on_it(
    serve: Callable[..., Service], framework: str, launcher: str, rank: int
) -> None:
    api = serve(PATH=path_with(framework)).api
    _, *script = program("fail_one_rank.py", rank, ROOT / f"examples/{framework}/train.py")
    view = api.run(job("broken", [launcher, *script], runtime=f"{framework}-distributed", numNodes=2), phase="Failed")

    failure = view["failure"]
    assert (failure["rank"], failure["exitCode"], failure["class"]) == (rank, 1, "code")
    assert view["culprit"]["rank"] == rank
    described = api.cli("describe", "broken").stdout
    for expected in (f"(rank {rank})", "exit code 1", "Traceback", "in broken_step", "ValueError: the batch is broken"):
        assert expected in described


def test_a_rank_is_a_process_of_torchrun(serve: Callable[..., Service]) -> None:
    api = serve(PATH=path_with("torch")).api
    command = ["torchrun", program("lose_a_key.py")[1]]
    view = api.run(job("broken", command, runtime="torch-distributed", numProcPerNode=2), phase="Failed")

    failure = view["failure"]
    assert (failure["rank"], view["culprit"]["rank"], failure["class"]) == (1, 1, "code")
    assert "rank 1" in view["message"]
    assert "KeyError: 'label'" in failure["lastOutput"]
    assert [(pod["rank"], pod["processes"]) for pod in view["pods"]] == [(0, 2)]
    first, second = (api.cli("logs", "broken", "--rank", rank).stdout for rank in (0, 1))
    assert "[rank0]: step=1 loss=0.1" in first and "KeyError" not in first
    assert "[rank1]: KeyError: 'label'" in second and "loss=0.1" not in second
    api.request("GET", api.path("broken", "/logs"), params={"rank": 2}, status=404)
    assert [api.curve("broken", "loss", f"node-0-{rank}")[0]["value"] for rank in (0, 1)] == ["0.1", "0.2"]


@pytest.fixture
def torch_path() -> str:
    return path_with("torch")


# The fixture is named twice so that the environment is made outside, where there is a network.
@pytest.mark.usefixtures("torch_path")
@isolated
def test_pytorch_listens_on_loopback_only(serve: Callable[..., Service], torch_path: str, tmp_path: Path) -> None:
    api = serve("--cpus", 64, PATH=torch_path).api
    _, *script = program("join_and_wait.py", tmp_path / "gate")
    names = ("runtime", "standalone", "without-torchrun")
    api.apply(
        job(names[0], ["torchrun", *script], runtime="torch-distributed", numProcPerNode=1),
        job(names[1], ["torchrun", "--standalone", *script]),
        pytorch_job(["python", *script], name=names[2], workers=0),
    )
    for name in names:
        api.until(name, lambda view: "joined" in api.logs(view["name"]))
    ports = {port for name in names for port in re.findall(r"joined at port (\d+)", api.logs(name))}

    assert ports and ports <= {port for _, port in listeners()}
    assert {host for host, _ in listeners()} <= LOOPBACK
    (tmp_path / "gate").touch()
    for name in names:
        api.ended(name)
