// Each trial's values of two objectives, and the front among them.

/** @import { Line, Plot, Point } from "./line-chart.js" */
/** @import { Objective } from "./objectives.js" */
/** @import { Study, Trial } from "./types.js" */
import { nothingElse, selectField } from "./controls.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { frontOf, objectivesOf, unbeaten } from "./objectives.js";
import { card, empty, muted } from "./parts.js";
import { hasFinalResult, trialHref } from "./trials.js";

/**
 * @param {Study} study
 * @param {string | undefined} up
 * @param {string | undefined} across
 * @returns {Objective[]} Those with these names, or else the first and another.
 */
function pairOf(study, up, across) {
  const objectives = objectivesOf(study);
  const y = objectives.find(({ metric }) => metric === up) ?? objectives[0];
  const rest = objectives.filter((objective) => objective !== y);
  return [y, rest.find(({ metric }) => metric === across) ?? rest[0]];
}

const plotOf = memo(
  /** @type {(study: Study, trials: Trial[], up: string, across: string, log: boolean) => Plot} */
  (study, trials, up, across, log) => {
    const [y, x] = pairOf(study, up, across);
    const front = frontOf(study, trials);
    /** @type {(trial: Trial) => Point} */
    const pointOf = (trial) => ({
      x: Number(x.read(trial)),
      y: Number(y.read(trial)),
      place: `trial ${count(trial.number)}, ${x.metric} ${number(x.read(trial))}, ${y.metric}`,
      href: trialHref(study, trial),
    });
    /** @type {(chosen: Trial[]) => Point[]} */
    const leftToRight = (chosen) => chosen.map(pointOf).sort((a, b) => a.x - b.x);
    const rest = trials.filter(
      (trial) => hasFinalResult(trial) && !front.has(trial) && x.read(trial) !== null && y.read(trial) !== null,
    );
    /** @type {Line[]} */
    const lines = [
      { label: "on the front", tone: "rank-0", shape: "dots", points: leftToRight([...front]) },
      { label: "behind it", tone: "series-0", shape: "dots", points: leftToRight(rest) },
    ];
    return {
      label: y.metric,
      x: "value",
      across: x.metric,
      // The choice of scale is about the first objective.
      log: log && y.key === "objective",
      lines: lines.filter((line) => line.points.length),
      outline: { label: "", tone: "rank-0", shape: "steps", points: unbeaten([...front], [x, y]).map(pointOf) },
    };
  },
);

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function frontCard(study, trials, query) {
  const [y, x] = pairOf(study, query.up, query.across);
  const plot = plotOf(study, trials, y.metric, x.metric, query.scale === "log");
  const names = objectivesOf(study).map(({ metric }) => metric);
  const others = names.filter((name) => name !== y.metric);
  const legend = [
    plot.lines.map(({ label, tone }) => h("span", { class: `key ${tone}` }, label)),
    muted(`up: ${y.direction} ${y.metric}; across: ${x.direction} ${x.metric}`),
  ];
  return card(
    "Pareto front",
    names.length > 2 && [
      selectField("up", "Up", names, y.metric, (name) => (name === query.across ? { across: y.metric } : {})),
      selectField("across", "Across", others, x.metric, nothingElse),
    ],
    plot.lines.length
      ? h("figure", { class: "overlay" }, new LineChart(plot), h("div", { class: "legend" }, legend))
      : empty("No trial has succeeded with a value of each objective."),
  );
}
