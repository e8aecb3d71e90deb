// Everything that chooses what is shown is in the URL's fragment: #/jobs/NAMESPACE/NAME?tab=output.

/** @typedef {Record<string, string | number | null | undefined>} Query Empty values are left out. */
/** @typedef {{path: string[], query: Record<string, string>}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? ["", "", ""];
  const segments = path.split("/").filter(Boolean).map(decode);
  return { path: segments.length ? segments : ["jobs"], query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} segment
 * @returns {string}
 */
export function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/**
 * @param {string[]} path
 * @param {Query} query
 * @returns {string}
 */
export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, `${value}`]]));
  return path.map(encodeURIComponent).join("/") + (pairs.length ? `?${new URLSearchParams(pairs)}` : "");
}

/** @type {(path: string[], query?: Query) => string} */
export const href = (path, query) => `#/${address(path, query)}`;

/** @type {(section: "jobs" | "studies", to: {namespace: string, name: string, uid: string}) => string} */
export const hrefOf = (section, { namespace, name, uid }) => href([section, namespace, name], { uid });

/**
 * The present view, with these parameters changed.
 * @param {Query} changes
 * @returns {string}
 */
export function hrefWith(changes) {
  const { path, query } = currentRoute();
  return href(path, { ...query, ...changes });
}

/**
 * Puts another address in this step of the history, without drawing the view again.
 * @param {string} target
 * @returns {void}
 */
export function rewrite(target) {
  history.replaceState(history.state, "", target);
}

/**
 * @param {Query} changes
 * @param {{replace?: boolean}} options `replace` adds no step for the Back button.
 * @returns {void}
 */
export function change(changes, { replace = false } = {}) {
  if (replace) location.replace(hrefWith(changes));
  else location.hash = hrefWith(changes);
}
