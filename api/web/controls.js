// Inputs whose values live in the URL.

/** @import { Child } from "./dom.js" */
/** @import { Query } from "./route.js" */
import { h } from "./dom.js";
import { count } from "./format.js";
import { muted } from "./parts.js";
import { change, currentRoute } from "./route.js";

/** @typedef {(value: string) => Query} Effects What else changes with a field. */

/** @type {Effects} Another filter makes other pages, so it goes back to the first. */
const firstPage = () => ({ page: null });

/** @type {Effects} For a field that filters no table. */
export const nothingElse = () => ({});

/** @type {(name: string, value: string, effects?: Effects) => void} */
const set = (name, value, effects = firstPage) => change({ [name]: value.trim(), ...effects(value) });

/** @type {(name: string, label: string, control: HTMLElement) => HTMLElement} */
const labelled = (name, label, control) =>
  h("label", { class: "field", "data-key": name }, h("span", {}, label), control);

/**
 * @param {string} name
 * @param {string} label
 * @param {string} placeholder
 * @param {Effects} [effects]
 * @returns {HTMLElement}
 */
export function textField(name, label, placeholder = "", effects) {
  const input = h("input", {
    type: "text",
    name,
    placeholder,
    value: currentRoute().query[name] ?? "",
    autocomplete: "off",
    spellcheck: "false",
    onchange: (event) => set(name, event.target.value, effects),
  });
  return labelled(name, label, input);
}

/**
 * @param {string} name
 * @param {string} label
 * @returns {HTMLElement}
 */
export function dateField(name, label) {
  const input = h("input", {
    type: "date",
    name,
    max: "9999-12-31",
    value: (currentRoute().query[name] ?? "").slice(0, 10),
    // A year that is still being typed comes as 0002, 0020 and 0202.
    onchange: (event) => event.target.value.startsWith("0") || set(name, event.target.value),
  });
  return labelled(name, label, input);
}

/** @type {(date: string | undefined) => string | undefined} A link may also give a whole time. */
export const startOfDay = (date) => (date?.length === 10 ? `${date}T00:00:00Z` : date);

/**
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, text: string])[]} choices
 * @param {string} fallback What counts if the URL has nothing.
 * @param {Effects} [effects]
 * @returns {HTMLElement}
 */
export function selectField(name, label, choices, fallback = "", effects) {
  const chosen = currentRoute().query[name] ?? fallback;
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  // What a link asks for is shown, even if it is not on offer.
  if (!pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  const options = pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const select = h("select", { name, onchange: (event) => set(name, event.target.value, effects) }, options);
  return labelled(name, label, select);
}

/** @type {(...fields: Child[]) => HTMLElement} */
export const filterBar = (...fields) => h("div", { class: "filters", role: "search" }, ...fields);

/**
 * A button stays focusable while it is off, so that reaching the last page does not drop the focus.
 * @param {string} text
 * @param {Query | false | undefined} changes
 * @param {string} [key] A shortcut.
 * @returns {HTMLElement}
 */
export function changeButton(text, changes, key) {
  const attributes = { "data-key": text, "aria-disabled": !changes && "true", "aria-keyshortcuts": key };
  return h("button", { ...attributes, onclick: () => changes && change(changes) }, text);
}

/**
 * The page of a table that is paged in the browser.
 * @template Row
 * @param {Row[]} all
 * @param {number} size
 * @returns {{rows: Row[], total: number, number: number, before: number}} `before` counts the earlier pages' rows.
 */
export function pageOf(all, size) {
  const number = Math.max(Math.min(parseInt(currentRoute().query.page) || 1, Math.ceil(all.length / size)), 1);
  const before = (number - 1) * size;
  return { rows: all.slice(before, before + size), total: all.length, number, before };
}

/**
 * @param {ReturnType<typeof pageOf>} page
 * @returns {Child}
 */
export function pager({ rows, total, number, before }) {
  if (total === rows.length) return null;
  const through = before + rows.length;
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    changeButton("Previous", before > 0 && { page: number - 1 }, "p"),
    muted(`${count(before + 1)}–${count(through)} of ${count(total)}`),
    changeButton("Next", through < total && { page: number + 1 }, "n"),
  );
}
