// The parameters and metrics that the table of runs has columns for, and the order of its rows.

/** @import { Job } from "./types.js" */
import { PERCENTAGE, lossesFirst } from "./curves.js";
import { asNumber, jobRunSeconds } from "./format.js";

export const MAX_COLUMNS = 10;
const NAMES = new Intl.Collator("en-US", { numeric: true });

/** @typedef {"parameters" | "metrics"} Kind */
/** @typedef {number | string | null | undefined} Key */

/** @type {(job: Job, kind: Kind) => Record<string, string>} */
const valuesOf = (job, kind) => (kind === "metrics" ? job.progress.metrics : (job.parameters ?? {}));

/** @type {(job: Job, kind: Kind, name: string) => string | undefined} */
export const valueOf = (job, kind, name) =>
  Object.hasOwn(valuesOf(job, kind), name) ? valuesOf(job, kind)[name] : undefined;

/** @type {(jobs: Job[], kind: Kind) => string[]} */
const namesOf = (jobs, kind) => [...new Set(jobs.flatMap((job) => Object.keys(valuesOf(job, kind))))];

/** @type {(jobs: Job[]) => string[]} */
export const metricNames = (jobs) => lossesFirst(namesOf(jobs, "metrics").filter((name) => name !== PERCENTAGE));

/**
 * @param {Job[]} jobs
 * @returns {string[]} First those with several values, and among them those that most runs have.
 */
function parameterNames(jobs) {
  /** @type {Map<string, {name: string, runs: number, first: string, varies: boolean}>} */
  const seen = new Map();
  for (const [name, text] of jobs.flatMap((job) => Object.entries(job.parameters ?? {}))) {
    const { runs = 0, first = text, varies = false } = seen.get(name) ?? {};
    seen.set(name, { name, runs: runs + 1, first, varies: varies || text !== first });
  }
  return [...seen.values()]
    .sort((a, b) => Number(b.varies) - Number(a.varies) || b.runs - a.runs || NAMES.compare(a.name, b.name))
    .map(({ name }) => name);
}

/**
 * @param {Job[]} jobs
 * @param {Kind} kind
 * @param {string} wanted Parts of names, with commas between them.
 * @param {string} sort The column that sorts is never left out.
 * @returns {{shown: string[], total: number}}
 */
export function columnsOf(jobs, kind, wanted, sort) {
  const parts = wanted.split(",").flatMap((part) => part.trim().toLowerCase() || []);
  const all = kind === "metrics" ? metricNames(jobs) : parameterNames(jobs);
  const sorting = all.filter((name) => sort === `${kind}.${name}`);
  const matching = all.filter((name) => !parts.length || parts.some((part) => name.toLowerCase().includes(part)));
  const kept = new Set([...new Set([...sorting, ...matching])].slice(0, MAX_COLUMNS));
  return { shown: all.filter((name) => kept.has(name)), total: all.length };
}

/**
 * @param {Job} job
 * @param {string} sort
 * @param {number} now
 * @returns {Key}
 */
function keyOf(job, sort, now) {
  const [, kind, name] = /^(parameters|metrics)\.(.*)$/s.exec(sort) ?? [];
  if (kind === "parameters" || kind === "metrics") {
    const text = valueOf(job, kind, name);
    return asNumber(text) ?? text;
  }
  if (sort === "name" || sort === "phase") return job[sort];
  if (sort === "study") return job.study?.name;
  return sort === "duration" ? jobRunSeconds(job, now) : Date.parse(job.createdAt);
}

/** @type {(key: Key) => number} In both directions: numbers, then texts such as "nan", then what is missing. */
const groupOf = (key) => (typeof key === "number" ? 0 : typeof key === "string" ? 1 : 2);

/** @type {(a: Key, b: Key) => number} */
const compare = (a, b) =>
  typeof a === "number" && typeof b === "number" ? a - b : NAMES.compare(String(a), String(b));

/**
 * @param {Job[]} jobs Newest first, as ties stay.
 * @param {{sort: string, descending: boolean}} order
 * @param {number} now
 * @returns {Job[]}
 */
export function sortedRuns(jobs, { sort, descending }, now) {
  return jobs
    .map((job) => ({ job, key: keyOf(job, sort, now) }))
    .sort((a, b) => groupOf(a.key) - groupOf(b.key) || (descending ? compare(b.key, a.key) : compare(a.key, b.key)))
    .map(({ job }) => job);
}
