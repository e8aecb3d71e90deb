// Light or dark: the system's choice, until the user makes another.

import { h } from "./dom.js";

const KEY = "trainledger.theme";
const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

root.dataset.theme = localStorage.getItem(KEY) ?? "";

/** @returns {void} */
function toggle() {
  const system = systemIsDark.matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = other === system ? "" : other;
  localStorage.setItem(KEY, root.dataset.theme);
}

/** @returns {HTMLElement} */
export function themeButton() {
  const label = "Switch between light and dark";
  return h("button", { class: "theme", "aria-label": label, title: label, onclick: toggle });
}
