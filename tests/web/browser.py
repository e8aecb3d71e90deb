"""Starts Chromium, and watches a page for what it must never do."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol
from urllib.parse import urlsplit

from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Dialog,
    Locator,
    Page,
    Request,
    ViewportSize,
    expect,
    sync_playwright,
)

# Chromium logs every refused or failed request by itself, whatever the page makes of it.
FAILED_REQUEST = re.compile(r"Failed to load resource: (?:.*status of (\d+)|net::)")
UNREACHABLE = 0
NONE = "\N{EN DASH}"
PHONE: ViewportSize = {"width": 390, "height": 800}


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Watch:
    """Collects errors, breaches of the content security policy, dialogs, and requests to another origin."""

    def __init__(self, page: Page) -> None:
        self.problems: list[str] = []
        self.expected_statuses: set[int] = set()
        self._page = page
        page.add_init_script(
            "addEventListener('securitypolicyviolation', (event) => console.error('CSP', event.violatedDirective))"
        )
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self.problems.append(f"exception: {error.stack}"))
        page.on("dialog", self._on_dialog)
        page.on("request", self._on_request)

    def _on_console(self, message: ConsoleMessage) -> None:
        failed = FAILED_REQUEST.match(message.text)
        if failed and int(failed[1] or UNREACHABLE) in self.expected_statuses:
            return
        if message.type in ("error", "warning"):
            self.problems.append(f"console: {message.text} ({message.location['url']})")

    def _on_dialog(self, dialog: Dialog) -> None:
        self.problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def _on_request(self, request: Request) -> None:
        if not request.is_navigation_request() and urlsplit(request.url)[:2] != urlsplit(self._page.url)[:2]:
            self.problems.append(f"outside request: {request.url}")


class Site(Protocol):
    url: str
    token: str


def sign_in(page: Page, service: Site) -> None:
    """From now on the tab has the service's token whenever it loads that service's page."""
    keep = f"sessionStorage.setItem('trainledger.token', {json.dumps(service.token)})"
    page.add_init_script(f"if (location.origin === {json.dumps(service.url)}) {keep}")


def visit(page: Page, service: Site, view: str = "") -> None:
    sign_in(page, service)
    page.goto(f"{service.url}/#{view}" if view else service.url)


def loaded(page: Page) -> None:
    expect(page.get_by_role("main")).to_have_attribute("aria-busy", "false")


def region(page: Page, name: str) -> Locator:
    return page.get_by_role("region", name=name, exact=True)


def rows(page: Page, table: str) -> Locator:
    return page.locator(f'table[aria-label="{table}"] > tbody > tr')


def cells(page: Page, table: str, column: int) -> Locator:
    """Columns count from 1."""
    return rows(page, table).locator(f"> td:nth-child({column})")


def fact(page: Page, name: str) -> Locator:
    return page.locator(f'.facts > [data-key="{name}"] dd')


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=name).click()


def enter(page: Page, label: str, text: str) -> None:
    field = page.get_by_role("textbox", name=label, exact=True)
    field.fill(text)
    field.press("Enter")


def paste(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def choose(page: Page, name: str, option: str) -> None:
    page.get_by_role("combobox", name=name, exact=True).select_option(label=option)


def tab_to(target: Locator) -> None:
    """Reaches it with the Tab key alone."""
    expect(target).to_be_visible()
    # What loads later may move the controls.
    loaded(target.page)
    stops = target.page.locator("a[href], button, input, select, textarea, [tabindex]").count()
    element = target.element_handle()
    for _ in range(2 * stops):
        if element.evaluate("element => element === document.activeElement"):
            return
        target.page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def downloaded_csv(page: Page) -> str:
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return download.value.path().read_bytes().decode()
