// Turns the API's curves into lines.

/** @import { Axis, Point } from "./line-chart.js" */
/** @import { Curve } from "./types.js" */
import { nothingElse, selectField } from "./controls.js";
import { asNumber, count } from "./format.js";

/** @type {[string, string][]} */
const SCALES = [
  ["", "Linear"],
  ["log", "Log"],
];

/** @type {(string | [string, string])[]} */
const WEIGHTS = [["", "Off"], "0.5", "0.8", "0.9", "0.95", "0.99"];
/** @type {[string, string][]} */
const AXES = [
  ["", "Step"],
  ["time", "Time"],
];
const MAX_WEIGHT = 0.999;
export const COLOURS = 6;
export const PERCENTAGE = "progressPercentage";

const MAIN_LOSS =
  /^((train(ing)?|val(id(ation)?)?|eval|test)[ _/.-]?)?loss([ _/.-](train|val|eval|test|step|epoch))?$/i;
const LOSS = /loss(?![ _-]?scal)/i;
const NAMES = new Intl.Collator("en-US", { numeric: true });

/** @type {(name: string) => number} */
const precedence = (name) => (name === "loss" ? 0 : MAIN_LOSS.test(name) ? 1 : LOSS.test(name) ? 2 : 3);

/** @type {(names: string[]) => string[]} */
export const lossesFirst = (names) => names.toSorted((a, b) => precedence(a) - precedence(b) || NAMES.compare(a, b));

/**
 * A step may repeat now and then, as when the last evaluation is run twice. A new attempt may go back to a checkpoint.
 * @param {Curve} curve
 * @returns {boolean}
 */
function stepsRise({ points }) {
  let repeats = 0;
  for (const [index, { attempt, step }] of points.entries()) {
    if (step === null) return false;
    const before = points[index - 1];
    if (before?.attempt !== attempt || before.step === null) continue;
    if (step < before.step) return false;
    if (step === before.step) repeats++;
  }
  return 4 * repeats <= points.length;
}

/** @type {(curves: Curve[]) => Axis} Time cannot stand in for steps: lines that are read together have the same. */
export const axisOf = (curves) => (curves.every(stepsRise) ? "step" : "point");

/**
 * @param {Curve} curve
 * @param {Axis} axis
 * @param {number} origin The time to count seconds from.
 * @returns {Point[]}
 */
export function curvePoints({ points, total }, axis, origin = 0) {
  // A thinned curve has its points from equal stretches of the whole.
  const stride = points.length > 1 ? (total - 1) / (points.length - 1) : 1;
  return points.map(({ attempt, step, time, value }, index) => {
    const point = {
      y: value.trim() ? Number(value) : NaN,
      text: value,
      startsAnew: index > 0 && attempt !== points[index - 1].attempt,
    };
    if (axis === "time") return { ...point, x: (Date.parse(time) - origin) / 1000 };
    if (axis === "step") return { ...point, x: step ?? index };
    const x = 1 + Math.round(index * stride);
    const place = `${stride > 1 ? "near " : ""}point ${count(x)}${step === null ? "" : ` (step ${count(step)})`}`;
    return { ...point, x, place };
  });
}

/**
 * An exponential moving average, divided by the sum of its weights so that it does not start from zero. It starts
 * anew with each attempt, and passes over values that are not finite.
 * @param {Point[]} points
 * @param {string | undefined} smoothing What each point's weight is multiplied by at the next.
 * @returns {Point[]}
 */
export function smoothed(points, smoothing) {
  const decay = Math.min(asNumber(smoothing) ?? 0, MAX_WEIGHT);
  if (decay <= 0) return points;
  let [mean, weights] = [0, 0];
  return points.map((point) => {
    if (point.startsAnew) weights = 0;
    if (!Number.isFinite(point.y)) return point;
    weights = decay * weights + 1;
    mean = mean * (1 - 1 / weights) + point.y / weights;
    return { ...point, y: mean, raw: point.y };
  });
}

/** @type {() => HTMLElement} */
export const smoothingField = () => selectField("smoothing", "Smoothing", WEIGHTS, "", nothingElse);

/** @type {() => HTMLElement} */
export const axisField = () => selectField("x", "Against", AXES, "", nothingElse);

/** @type {() => HTMLElement} */
export const scaleField = () => selectField("scale", "Scale", SCALES, "", nothingElse);
