"""One job: live, failed, and as it was earlier."""

import re
import sys
from contextlib import closing
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job, replicated_job, runtime, until_exists, with_job
from e2e.support.scripted_log import HOUR, MINUTE, Job, Log, rfc3339, served
from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import NONE, cells, choose, fact, loaded, open_tab, region, rows, visit


def visit_job(page: Page, api: Client, query: str = "") -> None:
    visit(page, api.service, f"/jobs/{api.namespace}/train?{query}")


def test_a_live_job_from_the_list_to_its_end_and_deletion(page: Page, api: Client, tmp_path: Path) -> None:
    script = (
        f"echo step=1/4 loss=0.9; {until_exists(tmp_path / 'more')}; echo step=2/4 loss=0.5; "
        f"{until_exists(tmp_path / 'end')}; echo step=4/4 loss=0.125"
    )
    api.apply(job("train", script))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_contain_text(re.compile(r"train.*Running.*25%.*loss=0\.9"))

    page.keyboard.press("j")
    (tmp_path / "more").touch()
    expect(rows(page, "Jobs")).to_contain_text(re.compile(r"50%.*loss=0\.5"))
    page.keyboard.press("Enter")
    expect(page).to_have_title("train · trainledger")
    expect(region(page, "History")).to_contain_text("Live")
    expect(rows(page, "Pods")).to_contain_text(re.compile("train-node-0-0.*local.*Running"))

    chart = page.get_by_role("group", name="Chart of loss by step")
    chart.press("End")
    expect(chart.get_by_role("status")).to_have_text("node-0-0, step 2: 0.5")
    (tmp_path / "end").touch()
    expect(region(page, "Reason")).to_contain_text("the job completed")
    expect(fact(page, "Progress")).to_contain_text("100%")
    expect(chart.locator(".line")).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){2}$"))
    expect(chart).to_be_focused()
    chart.press("ArrowRight")
    expect(chart.get_by_role("status")).to_have_text("node-0-0, step 4: 0.125")

    api.delete("train")
    open_tab(page, "Objects")
    expect(page.locator(".subject .badge")).to_have_text(["Succeeded", "Deleted"])
    expect(region(page, "Observed")).to_contain_text('"kind": "JobSet"')


def test_a_failed_job_names_the_rank_and_leads_to_its_output(page: Page, api: Client) -> None:
    script = f'echo "rank $JOB_COMPLETION_INDEX is up"; [ $JOB_COMPLETION_INDEX = 1 ] || {FOREVER}; echo boom; exit 3'
    custom = runtime(replicated_job("node", script), failurePolicy={"maxRestarts": 1})
    failed = api.run(*with_job(custom, numNodes=2), phase="Failed")
    pod = failed["failure"]["pod"]

    visit_job(page, api)
    reason = region(page, "Reason")
    expect(reason).to_contain_text(f"First to fail: {pod} (rank 1 on local). Class: code exit code 3")
    expect(reason.get_by_label("Last output")).to_contain_text("boom")
    expect(cells(page, "Attempts", 2)).to_have_text(["Restarted", "Created"])
    expect(cells(page, "Pods", 6)).to_have_text([re.compile("Stopped"), "Failed Error, exit 3"] * 2)
    expect(region(page, "Curves")).to_contain_text("No samples")

    reason.get_by_role("link", name=pod).click()
    expect(page.get_by_label("Lines", exact=True)).to_have_text("rank 1 is up boom")
    choose(page, "Pod", "All")
    choose(page, "Attempt", "1")
    expect(page.get_by_label("Lines", exact=True)).to_contain_text(f"[{failed['pods'][1]['name']}] boom")

    open_tab(page, "Events")
    expect(cells(page, "Events", 2)).to_have_text(api.timeline("train")[::-1])
    open_tab(page, "Objects")
    expect(region(page, "Differences")).to_contain_text("What was observed is what the job wants.")
    expect(region(page, "Desired")).to_contain_text('"maxRestarts": 1')


def test_a_failure_starts_with_its_cause_and_a_hint(page: Page, api: Client, tmp_path: Path) -> None:
    (tmp_path / "fit.py").write_text("print('building the model')\nimport no_such_module\n")
    failure = api.run(job("train", [sys.executable, str(tmp_path / "fit.py")]), phase="Failed")["failure"]
    assert "No module named 'no_such_module'" in failure["cause"]
    assert "fit.py:2" in failure["cause"]

    visit_job(page, api)
    reason = region(page, "Reason")
    expect(reason.locator(".cause")).to_have_text(failure["cause"])
    expect(reason.locator(".cause")).to_be_in_viewport()
    expect(reason.locator(".hint")).to_have_text(f"What to try: {failure['hint']}")
    expect(reason.locator("> p").first).to_have_text(re.compile(r"exit code 1\)?$"))
    rows(page, "Attempts").locator("summary").click()
    expect(rows(page, "Attempts").locator(".cause")).to_be_visible()


def test_a_silent_failure_has_no_cause(page: Page, api: Client) -> None:
    failed = api.run(job("train", "exit 3"), phase="Failed")
    visit_job(page, api)
    expect(region(page, "Reason")).to_contain_text(failed["message"])
    expect(page.locator(".cause, .hint")).to_have_count(0)


def test_the_slider_shows_a_job_as_it_was(page: Page, month: Service) -> None:
    visit(page, month, "/jobs/language/bert")
    phase, history, slider = page.locator(".subject .badge"), region(page, "History"), page.get_by_role("slider")
    expect(phase).to_have_text(["Succeeded"])
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")

    # Half way through its five hours it had been silent for two.
    slider.fill("100")
    expect(history).to_contain_text("As of 2025-03-14 12:30:00")
    expect(phase).to_have_text(["Running", "Stuck"])
    expect(fact(page, "Progress")).to_have_text("20%")
    expect(fact(page, "Run time")).to_contain_text("2h 15m")
    expect(region(page, "Curves")).to_contain_text("No curves")

    page.reload()
    expect(region(page, "Reason")).to_contain_text("Stalled")
    expect(slider).to_have_value("100")
    slider.press("ArrowRight")
    expect(history).to_contain_text("As of 2025-03-14 12:31:30")
    slider.press("Home")
    expect(phase).to_have_text(["Pending"])
    expect(region(page, "Pods")).to_contain_text("The job has no pods.")

    first = page.url
    page.keyboard.press("]")
    expect(page).not_to_have_url(first)
    page.keyboard.press("[")
    expect(page).to_have_url(first)
    slider.press("End")
    expect(phase).to_have_text(["Succeeded"])
    uid = Client(month, "language").job("bert")["uid"]
    expect(page).to_have_url(f"{month.url}/#/jobs/language/bert?uid={uid}")


def test_a_long_curve_keeps_its_peak_and_marks_what_is_not_finite(page: Page, api: Client) -> None:
    values = '{ v = $1 % 7 } $1 == 2500 { v = 900 } $1 == 4000 { v = "nan" } { print "step=" $1, "loss=" v }'
    api.run(job("train", f"seq 5000 | awk '{values}'"))
    visit_job(page, api)
    expect(page.get_by_text("peaks kept")).to_have_text(re.compile(r"^\d{3} of 5,000 points"))
    chart = page.locator("line-chart")
    expect(chart).to_contain_text("1 value not finite")
    box = chart.bounding_box()
    assert box
    chart.hover(position={"x": box["width"] / 2, "y": 20})
    expect(chart.get_by_role("status")).to_have_text("node-0-0, step 2,500: 900")


def test_output_stands_still_while_it_is_being_read(page: Page, api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"seq 300; {until_exists(tmp_path / 'more')}; echo the-end; {FOREVER}"))
    api.printed("train", "300")
    visit_job(page, api, "tab=output")
    lines, paused = page.get_by_label("Lines", exact=True), page.get_by_text("Paused.")
    expect(lines).to_contain_text("299 300")
    assert lines.evaluate("pane => pane.scrollTop") > 1000

    lines.evaluate("pane => pane.scrollTop = 100")
    page.evaluate("scrollTo(0, 50)")
    (tmp_path / "more").touch()
    expect(paused).to_be_visible()
    expect(lines).not_to_contain_text("the-end")
    assert lines.evaluate("pane => [pane.scrollTop, scrollY]") == [100, 50]

    lines.press("End")
    expect(lines).to_contain_text("the-end")
    expect(paused).to_be_hidden()


def test_run_time_leaves_out_a_suspension(page: Page, tmp_path: Path) -> None:
    log = Log()
    train = Job(log, "default", "train", HOUR)
    train.run(HOUR, HOUR)
    train.report(HOUR + 5 * MINUTE, 10)
    train.report(HOUR + 10 * MINUTE, 20)
    train.suspend(HOUR + 10 * MINUTE)
    train.stop(HOUR + 10 * MINUTE, HOUR + 10 * MINUTE)
    train.suspend(5 * HOUR, False)
    train.run(5 * HOUR, 5 * HOUR)
    train.succeed(5 * HOUR + 12 * MINUTE)
    with served(log.text(), tmp_path) as service, closing(page):
        visit(page, service)
        expect(cells(page, "Jobs", 8)).to_have_text(["22m 0s"])
        visit_job(page, service.api)
        expect(fact(page, "Run time")).to_contain_text("22m 0s")
        visit_job(page, service.api, f"at={rfc3339(3 * HOUR)}")
        expect(page.locator(".subject .badge")).to_have_text(["Suspended"])
        expect(fact(page, "Run time")).to_contain_text("10m 0s")
        expect(fact(page, "Time left")).to_have_text(NONE)
        visit_job(page, service.api, f"at={rfc3339(5 * HOUR + 3 * MINUTE)}")
        expect(fact(page, "Run time")).to_contain_text("13m 0s")


def test_a_job_whose_loss_ends_in_nan_is_flagged(page: Page, api: Client) -> None:
    api.run(job("train", "echo step=1 loss=0.6; echo step=2 loss=nan"))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs").locator(".badge")).to_have_text(["Succeeded", "Diverged"])
    page.get_by_role("link", name="train", exact=True).click()
    expect(page.locator(".subject .badge")).to_have_text(["Succeeded", "Diverged"])
    expect(region(page, "Reason")).to_contain_text(re.compile("Warning: .*loss"))


def test_a_rounded_metric_does_not_pass_for_a_whole_number(page: Page, api: Client) -> None:
    api.run(job("train", "echo step=1 accuracy=0.9999841 loss=0.123456 speed=48332.9"))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_contain_text("accuracy=0.99998 loss=0.1235 speed=48332.9")


def test_a_page_opened_by_name_stays_with_its_job(page: Page, api: Client) -> None:
    first = api.run(job("train", "exit 1"), phase="Failed")
    visit_job(page, api)
    badges = page.locator(".subject .badge")
    expect(badges).to_have_text(["Failed"])
    api.delete("train")
    api.run(job("train", "true"))

    notice = page.get_by_text("A newer job has this name.")
    expect(notice).to_be_visible()
    expect(badges).to_have_text(["Failed", "Deleted"])
    assert first["uid"] in page.url
    page.reload()
    expect(badges).to_have_text(["Failed", "Deleted"])
    notice.get_by_role("link").click()
    expect(badges).to_have_text(["Succeeded"])
    loaded(page)
    expect(notice).to_have_count(0)
