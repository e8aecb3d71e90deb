"""A log from which jobs are pruned."""

from contextlib import closing
from pathlib import Path

from e2e.support.manifests import job
from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import Watch, cells, open_tab, rows, visit


def test_a_pruned_job_leaves_its_page_and_keeps_its_hours(page: Page, watch: Watch, tmp_path: Path) -> None:
    watch.expected_statuses = {404}
    service = Service(tmp_path, "--retain-for", "1s")
    service.start()
    # The page goes first, or it would go on asking a service that is gone.
    with closing(service), closing(page):
        # The kept job's events lie on both sides of the pruned ones.
        service.api.apply(job("kept", "echo loss=0.5"), job("gone", "echo loss=0.25"))
        service.api.ended("kept")
        service.api.ended("gone")
        visit(page, service, "/jobs/default/gone")
        expect(page.get_by_role("heading", level=1)).to_have_text("gone")
        service.api.delete("gone")
        expect(page.get_by_role("main")).to_contain_text("job default/gone was not found")

        visit(page, service, "/jobs")
        expect(cells(page, "Jobs", 1)).to_have_text(["kept"])
        page.get_by_role("link", name="kept").click()
        open_tab(page, "Events")
        expect(rows(page, "Events")).to_have_count(len(service.api.timeline("kept")))

        visit(page, service, "/usage?by=job")
        expect(rows(page, "Usage")).to_have_count(2)
        page.get_by_role("link", name="gone").click()
        expect(page.get_by_role("main")).to_contain_text("was not found")
