// The geometry of one drawing of a chart: which rows are in view, and where a row or a value falls.

/** @import { ChartData } from "../types" */

/** A band or a limit may stretch the axis to this many times the figures. Beyond that it is marked as cut. */
const MOST_STRETCH = 2;
/** A smaller range of values is drawn as flat. */
const LEAST_RANGE = 1e-100;
/** The pointer takes the largest move within this many pixels, so that a spike is easy to hit. */
const SNAP_PIXELS = 3;

/** The first row at or after `time`, or the count of rows. @param {string[]} times @param {string} time
 * @returns {number} */
export function rowAt(times, time) {
  const wanted = Date.parse(time);
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (Date.parse(times[middle]) < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} value @param {number} least @param {number} most @returns {number} */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Frame {
  /** @param {ChartData} data @param {number} first @param {number} end @param {number} width */
  constructor(data, first, end, width) {
    const { history, open } = data;
    this.data = data;
    this.first = first;
    this.end = end;
    this.width = width;
    /** The open period, if it is in view. It takes a place after the last row. */
    this.open = end === history.time.length ? open : undefined;
    this.left = 52;
    this.right = width - 10;
    this.top = 14;
    this.bottom = Math.round(clamp(0.32 * width, 210, 370));
    this.evidenceTop = this.bottom + 14;
    this.floor = this.bottom + (history.cusum_ratio.some((ratio) => ratio !== null) ? 62 : 0);
    this.height = this.floor + 22;
    this.step = (this.right - this.left - (this.open ? 16 : 0)) / (end - first);

    const inView = (/** @type {(number | null)[]} */ column) => column.slice(first, end);
    const figures = [history.loss, history.var, history.es, history.forecast_es].flatMap(inView);
    figures.push(this.open?.loss ?? 0, this.open?.forecast_es ?? 0, ...data.regimes.map((regime) => regime.value));
    const low = figures.reduce((/** @type {number} */ least, value) => Math.min(least, value ?? 0), 0);
    const high = figures.reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
    const bands = [...inView(history.es_upper), ...data.regimes.map((regime) => regime.upper)];
    const bandTop = bands.reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
    const limits = data.limits.map((limit) => limit.limit).filter((limit) => limit <= MOST_STRETCH * high);
    const top = Math.max(high, Math.min(bandTop, 1.3 * high), ...limits);
    const range = top - low >= LEAST_RANGE ? top - low : 1;
    this.low = low - 0.02 * range;
    this.high = low + 1.06 * range;
    this.isBandCut = bandTop > this.high;
  }

  /** @param {number} row @returns {number} */
  x(row) {
    return (
      Math.round(10 * (this.left + (clamp(row, this.first - 0.5, this.end - 0.5) - this.first + 0.5) * this.step)) / 10
    );
  }

  /** @param {number} value @returns {number} */
  y(value) {
    const share = clamp((value - this.low) / (this.high - this.low), 0, 1);
    return Math.round(10 * (this.bottom - share * (this.bottom - this.top))) / 10;
  }

  /** @param {number} x @returns {number} */
  rowUnder(x) {
    return clamp(Math.floor(this.first + (x - this.left) / this.step), this.first, this.end - 1);
  }

  /** The row that a pointer most likely means: a loss above the axis, and a gain below it.
   * @param {{ x: number, y: number }} point @returns {number} */
  rowMeant({ x, y }) {
    let meant = this.rowUnder(x);
    if (this.step >= 2) return meant;
    const { loss } = this.data.history;
    const sign = y > this.y(0) && y <= this.bottom ? -1 : 1;
    for (let row = this.rowUnder(x - SNAP_PIXELS); row <= this.rowUnder(x + SNAP_PIXELS); row++) {
      if (sign * loss[row] > sign * loss[meant]) meant = row;
    }
    return meant;
  }

  /** For each column of pixels, the row in it with the largest value. No spike is lost, and no drawing grows with the
   * history. @param {(row: number) => number | null} valueOf @returns {{ row: number, value: number }[]} */
  peaks(valueOf) {
    /** @type {Map<number, { row: number, value: number }>} */
    const columns = new Map();
    for (let row = this.first; row < this.end; row++) {
      const [column, value] = [Math.floor((row - this.first) * this.step), valueOf(row)];
      if (value !== null && value > (columns.get(column)?.value ?? -Infinity)) columns.set(column, { row, value });
    }
    return [...columns.values()];
  }
}
