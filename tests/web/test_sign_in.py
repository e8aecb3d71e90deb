"""Tokens, pasted, linked or forwarded."""

from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from e2e.support.service import Service
from playwright.sync_api import Page, expect

from .browser import Watch, downloaded_csv, paste, region
from .gate import Gate


def test_a_pasted_token_lasts_until_signing_out_or_its_expiry(page: Page, gate: Gate, watch: Watch) -> None:
    watch.expected_statuses = {401}
    heading, token = page.get_by_role("heading", level=1), gate.service.token
    page.goto(f"{gate.url}/#/usage")
    expect(page.get_by_label("Token")).to_be_focused()
    paste(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("The service does not accept this token.")
    paste(page, "“quoted”")
    expect(page.get_by_role("alert")).to_have_text("That is not a token.")

    paste(page, f" {token} ")
    expect(page.get_by_text("Signed in as local")).to_be_visible()
    page.reload()
    assert downloaded_csv(page).startswith("namespace,jobs,")
    assert token not in page.url + page.content() + str(page.context.storage_state())

    page.get_by_role("button", name="Sign out").click()
    expect(heading).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length") == 0

    paste(page, token)
    expect(heading).to_have_text("Usage")
    gate.refusals["/api/"] = 401
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("Your token is no longer accepted.")
    expect(page.get_by_role("table")).to_have_count(0)
    assert page.evaluate("sessionStorage.length") == 0


def test_a_forwarded_token_needs_no_form(page: Page, gate: Gate, watch: Watch) -> None:
    watch.expected_statuses = {403}
    gate.sign_in(page)
    gate.refusals["/logs"] = 403
    page.goto(f"{gate.url}/#/jobs/language/bert?tab=output")
    expect(page.get_by_text("Signed in as local")).to_be_visible()
    expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
    # A right that is missing takes away only the part that needs it.
    expect(region(page, "Output").get_by_role("alert")).to_contain_text("Not allowed")
    expect(page.locator(".subject .badge")).to_have_text(["Succeeded"])

    gate.refusals["/api/"] = 302
    page.keyboard.press("1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Signed out")
    gate.refusals = {}
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("table", name="Jobs")).to_be_visible()


def test_a_link_with_the_local_token_signs_in_and_leaves_no_trace(page: Page, tmp_path: Path) -> None:
    service = Service(tmp_path, TRAINLEDGER_TOKEN="0123456789abcdef+/=&?#0123456789abcdef")
    service.start()
    with closing(service), closing(page):
        page.goto(f"{service.url}/#token={quote(service.token, safe='+/=')}")
        expect(page.get_by_text("Signed in as local")).to_be_visible()
        expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
        history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
        assert [entry["url"] for entry in history] == ["about:blank", f"{service.url}/#/jobs"]
        assert page.evaluate("Object.values(sessionStorage)") == [service.token]
        assert "0123456789abcdef" not in page.content() + str(page.context.storage_state())
        page.reload()
        expect(page.get_by_text("Signed in as local")).to_be_visible()


def test_a_link_signs_in_an_open_tab_or_says_why_not(page: Page, gate: Gate, watch: Watch) -> None:
    watch.expected_statuses = {401}
    page.goto(f"{gate.url}/#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("The link's token is not accepted.")
    page.goto(f"{gate.url}/#token=%E2%80%9C")
    expect(page.get_by_role("alert")).to_have_text("That is not a token.")
    assert page.evaluate("sessionStorage.length") == 0

    page.goto(f"{gate.url}/#token={gate.service.token_file.read_text().strip()}")
    expect(page.get_by_role("table", name="Jobs")).to_be_visible()
    expect(page).to_have_url(f"{gate.url}/#/jobs")
    page.get_by_role("button", name="Sign out").click()
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
