"""One control plane, with JobSet and Kueue, for the whole run; tests keep apart by namespace."""

import contextlib
from collections.abc import Iterator

import pytest
from cluster import definitions
from cluster.conftest import gateway, kube, namespace, nodes
from cluster.control_plane import ControlPlane
from cluster.gateway import Gateway
from cluster.kube import Object
from cluster.legacy_jobs import MANAGED, OTHERS_MANAGED
from cluster.manage_fixtures import manage, temporary
from cluster.manage_service import Manager
from cluster.waiting import eventually

from . import jobs, queues
from .controllers import JobSet, Kueue, Trainer
from .machines import Machines, add_nodes
from .queues import Queue

__all__ = ["gateway", "kube", "manage", "namespace", "nodes", "temporary"]


@pytest.fixture(scope="session")
def bare_plane(tmp_path_factory) -> Iterator[ControlPlane]:
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    theirs = {crd["metadata"]["name"]: crd for peer in (JobSet, Kueue, Trainer) for crd in peer.crds()}
    try:
        plane.start()
        definitions.install(plane.admin, list((definitions.load() | theirs).values()))
        plane.start_controllers()
        yield plane
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def kueue_link(bare_plane) -> Iterator[Gateway]:
    """Kueue's way to the API server, on which a test can delay a watch."""
    with contextlib.closing(Gateway(bare_plane)) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def plane(bare_plane, kueue_link, tmp_path_factory) -> Iterator[ControlPlane]:
    admin = bare_plane.admin
    for obj in [*jobs.runtimes(), *queues.flavors()]:
        admin.create(obj)
    with contextlib.ExitStack() as cleanup:
        for peer in (
            JobSet(bare_plane, tmp_path_factory.mktemp("jobset")),
            Kueue(bare_plane, tmp_path_factory.mktemp("kueue"), kueue_link.url),
        ):
            cleanup.callback(peer.stop)
            peer.start()
        # Kueue's hook suspends a queued job, once the API server calls it.
        probe = queues.queued(jobs.train_job("default"))
        eventually(lambda: jobs.dry_run(admin, probe)["spec"].get("suspend"))
        yield bare_plane


@pytest.fixture(scope="session")
def node_labels(nodes) -> Object:
    return add_nodes(nodes)


@pytest.fixture
def machines(plane, namespace, nodes, node_labels, tmp_path) -> Iterator[Machines]:
    client = plane.client(plane.admin_token)
    with contextlib.closing(Machines(client, namespace, nodes, node_labels, tmp_path / "pods")) as machines:
        yield machines


@pytest.fixture
def queue(kube, namespace) -> Queue:
    return Queue(kube, namespace)


@pytest.fixture
def manager(manage) -> Iterator[Manager]:
    """With its hooks, which must let Kueue's changes through."""
    manager = manage(kinds=("trainjobs", *MANAGED, *OTHERS_MANAGED, "experiments"), hooks=True)
    yield manager
    manager.stop()
    manager.verify()


@pytest.fixture
def stock(plane, tmp_path_factory) -> Iterator[Trainer]:
    """Not yet started."""
    trainer = Trainer(plane, tmp_path_factory.mktemp("trainer"))
    yield trainer
    trainer.stop()
    plane.admin.delete(Trainer.LEASE)
