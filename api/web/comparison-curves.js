// One metric of the runs that are compared, in one chart.

/** @import { Run } from "./comparison-view.js" */
/** @import { Child } from "./dom.js" */
/** @import { Plot } from "./line-chart.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Curve } from "./types.js" */
import { urlOf } from "./api.js";
import { nothingElse, selectField } from "./controls.js";
import { axisField, axisOf, curvePoints, scaleField, smoothed, smoothingField } from "./curves.js";
import { h } from "./dom.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { card, empty, loaded, muted, problem } from "./parts.js";
import { hrefOf } from "./route.js";
import { metricNames } from "./run-order.js";

const POINTS = 1000;

/** @typedef {{label: string, tone: string, href: string, start: string}} Look */

/** @type {(series: Curve[]) => Curve | undefined} One line for a run, however many of its ranks give the metric. */
const longest = (series) => series.toSorted((a, b) => b.total - a.total)[0];

const plotOf = memo(
  /** @type {(choices: string, ...curves: Curve[]) => Plot} The choices are JSON, so that equal ones are the same. */
  (choices, ...curves) => {
    /** @type {{looks: Look[], x?: string, scale?: string, smoothing?: string}} */
    const { looks, x, scale, smoothing } = JSON.parse(choices);
    const axis = x === "time" ? "time" : axisOf(curves);
    const lines = looks.map(({ start, ...look }, index) => ({
      ...look,
      points: smoothed(curvePoints(curves[index], axis, Date.parse(start)), smoothing),
    }));
    return { label: curves[0].name, x: axis, log: scale === "log", lines, showsRaw: true };
  },
);

/**
 * @param {Live} live
 * @param {Run[]} runs
 * @param {string} metric
 * @param {Record<string, string>} query
 * @returns {Child}
 */
function chart(live, runs, metric, { x, scale, smoothing }) {
  const read = runs.map((run) => {
    const { job } = run;
    const url = urlOf("jobs", job, "metrics", { metric, points: POINTS });
    /** @type {Result<{series: Curve[]}>} */
    const result = live.read(`curve ${job.uid} ${metric}`, url, { version: job.progress.samples });
    return { ...run, result, curve: longest(result.data?.series ?? []) };
  });
  const drawn = read.flatMap(({ curve, ...run }) => (curve?.points.length ? { ...run, curve } : []));
  if (!drawn.length) {
    const { result } = read.find((run) => !run.result.data) ?? read[0];
    return loaded(result, () => empty(`These runs have no curve of ${metric}.`));
  }
  const looks = drawn.map(({ job, label, tone }) => ({
    label,
    tone,
    href: hrefOf("jobs", job),
    start: job.startedAt ?? job.createdAt,
  }));
  const plot = plotOf(JSON.stringify({ looks, x, scale, smoothing }), ...drawn.map((run) => run.curve));
  const legend = read.map(({ label, tone, result, curve }) =>
    h("span", { class: `key ${tone}` }, label, result.data && !curve && " (no curve)"),
  );
  const remarks = [
    plot.x === "time" && "time since each run's start",
    plot.x === "point" && "by point, not step",
    drawn.some(({ curve }) => curve.points.length < curve.total) && "thinned, peaks kept",
  ];
  return [
    h(
      "figure",
      { class: "overlay" },
      new LineChart(plot),
      h("div", { class: "legend" }, legend, muted(remarks.filter(Boolean).join("; "))),
    ),
    read.map(
      ({ label, result: { data, error } }) => !data && error && problem(error, "Cannot be loaded", ` (${label})`),
    ),
  ];
}

/**
 * @param {Live} live
 * @param {Run[]} runs
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function comparedCurvesCard(live, runs, query) {
  const names = metricNames(runs.map((run) => run.job));
  const shared = names.find((name) => runs.every(({ job }) => Object.hasOwn(job.progress.metrics, name)));
  const metric = query.metric ?? shared ?? names.at(0);
  if (metric === undefined) return card("Curves", null, empty("These runs have no metrics."));
  const tools = [
    selectField("metric", "Metric", names, metric, nothingElse),
    axisField(),
    smoothingField(),
    scaleField(),
  ];
  return card("Curves", tools, chart(live, runs, metric, query));
}
