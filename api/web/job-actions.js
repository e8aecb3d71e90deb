// What can be done to a job. Each request names the UID, so it never reaches a namesake.

/** @import { Child } from "./dom.js" */
/** @import { Field, Question } from "./dialog.js" */
/** @import { Live } from "./live.js" */
/** @import { Job, Reference } from "./types.js" */
import { send, urlOf } from "./api.js";
import { actionButton, badInput, formField, linesOf } from "./dialog.js";
import { h } from "./dom.js";
import { notesQuestion } from "./job-notes.js";
import { hrefOf } from "./route.js";
import { stopTrialButton } from "./study-actions.js";

const WORK_IS_LOST = "Its processes end, and what it has not saved is lost.";

/** @type {(job: Job) => Question} */
const suspension = (job) => ({
  title: `Suspend ${job.name}?`,
  text: `${WORK_IS_LOST} It waits until you resume it.`,
  verb: "Suspend",
  destructive: true,
  perform: () => send("POST", urlOf("jobs", job, "suspend")),
});

/** @type {(job: Job) => Question} */
const resumption = (job) => ({
  title: `Resume ${job.name}?`,
  text: "Its command starts again, as a new attempt.",
  verb: "Resume",
  perform: () => send("POST", urlOf("jobs", job, "resume")),
});

/** @type {(job: Job) => Question} */
const stopping = (job) => ({
  title: `Stop ${job.name}?`,
  text: `${WORK_IS_LOST} The job is kept, with its output and artifacts.`,
  verb: "Stop",
  destructive: true,
  perform: () => send("POST", urlOf("jobs", job, "stop")),
});

/** @type {(job: Job) => Question} */
const deletion = (job) => ({
  title: `Delete ${job.name}?`,
  text: [
    !job.finishedAt && `${WORK_IS_LOST} `,
    !job.finishedAt && job.study && "Its study will run the trial again. ",
    "Its name becomes free. Its history stays until it is pruned.",
  ],
  verb: "Delete",
  destructive: true,
  perform: () => send("DELETE", urlOf("jobs", job)),
});

/** @type {(field: Field) => [string, string][]} */
const assignmentsIn = (field) =>
  linesOf(field).map((line) => {
    const [, name, value] = /^-*([^-=\s][^=\s]*)\s*=\s*(.*)$/.exec(line) ?? [];
    if (!name) throw badInput(`"${line}" is not of the form name=value`);
    return [name, value];
  });

/**
 * @param {Job} job
 * @returns {Question}
 */
function rerun(job) {
  const known = Object.entries(job.parameters ?? {}).map(([name, text]) => ({ name, field: formField(name, text) }));
  const others = formField("Other parameters, one name=value to a line", "", { rows: 2 });
  const name = formField("Name of the new job", "", { placeholder: "chosen for you" });

  /** @returns {Promise<void>} */
  async function perform() {
    // What was not changed is not sent: a masked value would replace the real one.
    const changed = known.filter(({ field }) => field.changed).map(({ name, field }) => [name, field.value]);
    const parameters = Object.fromEntries([...changed, ...assignmentsIn(others)]);
    const body = { name: name.value.trim() || undefined, parameters };
    /** @type {{items: Reference[]}} */
    const { items } = await send("POST", urlOf("jobs", job, "rerun"), body);
    location.hash = hrefOf("jobs", items[items.length - 1]);
  }

  const grid = known.map(({ field }) => field.node);
  return {
    title: `Rerun ${job.name}`,
    text: `This makes a new job with the same ${job.code ? "code and " : ""}setup, apart from what you change here.`,
    fields: [grid.length > 0 && h("div", { class: "fields" }, grid), others.node, name.node],
    verb: "Rerun",
    perform,
  };
}

/**
 * @param {Live} live
 * @param {Job} job
 * @returns {Child}
 */
export function jobActions(live, job) {
  const unfinished = !job.deleted && !job.finishedAt;
  const suspended = job.phase === "Suspended";
  /** @type {(text: string, question: (job: Job) => Question, key?: string) => HTMLElement} */
  const button = (text, question, key) => actionButton(live, text, () => question(job), { key });
  const stop = job.study
    ? stopTrialButton(live, { ...job.study, namespace: job.namespace }, job.name, "Stop trial")
    : job.reason !== "Stopped" && button("Stop", stopping);
  return [
    button("Notes and tags", notesQuestion),
    button("Rerun", rerun),
    unfinished && (suspended ? button("Resume", resumption, "pause") : button("Suspend", suspension, "pause")),
    unfinished && stop,
    !job.deleted && button("Delete", deletion),
  ];
}
