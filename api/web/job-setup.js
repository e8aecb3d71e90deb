// A job's command, parameters, code and environment.

/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Job } from "./types.js" */
import { codeDiff } from "./code-diff.js";
import { h } from "./dom.js";
import { card, loaded } from "./parts.js";
import { readSetup, settingsOf } from "./setup.js";

/**
 * @param {string} title
 * @param {Map<string, string>} settings
 * @returns {Child}
 */
function settingsCard(title, settings) {
  const entries = [...settings].map(([name, text]) =>
    h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, h("code", {}, text))),
  );
  return entries.length > 0 && card(title, null, h("dl", { class: "entries settings" }, entries));
}

/**
 * @param {Live} live
 * @param {Job} job
 * @returns {Child}
 */
export function setupTab(live, job) {
  return loaded(readSetup(live, job), (setup) => [
    Object.entries(settingsOf(setup)).map(([group, settings]) => settingsCard(group, settings)),
    setup.code &&
      setup.commit &&
      card("Uncommitted changes", null, codeDiff(live, job, undefined, "No file differed from the commit.")),
  ]);
}
