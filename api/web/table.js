/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { shorten } from "./format.js";
import { hrefWith } from "./route.js";

const LONGEST_TITLE = 32;

/**
 * @template Row
 * @typedef {object} Column
 * @property {Child} title
 * @property {string} [label] What a narrow screen puts beside each cell, if not the title.
 * @property {(row: Row) => Child} cell
 * @property {string} [class] `number` aligns right; `wide` takes the spare width; `wrap` also breaks lines.
 * @property {"ascending" | "descending"} [sorted]
 */

/** @type {(column: Column<any>) => string} */
const labelOf = ({ title, label }) => label ?? (typeof title === "string" ? title : "");

/**
 * @template Row
 * @param {string} label
 * @param {(Column<Row> | false)[]} wanted
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string | number} key What stays the same when a row changes or moves.
 * @returns {HTMLElement}
 */
export function table(label, wanted, rows, key) {
  const columns = wanted.filter((column) => column !== false);
  const head = columns.map((column) =>
    h("th", { scope: "col", class: column.class, "aria-sort": column.sorted }, column.title),
  );
  const body = rows.map((row, index) =>
    h(
      "tr",
      { "data-key": key(row, index) },
      columns.map((column) => h("td", { class: column.class, "data-label": labelOf(column) }, column.cell(row))),
    ),
  );
  return h(
    "div",
    { class: "scroller" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/**
 * A heading that sorts by its column, or turns the order round if it already does.
 * @param {string} title
 * @param {string} sort
 * @param {{sort: string, descending: boolean}} present
 * @param {boolean} descendsAtFirst
 * @returns {Pick<Column<any>, "title" | "label" | "sorted">}
 */
export function sortHeading(title, sort, present, descendsAtFirst = false) {
  const active = sort === present.sort;
  const descending = active ? !present.descending : descendsAtFirst;
  const label = shorten(title, LONGEST_TITLE);
  return {
    title: h("a", { href: hrefWith({ sort, order: descending ? "desc" : "asc", page: null }), title }, label),
    label,
    sorted: active ? (present.descending ? "descending" : "ascending") : undefined,
  };
}

/**
 * The link that the keys j and k go to.
 * @param {string} href
 * @param {Child} text
 * @returns {HTMLElement}
 */
export function rowLink(href, text) {
  return h("a", { class: "row-link named", href }, text);
}
