// Turns the API's curves into lines.

/** @import { Point } from "./line-chart.js" */
/** @import { Curve } from "./types.js" */
import { nothingElse, selectField } from "./controls.js";

/** @type {[string, string][]} */
const SCALES = [
  ["", "Linear"],
  ["log", "Log"],
];

/** @type {(curves: Curve[]) => boolean} */
export const hasSteps = (curves) => curves.every((curve) => curve.points.every((point) => point.step !== null));

/**
 * @param {Curve} curve
 * @param {number | null} origin The time to count seconds from, or null to go by step.
 * @returns {Point[]}
 */
export function curvePoints({ points }, origin) {
  return points.map(({ attempt, step, time, value }, index) => ({
    x: origin === null ? (step ?? index) : (Date.parse(time) - origin) / 1000,
    y: value.trim() ? Number(value) : NaN,
    text: value,
    startsAnew: index > 0 && attempt !== points[index - 1].attempt,
  }));
}

/** @type {() => HTMLElement} */
export const scaleField = () => selectField("scale", "Scale", SCALES, "", nothingElse);
