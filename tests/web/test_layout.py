"""Long names and narrow screens hide nothing."""

from pathlib import Path

import pytest
from e2e.support.client import Client
from e2e.support.manifests import job
from e2e.support.studies import Studies, experiment
from playwright.sync_api import Page, expect

from .browser import PHONE, loaded, rows, visit
from .runs import annotate, comparison, run_all, with_arguments

LONG = "bert-large-uncased-whole-word-masking-squad-0042"
# The text of whatever lies beyond the window's edge, or is cut short.
HIDDEN = """parts => parts
  .filter((part) => part.getBoundingClientRect().right > document.documentElement.clientWidth
    || part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1)
  .map((part) => part.textContent)
"""


def hidden_text(page: Page) -> list[str]:
    loaded(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    hidden: list[str] = page.locator("td, td > span, td > a").evaluate_all(HIDDEN)
    return hidden


@pytest.mark.parametrize("width", [1280, 1000, PHONE["width"]])
def test_a_long_name_leaves_room_for_the_reason_and_the_age(page: Page, api: Client, width: int) -> None:
    failed = api.run(job(LONG, "echo step=1/2; exit 3"), phase="Failed")
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_contain_text(failed["message"])
    assert hidden_text(page) == []
    expect(rows(page, "Jobs").locator("time")).to_be_visible()
    name = page.get_by_role("link", name=LONG).bounding_box()
    assert name and name["width"] > 2 * name["height"]


def test_a_phone_shows_every_column_of_every_table(page: Page, api: Client) -> None:
    studies = Studies(api)
    studies.run(experiment(trials=2, parallel=2))
    trial = f"/jobs/{api.namespace}/{studies.trials()[0]['name']}"
    page.set_viewport_size(PHONE)
    for table, view in {
        "Studies": f"/studies?namespace={api.namespace}",
        "Trials": f"/studies/{api.namespace}/tune",
        "Pods": trial,
        "Events": f"{trial}?tab=events",
        "Usage": f"/usage?namespace={api.namespace}&by=job",
    }.items():
        visit(page, api.service, view)
        expect(rows(page, table).first).to_be_visible()
        assert hidden_text(page) == [], table


@pytest.mark.parametrize("width", [1280, PHONE["width"]])
def test_runs_and_their_comparison_fit(page: Page, api: Client, tmp_path: Path, width: int) -> None:
    script = f"echo step=1 loss=1; echo > $TRAINLEDGER_OUTPUT_DIR/{LONG}.safetensors"
    runs = run_all(api, *(with_arguments(tmp_path, LONG[:-1] + x, script, "--lr", x) for x in "12"))
    annotate(api, runs[0]["name"], tags=["x" * 64], notes="y" * 200)
    page.set_viewport_size({"width": width, "height": 800})
    for table, view in {
        "Runs": f"/runs?namespace={api.namespace}",
        "What differs": comparison(*runs),
        "Artifacts": f"/jobs/{api.namespace}/{runs[0]['name']}?tab=artifacts",
    }.items():
        visit(page, api.service, view)
        expect(rows(page, table).first).to_be_visible()
        assert hidden_text(page) == [], table
