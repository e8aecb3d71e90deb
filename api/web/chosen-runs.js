// The runs to compare, as the address holds them: runs=NAMESPACE/NAME/UID,NAMESPACE/NAME/UID.

/** @import { Reference } from "./types.js" */
import { currentRoute } from "./route.js";

// Six colours, solid and dashed.
export const MAX_CHOSEN = 12;

/** @returns {Reference[]} Each once. A part that a link lacks is empty. */
export function chosenRuns() {
  const texts = new Set(currentRoute().query.runs?.split(",").filter(Boolean));
  return [...texts].map((text) => {
    const [namespace, name = "", uid = ""] = text.split("/");
    return { namespace, name, uid };
  });
}

/** @type {(runs: Reference[]) => string} */
export const runsText = (runs) => runs.map(({ namespace, name, uid }) => `${namespace}/${name}/${uid}`).join(",");
