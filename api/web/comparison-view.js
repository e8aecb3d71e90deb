// Several runs side by side. The address holds the runs and every choice.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Job } from "./types.js" */
import { urlOf } from "./api.js";
import { MAX_CHOSEN, chosenRuns } from "./chosen-runs.js";
import { codeDiff } from "./code-diff.js";
import { comparedCurvesCard } from "./comparison-curves.js";
import { differencesCard, resultsCard } from "./comparison-tables.js";
import { nothingElse, selectField } from "./controls.js";
import { COLOURS } from "./curves.js";
import { h } from "./dom.js";
import { card, empty, loaded, muted, note } from "./parts.js";
import { href } from "./route.js";

const POLL_MS = 3000;
const RUNS_THAT_FIT_IN_HALF = 3;

/** @typedef {{job: Job, label: string, tone: string}} Run */

/**
 * @param {Job} job
 * @param {number} index
 * @param {Job[]} jobs
 * @returns {Run}
 */
function runOf(job, index, jobs) {
  const hasNamesake = jobs.some((other) => other !== job && other.name === job.name);
  return {
    job,
    label: hasNamesake ? `${job.name} (${job.uid.slice(0, 8)})` : job.name,
    tone: `series-${index % COLOURS}${index < COLOURS ? "" : " dashed"}`,
  };
}

/**
 * @param {Live} live
 * @param {Run[]} runs
 * @param {Record<string, string>} query
 * @returns {Child}
 */
function codeCard(live, runs, query) {
  const [first, ...rest] = runs.filter(({ job }) => job.code);
  const others = rest.filter(({ job }) => job.code !== first.job.code);
  if (!others.length) return null;
  const { job } = others.find((run) => run.job.uid === query.diff) ?? others[0];
  /** @type {[string, string][]} */
  const choices = others.map((run) => [run.job.uid, run.label]);
  return card(
    "Code",
    [muted(`From ${first.label}`), selectField("diff", "To", choices, job.uid, nothingElse)],
    job.namespace === first.job.namespace
      ? codeDiff(live, job, first.job.uid, "No file's content differs.")
      : empty("Code is compared only within a namespace."),
  );
}

/**
 * @param {Live} live
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function comparisonView(live, query) {
  const chosen = chosenRuns();
  const back = h("a", { href: href(["runs"], { runs: query.runs }) }, "Choose runs");
  const heading = h("div", { class: "heading" }, h("h1", {}, "Comparison"), back);
  if (!chosen.length) return [heading, empty("No runs are chosen.")];
  if (chosen.some(({ namespace, name, uid }) => !namespace || !name || !uid))
    return [heading, empty("This address is not whole: each run must be given as NAMESPACE/NAME/UID.")];

  /** @type {Result<Job>[]} */
  const results = chosen
    .slice(0, MAX_CHOSEN)
    .map((run) => live.read(`run ${run.name} ${run.uid}`, urlOf("jobs", run), { everyMs: POLL_MS }));
  // Runs that came one by one would change their colours and the metric.
  if (results.some(({ data, error }) => !data && !error)) return [heading, loaded({}, () => null)];
  const runs = results.flatMap(({ data }) => data ?? []).map(runOf);
  return [
    heading,
    chosen.length > MAX_CHOSEN && note(`Only the first ${MAX_CHOSEN} of ${chosen.length} runs are compared.`),
    results.map((result) => loaded(result, () => null)),
    runs.length > 0 && [
      comparedCurvesCard(live, runs, query),
      h(
        "div",
        { class: `compared ${runs.length > RUNS_THAT_FIT_IN_HALF ? "stack" : "pair"}` },
        differencesCard(live, runs, query),
        resultsCard(runs, live.now),
      ),
      codeCard(live, runs, query),
    ],
  ];
}
