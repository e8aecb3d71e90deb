"""A study's table and charts."""

import re
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import until_exists
from e2e.support.studies import Studies, choices, experiment, in_order, span
from playwright.sync_api import Page, expect

from .browser import cells, choose, downloaded_csv, fact, open_tab, region, rows, visit

NUMBER, PHASE, OBJECTIVE, FIRST_PARAMETER = 1, 3, 4, 5


def test_a_live_study_moves_its_rows_without_taking_the_focus(page: Page, api: Client, tmp_path: Path) -> None:
    script = f"case $x in 7) exit 1;; 9) echo step=1/2; {until_exists(tmp_path / 'go')};; esac; echo loss=$x"
    api.apply(experiment(script, direction="maximize", **in_order(5, 3, 7, 9)))
    visit(page, api.service, f"/studies?namespace={api.namespace}")
    expect(rows(page, "Studies")).to_contain_text(re.compile("tune.*Running.*3 of 4.*maximize loss5"))
    page.get_by_role("link", name="tune").click()
    expect(cells(page, "Trials", PHASE)).to_have_text(["Running", "Succeeded", "Succeeded", "Failed"])
    expect(rows(page, "Trials").first).to_contain_text("50%")

    last = Studies(api).trials()[-1]["name"]
    rows(page, "Trials").get_by_role("link", name=last).focus()
    (tmp_path / "go").touch()
    expect(cells(page, "Trials", OBJECTIVE)).to_have_text(["9", "5", "3", "–"])  # noqa: RUF001
    expect(fact(page, "Best trial")).to_have_text(f"{last}x=9")

    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(last)
    Studies(api).delete()
    page.get_by_role("link", name="trial of tune").click()
    expect(page.locator(".subject .badge")).to_contain_text(["Deleted"])
    expect(rows(page, "Trials")).to_have_count(4)


def test_the_table_and_charts_of_a_finished_study(page: Page, api: Client) -> None:
    studies = Studies(api)
    space = [span("x", 1, 15, "int", step=1), choices("colour", "red", "green")]
    script = "echo step=1 loss=99; echo step=2 loss=$x"
    studies.run(experiment(script, space, trials=30, parallel=10, sampler="grid"))
    trials = studies.trials()
    visit(page, api.service, f"/studies/{api.namespace}/tune")
    xs, in_pairs = cells(page, "Trials", FIRST_PARAMETER), [str(x) for x in range(1, 16) for _ in range(2)]

    expect(xs).to_have_text(in_pairs[:25])
    expect(region(page, "Curves").locator(".line")).to_have_count(25)
    page.keyboard.press("n")
    expect(xs).to_have_text(in_pairs[25:])
    expect(region(page, "Curves").locator(".line")).to_have_count(5)
    for order in (in_pairs, in_pairs[::-1]):
        page.get_by_role("columnheader").get_by_role("link", name="x", exact=True).click()
        expect(xs).to_have_text(order[:25])
    assert downloaded_csv(page) == studies.csv(sort="parameters.x", order="desc")

    expect(region(page, "Importance").get_by_role("listitem")).to_contain_text(["x", "colour"])
    best = region(page, "Best so far").get_by_role("group")
    best.press("Home")
    expect(best.get_by_role("status")).to_have_text(f"succeeded, trial 1: {trials[0]['parameters']['x']}")
    # The chart keeps its focus and its point when the page is drawn again.
    page.evaluate("dispatchEvent(new Event('hashchange'))")
    expect(best).to_be_focused()
    best.press("ArrowUp")
    best.press("End")
    expect(best.get_by_role("status")).to_have_text("best so far, trial 30: 1")

    assert page.locator("canvas").evaluate(
        "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
    )
    page.get_by_role("group", name="Axis of colour").press("ArrowUp")
    expect(cells(page, "Trials", FIRST_PARAMETER + 1)).to_have_text(["green"] * 15)
    box = page.get_by_role("group", name="Axis of x").locator(".grip").bounding_box()
    assert box
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 0.82 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"])
    page.mouse.up()
    expect(xs).to_have_text(["3", "2", "1"])
    page.reload()
    expect(region(page, "Parallel coordinates")).to_contain_text("3 of 30 trials")
    choose(page, "Phase", "Failed")
    expect(page.get_by_text("No trials match.")).to_be_visible()

    open_tab(page, "Events")
    expect(cells(page, "Events", 2).last).to_have_text("Created")
    open_tab(page, "Manifest")
    expect(region(page, "Manifest")).to_contain_text('"maxTrialCount": 30')
