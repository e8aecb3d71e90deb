// The runs that are compared, side by side: what they were run with, and what came of it.

/** @import { Run } from "./comparison-view.js" */
/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Group } from "./setup.js" */
/** @import { Column } from "./table.js" */
import { nothingElse, selectField } from "./controls.js";
import { h } from "./dom.js";
import { NONE, count, jobRunTime, value } from "./format.js";
import { badges, card, empty, folded, loaded, muted, note, tagChips } from "./parts.js";
import { hrefOf, hrefWith } from "./route.js";
import { metricNames, valueOf } from "./run-order.js";
import { readSetup, settingsOf } from "./setup.js";
import { table } from "./table.js";

const MAX_METRICS = 100;
const MASKED = "***";
const DIGESTS = ["Commit", "Code"];
const DIGEST_SHOWN = 12;
/** @type {Group[]} */
const GROUPS = ["Parameters", "Setup", "Resources", "Environment"];
const KINDS = { Parameters: "parameter", Setup: "", Resources: "resource", Environment: "variable" };
/** @type {[string, string][]} */
const SHOWN = [
  ["", "Differences"],
  ["all", "Everything"],
];

/** @typedef {{key: string, title: Child, cells: Child[]}} Row It has a cell for each run. */

/**
 * @param {string} label
 * @param {Run[]} runs
 * @param {Row[]} rows
 * @returns {HTMLElement}
 */
function sideBySide(label, runs, rows) {
  /** @type {Column<Row>[]} */
  const columns = runs.map(({ job, label, tone }, index) => ({
    title: h("a", { class: `key ${tone}`, href: hrefOf("jobs", job) }, label),
    label,
    class: "side",
    cell: (row) => row.cells[index],
  }));
  return table(
    label,
    [{ title: "Run", label: "", class: "what", cell: (row) => row.title }, ...columns],
    rows,
    (row) => row.key,
  );
}

/** @type {(text: string | undefined) => Child} */
const setting = (text) => (text === undefined ? muted(NONE) : h("code", {}, folded(text || '""')));

/** @type {(text: string | undefined) => Child} */
const digest = (text) => (text ? h("code", { title: text }, text.slice(0, DIGEST_SHOWN)) : muted(NONE));

/**
 * @param {Run[]} runs
 * @param {ReturnType<typeof settingsOf>[]} settings
 * @param {boolean} showsAll
 * @returns {Child}
 */
function differences(runs, settings, showsAll) {
  const all = GROUPS.flatMap((group) =>
    [...new Set(settings.flatMap((one) => [...one[group].keys()]))].map((name) => {
      const texts = settings.map((one) => one[group].get(name));
      return { group, name, texts, differs: new Set(texts).size > 1 };
    }),
  );
  const rows = all
    .filter(({ differs }) => differs || showsAll)
    .map(({ group, name, texts, differs }) => ({
      key: `${group} ${name}`,
      title: [differs && showsAll ? h("mark", {}, name) : name, KINDS[group] && [" ", h("small", {}, KINDS[group])]],
      cells: texts.map(group === "Setup" && DIGESTS.includes(name) ? digest : setting),
    }));
  const isMasked = all.some(({ texts }) => texts.some((text) => text?.includes(MASKED)));
  return [
    rows.length ? sideBySide("What differs", runs, rows) : empty("These runs were set up alike."),
    isMasked && note(`Values that are masked as ${MASKED} cannot be compared.`),
  ];
}

/**
 * @param {Live} live
 * @param {Run[]} runs
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function differencesCard(live, runs, query) {
  const results = runs.map(({ job }) => readSetup(live, job));
  const settings = results.flatMap(({ data }) => (data ? settingsOf(data) : []));
  const awaited = results.find(({ data }) => !data) ?? results[0];
  return card(
    "What differs",
    selectField("show", "Show", SHOWN, "", nothingElse),
    loaded(awaited, () => differences(runs, settings, query.show === "all")),
  );
}

/**
 * @param {Run[]} runs
 * @param {number} now
 * @returns {HTMLElement}
 */
export function resultsCard(runs, now) {
  const jobs = runs.map((run) => run.job);
  const names = metricNames(jobs);
  /** @type {(title: string, cells: Child[]) => Row[]} */
  const row = (title, cells) => (cells.some(Boolean) ? [{ key: title, title, cells }] : []);
  const metrics = names.slice(0, MAX_METRICS).map((name) => ({
    key: `metric ${name}`,
    title: h("a", { class: "row-link", href: hrefWith({ metric: name }), title: "Draw its curves" }, name),
    cells: jobs.map((job) => valueOf(job, "metrics", name)).map((text) => h("span", { title: text }, value(text))),
  }));
  const rows = [
    ...row("Phase", jobs.map(badges)),
    ...metrics,
    ...row(
      "Last step",
      jobs.map(({ progress: { step } }) => step !== null && count(step)),
    ),
    ...row(
      "Run time",
      jobs.map((job) => jobRunTime(job, now)),
    ),
    ...row(
      "Tags",
      jobs.map(({ tags }) => tags && h("span", { class: "tags" }, tagChips(tags))),
    ),
    ...row(
      "Notes",
      jobs.map(({ notes }) => notes && folded(notes)),
    ),
  ];
  return card(
    "Results",
    muted("last values"),
    sideBySide("Results", runs, rows),
    names.length > MAX_METRICS && note(`The first ${MAX_METRICS} of ${count(names.length)} metrics.`),
  );
}
