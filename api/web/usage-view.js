// The usage ledger: what pods held in a window, and what came of it.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Query } from "./route.js" */
/** @import { Column } from "./table.js" */
/** @import { Usage, UsageRow } from "./types.js" */
import { url } from "./api.js";
import { dateField, filterBar, selectField, startOfDay, textField } from "./controls.js";
import { h } from "./dom.js";
import { csvButton } from "./download.js";
import { count, hours, percent, plural } from "./format.js";
import { card, empty, fact, loaded, named, note } from "./parts.js";
import { hrefOf, hrefWith } from "./route.js";
import { stackedBar } from "./stacked-bar.js";
import { rowLink, table } from "./table.js";

const MAX_ROWS = 200;
const MAX_CSV_ROWS = 100_000;
const REFRESH_MS = 15_000;

/** @typedef {"gpu" | "cpu" | "memory"} Resource */

/** @type {Record<Resource, string>} */
const UNITS = { gpu: "GPU-hours", cpu: "CPU core-hours", memory: "Memory GiB-hours" };
/** @type {Map<string, string>} */
const FIELDS = new Map([
  ["namespace", "Namespace"],
  ["submitter", "Submitter"],
  ["queue", "Queue"],
  ["gpuType", "GPU type"],
  ["kind", "Kind"],
  ["runtime", "Runtime"],
  ["study", "Study"],
  ["job", "Job"],
]);
const CLASSES = /** @type {const} */ ([
  ["productive", "Productive"],
  ["startup", "Start-up"],
  ["stalled", "Stalled"],
  ["lost", "Lost"],
  ["unobserved", "Unobserved"],
]);

/** @type {(field: string) => string} */
const titleOf = (field) => FIELDS.get(field) ?? field.replace(/^label:/, "Label ");

/** @type {() => Query} A grouping that the reader chooses outlasts "Show all". */
const regrouped = () => ({ fromBy: null, fromLabel: null });

/** @type {(query: Record<string, string>) => Query} That of the row which led to these jobs. */
const formerGrouping = ({ fromBy, fromLabel }) => (fromBy ? { by: fromBy, label: fromLabel, ...regrouped() } : {});

/**
 * @param {Live} live
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function usageView(live, query) {
  const { namespace, labelSelector, where, by = "namespace", label } = query;
  const fields = [by === "none" ? "" : by, label && `label:${label}`].filter(Boolean).join(",");
  const asked = {
    since: startOfDay(query.since),
    until: startOfDay(query.until),
    by: fields,
    namespace,
    labelSelector,
    where,
    sort: Object.hasOwn(UNITS, query.resource) ? query.resource : null,
  };
  /** @type {Result<Usage>} */
  const result = live.read("usage", url(["usage"], { ...asked, limit: MAX_ROWS }), { everyMs: REFRESH_MS });
  // A machine without GPUs would otherwise open on a table of zeros. Its rows come by CPU time unasked.
  const usual = result.data?.total.gpu.total === 0 && result.data.total.cpu.total > 0 ? "cpu" : "gpu";
  const resource = /** @type {Resource} */ (asked.sort ?? usual);
  const csv = csvButton(url(["usage"], { ...asked, limit: MAX_CSV_ROWS, format: "csv" }), "usage.csv");
  return [
    h("div", { class: "heading" }, h("h1", {}, "Usage"), windows(query, live.now)),
    filterBar(
      textField("namespace", "Namespace", "all"),
      textField("labelSelector", "Labels", "team=vision"),
      dateField("since", "From (UTC)"),
      dateField("until", "Before"),
      selectField("by", "Rows by", [...FIELDS, ["none", "Label alone"]], "namespace", regrouped),
      textField("label", "And by label", "team", regrouped),
      selectField("resource", "Resource", Object.entries(UNITS), usual),
    ),
    where &&
      h(
        "p",
        { class: "narrowed" },
        `Only where ${describe(where)}. `,
        h("a", { href: hrefWith({ where: null, ...formerGrouping(query) }) }, "Show all"),
      ),
    h(
      "div",
      { class: "stack" },
      loaded(result, (usage) =>
        usage.items.length
          ? [totals(usage.total, resource), card(UNITS[resource], csv, rows(usage, resource, query), omissions(usage))]
          : h("section", { class: "card" }, empty("No pod that matches held a node in this window.")),
      ),
    ),
  ];
}

/**
 * @param {Record<string, string>} query
 * @param {number} now
 * @returns {HTMLElement}
 */
function windows(query, now) {
  const today = new Date(now);
  /** @type {(months: number, day: number) => string} */
  const date = (months, day) =>
    new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + months, day)).toISOString().slice(0, 10);
  const choices = [
    { text: "All time" },
    { text: "Last 7 days", since: date(0, today.getUTCDate() - 6) },
    { text: "This month", since: date(0, 1) },
    { text: "Last month", since: date(-1, 1), until: date(0, 1) },
  ];
  const links = choices.map(({ text, since, until }) =>
    h(
      "a",
      { href: hrefWith({ since, until }), "aria-current": since === query.since && until === query.until && "true" },
      text,
    ),
  );
  return h("nav", { class: "segments", "aria-label": "Window" }, links);
}

/**
 * @param {string | undefined} where
 * @returns {Record<string, string>} Nothing if it cannot be read, which the service then reports.
 */
function parseWhere(where) {
  try {
    return { ...JSON.parse(where ?? "{}") };
  } catch {
    return {};
  }
}

/** @type {(where: string) => string} */
const describe = (where) =>
  Object.entries(parseWhere(where))
    .map(([field, value]) => `${field} is ${value || "not set"}`)
    .join(" and ") || where;

/**
 * @param {UsageRow} total
 * @param {Resource} resource
 * @returns {HTMLElement}
 */
function totals(total, resource) {
  const held = total[resource];
  const parts = CLASSES.map(([name, title]) => {
    const share = held.total > 0 && percent(held[name] / held.total);
    return fact(title, h("span", { class: `key ${name}` }, hours(held[name])), share);
  });
  return h("dl", { class: "facts" }, fact(UNITS[resource], hours(held.total), plural(total.jobs, "job")), parts);
}

/**
 * @param {Usage} usage
 * @param {Resource} resource
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
function rows({ by, items }, resource, query) {
  const largestFirst = items.toSorted((a, b) => b[resource].total - a[resource].total);
  const ofJobs = by.includes("job");
  /** @type {(row: UsageRow) => string} */
  const target = ({ key }) =>
    ofJobs
      ? hrefOf("jobs", { namespace: key.namespace, name: key.job, uid: key.uid })
      : hrefWith({
          by: "job",
          label: null,
          where: JSON.stringify({ ...parseWhere(query.where), ...key }),
          fromBy: query.by ?? "namespace",
          fromLabel: query.label,
        });
  /** @type {(row: UsageRow) => SVGElement} */
  const bar = (row) =>
    stackedBar(
      CLASSES.map(([name, title]) => ({
        tone: name,
        value: row[resource][name],
        label: `${title} ${hours(row[resource][name])}`,
      })),
      largestFirst[0][resource].total,
    );
  // The name of a job or study means nothing without its namespace.
  const fields = by.flatMap((field) => (field === "job" || field === "study" ? [field, "namespace"] : field));
  /** @type {Column<UsageRow>[]} */
  const keys = [...new Set(fields)].map((field, index) => ({
    title: titleOf(field),
    cell: (row) => (index ? named(row.key[field] || "(none)") : rowLink(target(row), row.key[field] || "(none)")),
  }));
  /** @type {Column<UsageRow>[]} */
  const classes = CLASSES.map(([name, title]) => ({
    title,
    class: "number",
    cell: (row) => hours(row[resource][name]),
  }));
  return table(
    "Usage",
    [
      ...keys,
      !ofJobs && { title: "Jobs", class: "number", cell: (row) => count(row.jobs) },
      { title: "Total", class: "number", cell: (row) => h("strong", {}, hours(row[resource].total)) },
      { title: "Split", label: "", class: "wide", cell: bar },
      ...classes,
    ],
    largestFirst,
    (row) => JSON.stringify(row.key),
  );
}

/** @type {(usage: Usage) => Child} */
const omissions = ({ omitted }) =>
  omitted > 0 && note(`${plural(omitted, "smaller row")} left out. The totals and the CSV include them.`);
