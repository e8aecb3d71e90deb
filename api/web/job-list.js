/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Listing } from "./listing.js" */
/** @import { Job } from "./types.js" */
import { duration, jobRunTime, value } from "./format.js";
import { list } from "./listing.js";
import { clipped, progressBar } from "./parts.js";

/** @type {(job: Job) => string} */
const latestMetrics = ({ progress }) =>
  Object.entries(progress.metrics)
    .map(([name, text]) => `${name}=${value(text)}`)
    .join("  ");

/** @type {Listing<Job>} */
const JOBS = {
  section: "jobs",
  phases: ["Pending", "Running", "Suspended", "Succeeded", "Failed"],
  kinds: ["TrainJob", "PyTorchJob", "JAXJob", "Job"],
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
