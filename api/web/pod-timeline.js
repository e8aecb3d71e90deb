// A bar for each pod: when it waited, when it ran, and how it ended.

/** @import { Child } from "./dom.js" */
/** @import { Entry, Job, Pod } from "./types.js" */
import { changeButton } from "./controls.js";
import { h, svg } from "./dom.js";
import { NONE, count, duration, runTime } from "./format.js";
import { badge, card, empty, muted } from "./parts.js";
import { hrefWith } from "./route.js";
import { rowLink, table } from "./table.js";

const FEW_PODS = 32;

/** @type {(pod: Pod) => Child} */
const outputLink = ({ name }) =>
  rowLink(hrefWith({ tab: "output", pod: name, attempt: null, rank: null, find: null }), name);

/** @type {(pod: Pod) => Child} */
const ranks = ({ rank, processes }) => (processes > 1 ? `${rank}–${rank + processes - 1}` : rank);

/**
 * @param {Job} job
 * @param {Entry[]} entries
 * @param {number} now
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function podTimeline(job, entries, now, query) {
  if (!job.pods.length) return card("Pods", null, empty("The job has no pods."));
  /** @type {(time: string | null) => number} */
  const orNow = (time) => (time ? Date.parse(time) : now);
  const start = job.pods.reduce((first, pod) => Math.min(first, orNow(pod.createdAt)), Infinity);
  const end = job.pods.reduce((last, pod) => Math.max(last, orNow(pod.finishedAt)), start + 1);
  /** @type {(time: number) => number} */
  const percent = (time) => Math.min(Math.max((100 * (time - start)) / (end - start), 0), 100);
  const warnings = entries.filter((entry) => entry.type === "Warning");

  /** @type {(tone: string, what: string, from: number, to: number) => SVGElement} */
  const bar = (tone, what, from, to) =>
    svg(
      "rect",
      {
        class: tone,
        x: `${percent(from)}%`,
        width: `${Math.max(percent(to) - percent(from), 0.2)}%`,
        y: 3,
        height: 10,
        rx: 2,
      },
      svg("title", {}, `${what} for ${duration((to - from) / 1000)}`),
    );
  /** @type {(entry: Entry) => SVGElement} */
  const mark = ({ time, reason, message }) =>
    svg("circle", { cx: `${percent(Date.parse(time))}%`, cy: 8, r: 4 }, svg("title", {}, `${reason}: ${message}`));
  /** @type {(pod: Pod) => SVGElement} */
  const lane = (pod) =>
    svg(
      "svg",
      { class: "lane" },
      bar("waiting", "waited", orNow(pod.createdAt), orNow(pod.startedAt ?? pod.finishedAt)),
      pod.startedAt && bar(pod.phase.toLowerCase(), "ran", orNow(pod.startedAt), orNow(pod.finishedAt)),
      warnings.filter((entry) => entry.pod === pod.name).map(mark),
    );

  const pods = query.pods === "all" ? job.pods : mostTelling(job);
  const scale = h("span", { class: "ends" }, h("span", {}, "0s"), h("span", {}, duration((end - start) / 1000)));
  return card(
    "Pods",
    pods.length < job.pods.length && [
      muted(`${pods.length} of ${count(job.pods.length)}`),
      changeButton("Show all", { pods: "all" }),
    ],
    table(
      "Pods",
      [
        { title: "Pod", label: "", cell: outputLink },
        pods.some((pod) => pod.processes > 1) && { title: "Ranks", class: "number", cell: ranks },
        { title: "Attempt", class: "number", cell: (pod) => pod.attempt },
        { title: "Node", cell: (pod) => pod.node ?? NONE },
        { title: scale, class: "wide", cell: lane },
        { title: "Run time", class: "number", cell: (pod) => runTime(pod, now) },
        { title: "State", cell: state },
      ],
      pods,
      (pod) => pod.uid,
    ),
  );
}

/**
 * @param {Job} job
 * @returns {Pod[]} Of many, the blamed one and then the newest attempts' first ranks, in their usual order.
 */
function mostTelling({ pods, culprit }) {
  /** @type {(pod: Pod) => number} */
  const blame = (pod) => Number(pod.name === culprit?.pod);
  const chosen = new Set(pods.toSorted((a, b) => blame(b) - blame(a) || b.attempt - a.attempt).slice(0, FEW_PODS));
  return pods.filter((pod) => chosen.has(pod));
}

/**
 * @param {Pod} pod
 * @returns {Child}
 */
function state({ phase, reason, exitCode, restarts }) {
  const details = [reason, exitCode && `exit ${exitCode}`, restarts && `restarted ${restarts}×`];
  return [badge(phase), " ", muted(details.filter(Boolean).join(", "))];
}
