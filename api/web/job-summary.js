// Where a job stands, and why.

/** @import { Child } from "./dom.js" */
/** @import { Failure, Job } from "./types.js" */
import { h } from "./dom.js";
import { NONE, count, duration, hours, jobRunTime, percent, plainOutput, plural } from "./format.js";
import { ago, badge, fact, moment, muted, note, progressBar } from "./parts.js";
import { hrefWith } from "./route.js";
import { reasonBox } from "./subject.js";

/**
 * @param {Job} job
 * @param {{pod: string, rank: number, node: string | null}} process
 * @returns {Child}
 */
function blamed(job, { pod, rank, node }) {
  const shared = job.pods.some(({ name, processes }) => name === pod && processes > 1);
  const output = hrefWith({ tab: "output", pod, attempt: null, rank: shared ? rank : null, find: null });
  return [h("a", { href: output, title: "Its output" }, pod), ` (rank ${rank}${node ? ` on ${node}` : ""})`];
}

/**
 * @param {Job} job
 * @param {Failure} failure
 * @returns {HTMLElement}
 */
export function failureDetails(job, failure) {
  return h(
    "div",
    { class: "failure" },
    failure.cause && h("p", { class: "cause" }, h("code", {}, failure.cause)),
    failure.hint && h("p", { class: "hint" }, h("strong", {}, "What to try:"), " ", failure.hint),
    h(
      "p",
      {},
      "First to fail: ",
      blamed(job, failure),
      ". Class: ",
      badge(failure.class, "pending"),
      " ",
      muted(failure.evidence),
    ),
    failure.lastOutput &&
      h("pre", { tabindex: 0, "aria-label": "Last output" }, h("span", {}, plainOutput(failure.lastOutput))),
  );
}

/**
 * @param {Job} job
 * @param {number} now
 * @returns {HTMLElement}
 */
export function jobReason(job, now) {
  const cause = job.failure?.cause;
  // The cause has a line of its own below.
  const message =
    cause && job.message.endsWith(cause) ? job.message.slice(0, -cause.length).replace(/[:;,]? $/, "") : job.message;
  return reasonBox(
    { ...job, message },
    now,
    job.failure
      ? failureDetails(job, job.failure)
      : job.culprit && h("p", {}, "Look at ", blamed(job, job.culprit), "."),
    job.warnings.map((warning) => note(`Warning: ${warning}`)),
  );
}

/**
 * @param {Job} job
 * @param {number} now
 * @returns {HTMLElement}
 */
export function jobFacts(job, now) {
  const { progress } = job;
  const step = progress.percentage !== null && progress.step !== null && `step ${count(progress.step)}`;
  return h(
    "dl",
    { class: "facts" },
    fact("Progress", progressBar(progress, job.phase), step),
    job.finishedAt
      ? fact("Finished", ago(job.finishedAt, now), moment(job.finishedAt))
      : fact(
          "Time left",
          duration(progress.estimatedRemainingSeconds),
          progress.estimatedRemainingSeconds !== null && "estimated",
        ),
    fact("Run time", jobRunTime(job, now), job.startedAt ? ["from ", moment(job.startedAt)] : "not started"),
    fact("Last sample", progress.updatedAt ? ago(progress.updatedAt, now) : NONE, `${count(progress.samples)} in all`),
    fact("Attempts", job.attempts.length, plural(job.restarts, "restart")),
    job.goodput && fact("Goodput", percent(job.goodput.ratio), `${duration(job.goodput.seconds.lost)} lost`),
    job.gpuHours > 0 && fact("GPU-hours", hours(job.gpuHours), `${hours(job.gpuHoursLost)} lost`),
  );
}
