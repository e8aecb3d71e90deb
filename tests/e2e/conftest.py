import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("support")

from support.client import Client  # noqa: E402
from support.folder import Folder  # noqa: E402
from support.processes import BINARY, Cli, environment  # noqa: E402
from support.service import Service  # noqa: E402
from support.studies import Studies  # noqa: E402

_numbers = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def binary_exists() -> None:
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} does not exist: run make, or set TRAINLEDGER_BIN", returncode=2)


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    service = Service(tmp_path_factory.mktemp("shared"), "--cpus", 64, "--gpus", 0)
    service.start()
    yield service
    service.close()
    # Whatever the tests did to it, its tables must follow from its log.
    service.verify()


@pytest.fixture
def api(shared_service: Service) -> Iterator[Client]:
    """A new namespace of the shared service."""
    client = Client(shared_service, f"test-{next(_numbers)}")
    yield client
    client.delete_all()


@pytest.fixture
def studies(api: Client) -> Studies:
    return Studies(api)


@pytest.fixture
def folder(api: Client, tmp_path: Path) -> Folder:
    return Folder(api, tmp_path / "project")


@pytest.fixture
def serve(tmp_path: Path) -> Iterator[Callable[..., Service]]:
    """Starts services that are the test's own; takes the arguments of Service."""
    with ExitStack() as stack:

        def start(*arguments: object, **options: Any) -> Service:
            service = Service(tmp_path / f"service-{next(_numbers)}", *arguments, **options)
            service.start()
            stack.callback(service.close)
            return service

        yield start


@pytest.fixture
def service(serve: Callable[..., Service]) -> Service:
    return serve()


@pytest.fixture
def cli(tmp_path: Path) -> Cli:
    """For the commands that need no service."""
    return Cli(environment(tmp_path / "state"))
