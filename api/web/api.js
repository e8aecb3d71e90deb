// Requests to the service, and the token that they carry.

/** @import { Query } from "./route.js" */
import { address } from "./route.js";

const ROOT = new URL("../api/v1/", import.meta.url);
const TOKEN_KEY = "trainledger.token";
const PATIENCE_MS = 60_000;

export const UNREACHABLE = 0;
export const REDIRECTED = 302;
export const UNAUTHORIZED = 401;

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** @returns {boolean} Whether it says nothing about the thing that was asked for. */
  get isOutage() {
    return this.status === UNREACHABLE || this.status === 429 || this.status >= 500;
  }
}

/** @type {(error: unknown) => ApiError} */
export const asApiError = (error) => (error instanceof ApiError ? error : new ApiError(500, String(error)));

/** @type {() => string | null} */
export const pastedToken = () => sessionStorage.getItem(TOKEN_KEY);

/** @type {(token: string | null) => void} */
export const keepToken = (token) =>
  token ? sessionStorage.setItem(TOKEN_KEY, token) : sessionStorage.removeItem(TOKEN_KEY);

/** @type {(path: string[], query?: Query) => string} */
export const url = (path, query) => new URL(address(path, query), ROOT).href;

/**
 * A route of one job or study.
 * @param {"jobs" | "studies"} section
 * @param {{namespace: string, name: string, uid?: string}} subject
 * @param {string} part
 * @param {Query} query
 * @returns {string}
 */
export function urlOf(section, { namespace, name, uid }, part = "", query = {}) {
  return url(["namespaces", namespace, section, name, ...(part ? [part] : [])], { uid, ...query });
}

/**
 * @param {string} target
 * @param {{token?: string | null, patienceMs?: number, most?: number}} options Reading stops after `most` characters.
 * @returns {Promise<string>}
 */
export async function getText(target, { token = pastedToken(), patienceMs = PATIENCE_MS, most } = {}) {
  let response, body;
  try {
    response = await fetch(target, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      // The service never redirects. A proxy does, to its sign-in page.
      redirect: "manual",
      signal: AbortSignal.timeout(patienceMs),
    });
    body = await (most && response.body ? beginning(response.body, most) : response.text());
  } catch {
    throw new ApiError(UNREACHABLE, "the service does not answer");
  }
  if (response.type === "opaqueredirect") throw new ApiError(REDIRECTED, "a proxy asks you to sign in");
  if (!response.ok)
    throw new ApiError(response.status, statusMessage(body) ?? `the answer was HTTP ${response.status}`);
  return body;
}

/**
 * @param {ReadableStream<BufferSource>} body
 * @param {number} most
 * @returns {Promise<string>}
 */
async function beginning(body, most) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (text.length < most) {
    const { done, value } = await reader.read();
    if (done) return text;
    text += value;
  }
  await reader.cancel();
  return text.slice(0, most);
}

/** @type {(target: string) => Promise<any>} */
export const getJson = async (target) => JSON.parse(await getText(target));

/**
 * @param {string} body
 * @returns {string | undefined} Nothing for a proxy's error page.
 */
function statusMessage(body) {
  try {
    return JSON.parse(body).message;
  } catch {
    return undefined;
  }
}
