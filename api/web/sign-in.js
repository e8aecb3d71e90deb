// How a token gets to the page: by a link, or by the form that replaces any view while the service wants one.

import { UNAUTHORIZED, asApiError, getText, keepToken, pastedToken, url } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { note } from "./parts.js";
import { decode, href, rewrite } from "./route.js";

const LINK = "#token=";
const NOT_A_TOKEN = "That is not a token.";

let refusal = "";
/** @type {string | undefined} */
let linked;

/** @type {(token: string) => boolean} Whether a header can carry it. */
const isToken = (token) => /^[\x20-\x7e]+$/.test(token);

/**
 * Moves a link's token out of the address, and so out of the tab's history.
 * @returns {boolean} Whether there was one.
 */
export function takeLinkedToken() {
  if (!location.hash.startsWith(LINK)) return false;
  linked = decode(location.hash.slice(LINK.length)).trim();
  rewrite(href(["jobs"]));
  keepToken(isToken(linked) ? linked : null);
  refusal = isToken(linked) ? "" : NOT_A_TOKEN;
  return true;
}

/**
 * @param {string} token
 * @returns {Promise<string>} Why it will not do; empty if it will.
 */
async function check(token) {
  if (!isToken(token)) return NOT_A_TOKEN;
  try {
    await getText(url(["session"]), { token });
    return "";
  } catch (thrown) {
    const error = asApiError(thrown);
    return error.status === UNAUTHORIZED ? "The service does not accept this token." : `${capital(error.message)}.`;
  }
}

/**
 * @param {(token: string) => void} useToken
 * @param {() => void} redraw
 * @returns {HTMLElement}
 */
export function signIn(useToken, redraw) {
  if (pastedToken()) {
    const what = pastedToken() === linked ? "The link's token is not" : "Your token is no longer";
    refusal = `${what} accepted. It may have expired.`;
    keepToken(null);
  }

  /**
   * @param {SubmitEvent & {target: HTMLFormElement}} event
   * @returns {Promise<void>}
   */
  async function submit(event) {
    event.preventDefault();
    const token = String(new FormData(event.target).get("token")).trim();
    refusal = await check(token);
    if (refusal) redraw();
    else useToken(token);
  }

  const input = h("input", { type: "password", name: "token", autocomplete: "off", required: true });
  return h(
    "form",
    { class: "sign-in card", onsubmit: submit },
    h("h1", {}, "Sign in"),
    h("label", { class: "field" }, h("span", {}, "Token"), input),
    refusal && h("p", { class: "problem", role: "alert" }, refusal),
    h("button", { class: "primary" }, "Sign in"),
    note(
      "On a cluster, paste a Kubernetes token, such as that of ",
      h("code", {}, "kubectl create token ACCOUNT"),
      ".",
    ),
    note("A local service keeps its token in ", h("code", {}, "~/.local/state/trainledger/token"), "."),
    note("This tab keeps the token until you close it or sign out."),
  );
}

/** @returns {HTMLElement} */
export function proxySignIn() {
  return h(
    "div",
    { class: "sign-in card" },
    h("h1", {}, "Signed out"),
    note("The proxy in front of the service asks you to sign in again."),
    h("button", { class: "primary", onclick: () => location.reload() }, "Sign in"),
  );
}
