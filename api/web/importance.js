// How much each parameter moves the objective.

/** @import { Live, Result } from "./live.js" */
/** @import { Study } from "./types.js" */
import { urlOf } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { card, clipped, empty, loaded, muted } from "./parts.js";
import { stackedBar } from "./stacked-bar.js";

/**
 * @param {Live} live
 * @param {Study} study
 * @returns {HTMLElement}
 */
export function importanceCard(live, study) {
  /** @type {Result<{items: {name: string, importance: number}[], trials: number}>} */
  const result = live.read("importance", urlOf("studies", study, "importance"), {
    version: study.counts.succeeded + study.counts.pruned,
  });
  const body = loaded(result, ({ items }) => {
    if (!items.length) return empty("There are too few results to tell.");
    const rows = items.map(({ name, importance }) => {
      const label = importance.toFixed(2);
      const bar = stackedBar([{ tone: "series-0", value: importance, label }], 1);
      return h("li", { "data-key": name }, clipped(name), h("strong", {}, label), bar);
    });
    return h("ol", { class: "importance" }, rows);
  });
  return card("Importance", !!result.data?.items.length && muted(`from ${plural(result.data.trials, "trial")}`), body);
}
