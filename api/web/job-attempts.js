/** @import { Child } from "./dom.js" */
/** @import { Attempt, Job } from "./types.js" */
import { h } from "./dom.js";
import { NONE, count, duration, hours, runTime, shorten } from "./format.js";
import { failureDetails } from "./job-summary.js";
import { badge, card, moment, note } from "./parts.js";
import { hrefWith } from "./route.js";
import { rowLink, table } from "./table.js";

const MAX_ATTEMPTS = 100;

/** @type {(job: Job, attempt: Attempt) => Child} */
const failureCell = (job, { failure }) =>
  failure ? h("details", {}, h("summary", {}, failure.message), failureDetails(job, failure)) : NONE;

/** @type {(step: number | undefined) => string} */
const stepCell = (step) => (step === undefined ? NONE : count(step));

/**
 * @param {Job} job
 * @param {number} now
 * @returns {Child}
 */
export function attemptsCard(job, now) {
  if (!job.attempts.length) return null;
  return card(
    "Attempts",
    null,
    table(
      "Attempts",
      [
        {
          title: "Attempt",
          label: "",
          cell: ({ number }) =>
            rowLink(
              hrefWith({ tab: "output", attempt: number, pod: null, rank: null, find: null }),
              `Attempt ${number}`,
            ),
        },
        { title: "Cause", cell: (attempt) => attempt.cause },
        { title: "Outcome", cell: (attempt) => badge(attempt.outcome) },
        { title: "Started", cell: (attempt) => moment(attempt.startedAt) },
        { title: "Run time", class: "number", cell: (attempt) => runTime(attempt, now) },
        job.attempts.some(({ resumedFromStep }) => resumedFromStep !== undefined) && {
          title: "Resumed from",
          class: "number",
          cell: ({ resumedFromStep }) => stepCell(resumedFromStep),
        },
        job.attempts.some(({ lastStep }) => lastStep !== undefined) && {
          title: "Last step",
          class: "number",
          cell: ({ lastStep }) => stepCell(lastStep),
        },
        job.attempts.some(({ seconds }) => seconds?.lost) && {
          title: "Lost",
          class: "number",
          cell: ({ seconds }) => duration(seconds?.lost || null),
        },
        job.gpuHours > 0 && { title: "GPU-hours", class: "number", cell: (attempt) => hours(attempt.gpuHours) },
        { title: "Nodes", cell: ({ nodes }) => h("span", { title: nodes.join(", ") }, shorten(nodes.join(", "), 32)) },
        { title: "First failure", class: "wrap", cell: (attempt) => failureCell(job, attempt) },
      ],
      job.attempts.slice(-MAX_ATTEMPTS).reverse(),
      (attempt) => attempt.number,
    ),
    job.attempts.length > MAX_ATTEMPTS && note(`The newest ${MAX_ATTEMPTS} of ${count(job.attempts.length)}.`),
  );
}
