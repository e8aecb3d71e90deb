// The curves of the trials on the table's page, in one chart.

/** @import { Plot } from "./line-chart.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Curve, Study, Trial } from "./types.js" */
import { urlOf } from "./api.js";
import { nothingElse, selectField } from "./controls.js";
import { axisOf, curvePoints, smoothed, smoothingField } from "./curves.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { card, empty, loaded, muted } from "./parts.js";
import { isUnfinished, trialHref } from "./trials.js";

const POINTS = 200;
// In the order of drawing, so that the best is on top.
const KINDS = [
  { name: "pruned", tone: "pruned" },
  { name: "killed", tone: "killed" },
  { name: "failed", tone: "failed" },
  { name: "succeeded", tone: "series-0" },
  { name: "running", tone: "series-2" },
  { name: "best", tone: "rank-0" },
];

/** @typedef {Curve & {trial: string}} TrialCurve */

const plotOf = memo(
  /** @type {(study: Study, trials: Trial[], series: TrialCurve[], log: boolean, smoothing?: string) => Plot} */
  (study, trials, series, log, smoothing) => {
    const byName = new Map(trials.map((trial) => [trial.name, trial]));
    /** @type {(trial: Trial) => string} */
    const kindOf = (trial) =>
      trial.name === study.best?.name ? "best" : isUnfinished(trial) ? "running" : trial.phase.toLowerCase();
    const x = axisOf(series);
    const lines = KINDS.flatMap(({ name, tone }) =>
      series.flatMap((curve) => {
        const trial = byName.get(curve.trial);
        if (!trial || kindOf(trial) !== name || !curve.points.length) return [];
        const points = smoothed(curvePoints(curve, x), smoothing);
        const weight = name === "best" ? "strong" : "faint";
        return { label: `trial ${trial.number}`, tone: `${tone} ${weight}`, href: trialHref(study, trial), points };
      }),
    );
    return { label: series[0].name, x, log, lines };
  },
);

/**
 * @param {Live} live
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Trial[]} rows
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function trialCurvesCard(live, study, trials, rows, query) {
  if (!rows.length) return card("Curves", null, empty("No trial is in the table."));
  const metric = query.metric ?? study.objective.metric;
  const names = rows.map((trial) => trial.name).sort();
  /** @type {Result<{series: TrialCurve[]}>} */
  const result = live.read(
    "curves",
    urlOf("studies", study, "curves", { metric, trials: names.join(","), points: POINTS }),
    {
      version: rows.some(isUnfinished) ? undefined : "finished",
    },
  );
  const metrics = new Set([study.objective.metric, ...rows.flatMap((trial) => Object.keys(trial.metrics))]);
  const body = loaded(result, ({ series }) => {
    if (!series.length) return empty(`The trials in the table have no curve of ${metric}.`);
    const plot = plotOf(study, trials, series, query.scale === "log", query.smoothing);
    const legend = KINDS.filter(({ tone }) => plot.lines.some((line) => line.tone.startsWith(tone))).map(
      ({ name, tone }) => h("span", { class: `key ${tone}` }, name),
    );
    const which = muted(`the table's ${plural(rows.length, "trial")}, by ${plot.x}`);
    return h("figure", {}, new LineChart(plot), h("div", { class: "legend" }, legend, which));
  });
  const choice = selectField("metric", "Metric", [...metrics], study.objective.metric, nothingElse);
  return card("Curves", [choice, smoothingField()], body);
}
