"""Filters, paging and the keyboard."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job
from e2e.support.scripted_log import MINUTE, Job, Log, served
from e2e.support.service import Service
from e2e.support.studies import experiment
from playwright.sync_api import Page, expect

from .browser import cells, choose, enter, rows, visit


@pytest.fixture
def many(page: Page, tmp_path: Path) -> Iterator[Service]:
    log = Log()
    for number in range(1, 121):
        Job(log, "default", f"job-{number}", number * MINUTE)
    with served(log.text(), tmp_path) as service, closing(page):
        yield service


def test_filters_are_in_the_url(page: Page, month: Service) -> None:
    visit(page, month)
    names = cells(page, "Jobs", 1)
    expect(names).to_have_count(len(month.api.jobs(namespace="")))

    page.keyboard.press("/")
    page.keyboard.type("early\n")
    expect(cells(page, "Jobs", 3)).to_have_text(["FailedDeleted", "Succeeded"])
    choose(page, "Deleted", "Only")
    expect(page).to_have_url(f"{month.url}/#/jobs?search=early&deleted=true")
    page.reload()
    expect(cells(page, "Jobs", 3)).to_have_text(["FailedDeleted"])
    expect(page.get_by_role("textbox", name="Name", exact=True)).to_have_value("early")
    page.go_back()
    expect(page.get_by_role("combobox", name="Deleted")).to_have_value("")

    # The older job of a name has a link of its own.
    names.nth(1).get_by_role("link").click()
    expect(page.locator(".subject .badge")).to_have_text(["Succeeded"])
    page.get_by_role("link", name="team=vision").click()
    choose(page, "Phase", "Succeeded")
    page.get_by_label("Created from (UTC)").fill("2025-03-10")
    expect(names).to_have_text(["segment", "flaky", "detect"])
    enter(page, "Namespace", "nowhere")
    expect(page.get_by_text("No jobs match these filters.")).to_be_visible()
    page.get_by_role("link", name="Clear filters").click()
    expect(names.first).to_have_text("mixtral")


def test_paging_and_moving_by_keyboard(page: Page, many: Service) -> None:
    visit(page, many)
    names = cells(page, "Jobs", 1)
    for key, newest, oldest in (("p", 120, 71), ("n", 70, 21), ("n", 20, 1), ("n", 20, 1), ("p", 70, 21)):
        page.keyboard.press(key)
        expect(names).to_have_text([f"job-{number}" for number in range(newest, oldest - 1, -1)])
    for key in "jjjk":
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("job-69")
    expect(page.get_by_role("main")).to_be_focused()
    page.keyboard.press("2")
    expect(page.get_by_text("There are no studies that you can see.")).to_be_visible()


def test_a_new_job_disturbs_neither_typing_nor_focus(page: Page, api: Client) -> None:
    api.apply(job("first", FOREVER))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_have_count(1)
    labels = page.get_by_role("textbox", name="Labels")
    labels.press_sequentially("team=vi")

    api.apply(job("second", FOREVER, labels={"team": "vision"}))
    expect(cells(page, "Jobs", 1)).to_have_text(["second", "first"])
    page.keyboard.type("sion\n")
    expect(page).to_have_url(re.compile("labelSelector=team%3Dvision$"))
    expect(cells(page, "Jobs", 1)).to_have_text(["second"])
    expect(labels).to_be_focused()


def test_part_of_a_name_finds_jobs_and_studies(page: Page, api: Client) -> None:
    api.apply(*(job(name, "true") for name in ("bert-run-001", "my-bert", "gpt")))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_have_count(3)
    enter(page, "Name", "BERT")
    expect(cells(page, "Jobs", 1)).to_have_text(["my-bert", "bert-run-001"])

    api.apply(experiment(name="tune-bert"), experiment(name="tune-gpt"))
    page.get_by_role("link", name="Studies").click()
    expect(rows(page, "Studies")).to_have_count(2)
    enter(page, "Name", "bert")
    expect(cells(page, "Studies", 1)).to_have_text(["tune-bert"])


def test_the_next_page_opens_at_its_first_row(page: Page, many: Service) -> None:
    visit(page, many)
    page.get_by_role("button", name="Older").click()
    expect(page.get_by_role("link", name="job-70")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_role("link", name="job-71")).to_be_in_viewport()


def test_back_returns_to_the_row_that_was_opened(page: Page, many: Service) -> None:
    visit(page, many)
    page.get_by_role("button", name="Older").click()
    link = page.get_by_role("link", name="job-30")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("job-30")
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box() == place

    page.reload()
    expect(link).to_be_focused()
    assert link.bounding_box() == place
    page.keyboard.press("j")
    expect(page.get_by_role("link", name="job-29")).to_be_focused()
