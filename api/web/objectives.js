// A study's objectives, and the trials that no other beats in all of them.

/** @import { Study, Trial } from "./types.js" */
import { asNumber } from "./format.js";
import { memo } from "./live.js";
import { hasFinalResult, signOf } from "./trials.js";

/**
 * @typedef {object} Objective
 * @property {string} key Its name in the URL and the API, for sorting and for ranges.
 * @property {string} metric
 * @property {string} direction
 * @property {(trial: Trial) => number | null} read
 */

/**
 * @param {Study} study
 * @returns {Objective[]} The first decides which trial is best.
 */
export function objectivesOf({ objective, otherObjectives = [] }) {
  /** @type {Objective[]} */
  const others = otherObjectives.map(({ metric, direction }) => ({
    key: `metrics.${metric}`,
    metric,
    direction,
    read: (trial) => asNumber(trial.metrics[metric]?.atObjective ?? ""),
  }));
  const { metric, direction } = objective;
  return [{ key: "objective", metric, direction, read: (trial) => trial.objective }, ...others];
}

/**
 * @param {Trial[]} trials
 * @param {Objective[]} objectives
 * @returns {Trial[]} Best first in the first objective. Trials with equal values do not beat each other.
 */
export function unbeaten(trials, objectives) {
  const points = trials
    .filter((trial) => hasFinalResult(trial) && objectives.every(({ read }) => read(trial) !== null))
    .map((trial) => ({
      trial,
      losses: objectives.map(({ direction, read }) => signOf(direction) * Number(read(trial))),
    }))
    .sort((a, b) => a.losses.map((loss, index) => loss - b.losses[index]).find(Boolean) ?? 0);
  /** @type {(a: number[], b: number[]) => boolean} */
  const beats = (a, b) => a.every((loss, index) => loss <= b[index]) && a.some((loss, index) => loss < b[index]);
  // In this order, a trial can only be beaten by an earlier one.
  /** @type {typeof points} */
  const front = [];
  for (const point of points) if (!front.findLast(({ losses }) => beats(losses, point.losses))) front.push(point);
  return front.map(({ trial }) => trial);
}

/** The API's `onFront` would go stale, since a finished trial is fetched only once. Empty with one objective. */
export const frontOf = memo(
  /** @type {(study: Study, trials: Trial[]) => Set<Trial>} */
  (study, trials) => new Set(study.otherObjectives ? unbeaten(trials, objectivesOf(study)) : []),
);
