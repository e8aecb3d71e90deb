"""A pytest plugin for the tests of managing."""

import contextlib
from collections.abc import Callable, Iterator

import pytest
import yaml

from .kube import Object
from .kubelet import Kubelet
from .manage_service import Manager
from .paths import ROOT


@pytest.fixture
def manage(plane, namespace, tmp_path) -> Iterator[Callable[..., Manager]]:
    """`manage(*flags, **options)` starts a `Manager` of the test's namespace, with an empty store."""
    started: list[Manager] = []
    with contextlib.ExitStack() as cleanup:

        def start(*flags: object, **options: object) -> Manager:
            manager = Manager(plane, tmp_path / f"manager-{len(started)}", [namespace], *flags, **options)
            started.append(manager)
            cleanup.callback(manager.close)
            manager.start()
            if manager.hooks:
                manager.wait_hooks()
            return manager

        yield start


@pytest.fixture
def kubelet(plane, namespace, nodes, node, tmp_path) -> Iterator[Kubelet]:
    kubelet = Kubelet(plane.client(plane.admin_token), namespace, nodes, node, tmp_path / "pods")
    yield kubelet
    kubelet.close()


@pytest.fixture
def temporary(kube) -> Iterator[Callable[[Object], Object]]:
    """Creates an object that other tests would notice, and deletes it afterwards."""
    with contextlib.ExitStack() as cleanup:

        def create(obj: Object) -> Object:
            created = kube.create(obj)
            cleanup.callback(kube.delete, created)
            return created

        yield create


@pytest.fixture
def built_in_runtimes() -> list[Object]:
    return [yaml.safe_load(file.read_text()) for file in sorted(ROOT.glob("deploy/runtimes/*.yaml"))]
