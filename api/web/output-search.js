// Searches a job's output, across its ranks and attempts.

/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Job } from "./types.js" */
import { getText, urlOf } from "./api.js";
import { selectField, textField } from "./controls.js";
import { h } from "./dom.js";
import { plural, withoutColours } from "./format.js";
import { empty, loaded, muted, note } from "./parts.js";
import { hrefWith } from "./route.js";

const MAX_LINES = 500;
const MAX_LINE_LENGTH = 1000;
const MAX_ANSWER_LENGTH = 1 << 20;
// A search reads all of the output, so that of a running job is repeated less often than other requests.
const EVERY_MS = 5000;
const ORIGIN = /^\[attempt (\d+)\] \[([^\]/]+)[^\]]*\](?= )/;
const BUDGET_MARK = "[trainledger: ";

/**
 * @typedef {object} Match
 * @property {{label: string, attempt: string, pod: string} | null} origin
 * @property {[before: string, found: string, after: string]} parts
 * @property {boolean} marksCut It tells of output that was not kept.
 */

/** @type {(text: string) => string} A pattern for just this text, in RE2 and in JavaScript. */
const escaped = (text) => text.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");

/**
 * @param {string} line
 * @param {RegExp | null} wanted
 * @returns {Match} Of a long line, the part around what was found.
 */
function matchOf(line, wanted) {
  const [label = "", attempt = "", pod = ""] = ORIGIN.exec(line) ?? [];
  const text = withoutColours(line.slice(label ? label.length + 1 : 0));
  const found = wanted?.exec(text);
  const from = found?.index ?? 0;
  const start = Math.max(Math.min(from - MAX_LINE_LENGTH / 4, text.length - MAX_LINE_LENGTH), 0);
  const end = start + MAX_LINE_LENGTH;
  const to = Math.min(from + (found?.[0].length ?? 0), end);
  return {
    origin: label ? { label, attempt, pod } : null,
    parts: [
      (start > 0 ? "…" : "") + text.slice(start, from),
      text.slice(from, to),
      text.slice(to, end) + (end < text.length ? "…" : ""),
    ],
    marksCut: text.startsWith(BUDGET_MARK) && !found,
  };
}

/**
 * @param {string} url
 * @param {RegExp | null} wanted
 * @returns {Promise<{lines: Match[], more: boolean}>}
 */
async function search(url, wanted) {
  const text = await getText(url, { most: MAX_ANSWER_LENGTH });
  const lines = text.split("\n", MAX_LINES + 2).filter(Boolean);
  return {
    lines: lines.slice(0, MAX_LINES).map((line) => matchOf(line, wanted)),
    more: lines.length > MAX_LINES || text.length === MAX_ANSWER_LENGTH,
  };
}

/**
 * @param {Match} match
 * @returns {HTMLElement}
 */
function row({ origin, parts: [before, found, after], marksCut }) {
  const href = origin && hrefWith({ find: null, attempt: origin.attempt, pod: origin.pod });
  return h(
    "span",
    {},
    origin && [h("a", { href, title: "Its output" }, origin.label), " "],
    marksCut ? muted(after) : [before, found && h("mark", {}, found), after],
    "\n",
  );
}

/** @type {(query: Record<string, string>) => Child} */
export const searchFields = ({ as }) => [
  textField("find", "Search", as === "pattern" ? "RE2 pattern" : "All ranks and attempts"),
  selectField("as", "As", [
    ["", "Text"],
    ["pattern", "Pattern"],
  ]),
];

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @param {number | undefined} version
 * @returns {Child}
 */
export function matches(live, job, { at, pod, attempt, rank, find, as }, version) {
  const grep = as === "pattern" ? find : `(?i)${escaped(find)}`;
  // The user's own pattern is not run here: JavaScript reads it differently, and may take exponential time.
  const wanted = as === "pattern" ? null : new RegExp(escaped(find), "iu");
  const url = urlOf("jobs", job, "logs", { at, pod, attempt, rank, grep });
  // A name for each search, so that one's matches do not stand in while another's load.
  const result = live.read(url, url, { version, everyMs: EVERY_MS, load: () => search(url, wanted) });
  return loaded(result, ({ lines, more }) => {
    if (!lines.length) return empty("No line matches.");
    const found = plural(lines.filter((line) => !line.marksCut).length, "matching line");
    return [
      note(more ? `The first ${found}. Narrow the search to see others.` : `${found}.`),
      h("pre", { class: "matches", tabindex: 0, "aria-label": "Matches" }, lines.map(row)),
    ];
  });
}
