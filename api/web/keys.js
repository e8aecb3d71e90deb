// Shortcuts. An element claims one with `aria-keyshortcuts`.

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
export function onKey(event) {
  // Some layouts need AltGr, which reads as Ctrl and Alt, for the brackets.
  if ((event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph")) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target instanceof HTMLElement && event.target.matches("input:not([type=range], [type=checkbox]), select")) {
    if (event.key === "Escape") document.querySelector("main")?.focus({ preventScroll: true });
    return;
  }
  if (event.key === "/") all(".filters input, .tools [name=find], .tools select")[0]?.focus();
  else if (event.key === "j") moveToRow(1);
  else if (event.key === "k") moveToRow(-1);
  else if (event.key === "x") all("tbody tr:focus-within [type=checkbox]")[0]?.click();
  else {
    const claimant = all("[aria-keyshortcuts]").find((item) => item.getAttribute("aria-keyshortcuts") === event.key);
    if (!claimant) return;
    claimant.click();
  }
  event.preventDefault();
}

/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => [...document.querySelectorAll(selector)].filter((item) => item instanceof HTMLElement);

/**
 * @param {number} step
 * @returns {void}
 */
function moveToRow(step) {
  const links = all(".row-link");
  const present = links.findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  links[present < 0 ? 0 : present + step]?.focus();
}
