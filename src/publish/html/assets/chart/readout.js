// The words around a chart: the figures of one row, and the legend.

import { html, svg } from "../common/dom.js";
import { MEASURES, figure, levelName, moment, share } from "../common/format.js";
import { isException, rowOfMark } from "./plot.js";

/** @import { Frame } from "./frame.js" */
/** @import { ChartData, Mark } from "../types" */

/** @type {Record<Mark["kind"], string>} */
const MARK_NAMES = {
  rise: "Break, shaded from when the change began",
  fall: "Fall in risk",
  breach: "Limit breach",
  shock: "Shock",
  trade: "Trade",
};

/** @param {ChartData} data @param {number} row @returns {HTMLElement[]} */
export function readout({ history, marks }, row) {
  const { unit } = history;
  const [time, loss, ratio] = [history.time[row], history.loss[row], history.cusum_ratio[row]];
  /** @param {string} key @param {string} name @param {string} text @returns {HTMLElement} */
  const entry = (key, name, text) => html("div", { "data-key": key }, html("dt", {}, name), html("dd", {}, text));
  const measures = /** @type {const} */ (["forecast_var", "forecast_es", "var", "es"]);
  const drawn = measures.filter((name) => history[name].some((value) => value !== null));
  const own = marks.filter((mark) => rowOfMark(history, mark) === row);
  const notes = own.map((mark) => (mark.time === time ? mark.text : `${moment(mark.time)}: ${mark.text}`));
  if (isException(history, row)) notes.push("The loss passed its forecast VaR");
  return [
    html(
      "dl",
      {},
      entry(
        "time",
        "Period (UTC)",
        time.includes(".") ? time.slice(0, 23).replace("T", " ").replace("Z", "") : moment(time),
      ),
      entry("loss", loss < 0 ? "Gain" : "Loss", figure(Math.abs(loss), unit)),
      drawn.map((name) => entry(name, MEASURES[name], figure(history[name][row], unit))),
      drawn.length > 0 && entry("cusum", "Evidence", ratio === null ? "–" : share(ratio)),
    ),
    html("p", { title: notes.join(". ") }, notes.join(". ")),
  ];
}

/** @param {Frame} frame @returns {HTMLElement[]} */
export function legend(frame) {
  const { history, marks, regimes } = frame.data;
  const level = levelName(history.level);
  const has = (/** @type {(number | null)[]} */ column) => column.some((value) => value !== null);
  const cut = frame.isBandCut ? ", cut at the top" : "";
  /** @type {[boolean, string, string][]} */
  const entries = [
    [true, "loss", "Loss (gains point down)"],
    [has(history.forecast_var), "exception", "Loss beyond its forecast VaR"],
    [Boolean(frame.open?.loss), "open", "Loss so far"],
    [has(history.forecast_es), "forecast_es", `Forecast ES ${level}`],
    [has(history.es), "es", `Rolling ES ${level} and its band${cut}`],
    [has(history.var), "var", `Rolling VaR ${level}`],
    [regimes.length > 0, "regime", `Regime at ${level} and its band${cut}`],
    [has(history.cusum_ratio), "cusum", "Evidence of a break (below)"],
  ];
  for (const kind of new Set(marks.map((mark) => mark.kind))) entries.push([true, kind, MARK_NAMES[kind]]);
  // A swatch is drawn, because printers leave backgrounds out.
  const swatch = (/** @type {string} */ name) =>
    svg(`svg.swatch.${name}`, { viewBox: "0 0 14 12", "aria-hidden": "true" }, svg("path", { d: swatchShape(name) }));
  return entries.filter(([isShown]) => isShown).map(([, name, text]) => html("span", {}, swatch(name), text));
}

/** @param {string} name @returns {string} */
function swatchShape(name) {
  if (["loss", "exception", "open"].includes(name)) return "M5 0h4v12h-4z";
  if (["rise", "fall", "trade"].includes(name)) return "M7 11l-6-10h12z";
  if (name === "breach") return "M7 0l6 6-6 6-6-6z";
  return name === "shock" ? "M3 6a4 4 0 1 0 8 0a4 4 0 1 0-8 0" : "M0 5h14v2.5h-14z";
}
