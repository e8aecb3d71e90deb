// Requests to the service, and the token that they carry.

/** @import { Query } from "./route.js" */
import { address } from "./route.js";

const ROOT = new URL("../api/v1/", import.meta.url);
const TOKEN_KEY = "trainledger.token";
const JSON_TYPE = "application/json";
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
  return url(["namespaces", namespace, section, name, ...(part ? part.split("/") : [])], { uid, ...query });
}

/** @typedef {{method?: string, body?: object, token?: string | null, patienceMs?: number}} Asking */

/**
 * @template T
 * @param {string} target
 * @param {Asking} options A patience of 0 has no end.
 * @param {(response: Response) => Promise<T>} read
 * @returns {Promise<T>}
 */
async function request(target, { method, body, token = pastedToken(), patienceMs = PATIENCE_MS }, read) {
  let response, refusal;
  try {
    response = await fetch(target, {
      method,
      body: body && JSON.stringify(body),
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": JSON_TYPE }) },
      cache: "no-store",
      // The service never redirects. A proxy does, to its sign-in page.
      redirect: "manual",
      signal: patienceMs ? AbortSignal.timeout(patienceMs) : null,
    });
    if (response.ok) return await read(response);
    refusal = await response.text();
  } catch {
    throw new ApiError(UNREACHABLE, "the service does not answer");
  }
  if (response.type === "opaqueredirect") throw new ApiError(REDIRECTED, "a proxy asks you to sign in");
  throw new ApiError(response.status, statusMessage(refusal) ?? `the answer was HTTP ${response.status}`);
}

/** @type {(target: string, options?: Asking & {most?: number}) => Promise<string>} It reads `most` characters. */
export const getText = (target, { most, ...options } = {}) =>
  request(target, options, (response) => (most && response.body ? beginning(response.body, most) : response.text()));

/** @type {(target: string) => Promise<Blob>} A model may take any time to come. */
export const getFile = (target) => request(target, { patienceMs: 0 }, (response) => response.blob());

/** @type {(method: "POST" | "PUT" | "DELETE", target: string, body?: object) => Promise<any>} */
export const send = async (method, target, body) => JSON.parse(await getText(target, { method, body }));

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
