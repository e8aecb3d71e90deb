"""Empty, wrong and stale; light and dark."""

from pathlib import Path

from e2e.support.manifests import job
from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import UNREACHABLE, Watch, cells, enter, visit

LIGHT, DARK = "rgb(245, 246, 248)", "rgb(15, 18, 24)"


def test_data_is_called_stale_while_the_service_is_gone(page: Page, watch: Watch, tmp_path: Path) -> None:
    watch.expected_statuses = {UNREACHABLE}
    service = Service(tmp_path)
    service.start()
    try:
        visit(page, service)
        expect(page.get_by_text("There are no jobs that you can see.")).to_be_visible()
        service.api.run(job("before", "true"))
        expect(cells(page, "Jobs", 1)).to_have_text(["before"])

        service.stop()
        expect(page.get_by_role("alert")).to_contain_text("This data is stale. The service does not answer.")
        expect(cells(page, "Jobs", 1)).to_have_text(["before"])
        # What was loaded for one filter is not passed off as the answer to another.
        enter(page, "Namespace", "default")
        expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("Cannot be loaded")
        expect(page.get_by_role("table")).to_have_count(0)

        service.start()
        service.api.run(job("after", "true"))
        expect(cells(page, "Jobs", 1)).to_have_text(["after", "before"])
        expect(page.get_by_role("alert")).to_have_count(0)
    finally:
        service.close()


def test_links_that_lead_nowhere_say_so(page: Page, month: Service, watch: Watch) -> None:
    watch.expected_statuses = {400, 404}
    for fragment, text in {
        "/jobs/vision/none": "Not found: job vision/none was not found.",
        "/studies/vision/none": "Not found: study vision/none was not found.",
        "/jobs/language/bert?at=2020-01-01T00:00:00Z": "was not found at that moment",
        "/jobs/language/bert?at=yesterday": "Not understood: at",
        "/jobs?labelSelector=a%20in%20(": "Not understood",
        "/%zz/a": "No such page",
    }.items():
        visit(page, month, fragment)
        expect(page.get_by_role("main")).to_contain_text(text)


def test_the_theme_follows_the_system_until_it_is_switched(page: Page, month: Service) -> None:
    visit(page, month)
    body, switch = page.locator("body"), page.get_by_role("button", name="Switch between light and dark")
    expect(body).to_have_css("background-color", LIGHT)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", DARK)
    switch.press("Enter")
    page.reload()
    expect(body).to_have_css("background-color", LIGHT)
    switch.press("Space")
    expect(body).to_have_css("background-color", DARK)
