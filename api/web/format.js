// Numbers and times as text.

/** @import { Job } from "./types.js" */

export const NONE = "–";

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const MAX_DIGITS = 10;
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const COUNT = new Intl.NumberFormat("en-US");
const HOURS = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @type {(value: number) => string} */
export const count = (value) => COUNT.format(value);

/** @type {(value: number, one: string, many?: string) => string} */
export const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** @type {(value: number) => string} */
export const hours = (value) => (value === 0 ? "0" : value < 0.005 ? "<0.01" : HOURS.format(value));

/** @type {(ratio: number) => string} */
export const percent = (ratio) => `${(100 * ratio).toFixed(1)}%`;

/**
 * @param {number | null} value
 * @param {number} digits How many are significant. There are more where a fraction would pass for a whole number.
 * @returns {string}
 */
export function number(value, digits = 4) {
  if (value === null) return NONE;
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  let rounded = Number(value.toPrecision(digits));
  while (Number.isInteger(rounded) && Math.abs(value) < 1e9 && digits < MAX_DIGITS)
    rounded = Number(value.toPrecision(++digits));
  return Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9 ? rounded.toExponential() : String(rounded);
}

/** @type {(text: string | undefined) => number | null} Null unless it is a finite number. */
export const asNumber = (text = "") => (DECIMAL.test(text) && Number.isFinite(Number(text)) ? Number(text) : null);

/**
 * A metric's value, which the API gives as text that need not be a number.
 * @param {string | undefined} text
 * @returns {string}
 */
export function value(text) {
  if (text === undefined) return NONE;
  return /^[-+]?(\d+\.\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? number(Number(text)) : text;
}

/**
 * @param {number} size
 * @returns {string}
 */
export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), BYTE_UNITS.length - 1);
  return `${power ? (size / 1024 ** power).toFixed(1) : size} ${BYTE_UNITS[power]}`;
}

/** @type {(command: string[]) => string} As it would be typed into a shell. */
export const commandLine = (command) =>
  command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

/**
 * @param {number | null} seconds
 * @returns {string}
 */
export function duration(seconds) {
  if (seconds === null) return NONE;
  if (seconds < 10) return `${Number(Math.max(seconds, 0).toFixed(1))}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86_400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86_400)}d ${Math.floor(whole / 3600) % 24}h`;
}

/** @type {(span: {startedAt: string | null, finishedAt: string | null}, now: number) => string} */
export const runTime = ({ startedAt, finishedAt }, now) =>
  startedAt ? duration(((finishedAt ? Date.parse(finishedAt) : now) - Date.parse(startedAt)) / 1000) : NONE;

/**
 * The time of a job's attempts, without the suspensions between them.
 * @param {Job} job
 * @param {number} now
 * @returns {number | null}
 */
export function jobRunSeconds({ startedAt, finishedAt, runSeconds, attempts }, now) {
  if (!startedAt) return null;
  const since = attempts.findLast((attempt) => attempt.startedAt && !attempt.finishedAt)?.startedAt;
  const open = since ? (finishedAt ? Date.parse(finishedAt) : now) - Date.parse(since) : 0;
  return runSeconds + Math.max(open, 0) / 1000;
}

/** @type {(job: Job, now: number) => string} */
export const jobRunTime = (job, now) => duration(jobRunSeconds(job, now));

/**
 * @param {string} time
 * @param {number} now
 * @returns {string}
 */
export function age(time, now) {
  const seconds = Math.round((now - Date.parse(time)) / 1000);
  return seconds < 1 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

/**
 * In the browser's time zone, as 2026-03-01 12:00:00.
 * @param {string | number} time
 * @returns {string}
 */
export function dateTime(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

/** @type {(text: string, length: number) => string} */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, Math.max(length - 1, 1))}…` : text);

/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(text: string) => string} */
export const withoutColours = (text) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");

/**
 * Output as a terminal would leave it: without colour codes, and with only the last state of a progress bar.
 * @param {string} text
 * @returns {string}
 */
export function plainOutput(text) {
  const lines = withoutColours(text).split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
