// What a reader must know before believing a series' figures: its alarms, its breaches, and why they may be wrong.

import { html } from "../common/dom.js";
import {
  MEASURES,
  age,
  count,
  duration,
  figure,
  horizonName,
  levelName,
  moment,
  plural,
  share,
} from "../common/format.js";
import { actionButton } from "./actions.js";
import { reasoning, worstLosses } from "./events.js";
import { seriesLink } from "./route.js";
import { STATUSES } from "./status.js";

/** @import { Content } from "../common/dom.js" */
/** @import { Alarm, Book, History, JournalEvent, Limit, MarketFinding, Series, TroubleBelow } from "../types" */

const WORST_LOSSES = 5;
/** @type {Record<string, string | undefined>} */
const STALE_CAUSES = {
  silent: "No fresh data is coming.",
  frozen: "Records still come, but the value has stopped changing.",
  refused: "Records still come, but they are being refused.",
};
/** @type {Record<string, string | undefined>} */
const DOUBTS = {
  coarse_records: "Its records have become coarser than its horizon, so its figures are not being updated.",
  suspected_split: "A move that looks like a split was kept out of its figures, and nobody has confirmed it.",
  unpriced: "Part of this book has no current price, so its figures may leave that risk out.",
  missing_hedge: "One side of a hedge has moved, and the other has no record yet.",
  unconfirmed_price: "Its latest price is so wild that it waits for the next record, and is in no figure yet.",
  mixed_horizons: "Its window holds both daily returns and finer ones, so its figures are right for neither.",
  silent_ticks: "The day's ticks have stopped, so the loss so far stands still.",
  split_quantity: "It holds a quantity of shares that have split since its positions were set.",
};

/** @param {string} tone @param {string} key @param {Content[]} content @returns {HTMLElement} */
const notice = (tone, key, ...content) => html(`div.notice.${tone}`, { "data-key": key }, ...content);

/** @param {string | null} id Of the event that was acknowledged. @param {JournalEvent[]} events @returns {HTMLElement} */
function acknowledgement(id, events) {
  const act = events.find((event) => event.acknowledged_id === id);
  const by = act && ` by ${act.actor ?? "an operator"} at ${moment(act.time)} UTC: ${act.note}`;
  return html("p", {}, "✓ Acknowledged", by);
}

/** @param {Series} series @param {Alarm} alarm @param {History | undefined} history
 * @param {JournalEvent[]} events @returns {HTMLElement} */
function alarmNotice({ unit }, alarm, history, events) {
  const began = Date.parse(alarm.change_time);
  const losses = history?.time.map((time, row) => ({ time, loss: history.loss[row] })) ?? [];
  const since = losses.filter(({ time }) => Date.parse(time) >= began).sort((left, right) => right.loss - left.loss);
  const isCovered = losses.length > 0 && Date.parse(losses[0].time) <= began && history?.later === 0;
  const rise = `rose from ${figure(alarm.es_before, unit)} to about ${figure(alarm.es_after, unit)}`;
  return notice(
    alarm.open ? "bad" : "warn",
    alarm.id,
    alarm.open &&
      actionButton("acknowledge", alarm.acknowledged ? "Add a note, or close" : "Acknowledge", {
        id: alarm.id,
        closable: true,
      }),
    html("p.lead", {}, `ES break, ${moment(alarm.time)}: ${levelName(alarm.level)} ES ${rise}.`),
    !alarm.open &&
      html(
        "p",
        {},
        "This alarm has ended. It counts as in alarm until five minutes after it was raised, so that no pager misses it.",
      ),
    isCovered
      ? worstLosses("Worst losses since the change", since.slice(0, WORST_LOSSES), unit)
      : worstLosses("Worst losses from the change to the break", alarm.worst_losses, unit),
    html(
      "details",
      {},
      html(
        "summary",
        {},
        `ES since the change ${alarm.open ? "is now" : "ended at"} `,
        html("b", {}, figure(alarm.es_since_break, unit)),
        ". Why was it raised?",
      ),
      reasoning(alarm),
    ),
    alarm.acknowledged && acknowledgement(alarm.id, events),
  );
}

/** @param {Series} series @param {Limit} limit @param {JournalEvent[]} events @returns {HTMLElement} */
function breachNotice({ unit }, limit, events) {
  return notice(
    "bad",
    limit.measure,
    limit.breach_id !== null &&
      !limit.acknowledged &&
      actionButton("acknowledge", "Acknowledge", { id: limit.breach_id }),
    html(
      "p.lead",
      {},
      `${MEASURES[limit.measure]} has breached its limit of ${figure(limit.limit, unit)}. ${limit.measure === "loss" ? "The confirmed loss" : "It"} is now `,
      html("span", {}, figure(limit.utilization * limit.limit, unit)),
      ".",
    ),
    limit.acknowledged && acknowledgement(limit.breach_id, events),
  );
}

/** @param {Series} series @returns {HTMLElement} */
function warmingNotice({ observations_to_warm: needed, horizon_seconds: horizon }) {
  const wait = horizon !== null && `, which takes about ${duration(needed * horizon)} of trading`;
  return notice(
    "quiet",
    "warming",
    html("p.lead", {}, `Warming up: estimates and alarms begin after ${count(needed)} more returns`, wait, "."),
    html(
      "p",
      {},
      "To have them at once, name a file of its past records under ",
      html("code", {}, "[[history]]"),
      " in the config.",
    ),
  );
}

/** @param {MarketFinding} finding @returns {HTMLElement} */
export function marketBanner({ id, acknowledged, horizon_seconds: horizon, beyond, watched, worst }) {
  return html(
    "p",
    { "data-key": horizon },
    id !== null && !acknowledged && actionButton("acknowledge", "Acknowledge", { id }),
    `Tail losses are market-wide. When that was found, ${count(beyond)} of ${count(watched)} series were beyond their ${horizonName(horizon)} VaR. The worst: `,
    worst.slice(0, WORST_LOSSES).map(({ series }, index) => [index > 0 && ", ", seriesLink(series)]),
    acknowledged && " ✓ Acknowledged",
  );
}

/** @param {TroubleBelow[]} below @returns {HTMLElement | false} */
export function belowNotice(below) {
  /** @param {TroubleBelow} trouble @returns {HTMLElement} */
  const line = (trouble) =>
    html(
      "p",
      {},
      `${STATUSES[trouble.status][1]}: `,
      trouble.names.map((name, index) => [index > 0 && ", ", seriesLink(name)]),
      trouble.count > trouble.names.length && ` and ${count(trouble.count - trouble.names.length)} more`,
    );
  const lead = html("p.lead", {}, "Books below this one need a look.");
  return below.length > 0 && notice(STATUSES[below[0].status][0], "below", lead, below.map(line));
}

/** Its alarms and breaches. @param {Series} series @param {History | undefined} history
 * @param {JournalEvent[]} events @returns {Content} */
export function alarms(series, history, events) {
  return [
    series.status.includes("shock") &&
      !series.recent_shock &&
      notice(
        "warn",
        "large loss",
        html("p.lead", {}, "The loss so far is far beyond ES."),
        html("p", {}, "Such a loss is reported as a shock once a period, and only when further records confirm it."),
      ),
    series.levels.map((level) => level.alarm && alarmNotice(series, level.alarm, history, events)),
    series.limits.filter((limit) => limit.state === "breached").map((limit) => breachNotice(series, limit, events)),
  ];
}

/** Why its figures are missing, or may be wrong. @param {Series | Book} series @param {number} now @returns {Content} */
export function caveats(series, now) {
  const { status, last_time: last } = series;
  const latest = last === null ? "" : ` The latest record is dated ${moment(last)} UTC, ${age(last, now)}.`;
  const unpriced = "unpriced_share" in series && series.unpriced_share > 0 && series.unpriced_share;
  const doubts = series.doubts.filter((doubt) => doubt !== "unpriced" || !unpriced);
  return [
    (status.includes("stale") || status.includes("old")) &&
      notice(
        "blind",
        "dated",
        html("p.lead", {}, "These figures are not current."),
        html("p", {}, STALE_CAUSES[series.stale_cause ?? ""], latest),
      ),
    unpriced &&
      notice(
        "blind",
        "unpriced",
        html("p.lead", {}, `${unpriced < 0.01 ? "Under 1%" : share(unpriced)} of this book is unpriced.`),
        html("p", {}, "Its figures leave that risk out, or rest on old prices."),
      ),
    doubts.map((doubt) =>
      notice("blind", doubt, html("p", {}, DOUBTS[doubt] ?? `Its figures are in doubt: ${doubt}.`)),
    ),
    series.levels.length === 0
      ? warmingNotice(series)
      : series.warming_levels.map(({ level, observations_to_warm: needed }) =>
          notice(
            "quiet",
            `level ${level}`,
            `The level ${levelName(level)} has no figures yet: it needs ${plural(needed, "more return")}.`,
          ),
        ),
  ];
}
