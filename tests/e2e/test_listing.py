"""Filters and pages of the lists."""

from typing import Any

import pytest
from support.client import Client
from support.manifests import FOREVER, job, replicated_job, runtime
from support.processes import ROOT

SUSPENDED = {"suspend": True}


def names(api: Client, **query: object) -> list[str]:
    return [view["name"] for view in api.jobs(**query)]


def test_filters(api: Client) -> None:
    api.run(job("good", "true", labels={"team": "vision", "tier": "a"}))
    bad = api.run(job("bad", "false", labels={"team": "speech"}), phase="Failed")
    api.apply(job("held", FOREVER, runtime="jax-distributed", spec=SUSPENDED))
    api.delete("bad")

    for query, expected in [
        ({}, ["good", "bad", "held"]),
        ({"order": "newest"}, ["held", "bad", "good"]),
        ({"name": "bad"}, ["bad"]),
        ({"search": "EL"}, ["held"]),
        ({"search": "d", "deleted": "false"}, ["good", "held"]),
        ({"search": "%"}, []),
        ({"search": "b_d"}, []),
        ({"kind": "TrainJob", "phase": "Suspended"}, ["held"]),
        ({"kind": "JAXJob"}, []),
        ({"runtime": "plain"}, ["good", "bad"]),
        ({"node": bad["pods"][0]["node"]}, ["good", "bad"]),
        ({"node": "elsewhere"}, []),
        ({"deleted": "true"}, ["bad"]),
        ({"deleted": "false"}, ["good", "held"]),
        ({"since": bad["createdAt"]}, ["bad", "held"]),
        ({"until": bad["createdAt"]}, ["good"]),
        ({"labelSelector": "team=vision"}, ["good"]),
        ({"labelSelector": "team!=vision"}, ["bad", "held"]),
        ({"labelSelector": "team in (vision, speech),!tier"}, ["bad"]),
        ({"labelSelector": "team", "phase": "Failed"}, ["bad"]),
        ({"name": "' OR 1=1 --"}, []),
        ({"namespace": "empty"}, []),
    ]:
        assert names(api, **query) == expected, query
    assert names(api, namespace="", since=bad["createdAt"]) == ["bad", "held"]


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pages_give_each_job_once_while_others_arrive(api: Client, order: str) -> None:
    # One apply, so that they share a time of creation.
    api.apply(*(job(f"j{n}", "true", labels={"odd": str(n % 2)}, spec=SUSPENDED) for n in range(12)))
    query: dict[str, Any] = {"namespace": api.namespace, "labelSelector": "odd=1", "order": order, "limit": 2}
    pages = [api.get("/api/v1/jobs", **query)]
    while pages[-1]["continue"]:
        api.apply(job(f"late{len(pages)}", "true", spec=SUSPENDED))
        pages.append(api.get("/api/v1/jobs", **query, **{"continue": pages[-1]["continue"]}))
    expected = [f"j{n}" for n in range(1, 12, 2)]
    assert [view["name"] for page in pages for view in page["items"]] == expected[:: 1 if order == "oldest" else -1]
    assert [len(page["items"]) for page in pages] == [2, 2, 2]


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("phase", "Done", "Pending, Running, Suspended, Succeeded, Failed"),
        ("limit", "0", "from 1 to 5000"),
        ("since", "yesterday", "a time such as"),
        ("deleted", "yes", "true, false"),
        ("continue", "nonsense", "previous page"),
        ("labelSelector", "team in (", "team in ("),
        ("phaze", "Failed", 'did you mean "phase"'),
    ],
)
def test_a_bad_filter_is_named_with_what_is_allowed(api: Client, name: str, value: str, hint: str) -> None:
    message = api.request("GET", "/api/v1/jobs", params={name: value}, status=400).json()["message"]
    assert name in message
    assert hint in message


def test_runtimes_are_the_built_in_ones_and_the_namespaces_own(api: Client) -> None:
    def listed(namespace: str) -> set[str]:
        return {item["metadata"]["name"] for item in api.get("/api/v1/runtimes", namespace=namespace)["items"]}

    built_in = {file.stem for file in (ROOT / "deploy" / "runtimes").glob("*.yaml")}
    assert {"jax-distributed", "plain", "torch-distributed"} <= built_in
    api.apply(runtime(replicated_job()))
    assert (listed(api.namespace), listed("elsewhere")) == (built_in | {"custom"}, built_in)
    api.request("DELETE", "/api/v1/resources/TrainingRuntime/custom", params={"namespace": api.namespace})
    api.request("DELETE", "/api/v1/resources/ClusterTrainingRuntime/plain", status=404)
    assert listed(api.namespace) == built_in


def test_the_command_line_searches_by_part_of_a_name(api: Client) -> None:
    api.apply(*(job(name, FOREVER, spec=SUSPENDED) for name in ("my-bert-1", "gpt")))
    rows = api.cli("get", "jobs", "--search", "bert").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["my-bert-1"]
