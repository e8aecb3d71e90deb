// The files that a job wrote or, on a cluster, where it wrote them.

/** @import { Live, Result } from "./live.js" */
/** @import { Column } from "./table.js" */
/** @import { Artifact, Job } from "./types.js" */
import { urlOf } from "./api.js";
import { pageOf, pager, textField } from "./controls.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { bytes, count } from "./format.js";
import { ago, card, empty, loaded, named, note } from "./parts.js";
import { table } from "./table.js";

const PAGE_SIZE = 50;
const POLL_MS = 5000;

/**
 * @param {Job} job
 * @param {Artifact} artifact
 * @returns {HTMLElement}
 */
function download(job, { path }) {
  const filename = path.slice(path.lastIndexOf("/") + 1);
  const options = { label: `Download ${path}`, class: "row-link" };
  return downloadButton("Download", urlOf("jobs", job, "artifact", { path }), filename, options);
}

/**
 * @param {Job} job
 * @param {boolean} hasFiles
 * @param {number} now
 * @returns {(Column<Artifact> | false)[]}
 */
function columns(job, hasFiles, now) {
  return [
    { title: "Path", label: "", cell: ({ path }) => named(path) },
    { title: "Address", class: "wrap", cell: ({ address }) => h("code", {}, address) },
    hasFiles && { title: "Size", class: "number", cell: (item) => item.bytes !== undefined && bytes(item.bytes) },
    hasFiles && { title: "Written", class: "number", cell: ({ modifiedAt }) => modifiedAt && ago(modifiedAt, now) },
    hasFiles && { title: "File", label: "", cell: (item) => item.bytes !== undefined && download(job, item) },
  ];
}

/**
 * @param {Live} live
 * @param {Job} job
 * @param {Record<string, string>} query
 * @returns {HTMLElement}
 */
export function artifactsCard(live, job, { path = "" }) {
  /** @type {Result<{items: Artifact[], truncated: boolean}>} */
  const result = live.read("artifacts", urlOf("jobs", job, "artifacts"), { everyMs: POLL_MS });
  const body = loaded(result, ({ items, truncated }) => {
    if (!items.length)
      return empty("No artifacts. A job keeps what it writes to ", h("code", {}, "$TRAINLEDGER_OUTPUT_DIR"), ".");
    const hasFiles = items.some((item) => item.bytes !== undefined);
    const matching = items.filter((item) => item.path.toLowerCase().includes(path.toLowerCase()));
    const page = pageOf(matching, PAGE_SIZE);
    return [
      page.total
        ? table("Artifacts", columns(job, hasFiles, live.now), page.rows, (item) => item.address)
        : empty("No artifacts match."),
      !hasFiles && note("The service has only the addresses of these, so they cannot be downloaded here."),
      truncated && note(`Only the first ${count(items.length)} files are listed.`),
      pager(page),
    ];
  });
  return card("Artifacts", textField("path", "Path", "any part"), body);
}
