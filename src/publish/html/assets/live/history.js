// The chart of the chosen series, and the history behind it.

import { Chart } from "../chart/chart.js";
import { html, patch } from "../common/dom.js";
import { plural } from "../common/format.js";
import { actionButton } from "./actions.js";
import { Refusal, get } from "./api.js";
import { linkTo, route } from "./route.js";

/** @import { History, JournalEvent, Level, Mark, Series } from "../types" */

const FIRST_ROWS = 250;
/** Fetching a history may take this share of the time at most. */
const BUSY_SHARE = 0.1;
/** @type {Record<string, Mark["kind"] | undefined>} */
const MARKS = { es_break: "rise", limit_breach: "breach", tail_shock: "shock", positions_changed: "trade" };

/** A break or a breach belongs to one level. A report chooses its marks by the same rules, in `report/figure.rs`.
 * @param {JournalEvent[]} events @param {number} level @returns {Mark[]} */
function marks(events, level) {
  const withdrawn = new Set(events.map((event) => event.withdrawn_id));
  return events.flatMap((event) => {
    const kind = event.direction === "down" ? "fall" : MARKS[event.event];
    const belongs = !withdrawn.has(event.id) && (kind === "shock" || kind === "trade" || event.level === level);
    const mark = { time: event.time, since: event.change_time, value: event.value ?? event.loss, text: event.message };
    return kind && belongs ? [{ kind, ...mark }] : [];
  });
}

/** An alarm that a warm start found has no event. @param {Level | undefined} level @param {JournalEvent[]} events
 * @returns {Mark[]} */
function unreported(level, events) {
  const alarm = level?.alarm;
  if (!alarm || events.some((event) => event.id === alarm.id)) return [];
  return [{ kind: "rise", time: alarm.time, since: alarm.change_time, text: "ES break" }];
}

export class HistoryChart {
  /** @type {History | undefined} */
  history;
  /** @type {Chart | undefined} */
  chart;
  #host = html("div.chart");
  #caption = html("p.caption");
  element = html("figure", {}, this.#host, this.#caption);
  #failure = "";
  /** What the history was fetched for, and how the series stood then. */
  #fetchedFor = ["", ""];
  #restsUntil = 0;

  /** Fetches the history if it may have changed. An event may be a correction or a trade, which rewrite the past.
   * @param {Series} series @param {number | undefined} level @param {string} latestEvent @param {AbortSignal} signal
   * @returns {Promise<void>} */
  async load(series, level, latestEvent, signal) {
    const query = { level, to: route().to };
    const [asked, state] = [JSON.stringify(query), `${series.observations} ${series.levels[0]?.es} ${latestEvent}`];
    const began = performance.now();
    if (asked === this.#fetchedFor[0] && (state === this.#fetchedFor[1] || began < this.#restsUntil)) return;
    try {
      this.history = await get(["series", series.series, "history"], query, signal);
      [this.#fetchedFor, this.#failure] = [[asked, state], ""];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#failure = `The history could not be loaded: ${error.message}. `;
    }
    this.#restsUntil = began + (performance.now() - began) / BUSY_SHARE;
  }

  /** @param {Series} series @param {Level | undefined} level @param {JournalEvent[]} events @returns {void} */
  draw(series, level, events) {
    const { history } = this;
    this.#host.hidden = !history?.time.length;
    if (!history?.time.length) return patch(this.#caption, this.#failure);
    const isLatest = history.later === 0;
    const end = Date.parse(history.time[history.time.length - 1]) + 1000 * (series.horizon_seconds ?? 1);
    const data = {
      history,
      marks: [...marks(events, history.level), ...unreported(level, events)].filter(
        ({ time }) => Date.parse(time) < end,
      ),
      limits: history.level === series.configured_levels[0] ? series.limits : [],
      regimes: [],
      open: isLatest && level ? { loss: series.open_loss, forecast_es: level.forecast_es } : undefined,
    };
    if (this.chart) this.chart.show(data);
    else this.chart = new Chart(this.#host, data, FIRST_ROWS);
    patch(
      this.#caption,
      !series.book && actionButton("correct", "Correct a record…", {}),
      this.#failure,
      series.book && html("b", {}, "The whole chart is drawn with today's positions, so a trade redraws the past. "),
      `It holds ${plural(history.time.length, "period")}: drag to zoom. Past forecasts are worked out again from the kept losses. `,
      history.earlier > 0 && [
        html("a", { href: linkTo({ to: history.time[0] }) }, plural(history.earlier, "earlier period")),
        " ",
      ],
      !isLatest && html("a", { href: linkTo({ to: undefined }) }, "Back to the latest"),
    );
  }
}
