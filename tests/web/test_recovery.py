"""A job's goodput, its checkpoints, what recovery did, and where its curves went back."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from e2e.support.client import Client
from e2e.support.manifests import FOREVER, env, job, until_exists
from e2e.support.recovery import recovering
from e2e.support.scripted_log import HOUR, MINUTE, rfc3339, served
from e2e.support.service import Service
from e2e.support.setbacks import TAG, setbacks
from playwright.sync_api import Locator, Page, expect

from .browser import NONE, PHONE, cells, choose, fact, region, rows, visit


def entry(page: Page, name: str) -> Locator:
    return region(page, "Goodput").locator(f'[data-key="{name}"] dd')


def places(path: Locator) -> list[float]:
    """How far right each point of a line is, or each upright mark."""
    return [float(x) for x in re.findall(r"[ML]([\d.]+)", path.get_attribute("d") or "")]


@pytest.fixture(scope="module")
def history(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with served(setbacks(), tmp_path_factory.mktemp("history")) as service:
        yield service


def test_goodput_says_what_took_the_rest(page: Page, history: Service) -> None:
    visit(page, history, "/jobs/default/recovered")
    expect(fact(page, "Goodput")).to_have_text("60.0%4m 0s lost")
    expect(region(page, "Goodput").locator(".key")).to_have_text(
        ["Productive 18m 0s", "Start-up 4m 0s", "Lost 4m 0s", "Stalled 0s", "Between attempts 4m 0s"]
    )
    expect(entry(page, "Newest checkpoint")).to_contain_text("/runs/step-6 step 6, attempt 1")
    expect(entry(page, "Suitable interval")).to_contain_text("between checkpoints")
    expect(entry(page, "Last decision")).to_have_text(f"node-0 printed {TAG}: the job restarts")
    expect(entry(page, "Nodes left out")).to_have_text("gpu-3, gpu-7")
    for column, shown in enumerate((["6", NONE], ["18", "10"], [NONE, "4m 0s"]), start=6):
        expect(cells(page, "Attempts", column)).to_have_text(shown)
    page.set_viewport_size(PHONE)
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")

    visit(page, history, "/jobs/default/advised")
    expect(entry(page, "Recovery")).to_contain_text("Advice only")
    expect(entry(page, "Last advice")).to_contain_text("the job restarts")


def test_a_curve_shows_where_an_attempt_went_back(page: Page, history: Service) -> None:
    visit(page, history, "/jobs/default/recovered?metric=loss")
    picture = page.locator("line-chart > svg:first-child")
    kept, undone, mark = (picture.locator(path) for path in (".line:not(.undone)", ".undone", "path.mark"))
    expect(picture.locator("text.mark")).to_have_text("attempt 2")
    assert len(places(kept)) == 18
    assert places(undone) == places(kept)[5:10]
    assert places(mark) == [places(kept)[5]]
    shaded = float(picture.locator("rect.lost").get_attribute("width") or "")
    assert shaded == pytest.approx(places(undone)[-1] - places(undone)[0])
    chart = page.get_by_role("group", name="Chart of loss by step")
    chart.press("Shift+ArrowRight")
    expect(chart.get_by_role("status")).to_have_text("report, step 10 (lost): 90")

    choose(page, "Against", "Time")
    expect(page.get_by_role("group", name="Chart of loss by time")).to_be_visible()
    assert places(undone)[-1] < places(mark)[0] == places(kept)[6]

    visit(page, history, f"/jobs/default/recovered?metric=loss&at={rfc3339(HOUR + 11 * MINUTE)}")
    expect(kept).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){8}$"))
    expect(undone.or_(mark)).to_have_count(0)


def test_a_slow_job_is_flagged(page: Page, history: Service) -> None:
    visit(page, history, "/jobs")
    expect(rows(page, "Jobs").locator(".badge.slow")).to_have_count(1)
    page.get_by_role("link", name="slow", exact=True).click()
    expect(page.locator(".subject .badge")).to_have_text(["Running", "Slow"])
    expect(region(page, "Reason")).to_contain_text("its steps take 2.0 times as long")
    expect(fact(page, "Goodput")).to_be_visible()
    expect(entry(page, "Recovery")).to_have_count(0)


def test_a_live_job_recovers_from_its_checkpoint(page: Page, api: Client, tmp_path: Path) -> None:
    first = 'echo step=1 loss=3; echo "Checkpoint saved at $SAVED"; echo step=2 loss=2; echo step=3 loss=1'
    crash = f"{until_exists(tmp_path / 'crash')}; echo 'uncorrectable ECC error'; exit 1"
    script = f"[ $TRAINLEDGER_ATTEMPT = 2 ] || {{ {first}; {crash}; }}; echo step=2 loss=2; {FOREVER}"
    path = f"/runs/{TAG}/last.pt"
    api.apply(recovering(job("train", script, env=env(SAVED=path)), stall_after="20m"))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    expect(entry(page, "Recovery")).to_have_text("On")
    expect(entry(page, "Counts as hung")).to_have_text("after a silence of 20m 0s")
    expect(entry(page, "Newest checkpoint")).to_contain_text(f"{path} step 1")

    (tmp_path / "crash").touch()
    expect(entry(page, "Recovery")).to_contain_text("1 restart, 0 counted")
    expect(entry(page, "Last decision")).to_contain_text("spends none of its own restarts")
    expect(page.locator("text.mark")).to_have_text("attempt 2")
    expect(page.locator("main b")).to_have_count(0)
