// Chooses the moment at which a job is shown. In the URL, `at` is a time or a position in the log, as in the API.

/** @import { Entry, Job } from "./types.js" */
import { changeButton } from "./controls.js";
import { h, svg } from "./dom.js";
import { dateTime } from "./format.js";
import { change } from "./route.js";

const MAX_STEPS = 200;

/** @type {(at: string) => boolean} */
const isPosition = (at) => /^\d+$/.test(at);

/**
 * @param {string} at
 * @param {Entry[]} entries
 * @returns {number} NaN if it is not known.
 */
export function timeOf(at, entries) {
  return Date.parse(isPosition(at) ? (entries.findLast((entry) => entry.position <= Number(at))?.time ?? "") : at);
}

/**
 * @param {Job} present
 * @param {Entry[]} entries
 * @param {string | undefined} at
 * @param {number} now
 * @returns {HTMLElement}
 */
export function timeSlider(present, entries, at, now) {
  const times = entries.map((entry) => Date.parse(entry.time));
  const start = times[0] ?? Date.parse(present.createdAt);
  const end = times.reduce((a, b) => Math.max(a, b), present.finishedAt ? Date.parse(present.finishedAt) : now);
  const span = Math.max(end - start, 1);
  // No step is shorter than the log's millisecond, or an arrow key would not get anywhere.
  const steps = Math.min(MAX_STEPS, span);
  const shown = at ? timeOf(at, entries) : NaN;
  const label = !at
    ? present.finishedAt
      ? "Final state"
      : "Live"
    : shown
      ? `As of ${dateTime(shown)}`
      : `As of ${at}`;

  /**
   * @param {number} step
   * @returns {void}
   */
  function slide(step) {
    const time = new Date(start + Math.round((step * span) / steps)).toISOString();
    // A drag is one step for the Back button.
    change({ at: step === steps ? null : step === 0 ? (entries[0]?.position ?? time) : time }, { replace: !!at });
  }

  const input = h("input", {
    type: "range",
    min: 0,
    max: steps,
    value: at ? Math.round(((shown - start) / span) * steps) || 0 : steps,
    "aria-label": "Moment",
    "aria-valuetext": label,
    oninput: (event) => slide(event.target.valueAsNumber),
  });
  const { earlier, later } = neighbours(entries, at);
  return h(
    "section",
    { class: `rewind ${at ? "past" : ""}`, "aria-label": "History" },
    h("span", { class: `shown ${label === "Live" ? "live" : ""}` }, label),
    h("div", { class: "track" }, marks(entries, start, span), input),
    changeButton("Earlier", earlier && { at: earlier.position }, "["),
    changeButton("Later", !!at && { at: later?.position }, "]"),
    changeButton("Now", !!at && { at: null }),
  );
}

/**
 * @param {Entry[]} entries
 * @param {string | undefined} at
 * @returns {{earlier?: Entry, later?: Entry}}
 */
function neighbours(entries, at) {
  if (!at) return { earlier: entries.at(-1) };
  /** @type {(entry: Entry) => number} */
  const distance = (entry) => (isPosition(at) ? entry.position - Number(at) : Date.parse(entry.time) - Date.parse(at));
  return {
    earlier: entries.findLast((entry) => distance(entry) < 0),
    later: entries.find((entry) => distance(entry) > 0),
  };
}

/**
 * @param {Entry[]} entries
 * @param {number} start
 * @param {number} span
 * @returns {SVGElement}
 */
function marks(entries, start, span) {
  const paths = ["Normal", "Warning"].map((type) => {
    const times = entries.filter((entry) => entry.type === type).map((entry) => Date.parse(entry.time));
    const places = new Set(times.map((time) => Math.round((1000 * (time - start)) / span)));
    return svg("path", { class: type.toLowerCase(), d: [...places].map((x) => `M${x} 0v1`).join("") });
  });
  return svg("svg", { viewBox: "0 0 1000 1", preserveAspectRatio: "none", "aria-hidden": "true" }, paths);
}
