// The panel of one series. Another series gets a new panel, so nothing of one can show under another's name.

import { html, patch } from "../common/dom.js";
import { age, count, horizonName, levelName, moment, plural } from "../common/format.js";
import { Refusal, get } from "./api.js";
import { BookTables } from "./book.js";
import { EventList } from "./events.js";
import { backtestsTable, figureCards, limitsTable } from "./figures.js";
import { HistoryChart } from "./history.js";
import { Journal } from "./journal.js";
import { alarms, belowNotice, caveats } from "./notices.js";
import { linkTo, route, seriesLink } from "./route.js";
import { badges, isOutOfDate, troubleBelow } from "./status.js";

/** @import { Place } from "./actions.js" */
/** @import { Book, Level, Overview, Series } from "../types" */

const KEPT_EVENTS = 1000;

export class Detail {
  /** @type {Series | Book | undefined} */
  #series;
  /** Why there is nothing to show. */
  #absence = "Loading…";
  #head = html("div");
  #tables = html("div");
  #chart = new HistoryChart();

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    this.journal = new Journal(name, KEPT_EVENTS);
    this.events = new EventList(this.journal);
    this.book = new BookTables(name);
    this.element = html(
      "article.card",
      {},
      this.#head,
      this.#chart.element,
      this.book.element,
      this.#tables,
      this.events.element,
    );
  }

  /** @returns {Place} */
  get place() {
    const { history, chart } = this.#chart;
    return { series: this.name, kind: this.#series?.kind ?? "", time: history?.time[chart?.row ?? -1] ?? "" };
  }

  /** The chosen level, if it is warm. @returns {Level | undefined} */
  get #level() {
    const levels = this.#series?.levels ?? [];
    return levels.find(({ level }) => level === Number(route().level)) ?? levels.at(0);
  }

  /** @param {AbortSignal} signal @returns {Promise<void>} */
  async load(signal) {
    try {
      /** @type {Series} */
      const series = await get([this.#series?.book ? "books" : "series", this.name], {}, signal);
      this.#series = series.book && !this.#series?.book ? await get(["books", this.name], {}, signal) : series;
      await this.#chart.load(series, this.#level?.level, this.journal.events().at(0)?.id ?? "", signal);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#series = undefined;
      this.#absence =
        error.status === 404
          ? "There is no such series. It may have been removed, or not have arrived yet."
          : error.message;
    }
  }

  /** @param {Overview | undefined} overview @returns {void} */
  draw(overview) {
    const [now, below] = [overview ? Date.parse(overview.now) : Date.now(), troubleBelow(this.name, overview)];
    const [series, level] = [this.#series, this.#level];
    const title = html(
      "header",
      {},
      html("a.button.back", { href: linkTo({ series: undefined }) }, "‹ List"),
      html("h2", { tabindex: -1 }, this.name),
      series && badges(series, below),
      series &&
        series.levels.length > 1 &&
        html(
          "nav.tabs",
          { "aria-label": "Level" },
          series.levels.map((one) =>
            html(
              "a",
              { href: linkTo({ level: one.level }), "aria-current": one === level && "true" },
              levelName(one.level),
            ),
          ),
        ),
    );
    this.element.classList.toggle("dated", series !== undefined && isOutOfDate(series));
    this.#chart.element.hidden = series === undefined;
    this.events.draw();
    this.book.draw(series && "holdings" in series ? series : undefined, level);
    patch(this.#tables, series && limitsTable(series), level && backtestsTable(level));
    if (series === undefined) return patch(this.#head, title, html("p.notice.quiet", {}, this.#absence));

    const latest =
      series.last_time === null
        ? "no records yet"
        : `latest ${moment(series.last_time)} UTC, ${age(series.last_time, now)}`;
    const parents = "parents" in series ? series.parents : [];
    const related = [
      ...parents.map((name) => [" · held by ", seriesLink(name)]),
      ...series.companions.map((name) => [" · also ", seriesLink(name)]),
    ];
    const facts = `${horizonName(series.horizon_seconds)} horizon · ${plural(series.observations, series.returns === "log" ? "log return" : "return")} · window ${count(series.window)} · ${latest}`;
    patch(
      this.#head,
      title,
      html("p.caption", {}, facts, related),
      caveats(series, now),
      belowNotice(below),
      level && figureCards(series, level),
      alarms(series, this.#chart.history, this.journal.events()),
    );
    this.#chart.draw(series, level, this.journal.events());
  }
}
