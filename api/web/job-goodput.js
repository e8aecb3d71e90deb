// What a job's time went into, and what recovery does about it.

/** @import { Child } from "./dom.js" */
/** @import { Checkpoint, Goodput, Job, Recovery } from "./types.js" */
import { h } from "./dom.js";
import { count, duration, percent, plural } from "./format.js";
import { ago, card, muted } from "./parts.js";
import { stackedBar } from "./stacked-bar.js";

/** @type {(name: string, ...children: Child[]) => HTMLElement} */
const entry = (name, ...children) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, children));

/**
 * @param {Goodput} goodput
 * @returns {HTMLElement}
 */
function timeSpent({ seconds, waitingSeconds }) {
  const parts = [
    { tone: "productive", name: "Productive", value: seconds.productive },
    { tone: "startup", name: "Start-up", value: seconds.startup },
    { tone: "lost", name: "Lost", value: seconds.lost },
    { tone: "stalled", name: "Stalled", value: seconds.stalled },
    { tone: "waiting", name: "Between attempts", value: waitingSeconds },
  ].map((part) => ({ ...part, label: `${part.name} ${duration(part.value)}` }));
  const whole = parts.reduce((sum, part) => sum + part.value, 0);
  const legend = parts.map(({ tone, label }) => h("span", { class: `key ${tone}`, "data-key": tone }, label));
  return h("figure", { class: "spent" }, stackedBar(parts, whole), h("div", { class: "legend" }, legend));
}

/** @type {(checkpoint: Checkpoint, now: number) => HTMLElement} */
const checkpointEntry = ({ path, step, attempt, at }, now) =>
  entry(
    "Newest checkpoint",
    h("code", {}, path),
    " ",
    muted(step !== null && `step ${count(step)}, `, `attempt ${attempt}, `, ago(at, now)),
  );

/**
 * @param {Recovery} recovery
 * @returns {Child}
 */
function recoveryEntries({ acts, retries, countedRetries, excludedNodes, lastDecision, hangAfterSeconds }) {
  const restarts = `${plural(retries, "restart")}, ${count(countedRetries)} counted against the job's own limit`;
  return [
    entry(
      "Recovery",
      acts
        ? ["On ", retries > 0 && muted(restarts)]
        : ["Advice only ", muted("this service does not manage the job, and changes nothing")],
    ),
    lastDecision && entry(acts ? "Last decision" : "Last advice", lastDecision),
    excludedNodes.length > 0 && entry("Nodes left out", excludedNodes.join(", ")),
    hangAfterSeconds !== null && entry("Counts as hung", `after a silence of ${duration(hangAfterSeconds)}`),
  ];
}

/**
 * @param {Job} job
 * @param {number} now
 * @returns {Child}
 */
export function goodputCard({ goodput, checkpoint, recovery }, now) {
  if (!goodput && !checkpoint && !recovery) return null;
  const interval = goodput?.checkpointIntervalSeconds;
  return card(
    "Goodput",
    goodput && muted(h("strong", {}, percent(goodput.ratio)), " of its time went into work that it keeps"),
    goodput && timeSpent(goodput),
    h(
      "dl",
      { class: "entries" },
      checkpoint && checkpointEntry(checkpoint, now),
      interval != null &&
        entry("Suitable interval", `${duration(interval)} `, muted("between checkpoints, at its rate of failures")),
      recovery && recoveryEntries(recovery),
    ),
  );
}
