// The tiles that count and filter the series, and the table of them.

import { html } from "../common/dom.js";
import { briefFigure, count, plural } from "../common/format.js";
import { linkTo, route, seriesLink } from "./route.js";
import { basis, belowBadge, briefBadges, gauge, isOutOfDate, limitGauge, troubleBelow } from "./status.js";

/** @import { Overview, Series, Status } from "../types" */

export const PAGE_ROWS = 50;

/** Each tile's status, tone and name.
 * @type {[Status, string, string][]} */
const TILES = [
  ["breach", "bad", "over a limit"],
  ["alarm", "bad", "in alarm"],
  ["shock", "warn", "shocked"],
  ["near_limit", "warn", "near a limit"],
  ["stale", "blind", "stale"],
  ["old", "blind", "not current"],
  ["doubt", "blind", "in doubt"],
  ["warming", "quiet", "warming"],
];

/** Each column's sort key, heading and classes. @type {[string, string, string][]} */
const COLUMNS = [
  ["status", "Status", ""],
  ["name", "Series", ""],
  ["loss", "Loss", "number.from-medium"],
  ["forecast_es", "Forecast ES", "number"],
  ["es", "Rolling ES", "number"],
  ["var", "Rolling VaR", "number.from-wide"],
  ["cusum_ratio", "Evidence", "from-wide"],
  ["limit", "Limit used", "from-large"],
];

/** @param {Overview} overview @returns {HTMLElement[]} */
export function tiles({ total, counts }) {
  /** @param {Status | undefined} status @param {string} tone @param {string} name @param {number} number
   * @returns {HTMLElement} */
  const tile = (status, tone, name, number) => {
    const href = linkTo({ status, page: undefined, view: undefined, series: undefined });
    const attributes = { href, "data-key": status ?? "all", "aria-current": route().status === status && "true" };
    return html(`a.tile.${number > 0 ? tone : "none"}`, attributes, html("b", {}, count(number)), name);
  };
  return [
    tile(undefined, "", "series", total),
    ...TILES.map(([status, tone, name]) => tile(status, tone, name, counts[status])),
  ];
}

/** @param {[string, string, string]} column @returns {HTMLElement} */
function heading([key, name, classes]) {
  const { sort = "status", order } = route();
  const isSorted = sort === key;
  const href = linkTo({ sort: key, order: isSorted && !order ? "reversed" : undefined, page: undefined });
  const direction = (key === "name") === !order ? "ascending" : "descending";
  return html(`th.${classes}`, { scope: "col", "aria-sort": isSorted && direction }, html("a", { href }, name));
}

/** @param {Series} series @param {Overview} overview @param {boolean} isChosen @param {number} depth
 * @returns {HTMLElement} */
function row(series, overview, isChosen, depth) {
  const below = troubleBelow(series.series, overview);
  const level = series.levels.at(0);
  const show = (/** @type {number | null | undefined} */ value) => briefFigure(value, series.unit);
  const cells = [
    briefBadges(series, below),
    html(
      "div",
      { style: depth > 0 && `margin-left:${Math.min(depth, 6)}em` },
      seriesLink(series.series),
      series.book && html("span.tag", {}, "book"),
      series.returns === "log" && html("span.tag", { title: "A price that halves loses 69%" }, "log returns"),
      basis(series, Date.parse(overview.now)),
      belowBadge(below),
    ),
    (series.open_loss !== 0 || series.last_loss !== null) && [
      show(series.open_loss || series.last_loss),
      html("small", {}, series.open_loss ? "so far" : "last period"),
    ],
    html("b", {}, show(level?.forecast_es)),
    show(level?.es),
    show(level?.var),
    level && gauge(level.cusum_ratio, level.cusum_ratio > 0.75 ? "warn" : ""),
    limitGauge(series.limits),
  ];
  const attributes = { "data-key": series.series, "aria-current": isChosen && "true" };
  return html(
    `tr.${isOutOfDate(series) ? "dated" : ""}`,
    attributes,
    cells.map((cell, index) => html(`td.${COLUMNS[index][2]}`, {}, cell)),
  );
}

/** @param {Series[]} rows @param {Overview} overview @param {string | undefined} chosen
 * @param {Map<string, number>} [depths] How deep each book is in the tree. @returns {HTMLElement} */
export function table(rows, overview, chosen, depths) {
  const plain = (/** @type {string[]} */ [, name, classes]) => html(`th.${classes}`, { scope: "col" }, name);
  return html(
    "table.series",
    {},
    html("thead", {}, html("tr", {}, COLUMNS.map(depths ? plain : heading))),
    html(
      "tbody",
      {},
      rows.map((series) => row(series, overview, series.series === chosen, depths?.get(series.series) ?? 0)),
    ),
  );
}

/** Which page of the list is shown, from 1. @returns {number} */
export const pageNumber = () => Math.max(1, Math.floor(Number(route().page)) || 1);

/** @param {number} matching @returns {(HTMLElement | false)[]} */
export function pager(matching) {
  const [page, last] = [pageNumber(), Math.max(1, Math.ceil(matching / PAGE_ROWS))];
  const range = `${count((page - 1) * PAGE_ROWS + 1)}–${count(Math.min(page * PAGE_ROWS, matching))} of ${count(matching)}`;
  /** @param {string} text @param {string} name @param {number} to @returns {HTMLElement | false} */
  const step = (text, name, to) =>
    (last > 1 || page > 1) &&
    html("a.button", { href: to !== page && linkTo({ page: to }), "aria-label": name, "data-key": name }, text);
  return [
    html("span", {}, last > 1 && page <= last ? range : plural(matching, "row")),
    step("«", "First page", 1),
    step("‹", "Previous page", Math.max(1, Math.min(page - 1, last))),
    step("›", "Next page", Math.min(page + 1, last)),
    step("»", "Last page", last),
  ];
}
