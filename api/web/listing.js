// What the lists of jobs and of studies share: filters, paging, and their first and last columns.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Column } from "./table.js" */
/** @import { Page, Subject } from "./types.js" */
import { url } from "./api.js";
import { changeButton, dateField, filterBar, selectField, startOfDay, textField } from "./controls.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { ago, badges, empty, folded, loaded, muted, named } from "./parts.js";
import { href, hrefOf } from "./route.js";
import { rowLink, table } from "./table.js";

const PAGE_SIZE = 50;
const FILTERS = ["search", "name", "namespace", "phase", "kind", "labelSelector", "deleted", "since", "until"];

/**
 * @template {Subject} T
 * @typedef {object} Listing
 * @property {"jobs" | "studies"} section
 * @property {string[]} phases
 * @property {string[]} kinds
 * @property {string[]} moreFilters
 * @property {Column<T>[]} columns
 * @property {(item: T, now: number) => string} runTime
 */

/**
 * @template {Subject} T
 * @param {Live} live
 * @param {Record<string, string>} query
 * @param {Listing<T>} listing
 * @returns {Child}
 */
export function list(live, query, listing) {
  const { section, moreFilters } = listing;
  const filters = Object.fromEntries([...FILTERS, ...moreFilters].map((name) => [name, query[name]]));
  const filtered = Object.values(filters).some(Boolean);
  // The API only pages forwards, so `page` holds the way back too.
  const trail = query.page ? query.page.split("_") : [];
  const window = { since: startOfDay(query.since), until: startOfDay(query.until) };
  const paging = { order: "newest", limit: PAGE_SIZE, continue: trail.at(-1) };
  /** @type {Result<Page<T>>} */
  const page = live.read("list", url([section], { ...filters, ...window, ...paging }));
  const next = !live.busy && page.data?.continue;

  /** @type {(data: Page<T>) => Child} */
  const show = ({ items }) => {
    if (items.length) return table(capital(section), columns(listing, live.now), items, (item) => item.uid);
    if (filtered || trail.length) return empty(`No ${section} match these filters.`);
    return empty(
      `There are no ${section} that you can see. Start one with `,
      h("code", {}, "trainledger apply -f FILE"),
      ".",
    );
  };
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", {}, capital(section)),
      filtered && h("a", { href: href([section]) }, "Clear filters"),
    ),
    fields(listing, query),
    h("section", { class: "card listing" }, loaded(page, show)),
    (trail.length > 0 || page.data?.continue) &&
      h(
        "nav",
        { class: "pager", "aria-label": "Pages" },
        changeButton("Newer", trail.length > 0 && { page: trail.slice(0, -1).join("_") }, "p"),
        muted(`Page ${trail.length + 1}`),
        changeButton("Older", !!next && { page: [...trail, next].join("_") }, "n"),
      ),
  ];
}

/**
 * @param {Listing<any>} listing
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
function fields({ phases, kinds, moreFilters }, query) {
  return filterBar(
    textField("search", "Name", "any part"),
    query.name && textField("name", "Whole name"),
    textField("namespace", "Namespace", "all"),
    textField("labelSelector", "Labels", "team=vision"),
    moreFilters.map((name) => textField(name, capital(name), "any")),
    selectField("phase", "Phase", [["", "Any"], ...phases]),
    selectField("kind", "Kind", [["", "Any"], ...kinds]),
    selectField("deleted", "Deleted", [
      ["", "Included"],
      ["false", "Hidden"],
      ["true", "Only"],
    ]),
    dateField("since", "Created from (UTC)"),
    dateField("until", "Before"),
  );
}

/**
 * @template {Subject} T
 * @param {Listing<T>} listing
 * @param {number} now
 * @returns {Column<T>[]}
 */
function columns({ section, columns, runTime }, now) {
  return [
    { title: "Name", label: "", cell: (item) => rowLink(hrefOf(section, item), item.name) },
    { title: "Namespace", cell: (item) => named(item.namespace) },
    { title: "Phase", label: "", cell: badges },
    { title: "Reason", class: "wrap", cell: (item) => why(item) && folded(why(item)) },
    ...columns,
    { title: "Run time", class: "number", cell: (item) => runTime(item, now) },
    { title: "Created", class: "number", cell: (item) => ago(item.createdAt, now) },
  ];
}

/** @type {(subject: Subject) => string} */
const why = ({ phase, reason, message, stuck }) =>
  (stuck || phase === "Failed") && message ? `${reason}: ${message}` : reason === phase ? "" : reason;
