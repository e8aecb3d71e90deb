/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Listing } from "./listing.js" */
/** @import { Job } from "./types.js" */
import { lossesFirst } from "./curves.js";
import { duration, jobRunTime, value } from "./format.js";
import { list } from "./listing.js";
import { clipped, progressBar } from "./parts.js";

const METRICS_THAT_FIT = 3;
const MAX_METRICS = 20;

/**
 * @param {Job} job
 * @returns {string}
 */
function latestMetrics({ progress: { metrics } }) {
  const names = Object.keys(metrics);
  const shown = names.length > METRICS_THAT_FIT ? lossesFirst(names).slice(0, MAX_METRICS) : names;
  const text = shown.map((name) => `${name}=${value(metrics[name])}`).join("  ");
  return shown.length < names.length ? `${text}  …` : text;
}

/** @type {Listing<Job>} */
const JOBS = {
  section: "jobs",
  phases: ["Pending", "Running", "Suspended", "Succeeded", "Failed"],
  kinds: ["TrainJob", "PyTorchJob", "JAXJob", "TFJob", "XGBoostJob", "PaddleJob", "MPIJob", "Job"],
  moreFilters: ["runtime", "node"],
  runTime: jobRunTime,
  columns: [
    { title: "Progress", cell: (job) => progressBar(job.progress, job.phase) },
    { title: "Left", class: "number", cell: (job) => duration(job.progress.estimatedRemainingSeconds) },
    { title: "Latest metrics", class: "wide", cell: (job) => latestMetrics(job) && clipped(latestMetrics(job)) },
  ],
};

/** @type {(live: Live, query: Record<string, string>) => Child} */
export const jobList = (live, query) => list(live, query, JOBS);
