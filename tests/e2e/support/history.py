"""Makes a small history, and reads back all that a service tells about it."""

import json
from typing import Any

from .client import Client, View
from .manifests import job
from .processes import eventually
from .studies import Studies, experiment, in_order

# A fixed end, so that two answers can be compared.
USAGE = {"by": "job", "unit": "exact", "until": "2200-01-01T00:00:00Z"}


def run_jobs(api: Client) -> None:
    """`good` succeeds, `bad` fails, and `gone` succeeds and is deleted."""
    api.apply(
        job("good", "echo step=1 loss=0.5; echo step=2 loss=0.25", numNodes=2, labels={"team": "vision"}),
        job("bad", "echo out of luck; exit 7"),
        job("gone", "echo loss=1"),
    )
    for name in ("good", "bad", "gone"):
        api.settled(name)
    api.delete("gone")


def run_study(api: Client) -> None:
    studies = Studies(api)
    studies.run(experiment(**in_order(3, 1, 2)))
    studies.status()


def at_rest(api: Client) -> None:
    """Waits until no job has anything left to do."""
    for view in api.jobs():
        if not view["deleted"]:
            api.settled(view["name"])
    eventually(lambda: api.jobs(), lambda jobs: all(pod["finishedAt"] for job in jobs for pod in job["pods"]))


def events_of(export: str) -> list[View]:
    # Not splitlines, which also splits at characters that JSON leaves as they are.
    return [json.loads(line) for line in export.split("\n") if line]


def usage(api: Client) -> Any:
    return api.get("/api/v1/usage", **USAGE)


def history(api: Client) -> dict[str, Any]:
    """By path. All of it follows from the log."""
    told = {"jobs": api.jobs(), "studies": Studies(api).listed(), "usage": usage(api)}
    for kind, routes in {"jobs": ("timeline", "metrics"), "studies": ("timeline", "trials", "curves")}.items():
        for view in told[kind]:
            for route in routes:
                path = f"/api/v1/namespaces/{api.namespace}/{kind}/{view['name']}/{route}"
                told[f"{path}?uid={view['uid']}"] = api.get(path, uid=view["uid"])
    return told
