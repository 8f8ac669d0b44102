// Tries trades on a book without booking them.

import { html, patch } from "../common/dom.js";
import { MEASURES, figure, horizonName, levelName, share, signed } from "../common/format.js";
import { titledTable } from "../common/titled-table.js";
import { Refusal, address, explain, get, post } from "./api.js";
import { badge, limitGauge } from "./status.js";

/** @import { Comparison, Holding } from "../types" */

/** @param {Comparison} comparison @returns {HTMLElement | false} */
function compare({ before, after }) {
  const [old, level] = [before.levels.at(0), after.levels.at(0)];
  const rows = /** @type {const} */ (["forecast_es", "forecast_var", "es", "var"]).map((measure) => ({
    key: measure,
    cells: [
      MEASURES[measure],
      figure(old?.[measure], after.unit),
      html("b", {}, figure(level?.[measure], after.unit)),
      old && level && signed(level[measure] - old[measure], after.unit),
      limitGauge(after.limits.filter((limit) => limit.measure === measure)),
    ],
  }));
  const basis = level ? `${levelName(level.level)}, ${horizonName(after.horizon_seconds)} ` : "no figures yet ";
  const unpriced = after.unpriced_share > 0 && badge("blind", `${share(after.unpriced_share)} unpriced after`);
  return titledTable(
    [after.series, html("small", {}, basis), unpriced],
    ["Figure", "#Before", "#After", "#Change", "Limit used after"],
    rows,
  );
}

/** A mistyped name would add no risk, and so pass for a safe trade. @param {string} name @returns {Promise<void>} */
async function refuseUnknown(name) {
  await get(["series", name]).catch((error) => {
    const isUnknown = error instanceof Refusal && error.status === 404;
    throw isUnknown ? new Refusal(404, `Unknown series: ${name}. Its risk cannot be worked out.`) : error;
  });
}

/** @param {Holding} holding @returns {HTMLElement} */
const unpricedNotice = ({ series, unpriced }) =>
  html(
    "p.notice.blind",
    {},
    `${series} is ${share(unpriced)} unpriced, so this trade may carry more risk than is shown.`,
  );

export class WhatIf {
  /** @type {Map<string, number>} */
  #trades = new Map();
  /** The positions that are held, and so traded, as a quantity. @type {Set<string>} */
  #inUnits = new Set();
  #unit = html("span");
  #names = html("datalist", { id: "position-names" });
  #result = html("div", { "aria-live": "polite" });
  /** Counts the questions, so that a late answer to an earlier one is dropped. */
  #asked = 0;

  /** @param {string} book */
  constructor(book) {
    this.book = book;
    const form = /** @type {HTMLFormElement} */ (
      html(
        "form",
        {},
        html(
          "label",
          {},
          "Series",
          html("input", { name: "series", required: true, list: "position-names", autocomplete: "off" }),
        ),
        html("label", {}, this.#unit, html("input", { name: "amount", required: true, type: "number", step: "any" })),
        html("button.main", {}, "Try"),
        html("button", { type: "reset" }, "Clear"),
      )
    );
    this.element = html(
      "section.what-if",
      {},
      html("h3", {}, "What if", html("small", {}, "nothing is booked")),
      form,
      this.#names,
      this.#result,
    );
    form.addEventListener("input", () => this.#nameUnit());
    form.addEventListener("reset", () => {
      this.#trades.clear();
      this.#asked++;
      patch(this.#result);
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const values = new FormData(form);
      void this.#try(new Map(this.#trades).set(String(values.get("series")), Number(values.get("amount"))));
    });
  }

  /** @param {Holding[]} holdings @returns {void} */
  suggest(holdings) {
    this.#inUnits = new Set(holdings.filter((holding) => holding.position).map((holding) => holding.series));
    patch(
      this.#names,
      holdings.map(({ series }) => html("option", { value: series })),
    );
    this.#nameUnit();
  }

  /** @returns {void} */
  #nameUnit() {
    const series = this.element.querySelector("input")?.value ?? "";
    patch(this.#unit, `${this.#inUnits.has(series) ? "Quantity" : "Amount"} to buy, or minus to sell`);
  }

  /** @param {Map<string, number>} trades @returns {Promise<void>} */
  async #try(trades) {
    const own = ++this.#asked;
    try {
      await Promise.all([...trades.keys()].map(refuseUnknown));
      const sized = [...trades].map(([name, size]) => [name, this.#inUnits.has(name) ? { quantity: size } : size]);
      const response = await post(address(["books", this.book, "what-if"]), { trades: Object.fromEntries(sized) });
      /** @type {Comparison & { above: Comparison[] }} */
      const answer = await response.json();
      if (own !== this.#asked) return;
      this.#trades = trades;
      const listed = [...trades].map(([name, amount]) => `${name} ${signed(amount, "amount")}`).join(", ");
      const time = new Date(response.headers.get("date") ?? Date.now()).toISOString().slice(11, 19);
      patch(
        this.#result,
        html("p.remarks", {}, `With ${listed}, as of ${time} UTC. Try another series to add it.`),
        answer.after.holdings.filter((it) => trades.has(it.series) && it.unpriced > 0.005).map(unpricedNotice),
        [answer, ...answer.above].map(compare),
      );
    } catch (error) {
      if (own === this.#asked) patch(this.#result, html("p.failure", {}, explain(error)));
    }
  }
}
