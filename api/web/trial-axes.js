// The axes of parallel coordinates, and the ranges on them that choose trials.

/** @import { Parameter, Study, Trial } from "./types.js" */
import { asNumber, number } from "./format.js";
import { memo } from "./live.js";
import { objectivesOf } from "./objectives.js";
import { change, currentRoute } from "./route.js";
import { Scale } from "./scale.js";
import { parameterOf } from "./trials.js";

const MAX_CHOICE_LABELS = 12;

/**
 * @typedef {object} Axis
 * @property {string} key Its name in the URL, as for sorting.
 * @property {string} title
 * @property {string[]} [choices] From the bottom up.
 * @property {Scale} scale
 * @property {(trial: Trial) => number} read NaN if the trial has no value. A choice is its index.
 * @property {{value: number, text: string}[]} ticks
 */

/** @typedef {[number | null, number | null]} Range Both ends are included, and null leaves one open. */
/** @typedef {Record<string, Range>} Ranges By the axes' keys. */

/** @type {(scale: Scale, whole?: boolean) => Axis["ticks"]} */
const ticksOf = (scale, whole) =>
  scale.ticks(4, whole ? "whole" : "any").map((value) => ({ value, text: number(value, 8) }));

/**
 * @param {Parameter} parameter
 * @returns {Axis}
 */
function parameterAxis(parameter) {
  const { name } = parameter;
  const common = { key: `parameters.${name}`, title: name };
  if ("choices" in parameter) {
    const numeric = parameter.choices.every((choice) => asNumber(choice) !== null);
    const choices = numeric ? parameter.choices.toSorted((a, b) => Number(a) - Number(b)) : parameter.choices;
    const indexes = new Map(choices.map((choice, index) => [choice, index]));
    const every = Math.ceil(choices.length / MAX_CHOICE_LABELS);
    return {
      ...common,
      choices,
      scale: new Scale(-0.5, choices.length - 0.5),
      read: (trial) => indexes.get(trial.parameters[name]) ?? NaN,
      ticks: choices.map((text, value) => ({ value, text })).filter(({ value }) => value % every === 0),
    };
  }
  /** @type {Axis["read"]} */
  const read = (trial) => asNumber(parameterOf(trial, name)) ?? NaN;
  const scale = new Scale(parameter.min, parameter.max, parameter.distribution.startsWith("log") && parameter.min > 0);
  return { ...common, scale, read, ticks: ticksOf(scale, parameter.type === "int") };
}

export const axesOf = memo(
  /** @type {(study: Study, trials: Trial[], log: boolean) => Axis[]} */
  (study, trials, log) => {
    const objectives = objectivesOf(study).map((objective, index) => {
      /** @type {Axis["read"]} */
      const read = (trial) => objective.read(trial) ?? NaN;
      const scale = Scale.covering(trials.map(read), log && index === 0);
      return { key: objective.key, title: objective.metric, scale, read, ticks: ticksOf(scale) };
    });
    return [...study.parameters.map(parameterAxis), ...objectives];
  },
);

/**
 * @param {string | undefined} text
 * @returns {Ranges} Without whatever is not a range.
 */
export function parseRanges(text) {
  try {
    const entries = Object.entries(JSON.parse(text ?? "{}"));
    return Object.fromEntries(entries.filter(([, range]) => isRange(range)));
  } catch {
    return {};
  }
}

/** @type {(range: unknown) => boolean} */
const isRange = (range) =>
  Array.isArray(range) && range.length === 2 && range.every((end) => end === null || Number.isFinite(end));

/** @type {(value: number, range: Range) => boolean} */
const isWithin = (value, [low, high]) => value >= (low ?? -Infinity) && value <= (high ?? Infinity);

/**
 * @param {string} key
 * @param {Range | undefined} range
 * @returns {void}
 */
export function setRange(key, range) {
  const ranges = parseRanges(currentRoute().query.ranges);
  if (range) ranges[key] = range;
  else delete ranges[key];
  change({ ranges: Object.keys(ranges).length ? JSON.stringify(ranges) : null, page: null });
}

export const withinRanges = memo(
  /** @type {(trials: Trial[], axes: Axis[], text: string | undefined) => Trial[]} */
  (trials, axes, text) => {
    const ranges = parseRanges(text);
    const limited = axes.filter((axis) => ranges[axis.key]);
    return trials.filter((trial) => limited.every(({ key, read }) => isWithin(read(trial), ranges[key])));
  },
);

/**
 * @param {Axis[]} axes
 * @param {string | undefined} text
 * @returns {string | null} The same ranges as the API's `where`.
 */
export function whereOf(axes, text) {
  const ranges = parseRanges(text);
  const terms = axes
    .filter((axis) => ranges[axis.key])
    .map(({ key, choices }) => {
      const [min, max] = ranges[key].map((end) => end ?? undefined);
      return [key, choices ? choices.filter((_, index) => isWithin(index, ranges[key])) : { min, max }];
    });
  return terms.length ? JSON.stringify(Object.fromEntries(terms)) : null;
}
