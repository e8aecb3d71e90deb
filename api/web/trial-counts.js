// How far a study has come.

/** @import { Study } from "./types.js" */
import { count } from "./format.js";
import { stackedBar } from "./stacked-bar.js";

const PHASES = /** @type {const} */ (["succeeded", "pruned", "failed", "killed", "running", "pending"]);

/** @type {(study: Study) => SVGElement} */
export const trialBar = ({ counts, maxTrials }) =>
  stackedBar(
    PHASES.map((phase) => ({ tone: phase, value: counts[phase], label: `${count(counts[phase])} ${phase}` })),
    Math.max(maxTrials ?? 0, counts.total),
  );

/** @type {(study: Study) => string} */
export const finishedTrials = ({ counts, maxTrials }) =>
  count(counts.total - counts.pending - counts.running) + (maxTrials === null ? "" : ` of ${count(maxTrials)}`);

/** @type {(study: Study) => string} */
export const trialsByPhase = ({ counts }) =>
  PHASES.filter((phase) => counts[phase])
    .map((phase) => `${count(counts[phase])} ${phase}`)
    .join(", ");
