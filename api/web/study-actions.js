// What can be done to a study and to its trials. Each request names the UID, so it never reaches a namesake.

/** @import { Child } from "./dom.js" */
/** @import { Question } from "./dialog.js" */
/** @import { Live } from "./live.js" */
/** @import { Reference, Study } from "./types.js" */
import { send, url, urlOf } from "./api.js";
import { actionButton, formField } from "./dialog.js";

const USUAL_MORE_TRIALS = "10";

/**
 * @param {Study} study
 * @returns {Question}
 */
function moreTrials(study) {
  const trials = formField("Trials to add", USUAL_MORE_TRIALS, { type: "number", min: 1, required: true });
  return {
    title: `More trials for ${study.name}`,
    text: "The search goes on from the trials that it has, even if the study has finished.",
    fields: trials.node,
    verb: "Add trials",
    perform: () => send("POST", urlOf("studies", study, "extend", { trials: Number(trials.value) })),
  };
}

/** @type {(study: Study) => Question} */
const deletion = (study) => ({
  title: `Delete ${study.name}?`,
  text: "Its trials are stopped and deleted too, and it can take no more. Its history stays until it is pruned.",
  verb: "Delete",
  destructive: true,
  perform: () => send("DELETE", urlOf("studies", study)),
});

/** @type {(live: Live, study: Study) => Child} */
export const studyActions = (live, study) =>
  !study.deleted && [
    actionButton(live, "More trials", () => moreTrials(study)),
    actionButton(live, "Delete", () => deletion(study)),
  ];

/**
 * @param {Live} live
 * @param {Reference} study
 * @param {string} trial
 * @param {string} text
 * @returns {HTMLElement}
 */
export function stopTrialButton(live, { namespace, name, uid }, trial, text) {
  /** @type {() => Question} */
  const question = () => ({
    title: `Stop the trial ${trial}?`,
    text: "It ends as if it were pruned, and cannot be resumed. The study goes on.",
    verb: "Stop",
    destructive: true,
    perform: () => send("POST", url(["namespaces", namespace, "studies", name, "trials", trial, "stop"], { uid })),
  });
  return actionButton(live, text, question, { label: `Stop trial ${trial}` });
}
