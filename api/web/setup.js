// What a job was run with, as named texts.

/** @import { Live, Result } from "./live.js" */
/** @import { Job, Setup } from "./types.js" */
import { urlOf } from "./api.js";
import { commandLine } from "./format.js";

/** @typedef {"Parameters" | "Setup" | "Resources" | "Environment"} Group */

/** @type {(live: Live, job: Job) => Result<Setup>} A job can be edited while it is suspended. */
export const readSetup = (live, job) =>
  live.read(`setup ${job.uid}`, urlOf("jobs", job, "setup"), {
    version: job.phase === "Running" ? `attempt ${job.attempts.length}` : job.position,
  });

/**
 * @param {Setup} setup
 * @returns {Record<Group, Map<string, string>>} Without what is not known.
 */
export function settingsOf({ command, commit, code, image, runtime, nodes, parameters, resources, env }) {
  const general = { Command: commandLine(command), Commit: commit, Code: code, Image: image, Runtime: runtime };
  return {
    Setup: new Map(Object.entries({ ...general, Nodes: nodes ? String(nodes) : "" }).filter(([, text]) => text)),
    Parameters: new Map(Object.entries(parameters)),
    Resources: new Map(Object.entries(resources)),
    Environment: new Map(Object.entries(env)),
  };
}
