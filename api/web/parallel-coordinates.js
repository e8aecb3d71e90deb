// A line for each trial, across an axis for each parameter. The lines are on a canvas, since there may be many
// thousands; the axes are SVG above it.

/** @import { Axis } from "./trial-axes.js" */
/** @import { Study, Trial } from "./types.js" */
import { changeButton } from "./controls.js";
import { Widget, h, morph, svg } from "./dom.js";
import { count, number, shorten } from "./format.js";
import { memo } from "./live.js";
import { card, empty, muted } from "./parts.js";
import { rangeFields } from "./range-fields.js";
import { parseRanges, setRange } from "./trial-axes.js";
import { RANKS, ranksOf } from "./trials.js";

const MARGIN = { top: 30, bottom: 10, left: 70, right: 50 };
const MIN_AXIS_GAP = 90;
const MIN_DRAG = 4;
const KEY_STEP = 0.125;

/** @typedef {{axes: Axis[], ranks: Map<Trial, number>, chosen: Set<Trial>, ranges: string | undefined}} Model */

/** @extends {Widget<Model>} */
class ParallelCoordinates extends Widget {
  #canvas = document.createElement("canvas");
  #overlay = svg("svg");
  /** @type {{axis: Axis, from: number, to: number} | undefined} In pixels. */
  #drag;
  #painted = { model: /** @type {Model | undefined} */ (undefined), width: 0 };

  /** @returns {number} */
  get #width() {
    return Math.max(this.clientWidth, MARGIN.left + MARGIN.right + MIN_AXIS_GAP * (this.model.axes.length - 1));
  }

  /** @returns {number} */
  get #length() {
    return this.clientHeight - MARGIN.top - MARGIN.bottom;
  }

  /** @returns {number} */
  get #gap() {
    return (this.#width - MARGIN.left - MARGIN.right) / Math.max(this.model.axes.length - 1, 1);
  }

  /**
   * @param {Axis} axis
   * @returns {number[] | undefined} An end that is open, or beyond the axis, is the axis's own.
   */
  #rangeOf({ key, scale }) {
    const [low, high] = [scale.value(0), scale.value(1)];
    const range = parseRanges(this.model.ranges)[key];
    return range?.map((end, index) => Math.min(Math.max(end ?? (index ? high : low), low), high));
  }

  /** @returns {void} */
  draw() {
    if (!this.firstChild) this.append(this.#canvas, this.#overlay);
    if (this.#painted.model !== this.model || this.#painted.width !== this.#width) this.#paint();
    this.#painted = { model: this.model, width: this.#width };
    this.#overlay.setAttribute("width", String(this.#width));
    morph(
      this.#overlay,
      this.model.axes.map((axis, index) => this.#axis(axis, index)),
    );
  }

  /** @returns {void} */
  #paint() {
    const { axes, ranks, chosen } = this.model;
    const [width, length, gap] = [this.#width, this.#length, this.#gap];
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: this.clientHeight * devicePixelRatio });
    this.#canvas.style.width = `${width}px`;
    const pen = this.#canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    // Lines of one device pixel are drawn many times faster than any wider ones.
    pen.lineWidth = ranks.size > 300 ? 1 / devicePixelRatio : 1.4;

    /** @type {(trial: Trial) => void} */
    const stroke = (trial) => {
      pen.beginPath();
      axes.forEach(({ scale, read }, index) => {
        // Without a value the line passes below the axis, since crossing it would show one.
        const value = read(trial);
        const down = Number.isNaN(value) ? length + MARGIN.bottom - 1 : (1 - scale.share(value)) * length;
        pen.lineTo(MARGIN.left + index * gap, MARGIN.top + down);
      });
      pen.stroke();
    };
    /** @type {(lines: number) => number} */
    const opacity = (lines) => Math.min(Math.max(6 / Math.sqrt(lines), 0.04), 0.85);
    const style = getComputedStyle(this);
    const colours = Array.from({ length: RANKS }, (_, rank) => style.getPropertyValue(`--rank-${rank}`));
    const worstFirst = [...ranks].reverse();

    pen.strokeStyle = style.getPropertyValue("--unchosen");
    pen.globalAlpha = opacity(ranks.size) / 5;
    for (const [trial] of worstFirst) if (!chosen.has(trial)) stroke(trial);
    pen.globalAlpha = opacity(chosen.size);
    for (const [trial, rank] of worstFirst) {
      if (!chosen.has(trial)) continue;
      pen.strokeStyle = colours[rank];
      stroke(trial);
    }
  }

  /**
   * @param {Axis} axis
   * @param {number} index
   * @returns {SVGElement}
   */
  #axis(axis, index) {
    const length = this.#length;
    /** @type {(value: number) => number} */
    const top = (value) => Math.min(Math.max(1 - axis.scale.share(value), 0), 1) * length || 0;
    /** @type {(event: PointerEvent) => number} */
    const pointer = (event) =>
      Math.min(Math.max(event.clientY - this.getBoundingClientRect().top - MARGIN.top, 0), length);
    const range = this.#rangeOf(axis);
    const ends = this.#drag?.axis.key === axis.key ? [this.#drag.from, this.#drag.to] : range?.map(top);
    const letters = Math.floor(Math.min(this.#gap, 2 * MARGIN.right + 20) / 7.5);
    const last = index === this.model.axes.length - 1;
    return svg(
      "g",
      {
        "data-key": axis.key,
        transform: `translate(${MARGIN.left + index * this.#gap} ${MARGIN.top})`,
        tabindex: 0,
        role: "group",
        "aria-label": `Axis of ${axis.title}${range ? `, from ${number(range[0])} to ${number(range[1])}` : ""}`,
        onkeydown: (event) => this.#press(event, axis),
        // The browser would scroll instead: it ignores `touch-action` inside an SVG.
        ontouchstart: (event) => event.target.matches("text") || event.preventDefault(),
        onpointerdown: (event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          this.#drag = { axis, from: pointer(event), to: pointer(event) };
        },
        onpointermove: (event) => {
          if (!this.#drag) return;
          this.#drag.to = pointer(event);
          this.draw();
        },
        onpointerup: () => this.#drop(),
        onpointercancel: () => {
          this.#drag = undefined;
          this.draw();
        },
      },
      svg("rect", { class: "grip", x: -20, y: -6, width: 40, height: length + 12, rx: 4 }),
      svg("path", {
        class: "axis",
        d: `M0 0V${length}${axis.ticks.map(({ value }) => `M-3 ${top(value)}h6`).join("")}`,
      }),
      svg("text", { class: "title", y: -14 }, shorten(axis.title, letters), svg("title", {}, axis.title)),
      axis.ticks.map(({ value, text }) =>
        svg(
          "text",
          { class: last ? "y after" : "y", x: last ? 7 : -7, y: top(value) },
          shorten(text, 9),
          svg("title", {}, text),
        ),
      ),
      ends &&
        svg("rect", {
          class: "range",
          x: -6,
          width: 12,
          y: Math.min(...ends),
          height: Math.abs(ends[0] - ends[1]),
          rx: 2,
        }),
    );
  }

  /**
   * A click without a drag clears the axis.
   * @returns {void}
   */
  #drop() {
    if (!this.#drag) return;
    const { axis, from, to } = this.#drag;
    this.#drag = undefined;
    this.#choose(axis, Math.abs(from - to) < MIN_DRAG ? undefined : [from, to].map((y) => 1 - y / this.#length));
    this.draw();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Axis} axis
   * @returns {void}
   */
  #press(event, axis) {
    if (event.key === "Escape") return this.#choose(axis, undefined);
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const shares = this.#rangeOf(axis)?.map((value) => axis.scale.share(value));
    if (!shares) return this.#choose(axis, direction > 0 ? [0.5, 1] : [0, 0.5]);
    const [low, high] = shares;
    if (event.shiftKey)
      return this.#choose(axis, [low, Math.min(Math.max(high + direction * KEY_STEP, low + KEY_STEP / 2), 1)]);
    const step = Math.min(Math.max(direction * KEY_STEP, -low), 1 - high);
    this.#choose(axis, [low + step, high + step]);
  }

  /**
   * @param {Axis} axis
   * @param {number[] | undefined} shares
   * @returns {void}
   */
  #choose({ key, scale }, shares) {
    if (!shares) return setRange(key, undefined);
    // A little wider than asked, so that rounding does not drop the trials at an axis's very end.
    const [low, high] = [Math.min(...shares) - 0.001, Math.max(...shares) + 0.001];
    setRange(key, [Number(scale.value(low).toPrecision(7)), Number(scale.value(high).toPrecision(7))]);
  }
}
customElements.define("parallel-coordinates", ParallelCoordinates);

const modelOf = memo(
  /** @type {(axes: Axis[], ranks: Map<Trial, number>, chosen: Trial[], ranges: string | undefined) => Model} */
  (axes, ranks, chosen, ranges) => ({ axes, ranks, chosen: new Set(chosen), ranges }),
);

/**
 * @param {Study} study
 * @param {Trial[]} trials
 * @param {Trial[]} chosen
 * @param {Axis[]} axes
 * @param {string | undefined} ranges
 * @returns {HTMLElement}
 */
export function parallelCard(study, trials, chosen, axes, ranges) {
  const ranks = ranksOf(trials, study.objective.direction);
  const tools = ranges
    ? [
        muted(`${count(chosen.length)} of ${count(trials.length)} trials`),
        changeButton("Clear ranges", { ranges: null, page: null }),
      ]
    : ranks.size > 0 && muted("Drag along an axis, or type a range, to choose trials");
  const legend = h("div", { class: "legend" }, "best", h("span", { class: "ramp" }), "worst");
  return card(
    "Parallel coordinates",
    tools,
    ranks.size
      ? h("figure", {}, new ParallelCoordinates(modelOf(axes, ranks, chosen, ranges)), legend, rangeFields(axes))
      : empty("No trial has finished with an objective."),
  );
}
