// Drawing a chart as SVG: losses as bars, the estimates as lines, and the evidence for a break below them.

import { svg } from "../common/dom.js";
import { MEASURES, figure } from "../common/format.js";
import { tickLabel, timeTicks, valueTicks } from "./axes.js";
import { clamp, rowAt } from "./frame.js";

/** @import { Frame } from "./frame.js" */
/** @import { History, Mark } from "../types" */

/** The lower panel runs up to this many times the threshold. */
const HIGHEST_RATIO = 1.25;
const LINE_PIXELS = 14;

/** Whether the loss passed the VaR that was forecast for it. @param {History} history @param {number} row
 * @returns {boolean} */
export const isException = (history, row) => history.loss[row] > (history.forecast_var[row] ?? Infinity);

/** @param {Frame} frame @param {number} y @returns {string} */
const across = (frame, y) => `M${frame.left} ${y}H${frame.right}`;

/** @param {Frame} frame @param {(number | null)[]} column @param {(value: number) => number} y @returns {string[]} */
function vertices(frame, column, y = (value) => frame.y(value)) {
  return frame.peaks((row) => column[row]).map(({ row, value }) => `${frame.x(row)},${y(value)}`);
}

/** @param {Frame} frame @returns {SVGElement} */
function axes(frame) {
  const { unit, time } = frame.data.history;
  return svg(
    "g.axes",
    {},
    valueTicks(frame.low, frame.high, 7).map((tick) => [
      svg(tick === 0 ? "path.zero" : "path.grid", { d: across(frame, frame.y(tick)) }),
      svg("text.value", { x: frame.left - 6, y: frame.y(tick) + 4 }, tickLabel(tick, unit)),
    ]),
    timeTicks(time, frame.first, frame.end, frame.right - frame.left).map(({ row, label }) => [
      svg("path.grid", { d: `M${frame.x(row)} ${frame.top}V${frame.floor + 4}` }),
      frame.x(row) + 3.4 * label.length < frame.width &&
        svg("text.time", { x: frame.x(row), y: frame.height - 4 }, label),
    ]),
  );
}

/** @param {Frame} frame @returns {SVGElement} */
function bars(frame) {
  const { history } = frame.data;
  /** @param {string} name @param {number} sign @param {(row: number) => boolean} belongs @returns {SVGElement} */
  const strokes = (name, sign, belongs) => {
    const ends = frame.peaks((row) => (belongs(row) ? sign * history.loss[row] : null));
    const stroke = ends.map(({ row, value }) => `M${frame.x(row)} ${frame.y(0)}V${frame.y(sign * value)}`);
    return svg(`path.${name}`, { d: stroke.join("") });
  };
  return svg(
    "g",
    { "stroke-width": clamp(0.66 * frame.step, 1, 14).toFixed(1) },
    strokes("gain", -1, (row) => history.loss[row] < 0),
    strokes("loss", 1, (row) => history.loss[row] > 0),
    strokes("exception", 1, (row) => isException(history, row)),
  );
}

/** The loss so far, beside the forecast that it stands against. @param {Frame} frame @returns {SVGElement | undefined} */
function openPeriod(frame) {
  const { open, right } = frame;
  return (
    open &&
    svg(
      "g",
      {},
      svg("path.open", { d: `M${right - 6} ${frame.y(0)}V${frame.y(open.loss)}` }),
      svg("path.forecast_es", { d: `M${right - 14} ${frame.y(open.forecast_es)}h16` }),
    )
  );
}

/** Each limit's line and name. One that is far above the figures is only named. @param {Frame} frame
 * @returns {SVGElement} */
function limitLines(frame) {
  let free = frame.top + 10;
  const highestFirst = frame.data.limits.toSorted((left, right) => right.limit - left.limit);
  return svg(
    "g",
    {},
    highestFirst.map(({ measure, limit }) => {
      const isAbove = limit > frame.high;
      // Where the name before it is in the way, it goes below its line.
      const y = Math.max(free, frame.y(limit) + (frame.y(limit) - 4 < free ? 12 : -4));
      free = y + LINE_PIXELS;
      const name = `${MEASURES[measure]} limit ${figure(limit, frame.data.history.unit)}`;
      return [
        !isAbove && svg("path.limit", { d: across(frame, frame.y(limit)) }),
        svg("text.limit", { x: frame.left + 4, y }, isAbove ? `▲ ${name}, above the chart` : name),
      ];
    }),
  );
}

/** @param {Frame} frame @returns {SVGElement} */
function regimeSteps(frame) {
  const { time } = frame.data.history;
  return svg(
    "g",
    {},
    frame.data.regimes.map(({ from, to, value, lower, upper }) => {
      const [left, right] = [frame.x(rowAt(time, from) - 0.5), frame.x(rowAt(time, to) + 0.5)];
      return [
        svg("rect.regime", {
          x: left,
          y: frame.y(upper),
          width: right - left,
          height: frame.y(lower) - frame.y(upper),
        }),
        svg("path.regime", { d: `M${left} ${frame.y(value)}H${right}` }),
      ];
    }),
  );
}

/** @param {Frame} frame @returns {SVGElement | false} */
function evidencePanel(frame) {
  const y = (/** @type {number} */ ratio) =>
    Math.round(frame.floor - clamp(ratio / HIGHEST_RATIO, 0, 1) * (frame.floor - frame.evidenceTop));
  return (
    frame.floor > frame.bottom &&
    svg(
      "g",
      {},
      svg("path.zero", { d: across(frame, frame.floor) }),
      svg("path.threshold", { d: across(frame, y(1)) }),
      svg("text.value", { x: frame.left - 6, y: y(1) + 4 }, "break"),
      svg("polyline.cusum", { points: vertices(frame, frame.data.history.cusum_ratio, y).join(" ") }),
    )
  );
}

/** The last row at or before a mark, or -1. A period is named by its start, so that is the period that holds it.
 * @param {History} history @param {Mark} mark @returns {number} */
export function rowOfMark({ time }, mark) {
  const row = rowAt(time, mark.time);
  return row < time.length && Date.parse(time[row]) === Date.parse(mark.time) ? row : row - 1;
}

/** @param {Frame} frame @param {Mark} mark @returns {SVGElement | false} */
function drawMark(frame, mark) {
  const { history } = frame.data;
  const row = rowOfMark(history, mark);
  if (row < frame.first || row >= frame.end) return false;
  const x = frame.x(row);
  if (mark.kind === "shock") return svg("circle.shock", { cx: x, cy: frame.y(mark.value ?? 0), r: 3.5 });
  if (mark.kind === "breach") return svg("path.breach", { d: `M${x} ${frame.y(mark.value ?? 0) - 6}l6 6-6 6-6-6z` });
  const began = frame.x(rowAt(history.time, mark.since ?? mark.time) - 0.5);
  return svg(
    `g.${mark.kind}`,
    {},
    svg("rect", { x: began, y: frame.top, width: Math.max(0, x - began), height: frame.floor - frame.top }),
    svg("path.pole", { d: `M${x} ${frame.top}V${frame.floor}` }),
    svg("path.flag", { d: `M${x} ${frame.top}l-6-10h12z` }),
  );
}

/** @param {Frame} frame @returns {(SVGElement | false | undefined)[]} */
export function plot(frame) {
  const { history, marks } = frame.data;
  const band = [...vertices(frame, history.es_upper), ...vertices(frame, history.es_lower).reverse()];
  const lines = /** @type {const} */ (["var", "es", "forecast_es"]);
  return [
    axes(frame),
    svg("polygon.band", { points: band.join(" ") }),
    regimeSteps(frame),
    bars(frame),
    ...lines.map((name) => svg(`polyline.${name}`, { points: vertices(frame, history[name]).join(" ") })),
    evidencePanel(frame),
    svg(
      "g",
      {},
      marks.map((mark) => drawMark(frame, mark)),
    ),
    limitLines(frame),
    openPeriod(frame),
  ];
}
