/** @import { Live } from "./live.js" */
/** @import { Job } from "./types.js" */
import { getText, urlOf } from "./api.js";
import { selectField } from "./controls.js";
import { Widget, h, morph } from "./dom.js";
import { plainOutput } from "./format.js";
import { card, empty, loaded, note } from "./parts.js";

/** @typedef {{url: string, text: string}} Output */

/**
 * Follows the end of the output, and stands still while the user has scrolled up or selected some of it.
 * @extends {Widget<Output>}
 */
class OutputPane extends Widget {
  #text = h("pre", { tabindex: 0, "aria-label": "Lines", onscroll: () => this.draw() });
  #paused = h(
    "p",
    { class: "paused", hidden: true },
    "Paused. There is newer output: scroll to the end, with nothing selected.",
  );
  #shown = { url: "", text: "" };

  /** @returns {void} */
  draw() {
    const pane = this.#text;
    if (!pane.parentNode) this.append(pane, this.#paused);
    const { url, text } = this.model;
    const selection = getSelection();
    const reading =
      pane.scrollTop + pane.clientHeight < pane.scrollHeight - 8 ||
      (selection?.isCollapsed === false && pane.contains(selection.anchorNode));
    const changed = url !== this.#shown.url || text !== this.#shown.text;
    this.#paused.hidden = !(changed && reading && url === this.#shown.url);
    if (!changed || !this.#paused.hidden) return;
    this.#shown = this.model;
    morph(pane, plainOutput(text));
    pane.scrollTop = pane.scrollHeight;
  }
}
customElements.define("output-pane", OutputPane);

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function outputCard(live, job, { at, pod, attempt, tail = "200" }) {
  const growing = !job.finishedAt || job.pods.some(({ finishedAt }) => !finishedAt);
  const output = live.read("output", urlOf("jobs", job, "logs", { at, pod, attempt: pod ? null : attempt, tail }), {
    version: growing ? undefined : job.position,
    load: async (url) => ({ url, text: await getText(url) }),
  });
  const pods = job.pods.filter((item) => !attempt || String(item.attempt) === attempt).map((item) => item.name);
  const attempts = [...new Set(job.pods.map((item) => String(item.attempt)))];
  return card(
    "Output",
    [
      selectField("attempt", "Attempt", [["", "Last"], ...attempts]),
      selectField("pod", "Pod", [["", "All"], ...pods]),
      selectField("tail", "Last lines of each", ["200", "2000", "20000"], "200"),
    ],
    at && note("Output is not rewound: this is what the pods of that moment have printed up to now."),
    loaded(output, (data) =>
      data.text ? new OutputPane({ ...data }) : empty("There is no output, or none was kept."),
    ),
  );
}
