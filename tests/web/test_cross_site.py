"""A page of another origin can do nothing, even where the browser's cookie would sign its requests in.

That page is on another port of the same host, which is the hardest case: SameSite does not hold a cookie back there.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from e2e.support.client import Client
from e2e.support.manifests import FOREVER, job
from e2e.support.studies import Studies, experiment
from playwright.sync_api import Page, expect

from .browser import button, visit
from .gate import Gate, gate_before

# Gives the outcomes of the requests whose answers a page may read.
SEND_IN_EVERY_WAY = """async (requests) => {
  const post = (action, enctype, referrer) => new Promise((resolve) => {
    const frame = document.createElement("iframe");
    // Without a referrer, a form gives its origin as "null".
    frame.srcdoc = `<meta name="referrer" content="${referrer}"><form method="post" enctype="${enctype}"></form>`;
    frame.onload = () => {
      frame.onload = resolve;
      Object.assign(frame.contentDocument.forms[0], { action }).submit();
    };
    document.body.append(frame);
  });
  return Promise.all(requests.map(async ([method, url, body]) => {
    const options = { method, body, credentials: "include" };
    await fetch(url, { credentials: "include", mode: "no-cors" }).catch(() => {});
    if (method === "POST") {
      await fetch(url, { ...options, mode: "no-cors", referrerPolicy: "no-referrer" }).catch(() => {});
      await post(url, "application/x-www-form-urlencoded", "origin");
      await post(url, "text/plain", "no-referrer");
    }
    return fetch(url, options).then(() => "read", () => "refused");
  }));
}"""
POSTS_FOR_EACH = 4

FRAME = """(src) => new Promise((onload) =>
  document.body.append(Object.assign(document.createElement("iframe"), { src, onload: () => onload() })))"""
EMBED = """(url) => fetch(url, { mode: "no-cors", credentials: "include" }).then(() => "loaded", () => "blocked")"""


class _BlankPage(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Another site</title><body>")

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def foreign(page: Page) -> Iterator[Page]:
    """A second tab, which shares the first one's cookies."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _BlankPage) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        tab = page.context.new_page()
        tab.goto(f"http://127.0.0.1:{server.server_port}/")
        yield tab
        tab.close()
        server.shutdown()


@pytest.fixture
def proxy(api: Client, page: Page) -> Iterator[Gate]:
    with gate_before(api.service, page) as gate:
        gate.sign_in(page)
        yield gate


def state(api: Client) -> object:
    jobs = {view["name"]: (view["phase"], view["deleted"], view.get("notes")) for view in api.jobs()}
    study = Studies(api).get()
    return jobs, study["maxTrials"], study["deleted"], study["counts"]


def test_no_action_can_be_forged(page: Page, api: Client, proxy: Gate, foreign: Page) -> None:
    studies = Studies(api)
    api.apply(job("train", FOREVER), job("paused", FOREVER, spec={"suspend": True}), experiment(FOREVER))
    api.running("train")
    trial = studies.running()[0]["name"]
    api.running(trial)
    before = state(api)
    requests = [
        ("POST", api.path("train", "/suspend"), None),
        ("POST", api.path("paused", "/resume"), None),
        ("POST", api.path("train", "/stop"), None),
        ("POST", api.path("train", "/rerun"), None),
        ("PUT", api.path("train", "/notes"), '{"notes": "forged"}'),
        ("DELETE", api.path("train"), None),
        ("POST", studies.path(f"/trials/{trial}/stop"), None),
        ("POST", studies.path("/extend?trials=1"), None),
        ("DELETE", studies.path(), None),
    ]
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    expect(page.get_by_text("Signed in as local")).to_be_visible()

    for root in (api.service.url, proxy.url):
        outcomes = foreign.evaluate(SEND_IN_EVERY_WAY, [(method, root + path, body) for method, path, body in requests])
        assert outcomes == ["refused"] * len(requests)
    assert state(api) == before
    # The proxy did add the token, so it was the service that refused them.
    arrived = [passage for passage in proxy.passages if passage.method not in ("GET", "OPTIONS")]
    posts = [path for method, path, _ in requests if method == "POST"]
    assert Counter(arrived) == {("POST", path, True, 403): POSTS_FOR_EACH for path in posts}

    # The same cookie is enough for the page itself.
    page.goto(f"{proxy.url}/#/jobs/{api.namespace}/train")
    button(page, "Suspend").click()
    button(page.get_by_role("dialog"), "Suspend").click()
    expect(page.locator(".subject .badge")).to_have_text(["Suspended"])


def test_the_page_cannot_be_framed(api: Client, proxy: Gate, foreign: Page) -> None:
    for url in (f"{api.service.url}/", f"{proxy.url}/", f"{proxy.url}/ui/index.html"):
        with foreign.expect_console_message(lambda message: "frame-ancestors" in message.text):
            foreign.evaluate(FRAME, url)
    assert [passage.path for passage in proxy.passages] == ["/", "/ui/index.html"]


def test_an_artifact_cannot_be_embedded(api: Client, proxy: Gate, foreign: Page) -> None:
    api.run(job("train", "echo secret > $TRAINLEDGER_OUTPUT_DIR/plot.png"))
    path = api.path("train", "/artifact?path=plot.png")
    assert foreign.evaluate(EMBED, proxy.url + path) == "blocked"
    # Such a request names no origin, so the service answers it and the browser must hold the answer back.
    assert proxy.passages == [("GET", path, True, 200)]
