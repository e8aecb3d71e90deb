// What people have written about a job.

/** @import { Child } from "./dom.js" */
/** @import { Question } from "./dialog.js" */
/** @import { Job } from "./types.js" */
import { send, urlOf } from "./api.js";
import { formField, linesOf } from "./dialog.js";
import { h } from "./dom.js";
import { tagChips } from "./parts.js";

/**
 * @param {Job} job
 * @returns {Child}
 */
export function notesBox({ notes, tags = [] }) {
  if (!notes && !tags.length) return null;
  return h(
    "section",
    { class: "notes card", "aria-label": "Notes" },
    tags.length > 0 && h("div", { class: "tags" }, tagChips(tags)),
    notes && h("p", {}, notes),
  );
}

/**
 * @param {Job} job
 * @returns {Question}
 */
export function notesQuestion(job) {
  const notes = formField("Notes", job.notes, { rows: 6, spellcheck: "true" });
  const tags = formField("Tags, one to a line", job.tags?.join("\n"), { rows: 3 });
  return {
    title: `Notes and tags of ${job.name}`,
    fields: [notes.node, tags.node],
    verb: "Save",
    // Only what was changed is sent, so that someone else's change to the other stays.
    perform: async () =>
      (notes.changed || tags.changed) &&
      send("PUT", urlOf("jobs", job, "notes"), {
        notes: notes.changed ? notes.value : undefined,
        tags: tags.changed ? [...new Set(linesOf(tags))] : undefined,
      }),
  };
}
