// The data of one view. A view reads what it needs each time that it is drawn; this fetches what is missing or due,
// and has the view drawn again. It polls: the event stream carries every sample of every job, and a browser has only
// six connections for all its tabs.

/** @import { ApiError } from "./api.js" */
import { asApiError, getJson } from "./api.js";

const POLL_MS = 1500;
// A request rests this many times as long as it took, so that a slow one cannot keep the service busy.
const REST_FACTOR = 4;
const MAX_RETRY_MS = 10_000;

/**
 * @template T
 * @typedef {{data?: T, error?: ApiError}} Result Both are set if the data is stale, and neither while it first loads.
 */

/**
 * @template T
 * @typedef {object} Options
 * @property {string | number} [version] Fetch again only when this changes.
 * @property {number} [everyMs]
 * @property {(url: string, previous: T | undefined) => Promise<T>} [load]
 */

/**
 * @typedef {object} Slot
 * @property {Result<any>} result
 * @property {string} [wanted] The URL that the view last asked for.
 * @property {string} [url] The URL that the result came from.
 * @property {string | number} [version]
 * @property {boolean} loading
 * @property {number} dueAt
 * @property {boolean} [outdated] The user has changed something since it was last asked for.
 */

/**
 * @param {string} url
 * @param {unknown} previous
 * @returns {Promise<any>} The same object if nothing has changed, so that its charts are not made again.
 */
async function loadJson(url, previous) {
  const data = await getJson(url);
  return JSON.stringify(data) === JSON.stringify(previous) ? previous : data;
}

export class Live {
  /** @type {Map<string, Slot>} */
  #slots = new Map();
  /** @type {Set<string>} */
  #read = new Set();
  #redraw;
  #answeredAt = Date.now();

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
  }

  /**
   * When `url` changes, the old result stays until the new one is there, and URLs in between are skipped.
   * @template T
   * @param {string} name
   * @param {string} url
   * @param {Options<T>} options
   * @returns {Result<T>}
   */
  read(name, url, options = {}) {
    const slot = this.#slots.get(name) ?? { result: {}, loading: false, dueAt: 0 };
    this.#slots.set(name, slot);
    this.#read.add(name);
    slot.wanted = url;
    const mayDiffer = options.version === undefined || options.version !== slot.version || slot.result.error;
    const due = mayDiffer && performance.now() >= slot.dueAt && !document.hidden;
    if (!slot.loading && (slot.url !== url || due || slot.outdated)) void this.#fetch(slot, url, options);
    return slot.result;
  }

  /**
   * Fetches everything again at once, so that an action shows without waiting for the next poll.
   * @returns {void}
   */
  refresh() {
    for (const slot of this.#slots.values()) slot.outdated = true;
    this.#redraw();
  }

  /**
   * Forgets what was not read since the last call.
   * @returns {void}
   */
  sweep() {
    for (const name of this.#slots.keys()) if (!this.#read.has(name)) this.#slots.delete(name);
    this.#read.clear();
  }

  /** @returns {ApiError[]} */
  get errors() {
    return [...this.#slots.values()].flatMap((slot) => slot.result.error ?? []);
  }

  /** @returns {boolean} Whether something that the view asked for has not come yet. */
  get busy() {
    return [...this.#slots.values()].some((slot) => slot.url !== slot.wanted);
  }

  /** @returns {{error: ApiError, since: number} | undefined} Set if some data could not be brought up to date. */
  get stale() {
    const error = [...this.#slots.values()].find(({ result }) => result.error && result.data !== undefined)?.result
      .error;
    return error && { error, since: this.#answeredAt };
  }

  /** @returns {number} The time for ages and durations. It stands still while the data is stale. */
  get now() {
    return this.stale?.since ?? Date.now();
  }

  /**
   * @template T
   * @param {Slot} slot
   * @param {string} url
   * @param {Options<T>} options
   * @returns {Promise<void>}
   */
  async #fetch(slot, url, { version, everyMs = POLL_MS, load = loadJson }) {
    const started = performance.now();
    const previous = slot.url === url ? slot.result.data : undefined;
    Object.assign(slot, { loading: true, outdated: false });
    try {
      slot.result = { data: await load(url, previous) };
      if (!this.stale) this.#answeredAt = Date.now();
    } catch (thrown) {
      const error = asApiError(thrown);
      slot.result = { data: error.isOutage ? previous : undefined, error };
    }
    const rest = Math.max(everyMs, REST_FACTOR * (performance.now() - started));
    const dueAt = performance.now() + (slot.result.error ? Math.min(rest, MAX_RETRY_MS) : rest);
    Object.assign(slot, { url, version, loading: false, dueAt });
    this.#redraw();
  }
}

/**
 * Remembers the last result, so that a view that is drawn often does its heavy work only when the data changes.
 * @template {unknown[]} Arguments
 * @template T
 * @param {(...values: Arguments) => T} compute
 * @returns {(...values: Arguments) => T}
 */
export function memo(compute) {
  /** @type {{values: Arguments, result: T} | undefined} */
  let last;
  return (...values) => {
    if (last?.values.length !== values.length || !last.values.every((value, index) => Object.is(value, values[index])))
      last = { values, result: compute(...values) };
    return last.result;
  };
}
