"""Tokens, pasted or forwarded."""

from playwright.sync_api import Page, expect

from .browser import Watch, downloaded_csv, region
from .gate import Gate


def paste(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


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
    gate.forwards_token = True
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
