// What surrounds every view.

/** @import { ApiError } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Route } from "./route.js" */
/** @import { Session } from "./types.js" */
import { pastedToken } from "./api.js";
import { h } from "./dom.js";
import { capital, dateTime } from "./format.js";
import { muted } from "./parts.js";
import { href } from "./route.js";
import { themeButton } from "./theme.js";

const SECTIONS = ["jobs", "studies", "usage", "runs"];
const KEYS = [
  ["1 2 3 4", "jobs, studies, usage, runs"],
  ["/", "filter"],
  ["j k", "next, previous row"],
  ["x c", "choose a run, compare"],
  ["n p", "next, previous page"],
  ["[ ]", "earlier, later event"],
];

/**
 * @param {Route} route
 * @param {Session | undefined} session
 * @param {() => void} signOut
 * @returns {HTMLElement}
 */
export function topBar({ path, query }, session, signOut) {
  // A list's namespace goes along to the other lists.
  const links = SECTIONS.map((section, index) =>
    h(
      "a",
      {
        href: href([section], { namespace: query.namespace }),
        "aria-current": section === path[0] && "page",
        "aria-keyshortcuts": index + 1,
      },
      capital(section),
    ),
  );
  return h(
    "header",
    { class: "top" },
    h("button", { class: "skip", onclick: () => document.querySelector("main")?.focus() }, "Skip to content"),
    h("a", { class: "brand", href: "#/jobs" }, h("img", { src: "ui/logo.svg", alt: "" }), "trainledger"),
    h("nav", { "aria-label": "Main" }, links),
    session?.user && muted(`Signed in as ${session.user}`),
    session && pastedToken() && h("button", { class: "sign-out", onclick: signOut }, "Sign out"),
    themeButton(),
  );
}

/**
 * @param {{error: ApiError, since: number} | undefined} stale
 * @returns {Child}
 */
export function staleBanner(stale) {
  if (!stale) return null;
  const text = `${capital(stale.error.message)}. What you see is from ${dateTime(stale.since)}. Trying again.`;
  return h("p", { class: "stale", role: "alert" }, h("strong", {}, "This data is stale. "), text);
}

/** @returns {HTMLElement} */
export function footer() {
  const hints = KEYS.map(([keys, meaning]) =>
    h(
      "span",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
      meaning,
    ),
  );
  return h("footer", { class: "keys" }, hints);
}
