// One job, now or at an earlier moment.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Entry, Job } from "./types.js" */
import { urlOf } from "./api.js";
import { h } from "./dom.js";
import { jobActions } from "./job-actions.js";
import { artifactsCard } from "./job-artifacts.js";
import { attemptsCard } from "./job-attempts.js";
import { metricCards } from "./job-curves.js";
import { goodputCard } from "./job-goodput.js";
import { notesBox } from "./job-notes.js";
import { objectsTab } from "./job-objects.js";
import { outputCard } from "./job-output.js";
import { setupTab } from "./job-setup.js";
import { jobFacts, jobReason } from "./job-summary.js";
import { loaded, tabs } from "./parts.js";
import { podTimeline } from "./pod-timeline.js";
import { hrefOf } from "./route.js";
import { eventsCard, namesakeNotice, readSubject, subjectHeader } from "./subject.js";
import { timeOf, timeSlider } from "./time-slider.js";

const TABS = ["overview", "events", "output", "setup", "artifacts", "objects"];

/**
 * @param {Live} live
 * @param {{namespace: string, name: string, uid?: string}} named
 * @param {Record<string, string>} query
 * @returns {Child}
 */
export function jobView(live, named, query) {
  /** @type {Result<Job>} */
  const result = readSubject(live, "jobs", named);
  return loaded(result, (present) => {
    const { at } = query;
    /** @type {Result<{items: Entry[]}>} */
    const timeline = live.read("timeline", urlOf("jobs", present, "timeline"), { version: present.position });
    const entries = timeline.data?.items ?? [];
    /** @type {Result<Job>} */
    const past = at ? live.read("past", urlOf("jobs", present, "", { at }), { version: at }) : {};
    const job = past.data ?? present;
    const now = (at && timeOf(at, entries)) || live.now;
    const tab = TABS.includes(query.tab) ? query.tab : TABS[0];

    /** @returns {Child} */
    function section() {
      const happened = entries.filter((entry) => entry.position <= job.position || !at);
      if (tab === "events") return loaded(timeline, () => eventsCard(happened, { rewinds: true }));
      if (tab === "output") return outputCard(live, job, query);
      if (tab === "setup") return setupTab(live, present);
      if (tab === "artifacts") return artifactsCard(live, present, query);
      if (tab === "objects") return objectsTab(live, job, at);
      return [
        metricCards(live, job, query),
        goodputCard(job, now),
        podTimeline(job, happened, now, query),
        attemptsCard(job, now),
      ];
    }

    const study =
      job.study && h("a", { href: hrefOf("studies", { ...job, ...job.study }) }, `trial of ${job.study.name}`);
    return [
      subjectHeader("jobs", job, jobActions(live, present), job.runtime && `runtime ${job.runtime}`, study),
      namesakeNotice(live, "jobs", present),
      notesBox(present),
      timeSlider(present, entries, at, live.now),
      h(
        "div",
        { class: "stack" },
        past.error && !past.data
          ? loaded(past, () => null)
          : [
              jobReason(job, now),
              jobFacts(job, now),
              tabs(tab, TABS),
              h("div", { class: "stack", "data-key": tab }, section()),
            ],
      ),
    ];
  });
}
