// Figures and times in words. They are rounded as in the daemon's own messages.

/** @import { Measure, Unit } from "../types" */

/** @type {Record<Measure, string>} */
export const MEASURES = {
  var: "Rolling VaR",
  es: "Rolling ES",
  forecast_var: "Forecast VaR",
  forecast_es: "Forecast ES",
  loss: "Loss",
};

/** @type {[string, number][]} */
const TIME_UNITS = [
  ["year", 365.25 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

/** To about that many digits, with thousands grouped. @param {number} value @param {number} digits @returns {string} */
export function significant(value, digits) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (!(size >= 1e-7 && size < 1e15)) return value.toExponential(2);
  const decimals = Math.max(0, digits - 1 - Math.floor(Math.log10(size)));
  return value.toFixed(decimals).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** @param {number | null | undefined} value @param {Unit} unit @returns {string} */
export function figure(value, unit) {
  if (value === null || value === undefined) return "–";
  return unit === "percent" ? `${significant(100 * value, 3)}%` : significant(value, 4);
}

const MILLIONS = new Intl.NumberFormat("en-US", {
  notation: "compact",
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});

/** For a narrow column: "1.283M". @param {number | null | undefined} value @param {Unit} unit @returns {string} */
export function briefFigure(value, unit) {
  const size = Math.abs(value ?? 0);
  if (value && unit === "percent" && size < 1e-4) return `${significant(100 * value, size < 1e-5 ? 1 : 2)}%`;
  return value && unit === "amount" && size >= 1e6 && size < 1e15 ? MILLIONS.format(value) : figure(value, unit);
}

/** @param {number} value @param {Unit} unit @returns {string} */
export const signed = (value, unit) => (value > 0 ? "+" : "") + figure(value, unit);

/** @param {number} number @returns {string} */
export const count = (number) => significant(Math.round(number), 1);

/** @param {number} number @param {string} noun @returns {string} */
export const plural = (number, noun) => `${count(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;

/** @param {number} fraction @returns {string} */
export const share = (fraction) => `${count(100 * fraction)}%`;

/** @param {number} level @returns {string} */
export const levelName = (level) => `${Math.round(level * 1e6) / 1e4}%`;

/** In UTC, to the second, or as a date where that says all. @param {string} time @returns {string} */
export const moment = (time) => time.slice(0, 19).replace("T", " ").replace(" 00:00:00", "");

/** Roughly, in the largest unit of which there are two. @param {number} seconds @returns {string} */
export function duration(seconds) {
  const [name, length] = TIME_UNITS.find((unit) => seconds >= 2 * unit[1]) ?? ["second", 1];
  return plural(Math.max(0, seconds / length), name);
}

/** Exactly, as an adjective: "1-day", "90-minute". @param {number | null} seconds @returns {string} */
export function horizonName(seconds) {
  if (seconds === null) return "per-record";
  const [name, length] = TIME_UNITS.find((unit) => seconds % unit[1] === 0) ?? ["second", 1];
  return `${Number((seconds / length).toPrecision(4))}-${name}`;
}

/** @param {string | null} time @param {number} now In milliseconds. @returns {string} */
export function age(time, now) {
  if (time === null) return "no data yet";
  const seconds = (now - Date.parse(time)) / 1000;
  if (seconds < -60) return `dated ${duration(-seconds)} ahead`;
  return seconds < 5 ? "just now" : `${duration(seconds).replace("seconds", "s").replace("minutes", "min")} ago`;
}
