// What is particular to a book: its positions, its stress results, and why its ES is as high as it is.

import { html, patch } from "../common/dom.js";
import { count, figure, horizonName, levelName, moment, share, signed } from "../common/format.js";
import { titledTable } from "../common/titled-table.js";
import { holder } from "./hold.js";
import { seriesLink } from "./route.js";
import { badge } from "./status.js";
import { WhatIf } from "./what-if.js";

/** @import { Book, Holding, Level } from "../types" */

const FIRST_HOLDINGS = 12;
const NAMED_PARTS = 3;
const NAMED_WITHOUT_DATA = 8;

/** The largest contributors first, and then those that cannot be priced, by their amount.
 * @param {Holding[]} holdings @param {number} levelIndex @returns {Holding[]} */
function ranked(holdings, levelIndex) {
  const size = (/** @type {Holding} */ { es_contributions: parts }) =>
    parts[levelIndex] === null ? -1 : Math.abs(parts[levelIndex]);
  return holdings.toSorted((left, right) => size(right) - size(left) || Math.abs(right.amount) - Math.abs(left.amount));
}

/** @param {Book} book @returns {HTMLElement | false} */
function stressTable({ stress, unit }) {
  const rows = stress.map(({ scenario, loss, es, without_data: missing }) => ({
    key: scenario,
    cells: [
      scenario,
      html("b", {}, figure(loss, unit)),
      figure(es, unit),
      missing.length > 0 && [
        badge("blind", `${count(missing.length)} left out`),
        html(
          "small",
          {},
          missing.slice(0, NAMED_WITHOUT_DATA).join(", "),
          missing.length > NAMED_WITHOUT_DATA && ", …",
        ),
      ],
    ],
  }));
  return titledTable(
    ["Stress", html("small", {}, "on today's positions")],
    ["Scenario", "#Loss", "#ES within it", "Without data"],
    rows,
  );
}

/** @param {Book} book @returns {HTMLElement | false} */
function worstPeriodsTable({ worst_periods, unit }) {
  const rows = worst_periods.map(({ time, loss, parts }) => ({
    key: time,
    cells: [
      html("time", {}, moment(time)),
      figure(loss, unit),
      parts
        .slice(0, NAMED_PARTS)
        .map((part, index) => [index > 0 && ", ", seriesLink(part.series), ` ${figure(part.loss, unit)}`]),
    ],
  }));
  return titledTable(
    ["Worst periods", html("small", {}, "in the window, on today's positions")],
    ["Period", "#Loss", "Largest parts"],
    rows,
  );
}

/** @param {Book} book @returns {HTMLElement} */
function remarks({ es_change: change, diversification, ten_periods: long, levels, unit }) {
  const es = `rolling ${levelName(levels[0]?.level ?? 0)} ES`;
  return html(
    "p.remarks",
    {},
    change &&
      `Since ${moment(change.since)}, trades have moved its ${es} by ${signed(change.from_trades, unit)} and markets by ${signed(change.from_markets, unit)}. `,
    diversification !== null &&
      `Diversification takes ${figure(diversification, unit)} off the sum of its positions' own ${es}. `,
    long.length > 0 &&
      `Over ten periods, ${long.map((risk) => `${levelName(risk.level)} ES is ${figure(risk.es, unit)}`).join(" and ")}.`,
  );
}

export class BookTables {
  #holdings = html("div");
  #rest = html("div");
  #isHeld = holder(this.#holdings);
  #showsAll = false;
  #showsInstruments = false;
  /** The names as they were last drawn, in order. @type {string[]} */
  #order = [];
  #redraw = () => {};

  /** @param {string} name */
  constructor(name) {
    this.whatIf = new WhatIf(name);
    this.element = html("div", { hidden: true }, this.#holdings, this.whatIf.element, this.#rest);
    this.#holdings.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      if (target.name === "all") this.#showsAll = !this.#showsAll;
      else this.#showsInstruments = !this.#showsInstruments;
      this.#order = [];
      this.#redraw();
    });
  }

  /** @param {Book | undefined} book @param {Level | undefined} level @returns {void} */
  draw(book, level) {
    this.element.hidden = book === undefined;
    if (book === undefined) return;
    this.#redraw = () => this.draw(book, level);
    patch(this.#holdings, this.#holdingsTable(book, level), remarks(book));
    patch(this.#rest, stressTable(book), worstPeriodsTable(book));
    this.whatIf.suggest(book.holdings);
  }

  /** @param {Book} book @param {Level | undefined} level @returns {(HTMLElement | false)[]} */
  #holdingsTable(book, level) {
    const holdings = this.#showsInstruments && book.instruments.length > 0 ? book.instruments : book.holdings;
    const index = Math.max(0, book.configured_levels.indexOf(level?.level ?? 0));
    const all = ranked(holdings, index);
    const places = new Map(this.#isHeld() ? this.#order.map((name, place) => [name, place]) : []);
    all.sort((left, right) => (places.get(left.series) ?? all.length) - (places.get(right.series) ?? all.length));
    this.#order = all.map((holding) => holding.series);
    const rows = all.slice(0, this.#showsAll ? Infinity : FIRST_HOLDINGS).map((holding) => {
      const part = holding.es_contributions[index];
      const cells = [
        [
          seriesLink(holding.series),
          holding.book && html("span.tag", {}, "book"),
          " ",
          holding.unpriced > 0.005 && badge("blind", `${share(holding.unpriced)} unpriced`),
        ],
        holding.book
          ? `× ${holding.amount}`
          : [
              figure(holding.amount, "amount"),
              holding.position &&
                html(
                  "small",
                  {},
                  `quantity ${holding.position.quantity.toLocaleString("en-US", { maximumFractionDigits: 8 })}`,
                ),
            ],
        html("b", {}, figure(holding.forecast_es_contributions[index], book.unit)),
        figure(part, book.unit),
        part !== null && level && level.es > 0 && share(part / level.es),
        index === 0 && figure(holding.incremental_es, book.unit),
      ];
      return { key: holding.series, cells };
    });
    const basis = level && `at ${levelName(level.level)}, ${horizonName(book.horizon_seconds)}`;
    const headings = [
      "Position",
      "#Amount",
      "#Part of forecast ES",
      "#Part of rolling ES",
      "#Share",
      index === 0 ? "#ES saved if closed" : "",
    ];
    /** @param {string} name @param {string} text @returns {HTMLElement} */
    const button = (name, text) => html("button", { type: "button", name, "data-key": name }, text);
    return [
      titledTable([holdings === book.holdings ? "Positions" : "Instruments", html("small", {}, basis)], headings, rows),
      html(
        "p.buttons",
        {},
        all.length > FIRST_HOLDINGS &&
          button("all", this.#showsAll ? `Show the first ${FIRST_HOLDINGS}` : `Show all ${count(all.length)}`),
        book.instruments.length > 0 && button("instruments", this.#showsInstruments ? "By position" : "By instrument"),
      ),
    ];
  }
}
