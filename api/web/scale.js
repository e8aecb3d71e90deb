// Maps values to places along an axis, and finds round values to label.

const SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY = 86_400;

export class Scale {
  /**
   * @param {number} min
   * @param {number} max
   * @param {boolean} log
   */
  constructor(min, max, log = false) {
    this.log = log;
    const [low, high] = [this.#forth(min), this.#forth(max)];
    const margin = low === high ? Math.abs(low) / 10 || 1 : 0;
    this.low = low - margin;
    this.high = high + margin;
  }

  /**
   * @param {number[]} values Those that cannot be placed are passed over.
   * @param {boolean} log
   * @returns {Scale}
   */
  static covering(values, log = false) {
    const usable = values.filter((value) => Number.isFinite(value) && (!log || value > 0));
    if (!usable.length) return new Scale(1, 1, log);
    return new Scale(
      usable.reduce((a, b) => Math.min(a, b)),
      usable.reduce((a, b) => Math.max(a, b)),
      log,
    );
  }

  /** @type {(value: number) => number} */
  #forth = (value) => (this.log ? Math.log10(value) : value);

  /**
   * @param {number} value
   * @returns {number} From 0 to 1; not finite for a value that has no place.
   */
  share(value) {
    // Halved, since the distance between two doubles may be more than a double holds.
    return (this.#forth(value) / 2 - this.low / 2) / (this.high / 2 - this.low / 2);
  }

  /**
   * @param {number} share
   * @returns {number}
   */
  value(share) {
    const value = (1 - share) * this.low + share * this.high;
    return this.log ? 10 ** value : value;
  }

  /**
   * @param {number} wanted About how many.
   * @param {"any" | "whole" | "seconds"} unit
   * @returns {number[]}
   */
  ticks(wanted, unit = "any") {
    const [min, max] = [this.value(0), this.value(1)];
    const decades = this.log ? this.high - this.low : 0;
    if (decades >= 2)
      return multiples(this.low, this.high, Math.ceil(decades / wanted)).map((power) => Number(`1e${power}`));
    if (decades >= 1) {
      const round = multiples(this.low - 1, this.high, 1).flatMap((power) =>
        [1, 2, 5].map((digit) => Number(`${digit}e${power}`)),
      );
      return round.filter((value) => value >= min && value <= max);
    }
    const rough = max / wanted - min / wanted;
    if (unit === "seconds" && rough > 1)
      return multiples(
        min,
        max,
        SECONDS.find((step) => 1.4 * step >= rough) ?? DAY * Math.ceil(roundStep(rough / DAY)),
      );
    return multiples(min, max, Math.max(roundStep(rough), { any: 0, whole: 1, seconds: 0.1 }[unit]));
  }
}

/**
 * @param {number} rough
 * @returns {number} 1, 2 or 5 times a power of ten.
 */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((digit) => 1.4 * digit * power >= rough) ?? 10);
}

/**
 * @param {number} min
 * @param {number} max
 * @param {number} step
 * @returns {number[]}
 */
function multiples(min, max, step) {
  const first = Math.ceil(min / step - 1e-9);
  const length = Math.floor(max / step + 1e-9) - first + 1;
  if (!Number.isFinite(length)) return [];
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}
