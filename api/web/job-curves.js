// A job's metrics. One that repeats is a chart, with a line for each source; one that was seen once is a value.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Axis, Line, Mark, Plot } from "./line-chart.js" */
/** @import { Attempt, Curve, Job, Sample } from "./types.js" */
import { urlOf } from "./api.js";
import { changeButton, selectField } from "./controls.js";
import {
  COLOURS,
  PERCENTAGE,
  axisField,
  axisOf,
  curvePoints,
  lossesFirst,
  scaleField,
  smoothed,
  smoothingField,
} from "./curves.js";
import { h } from "./dom.js";
import { count, plural, value } from "./format.js";
import { LineChart } from "./line-chart.js";
import { memo } from "./live.js";
import { card, clipped, empty, loaded, muted } from "./parts.js";

const POINTS = 600;
const FEWEST_POINTS = 4;
const MAX_CHARTS = 12;

/**
 * @typedef {object} Outline
 * @property {Map<string, Curve[]>} charted By name, in the order of the charts.
 * @property {Map<string, string>} single The values of the series that have one point.
 * @property {string[]} sources
 */

const outlineOf = memo(
  /** @type {(series: Curve[]) => Outline} */
  (series) => {
    /** @type {Map<string, Curve[]>} */
    const byName = new Map();
    for (const curve of series) byName.set(curve.name, [...(byName.get(curve.name) ?? []), curve]);
    byName.delete(PERCENTAGE);
    const sources = [...new Set(series.map((curve) => curve.source))];
    /** @type {Outline} */
    const outline = { charted: new Map(), single: new Map(), sources };
    for (const name of lossesFirst([...byName.keys()])) {
      const curves = byName.get(name) ?? [];
      if (curves.some(({ total }) => total > 1)) outline.charted.set(name, curves);
      else outline.single.set(name, curves[0].points[0]?.value ?? "");
    }
    return outline;
  },
);

/** @typedef {{attempt: number, step: number, reached: number}} Setback An attempt went back from `reached` to `step`. */

/**
 * @param {Attempt[]} attempts
 * @returns {Setback[]}
 */
function setbacksOf(attempts) {
  /** @type {Setback[]} */
  const setbacks = [];
  let reached = 0;
  for (const { number, resumedFromStep, lastStep } of attempts) {
    if (resumedFromStep !== undefined && resumedFromStep < reached)
      setbacks.push({ attempt: number, step: resumedFromStep, reached });
    reached = lastStep ?? reached;
  }
  return setbacks;
}

/**
 * @param {Setback[]} setbacks
 * @param {Curve[]} curves
 * @param {Line[]} lines Those of the curves.
 * @param {Axis} axis
 * @returns {Mark[]} At the step that each attempt went back to, or else at its first point.
 */
function marksOf(setbacks, curves, lines, axis) {
  return setbacks.flatMap(({ attempt, step, reached }) => {
    const label = `attempt ${attempt}`;
    if (axis === "step") return { x: step, to: reached, label };
    const firsts = curves.flatMap(
      ({ points }, index) => lines[index].points[points.findIndex((point) => point.attempt === attempt)]?.x ?? [],
    );
    return firsts.length ? { x: Math.min(...firsts), label } : [];
  });
}

/** @type {WeakMap<Curve[], {choices: string, plot: Plot}>} A chart is drawn again only for another plot. */
const plots = new WeakMap();

/**
 * @param {Curve[]} curves
 * @param {string[]} sources
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {Plot}
 */
function plotOf(curves, sources, { createdAt, attempts }, { x, scale, smoothing }) {
  const setbacks = setbacksOf(attempts);
  const choices = JSON.stringify([x, scale, smoothing, sources, setbacks]);
  const known = plots.get(curves);
  if (known?.choices === choices) return known.plot;
  const ownAxis = axisOf(curves);
  const axis = x === "time" ? "time" : ownAxis;
  /** @type {(sample: Sample) => boolean} Steps that start again in each epoch do not tell. */
  const isUndone = ({ attempt, step }) =>
    ownAxis === "step" && setbacks.some((setback) => setback.attempt > attempt && setback.step < (step ?? 0));
  const lines = curves.map((curve) => ({
    label: curve.source,
    tone: `series-${Math.max(sources.indexOf(curve.source), 0) % COLOURS}`,
    points: smoothed(curvePoints(curve, axis, Date.parse(createdAt)), smoothing).map((point, index) => ({
      ...point,
      undone: isUndone(curve.points[index]),
    })),
  }));
  const marks = marksOf(setbacks, curves, lines, axis);
  const plot = { label: curves[0]?.name ?? "", x: axis, log: scale === "log", lines, marks, showsRaw: true };
  plots.set(curves, { choices, plot });
  return plot;
}

/** @type {(job: Job) => boolean} Then only the charts in view are fetched in full. */
const hasManyMetrics = ({ progress }) => Object.keys(progress.metrics).length > MAX_CHARTS;

/** @type {(curves: Curve[]) => number} */
const totalOf = (curves) => curves.reduce((sum, curve) => sum + curve.total, 0);

/**
 * @param {Curve[]} curves
 * @param {Plot} plot
 * @returns {Child}
 */
function chart(curves, plot) {
  const total = totalOf(curves);
  const drawn = curves.reduce((sum, curve) => sum + curve.points.length, 0);
  const legend =
    plot.lines.length > COLOURS
      ? muted(plural(plot.lines.length, "source"))
      : plot.lines.map(({ label, tone }) => h("span", { class: `key ${tone}` }, label));
  return [
    new LineChart(plot),
    h(
      "div",
      { class: "legend" },
      legend,
      plot.lines.some(({ points }) => points.some(({ undone }) => undone)) &&
        h("span", { class: "key lost" }, "lost to a restart"),
      plot.x === "point" && muted("by point, not step"),
      drawn < total && muted(`${count(drawn)} of ${count(total)} points, peaks kept`),
    ),
  ];
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @param {Outline} outline
 * @param {string} name
 * @returns {HTMLElement}
 */
function figure(live, job, query, { charted, sources }, name) {
  const outlined = charted.get(name) ?? [];
  const url = urlOf("jobs", job, "metrics", { at: query.at, metric: name, points: POINTS });
  /** @type {Result<{series: Curve[]}>} */
  const result = hasManyMetrics(job)
    ? live.read(`curve ${name}`, url, { version: totalOf(outlined) })
    : { data: { series: outlined } };
  const { metrics } = job.progress;
  return h(
    "figure",
    { "data-key": name },
    h("figcaption", {}, clipped(name), Object.hasOwn(metrics, name) && h("strong", {}, value(metrics[name]))),
    loaded(result, ({ series }) => chart(series, plotOf(series, sources, job, query))),
  );
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @param {Outline} outline
 * @returns {Child}
 */
function charts(live, job, query, outline) {
  const all = [...outline.charted.keys()];
  if (!all.length && (job.progress.samples > 0 || Object.keys(job.progress.metrics).length > 0))
    return empty("No curves. A number becomes one when it is printed or reported a second time.");
  if (!all.length)
    return empty(
      "No samples. A job gets curves by reporting progress, or by printing lines such as ",
      h("code", {}, "step=4/100 loss=0.31"),
      ".",
    );
  const names = all.filter((name) => !query.metric || name === query.metric);
  if (!names.length) return empty(`There is no curve of ${query.metric}.`);
  const pages = Math.ceil(names.length / MAX_CHARTS);
  const page = Math.min(Math.max(parseInt(query.charts) || 1, 1), pages);
  const first = (page - 1) * MAX_CHARTS;
  const shown = names.slice(first, first + MAX_CHARTS);
  return [
    h(
      "div",
      { class: "charts" },
      shown.map((name) => figure(live, job, query, outline, name)),
    ),
    pages > 1 &&
      h(
        "nav",
        { class: "pager", "aria-label": "Pages of curves" },
        changeButton("Previous", page > 1 && { charts: page - 1 }, "p"),
        muted(`${first + 1}–${first + shown.length} of ${plural(names.length, "curve")}`),
        changeButton("Next", page < pages && { charts: page + 1 }, "n"),
      ),
  ];
}

/**
 * @param {Job} job
 * @param {Outline} outline
 * @returns {Child}
 */
function valuesCard({ progress }, { charted, single }) {
  const values = new Map([...single, ...Object.entries(progress.metrics)]);
  const names = lossesFirst([...values.keys()].filter((name) => name !== PERCENTAGE && !charted.has(name)));
  const items = names.map((name) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, values.get(name))));
  return items.length > 0 && card("Values", null, h("dl", { class: "values" }, items));
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function metricCards(live, job, query) {
  const { at } = query;
  const points = hasManyMetrics(job) ? FEWEST_POINTS : POINTS;
  /** @type {Result<{series: Curve[]}>} */
  const result = live.read("curves", urlOf("jobs", job, "metrics", { at, points }), {
    version: at ?? job.progress.samples,
  });
  const outline = result.data && outlineOf(result.data.series);
  const names = [...(outline?.charted.keys() ?? [])];
  const tools = names.length > 0 && [
    selectField("metric", "Metric", [["", "All"], ...names]),
    axisField(),
    smoothingField(),
    scaleField(),
  ];
  return [
    card(
      "Curves",
      tools,
      loaded(result, ({ series }) => charts(live, job, query, outlineOf(series))),
    ),
    outline && valuesCard(job, outline),
  ];
}
