"""What the page does to jobs, trials and studies."""

import re
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job
from e2e.support.studies import Studies, experiment
from playwright.sync_api import Locator, Page, expect

from .browser import Watch, button, cells, fact, region, tab_to, visit
from .gate import Gate
from .runs import with_arguments

PHASE = 3


def actions(page: Page) -> Locator:
    return page.get_by_role("group", name="Actions")


def badges(page: Page) -> Locator:
    return page.locator(".subject .badge")


def refusal(page: Page) -> Locator:
    return page.get_by_role("dialog").get_by_role("alert")


def press(target: Locator) -> None:
    tab_to(target)
    target.page.keyboard.press("Enter")


def confirm(page: Page, verb: str) -> None:
    press(button(page.get_by_role("dialog"), verb))


def act(page: Page, name: str) -> None:
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(button(actions(page), name))
    confirm(page, name)


def test_a_job_is_suspended_resumed_stopped_and_deleted_by_keyboard(page: Page, api: Client) -> None:
    api.apply(job("train", FOREVER))
    uid = api.running("train")["uid"]
    writes: list[tuple[str, str, str]] = []
    page.on("request", lambda sent: writes.append((sent.method, sent.url, sent.headers.get("authorization", ""))))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    act(page, "Suspend")
    expect(badges(page)).to_have_text(["Suspended"])
    expect(button(page, "Resume")).to_be_focused()
    act(page, "Resume")
    expect(badges(page)).to_have_text(["Running"])
    act(page, "Stop")
    expect(region(page, "Reason").locator("strong")).to_have_text("Stopped")
    expect(actions(page).get_by_role("button")).to_have_text(["Notes and tags", "Rerun", "Resume", "Delete"])
    act(page, "Delete")
    expect(badges(page)).to_contain_text(["Deleted"])
    expect(actions(page).get_by_role("button")).to_have_text(["Notes and tags", "Rerun"])

    assert [write for write in writes if write[0] != "GET"] == [
        (method, f"{api.service.url}{api.path('train', suffix)}?uid={uid}", f"Bearer {api.service.token}")
        for method, suffix in (("POST", "/suspend"), ("POST", "/resume"), ("POST", "/stop"), ("DELETE", ""))
    ]


def test_what_destroys_asks_first_and_starts_on_cancel(page: Page, api: Client) -> None:
    api.apply(job("train", FOREVER))
    api.running("train")
    methods: set[str] = set()
    page.on("request", lambda request: methods.add(request.method))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    for name, key in (("Suspend", "Enter"), ("Stop", "Escape"), ("Delete", "Enter")):
        button(actions(page), name).press("Enter")
        expect(page.get_by_role("dialog", name=f"{name} train?").get_by_text("Cancel")).to_be_focused()
        # No shortcut reaches the page behind it.
        page.keyboard.press("2")
        page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(button(actions(page), name)).to_be_focused()

    button(actions(page), "Delete").click()
    visit(page, api.service, "/usage")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert methods == {"GET"}
    assert api.job("train")["phase"] == "Running"


def test_a_deleted_job_is_rerun_with_other_parameters(page: Page, api: Client, tmp_path: Path, watch: Watch) -> None:
    watch.expected_statuses = {409}
    script = f'echo "$@" > {tmp_path}/arguments'
    api.run(with_arguments(tmp_path, "train", script, "--lr", "0.1", "--depth", "2", "--api-key", "hidden"))
    api.delete("train")
    api.run(job("taken", "true"))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    press(button(page, "Rerun"))
    expect(page.get_by_role("textbox", name="api-key")).to_have_value("***")
    tab_to(page.get_by_role("textbox", name="lr", exact=True))
    page.keyboard.type("0.5")
    others, name = page.get_by_label("Other parameters"), page.get_by_label("Name of the new job")
    others.fill("seed 7")
    name.fill("taken")
    name.press("Enter")
    expect(refusal(page)).to_have_text('Not understood: "seed 7" is not of the form name=value.')
    others.fill("--seed=7")
    name.press("Enter")
    expect(refusal(page)).to_contain_text("taken")
    name.fill("again")
    name.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text("again")
    assert api.ended("again")["parameters"] == {"lr": "0.5", "depth": "2", "api-key": "***", "seed": "7"}
    assert "--api-key hidden" in (tmp_path / "arguments").read_text()


def test_an_action_never_reaches_a_newer_job_of_the_name(page: Page, api: Client, watch: Watch) -> None:
    watch.expected_statuses = {404, 409}
    api.run(job("train", "true"))
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    button(page, "Delete").click()
    api.delete("train")
    api.run(job("train", "true"))
    confirm(page, "Delete")
    expect(refusal(page)).to_contain_text(re.compile("^Not .*train"))
    assert not api.job("train")["deleted"]


def test_trials_are_stopped_and_a_study_is_extended_and_deleted(page: Page, api: Client, tmp_path: Path) -> None:
    studies = Studies(api)
    api.apply(experiment(f"echo loss=$x; [ -e {tmp_path}/quick ] || {FOREVER}", trials=2, parallel=2))
    first, second = (trial["name"] for trial in studies.running(2))
    for name in (first, second):
        api.until(name, lambda job: job["progress"]["metrics"])
    visit(page, api.service, f"/studies/{api.namespace}/tune")
    press(button(page, f"Stop trial {first}"))
    confirm(page, "Stop")
    expect(cells(page, "Trials", PHASE)).to_have_text(["Running", "Pruned"])
    page.get_by_role("link", name=second).click()
    press(button(actions(page), f"Stop trial {second}"))
    confirm(page, "Stop")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_role("link", name="trial of tune").click()
    expect(cells(page, "Trials", PHASE)).to_have_text(["Pruned", "Pruned"])
    expect(badges(page)).to_have_text(["Succeeded"])

    (tmp_path / "quick").touch()
    press(button(page, "More trials"))
    page.keyboard.press("Control+a")
    page.keyboard.type("3\n")
    expect(fact(page, "Finished trials")).to_contain_text("5 of 5")
    act(page, "Delete")
    expect(badges(page)).to_contain_text(["Deleted"])
    expect(actions(page).get_by_role("button")).to_have_count(0)


def test_a_refusal_is_put_in_words(page: Page, gate: Gate, watch: Watch) -> None:
    """The scripted month's store is read-only."""
    watch.expected_statuses = {403, 504}
    gate.sign_in(page)
    page.goto(f"{gate.url}/#/jobs/language/bert")
    act(page, "Delete")
    expect(refusal(page)).to_have_text(re.compile("^Not allowed: .*read-only"))
    confirm(page, "Cancel")
    gate.refusals["/rerun"] = 504
    act(page, "Rerun")
    expect(refusal(page)).to_contain_text("No answer: the answer was HTTP 504. It may have been done")
