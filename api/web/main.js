// Draws the view that the URL names, whenever the URL, the data or the time changes.

/** @import { Child } from "./dom.js" */
/** @import { Route } from "./route.js" */
/** @import { Session } from "./types.js" */
import { REDIRECTED, UNAUTHORIZED, getText, keepToken, pastedToken, url } from "./api.js";
import { comparisonView } from "./comparison-view.js";
import { closeDialog } from "./dialog.js";
import { h, morph } from "./dom.js";
import { footer, staleBanner, topBar } from "./frame.js";
import { jobList } from "./job-list.js";
import { jobView } from "./job-view.js";
import { onKey } from "./keys.js";
import { Live } from "./live.js";
import { empty } from "./parts.js";
import { goToPlace, notePlace } from "./reading-place.js";
import { currentRoute } from "./route.js";
import { runsView } from "./runs-view.js";
import { proxySignIn, signIn, takeLinkedToken } from "./sign-in.js";
import { studyList } from "./study-list.js";
import { studyView } from "./study-view.js";
import { usageView } from "./usage-view.js";

const TICK_MS = 500;
// The session is cheap to answer, so a service that hangs shows here long before other requests give up.
const SESSION_PATIENCE_MS = 10_000;

// Dialogs go beside it, where no drawing touches what is being typed.
const frame = document.body.appendChild(h("div", { class: "frame" }));
let live = new Live(redraw);
/** @type {Route | undefined} */
let drawn;
let views = 0;
/** @type {number | undefined} The status that ended the session. Nothing is fetched while it is set. */
let signedOut;
/** @type {Session | undefined} It outlasts a view, so that the top bar does not flicker. */
let session;
let drawPending = false;

/**
 * @param {Route} route
 * @returns {string} What differs between two views, as against two states of one.
 */
function viewOf({ path, query }) {
  return JSON.stringify([path, query.uid]);
}

/**
 * @param {Route} route
 * @returns {Child}
 */
function view({ path, query }) {
  const [section, namespace, name] = path;
  if (path.length === 1 && section === "jobs") return jobList(live, query);
  if (path.length === 1 && section === "studies") return studyList(live, query);
  if (path.length === 1 && section === "usage") return usageView(live, query);
  if (path.length === 1 && section === "runs") return runsView(live, query);
  if (path.length === 1 && section === "compare") return comparisonView(live, query);
  if (path.length === 3 && section === "jobs") return jobView(live, { namespace, name, uid: query.uid }, query);
  if (path.length === 3 && section === "studies") return studyView(live, { namespace, name, uid: query.uid }, query);
  return [
    h("h1", {}, "No such page"),
    empty("This address names no view. ", h("a", { href: "#/jobs" }, "See the jobs.")),
  ];
}

/** @type {() => Session | undefined} */
const readSession = () =>
  live.read("session", url(["session"]), {
    everyMs: 5000,
    load: async (target) => JSON.parse(await getText(target, { patienceMs: SESSION_PATIENCE_MS })),
  }).data;

/** @returns {void} */
function startSession() {
  signedOut = session = undefined;
  live = new Live(redraw);
}

/**
 * @param {string | null} token
 * @returns {void}
 */
function useToken(token) {
  keepToken(token);
  startSession();
  draw();
}

/** @returns {void} */
function draw() {
  const wasSignedOut = signedOut;
  if (takeLinkedToken()) {
    startSession();
    if (!pastedToken()) signedOut = UNAUTHORIZED;
  }
  const route = currentRoute();
  const moved = drawn !== undefined && viewOf(drawn) !== viewOf(route);
  if (moved) {
    live = new Live(redraw);
    views++;
    closeDialog();
  }
  notePlace(moved ? "view" : drawn?.query.page !== route.query.page ? "table" : undefined);
  signedOut ??= live.errors.find(({ status }) => status === UNAUTHORIZED || status === REDIRECTED)?.status;

  session = signedOut ? undefined : (readSession() ?? session);
  const content = !signedOut ? view(route) : signedOut === REDIRECTED ? proxySignIn() : signIn(useToken, redraw);
  live.sweep();
  // The view may have added a UID.
  drawn = currentRoute();
  const main = h("main", { "data-key": views, tabindex: -1, "aria-busy": String(live.busy) }, content);
  morph(
    frame,
    topBar(route, session, () => useToken(null)),
    staleBanner(live.stale),
    main,
    footer(),
  );

  const title = `${document.querySelector("h1")?.textContent ?? route.path.at(-1)} · trainledger`;
  if (document.title !== title) document.title = title;
  if (moved) document.querySelector("main")?.focus({ preventScroll: true });
  goToPlace(!live.busy);
  if (signedOut && !wasSignedOut) document.querySelector("input")?.focus();
}

/**
 * Answers that arrive together are drawn once.
 * @returns {void}
 */
function redraw() {
  if (drawPending) return;
  drawPending = true;
  setTimeout(() => {
    drawPending = false;
    draw();
  });
}

addEventListener("hashchange", draw);
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", redraw);
setInterval(() => document.hidden || draw(), TICK_MS);
draw();
