// Where a job stands, and why.

/** @import { Child } from "./dom.js" */
/** @import { Failure, Job } from "./types.js" */
import { h } from "./dom.js";
import { NONE, count, duration, hours, plainOutput, plural, runTime } from "./format.js";
import { ago, badge, fact, moment, muted, note, progressBar } from "./parts.js";
import { hrefWith } from "./route.js";
import { reasonBox } from "./subject.js";

/** @type {(pod: {pod: string, rank: number, node: string | null}) => Child} */
const blamed = ({ pod, rank, node }) => [
  h("a", { href: hrefWith({ tab: "output", pod, attempt: null }), title: "Its output" }, pod),
  ` (rank ${rank}${node ? ` on ${node}` : ""})`,
];

/**
 * @param {Failure} failure
 * @returns {HTMLElement}
 */
export function failureDetails(failure) {
  return h(
    "div",
    { class: "failure" },
    h(
      "p",
      {},
      "First to fail: ",
      blamed(failure),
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
  return reasonBox(
    job,
    now,
    job.failure ? failureDetails(job.failure) : job.culprit && h("p", {}, "Look at ", blamed(job.culprit), "."),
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
    fact("Run time", runTime(job, now), job.startedAt ? ["from ", moment(job.startedAt)] : "not started"),
    fact("Last sample", progress.updatedAt ? ago(progress.updatedAt, now) : NONE, `${count(progress.samples)} in all`),
    fact("Attempts", job.attempts.length, plural(job.restarts, "restart")),
    job.gpuHours > 0 && fact("GPU-hours", hours(job.gpuHours), `${hours(job.gpuHoursLost)} lost to failures`),
  );
}
