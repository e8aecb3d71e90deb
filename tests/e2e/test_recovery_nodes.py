"""`trainledger nodes`, as far as one machine can show it. The cluster tests cover strikes and what jobs leave out."""

import json
from datetime import datetime, timedelta

import pytest
from support.client import Client
from support.service import Service


def test_a_quarantine_lasts_until_it_is_lifted(service: Service) -> None:
    cli = service.cli
    assert "none is quarantined" in cli("nodes").stderr
    assert cli("nodes", "quarantine", "gpu-7", "--for", "2d", "--reason", "a fan").stdout == "node/gpu-7 quarantined\n"
    cli("nodes", "quarantine", "gpu-8", "gpu-9")
    service.kill()
    service.start()

    heading, limited, unlimited, _ = (" ".join(line.split()) for line in cli("nodes").stdout.splitlines())
    assert heading == "NAME STANDING STRIKES FAILURES LAST REASON"
    assert limited.startswith("gpu-7 quarantined for ") and limited.endswith(" 0 0 - a fan")
    assert unlimited == "gpu-8 quarantined 0 0 - an operator asked for it"
    (node,) = json.loads(cli("nodes", "list", "gpu-7", "-o", "json").stdout)["items"]
    since, until = (datetime.fromisoformat(node["quarantine"][field]) for field in ("since", "until"))
    assert until - since == timedelta(days=2)

    assert cli("nodes", "lift", "gpu-7", "gpu-9").stdout == "node/gpu-7 lifted\nnode/gpu-9 lifted\n"
    assert [node["name"] for node in service.api.get("/api/v1/nodes")["items"]] == ["gpu-8"]
    service.verify()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("quarantine local", 1, "this machine is the only node"),
        ("quarantine", 2, "give the name of a node"),
        ("quarantine GPU_7", 2, "must be the name of a node"),
        ("quarantine gpu-7 --for soon", 2, "must be a duration"),
        ("quarantine gpu-7 --for 0", 2, "must be a duration"),
        ("quarantine gpu-7 --for 4000d", 2, "at most ten years"),
        pytest.param(f"quarantine gpu-7 --reason {'x' * 257}", 2, "at most 256 bytes", id="long reason"),
        ("quarantine gpu-7 --cordon", 2, "only a cluster's nodes can be cordoned"),
        ("quarantine gpu-7 --uncordon", 2, "goes with `nodes lift`"),
        ("lift gpu-7 --for 1h", 2, "go with `nodes quarantine`"),
        ("drain gpu-7", 2, "list,quarantine,lift"),
    ],
)
def test_a_bad_request_changes_nothing(api: Client, arguments: str, status: int, message: str) -> None:
    assert message in api.service.cli("nodes", *arguments.split(), status=status).stderr
    assert not any(node["quarantine"] for node in api.get("/api/v1/nodes")["items"])


def test_a_quarantine_needs_the_token(api: Client) -> None:
    for method in ("PUT", "DELETE"):
        api.request(method, "/api/v1/nodes/gpu-7/quarantine", token="", status=401)
