// All of a study's trials, which its charts and its table share.

/** @import { Live, Result } from "./live.js" */
/** @import { Page, Study, Trial } from "./types.js" */
import { getJson, urlOf } from "./api.js";
import { memo } from "./live.js";
import { hrefOf } from "./route.js";

const MAX_PAGE = 5000;
const MIN_PAGE = 50;
export const RANKS = 5;

/** @type {(trial: Trial) => boolean} */
export const isUnfinished = ({ phase }) => phase === "Pending" || phase === "Running";

/** @type {(trial: Trial) => boolean} */
export const isScored = ({ objective, phase, diverged }) =>
  objective !== null && (phase === "Succeeded" || phase === "Pruned" || diverged);

/** @type {(trial: Trial) => boolean} Such a trial beats any that was pruned or stopped, or that diverged. */
export const hasFinalResult = ({ objective, phase, diverged }) =>
  objective !== null && phase === "Succeeded" && !diverged;

/**
 * Finished trials do not change, so after the first time only those from the oldest unfinished one on are fetched.
 * @param {Study} study
 * @param {Trial[]} known
 * @returns {Promise<Trial[]>} By number.
 */
async function fetchTrials(study, known) {
  const oldest = known.find(isUnfinished)?.number ?? (known.at(-1)?.number ?? 0) + 1;
  const limit = Math.min(Math.max(study.counts.total - oldest, 0) + MIN_PAGE, MAX_PAGE);
  const trials = new Map(known.map((trial) => [trial.number, trial]));
  let next = "";
  do {
    /** @type {Page<Trial>} */
    const page = await getJson(
      urlOf("studies", study, "trials", { sort: "number", order: "desc", limit, continue: next }),
    );
    for (const trial of page.items) trials.set(trial.number, trial);
    next = (page.items.at(-1)?.number ?? 0) > oldest ? page.continue : "";
  } while (next);
  return [...trials.values()].sort((a, b) => a.number - b.number);
}

/** @type {(live: Live, study: Study) => Result<Trial[]>} */
export const readTrials = (live, study) =>
  live.read("trials", urlOf("studies", study, "trials"), {
    // A trial's progress is its job's, and does not move the study's position.
    version: study.counts.pending + study.counts.running ? undefined : study.position,
    load: (_, known = []) => fetchTrials(study, known),
  });

/** @type {(study: {namespace: string}, trial: Trial) => string | undefined} */
export const trialHref = ({ namespace }, { name, job }) =>
  job ? hrefOf("jobs", { namespace, name, uid: job }) : undefined;

/** @type {(trial: Trial, name: string) => string | undefined} Undefined if the parameter was inactive. */
export const parameterOf = ({ parameters }, name) => (Object.hasOwn(parameters, name) ? parameters[name] : undefined);

/** @type {(direction: string) => number} What to multiply objectives by, so that less is better. */
export const signOf = (direction) => (direction === "maximize" ? -1 : 1);

/** The scored trials, best first, each with the fifth that it is in: 0 is the best. */
export const ranksOf = memo(
  /** @type {(trials: Trial[], direction: string) => Map<Trial, number>} */
  (trials, direction) => {
    const scored = trials.filter(isScored);
    scored.sort(
      (a, b) =>
        Number(hasFinalResult(b)) - Number(hasFinalResult(a)) ||
        signOf(direction) * (Number(a.objective) - Number(b.objective)),
    );
    return new Map(scored.map((trial, index) => [trial, Math.floor((RANKS * index) / scored.length)]));
  },
);
