import { svg } from "./dom.js";

/**
 * @param {{tone: string, value: number, label: string}[]} parts
 * @param {number} whole What fills the bar.
 * @returns {SVGElement}
 */
export function stackedBar(parts, whole) {
  const present = parts.filter((part) => part.value > 0);
  let filled = 0;
  const rectangles = present.map(({ tone, value, label }) => {
    const place = { x: `${(100 * filled) / whole}%`, width: `${(100 * value) / whole}%`, height: "100%" };
    filled += value;
    return svg("rect", { class: tone, ...place }, svg("title", {}, label));
  });
  const label = present.map((part) => part.label).join(", ") || "nothing";
  return svg("svg", { class: "stacked", role: "img", "aria-label": label }, rectangles);
}
