"""Trials as they ran: their parameters, their order, and which is best."""

import json
import re
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, until_exists
from e2e.support.studies import Studies, choices, csv_rows, experiment, in_order, span
from playwright.sync_api import Page, expect

from .browser import PHONE, cells, choose, downloaded_csv, enter, fact, loaded, region, rows, visit

NUMBER, PHASE, OBJECTIVE, FIRST_PARAMETER = 1, 3, 4, 5


def visit_study(page: Page, api: Client, query: str = "") -> None:
    visit(page, api.service, f"/studies/{api.namespace}/tune?{query}")


def sort_by(page: Page, heading: str) -> None:
    page.get_by_role("columnheader").get_by_role("link", name=heading, exact=True).click()


def expect_trials(page: Page, *numbers: int) -> None:
    """In the table and in its CSV."""
    expect(cells(page, "Trials", NUMBER)).to_have_text([str(number) for number in numbers])
    assert tuple(int(row["number"]) for row in csv_rows(downloaded_csv(page))) == numbers


def test_a_parameter_reads_as_the_trial_got_it(page: Page, api: Client) -> None:
    given = {"beta": "0.9999841", "python": "3.10", "tokens": "48332.9"}
    space = [span("beta", 0, 1), choices("python", "3.9", "3.10"), span("tokens", 1, 100_000)]
    Studies(api).run(experiment("echo loss=1", space, first_trials=json.dumps([given])))
    visit_study(page, api)
    expect(fact(page, "Best trial").locator("small")).to_have_text("beta=0.9999841, python=3.10, tokens=48332.9")
    for column, text in enumerate(given.values(), FIRST_PARAMETER):
        expect(cells(page, "Trials", column)).to_have_text([text])


def test_numeric_choices_sort_as_numbers(page: Page, api: Client) -> None:
    Studies(api).run(experiment(**in_order(128, 32, 64), parallel=3))
    visit_study(page, api, "sort=parameters.x")
    expect(cells(page, "Trials", FIRST_PARAMETER)).to_have_text(["32", "64", "128"])
    expect(page.get_by_role("group", name="Axis of x").locator("text.y title")).to_have_text(["32", "64", "128"])


def test_the_csv_has_the_rows_of_the_table_in_its_order(page: Page, api: Client) -> None:
    studies = Studies(api)
    studies.run(experiment("[ $x = 7 ] && exit 1; echo loss=$x", **in_order(5, 3, 7, 9, 1), parallel=5))
    visit_study(page, api)
    expect_trials(page, 5, 2, 1, 4, 3)
    sort_by(page, "loss")
    expect_trials(page, 4, 1, 2, 5, 3)
    sort_by(page, "Phase")
    expect_trials(page, 3, 1, 2, 4, 5)
    sort_by(page, "x")
    choose(page, "Phase", "Succeeded")
    expect_trials(page, 5, 2, 1, 4)
    choose(page, "x from", "3")
    expect_trials(page, 2, 1, 4)
    enter(page, "loss to", "5")
    expect_trials(page, 2, 1)
    enter(page, "Name", studies.trials()[0]["name"][1:].upper())
    expect_trials(page, 1)


def test_a_range_can_be_typed(page: Page, api: Client) -> None:
    first = json.dumps([{"x": x} for x in ("0.001", "0.01", "0.1")])
    Studies(api).run(experiment(trials=3, parallel=3, first_trials=first))
    visit_study(page, api)
    xs = cells(page, "Trials", FIRST_PARAMETER)
    enter(page, "x from", "1e-2")
    expect(xs).to_have_text(["0.01", "0.1"])
    enter(page, "x to", "0.05")
    expect(xs).to_have_text(["0.01"])
    enter(page, "x to", "much")
    expect(page.locator("input:invalid")).to_have_value("much")
    expect(xs).to_have_text(["0.01"])
    enter(page, "x from", "")
    expect(xs).to_have_text(["0.001", "0.01"])
    page.get_by_role("button", name="Clear ranges").click()
    expect(xs).to_have_count(3)
    expect(page.get_by_role("textbox", name="x to")).to_have_value("")
    expect(page.locator("input:invalid")).to_have_count(0)


def test_a_finger_drags_a_range(page: Page, api: Client) -> None:
    Studies(api).run(experiment(**in_order(1, 2, 3, 4), parallel=4))
    page.set_viewport_size(PHONE)
    visit_study(page, api)
    expect(rows(page, "Trials")).to_have_count(4)
    loaded(page)
    grip = page.get_by_role("group", name="Axis of x").locator(".grip")
    grip.scroll_into_view_if_needed()
    box = grip.bounding_box()
    assert box
    screen = page.context.new_cdp_session(page)
    for tenth in range(10, 4, -1):
        finger = {"x": box["x"] + box["width"] / 2, "y": box["y"] + (box["height"] - 2) * tenth / 10}
        kind = "touchStart" if tenth == 10 else "touchMove"
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(cells(page, "Trials", FIRST_PARAMETER)).to_have_text(["1", "2"])


def test_a_running_trial_is_on_the_first_page_with_its_value_so_far(page: Page, api: Client) -> None:
    script = f"echo loss=$x; [ $x != 99 ] || {FOREVER}"
    api.apply(experiment(script, **in_order(99, *range(1, 27)), parallel=10))
    Studies(api).until(lambda study: study["counts"]["succeeded"] == 26)
    visit_study(page, api)
    expect(cells(page, "Trials", PHASE).first).to_have_text("Running")
    expect(cells(page, "Trials", OBJECTIVE)).to_have_text(["so far 99", *map(str, range(1, 25))])
    assert [int(row["number"]) for row in csv_rows(downloaded_csv(page))] == list(range(1, 28))


def test_the_scale_of_the_charts_keeps_the_page_of_the_table(page: Page, api: Client) -> None:
    Studies(api).run(experiment(**in_order(*range(1, 27)), parallel=10))
    visit_study(page, api, "page=2")
    choose(page, "Scale", "Log")
    expect(page).to_have_url(re.compile("page=2.*scale=log"))
    expect(cells(page, "Trials", NUMBER)).to_have_text(["26"])


def test_a_diverged_trial_is_best_only_until_another_finishes(page: Page, api: Client, tmp_path: Path) -> None:
    diverge = "echo step=1 loss=0.6; echo step=2 loss=0.2; echo step=3 loss=nan"
    script = f"if [ $x = 1 ]; then {diverge}; else {until_exists(tmp_path / 'go')}; echo loss=0.5; fi"
    api.apply(experiment(script, **in_order(1, 2)))
    caveat = Studies(api).until(lambda study: study["best"]).get("bestCaveat")
    visit(page, api.service, f"/studies?namespace={api.namespace}")
    expect(rows(page, "Studies")).to_contain_text("Caveat 0.2")
    page.get_by_role("link", name="tune").click()
    expect(page.get_by_role("note")).to_contain_text(caveat, ignore_case=True)

    (tmp_path / "go").touch()
    expect(cells(page, "Trials", PHASE)).to_have_text(["Succeeded", "FailedDiverged"])
    expect_trials(page, 2, 1)
    expect(page.get_by_role("note")).to_have_count(0)
    chart = region(page, "Best so far")
    expect(chart.locator(".key")).to_have_text(["succeeded", "diverged", "best so far"])
    for key in ("Home", "ArrowUp", "ArrowUp", "End"):
        chart.get_by_role("group").press(key)
    expect(chart.get_by_role("status")).to_have_text("best so far, trial 2: 0.5")


def test_the_trials_of_a_deleted_study_are_killed(page: Page, api: Client) -> None:
    api.apply(experiment(f"echo step=1 loss=$x; {FOREVER}", trials=2, parallel=2))
    for trial in Studies(api).running(2):
        api.until(trial["name"], lambda job: job["progress"]["samples"])
    visit_study(page, api)
    expect(rows(page, "Trials")).to_have_count(2)
    Studies(api).delete()
    expect(fact(page, "Finished trials")).to_contain_text("2 of 22 killed")
    choose(page, "Phase", "Killed")
    expect(cells(page, "Trials", PHASE)).to_have_text(["Killed", "Killed"])
    expect(region(page, "Curves").locator(".line")).to_have_count(2)


def test_a_page_opened_by_name_stays_with_its_study(page: Page, api: Client) -> None:
    studies = Studies(api)
    studies.run(experiment("echo loss=1"))
    visit_study(page, api)
    expect(cells(page, "Trials", OBJECTIVE)).to_have_text(["1"])
    studies.delete()
    studies.run(experiment("echo loss=2"))
    notice = page.get_by_text("A newer study has this name.")
    expect(notice).to_be_visible()
    expect(cells(page, "Trials", OBJECTIVE)).to_have_text(["1"])
    notice.get_by_role("link").click()
    expect(cells(page, "Trials", OBJECTIVE)).to_have_text(["2"])
