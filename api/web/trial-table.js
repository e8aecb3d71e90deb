// The trials, sorted and paged in the browser: the charts need them all anyway, and their ranges filter the table.

/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Column } from "./table.js" */
/** @import { TablePage } from "./trial-order.js" */
/** @import { Study, Trial } from "./types.js" */
import { urlOf } from "./api.js";
import { pager, selectField, textField } from "./controls.js";
import { h } from "./dom.js";
import { csvButton } from "./download.js";
import { NONE, asNumber, duration, number } from "./format.js";
import { badge, card, empty, folded, muted, named, progressBar } from "./parts.js";
import { stopTrialButton } from "./study-actions.js";
import { rowLink, sortHeading, table } from "./table.js";
import { descendsAtFirst } from "./trial-order.js";
import { isUnfinished, trialHref } from "./trials.js";

const PHASES = ["Pending", "Running", "Succeeded", "Pruned", "Failed", "Killed"];

/** @type {(trial: Trial) => boolean} */
const hasDiverged = ({ diverged, progress }) => diverged || !!progress?.diverged;

/**
 * @param {Study} study
 * @param {Trial} trial
 * @returns {Child}
 */
function objective(study, trial) {
  const { metric } = study.objective;
  const metrics = trial.progress?.metrics ?? {};
  if (!isUnfinished(trial) || !Object.hasOwn(metrics, metric)) return number(trial.objective, 6);
  const latest = asNumber(metrics[metric]);
  return [muted("so far "), latest === null ? metrics[metric] : number(latest, 6)];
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
 * @param {TablePage} page
 * @returns {(Column<Trial> | false)[]}
 */
function columns(live, study, page) {
  /** @type {(title: string, sort: string) => Pick<Column<Trial>, "title" | "label" | "sorted">} */
  const sortable = (title, sort) => sortHeading(title, sort, page, descendsAtFirst(study, sort));
  /** @type {(trial: Trial) => Child} */
  const name = (trial) => {
    const href = trialHref(study, trial);
    return [
      href ? rowLink(href, trial.name) : named(trial.name),
      trial.name === study.best?.name && [" ", badge("Best", "rank-0")],
    ];
  };
  /** @type {(trial: Trial) => boolean} */
  const isStoppable = (trial) => study.managed && isUnfinished(trial) && trial.job !== null;
  /** @type {Column<Trial>[]} */
  const parameters = study.parameters.map((parameter) => ({
    ...sortable(parameter.name, `parameters.${parameter.name}`),
    class: "choices" in parameter ? undefined : "number",
    cell: (trial) => named(trial.parameters[parameter.name] ?? NONE),
  }));
  return [
    { ...sortable("#", "number"), class: "number", cell: (trial) => trial.number },
    { title: "Trial", label: "", cell: name },
    {
      ...sortable("Phase", "phase"),
      label: "",
      cell: (trial) => h("span", { class: "badges" }, badge(trial.phase), hasDiverged(trial) && badge("Diverged")),
    },
    { ...sortable(study.objective.metric, "objective"), class: "number", cell: (trial) => objective(study, trial) },
    ...parameters,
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
 * @param {TablePage} page
 * @returns {HTMLElement}
 */
export function trialTableCard(live, study, page) {
  return card(
    "Trials",
    [
      textField("search", "Name", "any part"),
      selectField("phase", "Phase", [["", "Any"], ...PHASES]),
      csvButton(urlOf("studies", study, "trials", { ...page.asked, format: "csv" }), `${study.name}-trials.csv`),
    ],
    page.total
      ? table("Trials", columns(live, study, page), page.rows, (trial) => trial.number)
      : empty("No trials match."),
    pager(page),
  );
}
