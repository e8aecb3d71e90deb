// The trials, sorted and paged in the browser: the charts need them all anyway, and their ranges filter the table.

/** @import { Child } from "./dom.js" */
/** @import { Column } from "./table.js" */
/** @import { Study, Trial } from "./types.js" */
import { urlOf } from "./api.js";
import { changeButton, csvButton, selectField } from "./controls.js";
import { h } from "./dom.js";
import { NONE, count, duration, number, shorten, value } from "./format.js";
import { memo } from "./live.js";
import { badge, card, clipped, empty, muted, progressBar } from "./parts.js";
import { hrefWith } from "./route.js";
import { rowLink, table } from "./table.js";
import { readerOf } from "./trial-axes.js";
import { trialHref } from "./trials.js";

const PAGE_SIZE = 25;
const PHASES = ["Pending", "Running", "Succeeded", "Pruned", "Failed"];

/** @typedef {{rows: Trial[], total: number, number: number, sort: string, descending: boolean}} TablePage */

/**
 * @param {Study} study
 * @param {string} sort
 * @returns {(trial: Trial) => number} NaN for a missing value.
 */
function sortKey(study, sort) {
  const parameter = study.parameters.find(({ name }) => sort === `parameters.${name}`);
  if (parameter) return readerOf(parameter);
  if (sort === "objective") return (trial) => trial.objective ?? NaN;
  if (sort === "duration") return (trial) => trial.durationSeconds ?? NaN;
  if (sort === "phase") return (trial) => PHASES.indexOf(trial.phase);
  return (trial) => trial.number;
}

const sorted = memo(
  /** @type {(study: Study, trials: Trial[], phase: string | undefined, sort: string, descending: boolean) => Trial[]} */
  (study, trials, phase, sort, descending) => {
    const read = sortKey(study, sort);
    const keyed = trials
      .filter((trial) => !phase || trial.phase === phase)
      .map((trial) => ({ trial, key: read(trial) }));
    const present = keyed
      .filter(({ key }) => !Number.isNaN(key))
      .sort((a, b) => (descending ? b.key - a.key : a.key - b.key));
    return [...present, ...keyed.filter(({ key }) => Number.isNaN(key))].map(({ trial }) => trial);
  },
);

/** @type {(study: Study, sort: string) => boolean} The objective sorts best first. */
const descendsAtFirst = (study, sort) => sort === "objective" && study.objective.direction === "maximize";

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Record<string, string>} query
 * @returns {TablePage}
 */
export function tablePage(study, trials, { phase, sort = "objective", order, page }) {
  const descending = order ? order === "desc" : descendsAtFirst(study, sort);
  const all = sorted(study, trials, phase, sort, descending);
  const number = Math.max(Math.min(parseInt(page) || 1, Math.ceil(all.length / PAGE_SIZE)), 1);
  return { rows: all.slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE), total: all.length, number, sort, descending };
}

/**
 * @param {Trial} trial
 * @returns {Child}
 */
function details({ phase, reason, message, runs, progress }) {
  if (phase === "Running" && progress && reason === "Running") return progressBar(progress, phase);
  const why = phase === "Succeeded" ? "" : [reason === phase ? "" : reason, message].filter(Boolean).join(": ");
  const text = [runs > 1 ? `run ${runs} times` : "", why].filter(Boolean).join("; ");
  return text && clipped(text);
}

/**
 * @param {Study} study
 * @param {TablePage} page
 * @returns {(Column<Trial> | false)[]}
 */
function columns(study, page) {
  /** @type {(title: string, sort: string) => Pick<Column<Trial>, "title" | "sorted">} */
  const sortable = (title, sort) => {
    const active = sort === page.sort;
    const descending = active ? !page.descending : descendsAtFirst(study, sort);
    return {
      title: h(
        "a",
        { href: hrefWith({ sort, order: descending ? "desc" : "asc", page: null }), title },
        shorten(title, 32),
      ),
      sorted: active ? (page.descending ? "descending" : "ascending") : undefined,
    };
  };
  /** @type {(trial: Trial) => Child} */
  const name = (trial) => {
    const href = trialHref(study, trial);
    return [
      href ? rowLink(href, trial.name) : trial.name,
      trial.name === study.best?.name && [" ", badge("Best", "rank-0")],
    ];
  };
  /** @type {Column<Trial>[]} */
  const parameters = study.parameters.map((parameter) => ({
    ...sortable(parameter.name, `parameters.${parameter.name}`),
    class: "choices" in parameter ? undefined : "number",
    cell: (trial) => {
      const text = trial.parameters[parameter.name];
      return h("span", { title: text }, "choices" in parameter ? shorten(text ?? NONE, 40) : value(text));
    },
  }));
  return [
    { ...sortable("#", "number"), class: "number", cell: (trial) => trial.number },
    { title: "Trial", cell: name },
    { ...sortable("Phase", "phase"), cell: (trial) => badge(trial.phase) },
    { ...sortable(study.objective.metric, "objective"), class: "number", cell: (trial) => number(trial.objective, 6) },
    ...parameters,
    { ...sortable("Run time", "duration"), class: "number", cell: (trial) => duration(trial.durationSeconds) },
    page.rows.some(details) && { title: "Details", class: "wide", cell: details },
  ];
}

/**
 * @param {Study} study
 * @param {TablePage} page
 * @returns {HTMLElement}
 */
export function trialTableCard(study, page) {
  const before = (page.number - 1) * PAGE_SIZE;
  const through = before + page.rows.length;
  return card(
    "Trials",
    [
      selectField("phase", "Phase", [["", "Any"], ...PHASES]),
      csvButton(urlOf("studies", study, "trials", { format: "csv" }), `${study.name}-trials.csv`),
    ],
    page.total ? table("Trials", columns(study, page), page.rows, (trial) => trial.number) : empty("No trials match."),
    page.total > PAGE_SIZE &&
      h(
        "nav",
        { class: "pager", "aria-label": "Pages" },
        changeButton("Previous", before > 0 && { page: page.number - 1 }, "p"),
        muted(`${count(before + 1)}–${count(through)} of ${count(page.total)}`),
        changeButton("Next", through < page.total && { page: page.number + 1 }, "n"),
      ),
  );
}
