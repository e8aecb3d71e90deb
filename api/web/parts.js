// Small pieces that several views use.

/** @import { ApiError } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Result } from "./live.js" */
/** @import { Progress } from "./types.js" */
import { h } from "./dom.js";
import { NONE, age, capital, dateTime } from "./format.js";
import { href, hrefWith } from "./route.js";

/** @type {Record<number, string>} */
const PROBLEMS = { 400: "Not understood", 403: "Not allowed", 404: "Not found", 410: "No longer kept" };

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = text) => h("span", { class: `badge ${tone.toLowerCase()}` }, text);

/** @type {(subject: {phase: string, stuck: boolean, deleted: boolean, progress?: Progress}) => HTMLElement} */
export const badges = ({ phase, stuck, deleted, progress }) =>
  h(
    "span",
    { class: "badges" },
    badge(phase),
    stuck && badge("Stuck"),
    progress?.diverged && badge("Diverged"),
    progress?.slowSince && badge("Slow"),
    deleted && badge("Deleted"),
  );

/** @type {(...children: Child[]) => HTMLElement} */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => h("p", { class: "note" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const empty = (...children) => h("p", { class: "empty" }, ...children);

/** @type {(time: string, now: number) => HTMLElement} */
export const ago = (time, now) => h("time", { datetime: time, title: dateTime(time) }, age(time, now));

/** @type {(time: string | null) => Child} */
export const moment = (time) => (time ? h("time", { datetime: time, title: time }, dateTime(time)) : NONE);

/** @type {(text: string) => HTMLElement} */
export const clipped = (text) => h("span", { class: "clipped", title: text }, text);

/** @type {(text: string) => HTMLElement} Only what takes more than a few lines is cut. */
export const folded = (text) => h("span", { class: "folded", title: text }, text);

/** @type {(text: string) => HTMLElement} A long name breaks rather than being cut, since names differ at the end. */
export const named = (text) => h("span", { class: "named" }, text);

/** @type {(tags?: string[], link?: (tag: string) => string) => HTMLElement[]} Each leads to the runs that have it. */
export const tagChips = (tags = [], link = (tag) => href(["runs"], { tag })) =>
  tags.map((tag) => h("a", { class: "tag", href: link(tag) }, tag));

/**
 * @param {Progress} progress
 * @param {string} phase
 * @returns {Child}
 */
export function progressBar({ percentage, step }, phase) {
  if (percentage === null) return muted(step === null ? NONE : `step ${step}`);
  const bar = h("progress", { max: 100, value: percentage, "aria-label": "Progress" });
  return h("span", { class: `meter ${phase.toLowerCase()}` }, bar, h("span", {}, `${percentage}%`));
}

/**
 * @param {string} title
 * @param {Child} tools They go beside the title.
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function card(title, tools, ...children) {
  const header = h("header", {}, h("h2", {}, title), h("div", { class: "tools" }, tools));
  return h("section", { class: "card", "data-key": title, "aria-label": title }, header, ...children);
}

/** @type {(name: string, value: Child, detail?: Child) => HTMLElement} */
export const fact = (name, value, detail) =>
  h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value, h("small", {}, detail)));

/**
 * @param {string} name The query parameter `tab` is empty for the first.
 * @param {string[]} names
 * @returns {HTMLElement}
 */
export function tabs(name, names) {
  const links = names.map((tab, index) =>
    h("a", { href: hrefWith({ tab: index ? tab : null }), "aria-current": tab === name && "page" }, capital(tab)),
  );
  return h("nav", { class: "tabs", "aria-label": "Sections" }, links);
}

/** @type {(title: string, value: unknown, open?: boolean) => HTMLElement} */
export const jsonBlock = (title, value, open = false) =>
  h(
    "details",
    { "data-key": title, open },
    h("summary", {}, title),
    h("pre", { tabindex: 0 }, JSON.stringify(value, null, 2)),
  );

/**
 * The data, or else why there is none.
 * @template T
 * @param {Result<T>} result
 * @param {(data: T) => Child} show
 * @returns {Child}
 */
export function loaded({ data, error }, show) {
  if (data !== undefined) return show(data);
  if (!error) return h("p", { class: "loading" }, "Loading…");
  return problem(error, "Cannot be loaded", error.isOutage && " Trying again.");
}

/**
 * @param {ApiError} error
 * @param {string} title For a status that has no name of its own.
 * @param {Child} [advice]
 * @returns {HTMLElement}
 */
export function problem({ status, message }, title, advice) {
  const heading = h("strong", {}, `${PROBLEMS[status] ?? title}: `);
  return h("p", { class: "problem", role: "alert" }, heading, `${message}.`, advice);
}
