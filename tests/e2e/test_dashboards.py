"""The files in dashboards/. Grafana's SDK checks almost nothing, so their structure is checked here."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from support.grafana import BUILT_IN, DIRECTORY, PAGES, metric_names, panels
from support.processes import ROOT
from support.prometheus import RULES, promtool

each_page = pytest.mark.parametrize("page", ["fleet", "job", "study", "recovery", "service"])
RULE_TESTS = RULES.with_name("alerts_test.yaml")


def variables(page: str) -> list[str]:
    return [variable["name"] for variable in PAGES[page]["templating"]["list"]]


def test_the_json_is_current(tmp_path: Path) -> None:
    subprocess.run([sys.executable, "-m", "dashboards", tmp_path], cwd=ROOT, check=True)
    built, kept = ({path.name: path.read_text() for path in place.iterdir()} for place in (tmp_path, DIRECTORY))
    assert built.keys() == kept.keys()
    assert [name for name in built if built[name] != kept[name]] == [], "run: python -m dashboards"


@each_page
def test_panels_and_queries_can_be_told_apart(page: str) -> None:
    ids = [panel["id"] for panel in PAGES[page]["panels"]]
    assert len(set(ids)) == len(ids) and min(ids) > 0
    assert len({panel["title"] for panel in panels(page)}) == len(panels(page))
    for panel in panels(page):
        assert panel["type"] in ("stat", "table", "timeseries")
        references = [target["refId"] for target in panel["targets"]]
        assert references and all(references) and len(set(references)) == len(references)
        for target in panel["targets"]:
            assert (target["range"], target["instant"]) == (
                panel["type"] == "timeseries",
                panel["type"] != "timeseries",
            )
        for user in (panel, *panel["targets"]):
            assert user["datasource"] == {"type": "prometheus", "uid": "${datasource}"}


@each_page
def test_panels_fill_the_grid_without_overlap(page: str) -> None:
    cells = [
        cell
        for box in (panel["gridPos"] for panel in PAGES[page]["panels"])
        for cell in itertools.product(range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"]))
    ]
    assert sorted(cells) == list(itertools.product(range(max(cells)[0] + 1), range(24)))


@each_page
def test_variables_are_declared_and_used(page: str) -> None:
    assert variables(page)[:2] == ["datasource", "namespace"]
    used = set(re.findall(r"\$\{?(\w+)", json.dumps(PAGES[page])))
    assert used - {*BUILT_IN, "__all", "__data", "__url_time_range"} == set(variables(page))
    for panel in panels(page):
        for target in panel["targets"]:
            # Nodes belong to no namespace.
            of_nodes = all(name.startswith("trainledger_node") for name in metric_names(target["expr"]))
            assert ("$namespace" in target["expr"]) != of_nodes, panel["title"]


@each_page
def test_links_lead_to_the_other_dashboards_and_their_variables(page: str) -> None:
    reached = set()
    for url in map(urlsplit, re.findall(r'"url": "([^"]*)"', json.dumps(PAGES[page]))):
        (target,) = (name for name, other in PAGES.items() if url.path == f"/d/{other['uid']}")
        assert "${datasource:queryparam}" in url.query
        assert {name.removeprefix("var-") for name, _ in parse_qsl(url.query)} <= set(variables(target))
        reached.add(target)
    assert reached == set(PAGES) - {page}


def test_provisioning_gives_the_data_source_that_the_dashboards_ask_for() -> None:
    files = {path.parent.name: yaml.safe_load(path.read_text()) for path in ROOT.glob("dashboards/provisioning/*/*")}
    (source,) = files["datasources"]["datasources"]
    assert {page["templating"]["list"][0]["query"] for page in PAGES.values()} == {source["type"]}
    assert [provider["type"] for provider in files["dashboards"]["providers"]] == ["file"]


def test_promtool_passes_the_rules_and_their_tests() -> None:
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULE_TESTS)


def test_every_alert_is_shown_both_firing_and_quiet() -> None:
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    cases = [case for test in yaml.safe_load(RULE_TESTS.read_text())["tests"] for case in test["alert_rule_test"]]
    assert {(case["alertname"], "exp_alerts" in case) for case in cases} == {
        (rule["alert"], firing) for rule in rules if "alert" in rule for firing in (True, False)
    }
