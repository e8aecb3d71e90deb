"""The ledger of the scripted month, and others."""

from contextlib import closing
from pathlib import Path

from e2e.support.client import Client
from e2e.support.scripted_log import GIB, HOUR, Job, Log, served
from e2e.support.service import Service
from e2e.support.studies import Studies, csv_rows, experiment
from playwright.sync_api import Page, expect

from .browser import cells, choose, downloaded_csv, enter, fact, rows, visit

MARCH = {"since": "2025-03-01T00:00:00Z", "until": "2025-04-01T00:00:00Z"}


def test_a_row_leads_to_its_jobs_and_they_to_their_pages(page: Page, month: Service) -> None:
    visit(page, month, "/usage?since=2025-03-01&until=2025-04-01")
    expect(cells(page, "Usage", 1)).to_have_text(["language", "vision", "data"])
    total = month.api.get("/api/v1/usage", **MARCH)["total"]["gpu"]
    expect(fact(page, "GPU-hours")).to_contain_text(f"{total['total']:,.2f}")
    expect(fact(page, "Lost")).to_contain_text(f"{total['lost']:,.2f}")

    choose(page, "Rows by", "Queue")
    enter(page, "And by label", "team")
    expect(page.get_by_role("columnheader", name="Label team")).to_be_visible()
    as_csv = MARCH | {"by": "queue,label:team", "format": "csv"}
    assert downloaded_csv(page) == month.api.request("GET", "/api/v1/usage", params=as_csv).text

    rows(page, "Usage").filter(has_text="researchlanguage").get_by_role("link").click()
    # Eight GPUs for five hours: total, the bar, productive, start-up, stalled, lost and unobserved.
    split = ["40.00", "Productive 6.00Start-up 2.00Stalled 30.00Unobserved 2.00", "6.00", "2.00", "30.00", "0", "2.00"]
    expect(rows(page, "Usage").locator("td")).to_have_text(["bert", "language", *split])
    choose(page, "Resource", "CPU core-hours")
    expect(cells(page, "Usage", 3)).to_have_text(["480.00"])
    page.get_by_role("link", name="bert").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("bert")

    visit(page, month, "/usage?until=2020-01-01")
    expect(page.get_by_text("No pod that matches held a node in this window.")).to_be_visible()


def test_the_largest_users_of_each_resource_are_shown(page: Page, tmp_path: Path) -> None:
    log = Log()
    sizes = {f"gpu-{number}": {"gpus": 1} for number in range(200)}
    for name, size in (
        sizes | {"cpu-heavy": {"cpu_millis": 96_000}, "memory-heavy": {"memory_bytes": 512 * GIB}}
    ).items():
        held = Job(log, "default", name, HOUR, **size)
        held.run(HOUR, HOUR)
        held.succeed(2 * HOUR)
    with served(log.text(), tmp_path) as service, closing(page):
        visit(page, service, "/usage?by=job")
        expect(rows(page, "Usage")).to_have_count(200)
        for resource, largest in {"CPU core-hours": "cpu-heavy", "Memory GiB-hours": "memory-heavy"}.items():
            choose(page, "Resource", resource)
            expect(cells(page, "Usage", 1).first).to_have_text(largest)
            assert csv_rows(downloaded_csv(page))[0]["job"] == largest


def test_studies_of_one_name_keep_to_their_namespaces(page: Page, api: Client) -> None:
    other = Client(api.service, f"{api.namespace}-other")
    for client in (api, other):
        Studies(client).run(experiment(name="namesake"))
    visit(page, api.service, "/usage?by=study")
    namesakes = rows(page, "Usage").filter(has_text="namesake")
    expect(namesakes).to_have_count(2)
    namesakes.filter(has_text=other.namespace).get_by_role("link").click()
    expect(cells(page, "Usage", 2)).to_have_text([other.namespace])
    other.delete_all()


def test_show_all_returns_to_the_grouping(page: Page, month: Service) -> None:
    visit(page, month, "/usage?by=queue&label=team")
    headings, show_all = page.get_by_role("columnheader"), page.get_by_role("link", name="Show all")
    row = rows(page, "Usage").filter(has_text="researchlanguage").get_by_role("link")
    row.click()
    expect(headings.first).to_have_text("Job")
    show_all.click()
    expect(headings).to_contain_text(["Queue", "Label team"])

    row.click()
    choose(page, "Rows by", "Runtime")
    expect(cells(page, "Usage", 1)).to_have_text(["deepspeed"])
    show_all.click()
    expect(cells(page, "Usage", 1)).to_have_text(["torch", "deepspeed", "plain"])
