"""A job's setup, its artifacts, and its notes and tags."""

from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job, until_exists
from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import Watch, button, cells, enter, fact, region, rows, tab_to, visit
from .runs import annotate, committed, run_folder


def test_the_setup_has_the_command_the_commit_and_what_was_not_committed(
    page: Page, api: Client, tmp_path: Path
) -> None:
    folder = tmp_path / "project"
    commit = committed(folder, train="WIDTH = 1\n")
    (folder / "train.py").write_text("WIDTH = 2\n")
    run_folder(api, folder, "train", "--env", "MODE=fast", "train.py", "--lr", "0.1", "--title", "it's <b>")
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    tab_to(page.get_by_role("link", name="Setup"))
    page.keyboard.press("Enter")
    expect(region(page, "Parameters").locator("dt, dd")).to_have_text(["lr", "0.1", "title", "it's <b>"])
    expect(page.locator('[data-key="Command"] dd')).to_contain_text(r"train.py --lr 0.1 --title 'it'\''s <b>'")
    expect(page.locator('[data-key="Commit"] dd')).to_have_text(commit)
    expect(region(page, "Environment").locator('[data-key="MODE"] dd')).to_have_text("fast")
    expect(region(page, "Uncommitted changes").locator("del, ins")).to_have_text(["-WIDTH = 1", "+WIDTH = 2"])


def test_artifacts_are_listed_and_downloaded_as_they_are(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {404}
    odd = "a&b #1 <i>.html"
    script = (
        f"cd $TRAINLEDGER_OUTPUT_DIR; mkdir best; printf '\\377\\000\\200' > best/model.pt; echo hi > '{odd}'; "
        "head -c 1536 /dev/zero > zeros"
    )
    api.run(job("train", script))
    visit(page, api.service, f"/jobs/{api.namespace}/train?tab=artifacts")
    expect(cells(page, "Artifacts", 1)).to_have_text([odd, "best/model.pt", "zeros"])
    expect(cells(page, "Artifacts", 3)).to_have_text(["3 B", "3 B", "1.5 KiB"])
    for content in (b"hi\n", b"\xff\x00\x80"):
        page.keyboard.press("j")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        assert download.value.path().read_bytes() == content
    assert download.value.suggested_filename == "model.pt"

    enter(page, "Path", "ZERO")
    expect(cells(page, "Artifacts", 1)).to_have_text(["zeros"])
    page.route("**/artifact?*", lambda route: route.continue_(url=route.request.url + "-removed"))
    button(page, "Download zeros").click()
    expect(page.get_by_role("dialog", name="zeros was not saved").get_by_role("alert")).to_contain_text("Not found: ")


def test_addresses_cannot_be_downloaded_and_a_long_list_has_pages(page: Page, month: Service) -> None:
    """Only a service on a cluster gives addresses without files, so the test answers in its place."""
    items = [{"path": f"step-{number}", "address": f"pvc://runs/step-{number}"} for number in range(51)]
    page.route("**/artifacts?*", lambda route: route.fulfill(json={"items": items, "truncated": True}))
    visit(page, month, "/jobs/language/bert?tab=artifacts")
    expect(rows(page, "Artifacts")).to_have_count(50)
    expect(region(page, "Artifacts")).to_contain_text("cannot be downloaded here")
    expect(region(page, "Artifacts")).to_contain_text("Only the first 51 files are listed.")
    page.keyboard.press("n")
    expect(rows(page, "Artifacts").locator("td")).to_have_text(["step-50", "pvc://runs/step-50"])


def test_notes_and_tags_are_typed_while_the_job_moves_on(page: Page, api: Client, tmp_path: Path) -> None:
    api.apply(job("train", f"echo step=1/4; {until_exists(tmp_path / 'go')}; echo step=2/4; {FOREVER}"))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    tab_to(button(page, "Notes and tags"))
    page.keyboard.press("Enter")
    # Digits and letters are shortcuts elsewhere.
    page.keyboard.type("1 <b>job</b>\nin")
    annotate(api, "train", tags=["theirs"])
    (tmp_path / "go").touch()
    expect(fact(page, "Progress")).to_contain_text("50%")
    page.keyboard.type(" 4")
    tab_to(button(page, "Save"))
    page.keyboard.press("Enter")
    expect(region(page, "Notes").locator("p")).to_have_text("1 <b>job</b> in 4")
    expect(region(page, "Notes").get_by_role("link")).to_have_text(["theirs"])
    assert api.job("train")["notes"] == "1 <b>job</b>\nin 4"

    expect(button(page, "Notes and tags")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Notes").clear()
    page.get_by_role("textbox", name="Tags").fill(" <b>a, b</b> \n\n<b>a, b</b>")
    button(page, "Save").click()
    expect(region(page, "Notes")).to_have_text("<b>a, b</b>")
    assert api.job("train")["tags"] == ["<b>a, b</b>"]
    region(page, "Notes").get_by_role("link").click()
    expect(rows(page, "Runs").locator(".row-link")).to_have_text(["train"])


def test_notes_that_are_refused_are_not_lost(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {400, 422}
    api.run(job("train", "true"))
    api.delete("train")
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    button(page, "Notes and tags").click()
    page.get_by_role("textbox", name="Notes").fill("worth keeping")
    page.get_by_role("textbox", name="Tags").fill("x" * 65)
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("64")
    page.get_by_role("textbox", name="Tags").fill("short")
    button(page, "Save").click()
    expect(region(page, "Notes").locator("a, p")).to_have_text(["short", "worth keeping"])
