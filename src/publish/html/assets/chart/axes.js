// Where a chart's ticks go, and what they say.

/** @import { Unit } from "../types" */

const DAY_MILLISECONDS = 86_400_000;
const MONTH_MILLISECONDS = 30.44 * DAY_MILLISECONDS;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const TICK_DAYS = [1, 2, 7, 14];
const TICK_MONTHS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];
const LABEL_PIXELS = 84;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/** Round values from `low` to `high`. There are never more than `most` + 1, whatever the range.
 * @param {number} low @param {number} high @param {number} most @returns {number[]} */
export function valueTicks(low, high, most) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((digit) => digit * power >= rough) ?? 10);
  const ticks = Array.from({ length: most + 1 }, (_, index) => (Math.ceil(low / step) + index) * step);
  return ticks.filter((tick) => tick <= high);
}

/** @param {number} value @param {Unit} unit @returns {string} */
export function tickLabel(value, unit) {
  const shown = unit === "percent" ? 100 * value : value + 0;
  const isExtreme = shown !== 0 && (Math.abs(shown) < 1e-4 || Math.abs(shown) >= 1e15);
  return (isExtreme ? shown.toExponential(1) : COMPACT.format(shown + 0)) + (unit === "percent" ? "%" : "");
}

/** A way to cut time into pieces at least that long, and to name the piece that a time begins.
 * @param {number} least In milliseconds.
 * @returns {{ piece: (time: string) => number, label: (time: string, before: string) => string }} */
function calendarSteps(least) {
  const lengths = [
    ...TICK_SECONDS.map((seconds) => 1000 * seconds),
    ...TICK_DAYS.map((days) => days * DAY_MILLISECONDS),
  ];
  const length = lengths.find((candidate) => candidate >= least);
  if (length !== undefined) {
    return {
      piece: (time) => Math.floor(Date.parse(time) / length),
      label: (time, before) =>
        time.slice(0, 10) === before.slice(0, 10) && length < DAY_MILLISECONDS
          ? time.slice(11, length < 60_000 ? 19 : 16)
          : time.slice(0, 10),
    };
  }
  const months = TICK_MONTHS.find((candidate) => candidate * MONTH_MILLISECONDS >= least) ?? 2400;
  return {
    piece: (time) => Math.floor((12 * Number(time.slice(0, 4)) + Number(time.slice(5, 7)) - 1) / months),
    label: (time) => time.slice(0, months < 12 ? 7 : 4),
  };
}

/** The rows that begin a round time. Rows are evenly spaced, so nights and weekends take no room.
 * @param {string[]} times @param {number} first @param {number} end @param {number} width In pixels.
 * @returns {{ row: number, label: string }[]} */
export function timeTicks(times, first, end, width) {
  const span = Date.parse(times[end - 1]) - Date.parse(times[first]);
  const { piece, label } = calendarSteps((span * LABEL_PIXELS) / width);
  const rowsPerPixel = (end - first) / width;
  const stride = Math.max(1, Math.floor(rowsPerPixel));
  /** @type {{ row: number, label: string }[]} */
  const ticks = [];
  for (let row = first + stride; row < end; row += stride) {
    const previous = ticks.at(-1)?.row;
    const hasRoom = previous === undefined || row - previous >= 0.9 * LABEL_PIXELS * rowsPerPixel;
    if (hasRoom && piece(times[row]) !== piece(times[row - stride])) {
      ticks.push({ row, label: label(times[row], times[previous ?? first]) });
    }
  }
  return ticks.length > 0
    ? ticks
    : [{ row: (first + end - 1) >> 1, label: times[(first + end - 1) >> 1].slice(0, 10) }];
}
