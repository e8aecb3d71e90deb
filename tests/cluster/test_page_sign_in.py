"""The web page, signed in with tokens that a real API server judges."""

from collections.abc import Iterator

import pytest
from e2e.support.processes import PATIENCE
from playwright.sync_api import Page, expect
from web.browser import Watch, cells, chromium, open_tab, paste, region

from . import accounts
from .accounts import READ_JOBS, new_user
from .kube import path_of, resource
from .workload import Training


@pytest.fixture
def page(ledger) -> Iterator[Page]:
    expect.set_options(timeout=PATIENCE * 1000)
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_default_timeout(PATIENCE * 1000)
        watch = Watch(tab)
        watch.expected_statuses = {401, 403}
        yield tab
        assert watch.problems == []


def test_a_pasted_token_shows_what_its_account_may_read_while_it_exists(page, ledger, kube, namespace, node):
    other = accounts.new_namespace(kube)
    for where, name in ((namespace, "mine"), (other, "theirs")):
        Training(kube, where, name, ranks=1).run([node])
        ledger.wait_job(where, name, phase="Running")
    user = new_user(kube, {namespace: [READ_JOBS]})

    page.goto(ledger.url)
    paste(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("The service does not accept this token.")
    paste(page, user.token)
    expect(page.get_by_text(f"Signed in as {user.username}")).to_be_visible()
    expect(cells(page, "Jobs", 1)).to_have_text(["mine"])
    page.get_by_role("link", name="mine").click()
    open_tab(page, "Output")
    expect(region(page, "Output").get_by_role("alert")).to_contain_text("Not allowed")
    page.goto(f"{ledger.url}/#/jobs/{other}/theirs")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("Not allowed")
    expect(region(page, "Reason")).to_have_count(0)

    kube.call("DELETE", path_of(resource("ServiceAccount", user.name, user.namespace)))
    expect(page.get_by_role("alert")).to_contain_text("Your token is no longer accepted.")
    kube.delete_all("TrainJob", other)


def test_a_link_signs_in_with_a_kubernetes_token(page, ledger, kube, namespace):
    user = new_user(kube, {namespace: [READ_JOBS]})
    page.goto(f"{ledger.url}/#token={user.token}")
    expect(page.get_by_text(f"Signed in as {user.username}")).to_be_visible()
    expect(page).to_have_url(f"{ledger.url}/#/jobs")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
