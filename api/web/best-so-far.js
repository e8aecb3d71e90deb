// Each trial's objective, and the best up to that trial.

/** @import { Line, Plot, Point } from "./line-chart.js" */
/** @import { Study, Trial } from "./types.js" */
import { scaleField } from "./curves.js";
import { h } from "./dom.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { card, empty } from "./parts.js";
import { hasFinalResult, isScored, signOf, trialHref } from "./trials.js";

const plotOf = memo(
  /** @type {(study: Study, trials: Trial[], log: boolean) => Plot} */
  (study, trials, log) => {
    const { metric, direction, goal } = study.objective;
    const scored = trials.filter(isScored);
    /** @type {(trial: Trial) => Point} */
    const pointOf = (trial) => ({ x: trial.number, y: Number(trial.objective), href: trialHref(study, trial) });
    /** @type {(kind: string) => Point[]} */
    const pointsOf = (kind) =>
      scored.filter((trial) => (trial.diverged ? "Diverged" : trial.phase) === kind).map(pointOf);
    const contenders = scored.some(hasFinalResult) ? scored.filter(hasFinalResult) : scored;

    /** @type {Point[]} */
    const records = [];
    for (const point of contenders.map(pointOf)) {
      const record = records.at(-1);
      if (!record || signOf(direction) * (point.y - record.y) < 0) records.push(point);
    }
    if (records.length) records.push({ ...records[records.length - 1], x: trials[trials.length - 1].number });

    /** @type {Line[]} */
    const lines = [
      { label: "succeeded", tone: "series-0", shape: "dots", points: pointsOf("Succeeded") },
      { label: "pruned", tone: "pruned", shape: "dots", points: pointsOf("Pruned") },
      { label: "diverged", tone: "failed", shape: "dots", points: pointsOf("Diverged") },
      { label: "best so far", tone: "rank-0", shape: "steps", points: records },
    ];
    return { label: metric, x: "trial", log, goal, lines: lines.filter((line) => line.points.length) };
  },
);

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {boolean} log
 * @returns {HTMLElement}
 */
export function bestSoFarCard(study, trials, log) {
  const plot = plotOf(study, trials, log);
  const legend = plot.lines.map(({ label, tone }) => h("span", { class: `key ${tone}` }, label));
  return card(
    "Best so far",
    scaleField(),
    plot.lines.length
      ? h("figure", {}, new LineChart(plot), h("div", { class: "legend" }, legend))
      : empty("No trial has finished with an objective."),
  );
}
