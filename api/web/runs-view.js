// Jobs and trials by their parameters and last metrics. The API sorts only by age, so the browser does the rest.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Kind } from "./run-order.js" */
/** @import { Column } from "./table.js" */
/** @import { Job, Page } from "./types.js" */
import { url } from "./api.js";
import { MAX_CHOSEN, chosenRuns, runsText } from "./chosen-runs.js";
import {
  changeButton,
  dateField,
  filterBar,
  nothingElse,
  pageOf,
  pager,
  selectField,
  startOfDay,
  textField,
} from "./controls.js";
import { h } from "./dom.js";
import { NONE, count, jobRunTime, plural, shorten, value } from "./format.js";
import { memo } from "./live.js";
import { ago, badges, empty, loaded, muted, named, note, tagChips } from "./parts.js";
import { change, href, hrefOf, hrefWith } from "./route.js";
import { columnsOf, sortedRuns, valueOf } from "./run-order.js";
import { rowLink, sortHeading, table } from "./table.js";

const MAX_RUNS = 1000;
const PAGE_SIZE = 50;
const POLL_MS = 5000;
const LONGEST_VALUE = 40;
const STUDY_LABEL = "trainledger/study-uid";
const NO_STUDY = "none";
const FILTERS = ["search", "namespace", "tag", "study", "deleted", "until"];

/** @typedef {{runs: Job[]} & Record<Kind, ReturnType<typeof columnsOf>>} Outline */
/** @typedef {{sort: string, descending: boolean}} Order */

const outlineOf = memo(
  /** @type {(runs: Job[], wanted: string, sort: string) => Outline} */
  (runs, wanted, sort) => ({
    runs,
    parameters: columnsOf(runs, "parameters", wanted, sort),
    metrics: columnsOf(runs, "metrics", wanted, sort),
  }),
);

/**
 * @param {Job[]} jobs
 * @returns {HTMLElement}
 */
function fields(jobs) {
  const tags = [...new Set(jobs.flatMap((job) => job.tags ?? []))].sort();
  const studies = new Map(jobs.flatMap(({ study }) => (study ? [[study.uid, study.name]] : [])));
  return filterBar(
    textField("search", "Name", "any part"),
    textField("namespace", "Namespace", "all"),
    selectField("tag", "Tag", [["", "Any"], ...tags]),
    selectField("study", "Study", [["", "Any"], [NO_STUDY, "None"], ...studies]),
    selectField("deleted", "Deleted", [
      ["", "Included"],
      ["false", "Hidden"],
    ]),
    dateField("until", "Created before (UTC)"),
    textField("columns", "Columns", "lr, loss", nothingElse),
  );
}

/**
 * @param {Job} job
 * @returns {HTMLElement}
 */
function checkbox(job) {
  const chosen = chosenRuns();
  const checked = chosen.some(({ uid }) => uid === job.uid);
  /** @type {(event: Event & {target: HTMLInputElement}) => void} */
  const onchange = ({ target }) => {
    const others = chosenRuns().filter(({ uid }) => uid !== job.uid);
    change({ runs: runsText(target.checked ? [...others, job] : others) }, { replace: true });
  };
  const disabled = !checked && chosen.length >= MAX_CHOSEN;
  return h("input", { type: "checkbox", "aria-label": `Choose ${job.name}`, checked, disabled, onchange });
}

/**
 * @param {Outline} outline
 * @param {Kind} kind
 * @param {Order} order
 * @returns {Column<Job>[]}
 */
function valueColumns(outline, kind, order) {
  return outline[kind].shown.map((name, index) => {
    const { title, label, sorted } = sortHeading(name, `${kind}.${name}`, order);
    return {
      title: [index === 0 && h("small", {}, kind === "metrics" ? "Last metrics" : "Parameters"), title],
      label: kind === "metrics" && outline.parameters.shown.includes(name) ? `last ${label}` : label,
      sorted,
      class: index === 0 ? "number starts" : "number",
      cell: (job) => {
        const text = valueOf(job, kind, name);
        if (text === undefined) return h("span", { class: "missing muted" }, NONE);
        return h("span", { title: text }, shorten(kind === "metrics" ? value(text) : text, LONGEST_VALUE));
      },
    };
  });
}

/**
 * @param {Outline} outline
 * @param {Order} order
 * @param {number} now
 * @returns {(Column<Job> | false)[]}
 */
function columns(outline, order, now) {
  const { runs } = outline;
  return [
    {
      ...sortHeading("Name", "name", order),
      label: "",
      class: "run",
      cell: (job) => [checkbox(job), rowLink(hrefOf("jobs", job), job.name)],
    },
    runs.some((job) => job.namespace !== runs[0].namespace) && { title: "Namespace", cell: (job) => job.namespace },
    { ...sortHeading("Phase", "phase", order), label: "", cell: badges },
    runs.some((job) => job.study) && {
      ...sortHeading("Study", "study", order),
      cell: ({ namespace, study }) =>
        study && h("a", { href: hrefOf("studies", { namespace, ...study }) }, named(study.name)),
    },
    runs.some((job) => job.tags?.length) && {
      title: "Tags",
      label: "",
      cell: ({ tags }) =>
        tags &&
        h(
          "span",
          { class: "tags" },
          tagChips(tags, (tag) => hrefWith({ tag, page: null })),
        ),
    },
    ...valueColumns(outline, "parameters", order),
    ...valueColumns(outline, "metrics", order),
    { ...sortHeading("Run time", "duration", order), class: "number starts", cell: (job) => jobRunTime(job, now) },
    { ...sortHeading("Created", "created", order, true), class: "number", cell: (job) => ago(job.createdAt, now) },
  ];
}

/**
 * @param {Outline} outline
 * @param {boolean} hasOlder
 * @returns {Child}
 */
function bounds({ parameters, metrics }, hasOlder) {
  const hidden = parameters.shown.length < parameters.total || metrics.shown.length < metrics.total;
  return [
    hasOlder && note(`Only the newest ${count(MAX_RUNS)} runs are listed and sorted. The filters reach older ones.`),
    hidden &&
      note(
        `The columns are ${parameters.shown.length} of ${plural(parameters.total, "parameter")} and `,
        `${metrics.shown.length} of ${plural(metrics.total, "metric")}. Type parts of names into Columns for others.`,
      ),
  ];
}

/**
 * @param {Job[]} rows
 * @returns {HTMLElement}
 */
function choice(rows) {
  const chosen = chosenRuns();
  const compare = () => chosenRuns().length && (location.hash = href(["compare"], { runs: runsText(chosenRuns()) }));
  const attributes = { class: "primary", "aria-disabled": !chosen.length && "true", "aria-keyshortcuts": "c" };
  return h(
    "div",
    { class: "actions" },
    h("span", { role: "status" }, muted(`${chosen.length} of at most ${MAX_CHOSEN} chosen`)),
    changeButton("Choose the top rows", rows.length > 0 && { runs: runsText(rows.slice(0, MAX_CHOSEN)) }),
    changeButton("Choose none", chosen.length > 0 && { runs: null }),
    h("button", { ...attributes, onclick: compare }, "Compare"),
  );
}

/**
 * @param {Live} live
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function runsView(live, query) {
  const { search, namespace, deleted, study, tag, columns: wanted = "", sort = "created" } = query;
  const labelSelector = study && (study === NO_STUDY ? `!${STUDY_LABEL}` : `${STUDY_LABEL}=${study}`);
  const filters = { search, namespace, tag, deleted, labelSelector, until: startOfDay(query.until) };
  /** @type {Result<Page<Job>>} */
  const result = live.read("runs", url(["jobs"], { ...filters, order: "newest", limit: MAX_RUNS }), {
    everyMs: POLL_MS,
  });
  const jobs = result.data?.items ?? [];
  const order = { sort, descending: query.order ? query.order === "desc" : sort === "created" };
  const outline = outlineOf(jobs, wanted, sort);
  const page = pageOf(sortedRuns(outline.runs, order, live.now), PAGE_SIZE);
  const filtered = FILTERS.some((name) => query[name]);
  const unfiltered = hrefWith(Object.fromEntries([...FILTERS, "page"].map((name) => [name, null])));

  /** @type {(data: Page<Job>) => Child} */
  const show = (data) => [
    page.total
      ? table("Runs", columns(outline, order, live.now), page.rows, (job) => job.uid)
      : filtered
        ? empty("No runs match these filters.")
        : empty("There are no runs that you can see. Start one with ", h("code", {}, "trainledger run train.py"), "."),
    bounds(outline, !!data.continue),
    pager(page),
  ];
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", {}, "Runs"),
      filtered && h("a", { class: "clear", href: unfiltered }, "Clear filters"),
      choice(page.rows),
    ),
    fields(jobs),
    h("section", { class: "card runs" }, loaded(result, show)),
  ];
}
