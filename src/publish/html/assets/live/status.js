// A series' status in words and colours.

import { html } from "../common/dom.js";
import { age, horizonName, levelName, moment, share } from "../common/format.js";

/** @import { Overview, Series, Status, TroubleBelow } from "../types" */

/** The tone and the name of each. @type {Record<Status, [string, string]>} */
export const STATUSES = {
  breach: ["bad", "Over limit"],
  alarm: ["bad", "ES break"],
  stale: ["blind", "Stale"],
  old: ["blind", "Not current"],
  doubt: ["blind", "In doubt"],
  shock: ["warn", "Shock"],
  near_limit: ["warn", "Near limit"],
  warming: ["quiet", "Warming"],
  closed: ["quiet", "Closed"],
  calm: ["good", "Calm"],
};

export const LIMIT_TONES = { breached: "bad", warning: "warn", within: "" };

/** @param {string} tone @param {string} text @returns {HTMLElement} */
export const badge = (tone, text) => html(`span.badge.${tone}`, {}, text);

/** What is wrong in the books that it holds, from the worst down.
 * @param {string} name @param {Overview | undefined} overview @returns {TroubleBelow[]} */
export const troubleBelow = (name, overview) => overview?.trouble_below.filter(({ book }) => book === name) ?? [];

/** @param {TroubleBelow[]} below @returns {HTMLElement | false} */
export const belowBadge = (below) =>
  below.length > 0 &&
  badge(`below.${STATUSES[below[0].status][0]}`, `Below: ${below.map(({ status }) => STATUSES[status][1]).join(", ")}`);

/** @param {Series} series @param {Status} status @param {TroubleBelow[]} below @returns {HTMLElement} */
function statusBadge(series, status, below) {
  const [tone, name] = STATUSES[status];
  if (status === "calm" && below.length > 0) return badge(STATUSES[below[0].status][0], "Check below");
  if (status === "shock" && !series.recent_shock) return badge(tone, "Large loss");
  const alarms = series.levels.flatMap((level) => level.alarm ?? []);
  const breaches = series.limits.filter((limit) => limit.state === "breached");
  if (status === "alarm" && alarms.every((alarm) => !alarm.open)) return badge("warn", "Break ended");
  if (status === "doubt" && series.doubts.includes("unpriced")) return badge(tone, "Unpriced");
  if (status === "stale" && series.stale_cause === "frozen") return badge(tone, "Frozen");
  const causes = status === "alarm" ? alarms : status === "breach" ? breaches : [];
  const isAcknowledged = causes.length > 0 && causes.every((cause) => cause.acknowledged);
  return isAcknowledged ? html(`span.badge.seen.${tone}`, { title: "Acknowledged" }, `${name} ✓`) : badge(tone, name);
}

/** @param {Series} series @param {TroubleBelow[]} below @returns {HTMLElement} */
export const badges = (series, below) =>
  html(
    "span.badges",
    {},
    series.status.map((status) => statusBadge(series, status, below)),
  );

/** At most two, so that a row keeps its height. That the figures may be wrong is never the part left out.
 * @param {Series} series @param {TroubleBelow[]} below @returns {HTMLElement} */
export function briefBadges(series, below) {
  const [worst, ...others] = series.status;
  const second = others.find((status) => STATUSES[status][0] === "blind") ?? others.at(0);
  const title = series.status.map((status) => STATUSES[status][1]).join(", ");
  const more = others.length > 1 && html("small", {}, `+${others.length - 1}`);
  return html(
    "div.brief",
    { title: worst !== "calm" && title },
    html("span", {}, statusBadge(series, worst, below), more),
    second && statusBadge(series, second, below),
  );
}

/** Whether its figures are only the last known. @param {Series} series @returns {boolean} */
export const isOutOfDate = (series) => series.status.includes("stale") || series.status.includes("old");

/** The level, horizon and age of a series' figures. A book has no records, so a daily one names its last day.
 * @param {Series} series @param {number} now @returns {HTMLElement} */
export function basis(series, now) {
  const level = series.levels.at(0);
  const terms = [level && levelName(level.level), horizonName(series.horizon_seconds)].filter(Boolean).join(" · ");
  const time = series.last_time;
  const isDailyBook = series.book && (series.horizon_seconds ?? 0) >= 86400;
  const recency = isDailyBook && time !== null ? `to ${moment(time)}` : age(time, now);
  return html("small.basis", {}, html("span", {}, terms), html("span", {}, recency));
}

/** @param {number} used @param {string} tone @returns {HTMLElement} */
export function gauge(used, tone) {
  const fill = html("span", { style: `width:${Math.round(100 * Math.max(0, Math.min(1, used)))}%` });
  return html(`span.gauge.${tone}`, {}, html("span.track", {}, fill), share(Math.max(0, used)));
}

/** Of the limit that is most used. @param {Series["limits"]} limits @returns {HTMLElement | undefined} */
export function limitGauge(limits) {
  const most = limits.toSorted((left, right) => right.utilization - left.utilization).at(0);
  return most && gauge(most.utilization, LIMIT_TONES[most.state]);
}
