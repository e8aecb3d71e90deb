"""Studies with several objectives, conditional parameters or a population."""

import json
import shlex
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import until_exists
from e2e.support.studies import Studies, choices, experiment, in_order, report, span
from playwright.sync_api import Page, expect

from .browser import NONE, cells, choose, enter, region, rows, tab_to
from .test_markup import TAG, expect_text
from .test_trials import expect_trials, sort_by, visit_study

OBJECTIVE, SECOND_OBJECTIVE = 4, 5
# Gives the digits of x as three metrics. A third digit of 0 is left out.
DIGITS = "echo loss=$((x / 100)) recall=$((x / 10 % 10)) $([ $((x % 10)) = 0 ] || echo cost=$((x % 10)))"


def test_the_front_follows_a_live_study(page: Page, api: Client, tmp_path: Path) -> None:
    script = f"[ $x != 260 ] || {{ {until_exists(tmp_path / 'go')}; }}; {DIGITS}"
    api.apply(experiment(script, **in_order(120, 350, 440, 790, 260), parallel=5, objectives="recall=maximize"))
    studies = Studies(api)
    studies.until(lambda study: study["counts"]["succeeded"] == 4)
    visit_study(page, api)
    expect(cells(page, "Trials", SECOND_OBJECTIVE)).to_have_text([NONE, "2", "5", "4", "9"])
    choose(page, "Show", "The front")
    expect_trials(page, 1, 2, 4)

    (tmp_path / "go").touch()
    expect_trials(page, 1, 5, 4)
    expect(rows(page, "Trials").get_by_text("Front", exact=True)).to_have_count(3)
    sort_by(page, "recall")
    expect_trials(page, 4, 5, 1)
    enter(page, "recall to", "6")
    expect_trials(page, 5, 1)

    chart = page.get_by_role("group", name="Chart of loss by recall")
    assert (chart.locator(".outline").get_attribute("d") or "").count("V") == 2
    tab_to(chart)
    chart.press("End")
    expect(chart.get_by_role("status")).to_have_text("on the front, trial 4, recall 9, loss: 7")
    chart.press("ArrowUp")
    expect(chart.get_by_role("status")).to_have_text("behind it, trial 2, recall 5, loss: 3")
    chart.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(studies.trials()[1]["name"])


def test_any_two_of_three_objectives_are_plotted(page: Page, api: Client) -> None:
    # The second is on the front only for its cost, the third ties with the first, and the last lacks a cost.
    trials = in_order(155, 241, "155+0", 346, 190)
    Studies(api).run(
        experiment(f"x=$(($x)); {DIGITS}", **trials, parallel=5, objectives="recall=maximize,cost=minimize")
    )
    visit_study(page, api, "front=true&sort=number")
    expect_trials(page, 1, 2, 3)
    choose(page, "Across", "cost")
    chart = region(page, "Pareto front").get_by_role("group")
    expect(chart).to_have_accessible_name("Chart of loss by cost")
    choose(page, "Up", "cost")
    expect(chart).to_have_accessible_name("Chart of cost by loss")
    chart.press("End")
    expect(chart.get_by_role("status")).to_have_text("on the front, trial 2, loss 2, cost: 1")


def test_an_objective_stays_text(page: Page, api: Client) -> None:
    Studies(api).run(experiment(report(loss="1", **{shlex.quote(TAG): "2"}), objectives=f"{TAG}=minimize"))
    visit_study(page, api)
    chart = region(page, "Pareto front")
    expect_text(chart.locator(".legend"), f"across: minimize {TAG}")
    chart.get_by_role("group").press("Home")
    expect_text(chart.get_by_role("status"), f"{TAG} 2")


def test_a_trial_may_lack_a_parameter(page: Page, api: Client) -> None:
    # Every JavaScript object has a `constructor`.
    space = [choices("x", 1, 2), choices("constructor", 5, 7)]
    conditions = json.dumps({"constructor": {"x": ["2"]}})
    Studies(api).run(experiment(space=space, trials=3, parallel=3, sampler="grid", conditions=conditions))
    visit_study(page, api, "sort=parameters.constructor")
    expect(cells(page, "Trials", OBJECTIVE + 2)).to_have_text(["5", "7", NONE])
    expect(rows(page, "Trials").last.get_by_title("Only if x is 2")).to_be_visible()
    expect_trials(page, 2, 3, 1)
    choose(page, "constructor to", "7")
    expect_trials(page, 2, 3)


def test_a_trial_leads_to_its_parent(page: Page, api: Client, tmp_path: Path) -> None:
    settings = f"suggestion_trial_dir={tmp_path / 'checkpoints'},n_population=5,truncation_threshold=0.2"
    studies = Studies(api)
    studies.run(experiment(space=[span("x", 1, 2)], trials=6, parallel=5, sampler="pbt", sampler_settings=settings))
    trials = studies.trials()
    parent = next(trial for trial in trials if trial["name"] == trials[5]["parent"])
    visit_study(page, api, "sort=number")
    parents = cells(page, "Trials", OBJECTIVE + 2)
    expect(parents).to_have_text([*[NONE] * 5, f"trial {parent['number']}"])
    parents.get_by_role("link").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(parent["name"])
