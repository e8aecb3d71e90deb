// Asks before an action, and says why it was refused. A dialog is built once and never drawn again.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
import { ApiError, UNREACHABLE, asApiError } from "./api.js";
import { h, morph } from "./dom.js";
import { problem } from "./parts.js";

// Nothing came back from the service, or from the service to a proxy.
const UNANSWERED = [UNREACHABLE, 502, 504];

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} [text]
 * @property {Child} [fields]
 * @property {string} verb
 * @property {boolean} [destructive] Then the focus starts on Cancel.
 * @property {() => Promise<unknown>} perform If it throws, the dialog stays and says why.
 */

/** @returns {void} */
export function closeDialog() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * @param {string} title
 * @param {(close: () => void) => Child} content
 * @returns {HTMLDialogElement}
 */
function show(title, content) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: title });
  morph(
    dialog,
    h("h2", {}, title),
    content(() => dialog.close()),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {Child} text
 * @returns {void}
 */
export function tell(title, text) {
  show(title, (close) => [text, h("div", { class: "actions" }, h("button", { onclick: close }, "Close"))]);
}

/**
 * @param {Live} live
 * @param {Question} question
 * @returns {void}
 */
function ask(live, { title, text, fields, verb, destructive, perform }) {
  const refusal = h("div", { class: "refusal" });
  const confirm = h("button", { class: destructive ? "primary destructive" : "primary" }, verb);

  /**
   * @param {SubmitEvent} event
   * @returns {Promise<void>}
   */
  async function submit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    morph(refusal);
    try {
      await perform();
      dialog.close();
    } catch (thrown) {
      const error = asApiError(thrown);
      const advice = UNANSWERED.includes(error.status) && " It may have been done, so look before you try again.";
      const why = problem(error, advice ? "No answer" : "Not done", advice);
      // Closing the dialog does not call the request back.
      if (dialog.open) morph(refusal, why);
      else tell(title, why);
    }
    confirm.ariaDisabled = null;
    live.refresh();
  }

  const dialog = show(title, (close) => {
    const cancel = h("button", { type: "button", autofocus: destructive, onclick: close }, "Cancel");
    const buttons = h("div", { class: "actions" }, confirm, cancel);
    return h("form", { onsubmit: submit }, text && h("p", {}, text), fields, refusal, buttons);
  });
}

/**
 * @param {Live} live
 * @param {string} text
 * @param {() => Question} question
 * @param {{key?: string, label?: string}} options Buttons that take each other's place share a key, and so the focus.
 * @returns {HTMLElement}
 */
export function actionButton(live, text, question, { key = text, label } = {}) {
  const attributes = { "data-key": key, "aria-label": label, "aria-haspopup": "dialog" };
  return h("button", { ...attributes, onclick: () => ask(live, question()) }, text);
}

/** @typedef {{node: HTMLElement, readonly value: string, readonly changed: boolean}} Field */

/**
 * @param {string} label
 * @param {string} initial
 * @param {Attributes} attributes With `rows`, it takes several lines.
 * @returns {Field}
 */
export function formField(label, initial = "", attributes = {}) {
  const made = h(attributes.rows ? "textarea" : "input", { autocomplete: "off", spellcheck: "false", ...attributes });
  const input = Object.assign(made, { value: initial });
  // Read back, since a field changes line breaks.
  const shown = input.value;
  return {
    node: h("label", { class: "field" }, h("span", {}, label), input),
    get value() {
      return input.value;
    },
    get changed() {
      return input.value !== shown;
    },
  };
}

/** @type {(field: Field) => string[]} */
export const linesOf = ({ value }) => value.split("\n").flatMap((line) => line.trim() || []);

/** @type {(message: string) => ApiError} */
export const badInput = (message) => new ApiError(400, message);
