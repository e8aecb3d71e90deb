"""One service for the whole run; tests keep apart by namespace."""

import itertools
import os
from collections.abc import Iterator

import pytest
from e2e.support.client import Client as Checker
from e2e.support.processes import BINARY
from e2e.support.service import Service
from trainledger import Client

_numbers = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps the user's own service, token and state out of reach."""
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} does not exist: run make, or set TRAINLEDGER_BIN", returncode=2)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("TRAINLEDGER_", "KUBEFLOW_TRAINER_"))]:
            patch.delenv(name)
        patch.setenv("TRAINLEDGER_BIN", str(BINARY))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    started = Service(tmp_path_factory.mktemp("service"), "--cpus", 64)
    started.start()
    yield started
    started.close()


@pytest.fixture
def api(service: Service) -> Iterator[Checker]:
    """A new namespace, seen without the package."""
    checker = Checker(service, f"python-{next(_numbers)}")
    yield checker
    checker.delete_all()


@pytest.fixture
def client(service: Service, api: Checker) -> Iterator[Client]:
    with Client(service.url, token=service.token, namespace=api.namespace) as connected:
        yield connected


@pytest.fixture
def own_service(tmp_path) -> Iterator[Service]:
    """For a test that stops it."""
    started = Service(tmp_path / "service")
    started.start()
    yield started
    started.close()
