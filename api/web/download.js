// Saves a file of the service. A plain link could not carry the token.

import { asApiError, getFile } from "./api.js";
import { tell } from "./dialog.js";
import { h } from "./dom.js";
import { problem } from "./parts.js";

/** @type {Set<string>} */
const underWay = new Set();

/**
 * @param {string} url
 * @param {string} filename
 * @returns {Promise<void>}
 */
async function save(url, filename) {
  if (underWay.has(url)) return;
  underWay.add(url);
  try {
    const file = URL.createObjectURL(await getFile(url));
    h("a", { href: file, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(file), 60_000);
  } catch (error) {
    tell(`${filename} was not saved`, problem(asApiError(error), "Cannot be loaded"));
  }
  underWay.delete(url);
}

/**
 * @param {string} text
 * @param {string} url
 * @param {string} filename
 * @param {{label?: string, class?: string}} options
 * @returns {HTMLElement}
 */
export function downloadButton(text, url, filename, { label, class: kind } = {}) {
  const attributes = { class: kind, "data-key": "download", "aria-label": label };
  return h("button", { ...attributes, onclick: () => save(url, filename) }, underWay.has(url) ? "Fetching…" : text);
}

/** @type {(url: string, filename: string) => HTMLElement} */
export const csvButton = (url, filename) => downloadButton("Download CSV", url, filename, { label: "Download CSV" });
