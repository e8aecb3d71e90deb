// A unified diff of a job's code.

/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Job } from "./types.js" */
import { getText, urlOf } from "./api.js";
import { Widget, h, morph } from "./dom.js";
import { count } from "./format.js";
import { empty, loaded, note } from "./parts.js";

const MAX_CHARACTERS = 200_000;
/** @type {Record<string, string>} */
const TAGS = { "+": "ins", "-": "del" };

/**
 * @param {string} diff
 * @returns {Child[]}
 */
function marked(diff) {
  // Only a hunk's own count tells a removed line "-- a" from the heading of a file.
  let left = 0;
  return diff.split(/(?<=\n)/).map((line) => {
    if (left > 0) {
      left -= line[0] === "\\" ? 0 : TAGS[line[0]] ? 1 : 2;
      return TAGS[line[0]] ? h(TAGS[line[0]], {}, line) : line;
    }
    const hunk = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(line);
    if (hunk) left = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
    return h("span", { class: hunk ? "hunk" : "file" }, line);
  });
}

/**
 * A widget, so that thousands of lines are not built again at each drawing.
 * @extends {Widget<string>}
 */
class CodeDiff extends Widget {
  /** @returns {void} */
  draw() {
    morph(this, h("pre", { tabindex: 0, "aria-label": "Diff" }, marked(this.model)));
  }
}
customElements.define("code-diff", CodeDiff);

/**
 * @param {Live} live
 * @param {Job} job
 * @param {string | undefined} against The UID of the job to start from; else the diff starts from the commit.
 * @param {string} otherwise What to say of an empty diff.
 * @returns {Child}
 */
export function codeDiff(live, job, against, otherwise) {
  const result = live.read(`diff ${job.uid} ${against}`, urlOf("jobs", job, "code/diff", { against }), {
    version: job.code,
    load: (url) => getText(url, { most: MAX_CHARACTERS + 1 }),
  });
  return loaded(result, (diff) => [
    diff ? new CodeDiff(diff.slice(0, MAX_CHARACTERS)) : empty(otherwise),
    diff.length > MAX_CHARACTERS && note(`The diff is cut after ${count(MAX_CHARACTERS)} characters.`),
  ]);
}
