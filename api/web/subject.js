// What the views of a job and of a study share.

/** @import { Child } from "./dom.js" */
/** @import { Live, Result } from "./live.js" */
/** @import { Entry, Subject } from "./types.js" */
import { urlOf } from "./api.js";
import { h } from "./dom.js";
import { capital, count } from "./format.js";
import { ago, badge, badges, card, empty, moment, muted, note } from "./parts.js";
import { href, hrefOf, hrefWith, rewrite } from "./route.js";
import { rowLink, table } from "./table.js";

const MAX_ENTRIES = 500;
const NAMESAKE_MS = 5000;

/**
 * Once a name has led to a job or study, the address gets its UID, so that the view stays with that one.
 * @template {Subject} T
 * @param {Live} live
 * @param {"jobs" | "studies"} section
 * @param {{namespace: string, name: string, uid?: string}} named
 * @returns {Result<T>}
 */
export function readSubject(live, section, named) {
  /** @type {Result<T>} */
  const result = live.read("subject", urlOf(section, named));
  if (result.data && !named.uid) rewrite(hrefWith({ uid: result.data.uid }));
  return result;
}

/**
 * @param {Live} live
 * @param {"jobs" | "studies"} section
 * @param {Subject} subject
 * @returns {Child}
 */
export function namesakeNotice(live, section, { namespace, name, uid, deleted }) {
  if (!deleted) return null;
  /** @type {Result<Subject>} */
  const { data: newest } = live.read("namesake", urlOf(section, { namespace, name }), { everyMs: NAMESAKE_MS });
  if (!newest || newest.uid === uid) return null;
  return h(
    "p",
    { class: "namesake", role: "status" },
    `A newer ${section === "jobs" ? "job" : "study"} has this name. `,
    h("a", { href: hrefOf(section, newest) }, "Open it"),
  );
}

/**
 * @param {"jobs" | "studies"} section
 * @param {Subject} subject
 * @param {Child} actions
 * @param {Child[]} details
 * @returns {HTMLElement}
 */
export function subjectHeader(section, subject, actions, ...details) {
  const { namespace, name } = subject;
  const labels = Object.entries(subject.labels).map(([key, value]) =>
    h("a", { class: "chip", href: href([section], { labelSelector: `${key}=${value}` }) }, `${key}=${value}`),
  );
  const about = [
    subject.kind,
    ...details,
    subject.submitter && `submitted by ${subject.submitter}`,
    !subject.managed && "only observed",
    subject.deletedAt && h("span", {}, "deleted ", moment(subject.deletedAt)),
    h("a", { href: href([section], { namespace, name }) }, "all of this name"),
  ];
  return h(
    "header",
    { class: "subject" },
    h(
      "div",
      { class: "heading" },
      h(
        "a",
        { class: "crumb", href: href([section], { namespace }), title: `${capital(section)} in ${namespace}` },
        namespace,
      ),
      h("h1", {}, name),
      badges(subject),
      h("div", { class: "actions", role: "group", "aria-label": "Actions" }, actions),
    ),
    h(
      "div",
      { class: "about" },
      about.filter(Boolean).map((item) => h("span", {}, item)),
      labels,
    ),
  );
}

/**
 * @param {Subject} subject
 * @param {number} now
 * @param {Child[]} details
 * @returns {HTMLElement}
 */
export function reasonBox({ phase, stuck, reason, message, since }, now, ...details) {
  return h(
    "section",
    { class: `reason ${stuck ? "stuck" : phase.toLowerCase()}`, "aria-label": "Reason" },
    h("p", {}, since && muted(ago(since, now)), h("strong", {}, reason), " ", message),
    ...details,
  );
}

/**
 * @param {Entry[]} entries
 * @param {{rewinds: boolean}} options Whether a time leads to the view as it was then.
 * @returns {HTMLElement}
 */
export function eventsCard(entries, { rewinds }) {
  if (!entries.length) return card("Events", null, empty("Nothing has happened yet."));
  const newest = entries.slice(-MAX_ENTRIES).reverse();
  return card(
    "Events",
    muted("newest first"),
    table(
      "Events",
      [
        {
          title: "Time",
          label: "",
          cell: ({ time, position }) =>
            rewinds ? rowLink(hrefWith({ at: position, tab: null }), moment(time)) : moment(time),
        },
        {
          title: "Event",
          label: "",
          cell: ({ type, reason }) => (type === "Warning" ? badge(reason, "stuck") : reason),
        },
        newest.some((entry) => entry.pod) && { title: "Pod", cell: (entry) => entry.pod },
        { title: "Message", label: "", class: "wrap", cell: (entry) => entry.message },
      ],
      newest,
      (_, index) => entries.length - index,
    ),
    entries.length > newest.length && note(`The newest ${MAX_ENTRIES} of ${count(entries.length)}.`),
  );
}
