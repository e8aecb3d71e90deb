// Which trials the table has, and in what order. The API's rules are followed to the letter, since it makes the CSV.

/** @import { Query } from "./route.js" */
/** @import { Axis } from "./trial-axes.js" */
/** @import { Study, Trial } from "./types.js" */
import { pageOf } from "./controls.js";
import { asNumber } from "./format.js";
import { memo } from "./live.js";
import { frontOf, objectivesOf } from "./objectives.js";
import { whereOf } from "./trial-axes.js";
import { hasFinalResult, isUnfinished, parameterOf } from "./trials.js";

const PAGE_SIZE = 25;

/**
 * @typedef {object} TablePage
 * @property {Trial[]} rows
 * @property {number} total
 * @property {number} number
 * @property {number} before How many rows the earlier pages have.
 * @property {string} sort
 * @property {boolean} descending
 * @property {Query} asked What makes the API list the rows of all pages.
 */

/** @typedef {number | string | null} Key */

/**
 * @param {Study} study
 * @returns {Map<string, (trial: Trial) => Key>} By the value of `sort`.
 */
function sortKeys(study) {
  /** @type {Map<string, (trial: Trial) => Key>} */
  const keys = new Map();
  keys.set("number", (trial) => trial.number);
  keys.set("phase", (trial) => trial.phase);
  for (const { key, read } of objectivesOf(study)) keys.set(key, read);
  keys.set("duration", (trial) => trial.durationSeconds);
  for (const { name } of study.parameters)
    keys.set(`parameters.${name}`, (trial) => asNumber(parameterOf(trial, name)) ?? parameterOf(trial, name) ?? null);
  return keys;
}

/** @type {(a: Key, b: Key) => number} Numbers come before text. */
function compare(a, b) {
  if (a === null || b === null || a === b) return 0;
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : 1;
}

/** @type {(study: Study, sort: string) => boolean} An objective sorts best first. */
export const descendsAtFirst = (study, sort) =>
  objectivesOf(study).some(({ key, direction }) => key === sort && direction === "maximize");

const onFront = memo(
  /** @type {(trials: Trial[], front: Set<Trial>) => Trial[]} */
  (trials, front) => trials.filter((trial) => front.has(trial)),
);

const listed = memo(
  /** @type {(study: Study, trials: Trial[], phase: string, search: string, sort: string, down: boolean) => Trial[]} */
  (study, trials, phase, search, sort, down) => {
    const read = sortKeys(study).get(sort) ?? (() => null);
    const bestFirst = sort === "objective" && down === descendsAtFirst(study, sort);
    const matching = trials.filter(
      (trial) => (!phase || trial.phase === phase) && trial.name.toLowerCase().includes(search.toLowerCase()),
    );
    const finished = matching
      .filter((trial) => !isUnfinished(trial))
      .map((trial) => {
        const key = read(trial);
        return { trial, key, group: key === null ? 2 : Number(bestFirst && !hasFinalResult(trial)) };
      })
      .sort((a, b) => a.group - b.group || (down ? compare(b.key, a.key) : compare(a.key, b.key)));
    return [...matching.filter(isUnfinished), ...finished.map(({ trial }) => trial)];
  },
);

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Trial[]} chosen Those within the ranges, by number.
 * @param {Axis[]} axes
 * @param {Record<string, string>} query
 * @returns {TablePage}
 */
export function tablePage(study, trials, chosen, axes, query) {
  const { phase = "", search = "", order, ranges } = query;
  const sort = sortKeys(study).has(query.sort) ? query.sort : "objective";
  const descending = order ? order === "desc" : descendsAtFirst(study, sort);
  const front = study.otherObjectives && query.front === "true" ? "true" : null;
  const all = listed(study, front ? onFront(chosen, frontOf(study, trials)) : chosen, phase, search, sort, descending);
  const asked = {
    phase,
    search,
    front,
    where: whereOf(axes, ranges),
    sort,
    order: descending ? "desc" : "asc",
    unfinished: "first",
  };
  return { ...pageOf(all, PAGE_SIZE), sort, descending, asked };
}
