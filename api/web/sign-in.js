// What is shown in place of any view while the service wants a token.

import { UNAUTHORIZED, asApiError, getText, keepToken, pastedToken, url } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { note } from "./parts.js";

let refusal = "";

/**
 * @param {string} token
 * @returns {Promise<string>} Why it will not do; empty if it will.
 */
async function check(token) {
  if (!/^[\x20-\x7e]+$/.test(token)) return "That is not a token.";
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
    refusal = "Your token is no longer accepted. It may have expired.";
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
