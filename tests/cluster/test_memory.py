"""What does not belong to jobs costs no memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from .barrier import catch_up
from .kube import resource
from .waiting import SANITIZED
from .workload import IMAGE, Training

CONFIG_MAPS, PODS = 700, 5000


def add_clutter(plane, namespace):
    def add(share):
        kube = plane.client(plane.admin_token)
        for i in range(share, CONFIG_MAPS, 4):
            kube.create(resource("ConfigMap", f"clutter-{i}", namespace, data={"text": f"{i:04}" * 50_000}))
        for i in range(share, PODS, 4):
            spec = {"containers": [{"name": "web", "image": IMAGE}]}
            kube.create(resource("Pod", f"clutter-{i}", namespace, metadata={"labels": {"app": "web"}}, spec=spec))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(4)))


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to memory that was freed")
@pytest.mark.timeout(900)
def test_clutter_changes_memory_by_under_5_mib(serve, plane, kube, namespace, node, capsys):
    def measure(service):
        catch_up(service, kube, namespace, node)
        return service.resident_mib()

    Training(kube, namespace, ranks=8).run([node])
    running = serve()
    without = measure(running)
    add_clutter(plane, namespace)
    watched, listed = measure(running), measure(serve())
    with capsys.disabled():
        print(
            f"\nresident: {without:.1f} MiB without clutter; with {CONFIG_MAPS} ConfigMaps of 200 KB and {PODS} Pods,"
            f" {watched:.1f} MiB if they came while it ran and {listed:.1f} MiB if it started among them"
        )
    assert max(watched, listed) - without < 5
