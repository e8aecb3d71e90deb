/** @import { Effects } from "./controls.js" */
/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Job, Pod } from "./types.js" */
import { getText, urlOf } from "./api.js";
import { selectField } from "./controls.js";
import { Widget, h, morph } from "./dom.js";
import { plainOutput } from "./format.js";
import { matches, searchFields } from "./output-search.js";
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

/** @type {(pod: Pod) => string[]} */
const ranksOf = ({ rank, processes }) => Array.from({ length: processes }, (_, index) => String(rank + index));

/** @type {(a: Pod, b: Pod) => boolean} */
const hasSameRole = (a, b) => a.replicatedJob === b.replicatedJob && a.jobIndex === b.jobIndex && a.rank === b.rank;

/**
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {Child}
 */
function fields(job, query) {
  const chosen = job.pods.find((pod) => pod.name === query.pod);
  /** @type {(attempt: string | number | undefined) => Pod[]} */
  const podsOf = (attempt) => job.pods.filter((pod) => pod.attempt === Number(attempt || job.attempts.at(-1)?.number));
  /** @type {Effects} A pod belongs to one attempt, so the one that had its role there takes its place. */
  const samePod = (attempt) => ({ pod: chosen && podsOf(attempt).findLast((pod) => hasSameRole(pod, chosen))?.name });
  const attempt = query.attempt || chosen?.attempt;
  const pods = query.find && !attempt ? job.pods : podsOf(attempt);
  const attempts = job.attempts.map(({ number }) => String(number));
  const ranks = new Set((chosen ? [chosen] : pods).flatMap(ranksOf));
  /** @type {Effects} */
  const sameAttempt = () => ({ attempt: query.find ? query.attempt : attempt, rank: null });
  /** @type {Effects} A pod would keep a search within its attempt. */
  const otherAttempt = (number) => (query.find && !number ? { pod: null } : samePod(number));
  const unchosen = query.find ? "All" : "Last";
  return [
    searchFields(query),
    selectField("attempt", "Attempt", [["", unchosen], ...attempts], String(chosen?.attempt ?? ""), otherAttempt),
    selectField("pod", "Pod", [["", "All"], ...pods.map((pod) => pod.name)], "", sameAttempt),
    (query.rank || pods.some((pod) => pod.processes > 1)) && selectField("rank", "Rank", [["", "All"], ...ranks]),
    !query.find && selectField("tail", "Last lines of each", ["200", "2000", "20000"], "200"),
  ];
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @param {number | undefined} version
 * @returns {Child}
 */
function lastLines(live, job, { at, pod, attempt, rank, tail = "200" }, version) {
  // A name for each choice, so that one's output does not stand in while another's loads.
  const name = JSON.stringify(["output", pod, attempt, rank]);
  const output = live.read(name, urlOf("jobs", job, "logs", { at, pod, attempt, rank, tail }), {
    version,
    load: async (url) => ({ url, text: await getText(url) }),
  });
  return loaded(output, (data) => (data.text ? new OutputPane({ ...data }) : empty("There is no output.")));
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function outputCard(live, job, query) {
  const growing = !job.finishedAt || job.pods.some(({ finishedAt }) => !finishedAt);
  return card(
    "Output",
    fields(job, query),
    query.at && note("Output is not rewound: this is what the pods of that moment have printed up to now."),
    (query.find ? matches : lastLines)(live, job, query, growing ? undefined : job.position),
  );
}
