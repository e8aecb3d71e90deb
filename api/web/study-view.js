// One study.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Entry, Manifest, Study } from "./types.js" */
import { urlOf } from "./api.js";
import { bestSoFarCard } from "./best-so-far.js";
import { h } from "./dom.js";
import { NONE, capital, number, runTime } from "./format.js";
import { importanceCard } from "./importance.js";
import { parallelCard } from "./parallel-coordinates.js";
import { frontCard } from "./pareto-front.js";
import { badge, card, clipped, empty, fact, jsonBlock, loaded, moment, tabs } from "./parts.js";
import { href } from "./route.js";
import { studyActions } from "./study-actions.js";
import { eventsCard, namesakeNotice, readSubject, reasonBox, subjectHeader } from "./subject.js";
import { axesOf, withinRanges } from "./trial-axes.js";
import { finishedTrials, trialBar, trialsByPhase } from "./trial-counts.js";
import { trialCurvesCard } from "./trial-curves.js";
import { tablePage } from "./trial-order.js";
import { trialTableCard } from "./trial-table.js";
import { readTrials, trialHref } from "./trials.js";

const TABS = ["trials", "events", "manifest"];

/**
 * @param {Live} live
 * @param {{namespace: string, name: string, uid?: string}} named
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function studyView(live, named, query) {
  /** @type {Result<Study>} */
  const result = readSubject(live, "studies", named);
  return loaded(result, (study) => {
    const tab = TABS.includes(query.tab) ? query.tab : TABS[0];
    const jobs = href(["jobs"], { namespace: study.namespace, labelSelector: `trainledger/study-uid=${study.uid}` });
    return [
      subjectHeader(
        "studies",
        study,
        studyActions(live, study),
        `sampler ${study.sampler}`,
        study.pruner && `pruner ${study.pruner}`,
        `${study.parallelTrials} at a time`,
        study.managed && h("a", { href: jobs }, "its jobs"),
        study.managed &&
          h("a", { href: href(["runs"], { namespace: study.namespace, study: study.uid }) }, "compare its runs"),
      ),
      namesakeNotice(live, "studies", study),
      reasonBox(study, live.now),
      facts(study, live.now),
      study.bestCaveat && h("p", { class: "caveat", role: "note" }, badge("Caveat"), " ", capital(study.bestCaveat)),
      tabs(tab, TABS),
      h(
        "div",
        { class: "stack", "data-key": tab },
        tab === "events"
          ? eventsTab(live, study)
          : tab === "manifest"
            ? manifestTab(live, study)
            : trialsTab(live, study, query),
      ),
    ];
  });
}

/**
 * @param {Study} study
 * @param {number} now
 * @returns {HTMLElement}
 */
function facts(study, now) {
  const { best, objective } = study;
  const goal = objective.goal === null ? "" : `, goal ${objective.goal}`;
  const assignment = Object.entries(best?.parameters ?? {}).map(([name, text]) => `${name}=${text}`);
  return h(
    "dl",
    { class: "facts" },
    fact(
      "Finished trials",
      h("span", { class: "meter" }, trialBar(study), finishedTrials(study)),
      trialsByPhase(study),
    ),
    fact("Best objective", number(best?.objective ?? null, 6), `${objective.direction} ${objective.metric}${goal}`),
    fact(
      "Best trial",
      best ? h("a", { href: trialHref(study, best) }, clipped(best.name)) : NONE,
      assignment.join(", "),
    ),
    fact("Run time", runTime(study, now), study.startedAt ? ["from ", moment(study.startedAt)] : "not started"),
  );
}

/**
 * @param {Live} live
 * @param {Study} study
 * @param {Record<string, string>} query
 * @returns {Child}
 */
function trialsTab(live, study, query) {
  return loaded(readTrials(live, study), (trials) => {
    if (!trials.length) return card("Trials", null, empty("The study has no trials."));
    const log = query.scale === "log";
    const axes = axesOf(study, trials, log);
    const chosen = withinRanges(trials, axes, query.ranges);
    const page = tablePage(study, trials, chosen, axes, query);
    return [
      study.otherObjectives && frontCard(study, trials, query),
      h(
        "div",
        { class: "pair" },
        bestSoFarCard(study, trials, log),
        trialCurvesCard(live, study, trials, page.rows, query),
      ),
      h(
        "div",
        { class: "pair uneven" },
        parallelCard(study, trials, chosen, axes, query.ranges),
        importanceCard(live, study),
      ),
      trialTableCard(live, study, trials, page),
    ];
  });
}

/**
 * @param {Live} live
 * @param {Study} study
 * @returns {Child}
 */
function eventsTab(live, study) {
  /** @type {Result<{items: Entry[]}>} */
  const result = live.read("timeline", urlOf("studies", study, "timeline"), { version: study.position });
  return loaded(result, ({ items }) => eventsCard(items, { rewinds: false }));
}

/**
 * @param {Live} live
 * @param {Study} study
 * @returns {Child}
 */
function manifestTab(live, study) {
  /** @type {Result<{study: Manifest, desiredStatus: object | null}>} */
  const result = live.read("manifest", urlOf("studies", study, "desired"), { version: study.position });
  return loaded(result, (objects) =>
    card(
      "Manifest",
      null,
      jsonBlock(`${study.kind} ${study.name}`, objects.study, true),
      objects.desiredStatus && jsonBlock("The status that it should have", objects.desiredStatus),
    ),
  );
}
