// One chart, as both the live page and the reports show it. It keeps its zoom and its chosen row as new data comes.

import { html, patch, svg } from "../common/dom.js";
import { Frame, clamp, rowAt } from "./frame.js";
import { listenToGestures } from "./gestures.js";
import { plot } from "./plot.js";
import { legend, readout } from "./readout.js";

/** @import { ChartData } from "../types" */

const LEAST_ROWS = 10;
const CHART_BUTTONS = [
  ["earlier", "‹", "Earlier"],
  ["later", "›", "Later"],
  ["in", "+", "Zoom in"],
  ["out", "−", "Zoom out"],
  ["all", "All", "Show all the history"],
  ["latest", "Reset", "Back to the first view"],
];
const CHART_HELP = "Chart of losses and risk. The arrow keys step through the periods, and plus and minus zoom.";

export class Chart {
  /** The time of the last row in view, unless the view follows the newest. @type {string | undefined} */
  #lastShown;
  /** The time of the row that was clicked or stepped to. @type {string | undefined} */
  #chosen;
  /** Where the mouse is, and where its drag began. @type {[{ x: number, y: number } | undefined, number | undefined]} */
  #pointer = [undefined, undefined];
  #drawing = svg("g");
  #cursor = svg("g");
  #readout = html("div.readout");
  #legend = html("p.legend");
  #usualRows;
  #rows;

  /** `data` has at least one row. @param {HTMLElement} host @param {ChartData} data
   * @param {number} usualRows How many rows it shows at first. */
  constructor(host, data, usualRows) {
    this.#usualRows = this.#rows = usualRows;
    this.canvas = svg(
      "svg.plot",
      { tabindex: 0, role: "application", "aria-label": CHART_HELP },
      this.#drawing,
      this.#cursor,
    );
    this.frame = new Frame(data, 0, 1, 0);
    const buttons = CHART_BUTTONS.map(([name, text, title]) => {
      const button = html("button", { type: "button", title, "aria-label": title, name }, text);
      button.addEventListener("click", () => this.run(name));
      return button;
    });
    const date = /** @type {HTMLInputElement} */ (html("input", { type: "date", "aria-label": "Go to a date" }));
    date.addEventListener("change", () => date.value && this.choose(rowAt(this.#times, date.value)));
    host.replaceChildren(
      this.#readout,
      this.canvas,
      html("div.chart-foot", {}, this.#legend, html("div.tools", {}, date, buttons)),
    );
    listenToGestures(this);
    // Figures are spoken only while the reader steps through them.
    this.canvas.addEventListener("focus", () => this.#readout.setAttribute("aria-live", "polite"));
    this.canvas.addEventListener("blur", () => this.#readout.removeAttribute("aria-live"));
    new ResizeObserver(() => this.#width !== this.frame.width && this.show(this.frame.data)).observe(this.#readout);
    this.show(data);
  }

  get #times() {
    return this.frame.data.history.time;
  }

  get #width() {
    return this.canvas.clientWidth || this.frame.width || 900;
  }

  /** The row that was chosen, or else the last in view. @returns {number} */
  get row() {
    const chosen = this.#chosen === undefined ? -1 : this.#times.lastIndexOf(this.#chosen);
    return chosen >= this.frame.first && chosen < this.frame.end ? chosen : this.frame.end - 1;
  }

  /** @param {ChartData} data @returns {void} */
  show(data) {
    const { time } = data.history;
    const rows = Math.min(Math.round(this.#rows), time.length);
    const end = clamp(this.#lastShown === undefined ? Infinity : rowAt(time, this.#lastShown) + 1, rows, time.length);
    this.frame = new Frame(data, end - rows, end, this.#width);
    this.canvas.setAttribute("viewBox", `0 0 ${this.frame.width} ${this.frame.height}`);
    patch(this.#drawing, plot(this.frame));
    patch(this.#legend, legend(this.frame));
    this.#showCursor();
  }

  /** @param {number} first @param {number} end @returns {void} */
  showRows(first, end) {
    const { length } = this.#times;
    this.#rows = end - first >= length ? Infinity : Math.max(LEAST_ROWS, end - first);
    this.#lastShown = Math.round(end) >= length ? undefined : this.#times[Math.max(0, Math.round(end) - 1)];
    this.show(this.frame.data);
  }

  /** @param {number} factor How many times as many rows to show. @param {number} row It stays where it is.
   * @returns {void} */
  zoom(factor, row) {
    const rows = Math.min(this.#rows, this.#times.length);
    const wanted = Math.max(LEAST_ROWS, factor * rows);
    const end = row + 1 + ((this.frame.end - row - 1) * wanted) / rows;
    this.showRows(end - wanted, end);
  }

  /** Reads out a row, and brings it into view. @param {number} wanted @returns {void} */
  choose(wanted) {
    const { first, end } = this.frame;
    const row = clamp(wanted, 0, this.#times.length - 1);
    this.#chosen = this.#times[row];
    this.#pointer = [undefined, undefined];
    if (row >= first && row < end) return this.#showCursor();
    const shift = row - ((first + end) >> 1);
    this.showRows(first + shift, end + shift);
  }

  /** @param {{ x: number, y: number } | undefined} point @param {number} [dragFrom] @returns {void} */
  hover(point, dragFrom) {
    this.#pointer = [point, dragFrom];
    this.#showCursor();
  }

  /** @param {string} command The name of one of the buttons. @returns {void} */
  run(command) {
    const { first, end } = this.frame;
    const half = (command === "earlier" ? -1 : 1) * ((end - first) >> 1);
    if (command === "earlier" || command === "later") return this.showRows(first + half, end + half);
    if (command === "in" || command === "out") return this.zoom(command === "in" ? 0.5 : 2, this.row);
    if (command === "latest") this.#chosen = undefined;
    [this.#rows, this.#lastShown] = [command === "all" ? Infinity : this.#usualRows, undefined];
    this.show(this.frame.data);
  }

  #showCursor() {
    const { frame } = this;
    const [point, from] = this.#pointer;
    const x = point?.x;
    const row = point ? frame.rowMeant(point) : this.row;
    const isShown = x !== undefined || this.#times[row] === this.#chosen;
    patch(this.#readout, readout(frame.data, row));
    patch(
      this.#cursor,
      isShown && svg("path.cursor", { d: `M${frame.x(row)} ${frame.top}V${frame.floor}` }),
      isShown && svg("circle.cursor", { cx: frame.x(row), cy: frame.y(frame.data.history.loss[row]), r: 3 }),
      x !== undefined &&
        from !== undefined &&
        svg("rect.drag", {
          x: Math.min(x, from),
          y: frame.top,
          width: Math.abs(x - from),
          height: frame.floor - frame.top,
        }),
    );
  }
}
