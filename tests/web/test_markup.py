"""Whatever users write stays text."""

import shlex
from urllib.parse import quote

from e2e.support.client import Client
from e2e.support.manifests import env, job
from e2e.support.studies import Studies, choices, experiment, report
from playwright.sync_api import Locator, Page, expect

from .browser import Watch, cells, enter, fact, open_tab, region, rows, visit

MARKUP = "\"'><img/src/onerror=alert(1)><b>bold</b>"
# Short enough for an axis, and for the name of a metric.
TAG = "<b>x</b>"


def expect_text(where: Locator, text: str = MARKUP) -> None:
    expect(where).to_contain_text(text)
    expect(where.page.locator("main :is(img, b)")).to_have_count(0)


def test_in_a_job(page: Page, api: Client) -> None:
    once = report(**{shlex.quote(TAG): "1", "note": shlex.quote(TAG)})
    script = f'{once}; {report(**{shlex.quote(TAG): "1"})}; echo "ValueError: $WORDS"; exit 1'
    api.run(job("train", script, env=env(WORDS=MARKUP)), job("absent", [TAG]), phase="Failed")
    api.ended("train", "Failed")

    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect_text(rows(page, "Jobs").filter(has_text="absent"), TAG)
    expect_text(rows(page, "Jobs").filter(has_text="train"), f"{TAG}=1")
    page.get_by_role("link", name="absent").click()
    expect_text(region(page, "Reason"), TAG)
    open_tab(page, "Events")
    expect_text(region(page, "Events"), TAG)

    visit(page, api.service, f"/jobs/{api.namespace}/train")
    expect_text(region(page, "Reason"))
    expect_text(region(page, "Reason").locator(".cause"))
    expect_text(page.locator("figcaption").first, TAG)
    expect_text(region(page, "Values"), TAG)
    open_tab(page, "Output")
    expect_text(region(page, "Output"))
    enter(page, "Search", TAG[:3])
    expect_text(page.get_by_label("Matches"))
    open_tab(page, "Objects")
    expect_text(region(page, "Desired"), MARKUP[1:])


def test_in_a_study(page: Page, api: Client) -> None:
    space = [choices("x", TAG, MARKUP)]
    study = experiment(report(**{shlex.quote(TAG): "1"}), space, trials=2, parallel=2, sampler="grid")
    study["spec"]["objective"]["objectiveMetricName"] = TAG
    Studies(api).run(study)

    visit(page, api.service, f"/studies?namespace={api.namespace}")
    expect_text(rows(page, "Studies"), f"minimize {TAG}")
    page.get_by_role("link", name="tune").click()
    expect_text(fact(page, "Best objective"), TAG)
    expect_text(page.get_by_role("group", name="Axis of x"))
    expect_text(page.get_by_role("group", name=f"Axis of {TAG}"), TAG)
    expect_text(cells(page, "Trials", 5).filter(has_text="onerror"))


def test_in_a_link(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {400, 404}
    visit(page, api.service, f"/jobs/{api.namespace}/{quote(MARKUP, safe='')}")
    expect_text(page.get_by_role("alert"))
    visit(page, api.service, f"/usage?where={quote(MARKUP)}&by={quote(MARKUP)}")
    expect(page.get_by_role("alert")).to_contain_text("Not understood")
    expect_text(page.locator(".narrowed"))
