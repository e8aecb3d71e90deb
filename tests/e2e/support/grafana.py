"""Reads the dashboards, and asks Prometheus what Grafana would ask it."""

import json
import math
import re
from typing import Any

from .processes import ROOT
from .prometheus import Prometheus

Panel = dict[str, Any]

DIRECTORY = ROOT / "dashboards/json"
PAGES = {path.stem.removeprefix("trainledger-"): json.loads(path.read_text()) for path in DIRECTORY.glob("*.json")}
CLUSTER_ROW = "On a cluster"
BUILT_IN = {"__range": "6h", "__rate_interval": "1m"}


def panels(page: str, *, cluster: bool | None = None) -> list[Panel]:
    """All, or those that need a cluster, or the others."""
    found, row = [], ""
    for panel in PAGES[page]["panels"]:
        if panel["type"] == "row":
            row = panel["title"]
        elif cluster in (None, row == CLUSTER_ROW):
            found.append(panel)
    return found


def metric_names(expression: str) -> set[str]:
    return set(re.findall(r"\btrainledger_\w+", expression))


class Viewer:
    """A dashboard with its variables set: as `chosen`, which must be on offer, or else to All or the first value."""

    def __init__(self, prometheus: Prometheus, page: str, **chosen: str) -> None:
        self.prometheus = prometheus
        self.page = page
        self.offered: dict[str, list[str]] = {}
        self._values = dict(BUILT_IN)
        for variable in PAGES[page]["templating"]["list"]:
            if variable["type"] == "query":
                name = variable["name"]
                query = re.fullmatch(r"label_values\((.+), (\w+)\)", self._fill(variable["query"]))
                assert query, variable["query"]
                offered = self.offered[name] = prometheus.label_values(query[1], query[2])
                assert name not in chosen or chosen[name] in offered, f"{page} offers {name}: {offered}"
                self._values[name] = chosen.get(name) or variable.get("allValue") or offered[0]

    def ask(self, target: Panel) -> list[Any]:
        """The series that have a number to show."""
        expression = self._fill(target["expr"])
        result = self.prometheus.instant(expression) if target["instant"] else self.prometheus.range(expression)
        return [series for series in result if any(math.isfinite(value) for value in _values(series))]

    def empty(self, *, cluster: bool = False) -> set[tuple[str, str]]:
        """The variables that offer nothing, and the queries with no series that has the labels which its panel uses."""
        empty = {("variable", name) for name, offered in self.offered.items() if not offered}
        for panel in panels(self.page, cluster=cluster):
            for target in panel["targets"]:
                if not any(_labels_used(panel, target) <= set(series["metric"]) for series in self.ask(target)):
                    empty.add((panel["title"], target["expr"]))
        return empty

    def shown(self, title: str, *labels: str) -> list[tuple[Any, ...]]:
        """Those labels and the last value of each series of a panel, sorted."""
        (panel,) = (panel for panel in panels(self.page) if panel["title"] == title)
        result = [series for target in panel["targets"] for series in self.ask(target)]
        return sorted((*(series["metric"].get(label) for label in labels), _values(series)[-1]) for series in result)

    def _fill(self, text: str) -> str:
        return re.sub(r"\$(\w+)", lambda name: self._values[name[1]], text)


def _values(series: Any) -> list[float]:
    return [float(value) for _, value in series.get("values") or [series["value"]]]


def _labels_used(panel: Panel, target: Panel) -> set[str]:
    used = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
    used |= set(re.findall(r"__data\.fields\.(\w+)", json.dumps(panel)))
    for step in panel.get("transformations", []):
        used |= {label for option, label in step["options"].items() if option.endswith("Field")}
    return used - {"Value"}
