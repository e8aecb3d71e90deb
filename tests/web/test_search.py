"""Searching a job's output."""

import re
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, env, job, until_exists
from playwright.sync_api import Locator, Page, expect

from .browser import PHONE, Watch, choose, enter, region, visit


def visit_output(page: Page, api: Client, query: str = "") -> None:
    visit(page, api.service, f"/jobs/{api.namespace}/train?tab=output&{query}")


def matches(page: Page) -> Locator:
    return page.get_by_label("Matches").locator("> span")


def test_a_search_covers_every_rank_and_attempt_and_leads_to_the_pod(page: Page, api: Client) -> None:
    api.apply(job("train", f"echo calm; echo Found $JOB_COMPLETION_INDEX; {FOREVER}", numNodes=2))
    api.printed("train", "Found", times=2)
    api.suspend("train")
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.resume("train")
    pods = api.until("train", lambda view: len(view["pods"]) == 4 and view["phase"] == "Running")["pods"]
    api.printed("train", "Found", times=2)
    found = [f"[attempt {pod['attempt']}] [{pod['name']}] Found {pod['rank']}" for pod in pods]

    visit_output(page, api)
    expect(page.get_by_label("Lines", exact=True)).to_contain_text("calm")
    page.keyboard.press("/")
    page.keyboard.type("found\n")
    expect(matches(page)).to_have_text(found)
    expect(matches(page).locator("mark")).to_have_text(["Found"] * 4)
    expect(region(page, "Output")).to_contain_text("4 matching lines.")
    expect(page.get_by_role("textbox", name="Search")).to_be_focused()

    choose(page, "Attempt", "1")
    expect(matches(page)).to_have_text(found[:2])
    choose(page, "Pod", pods[1]["name"])
    expect(matches(page)).to_have_text(found[1:2])
    choose(page, "Attempt", "All")
    page.reload()
    expect(matches(page)).to_have_text(found)

    matches(page).nth(1).get_by_role("link").click()
    expect(page.get_by_label("Lines", exact=True)).to_have_text("calm Found 1")
    expect(page.get_by_role("combobox", name="Attempt")).to_have_value("1")
    expect(page.get_by_role("textbox", name="Search")).to_have_value("")
    page.go_back()
    expect(matches(page)).to_have_text(found)


def test_text_is_no_pattern_unless_asked(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {400}
    signs = r"""!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~ \E é"""
    api.run(job("train", r"""printf '%s\n' a.c abc "$SIGNS" """, env=env(SIGNS=signs)))
    visit_output(page, api)
    enter(page, "Search", signs)
    expect(matches(page).locator("mark")).to_have_text([signs])
    enter(page, "Search", "(absent")
    expect(region(page, "Output")).to_contain_text("No line matches.")
    enter(page, "Search", "a.c")
    expect(matches(page)).to_have_text([re.compile(r"\] a\.c")])

    choose(page, "As", "Pattern")
    expect(matches(page)).to_have_text([re.compile(r"\] a\.c"), re.compile(r"\] abc")])
    enter(page, "Search", "(absent")
    expect(region(page, "Output").get_by_role("alert")).to_contain_text(re.compile(r"Not understood: .*missing \)"))
    enter(page, "Search", "")
    expect(page.get_by_label("Lines", exact=True)).to_contain_text("abc")


def test_only_the_first_of_very_many_matches_are_shown(page: Page, api: Client) -> None:
    api.run(job("train", "seq 300000 | sed 's/^/row-/'"))
    visit_output(page, api, "find=row")
    expect(region(page, "Output")).to_contain_text("The first 500 matching lines.")
    expect(matches(page)).to_have_count(500)
    expect(matches(page).last).to_contain_text("] row-500")


def test_a_match_shows_in_a_long_line_and_in_a_bar_that_was_drawn_over(page: Page, api: Client) -> None:
    filler = r"head -c 5000 /dev/zero | tr '\0' x"
    api.run(job("train", rf"{filler}; printf needle; {filler}; printf '\n\033[31mneedle\033[0m\rdone\n'"))
    page.set_viewport_size(PHONE)
    visit_output(page, api, "find=needle")
    expect(matches(page)).to_have_text([re.compile(r"\] …x{250}needlex{744}…"), re.compile(r"\] needle")])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_search_keeps_up_with_a_running_job(page: Page, api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"echo calm; {until_exists(tmp_path / 'go')}; echo needle; {FOREVER}"))
    api.printed("train", "calm")
    visit_output(page, api, "find=needle")
    expect(region(page, "Output")).to_contain_text("No line matches.")
    (tmp_path / "go").touch()
    expect(matches(page)).to_have_count(1)
