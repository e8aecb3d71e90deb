// The trials, sorted and paged in the browser: the charts need them all anyway, and their ranges filter the table.

/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Objective } from "./objectives.js" */
/** @import { Column } from "./table.js" */
/** @import { TablePage } from "./trial-order.js" */
/** @import { Parameter, Study, Trial } from "./types.js" */
import { urlOf } from "./api.js";
import { pager, selectField, textField } from "./controls.js";
import { h } from "./dom.js";
import { csvButton } from "./download.js";
import { NONE, asNumber, duration, number } from "./format.js";
import { frontOf, objectivesOf } from "./objectives.js";
import { badge, card, empty, folded, muted, named, progressBar } from "./parts.js";
import { stopTrialButton } from "./study-actions.js";
import { rowLink, sortHeading, table } from "./table.js";
import { descendsAtFirst } from "./trial-order.js";
import { isUnfinished, parameterOf, trialHref } from "./trials.js";

const PHASES = ["Pending", "Running", "Succeeded", "Pruned", "Failed", "Killed"];
/** @type {[string, string][]} */
const SHOWN = [
  ["", "All trials"],
  ["true", "The front"],
];

/** @type {(trial: Trial) => boolean} */
const hasDiverged = ({ diverged, progress }) => diverged || !!progress?.diverged;

/**
 * @param {Objective} objective
 * @param {Trial} trial
 * @returns {Child}
 */
function objectiveCell({ metric, read }, trial) {
  const metrics = trial.progress?.metrics ?? {};
  if (!isUnfinished(trial) || !Object.hasOwn(metrics, metric)) return number(read(trial), 6);
  const latest = asNumber(metrics[metric]);
  return [muted("so far "), latest === null ? metrics[metric] : number(latest, 6)];
}

/**
 * @param {Parameter} parameter
 * @param {Trial} trial
 * @returns {Child}
 */
function parameterCell({ name, activeWhen = {} }, trial) {
  const text = parameterOf(trial, name);
  if (text !== undefined) return named(text);
  const conditions = Object.entries(activeWhen).map(
    ([parent, choices]) => `Only if ${parent} is ${choices.join(" or ")}`,
  );
  return h("span", { class: "muted", title: conditions[0] }, NONE);
}

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Trial} trial
 * @returns {Child}
 */
function parentCell(study, trials, trial) {
  const parent = trial.parent && trials.find(({ name }) => name === trial.parent);
  if (!parent) return trial.parent ?? NONE;
  return h("a", { href: trialHref(study, parent), title: parent.name }, `trial ${parent.number}`);
}

/**
 * @param {Trial} trial
 * @returns {Child}
 */
function details({ phase, reason, message, runs, progress }) {
  if (phase === "Running" && progress && reason === "Running") return progressBar(progress, phase);
  const why = phase === "Succeeded" ? "" : [reason === phase ? "" : reason, message].filter(Boolean).join(": ");
  const text = [runs > 1 ? `run ${runs} times` : "", why].filter(Boolean).join("; ");
  return text && folded(text);
}

/**
 * @param {Live} live
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {TablePage} page
 * @returns {(Column<Trial> | false)[]}
 */
function columns(live, study, trials, page) {
  /** @type {(title: string, sort: string) => Pick<Column<Trial>, "title" | "label" | "sorted">} */
  const sortable = (title, sort) => sortHeading(title, sort, page, descendsAtFirst(study, sort));
  /** @type {(trial: Trial) => Child} */
  const name = (trial) => {
    const href = trialHref(study, trial);
    return [
      href ? rowLink(href, trial.name) : named(trial.name),
      trial.name === study.best?.name && [" ", badge("Best", "rank-0")],
      frontOf(study, trials).has(trial) && [" ", badge("Front", "rank-0")],
    ];
  };
  /** @type {(trial: Trial) => boolean} */
  const isStoppable = (trial) => study.managed && isUnfinished(trial) && trial.job !== null;
  /** @type {Column<Trial>[]} */
  const parameters = study.parameters.map((parameter) => ({
    ...sortable(parameter.name, `parameters.${parameter.name}`),
    class: "choices" in parameter ? undefined : "number",
    cell: (trial) => parameterCell(parameter, trial),
  }));
  /** @type {Column<Trial>[]} */
  const objectives = objectivesOf(study).map((objective) => ({
    ...sortable(objective.metric, objective.key),
    class: "number",
    cell: (trial) => objectiveCell(objective, trial),
  }));
  return [
    { ...sortable("#", "number"), class: "number", cell: (trial) => trial.number },
    { title: "Trial", label: "", cell: name },
    {
      ...sortable("Phase", "phase"),
      label: "",
      cell: (trial) => h("span", { class: "badges" }, badge(trial.phase), hasDiverged(trial) && badge("Diverged")),
    },
    ...objectives,
    ...parameters,
    trials.some(({ parent }) => parent) && { title: "Parent", cell: (trial) => parentCell(study, trials, trial) },
    { ...sortable("Run time", "duration"), class: "number", cell: (trial) => duration(trial.durationSeconds) },
    page.rows.some(details) && { title: "Details", class: "wrap", cell: details },
    page.rows.some(isStoppable) && {
      title: "Action",
      label: "",
      cell: (trial) => isStoppable(trial) && stopTrialButton(live, study, trial.name, "Stop"),
    },
  ];
}

/**
 * @param {Live} live
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {TablePage} page
 * @returns {HTMLElement}
 */
export function trialTableCard(live, study, trials, page) {
  return card(
    "Trials",
    [
      textField("search", "Name", "any part"),
      selectField("phase", "Phase", [["", "Any"], ...PHASES]),
      study.otherObjectives && selectField("front", "Show", SHOWN),
      csvButton(urlOf("studies", study, "trials", { ...page.asked, format: "csv" }), `${study.name}-trials.csv`),
    ],
    page.total
      ? table("Trials", columns(live, study, trials, page), page.rows, (trial) => trial.number)
      : empty("No trials match."),
    pager(page),
  );
}
