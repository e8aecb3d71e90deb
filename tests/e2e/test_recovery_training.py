"""The recovery examples, with real PyTorch and JAX: whatever happens on the way, the weights come out the same."""

import os
import re
from collections.abc import Callable

import pytest
import yaml
from support.client import Client
from support.manifests import program
from support.processes import ROOT, tools
from support.recovery import of_attempts, told
from support.service import Service

RANKS = (0, 1)


def weights_of(api: Client, name: str) -> list[str]:
    return [
        digest for rank in RANKS for digest in re.findall(r"weights_sha256: ([0-9a-f]{64})", api.logs(name, rank=rank))
    ]


@pytest.mark.parametrize(
    ("framework", "faults"),
    [("torch", "kill:1:75,freeze:0:175,evict:1:275"), ("jax", "kill:0:75,freeze:1:175,evict:1:275")],
    ids=["torch", "jax"],
)
def test_a_job_that_is_killed_frozen_and_evicted_ends_with_the_weights_of_an_undisturbed_one(
    serve: Callable[..., Service], framework: str, faults: str
) -> None:
    service = serve("--cpus", 64, PATH=f"{tools(framework)}:{os.environ['PATH']}")
    claim, example = yaml.safe_load_all((ROOT / f"examples/recovery/{framework}.yaml").read_text())
    name, trainer = example["metadata"]["name"], example["spec"]["trainer"]
    trainer["args"] += ["--steps", "320", "--save-every", "50"]
    calm, api = Client(service, "calm"), Client(service, "troubled")
    calm.apply(claim, example)
    trainer["command"][1:1] = program("suffer_faults.py", faults)[1:]
    api.apply(claim, example)

    assert len(calm.ended(name)["attempts"]) == 1
    for attempts in (2, 3, 4):
        api.until(name, lambda view, attempts=attempts: len(view["attempts"]) >= attempts)
    view = api.ended(name)
    first, second = weights_of(calm, name)
    assert weights_of(api, name) == [first, second] == [first, first]

    assert of_attempts(view, "resumedFromStep") == [None, 50, 150, 250]
    assert of_attempts(view, "lastStep") == [70, 170, 270, 320]
    assert (view["recovery"]["retries"], view["recovery"]["countedRetries"]) == (3, 0)
    assert view["checkpoint"]["step"] == 300
    assert view["checkpoint"]["path"].startswith(f"{service.store}.d/claims/troubled/")
    failures = [attempt["failure"] for attempt in view["attempts"][:3]]
    assert [failure["reason"] for failure in failures] == ["Error", "Hung", "NodeShutdown"]
    assert [failure["rank"] for failure in failures] == [int(fault.split(":")[1]) for fault in faults.split(",")]
    assert "stopped process" in told(api, name, "Recovering")[1]
    for rank in RANKS:
        assert "in troubled_step" in api.logs(name, attempt=2, rank=rank)
    service.verify()
