"""The OpenAPI document and the routes agree. Every other test holds its responses to the document, too."""

import re

import pytest
from openapi_spec_validator import validate
from support.client import Client
from support.openapi import SPEC, parameters
from support.processes import ROOT

OPERATIONS = [(path, method) for path, route in SPEC["paths"].items() for method in route if method != "parameters"]


def routes_in_source() -> dict[tuple[str, str], set[str]]:
    """The service cannot list its routes, so this reads their table."""
    source = (ROOT / "api/rest_api.cc").read_text()
    prefixes = dict(re.findall(r'(k\w+) = "(/[^"]*)"', source))
    rows = re.findall(r'\{"([A-Z]+)",\s*(k[A-Z]\w*)?(?: \+ )?(?:"([^"]*)")?,\s*\w+,\s*\{([^}]*)}', source)
    return {
        (prefixes.get(prefix, "") + path, method.lower()): set(re.findall(r"\w+", query))
        for method, prefix, path, query in rows
    }


def test_the_served_document_is_the_file_and_is_valid(api: Client) -> None:
    served = api.get("/openapi.json")
    assert served == SPEC
    validate(served)


def test_the_document_has_every_route_and_query_parameter() -> None:
    documented = {
        (path, method): {item["name"] for item in parameters(path, method) if item["in"] == "query"}
        for path, method in OPERATIONS
    }
    assert documented == routes_in_source()


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_every_route_refuses_other_parameters_and_methods(api: Client, path: str, method: str) -> None:
    absent = dict.fromkeys(("name", "trial", "secret", "node", "digest"), "none")
    target = path.format(namespace=api.namespace, kind="ConfigMap", file="index.html", **absent)
    assert "unknown parameter" in api.request(method, target, params={"surprise": 1}, status=400).json()["message"]
    assert method.upper() in api.request("PATCH", target, status=405).headers["Allow"]


def test_the_index_leads_to_routes_and_a_wrong_path_to_the_document(api: Client) -> None:
    assert set(api.get("/")["paths"]) <= set(SPEC["paths"])
    assert "/openapi.json" in api.get("/api/v2/jobs", status=404)["message"]
    head = api.request("HEAD", "/healthz", checked=False)
    assert (head.content, head.headers["Content-Length"]) == (b"", "3")
