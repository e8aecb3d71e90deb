"""Holds responses to api/openapi.yaml."""

import re
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import requests
import yaml
from jsonschema import Draft202012Validator

from .processes import ROOT

SPEC = yaml.safe_load((ROOT / "api/openapi.yaml").read_text())


def _closed(node: Any) -> Any:
    """The spec leaves room for new fields; here a field that it does not name is an error."""
    if isinstance(node, list):
        return [_closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    closed = {key: _closed(value) for key, value in node.items()}
    return {"additionalProperties": False} | closed if "properties" in node else closed


def resolve(node: Any) -> Any:
    if "$ref" not in node:
        return node
    section, name = node["$ref"].split("/")[2:]
    return SPEC["components"][section][name]


def parameters(template: str, method: str) -> list[Any]:
    route = SPEC["paths"][template]
    return [resolve(item) for item in route.get("parameters", []) + route[method].get("parameters", [])]


@cache
def _validator(template: str, method: str, status: str, media_type: str) -> Draft202012Validator:
    responses = SPEC["paths"].get(template, {}).get(method, {}).get("responses", {})
    assert status in responses or int(status) >= 400, f"{method} {template} has no response {status}"
    content = resolve(responses.get(status, {"$ref": "#/components/responses/Error"}))["content"]
    assert media_type in content, f"{method} {template} does not answer {status} with {media_type}"
    schema = _closed(content[media_type]["schema"] | {"components": {"schemas": SPEC["components"]["schemas"]}})
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def check_response(response: requests.Response) -> None:
    url, method = urlsplit(response.url), str(response.request.method).lower()
    template = next((path for path in SPEC["paths"] if re.fullmatch(re.sub(r"\{\w+}", "[^/]+", path), url.path)), "")
    media_type = response.headers["Content-Type"].split(";")[0]
    validator = _validator(template, method, str(response.status_code), media_type)
    if media_type == "application/json":
        validator.validate(response.json())
        assert response.ok or response.json()["code"] == response.status_code
    if response.ok:
        assert set(dict(parse_qsl(url.query))) <= {item["name"] for item in parameters(template, method)}
