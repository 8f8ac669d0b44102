// A series' figures, limits and backtests.

import { html } from "../common/dom.js";
import { MEASURES, count, figure, horizonName, levelName, moment, share, significant } from "../common/format.js";
import { titledTable } from "../common/titled-table.js";
import { LIMIT_TONES, badge, limitGauge } from "./status.js";

/** @import { Content } from "../common/dom.js" */
/** @import { Level, Measure, Series, Verdict } from "../types" */

/** @param {Series} series @param {Level} level @returns {HTMLElement} */
export function figureCards(series, level) {
  const show = (/** @type {number | null} */ value) => figure(value, series.unit);
  const basis = `${levelName(level.level)} · ${horizonName(series.horizon_seconds)}`;
  /** @param {Measure} measure @returns {string} */
  const tone = (measure) => {
    const limit = series.limits.find((one) => one.measure === measure && level.level === series.configured_levels[0]);
    return limit ? LIMIT_TONES[limit.state] : "";
  };
  /** @param {Measure} key @param {string} name @param {string} terms @param {number} value @param {Content[]} notes
   * @returns {HTMLElement} */
  const card = (key, name, terms, value, ...notes) =>
    html(
      `div.${tone(key)}`,
      { "data-key": key },
      html("p", {}, name, " ", html("small", {}, terms)),
      html("b", {}, show(value)),
      notes.map((note) => html("small", {}, note)),
    );
  const band = (/** @type {number[]} */ ...ends) => ends.map(show).join(" – ");
  const [open, horizon] = [series.open_loss, horizonName(series.horizon_seconds)];
  const loss = open || (series.last_loss ?? 0);
  const against = open > 0 && level.forecast_es > 0 && `${share(open / level.forecast_es)} of the forecast ES`;
  const way = loss < 0 ? "Gain" : "Loss";
  return html(
    "div.figures",
    { "data-key": "figures" },
    card("loss", open ? `${way} so far` : way, `${open ? "this" : "last"} ${horizon} period`, Math.abs(loss), against),
    card(
      "forecast_es",
      MEASURES.forecast_es,
      basis,
      level.forecast_es,
      "From how it has moved lately",
      `VaR ${show(level.forecast_var)}`,
    ),
    card(
      "es",
      MEASURES.es,
      basis,
      level.es,
      `${share(series.confidence)} band ${band(level.es_lower, level.es_upper)}`,
      `VaR ${show(level.var)} (${band(level.var_lower, level.var_upper)})`,
    ),
  );
}

/** @param {Series} series @returns {HTMLElement | false} */
export function limitsTable({ limits, unit }) {
  return titledTable(
    "Limits",
    ["On", "#Now", "#Limit", "Used"],
    limits.map((limit) => ({
      key: limit.measure,
      cells: [
        MEASURES[limit.measure],
        figure(limit.utilization * limit.limit, unit),
        [
          figure(limit.limit, unit),
          limit.raised_until && html("small", {}, `raised until ${moment(limit.raised_until)} UTC`),
        ],
        limitGauge([limit]),
      ],
    })),
  );
}

/** @param {Level} level @returns {HTMLElement | false} */
export function backtestsTable(level) {
  /** @type {[string, Verdict | null, Verdict | null][]} */
  const tests = [
    [MEASURES.forecast_var, level.forecast_backtest, level.forecast_backtest_overall],
    [MEASURES.var, level.backtest, level.backtest_overall],
  ];
  const cell = (/** @type {Verdict | null} */ verdict) =>
    verdict && [
      badge({ green: "good", amber: "warn", red: "bad" }[verdict.zone], verdict.zone),
      ` ${count(verdict.exceptions)} in ${count(verdict.forecasts)}, against ${significant(verdict.expected, 2)} expected`,
    ];
  const rows = tests
    .filter((test) => test[1])
    .map(([name, recent, all]) => ({ key: name, cells: [name, cell(recent), cell(all)] }));
  return titledTable(
    ["Backtests", html("small", {}, `losses beyond VaR at ${levelName(level.level)}`)],
    ["Of", "Lately", "Ever"],
    rows,
  );
}
