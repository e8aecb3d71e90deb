"""Runs a test in namespaces of its own, where it may listen on any address and mount over any path."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

# Reserved for documentation. Only the test's own network has them, and it has no way out.
ADDRESS, ADDRESS_6 = "192.0.2.1", "2001:db8::1"
# As ss writes them.
LOOPBACK = {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}

_INSIDE = "TRAINLEDGER_TEST_ISOLATED"
# Not as root, which PostgreSQL refuses. Every process ends with the shell, which also reaps the orphans.
_UNSHARE = (
    *("unshare", "--map-user=nobody", "--map-group=65534", "--keep-caps", "--net", "--mount"),
    *("--pid", "--kill-child", "--mount-proc", "sh", "-ec"),
    f"""PATH=$PATH:/usr/sbin
        ip link set lo up
        ip address add {ADDRESS} dev lo
        ip address add {ADDRESS_6} dev lo nodad
        "$@"
        exit""",
    "sh",
)


def isolated(test: Callable[..., None]) -> Callable[..., None]:
    """A second pytest runs the test, with its fixtures. It cannot be parametrized."""
    if _INSIDE in os.environ:
        return test

    def run_inside(request: pytest.FixtureRequest, tmp_path: Path) -> None:
        probe = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
        if probe.returncode and os.environ.get("CI") != "true":
            pytest.skip(f"this machine gives a user no namespaces: {probe.stderr.strip()}")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--basetemp={tmp_path}/inside"]
        done = subprocess.run(
            [*_UNSHARE, *command, f"{request.path}::{request.node.name}"],
            # Other plugins take seconds to load.
            env=os.environ | {_INSIDE: "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_timeout"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    return run_inside


def listeners() -> list[tuple[str, str]]:
    """The hosts and ports of the test's own network, which has no listeners but the service and its pods."""
    assert _INSIDE in os.environ, "only an isolated test has a network of its own"
    listed = subprocess.check_output(["ss", "--no-header", "--listening", "--tcp", "--numeric"], text=True)
    return [line.split()[3].rpartition(":")[::2] for line in listed.splitlines()]


@contextmanager
def mounted(target: Path, *arguments: object) -> Iterator[None]:
    assert _INSIDE in os.environ, "only an isolated test may mount"
    subprocess.run(["mount", *map(str, arguments), target], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", target], check=True)
