// The axes of parallel coordinates, and the ranges on them that choose trials.

/** @import { Parameter, Study, Trial } from "./types.js" */
import { number } from "./format.js";
import { memo } from "./live.js";
import { Scale } from "./scale.js";

const MAX_CHOICE_LABELS = 12;

/**
 * @typedef {object} Axis
 * @property {string} key Its name in the URL, as for sorting.
 * @property {string} title
 * @property {Scale} scale
 * @property {(trial: Trial) => number} read NaN if the trial has no value. A choice is its index.
 * @property {{value: number, text: string}[]} ticks
 */

/** @typedef {Record<string, [number, number]>} Ranges By the axes' keys. */

/**
 * @param {Parameter} parameter
 * @returns {(trial: Trial) => number}
 */
export function readerOf(parameter) {
  if (!("choices" in parameter)) return (trial) => Number(trial.parameters[parameter.name] ?? NaN);
  const indexes = new Map(parameter.choices.map((choice, index) => [choice, index]));
  return (trial) => indexes.get(trial.parameters[parameter.name]) ?? NaN;
}

/** @type {(scale: Scale, whole?: boolean) => Axis["ticks"]} */
const ticksOf = (scale, whole) =>
  scale.ticks(4, whole ? "whole" : "any").map((value) => ({ value, text: number(value, 8) }));

/**
 * @param {Parameter} parameter
 * @returns {Axis}
 */
function parameterAxis(parameter) {
  const common = { key: `parameters.${parameter.name}`, title: parameter.name, read: readerOf(parameter) };
  if ("choices" in parameter) {
    const every = Math.ceil(parameter.choices.length / MAX_CHOICE_LABELS);
    const ticks = parameter.choices.map((text, value) => ({ value, text })).filter(({ value }) => value % every === 0);
    return { ...common, scale: new Scale(-0.5, parameter.choices.length - 0.5), ticks };
  }
  const scale = new Scale(parameter.min, parameter.max, parameter.distribution.startsWith("log") && parameter.min > 0);
  return { ...common, scale, ticks: ticksOf(scale, parameter.type === "int") };
}

export const axesOf = memo(
  /** @type {(study: Study, trials: Trial[], log: boolean) => Axis[]} */
  (study, trials, log) => {
    /** @type {Axis["read"]} */
    const read = (trial) => trial.objective ?? NaN;
    const scale = Scale.covering(trials.map(read), log);
    const objective = { key: "objective", title: study.objective.metric, scale, read, ticks: ticksOf(scale) };
    return [...study.parameters.map(parameterAxis), objective];
  },
);

/**
 * @param {string | undefined} text
 * @returns {Ranges} Without whatever is not a range.
 */
export function parseRanges(text) {
  try {
    const entries = Object.entries(JSON.parse(text ?? "{}"));
    return Object.fromEntries(entries.filter(([, range]) => range?.length === 2 && range.every(Number.isFinite)));
  } catch {
    return {};
  }
}

export const withinRanges = memo(
  /** @type {(trials: Trial[], axes: Axis[], text: string | undefined) => Trial[]} */
  (trials, axes, text) => {
    const ranges = parseRanges(text);
    const limited = axes.filter((axis) => ranges[axis.key]);
    return trials.filter((trial) =>
      limited.every(({ key, read }) => read(trial) >= ranges[key][0] && read(trial) <= ranges[key][1]),
    );
  },
);
