// Views build fresh nodes, and `morph` brings the document in line with them. Nothing here parses markup: a string
// can only become a text node or the value of an attribute.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {{[index: number]: Child} & Pick<unknown[], "flat">} Children An array; JSDoc cannot say `Child[]` here. */
/** @typedef {(event: any) => void} Handler */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes `onX` is a handler. */

/** @type {WeakMap<Element, Map<string, Handler>>} */
const handlers = new WeakMap();

/**
 * An element that draws its own content, because that depends on its size or on what the user is doing with it.
 * @template Model
 */
export class Widget extends HTMLElement {
  /** @param {Model} model */
  constructor(model) {
    super();
    this.model = model;
    this.observer = new ResizeObserver(() => this.draw());
  }

  /** @returns {void} */
  connectedCallback() {
    this.draw();
    this.observer.observe(this);
  }

  /** @returns {void} */
  disconnectedCallback() {
    this.observer.disconnect();
  }

  /** @returns {void} */
  draw() {}
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Gives `parent` these children, keeping the nodes that it has where it can, and with them focus, selection, scroll
 * positions and half-typed text. Siblings that come and go need a `data-key`.
 * @param {Element} parent
 * @param {Child[]} children
 * @returns {void}
 */
export function morph(parent, ...children) {
  patchChildren(parent, nodes(children));
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {T}
 */
function fill(element, attributes, children) {
  /** @type {Map<string, Handler>} */
  const own = new Map();
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") own.set(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  listen(element, own);
  for (const node of nodes(children)) element.appendChild(node);
  return element;
}

/** @type {(children: Child[]) => Node[]} */
const nodes = (children) =>
  children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child == null || child === false || child === "") return [];
    return child instanceof Node ? child : new Text(String(child));
  });

/**
 * @param {Element} element
 * @param {Map<string, Handler> | undefined} wanted
 * @returns {void}
 */
function listen(element, wanted) {
  for (const [type, handler] of handlers.get(element) ?? []) element.removeEventListener(type, handler);
  for (const [type, handler] of wanted ?? []) element.addEventListener(type, handler);
  if (wanted?.size) handlers.set(element, wanted);
  else handlers.delete(element);
}

/** @type {(node: Node) => string} */
const identity = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.classList[0]}` : node.nodeName;

/**
 * @param {Element} parent
 * @param {Node[]} fresh
 * @returns {void}
 */
function patchChildren(parent, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(identity(node)) ?? [];
    alike.push(node);
    spare.set(identity(node), alike);
  }
  const kept = fresh.map((node) => spare.get(identity(node))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const [index, node] of fresh.entries()) {
    const live = kept[index];
    // A node that is moved loses the focus, so those in its way are taken out, and put back when their turn comes.
    while (next && next !== live && live?.contains(document.activeElement)) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (live === next) next = live.nextSibling;
    else parent.insertBefore(live ?? node, next);
    if (live) patch(live, node);
  }
}

/**
 * @param {Node} live
 * @param {Node} fresh
 * @returns {void}
 */
function patch(live, fresh) {
  if (live instanceof Widget && fresh instanceof Widget) {
    if (live.model === fresh.model) return;
    live.model = fresh.model;
    live.draw();
  } else if (live instanceof Element && fresh instanceof Element) {
    const chosen = fresh instanceof HTMLSelectElement ? fresh.value : null;
    patchAttributes(live, fresh);
    listen(live, handlers.get(fresh));
    patchChildren(live, [...fresh.childNodes]);
    if (live instanceof HTMLSelectElement && chosen !== null && live.value !== chosen) live.value = chosen;
    if (live instanceof HTMLInputElement) live.checked = fresh.hasAttribute("checked");
  } else if (live.nodeValue !== fresh.nodeValue) {
    live.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {Element} live
 * @param {Element} fresh
 * @returns {void}
 */
function patchAttributes(live, fresh) {
  for (const name of live.getAttributeNames()) {
    // Whether <details> is open is up to the user.
    if (name !== "open" && !fresh.hasAttribute(name)) live.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "open" || live.getAttribute(name) === value) continue;
    live.setAttribute(name, value);
    if (name === "value" && live instanceof HTMLInputElement && live.value !== value) live.value = value;
  }
}
