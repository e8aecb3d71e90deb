"""The ledger of the scripted month."""

from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import cells, choose, downloaded_csv, enter, fact, rows

MARCH = {"since": "2025-03-01T00:00:00Z", "until": "2025-04-01T00:00:00Z"}


def test_a_row_leads_to_its_jobs_and_they_to_their_pages(page: Page, month: Service) -> None:
    page.goto(f"{month.url}/#/usage?since=2025-03-01&until=2025-04-01")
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

    page.goto(f"{month.url}/#/usage?until=2020-01-01")
    expect(page.get_by_text("No pod that matches held a node in this window.")).to_be_visible()
