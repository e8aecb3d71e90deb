"""Runs side by side, and smoothed curves."""

import re
from contextlib import closing
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import env, job
from e2e.support.scripted_log import HOUR, MINUTE, Job, Log, served
from e2e.support.studies import Studies, experiment
from playwright.sync_api import Locator, Page, expect

from .browser import NONE, Watch, choose, region, rows, tab_to, visit
from .runs import annotate, committed, comparison, run_all, run_folder, with_arguments


def row(page: Page, table: str, title: str) -> Locator:
    """The cells of the runs."""
    titled = page.locator(".what", has_text=re.compile(f"^{title}$"))
    return rows(page, table).filter(has=titled).locator(".side")


def test_what_differs_stands_beside_the_results(page: Page, api: Client, tmp_path: Path) -> None:
    script = "echo step=1 loss=1; echo step=2 loss=$2 accuracy=0.5"
    small = {"image": "one", "env": env(MODE="fast", SAME="1", HF_TOKEN="first")}
    large = {"image": "two", "env": env(SAME="1", HF_TOKEN="second"), "resourcesPerNode": {"limits": {"cpu": 2}}}
    runs = run_all(
        api,
        with_arguments(tmp_path, "small", script, "--lr", "0.1", "--seed", "7", **small),
        with_arguments(tmp_path, "large", script, "--lr", "0.25", "--seed", "7", numNodes=2, **large),
    )
    annotate(api, "large", notes="the better one")
    visit(page, api.service, comparison(*runs))
    for title, texts in {
        "lr parameter": ["0.1", "0.25"],
        "Command": [f"sh {tmp_path}/small.sh --lr 0.1 --seed 7", f"sh {tmp_path}/large.sh --lr 0.25 --seed 7"],
        "Image": ["one", "two"],
        "Nodes": ["1", "2"],
        ".*cpu resource": [NONE, "2"],
        "MODE variable": ["fast", NONE],
    }.items():
        expect(row(page, "What differs", title)).to_have_text(texts)
    expect(rows(page, "What differs")).to_have_count(6)
    expect(region(page, "What differs")).to_contain_text("masked as *** cannot be compared")
    expect(row(page, "Results", "loss")).to_have_text(["0.1", "0.25"])
    expect(row(page, "Results", "Notes")).to_have_text(["", "the better one"])
    # The two ranks of one run make one line.
    expect(page.locator("line-chart .line")).to_have_count(2)

    tab_to(page.get_by_role("combobox", name="Show"))
    page.keyboard.press("ArrowDown")
    expect(row(page, "What differs", "seed parameter")).to_have_text(["7", "7"])
    for key in ("Escape", "j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("group", name="Chart of accuracy")).to_be_visible()
    page.reload()
    expect(page.get_by_role("group", name="Chart of accuracy")).to_be_visible()
    expect(row(page, "What differs", "HF_TOKEN variable")).to_have_text(["***", "***"])


def test_code_that_differs_is_shown_as_a_diff(page: Page, api: Client, tmp_path: Path) -> None:
    folder = tmp_path / "project"
    committed(folder, train="import model\n", model="WIDTH = 1\nNOTE = '''\n-- a\n'''\n")
    runs = [run_folder(api, folder, "first", "train.py")]
    for name, text in {"second": "WIDTH = 2\nNOTE = '''\n'''\n", "third": "WIDTH = '<b>3</b>'\n"}.items():
        (folder / "model.py").write_text(text)
        runs.append(run_folder(api, folder, name, "train.py"))

    visit(page, api.service, comparison(*runs))
    expect(row(page, "What differs", "Code")).to_have_text([run["code"][:12] for run in runs])
    diff = page.get_by_label("Diff", exact=True)
    expect(diff).to_contain_text("model.py")
    expect(diff.locator("del")).to_have_text(["-WIDTH = 1", "--- a"])
    expect(diff.locator("ins")).to_have_text(["+WIDTH = 2"])
    tab_to(page.get_by_role("combobox", name="To", exact=True))
    page.keyboard.press("ArrowDown")
    expect(diff.locator("ins")).to_have_text(["+WIDTH = '<b>3</b>'"])
    page.reload()
    expect(diff.locator("ins")).to_have_text(["+WIDTH = '<b>3</b>'"])


def test_the_address_holds_the_smoothing_the_scale_and_the_axis(page: Page, tmp_path: Path) -> None:
    log = Log()
    runs = []
    for name, start, losses in (("early", HOUR, (1000, 10, "nan", 1)), ("late", 9 * HOUR, (8, 2))):
        train = Job(log, "default", name, start - 30 * MINUTE)
        train.run(start, start)
        for step, loss in enumerate(losses, start=1):
            train.report(start + step * MINUTE, step, step=10 * step, loss=loss)
        train.succeed(start + HOUR)
        runs.append({"namespace": "default", "name": name, "uid": train.uid})
    with served(log.text(), tmp_path) as service, closing(page):
        visit(page, service, comparison(*runs))
        chart = page.locator("line-chart")
        readout = chart.get_by_role("status")
        expect(chart.locator(".line")).to_have_count(2)
        expect(chart.locator(".raw")).to_have_count(0)
        chart.press("End")
        expect(readout).to_have_text("early, step 40: 1")

        for name in ("Against", "Smoothing", "Scale"):
            tab_to(page.get_by_role("combobox", name=name))
            page.keyboard.press("ArrowDown")
        expect(page).to_have_url(re.compile(r"&x=time&smoothing=0\.5&scale=log$"))
        page.reload()
        expect(chart.locator(".raw")).to_have_count(2)
        expect(chart.locator("text.y")).to_have_text(["1", "10", "100", "1000"])
        chart.press("End")
        # (1000 / 4 + 10 / 2 + 1) / (1 / 4 + 1 / 2 + 1)
        expect(readout).to_have_text("early, after 4m 0s: 1, smoothed 146.3")
        chart.press("ArrowUp")
        expect(readout).to_have_text("late, after 2m 0s: 2, smoothed 4")
        chart.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("late")


def test_the_charts_of_a_job_and_of_a_study_are_smoothed_too(page: Page, api: Client) -> None:
    Studies(api).run(experiment("echo step=1 loss=8; echo step=2 loss=2"))
    for view in (f"/studies/{api.namespace}/tune", f"/jobs/{api.namespace}/{Studies(api).trials()[0]['name']}"):
        visit(page, api.service, view)
        expect(page.get_by_role("heading", level=1)).to_have_text(view.rpartition("/")[2])
        choose(page, "Smoothing", "0.5")
        chart = page.get_by_role("group", name="Chart of loss by step")
        chart.press("End")
        expect(chart.get_by_role("status")).to_contain_text("step 2: 2, smoothed 4")


def test_a_link_stays_with_its_runs_and_says_which_are_gone(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {404}
    older = api.run(job("train", "echo step=1 loss=1"))
    api.delete("train")
    newer = api.run(job("train", "echo step=1 loss=2"))
    quiet = api.run(job("quiet", "true"))
    visit(page, api.service, comparison(older, older | {"name": "gone", "uid": "0"}, newer, quiet, older))
    expect(page.get_by_role("alert")).to_have_text(f"Not found: job {api.namespace}/gone was not found.")
    expect(row(page, "Results", "loss")).to_have_text(["1", "2", NONE])
    labels = [f"train ({older['uid'][:8]})", f"train ({newer['uid'][:8]})", "quiet (no curve)"]
    expect(page.locator(".legend .key")).to_have_text(labels)

    for view, text in {"/compare": "No runs are chosen.", "/compare?runs=train": "NAMESPACE/NAME/UID"}.items():
        visit(page, api.service, view)
        expect(page.get_by_role("main")).to_contain_text(text)
