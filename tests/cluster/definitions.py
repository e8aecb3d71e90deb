"""The CustomResourceDefinitions that a test cluster has."""

import json

import yaml

from .kube import Kube, Object
from .paths import ROOT, SHARED
from .waiting import eventually


def load(source: str = "own") -> dict[str, Object]:
    """By name. "own" is deploy/crds and stand-ins for the rest; "upstream" has the projects' own where there is one."""
    files = sorted([*ROOT.glob("deploy/crds/**/*.yaml"), *ROOT.glob("tests/cluster/crds/*.yaml")])
    found = [crd for file in files for crd in yaml.safe_load_all(file.read_text()) if crd]
    if source == "upstream":
        for project in ("trainer", "training-v1", "katib", "jobset", "podgroups"):
            found += json.loads((SHARED / f"upstream/crds/{project}.json").read_text())["items"]
    return {crd["metadata"]["name"]: crd for crd in found}


def install(kube: Kube, crds: list[Object]) -> None:
    """Replaces definitions of the same names, keeping their objects, and waits until each kind is served."""
    for crd in crds:
        kube.apply(crd)
    for crd in crds:
        spec = crd["spec"]
        version = next(version["name"] for version in spec["versions"] if version["storage"])
        path = f"/apis/{spec['group']}/{version}/{spec['names']['plural']}"
        eventually(lambda path=path: kube.call("GET", path, limit=1), timeout=90)


def remove(kube: Kube, crd: Object) -> None:
    kube.delete(crd)
    eventually(lambda: not kube.exists(crd), timeout=90)
