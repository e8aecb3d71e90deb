"""Which of a job's numbers are charts, which are values, and how the charts read."""

import re
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job, until_exists
from e2e.support.scripted_log import HOUR, MINUTE, Job, Log, rfc3339, served
from playwright.sync_api import Locator, Page, expect

from .browser import choose, fact, loaded, region, rows, visit


def visit_job(page: Page, api: Client, query: str = "") -> None:
    visit(page, api.service, f"/jobs/{api.namespace}/train?{query}")


def charted(page: Page) -> Locator:
    return page.locator("figcaption > .clipped")


def values(page: Page) -> Locator:
    return region(page, "Values").locator("dt, dd")


def test_a_number_is_a_value_until_it_repeats(page: Page, api: Client, tmp_path: Path) -> None:
    first = "echo 'Batch size: 32'; echo step=1/4 accuracy=0.123456 loss=0.9"
    api.apply(job("train", f"{first}; {until_exists(tmp_path / 'go')}; echo step=2/4 loss=0.5; {FOREVER}", numNodes=2))
    visit_job(page, api)
    batch_size = re.compile("batch size", re.IGNORECASE)
    expect(values(page)).to_have_text(["loss", "0.9", "accuracy", "0.123456", batch_size, "32"])
    expect(region(page, "Curves")).to_contain_text("No curves")

    (tmp_path / "go").touch()
    expect(fact(page, "Progress")).to_contain_text("50%")
    expect(charted(page)).to_have_text(["loss"])
    expect(values(page)).to_have_text(["accuracy", "0.123456", batch_size, "32"])
    expect(page.get_by_role("combobox", name="Metric").locator("option")).to_have_text(["All", "loss"])


def test_an_earlier_moment_has_the_curves_and_values_of_then(page: Page, tmp_path: Path) -> None:
    log = Log()
    train = Job(log, "default", "train", HOUR)
    train.run(HOUR, HOUR)
    for step in (1, 2, 3):
        train.report(HOUR + step * MINUTE, 10 * step, step=step, loss=4 - step)
    train.succeed(HOUR + 4 * MINUTE)
    with served(log.text(), tmp_path) as service, closing(page):
        line = page.locator("line-chart .line")
        visit_job(page, service.api)
        expect(line).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){2}$"))
        visit_job(page, service.api, f"at={rfc3339(HOUR + 2 * MINUTE)}")
        expect(line).to_have_attribute("d", re.compile(r"^M[^L]+L[^L]+$"))
        visit_job(page, service.api, f"at={rfc3339(HOUR + MINUTE)}")
        expect(values(page)).to_have_text(["loss", "3"])
        expect(line).to_have_count(0)


def test_a_hundred_curves_come_in_pages_with_the_losses_first(page: Page, api: Client) -> None:
    names = ["loss", "val_loss", "aux_loss", *(f"layer{number}_norm" for number in range(96)), "loss_scale"]
    pairs = " ".join(f"{name}=0.$step" for name in reversed(names))
    api.run(job("train", f"echo seed=7; for step in `seq 30`; do echo step=$step {pairs}; done"))
    visit(page, api.service, f"/jobs?namespace={api.namespace}")
    expect(rows(page, "Jobs")).to_contain_text(re.compile(r"loss=0\.3\s+val_loss=0\.3\s+aux_loss"))

    asked: list[str] = []
    page.on("request", lambda request: asked.append(request.url))
    visit_job(page, api)
    expect(charted(page)).to_have_text(names[:12])
    expect(page.locator("line-chart .line").last).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){29}$"))
    expect(values(page)).to_have_text(["seed", "7"])
    loaded(page)
    queries = [parse_qs(urlsplit(url).query) for url in asked if "/metrics" in url]
    assert sorted(query["metric"][0] for query in queries if query["points"] != ["4"]) == sorted(names[:12])

    page.keyboard.press("n")
    expect(charted(page)).to_have_text(names[12:24])
    expect(region(page, "Curves")).to_contain_text("13\N{EN DASH}24 of 100 curves")
    choose(page, "Metric", "layer90_norm")
    expect(page.get_by_role("group", name="Chart of layer90_norm by step")).to_be_visible()
    expect(charted(page)).to_have_count(1)
    visit_job(page, api, "charts=99")
    expect(charted(page)).to_have_text(names[96:])


@pytest.mark.parametrize(
    ("steps", "axis", "last"),
    [
        ([100, 200, 100, 200], "point", "point 4 (step 200)"),
        ([7, 7, 7, 7], "point", "point 4 (step 7)"),
        ([None] * 4, "point", "point 4"),
        ([None, 1, 2, 3], "point", "point 4 (step 3)"),
        ([10, 20, 40, 80], "step", "step 80"),
    ],
)
def test_a_chart_reads_from_left_to_right(
    page: Page, api: Client, steps: list[int | None], axis: str, last: str
) -> None:
    lines = [f"loss=0.{9 - index}" + (f" step={step}" if step else "") for index, step in enumerate(steps)]
    api.run(job("train", ["printf", r"%s\n", *lines]))
    api.settled("train")
    assert [point["step"] for point in api.curve("train", "loss")] == steps
    visit_job(page, api)
    chart = page.get_by_role("group", name=f"Chart of loss by {axis}")
    chart.press("End")
    expect(chart.get_by_role("status")).to_have_text(f"node-0-0, {last}: 0.6")
    path = page.locator("line-chart > svg:first-child .line").get_attribute("d") or ""
    places = [float(x) for x in re.findall(r"[ML]([\d.]+)", path)]
    assert len(places) == 4
    assert all(left < right for left, right in pairwise(places))

    choose(page, "Against", "Time")
    expect(page.get_by_role("group", name="Chart of loss by time")).to_be_visible()
