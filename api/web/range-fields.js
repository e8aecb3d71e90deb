// The ends of each axis's range, to type or to pick.

/** @import { Axis } from "./trial-axes.js" */
import { h } from "./dom.js";
import { asNumber } from "./format.js";
import { clipped } from "./parts.js";
import { currentRoute } from "./route.js";
import { parseRanges, setRange } from "./trial-axes.js";

const ENDS = ["from", "to"];
const NUMBER = String.raw`\s*[\-+]?(\d+\.?\d*|\.\d+)([eE][\-+]?\d+)?\s*`;

/** @type {(axis: Axis) => (number | null)[]} */
const endsOf = ({ key }) => parseRanges(currentRoute().query.ranges)[key] ?? [null, null];

/**
 * @param {Axis} axis
 * @param {number} end 0 for the low one.
 * @param {number | null} value
 * @returns {void}
 */
function setEnd(axis, end, value) {
  const [low, high] = endsOf(axis).with(end, value);
  setRange(axis.key, low === null && high === null ? undefined : [low, high]);
}

/**
 * @param {Axis} axis
 * @param {number} end
 * @returns {HTMLElement}
 */
function field(axis, end) {
  const value = endsOf(axis)[end];
  const common = { "data-key": end, "aria-label": `${axis.title} ${ENDS[end]}` };
  if (axis.choices) {
    // A dragged range ends between two choices.
    const chosen = value === null ? null : end ? Math.floor(value) : Math.ceil(value);
    return h(
      "select",
      { ...common, onchange: (event) => setEnd(axis, end, asNumber(event.target.value)) },
      h("option", { value: "" }, ENDS[end]),
      axis.choices.map((text, index) => h("option", { value: index, selected: index === chosen }, text)),
    );
  }
  return h("input", {
    ...common,
    type: "text",
    placeholder: ENDS[end],
    value: value ?? "",
    autocomplete: "off",
    spellcheck: "false",
    pattern: NUMBER,
    title: "A number, such as 0.001 or 1e-3",
    onchange: ({ target }) => {
      const text = target.value.trim();
      if (!text || asNumber(text) !== null) return setEnd(axis, end, asNumber(text));
      target.reportValidity();
    },
  });
}

/**
 * @param {Axis[]} axes
 * @returns {HTMLElement}
 */
export function rangeFields(axes) {
  const groups = axes.map((axis) =>
    h("div", { "data-key": axis.key }, clipped(axis.title), field(axis, 0), field(axis, 1)),
  );
  return h("div", { class: "ranges" }, groups);
}
