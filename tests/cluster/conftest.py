"""One control plane for the whole run; tests keep apart by namespace."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator

import pytest

from . import accounts, definitions, workload
from .accounts import Account
from .control_plane import ControlPlane
from .gateway import Gateway
from .kube import Kube
from .legacy_jobs import EVERY_KIND
from .node import Nodes
from .paths import ROOT, SHARED
from .service import Service
from .waiting import SANITIZED, SLOWNESS

collect_ignore_glob = [] if SHARED.is_dir() else ["test_*_shared.py"]


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # Its clutter takes as long to remove as to make, so it runs last and leaves it there.
    items.sort(key=lambda item: item.path.name == "test_memory.py")
    if SANITIZED:
        for item in items:
            item.add_marker(pytest.mark.timeout(SLOWNESS * int(item.config.getini("timeout"))))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if SHARED.is_dir():
        terminalreporter.write_line("../shared is present: the checks that read it (test_*_shared.py) are included")
    else:
        terminalreporter.write_line("../shared is absent: the checks that read it (test_*_shared.py) are left out")


@pytest.fixture(scope="session")
def crd_source() -> str:
    """TRAINLEDGER_TEST_CRDS=upstream runs everything under the upstream projects' own CRDs."""
    return os.environ.get("TRAINLEDGER_TEST_CRDS", "own")


@pytest.fixture(scope="session")
def plane(tmp_path_factory: pytest.TempPathFactory, crd_source: str) -> Iterator[ControlPlane]:
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        plane.start()
        definitions.install(plane.admin, list(definitions.load(crd_source).values()))
        plane.start_controllers()
        plane.admin.create(workload.runtime())
        yield plane
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def kube(plane: ControlPlane) -> Kube:
    return plane.admin


@pytest.fixture(scope="module")
def upstream_crds(kube: Kube, crd_source: str) -> Iterator[None]:
    """Swaps in the upstream CRDs for one test_*_shared.py module."""
    definitions.install(kube, list(definitions.load("upstream").values()))
    yield
    definitions.install(kube, list(definitions.load(crd_source).values()))


@pytest.fixture(scope="session")
def nodes(plane: ControlPlane) -> Iterator[Nodes]:
    nodes = Nodes(plane.admin, plane.authority)
    yield nodes
    nodes.close()


@pytest.fixture
def node(nodes: Nodes) -> str:
    return nodes.add(accounts.unique("gpu"))


@pytest.fixture
def namespace(kube: Kube) -> Iterator[str]:
    name = accounts.new_namespace(kube)
    yield name
    # Left behind, they would be work for every later service.
    for kind in ("Experiment", "OptimizationJob", "TrainJob", *EVERY_KIND):
        kube.delete_all(kind, name)


@pytest.fixture(scope="session")
def observer(kube: Kube) -> Account:
    """The chart's account for observing every namespace."""
    return accounts.install_chart(kube)


@pytest.fixture
def serve(plane: ControlPlane, observer: Account, tmp_path) -> Iterator[Callable[..., Service]]:
    """`serve(*flags)` starts a service with an empty store, as `account`. Tests call its API as the administrator.

    With `--kubeconfig` or `--in-cluster` among the flags, the credentials are the test's business.
    """
    started: list[Service] = []

    def start(*flags: object, account: Account = observer, env: dict[str, str] | None = None, ready: bool = True):
        name = f"service-{len(started)}"
        if not {"--kubeconfig", "--in-cluster"} & set(flags):
            flags = (
                "--kubeconfig",
                plane.kubeconfig(tmp_path / f"{name}.kubeconfig", {"token": account.token}),
                *flags,
            )
        started.append(Service(tmp_path / name, list(flags), plane.admin_token, account, env))
        return started[-1].start(ready)

    yield start
    for service in started:
        service.stop()
        print(service.log()[-4000:])


@pytest.fixture(scope="module")
def ledger(plane: ControlPlane, observer: Account, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """An observer of the whole cluster, for the tests of a module that need no flags of their own."""
    directory = tmp_path_factory.mktemp("ledger")
    kubeconfig = plane.kubeconfig(directory / "kubeconfig", {"token": observer.token})
    service = Service(directory, ["--kubeconfig", kubeconfig, "--access-cache", "0"], plane.admin_token, observer)
    try:
        yield service.start()
    finally:
        status = service.stop()
        print(service.log()[-4000:])
    assert status == 0
    service.verify()


@pytest.fixture
def gateway(plane: ControlPlane) -> Iterator[Gateway]:
    gateway = Gateway(plane)
    yield gateway
    gateway.close()


@pytest.fixture
def database() -> Iterator[str]:
    # Not under pytest's directory, which the postgres user cannot enter.
    with tempfile.TemporaryDirectory(prefix="trainledger-postgres-") as directory:
        script = ROOT / "tests/postgres-server"
        yield subprocess.check_output([script, "start", directory], text=True).strip()
        subprocess.check_call([script, "stop", directory, "immediate"])
