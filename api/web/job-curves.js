// A chart for each of a job's metrics, with a line for each source.

/** @import { Live, Result } from "./live.js" */
/** @import { Plot } from "./line-chart.js" */
/** @import { Curve, Job } from "./types.js" */
import { urlOf } from "./api.js";
import { selectField } from "./controls.js";
import { curvePoints, hasSteps, scaleField } from "./curves.js";
import { h } from "./dom.js";
import { count, plural, value } from "./format.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { card, clipped, empty, loaded, muted, note } from "./parts.js";

const POINTS = 600;
const MAX_CHARTS = 12;
const COLOURS = 6;
const PERCENTAGE = "progressPercentage";

/** @typedef {{name: string, curves: Curve[], plot: Plot}} Chart */

const chartsOf = memo(
  /** @type {(series: Curve[], createdAt: string, byTime: boolean, log: boolean) => Chart[]} */
  (series, createdAt, byTime, log) => {
    const sources = [...new Set(series.map((curve) => curve.source))];
    const names = [...new Set(series.map((curve) => curve.name))];
    names.sort((a, b) => Number(a === PERCENTAGE) - Number(b === PERCENTAGE));
    return names.map((name) => {
      const curves = series.filter((curve) => curve.name === name);
      // The percentage mostly follows from the step, so only against time does it tell anything.
      const steps = !byTime && name !== PERCENTAGE && hasSteps(curves);
      const lines = curves.map((curve) => ({
        label: curve.source,
        tone: `series-${sources.indexOf(curve.source) % COLOURS}`,
        points: curvePoints(curve, steps ? null : Date.parse(createdAt)),
      }));
      return { name, curves, plot: { label: name, x: steps ? "step" : "time", log, lines } };
    });
  },
);

/**
 * @param {Chart} chart
 * @param {Job} job
 * @returns {HTMLElement}
 */
function figure({ name, curves, plot }, { progress }) {
  const total = curves.reduce((sum, curve) => sum + curve.total, 0);
  const drawn = curves.reduce((sum, curve) => sum + curve.points.length, 0);
  const legend =
    plot.lines.length > COLOURS
      ? muted(plural(plot.lines.length, "source"))
      : plot.lines.map(({ label, tone }) => h("span", { class: `key ${tone}` }, label));
  return h(
    "figure",
    { "data-key": name },
    h(
      "figcaption",
      {},
      clipped(name),
      Object.hasOwn(progress.metrics, name) && h("strong", {}, value(progress.metrics[name])),
    ),
    new LineChart(plot),
    h(
      "div",
      { class: "legend" },
      legend,
      drawn < total && muted(`${count(drawn)} of ${count(total)} points, peaks kept`),
    ),
  );
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function curvesCard(live, job, { at, metric, x, scale }) {
  /** @type {Result<{series: Curve[]}>} */
  const result = live.read("curves", urlOf("jobs", job, "metrics", { at, metric, points: POINTS }), {
    version: at ?? job.progress.samples,
  });
  const tools = job.progress.samples > 0 && [
    selectField("metric", "Metric", [["", "All"], ...Object.keys(job.progress.metrics)]),
    selectField("x", "Against", [
      ["", "Step"],
      ["time", "Time"],
    ]),
    scaleField(),
  ];
  const body = loaded(result, ({ series }) => {
    if (!series.length)
      return empty(
        "No samples. A job gets curves by reporting progress, or by printing lines such as ",
        h("code", {}, "step=4/100 loss=0.31"),
        ".",
      );
    const charts = chartsOf(series, job.createdAt, x === "time", scale === "log");
    return [
      h(
        "div",
        { class: "charts" },
        charts.slice(0, MAX_CHARTS).map((chart) => figure(chart, job)),
      ),
      charts.length > MAX_CHARTS &&
        note(`The first ${MAX_CHARTS} of ${charts.length} metrics. Choose any other above.`),
    ];
  });
  return card("Curves", tools, body);
}
