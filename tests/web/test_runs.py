"""The table of runs."""

import re
import sys
from contextlib import closing
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import job
from e2e.support.scripted_log import MINUTE, Job, Log, served
from e2e.support.studies import Studies, experiment, in_order, train_job
from playwright.sync_api import Locator, Page, expect

from .browser import NONE, button, choose, enter, rows, tab_to, visit
from .runs import annotate, run_all, with_arguments


def names(page: Page) -> Locator:
    return rows(page, "Runs").locator(".row-link")


def column(page: Page, label: str) -> Locator:
    return rows(page, "Runs").locator(f'td[data-label="{label}"]')


def heading(page: Page, name: str) -> Locator:
    return page.get_by_role("columnheader").get_by_role("link", name=name, exact=True)


def test_numbers_sort_as_numbers_and_what_is_missing_comes_last(page: Page, api: Client, tmp_path: Path) -> None:
    run_all(
        api,
        with_arguments(tmp_path, "ten", "echo step=1 loss=9", "--lr", "10"),
        job("bare", ["true"]),
        with_arguments(tmp_path, "auto", "echo step=1 loss=nan", "--lr", "auto"),
        with_arguments(tmp_path, "tiny", "echo step=1 loss=10", "--lr=1e-3"),
        with_arguments(tmp_path, "two", "echo step=1 loss=-0.5", "--lr", "2"),
    )
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_have_count(5)
    page.keyboard.press("4")
    expect(names(page)).to_have_text(["two", "tiny", "auto", "bare", "ten"])

    tab_to(heading(page, "lr"))
    page.keyboard.press("Enter")
    expect(column(page, "lr")).to_have_text(["1e-3", "2", "10", "auto", NONE])
    page.keyboard.press("Enter")
    expect(column(page, "lr")).to_have_text(["10", "2", "1e-3", "auto", NONE])
    heading(page, "loss").click()
    expect(names(page)).to_have_text(["two", "ten", "tiny", "auto", "bare"])
    heading(page, "loss").click()
    expect(page.locator("th[aria-sort=descending] a")).to_have_text("loss")
    page.reload()
    expect(names(page)).to_have_text(["tiny", "ten", "two", "auto", "bare"])


def test_trials_are_runs_and_filters_keep_what_is_chosen(page: Page, api: Client, tmp_path: Path) -> None:
    run_all(api, job("baseline", "true"), job("ablation", "true"))
    annotate(api, "baseline", tags=["paper", "to keep"])
    (tmp_path / "trial.py").write_text("import sys; print('loss=' + sys.argv[2])")
    template = train_job([sys.executable, str(tmp_path / "trial.py"), "--x", "${trialParameters.x}"])
    Studies(api).run(experiment(template, **in_order(3, 5)))
    trials = [trial["name"] for trial in Studies(api).trials()][::-1]

    visit(page, api.service, f"/studies/{api.namespace}/tune")
    page.get_by_role("link", name="compare its runs").click()
    expect(names(page)).to_have_text(trials)
    expect(column(page, "x")).to_have_text(["5", "3"])
    expect(page.get_by_role("combobox", name="Study").locator(":checked")).to_have_text("tune")
    page.get_by_role("checkbox", name=trials[0]).check()
    choose(page, "Study", "None")
    expect(names(page)).to_have_text(["ablation", "baseline"])
    page.get_by_role("link", name="to keep").click()
    expect(names(page)).to_have_text(["baseline"])
    choose(page, "Tag", "Any")
    expect(names(page)).to_have_count(2)
    enter(page, "Name", "BLAT")
    expect(names(page)).to_have_text(["ablation"])
    page.get_by_role("checkbox", name="ablation").check()
    enter(page, "Name", "nothing")
    expect(page.get_by_text("No runs match these filters.")).to_be_visible()

    button(page, "Compare").click()
    expect(page.locator('table[aria-label="Results"] th a')).to_have_text([trials[0], "ablation"])


def test_runs_are_chosen_and_compared_by_keyboard(page: Page, api: Client) -> None:
    first, _, third = run_all(api, *(job(name, "true") for name in ("first", "second", "third")))
    visit(page, api.service, f"/runs?namespace={api.namespace}")
    expect(names(page)).to_have_count(3)
    expect(button(page, "Compare")).to_be_disabled()
    for key in ("j", "x", "j", "x", "j", "Shift+Tab", "Space", "k", "x"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("2 of at most 12 chosen")
    page.keyboard.press("c")
    expect(page.get_by_role("heading", level=1)).to_have_text("Comparison")
    expect(page).to_have_url(re.compile(f"{third['uid']}.*{first['uid']}$"))

    page.go_back()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    page.get_by_role("checkbox", name="second").check()
    button(page, "Choose none").press("Enter")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)


def test_the_columns_are_bounded_and_those_that_vary_come_first(page: Page, api: Client, tmp_path: Path) -> None:
    fixed = [f"--p{number}=1" for number in range(12)]
    script = "echo step=1 " + " ".join(f"m{number}=1" for number in range(12)) + " loss=1"
    run_all(api, *(with_arguments(tmp_path, f"run-{x}", script, *fixed, f"--width={x}") for x in (1, 2)))
    visit(page, api.service, f"/runs?namespace={api.namespace}")
    values = page.locator("th.number a")
    parameters, metrics = ["width", *(f"p{n}" for n in range(9))], ["loss", *(f"m{n}" for n in range(9))]
    expect(values).to_have_text([*parameters, *metrics, "Run time", "Created"])
    expect(page.get_by_text("The columns are 10 of 13 parameters and 10 of 13 metrics.")).to_be_visible()
    heading(page, "loss").click()
    enter(page, "Columns", "P11, m1")
    expect(values).to_have_text(["p11", "loss", "m1", "m10", "m11", "Run time", "Created"])


def test_the_rows_and_the_choice_are_bounded(page: Page, tmp_path: Path) -> None:
    log = Log()
    for number in range(1, 1002):
        Job(log, "default", f"job-{number}", number * MINUTE)
    with served(log.text(), tmp_path) as service, closing(page):
        visit(page, service, "/runs?sort=name")
        expect(names(page)).to_have_text([f"job-{number}" for number in range(2, 52)])
        expect(page.get_by_text("Only the newest 1,000 runs")).to_be_visible()
        page.keyboard.press("n")
        expect(names(page).first).to_have_text("job-52")
        button(page, "Choose the top rows").click()
        expect(page.get_by_role("checkbox", checked=True)).to_have_count(12)
        expect(page.get_by_role("checkbox", name="job-64")).to_be_disabled()
        page.keyboard.press("c")
        expect(page.locator('table[aria-label="Results"] th a')).to_have_text([f"job-{n}" for n in range(52, 64)])
