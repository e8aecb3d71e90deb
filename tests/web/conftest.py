"""One browser and one service for the whole run; tests keep apart by namespace."""

import itertools
from collections.abc import Iterator

import pytest
from e2e.support.client import Client
from e2e.support.month import STORIES
from e2e.support.processes import PATIENCE
from e2e.support.scripted_log import Log, served
from e2e.support.service import Service
from playwright.sync_api import Browser, Page, expect

from .browser import Watch, chromium
from .gate import Gate, gate_before

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE * 1000)
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    started = Service(tmp_path_factory.mktemp("service"), "--cpus", 64)
    started.start()
    yield started
    started.close()


@pytest.fixture(scope="session")
def month(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """A service that has the scripted month's jobs."""
    log = Log()
    for story in STORIES:
        story(log)
    with served(log.text(), tmp_path_factory.mktemp("month")) as started:
        yield started


@pytest.fixture
def api(service: Service) -> Iterator[Client]:
    client = Client(service, f"test-{next(_numbers)}")
    yield client
    client.delete_all()


@pytest.fixture
def gate(month: Service, page: Page) -> Iterator[Gate]:
    with gate_before(month, page) as started:
        yield started


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    with browser.new_context(
        viewport={"width": 1280, "height": 800}, timezone_id="UTC", color_scheme="light", has_touch=True
    ) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context.new_page()


@pytest.fixture(autouse=True)
def watch(page: Page) -> Iterator[Watch]:
    """Fails any test in which the page logs an error or asks another origin for anything."""
    watching = Watch(page)
    yield watching
    assert watching.problems == []
