"""Filters, paging and the keyboard."""

import re
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job
from e2e.support.scripted_log import MINUTE, Job, Log, served
from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import cells, choose, enter, rows


def test_filters_are_in_the_url(page: Page, month: Service) -> None:
    page.goto(month.url)
    names = cells(page, "Jobs", 1)
    expect(names).to_have_count(len(month.api.jobs(namespace="")))

    page.keyboard.press("/")
    page.keyboard.type("early\n")
    expect(cells(page, "Jobs", 3)).to_have_text(["FailedDeleted", "Succeeded"])
    choose(page, "Deleted", "Only")
    expect(page).to_have_url(f"{month.url}/#/jobs?name=early&deleted=true")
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


def test_paging_and_moving_by_keyboard(page: Page, tmp_path: Path) -> None:
    log = Log()
    for number in range(1, 121):
        Job(log, "default", f"job-{number}", number * MINUTE)
    with served(log.text(), tmp_path) as service:
        page.goto(service.url)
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
        page.close()


def test_a_new_job_disturbs_neither_typing_nor_focus(page: Page, api: Client) -> None:
    api.apply(job("first", FOREVER))
    page.goto(f"{api.service.url}/#/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_have_count(1)
    labels = page.get_by_role("textbox", name="Labels")
    labels.press_sequentially("team=vi")

    api.apply(job("second", FOREVER, labels={"team": "vision"}))
    expect(cells(page, "Jobs", 1)).to_have_text(["second", "first"])
    page.keyboard.type("sion\n")
    expect(page).to_have_url(re.compile("labelSelector=team%3Dvision$"))
    expect(cells(page, "Jobs", 1)).to_have_text(["second"])
    expect(labels).to_be_focused()
