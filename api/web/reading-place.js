// Keeps the reader's place for each step of the history. The browser would restore it before the data is there.

/** @typedef {{y: number, link: string | null}} Place How far down, and the target of the row's link in focus. */

/** @type {Map<number, Place>} */
const places = new Map();
/** @type {number | undefined} */
let step;
/** @type {Place | "view" | "table" | undefined} Where to go, once there is something to go to. */
let wanted;

/** @type {() => Place} */
const here = () => ({ y: scrollY, link: document.activeElement?.closest(".row-link")?.getAttribute("href") ?? null });

/**
 * Call it before the document changes.
 * @param {"view" | "table" | undefined} start Whose top to show, if this step of the history is a new one.
 * @returns {void}
 */
export function notePlace(start) {
  if (step !== undefined && history.state?.step === step) return;
  if (step !== undefined) places.set(step, typeof wanted === "object" ? wanted : here());
  if (!history.state?.step) history.replaceState({ step: Math.random() }, "");
  wanted = places.get(history.state.step) ?? history.state.place ?? start;
  step = history.state.step;
}

/**
 * Call it after the document has changed.
 * @param {boolean} complete Whether the view has all its data, and so its full height.
 * @returns {void}
 */
export function goToPlace(complete) {
  if (wanted === "view") {
    scrollTo(0, 0);
  } else if (wanted === "table") {
    const card = document.querySelector("main table")?.closest(".card");
    if (card && card.getBoundingClientRect().top < 0) card.scrollIntoView();
  } else if (wanted) {
    const { y, link } = wanted;
    scrollTo(0, y);
    if (!complete) return;
    const row = link && document.querySelector(`.row-link[href="${CSS.escape(link)}"]`);
    if (row instanceof HTMLElement) row.focus({ preventScroll: true });
  }
  wanted = undefined;
}

history.scrollRestoration = "manual";
// A reader who moves on while the view loads is not pulled back.
for (const type of ["wheel", "touchmove", "pointerdown"])
  addEventListener(type, () => (wanted = undefined), { passive: true });
// For a reload, or the way back from another site.
addEventListener("beforeunload", () => history.replaceState({ ...history.state, place: here() }, ""));
