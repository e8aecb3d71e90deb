// The objects that a job wants, against those that were observed.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Desired, Job, Manifest } from "./types.js" */
import { urlOf } from "./api.js";
import { h } from "./dom.js";
import { card, empty, jsonBlock, loaded, muted, note } from "./parts.js";
import { table } from "./table.js";

/** @type {(objects: Manifest[]) => Child} */
const blocks = (objects) =>
  objects.length
    ? objects.map((object, index) => jsonBlock(`${object.kind} ${object.metadata?.name ?? ""}`, object, index === 0))
    : empty("None.");

/** @type {(value: unknown) => HTMLElement} */
const side = (value) => (value === null ? muted("absent") : h("code", {}, JSON.stringify(value)));

/**
 * @param {Desired} objects
 * @returns {Child}
 */
function differences({ desired, observed, differences, renderError }) {
  if (renderError)
    return h("p", { class: "problem" }, h("strong", {}, "Its objects cannot be rendered: "), renderError);
  if (!differences.length && (!desired.length || !observed.length))
    return empty(`There is nothing to compare: no object ${desired.length ? "has been observed" : "is wanted"}.`);
  if (!differences.length) return empty("What was observed is what the job wants.");
  return table(
    "Differences",
    [
      { title: "Kind", cell: (item) => item.kind },
      { title: "Field", cell: (item) => h("code", {}, item.path) },
      { title: "Desired", class: "wrap", cell: (item) => side(item.desired) },
      { title: "Observed", class: "wrap", cell: (item) => side(item.observed) },
    ],
    differences,
    (item) => `${item.kind} ${item.path}`,
  );
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {string | undefined} at
 * @returns {Child}
 */
export function objectsTab(live, job, at) {
  /** @type {Result<Desired>} */
  const result = live.read("objects", urlOf("jobs", job, "desired", { at }), { version: at ?? job.position });
  return loaded(result, (objects) => [
    card("Differences", null, differences(objects)),
    h(
      "div",
      { class: "pair" },
      card("Desired", null, blocks(objects.desired)),
      card(
        "Observed",
        null,
        objects.jobSetDeleted && note("The JobSet is gone; this is how it was last seen."),
        blocks(objects.observed),
      ),
    ),
    card(
      "Manifest",
      null,
      jsonBlock(`${job.kind} ${job.name}`, objects.job),
      objects.desiredStatus && jsonBlock("The status that it should have", objects.desiredStatus),
    ),
  ]);
}
