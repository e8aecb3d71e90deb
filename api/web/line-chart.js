// Lines, steps and dots on two axes. The pointer or the arrow keys read a point; a click or Enter follows its link.

import { Widget, h, morph, svg } from "./dom.js";
import { count, duration, number, plural, value } from "./format.js";
import { Scale } from "./scale.js";

/**
 * @typedef {object} Point
 * @property {number} x
 * @property {number} y
 * @property {number} [raw] What `y` was before smoothing.
 * @property {string} [text] The value as it was given.
 * @property {string} [place] What to call its `x`, if the axis does not say enough.
 * @property {string} [href]
 * @property {boolean} [startsAnew] It is not joined to the point before.
 * @property {boolean} [undone] It is of work that was lost, and is drawn apart.
 */
/** @typedef {{label: string, tone: string, points: Point[], shape?: "steps" | "dots", href?: string}} Line */
/** @typedef {"step" | "point" | "time" | "trial" | "value"} Axis */
/** @typedef {{x: number, to?: number, label: string}} Mark An upright line. What was lost from there `to` is shaded. */
/**
 * @typedef {object} Plot
 * @property {string} label
 * @property {Axis} x
 * @property {string} [across] What an axis of values shows.
 * @property {boolean} log
 * @property {Line[]} lines
 * @property {Line} [outline] It is drawn behind the lines, and has no points to read.
 * @property {number | null} [goal]
 * @property {Mark[]} [marks]
 * @property {boolean} [showsRaw] Whether a smoothed line has its raw values behind it.
 */

const MARGIN = { top: 20, right: 14, bottom: 22 };
const CHARACTER_WIDTH = 7;
const MANY_DOTS = 500;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 7 });

/** @type {(tick: number) => string} */
const tickText = (tick) => (Math.abs(tick) >= 1e4 && Math.abs(tick) < 1e15 ? COMPACT.format(tick) : number(tick, 8));

/** @type {(point: Point) => boolean} */
const isUndone = (point) => !!point.undone;

/** @type {(line: Line) => Line[]} None if it is not smoothed. */
const beforeSmoothing = (line) =>
  line.points.some(({ raw }) => raw !== undefined)
    ? [{ ...line, points: line.points.map((point) => ({ ...point, y: point.raw ?? point.y })) }]
    : [];

/** @extends {Widget<Plot>} */
export class LineChart extends Widget {
  #picture = svg("svg", { "aria-hidden": "true" });
  // Apart from the picture, so that moving the pointer does not paint thousands of points again.
  #marker = svg("svg", { class: "marker", "aria-hidden": "true" });
  #readout = h("output");
  /** @type {{line: number, point: number} | undefined} */
  #cursor;
  /** @type {(x: number) => number} */
  #left = () => 0;
  /** @type {(y: number) => number} */
  #top = () => 0;

  /** @param {Plot} plot */
  constructor(plot) {
    super(plot);
    /** @type {(event: PointerEvent) => void} */
    const hover = (event) => this.#point(this.#nearest(event.offsetX, event.offsetY));
    this.addEventListener("pointermove", hover);
    this.addEventListener("pointerdown", hover);
    this.addEventListener("pointerleave", () => this.#point(undefined));
    this.addEventListener("blur", () => this.#point(undefined));
    this.addEventListener("click", () => this.#follow());
    this.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @returns {void} */
  draw() {
    const { label, lines, log, goal, marks = [], showsRaw, outline, across, x: unit } = this.model;
    if (!this.firstChild) this.append(this.#picture, this.#marker, this.#readout);
    Object.assign(this, { tabIndex: 0, role: "group", ariaLabel: `Chart of ${label} by ${across ?? unit}` });

    const points = lines.flatMap((line) => line.points);
    const xs = Scale.covering([...points, ...marks].map(({ x }) => x));
    const rawLines = showsRaw ? lines.flatMap(beforeSmoothing) : [];
    const heights = [...lines, ...rawLines].flatMap((line) => line.points.map((point) => point.y));
    const ys = Scale.covering([goal ?? NaN, ...heights], log);
    const bottom = this.clientHeight - MARGIN.bottom;
    const right = this.clientWidth - MARGIN.right;
    const yTicks = ys.ticks(Math.max(bottom / 38, 2));
    const left = 10 + CHARACTER_WIDTH * Math.max(3, ...yTicks.map((tick) => tickText(tick).length));
    this.#left = (x) => Math.round(10 * (left + 4 + xs.share(x) * (right - left - 4))) / 10;
    this.#top = (y) => Math.round(10 * (bottom - 4 - ys.share(y) * (bottom - 4 - MARGIN.top))) / 10;

    const steps = unit === "time" ? "seconds" : unit === "value" ? "any" : "whole";
    const xTicks = xs.ticks(Math.max((right - left) / 90, 3), steps);
    const lost = points.filter((point) => !Number.isFinite(this.#top(point.y)));
    const why = log ? "not finite or not positive" : "not finite";
    morph(
      this.#picture,
      svg("path", { class: "grid", d: yTicks.map((tick) => `M${left} ${this.#top(tick)}H${right}`).join("") }),
      svg("path", { class: "axis", d: `M${left} ${bottom}H${right}` }),
      yTicks.map((tick) => svg("text", { class: "y", x: left - 6, y: this.#top(tick) }, tickText(tick))),
      xTicks.map((tick) =>
        svg(
          "text",
          { class: "x", x: this.#left(tick), y: bottom + 15 },
          unit === "time" ? duration(tick) : tickText(tick),
        ),
      ),
      goal != null &&
        Number.isFinite(this.#top(goal)) && [
          svg("path", { class: "goal", d: `M${left} ${this.#top(goal)}H${right}` }),
          svg("text", { class: "goal", x: left + 4, y: this.#top(goal) - 4 }, "goal"),
        ],
      marks.map(({ x, to }) => {
        if (to === undefined) return null;
        const width = Math.min(this.#left(to), right) - this.#left(x);
        return svg("rect", { class: "lost", x: this.#left(x), y: MARGIN.top, width, height: bottom - MARGIN.top });
      }),
      marks.length > 0 &&
        svg("path", { class: "mark", d: marks.map(({ x }) => `M${this.#left(x)} ${MARGIN.top}V${bottom}`).join("") }),
      lost.length === 0 && this.#markLabels(marks, right),
      outline && svg("path", { class: `outline line faint ${outline.tone}`, d: this.#trace(outline) }),
      rawLines.map((line) => svg("path", { class: `raw ${line.tone}`, d: this.#trace(line) })),
      lines
        .filter((line) => line.points.some(isUndone))
        .map((line) => svg("path", { class: "undone line", d: this.#trace(line, isUndone) })),
      lines.map((line) => {
        const shape = line.shape === "dots" ? `dots ${points.length > MANY_DOTS ? "many" : ""}` : "";
        return svg("path", {
          class: `line ${shape} ${line.tone} ${line.points.length === 1 ? "dots" : ""}`,
          d: this.#trace(line, (point) => !isUndone(point)),
        });
      }),
      lost.length > 0 && [
        svg("path", { class: "lost", d: lost.map((point) => `M${this.#left(point.x)} ${MARGIN.top - 4}v7`).join("") }),
        svg("text", { class: "lost", x: left, y: 10 }, `${plural(lost.length, "value")} ${why}`),
      ],
    );
    this.#point(this.#cursor);
  }

  /**
   * @param {Mark[]} marks
   * @param {number} limit The right edge.
   * @returns {SVGElement[]} Those that have room, from the right.
   */
  #markLabels(marks, limit) {
    return marks
      .toSorted((a, b) => a.x - b.x)
      .reverse()
      .flatMap(({ x, label }) => {
        const left = this.#left(x);
        if (left + CHARACTER_WIDTH * label.length > limit) return [];
        limit = left;
        return svg("text", { class: "mark", x: left, y: MARGIN.top - 4 }, label);
      });
  }

  /**
   * @param {Line} line
   * @param {(point: Point) => boolean} isDrawn Whether the stretch that leads to a point is.
   * @returns {string}
   */
  #trace({ points, shape }, isDrawn = () => true) {
    let path = "";
    let joined = false;
    let jump = "";
    for (const point of points) {
      const [x, y] = [this.#left(point.x), this.#top(point.y)];
      if (Number.isFinite(y) && isDrawn(point)) {
        // `h0` gives a point that has no neighbours its round cap.
        if (!joined || point.startsAnew || shape === "dots") path += `M${x} ${y}h0`;
        else path += jump + (shape === "steps" ? `H${x}V${y}` : `L${x} ${y}`);
      }
      jump = isDrawn(point) ? "" : `M${x} ${y}`;
      joined = Number.isFinite(y);
    }
    return path;
  }

  /** @type {(point: Point) => number} A value that has no place is marked along the top. */
  #topOrEdge = ({ y }) => (Number.isFinite(this.#top(y)) ? this.#top(y) : MARGIN.top);

  /**
   * @param {number} x
   * @param {number} y
   * @returns {{line: number, point: number} | undefined}
   */
  #nearest(x, y) {
    let found;
    let least = Infinity;
    for (const [line, { points }] of this.model.lines.entries()) {
      for (const [index, point] of points.entries()) {
        const distance = (this.#left(point.x) - x) ** 2 + (this.#topOrEdge(point) - y) ** 2;
        if (distance < least) [least, found] = [distance, { line, point: index }];
      }
    }
    return found;
  }

  /** @returns {{line: Line, point: Point} | undefined} */
  get #chosen() {
    const line = this.#cursor && this.model.lines[this.#cursor.line];
    const point = this.#cursor && line?.points[this.#cursor.point];
    return line && point && { line, point };
  }

  /**
   * @param {{line: number, point: number} | undefined} cursor
   * @returns {void}
   */
  #point(cursor) {
    this.#cursor = cursor;
    const chosen = this.#chosen;
    // Not a class: `morph` tells nodes apart by their first class, and would replace this one.
    this.toggleAttribute("data-leads", !!(chosen?.point.href ?? chosen?.line.href));
    if (!chosen) {
      morph(this.#marker);
      morph(this.#readout);
      return;
    }
    const { line, point } = chosen;
    const where = this.model.x === "time" ? `after ${duration(point.x)}` : `${this.model.x} ${count(point.x)}`;
    morph(
      this.#marker,
      !line.shape &&
        this.model.lines.length > 1 &&
        svg("path", { class: `line strong ${line.tone}`, d: this.#trace(line) }),
      svg("circle", { class: line.tone, cx: this.#left(point.x), cy: this.#topOrEdge(point), r: 4 }),
    );
    morph(
      this.#readout,
      `${line.label}, ${point.place ?? where}${point.undone ? " (lost)" : ""}: `,
      h("strong", {}, point.text ? value(point.text) : number(point.y)),
      point.raw !== undefined && `, smoothed ${number(point.y)}`,
    );
  }

  /** @returns {void} */
  #follow() {
    const href = this.#chosen?.point.href ?? this.#chosen?.line.href;
    if (href) location.hash = href;
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {void}
   */
  #press(event) {
    if (event.key === "Enter") return this.#follow();
    const { lines } = this.model;
    const stride = event.shiftKey ? 10 : 1;
    const move = {
      ArrowLeft: [0, -stride],
      ArrowRight: [0, stride],
      ArrowUp: [1, 0],
      ArrowDown: [-1, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
    }[event.key];
    if (!move || !lines.length || event.altKey) return;
    event.preventDefault();
    const from = this.#cursor ?? { line: 0, point: -1 };
    const line = (from.line + move[0] + lines.length) % lines.length;
    this.#point({ line, point: Math.max(Math.min(from.point + move[1], lines[line].points.length - 1), 0) });
  }
}
customElements.define("line-chart", LineChart);
